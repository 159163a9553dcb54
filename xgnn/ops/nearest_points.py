"""Gives each point the index, or the features, of the points that are nearest to it."""

from typing import cast

from xgnn.core.arrays import Array, ArrayT
from xgnn.core.namespace import widen
from xgnn.core.primitives import Neighbors
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.build import from_ends
from xgnn.ops.checks import as_rows, check_rows
from xgnn.ops.dense import dense_features
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.messages import aggregate, gather_dst, gather_src, spmm
from xgnn.ops.points import in_table, nearest_pairs, point_search, refuse_lost
from xgnn.ops.refusals import refused_if

_LEAST_SQUARED_DISTANCE = 1e-16  # so that a point which lies on another gets a finite weight


@fx_leaf
def nearest_table(x: ArrayT, k: int, batch: Array | None = None) -> ArrayT:
    """Lists the `k` nearest points of each point, as indices `[points, k]`, nearest first.

    A point counts as its own neighbour. A row ends in -1 if the graph has fewer than `k` points,
    and is all -1 for a point that is not finite.

    Args:
        x: The positions, `[points, axes]`.
        k: The number of neighbours.
        batch: The graph of each point, as integers `[points]`, with -1 for padding.
    """
    xp, _ = namespace(x=x, batch=batch)
    found, count = nearest_pairs(x, None, k, batch, None)[1], x.shape[0]
    if type(count) is int and (width := xp.shape(found)[0] // max(count, 1)) < k:
        lacking = xp.full(found, (count, k - width), -1, found.dtype)  # there are fewer points
        return cast(ArrayT, xp.concatenate([found.reshape(count, width), lacking], 1))
    return cast(ArrayT, found.reshape(count, k))


@fx_leaf
def nearest(
    x: ArrayT, y: Array, batch_x: Array | None = None, batch_y: Array | None = None
) -> ArrayT:
    """Finds the nearest point of `y` for each point of `x`.

    Returns an index into `y` for each point of `x`, or -1 for padding. Ties go to the lower index.
    A graph that has points in `x` must have at least one in `y`.

    Args:
        x: The points to assign, `[points, axes]`.
        y: The points to choose from, `[candidates, axes]`.
        batch_x: The graph of each point of `x`, with -1 for padding.
        batch_y: The graph of each point of `y`, with -1 for padding.
    """
    xp, given = point_search(x, y, batch_x, batch_y)
    lost = refuse_lost(xp, (given.x, given.batch_x), (given.y, given.batch_y))
    among = cast(Array, given.y)
    found = in_table(xp, Neighbors(among, given.wanted, given.batch_y, given.x, given.batch_x), 1)[
        1
    ]
    found = refused_if(
        found < 0 if given.batch_x is None else (found < 0) & (given.batch_x >= 0),
        found,
        "a point of x has no point of y in its graph; give it -1 in batch_x to leave it out",
    )
    found = voided(xp, spoilage(xp, given.batch_x, given.batch_y), voided(xp, lost, found))
    return cast(ArrayT, xp.cast(found, xp.default_int()))


@fx_leaf
def knn_interpolate(
    x: ArrayT,
    pos_x: Array,
    pos_y: Array,
    batch_x: Array | None = None,
    batch_y: Array | None = None,
    k: int = 3,
    num_workers: int = 1,
) -> ArrayT:
    r"""Interpolates features at new positions, from the `k` nearest known points.

    Qi et al. 2017, "PointNet++".

    $$
    f(y) = \frac{\sum_j w_j x_j}{\sum_j w_j}, \qquad w_j = \frac{1}{\|y - p_j\|^2}
    $$

    Returns `[queries, ...]`. A query that is padding, or whose graph has no known point, gets
    zeros. The positions get no gradient.

    Args:
        x: The features $x_j$ of the known points, `[points, ...]`.
        pos_x: The positions $p_j$ of the known points, `[points, axes]`.
        pos_y: The new positions, `[queries, axes]`.
        batch_x: The graph of each known point, with -1 for padding.
        batch_y: The graph of each new position, with -1 for padding.
        k: The number of neighbours.
        num_workers: Accepted for PyG's sake, and ignored. The search runs on the framework's
            threads.
    """
    xp, like = namespace(x=x, pos_x=pos_x, pos_y=pos_y, batch_x=batch_x, batch_y=batch_y)
    pos_x, pos_y = converted(xp, "pos_x", pos_x, like), converted(xp, "pos_y", pos_y, like)
    x = dense_features(converted(xp, "x", x, like))
    as_rows(xp, "k", x, k)
    _, search = point_search(pos_x, pos_y, batch_x, batch_y)
    sources, targets = search.x, cast(Array, search.y)
    lost = refuse_lost(xp, (sources, search.batch_x), (targets, search.batch_y))
    query, neighbor = in_table(xp, search, k)
    graph = from_ends(xp, neighbor, query, sources.shape[0], targets.shape[0], derived=True)
    check_rows(xp, "x", x, graph, "sources")
    squares = ((gather_src(graph, sources) - gather_dst(graph, targets)) ** 2).sum(1)
    weight = 1 / xp.maximum(squares, _LEAST_SQUARED_DISTANCE)
    out = spmm(graph, widen(xp, x), weight / gather_dst(graph, aggregate(graph, weight)))
    out = voided(xp, spoilage(xp, search.batch_x, search.batch_y), voided(xp, lost, out))
    return xp.cast(out, xp.promote_types(x.dtype, pos_x.dtype))
