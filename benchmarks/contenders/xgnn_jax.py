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


def _step(p: Problem, graph: Any) -> Trial:
    rngs = nnx.Rngs(0)
    layers = [checkpoint.transfer(c.weights, c.build(xgnn.flax, rngs=rngs)) for c in p.convs()]
    return step(p, layers, graph)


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
    "step": lambda p: _step(p, _graph(p)),
    "raw step": lambda p: _step(p, put(p.edge_index())),
}
