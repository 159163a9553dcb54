"""Neighbours and samples among points, named as in `torch_geometric.nn`."""

import math
import numbers
from typing import Any

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.core.namespace import Namespace, widen
from xgnn.core.primitives import CellRows, Expand, Farthest, NeighborLists, NeighborRows, Neighbors
from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.core.primitives.portable import offsets_of, rows_at
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.batches import graph_numbers, members
from xgnn.ops.capacity import Room, kept, most_shares, refused, room_for_rows, shares
from xgnn.ops.cell_search import listed
from xgnn.ops.checks import as_rows, check_floats, check_flow
from xgnn.ops.draws import uniform
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.reductions import in_degree

# Up to this many neighbours fill a table in one search. Beyond it, a first search counts them.
_WIDEST_TABLE = 64
# A shorter list within a radius is found while it is counted. Under `jax.jit`, a search that is
# given no size has room for this many edges for each point.
_USUAL_NEIGHBOURS = 32


def as_points(xp: Namespace, name: str, x: ArrayT, like: Array) -> ArrayT:
    """[points, axes], in at least float32, and with no gradient."""
    x = converted(xp, name, x, like)
    check_floats(xp, name, x, "a position")
    if x.ndim not in (1, 2):
        raise ValueError(f"{name} has shape {list(xp.shape(x))}; expected [points, axes]")
    return widen(xp, xp.stop_gradient(x if x.ndim == 2 else x[:, None]))


def _is_tame(xp: Namespace, x: Array) -> bool:
    """A quick test that all coordinates are small. It is False if it would wait for a device."""
    return xp.raises_at_once(x) and xp.known_size(x) > 0 and bool((abs(x) < 1e12).all())


def refuse_lost(xp: Namespace, *clouds: tuple[Array | None, Array | None]) -> Array | None:
    """`refused` for points whose squared distances would not be finite, unless they are padding.

    A cloud is (points, batch).
    """
    if all([x is None or _is_tame(xp, x) for x, _ in clouds]):  # noqa: C419
        return None
    lost = []
    for x, batch in clouds:
        if x is not None:
            is_lost = ~xp.isfinite(4 * (x * x).sum(1))
            lost.append(is_lost if batch is None else is_lost & (batch >= 0))
    return refused(xp, xp.concatenate(lost), "points")


def _directions(xp: Namespace, x: Array) -> Array:
    """Unit vectors. Rows of zeros get an axis of their own, so their cosine with others is 0."""
    is_zero = xp.cast(x != 0, "int32").sum(1) == 0
    x = xp.concatenate([x, xp.cast(is_zero[:, None], x.dtype)], 1)
    x = x / xp.amax(abs(x), 1)[:, None]  # first to 1, or the squares may overflow
    return x / xp.sqrt((x * x).sum(1))[:, None]


def point_search(
    x: Array, y: Array | None, batch_x: Array | None, batch_y: Array | None, cosine: bool = False
) -> tuple[Namespace, Neighbors]:
    """A search that wants no neighbours yet."""
    xp, like = namespace(x=x, y=y, batch=batch_x, batch_y=batch_y, numpy_is_enough=True)
    x = as_points(xp, "x", x, like)
    if y is not None:
        y = as_points(xp, "y", y, like)
        if xp.differ(xp.shape(x)[1], xp.shape(y)[1]):
            raise ValueError(f"x has {xp.shape(x)[1]} axes, but y has {xp.shape(y)[1]}")
        if (batch_x is None) != (batch_y is None):
            raise ValueError("only one of batch_x and batch_y is given; pass both or neither")
        dtype = xp.promote_types(x.dtype, y.dtype)
        x, y = xp.cast(x, dtype), xp.cast(y, dtype)
    if cosine:
        x, y = _directions(xp, x), None if y is None else _directions(xp, y)
    batch_x = graph_numbers(xp, x, batch_x)
    batch_y = None if y is None else graph_numbers(xp, y, batch_y)
    return xp, Neighbors(x, xp.rows(x, 0), batch_x, y, batch_y)


def _within(search: Neighbors, r: float) -> Neighbors:
    if not isinstance(r, numbers.Real) or not float(r) >= 0:
        raise ValueError(f"r is {r!r}; expected a distance, as a Python number")
    return search.but(radius=float(r) if r < math.inf else -1.0)


def in_table(xp: Namespace, search: Neighbors, most: Size) -> tuple[Array, Array]:
    """The query and the neighbour in each cell of a table, or -1 for the neighbour."""
    if type(most) is int and most > _WIDEST_TABLE and type(search.x.shape[0]) is int:
        most = min(most, search.x.shape[0])
    table = xp.run(search.but(wanted=xp.rows(search.x, most)))[0]
    queries = xp.broadcast_to(xp.arange(table, table.shape[0])[:, None], table.shape)
    return queries.reshape(-1), table.reshape(-1)


def _in_lists(
    xp: Namespace, search: Neighbors, most: int, capacity: Size | None
) -> tuple[Array, Array, Room]:
    """The query and the neighbour of each pair, with no array that is longer than the result."""
    table = xp.rows(search.x, _USUAL_NEIGHBOURS if search.radius >= 0 else 0)
    counting = NeighborRows(**search.but(wanted=table).by_name(), most=min(most, MAX_SIZE))
    rowptr, short_lists = xp.run(counting)
    rowptr, length, room = room_for_rows(xp, rowptr, capacity)
    wanted = xp.rows(rowptr, length)
    neighbor = xp.run(
        NeighborLists(**search.but(wanted=wanted).by_name(), rowptr=rowptr, short_lists=short_lists)
    )
    return xp.run(Expand(rowptr, wanted, derived=True))[0], neighbor, room


def _suits_cells(xp: Namespace, search: Neighbors) -> bool:
    """If every point within a radius is wanted, crowded cells cost no more than their edges."""
    axes = xp.shape(search.x)[1]
    return search.y is None and search.radius >= 0 and type(axes) is int and axes <= 3


def _in_cells(
    xp: Namespace, search: Neighbors, flow: str, capacity: Size | None
) -> tuple[Array, Room]:
    rows = CellRows(
        search.x, search.batch_x, cutoff=search.radius, by_distance=True, loop=search.loop
    )
    edges, _, room = listed(xp, rows, capacity)
    return edges if flow == "source_to_target" else xp.stack([edges[1], edges[0]], 0), room


def _edges(
    xp: Namespace, search: Neighbors, name: str, most: Size | None, flow: str, capacity: Size | None
) -> Any:
    """`most`, the argument called `name`, limits each query's neighbours unless it is None."""
    check_flow(flow)
    if most is not None or name == "k":
        as_rows(xp, name, search.x, most)
    most = int(most) if isinstance(most, numbers.Integral) else most
    is_unsized = capacity is None and xp.has_fixed_shapes(search.x > 0)
    room_for = _USUAL_NEIGHBOURS * search.num_queries if is_unsized else capacity
    if most is None and _suits_cells(xp, search):
        edges, room = _in_cells(xp, search, flow, room_for)
        return edges if capacity is None else room.after(edges)
    lost = refuse_lost(xp, (search.x, search.batch_x), (search.y, search.batch_y))
    if most is None:
        query, neighbor, room = _in_lists(xp, search, MAX_SIZE, room_for)
    elif type(most) is int and most > _WIDEST_TABLE and not is_unsized:
        query, neighbor, room = _in_lists(xp, search, most, capacity)
    else:
        query, neighbor = in_table(xp, search, most)
        found = kept(xp, neighbor >= 0, capacity, "edges")
        query, neighbor, room = found.rows(xp, query, -1), found.rows(xp, neighbor, -1), found.room
    ends = [neighbor, query] if flow == "source_to_target" else [query, neighbor]
    edges = voided(xp, lost, room.guarded(xp, xp.stack(ends, 0)))
    edges = voided(xp, spoilage(xp, search.batch_x, search.batch_y), edges)
    edges = xp.cast(edges, xp.default_int())
    return edges if capacity is None else room.after(edges)


def nearest_pairs(
    x: Array, y: Array | None, k: int, batch_x: Array | None, batch_y: Array | None
) -> tuple[Array, Array]:
    """Each query and its k nearest, or -1 for those it lacks. Without `y`, the queries are `x`."""
    xp, search = point_search(x, y, batch_x, batch_y)
    query, neighbor = in_table(xp, search, k)
    return query, voided(xp, spoilage(xp, search.batch_x, search.batch_y), neighbor)


@fx_leaf
def knn(
    x: Array,
    y: Array,
    k: int,
    batch_x: Array | None = None,
    batch_y: Array | None = None,
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: Size | None = None,
    *,
    capacity: Size | None = None,
) -> Any:
    """Finds the `k` nearest points of `x` for each point of `y`.

    Returns integers `[2, pairs]`, with the index into `y` in row 0 and the index into `x` in row 1.
    Each point's neighbours come nearest first, and ties go to the lower index.

    Args:
        x: The points to search among, `[points, axes]`, or `[points]` for one axis. Each point must
            be finite, or be padding.
        y: The points to find neighbours for, in the same form.
        k: The number of neighbours of each point, if its graph has that many.
        batch_x: The graph of each point of `x`, in any order, with -1 for padding.
        batch_y: The graph of each point of `y`, in the same form.
        cosine: Whether to rank by cosine similarity in place of Euclidean distance. A row of zeros
            has the similarity 0 to every other row.
        num_workers: Accepted for PyG's sake, and ignored. The search runs on the framework's
            threads.
        batch_size: Accepted for PyG's sake, and ignored. The search needs no count of graphs.
        capacity: A number of pairs. The result is padded to this size, and the size that was needed
            is returned as an extra, last result. A result that does not fit is an error.
    """
    xp, search = point_search(x, y, batch_x, batch_y, cosine)
    return _edges(xp, search, "k", k, "target_to_source", capacity)


@fx_leaf
def knn_graph(
    x: Array,
    k: int,
    batch: Array | None = None,
    loop: bool = False,
    flow: str = "source_to_target",
    cosine: bool = False,
    num_workers: int = 1,
    batch_size: Size | None = None,
    *,
    capacity: Size | None = None,
) -> Any:
    """Builds the graph in which each point receives from its `k` nearest points.

    Returns an `edge_index`. The edges are ordered by the point that receives, nearest first, and
    ties go to the lower index.

    Args:
        x: The positions, `[points, axes]`. Each point must be finite, or be padding.
        k: The number of neighbours of each point, if its graph has that many.
        batch: The graph of each point, in any order, with -1 for padding.
        loop: Whether a point counts as one of its own neighbours.
        flow: `"source_to_target"` if row 0 of the edges sends, or `"target_to_source"` if row 1
            does.
        cosine: Whether to rank by cosine similarity in place of Euclidean distance.
        num_workers: Accepted for PyG's sake, and ignored. The search runs on the framework's
            threads.
        batch_size: Accepted for PyG's sake, and ignored. The search needs no count of graphs.
        capacity: A number of edges. The result is padded to this size, and the size that was needed
            is returned as an extra, last result. A result that does not fit is an error.
    """
    xp, search = point_search(x, None, batch, None, cosine)
    return _edges(xp, search.but(loop=bool(loop)), "k", k, flow, capacity)


@fx_leaf
def radius(
    x: Array,
    y: Array,
    r: float,
    batch_x: Array | None = None,
    batch_y: Array | None = None,
    max_num_neighbors: int | None = None,
    num_workers: int = 1,
    batch_size: Size | None = None,
    *,
    capacity: Size | None = None,
) -> Any:
    """Finds the points of `x` that are nearer than `r` to each point of `y`.

    Returns integers `[2, pairs]`, with the index into `y` in row 0 and the index into `x` in row 1.
    Each point's neighbours come nearest first.

    Args:
        x: The points to search among, `[points, axes]`. Each point must be finite, or be padding.
        y: The points to find neighbours for, in the same form.
        r: The radius, as a Python number.
        batch_x: The graph of each point of `x`, in any order, with -1 for padding.
        batch_y: The graph of each point of `y`, in the same form.
        max_num_neighbors: The most neighbours to keep for each point, which are then the nearest
            ones. By default all are kept, where PyG keeps any 32.
        num_workers: Accepted for PyG's sake, and ignored. The search runs on the framework's
            threads.
        batch_size: Accepted for PyG's sake, and ignored. The search needs no count of graphs.
        capacity: A number of pairs. The result is padded to this size, and the size that was needed
            is returned as an extra, last result. A result that does not fit is an error.
    """
    xp, search = point_search(x, y, batch_x, batch_y)
    most, flow = max_num_neighbors, "target_to_source"
    return _edges(xp, _within(search, r), "max_num_neighbors", most, flow, capacity)


@fx_leaf
def radius_graph(
    x: Array,
    r: float,
    batch: Array | None = None,
    loop: bool = False,
    max_num_neighbors: int | None = None,
    flow: str = "source_to_target",
    num_workers: int = 1,
    batch_size: Size | None = None,
    *,
    capacity: Size | None = None,
) -> Any:
    """Builds the graph in which each point receives from all points nearer than `r`.

    Returns an `edge_index`. The edges are ordered by the point that receives, nearest first.

    Args:
        x: The positions, `[points, axes]`. Each point must be finite, or be padding.
        r: The radius, as a Python number.
        batch: The graph of each point, in any order, with -1 for padding.
        loop: Whether a point counts as one of its own neighbours.
        max_num_neighbors: The most neighbours to keep for each point, which are then the nearest
            ones. By default all are kept, where PyG keeps any 32.
        flow: `"source_to_target"` if row 0 of the edges sends, or `"target_to_source"` if row 1
            does.
        num_workers: Accepted for PyG's sake, and ignored. The search runs on the framework's
            threads.
        batch_size: Accepted for PyG's sake, and ignored. The search needs no count of graphs.
        capacity: A number of edges. The result is padded to this size, and the size that was needed
            is returned as an extra, last result. A result that does not fit is an error.
    """
    xp, search = point_search(x, None, batch, None)
    search = _within(search.but(loop=bool(loop)), r)
    return _edges(xp, search, "max_num_neighbors", max_num_neighbors, flow, capacity)


def _checked_ratio(
    xp: Namespace, ratio: float | Array, sizes: Array
) -> tuple[float | Array, Array | None]:
    """The share to take of each graph, and the flag of `refused`."""
    if isinstance(ratio, numbers.Real):
        if not 0 < float(ratio) <= 1:
            raise ValueError(f"ratio is {ratio!r}; expected more than 0 and at most 1")
        return ratio, None
    ratio = xp.cast(xp.stop_gradient(converted(xp, "ratio", ratio, sizes)), "float32")
    shape, graphs = xp.shape(ratio), xp.shape(sizes)[0]
    if ratio.ndim > 1 or (shape and xp.differ(shape[0], 1) and xp.differ(shape[0], graphs)):
        raise ValueError(
            f"ratio has shape {list(shape)}; expected one for each of the {graphs} graphs"
        )
    is_valid = xp.broadcast_to((ratio > 0) & (ratio <= 1), sizes.shape)
    return xp.where(is_valid, ratio, 0), refused(xp, ~is_valid, "ratios")


@fx_leaf
def fps(
    x: Array,
    batch: Array | None = None,
    ratio: float | Array = 0.5,
    random_start: bool = True,
    batch_size: Size | None = None,
    *,
    key: object = None,
    capacity: Size | None = None,
) -> Any:
    """Samples points that are far apart, by farthest point sampling.

    Each step picks the point that is farthest from all points picked so far. Returns the indices of
    `ceil(ratio * n)` points from each graph of `n` points, one graph after another.

    Args:
        x: The positions, `[points, axes]`. Each point must be finite, or be padding.
        batch: The graph of each point, in any order, with -1 for padding.
        ratio: The share of the points to pick: one number, or an array with one for each graph.
        random_start: Whether each graph starts from a random point. Otherwise it starts from its
            first point.
        batch_size: The number of graphs. With a `batch`, `jax.jit` requires it.
        key: The source of random numbers: a JAX key, which JAX requires; a torch generator, by
            default the global one; or, inside a spec, its `Random` part. Only `random_start` uses
            it.
        capacity: A number of points. The result is padded to this size, and the size that was
            needed is returned as an extra, last result. A result that does not fit is an error.
    """
    xp, like = namespace(x=x, batch=batch)
    x = converted(xp, "x", x, like)
    x = as_points(xp, "x", x.reshape(x.shape[0], math.prod(x.shape[1:])) if x.ndim else x, like)
    graphs = members(xp, x, batch, batch_size, "batch_size")
    _, rowptr, _, perm = graphs.by_target
    sizes = in_degree(graphs)
    lost = refuse_lost(xp, (x, graphs.by_target.index))
    ratio, bad_ratio = _checked_ratio(xp, ratio, sizes)
    first = sizes * 0
    if random_start:
        first = xp.cast(uniform(xp, sizes, key) * sizes, "int32")
        first = xp.where((first >= sizes) & (first > 0), sizes - 1, first)
    picks = offsets_of(xp, shares(xp, sizes, ratio))
    room = Room.checked(xp, picks[-1:], capacity, "nodes")
    if capacity is None and xp.has_fixed_shapes(picks):
        highest = float(ratio) if isinstance(ratio, numbers.Real) else 1
        capacity = most_shares(x.shape[0], graphs.num_targets, highest)
    length = xp.extent(picks[-1:] - 1, "capacity") if capacity is None else capacity
    ordered = x if perm is None else xp.take(x, perm)
    taken = xp.run(Farthest(ordered, rowptr, picks, first, xp.rows(x, length)))
    taken = taken if perm is None else rows_at(xp, perm, taken, -1)
    taken = room.guarded(xp, xp.cast(taken, xp.default_int()))
    for flag in (lost, bad_ratio, spoilage(xp, graphs)):
        taken = voided(xp, flag, taken)
    return room.after(taken)
