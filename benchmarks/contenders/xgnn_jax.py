"""xgnn under `jax.jit`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from flax import nnx

import xgnn.flax
from benchmarks import batches, networks
from benchmarks.contenders.batches_jax import molecule_step, sampled_step
from benchmarks.contenders.in_jax import kernel, put, step
from benchmarks.problem import NEIGHBOURS, Problem, Tasks, Trial
from xgnn import Graph, checkpoint, layers, ops


def _graph(p: Problem) -> Graph:
    return Graph.from_edge_index(put(p.edge_index()), p.num_nodes)


def _construction(p: Problem) -> Trial:
    build = partial(Graph.from_edge_index, num_nodes=p.num_nodes)
    return kernel(build, put(p.edge_index()), read=lambda graph: ops.spmm(graph, put(p.x())))


def _layers(p: Problem) -> list[nnx.Module]:
    rngs = nnx.Rngs(0)
    return [checkpoint.transfer(c.weights, c.build(xgnn.flax, rngs=rngs)) for c in p.convs()]


class _Typed(nnx.Module):
    """A layer that takes edge types, and perhaps no features."""

    def __init__(self, layer: Any, has_features: bool) -> None:
        self.layer, self.has_features = layer, has_features

    def __call__(self, x: Any, graph: tuple[Graph, Any]) -> Any:
        return self.layer(x if self.has_features else None, *graph)


def _typed_step(p: Problem) -> Trial:
    typed = [_Typed(layer, i > 0) for i, layer in enumerate(_layers(p))]
    return step(p, typed, (_graph(p), put(p.edge_types())))


class _Dropped(nnx.Module):
    """A layer with dropout on its input."""

    def __init__(self, rate: float, layer: Any, rngs: nnx.Rngs) -> None:
        self.dropout, self.layer = xgnn.flax.Dropout(rate, rngs=rngs), layer

    def __call__(self, x: Any, graph: Graph) -> Any:
        return self.layer(self.dropout(x), graph)


def _feature_step(p: Problem) -> Trial:
    rngs = nnx.Rngs(0)
    return step(p, [_Dropped(p.dropout, layer, rngs) for layer in _layers(p)], _graph(p))


class Classifier(nnx.Module):
    """As in torch, but the norms are told which nodes are padding."""

    def __init__(self, width: int) -> None:
        rngs, sizes = nnx.Rngs(0), (networks.ATOM_TYPES, width, networks.GIN_LAYERS)
        self.gin = xgnn.flax.GIN(*sizes, norm="batch_norm", rngs=rngs)
        self.norm = xgnn.flax.BatchNorm(width, rngs=rngs)
        self.head = xgnn.flax.Linear(width, networks.MOLECULE_CLASSES, rngs=rngs)

    def __call__(self, x: Any, edge_index: Any, batch: Any) -> Any:
        x = nnx.relu(self.norm(self.gin(x, edge_index, batch=batch), batch))
        return self.head(layers.global_add_pool(x, batch, batches.GRAPHS))


def _molecule_step(p: Problem) -> Trial:
    return molecule_step(p, checkpoint.transfer(networks.classifier(p.width), Classifier(p.width)))


def _square(p: Problem) -> Trial:
    """The capacity is the size needed, as an eager call finds it."""
    inputs = [put(array) for array in p.matrix()] * 2
    product = partial(ops.spspmm, m=p.num_nodes, k=p.num_nodes, n=p.num_nodes)
    sized = partial(product, capacity=len(product(*inputs)[1]))
    return kernel(sized, *inputs, read=lambda result: result[:2])


def _search(p: Problem, search: Callable[..., Any]) -> Trial:
    points = put(p.points())
    sized = partial(search, capacity=search(points).shape[1])
    return kernel(sized, points, read=lambda result: result[0])


TASKS: Tasks = {
    "spmm sum": lambda p: kernel(ops.spmm, _graph(p), put(p.x())),
    "spmm max": lambda p: kernel(partial(ops.spmm, reduce="max"), _graph(p), put(p.x())),
    "sddmm": lambda p: kernel(ops.sddmm, _graph(p), put(p.x()), put(p.x_target())),
    "aggregate": lambda p: kernel(ops.aggregate, _graph(p), put(p.messages())),
    "edge softmax": lambda p: kernel(ops.edge_softmax, _graph(p), put(p.scores())),
    "graph": _construction,
    "scatter": lambda p: kernel(
        partial(ops.scatter, dim_size=p.num_nodes), put(p.messages()), put(p.edge_index()[1])
    ),
    "step": lambda p: step(p, _layers(p), _graph(p)),
    "typed step": _typed_step,
    "raw step": lambda p: step(p, _layers(p), put(p.edge_index())),
    "feature step": _feature_step,
    "molecule step": _molecule_step,
    "sampled step": lambda p: sampled_step(p, _layers(p)),
    "spspmm": _square,
    "knn": lambda p: _search(p, partial(layers.knn_graph, k=NEIGHBOURS)),
    "radius": lambda p: _search(p, partial(layers.radius_graph, r=p.radius())),
}
