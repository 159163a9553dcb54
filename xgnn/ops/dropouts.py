"""Removes random edges or nodes, named as in `torch_geometric.utils`."""

from typing import cast

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.portable import rows_at
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.build import from_edge_index
from xgnn.ops.checks import as_rows, check_rate
from xgnn.ops.draws import uniform
from xgnn.ops.edits import both_ways, kept_edges, read_index
from xgnn.ops.frameworks import fx_leaf
from xgnn.ops.subgraphs import numbered, renumbered


@fx_leaf
def dropout_edge(
    edge_index: ArrayT,
    p: float = 0.5,
    force_undirected: bool = False,
    training: bool = True,
    *,
    key: object = None,
) -> tuple[ArrayT, ArrayT]:
    """Removes each edge with probability `p`.

    Returns the new `edge_index`, and a mask `[edges]` of the edges that were kept. Under `jax.jit`
    a removed edge stays as padding.

    Args:
        edge_index: The edges, as integers `[2, edges]`.
        p: The probability that an edge is removed.
        force_undirected: Whether to keep or remove both directions of an edge together. Only edges
            with `source <= target` are then drawn, and each one that is kept is returned both ways.
            In training, the second result is then the position of each edge in the input, as in
            PyG.
        training: Whether to remove edges at all.
        key: The source of random numbers: a JAX key, which JAX requires; a torch generator, by
            default the global one; or, inside a spec, its `Random` part.
    """
    check_rate(p)
    xp, edge_index, _ = read_index(edge_index, None)
    source = edge_index[0]
    if not training or p == 0:
        return edge_index, xp.full(source, source.shape, True, "bool")
    keep = cast(ArrayT, uniform(xp, source, key) >= p)
    if not force_undirected:
        return kept_edges(xp, keep, edge_index, None)[0], keep
    positions = xp.cast(xp.arange(source, source.shape[0]), xp.default_int())
    keep = keep & (source <= edge_index[1])
    rest, numbered = kept_edges(xp, keep, edge_index, positions + 1)
    return both_ways(xp, rest, numbered - 1)


@fx_leaf
def dropout_adj(
    edge_index: ArrayT,
    edge_attr: ArrayT | None = None,
    p: float = 0.5,
    force_undirected: bool = False,
    num_nodes: Size | None = None,
    training: bool = True,
    *,
    key: object = None,
) -> tuple[ArrayT, ArrayT | None]:
    """Removes each edge with probability `p`, together with its values.

    Returns the new `edge_index` and the new `edge_attr`, which is None if none was given. Under
    `jax.jit` a removed edge stays as padding: -1 at both ends, and zeros for its values.

    Args:
        edge_index: The edges, as integers `[2, edges]`.
        edge_attr: The values of the edges, `[edges, ...]`.
        p: The probability that an edge is removed.
        force_undirected: Whether to keep or remove both directions of an edge together, as in
            [`dropout_edge`][xgnn.ops.dropout_edge].
        num_nodes: Accepted for PyG's sake, and ignored.
        training: Whether to remove edges at all.
        key: The source of random numbers: a JAX key, which JAX requires; a torch generator, by
            default the global one; or, inside a spec, its `Random` part.
    """
    xp, edge_index, edge_attr = read_index(edge_index, edge_attr)
    rest, which = dropout_edge(edge_index, p, force_undirected, training, key=key)
    if edge_attr is None or not training or p == 0:
        return rest, edge_attr
    if force_undirected:
        return rest, rows_at(xp, edge_attr, which)
    return kept_edges(xp, which, edge_index, edge_attr)


def _are_real(xp: Namespace, edge_index: Array, count: Size) -> bool:
    """Whether no edge is padded or out of range. It is False if looking would wait for a device."""
    if not xp.raises_at_once(edge_index) or not xp.known_size(edge_index):
        return False
    return int(edge_index.min()) >= 0 and int(edge_index.max()) < count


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
    nodes = cast(ArrayT, uniform(xp, every_node, key) >= p)
    if _are_real(xp, edge_index, count) and xp.can_read(nodes):  # the usual call needs no sort
        keep = xp.take(nodes, source) & xp.take(nodes, edge_index[1])
        rest = edge_index[:, keep]
        if relabel_nodes:
            rest = xp.cast(numbered(xp, nodes, True), edge_index.dtype)[rest]
        return rest, keep, nodes
    graph = from_edge_index(edge_index, count)
    ends = xp.stack(renumbered(xp, graph, numbered(xp, nodes, relabel_nodes)), 0)
    keep = ends[0] >= 0
    rest = voided(xp, spoilage(xp, graph), kept_edges(xp, keep, ends, None)[0])
    return cast(tuple[ArrayT, ArrayT, ArrayT], (xp.cast(rest, edge_index.dtype), keep, nodes))
