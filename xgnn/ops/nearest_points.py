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
    """[points, k]: each point's k nearest in order, itself among them, and -1 for those it lacks.

    The arguments are as in `knn_graph`. A point that is not finite lacks all of them.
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
    """For each point of `x`, the index of the nearest point of `y`, or -1 if it is padding.

    The arguments are as in `knn`, and ties go to the lower index. A graph that has points in `x`
    needs one in `y`.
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
    """For each point of `pos_y`, the mean of `x` at its k nearest, weighted by 1 / distance^2.

    Qi et al. 2017, "PointNet++".

    `x` [points, ...] has the features at `pos_x`, and the other arguments are as in `knn`. The
    positions get no gradient. A point that is padding, or whose graph has none in `pos_x`, gets 0.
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
