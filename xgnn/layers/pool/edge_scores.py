"""A linear score for each edge, from the features of its two ends."""

from xgnn import ops
from xgnn.layers.dense import is_plain
from xgnn.spec import Array, Graph, Part


def edge_scores(lin: Part, graph: Graph, source: Array, target: Array) -> Array:
    """Scores each edge from `j` to `i` by `lin([source[j], target[i]])`, and returns `[edges]`.

    The two halves of a plain `Linear` run on the nodes, so that no edge gets a row of features.
    """
    if not is_plain(lin):
        return lin(ops.concat([ops.gather_src(graph, source), ops.gather_dst(graph, target)]))[:, 0]
    first, second = ops.split(lin.weight, 2)
    sent, received = ops.linear(source, first), ops.linear(target, second, lin.bias)
    return ops.gather_src(graph, sent[:, 0]) + ops.gather_dst(graph, received[:, 0])
