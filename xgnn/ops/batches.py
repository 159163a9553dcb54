"""A batch of graphs as one array of nodes with a `batch` index, and as dense arrays."""

from typing import cast

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, lift
from xgnn.core.primitives import Narrow
from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.core.primitives.spoiled import BAD_INDEX, any_set, is_spoiled, spoilage, voided
from xgnn.ops.build import from_edge_index, from_index, from_offsets, named_index
from xgnn.ops.checks import as_index, check_rows, prepared
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.messages import gather_dst, gather_src, merge_values
from xgnn.ops.reductions import in_degree


def checked_batch(xp: Namespace, x: Array, batch: ArrayT) -> ArrayT:
    batch = as_index(xp, "batch", batch, x)
    if xp.differ(xp.shape(batch)[0], xp.shape(x)[0]):
        raise ValueError(f"batch has {xp.shape(batch)[0]} entries, but x has {xp.shape(x)[0]} rows")
    return batch


def graph_numbers(xp: Namespace, x: Array, batch: Array | None) -> Array | None:
    """`batch` as int32, with its values checked too, for a caller that does not need `members`."""
    return None if batch is None else xp.run(Narrow(checked_batch(xp, x, batch)))


def members(
    xp: Namespace, x: Array, batch: Array | None, size: Size | None, argument: str
) -> Graph:
    """The grouping of the rows of `x` by graph. Without `batch` they are all of one."""
    if batch is None:
        return from_offsets(xp, xp.arange(x, 2) * x.shape[0], x.shape[0], derived=True)
    return named_index(xp, "batch", checked_batch(xp, x, batch), size, argument)


def ranks_in(xp: Namespace, graphs: Graph, limit: Size | None) -> tuple[Array, Size]:
    """Each node's place in its graph, or -1 if it is padded or past the limit; and the limit."""
    index, rowptr, _, perm = graphs.by_target
    place = xp.arange(index, index.shape[0])
    place = place if perm is None else xp.scatter(place, perm, index.shape[0], "sum")
    rank = xp.where(index < 0, -1, place - gather_dst(graphs, rowptr[:-1]))
    limit = xp.extent(rank, "max_num_nodes") if limit is None else limit
    return xp.where(rank < limit, rank, -1), limit


def _cells(xp: Namespace, cell: Array, count: Size) -> Graph:
    return from_index(xp, cell, count, "max_num_nodes", derived=True)


@fx_leaf
def to_dense_batch(
    x: ArrayT,
    batch: Array | None = None,
    fill_value: Array | float = 0.0,
    max_num_nodes: Size | None = None,
    batch_size: Size | None = None,
) -> tuple[ArrayT, ArrayT]:
    """`x` [nodes, ...] as [graphs, max_num_nodes, ...], and the mask of the rows that are nodes.

    `batch` gives each node's graph, in any order, or -1. As in PyG, a graph's nodes past a given
    `max_num_nodes` are left out. Under `jax.jit`, a `batch` needs both sizes.
    """
    xp, like = namespace(x=x, batch=batch)
    x = converted(xp, "x", x, like)
    if batch is None and max_num_nodes is not None and batch_size is not None:
        batch = xp.full(x, (x.shape[0],), 0, "int32")  # as in PyG, the other graphs are empty
    graphs = members(xp, x, batch, batch_size, "batch_size")
    limit = x.shape[0] if batch is None and max_num_nodes is None else max_num_nodes
    rank, limit = ranks_in(xp, graphs, limit)
    cell = xp.where(rank < 0, -1, graphs.by_target.index * limit + rank)
    spoiled = spoilage(xp, graphs)
    cells = _cells(xp, voided(xp, spoiled, cell), graphs.num_targets * limit)
    mask = in_degree(cells) > 0
    if isinstance(fill_value, (int, float)):
        fill_value = xp.full(x, (), fill_value, x.dtype)
    dense = xp.cast(
        xp.where(lift(mask, x.ndim), merge_values(xp, cells, "x", x), fill_value), x.dtype
    )
    shape = graphs.num_targets, limit
    dense = voided(xp, spoiled, dense, -1).reshape(*shape, *x.shape[1:])
    return cast(ArrayT, dense), cast(ArrayT, mask.reshape(*shape))


def in_turn(groups: Graph, x: ArrayT, max_num_elements: int | None = None) -> list[ArrayT]:
    """For a recurrent network, the first row of each group, then the second, and so on.

    Each is [groups, ...], with zeros for a group that has ended. There are `max_num_elements`,
    which a trace needs; by default as many as the largest group has rows. No row is left out.
    """
    xp, groups, x = prepared(groups, x=x)
    check_rows(xp, "x", x, groups, "edges")
    rank, count = ranks_in(xp, groups, MAX_SIZE)[0], groups.num_targets
    if max_num_elements is None and not xp.can_read(rank):
        raise ValueError("max_num_elements is required in a trace, which cannot count its steps")
    steps = xp.extent(rank, "max_num_elements") if max_num_elements is None else max_num_elements
    is_over = any_set(xp, rank >= steps)
    if xp.raises_at_once(is_over) and is_over:
        raise ValueError(f"max_num_elements is {steps}, but a group has {int(rank.max()) + 1} rows")
    cell = xp.where((rank < 0) | (rank >= steps), -1, rank * count + groups.by_target.index)
    dense = merge_values(xp, _cells(xp, cell, steps * count), "x", x)
    dense = voided(xp, is_over | is_spoiled(groups), dense, -1)
    return list(xp.split(dense, [count] * steps, 0)) if steps else []


@fx_leaf
def to_dense_adj(
    edge_index: ArrayT,
    batch: Array | None = None,
    edge_attr: Array | None = None,
    max_num_nodes: Size | None = None,
    batch_size: Size | None = None,
) -> ArrayT:
    """The matrices [graphs, max_num_nodes, max_num_nodes, ...], with a row for each source.

    An entry sums its edges' `edge_attr`, or counts them. `batch` and the sizes are as in
    `to_dense_batch`; under `jax.jit` without a `batch`, `max_num_nodes` must cover every node.
    """
    xp, like = namespace(edge_index=edge_index, batch=batch, edge_attr=edge_attr)
    edge_index = as_index(xp, "edge_index", edge_index, like, ndim=2)
    if batch is None:
        count = max_num_nodes if xp.has_fixed_shapes(edge_index) else None
        count = xp.extent(edge_index, "max_num_nodes") if count is None else count
        batch = xp.full(edge_index, (count,), 0, "int32")
        batch_size = 1 if batch_size is None else batch_size
        max_num_nodes = count if max_num_nodes is None else max_num_nodes
    batch = as_index(xp, "batch", batch, like)
    graph = from_edge_index(edge_index, batch.shape[0])
    graphs = members(xp, batch, batch, batch_size, "batch_size")
    rank, limit = ranks_in(xp, graphs, max_num_nodes)
    row, col = gather_src(graph, rank + 1) - 1, gather_dst(graph, rank + 1) - 1
    owner = gather_src(graph, graphs.by_target.index)
    stays = owner == gather_dst(graph, graphs.by_target.index)
    cell = xp.where(stays, (owner * limit + row) * limit + col, BAD_INDEX)
    cell = voided(xp, spoilage(xp, graph, graphs), xp.where((row < 0) | (col < 0), -1, cell))
    try:
        cells = from_index(xp, cell, graphs.num_targets * limit * limit, "max_num_nodes")
    except IndexError:
        at = int(xp.cast(cell == BAD_INDEX, "int32").argmax())
        raise ValueError(
            f"edge {at} joins two graphs of batch, so it has no place in either's matrix; remove "
            "it, or leave batch out"
        ) from None
    if edge_attr is None:
        dense = xp.cast(in_degree(cells), xp.default_float())
    else:
        dense = merge_values(xp, cells, "edge_attr", converted(xp, "edge_attr", edge_attr, like))
    dense = voided(xp, spoilage(xp, cells), dense, -1)
    return cast(ArrayT, dense.reshape(graphs.num_targets, limit, limit, *dense.shape[1:]))
