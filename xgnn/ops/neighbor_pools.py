"""Pools over each node's neighbours, which keep the graph as it is."""

from typing import Any

from xgnn.ops.build import as_graph
from xgnn.ops.checks import check_flow
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.messages import spmm
from xgnn.ops.structure import reverse, with_self_loops


def _pool_neighbors(reduce: str, data: Any, flow: str) -> Any:
    check_flow(flow)
    for name in ("x", "edge_index"):
        if getattr(data, name, None) is None:
            raise ValueError(f"data has no {name}, which pooling over neighbours needs")
    xp, like = namespace(x=data.x, edge_index=data.edge_index)
    x = converted(xp, "x", data.x, like)
    graph = as_graph(data.edge_index, x)[0]
    graph = graph if flow == "source_to_target" else reverse(graph)
    data.x = spmm(with_self_loops(graph, replace=False), x, reduce=reduce)
    return data


@fx_leaf
def max_pool_neighbor_x(data: Any, flow: str = "source_to_target") -> Any:
    """Replaces each node's features by their maximum over the node and its neighbours.

    It sets `data.x`, and returns the same `data`.

    Args:
        data: A graph with `x` and `edge_index`.
        flow: `"source_to_target"` to pool over the sources of a node's incoming edges, or
            `"target_to_source"` to pool over the targets of its outgoing edges.
    """
    return _pool_neighbors("max", data, flow)


@fx_leaf
def avg_pool_neighbor_x(data: Any, flow: str = "source_to_target") -> Any:
    """Replaces each node's features by their mean over the node and its neighbours.

    The arguments and the result are as in [`max_pool_neighbor_x`][xgnn.layers.max_pool_neighbor_x].
    """
    return _pool_neighbors("mean", data, flow)
