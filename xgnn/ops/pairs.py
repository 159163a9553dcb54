"""Numbers the distinct pairs of two indices, with no array as large as their product."""

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import Group
from xgnn.core.primitives.portable import run_starts
from xgnn.ops.build import derived_index
from xgnn.ops.checks import graph_in
from xgnn.ops.frameworks import namespace
from xgnn.ops.messages import reduce_named


def _order(xp: Namespace, index: Array, size: Size) -> Array:
    return xp.run(Group(index, xp.rows(index, size), derived=True))[3]


def pair_order(xp: Namespace, major: Array, majors: Size, minor: Array, minors: Size) -> Array:
    """The positions that sort entries by their pair, stably, with the padding last."""
    by_minor = _order(xp, minor, minors)
    return xp.take(by_minor, _order(xp, xp.take(major, by_minor), majors))


def distinct_pairs(xp: Namespace, major: Array, majors: Size, minor: Array, minors: Size) -> Graph:
    """The grouping of entries by their pair, with the pairs in ascending order.

    Both indices are checked int32, and -1 together for padding. There is a group for each entry, so
    the last ones are empty. The grouping is spoiled if `major` is from a spoiled one.
    """
    count, order = major.shape[0], pair_order(xp, major, majors, minor, minors)
    major, minor = xp.take(major, order), xp.take(minor, order)
    number = xp.cumsum(xp.cast(run_starts(xp, major) | run_starts(xp, minor), "int32")) - 1
    number = xp.scatter(xp.where(major < 0, major, number), order, count, "sum")
    return derived_index(xp, number, count)


def shared_index(groups: Graph, index: Array) -> Array:
    """The index that all entries of each group have, or -1 for an empty group.

    A spoiled grouping aggregates to -1, which makes that `BAD_INDEX`.
    """
    xp, like = namespace(graph=groups, index=index, numpy_is_enough=True)
    return reduce_named(xp, graph_in(xp, groups, like), "index", index + 1, "max") - 1
