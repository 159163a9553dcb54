"""Dropout of whole nodes, with their edges."""

from typing import cast

from xgnn.core.arrays import ArrayT, Size
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.build import from_edge_index
from xgnn.ops.checks import as_rows
from xgnn.ops.edits import check_rate, kept_edges, read_index, uniform
from xgnn.ops.frameworks import fx_leaf
from xgnn.ops.subgraphs import numbered, renumbered


@fx_leaf
def dropout_node(
    edge_index: ArrayT,
    p: float = 0.5,
    num_nodes: Size | None = None,
    training: bool = True,
    relabel_nodes: bool = False,
    *,
    key: object = None,
) -> tuple[ArrayT, ArrayT, ArrayT]:
    """Removes each node with probability `p`, and its edges.

    Returns the other edges, the mask of the edges that were kept, and that of the nodes. With
    `relabel_nodes`, the kept nodes are numbered from 0. `key` is as in `dropout_edge`. Under
    `jax.jit`, `num_nodes` is required, and a removed edge stays in its place as padding.
    """
    check_rate(p)
    xp, edge_index, _ = read_index(edge_index, None)
    num_nodes = xp.extent(edge_index, "num_nodes") if num_nodes is None else num_nodes
    source, count = edge_index[0], as_rows(xp, "num_nodes", edge_index, num_nodes).shape[0]
    every_node = xp.full(source, (count,), True, "bool")
    if not training or p == 0:
        return edge_index, xp.full(source, source.shape, True, "bool"), every_node
    graph, nodes = from_edge_index(edge_index, count), uniform(xp, every_node, key) >= p
    ends = xp.stack(renumbered(xp, graph, numbered(xp, nodes, relabel_nodes)), 0)
    keep = ends[0] >= 0
    rest = voided(xp, spoilage(xp, graph), kept_edges(xp, keep, ends, None)[0])
    return cast(tuple[ArrayT, ArrayT, ArrayT], (xp.cast(rest, edge_index.dtype), keep, nodes))
