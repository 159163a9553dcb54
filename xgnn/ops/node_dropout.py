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
    """Removes each node with probability `p`, together with its edges.

    Returns the new `edge_index`, a mask `[edges]` of the edges that were kept, and a mask `[nodes]`
    of the nodes that were kept. Under `jax.jit` a removed edge stays as padding.

    Args:
        edge_index: The edges, as integers `[2, edges]`.
        p: The probability that a node is removed.
        num_nodes: The number of nodes. By default it is the largest index plus 1. `jax.jit`
            requires it.
        training: Whether to remove nodes at all.
        relabel_nodes: Whether to number the nodes that are kept from 0.
        key: The source of random numbers: a JAX key, which JAX requires; a torch generator, by
            default the global one; or, inside a spec, its `Random` part.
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
