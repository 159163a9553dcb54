"""A batch of graphs as one array of nodes with a `batch` index, and as dense arrays."""

import math
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.core.graph import UNGROUPED, Graph, Grouping
from xgnn.core.namespace import Namespace, lift
from xgnn.core.primitives import Group, Narrow
from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.core.primitives.portable import rows_at
from xgnn.core.primitives.spoiled import BAD_INDEX, any_set, is_spoiled, spoilage, voided
from xgnn.ops.build import (
    derived_index,
    from_edge_index,
    from_ends,
    from_index,
    from_offsets,
    named_index,
)
from xgnn.ops.checks import as_index, check_rows, prepared
from xgnn.ops.frameworks import converted, fx_leaf, namespace, to_numpy
from xgnn.ops.messages import gather_dst, gather_src, merge_values
from xgnn.ops.reductions import in_degree

# So many pairs of padded rows cost less than a second dense batch. A GPU pays for each launch.
_FEW_PAIRS, _FEW_PAIRS_ON_A_GPU = 1 << 14, 1 << 22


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
    """Lays out the nodes of a batch as one dense array, with a block of rows for each graph.

    Returns the array `[graphs, max_num_nodes, ...]`, and a mask `[graphs, max_num_nodes]` that is
    true for the rows that hold a node.

    Args:
        x: The node features, `[nodes, ...]`.
        batch: The graph of each node, as integers `[nodes]` in any order, with -1 for a padded
            node. None means one graph.
        fill_value: The value in the rows that hold no node.
        max_num_nodes: The number of rows for each graph. By default it is the size of the largest
            graph. As in PyG, a larger graph is cut to its first `max_num_nodes` nodes. With a
            `batch`, `jax.jit` requires it.
        batch_size: The number of graphs. With a `batch`, `jax.jit` requires it.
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


def _overflow(xp: Namespace, groups: Graph, rank: Array, limit: Size, argument: str) -> Array:
    """Whether a group has more rows than the limit, or is spoiled. It raises where it can."""
    is_over = any_set(xp, rank >= limit)
    if xp.raises_at_once(is_over) and is_over:
        raise ValueError(
            f"{argument} is {limit}, but a group has {int(rank.max()) + 1} rows; make it larger"
        )
    return is_over | is_spoiled(groups)


def in_turn(groups: Graph, x: ArrayT, max_num_elements: int | None = None) -> list[ArrayT]:
    """Arranges each group's rows as the steps of a sequence, for a recurrent network.

    Returns a list of arrays `[groups, ...]`: the first row of each group, then the second, and so
    on. A group that has run out of rows gets zeros.

    Args:
        groups: The grouping of the rows, from [`group_rows`][xgnn.ops.group_rows].
        x: The rows, `[rows, ...]`.
        max_num_elements: The number of steps, which any trace requires. By default it is the size
            of the largest group. A larger group is an error, so no row is lost.
    """
    xp, groups, x = prepared(groups, x=x)
    check_rows(xp, "x", x, groups, "edges")
    rank, count = ranks_in(xp, groups, MAX_SIZE)[0], groups.num_targets
    if max_num_elements is None and not xp.can_read(rank):
        raise ValueError("max_num_elements is required in a trace, which cannot count its steps")
    steps = xp.extent(rank, "max_num_elements") if max_num_elements is None else max_num_elements
    is_void = _overflow(xp, groups, rank, steps, "max_num_elements")
    cell = xp.where((rank < 0) | (rank >= steps), -1, rank * count + groups.by_target.index)
    dense = merge_values(xp, _cells(xp, cell, steps * count), "x", x)
    dense = voided(xp, is_void, dense, -1)
    return list(xp.split(dense, [count] * steps, 0)) if steps else []


def _by_size(sizes: np.ndarray, few_pairs: int) -> tuple[np.ndarray, list[tuple[Size, Size]]]:
    """Where each group starts in some dense batches, one after another; and their shapes.

    If one batch would have much padding, each holds groups that differ by at most a half.
    """
    longest = max(int(sizes.max(initial=0)), 1)
    if len(sizes) * longest**2 <= 1.5 * (sizes**2).sum() + few_pairs or not sizes.any():
        return np.arange(len(sizes)) * longest, [(len(sizes), longest)]
    levels = np.where(sizes > 0, np.frexp(longest // sizes.clip(1))[1], 0)
    starts, shapes, end = np.zeros_like(sizes), [], 0
    for level in np.unique(levels[sizes > 0]):
        chosen = np.flatnonzero(levels == level)
        shapes.append((len(chosen), length := int(sizes[chosen].max())))
        starts[chosen] = end + np.arange(len(chosen)) * length
        end += len(chosen) * length
    return starts, shapes


def in_dense_batches(
    groups: Graph,
    function: Callable[..., Array],
    arrays: Sequence[Array],
    limit: Size | None,
    argument: str,
) -> Array:
    """`function(*arrays, mask)` on the arrays as [groups, rows, ...], and its result as rows again.

    The function must treat each group by itself, as it may get a few of them at a time. The mask
    is None if no row is padding. No group may have more rows than `limit`, if that is given.
    """
    xp, _ = namespace(graph=groups)
    rank, count = ranks_in(xp, groups, MAX_SIZE)[0], groups.num_targets
    is_void = spoilage(xp, groups)
    if limit is not None:
        is_void = _overflow(xp, groups, rank, limit, argument)
        rank = xp.where(rank < limit, rank, -1)
    is_full = False
    if xp.raises_at_once(rank) or (limit is None and xp.can_read(rank)):
        sizes = to_numpy(in_degree(groups)).astype(np.int64)
        first, shapes = _by_size(sizes, _FEW_PAIRS if xp.is_on_cpu(rank) else _FEW_PAIRS_ON_A_GPU)
        is_full = sizes.sum() == sum(sets * length for sets, length in shapes)
        starts = xp.asarray(first.astype(np.int32), rank)
    else:
        # torch's tracers must know that a length which comes from values is neither 0 nor 1.
        limit = xp.extent(rank, argument) + 2 if limit is None else limit
        starts, shapes = xp.arange(rank, count) * limit, [(count, limit)]
    lengths = [sets * length for sets, length in shapes]
    cell = xp.where(rank < 0, -1, gather_dst(groups, starts) + rank)
    # As `_cells` does, but without asking torch.compile for the sign of a product of two symbols.
    cell, rowptr, _, perm = xp.run(Group(cell, xp.rows(cell, sum(lengths)), derived=True))
    cells = Graph(UNGROUPED, Grouping(cell, rowptr, None, perm))
    filled = [merge_values(xp, cells, "x", x) for x in arrays] + [in_degree(cells) > 0]
    pieces = [xp.split(x, lengths, 0) if len(shapes) > 1 else [x] for x in filled]
    results = []
    for place, shape in enumerate(shapes):
        *dense, mask = [x[place].reshape(*shape, *x[place].shape[1:]) for x in pieces]
        out = function(*dense, None if is_full else mask)
        results.append(out.reshape(lengths[place], *out.shape[2:]))
    out = xp.concatenate(results) if len(results) > 1 else results[0]
    return voided(xp, is_void, gather_dst(cells, out))


@fx_leaf
def to_each_slot(groups: Graph, slots: int) -> Graph:
    """Makes a `Graph` with an edge from each row to every slot of the row's group.

    Its sources are the rows, and its targets are the slots. Group `g` owns the targets from
    `g * slots` to `(g + 1) * slots - 1`.

    Args:
        groups: The grouping of the rows, from [`group_rows`][xgnn.ops.group_rows].
        slots: The number of slots in each group.
    """
    xp, groups = prepared(groups)
    index = groups.by_target.index[:, None]
    target = xp.where(index < 0, index, index * slots + xp.arange(index, slots))
    source = xp.broadcast_to(xp.arange(index, index.shape[0])[:, None], target.shape)
    ends, sizes = (
        (source.reshape(-1), target.reshape(-1)),
        (index.shape[0], groups.num_targets * slots),
    )
    return from_ends(xp, *ends, *sizes, groups, derived=True)


@fx_leaf
def sorted_rows(groups: Graph, x: ArrayT, places: Array, keys: Array | None = None) -> ArrayT:
    """Sorts the rows within each group, and picks the rows at the given positions.

    The order is ascending. Ties keep their order, and NaN comes last. Returns
    `[groups, count, ...]`, with zeros for a position that a group does not have.

    Args:
        groups: The grouping of the rows, from [`group_rows`][xgnn.ops.group_rows].
        x: The rows, `[rows, ...]`.
        places: The positions to pick in each sorted group, as integers `[groups, count]`.
        keys: The values to sort by, `[rows]`. Without them, each feature is sorted by itself.
    """
    xp, groups, x, places, keys = prepared(groups, x=x, places=places, keys=keys)
    check_rows(xp, "x", x, groups, "edges")
    check_rows(xp, "keys", x if keys is None else keys, groups, "edges")
    check_rows(xp, "places", places, groups, "targets")
    if places.ndim != 2 or (keys is not None and keys.ndim != 1):
        raise ValueError("sorted_rows needs places of [groups, count], and keys of [rows] or None")
    width = math.prod(xp.shape(x)[1:]) if keys is None else 1
    rows, count, column = x.shape[0], groups.num_targets, xp.arange(x, width)
    columns = xp.stop_gradient(x if keys is None else keys).reshape(rows, width)
    order = xp.cast(xp.stable_argsort(xp.moveaxis(columns, 0, 1)), "int32").reshape(-1)
    # Grouping is stable, so the rows of each column and group stay in the order of their keys.
    owner = xp.take(groups.by_target.index, order).reshape(width, rows)
    cell = xp.where(owner < 0, owner, column[:, None] * count + owner).reshape(-1)
    _, rowptr, _, perm = derived_index(xp, cell, width * count).by_target
    starts = xp.moveaxis(rowptr[:-1].reshape(width, count), 0, 1)
    exists = ((places >= 0) & (places < in_degree(groups)[:, None]))[..., None]
    at = xp.where(exists, starts[:, None] + xp.cast(places, "int32")[..., None], -1)
    row = rows_at(xp, order, rows_at(xp, cast(Array, perm), at.reshape(-1), -1), -1)
    entry = xp.where(exists, row.reshape(at.shape) * width + column, -1).reshape(-1)
    found = rows_at(xp, x.reshape(-1) if keys is None else x, entry)
    found = voided(xp, spoilage(xp, groups), found, -1)
    return cast(ArrayT, found.reshape(*places.shape, *x.shape[1:]))


@fx_leaf
def to_dense_adj(
    edge_index: ArrayT,
    batch: Array | None = None,
    edge_attr: Array | None = None,
    max_num_nodes: Size | None = None,
    batch_size: Size | None = None,
) -> ArrayT:
    """Converts a list of edges to a dense adjacency matrix for each graph.

    Returns `[graphs, max_num_nodes, max_num_nodes, ...]`, with a row for each source and a column
    for each target. An entry is the number of edges between its two nodes, or the sum of their
    `edge_attr`.

    Args:
        edge_index: The edges, as integers `[2, edges]`. An edge between two graphs is an error.
        batch: The graph of each node, as integers `[nodes]`, with -1 for a padded node. None means
            one graph.
        edge_attr: The values of the edges, `[edges, ...]`.
        max_num_nodes: The number of rows for each graph, as in
            [`to_dense_batch`][xgnn.ops.to_dense_batch]. `jax.jit` requires it, and without a
            `batch` it must then cover every node.
        batch_size: The number of graphs. With a `batch`, `jax.jit` requires it.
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
