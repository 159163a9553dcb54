"""xgnn, called eagerly from torch."""

from torch import nn

import xgnn.torch
from benchmarks.contenders.batches_torch import molecule_step, sampled_step
from benchmarks.contenders.in_torch import Dropped, kernel, loaded, put, step, typed_step
from benchmarks.problem import NEIGHBOURS, Problem, Tasks, Trial
from xgnn import Graph, layers, ops


def _graph(p: Problem) -> Graph:
    return Graph.from_edge_index(put(p, p.edge_index()), p.num_nodes)


def _construction(p: Problem) -> Trial:
    inputs = put(p, p.edge_index()), p.num_nodes
    return kernel(p, Graph.from_edge_index, *inputs, read=lambda g: ops.spmm(g, put(p, p.x())))


def _layers(p: Problem) -> list[nn.Module]:
    return [loaded(conv.build(xgnn.torch), conv.weights) for conv in p.convs()]


def _feature_step(p: Problem) -> Trial:
    return step(p, [Dropped(xgnn.torch.Dropout(p.dropout), conv) for conv in _layers(p)], _graph(p))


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
    "step": lambda p: step(p, _layers(p), _graph(p)),
    "typed step": lambda p: typed_step(p, xgnn.torch, _graph(p)),
    "raw step": lambda p: step(p, _layers(p), put(p, p.edge_index())),
    "feature step": _feature_step,
    "molecule step": lambda p: molecule_step(p, xgnn.torch, layers.global_add_pool),
    "sampled step": lambda p: sampled_step(p, _layers(p)),
    "spspmm": _square,
    "knn": lambda p: kernel(p, layers.knn_graph, put(p, p.points()), NEIGHBOURS),
    "radius": lambda p: kernel(p, layers.radius_graph, put(p, p.points()), p.radius()),
}
