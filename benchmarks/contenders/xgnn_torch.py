"""xgnn, called eagerly from torch."""

from typing import Any

import xgnn.torch
from benchmarks.contenders.in_torch import Dropped, kernel, loaded, put, step, typed_step
from benchmarks.problem import NEIGHBOURS, Problem, Tasks, Trial
from xgnn import Graph, layers, ops


def _graph(p: Problem) -> Graph:
    return Graph.from_edge_index(put(p, p.edge_index()), p.num_nodes)


def _construction(p: Problem) -> Trial:
    inputs = put(p, p.edge_index()), p.num_nodes
    return kernel(p, Graph.from_edge_index, *inputs, read=lambda g: ops.spmm(g, put(p, p.x())))


def _step(p: Problem, graph: Any) -> Trial:
    return step(p, [loaded(conv.build(xgnn.torch), conv.weights) for conv in p.convs()], graph)


def _feature_step(p: Problem) -> Trial:
    convs = [loaded(conv.build(xgnn.torch), conv.weights) for conv in p.convs()]
    return step(p, [Dropped(xgnn.torch.Dropout(p.dropout), conv) for conv in convs], _graph(p))


def _square(p: Problem) -> Trial:
    matrix = [put(p, array) for array in p.matrix()]
    return kernel(p, ops.spspmm, *matrix, *matrix, *[p.num_nodes] * 3)


TASKS: Tasks = {
    "spmm sum": lambda p: kernel(p, ops.spmm, _graph(p), put(p, p.x())),
    "spmm max": lambda p: kernel(p, ops.spmm, _graph(p), put(p, p.x()), None, "max"),
    "sddmm": lambda p: kernel(p, ops.sddmm, _graph(p), put(p, p.x()), put(p, p.x_target())),
    "aggregate": lambda p: kernel(p, ops.aggregate, _graph(p), put(p, p.messages())),
    "edge softmax": lambda p: kernel(p, ops.edge_softmax, _graph(p), put(p, p.scores())),
    "graph": _construction,
    "scatter": lambda p: kernel(
        p, ops.scatter, put(p, p.messages()), put(p, p.edge_index()[1]), 0, p.num_nodes
    ),
    "step": lambda p: _step(p, _graph(p)),
    "typed step": lambda p: typed_step(p, xgnn.torch, _graph(p)),
    "raw step": lambda p: _step(p, put(p, p.edge_index())),
    "feature step": _feature_step,
    "spspmm": _square,
    "knn": lambda p: kernel(p, layers.knn_graph, put(p, p.points()), NEIGHBOURS),
    "radius": lambda p: kernel(p, layers.radius_graph, put(p, p.points()), p.radius()),
}
