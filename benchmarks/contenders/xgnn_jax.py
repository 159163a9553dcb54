"""xgnn under `jax.jit`."""

from functools import partial
from typing import Any

from flax import nnx

import xgnn.flax
from benchmarks.contenders.in_jax import kernel, put, step
from benchmarks.problem import Problem, Tasks, Trial
from xgnn import Graph, checkpoint, ops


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
    layers = [_Typed(layer, i > 0) for i, layer in enumerate(_layers(p))]
    return step(p, layers, (_graph(p), put(p.edge_types())))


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
}
