"""Numbers the distinct pairs of two indices, with no array as large as their product."""

from xgnn.graph import Array, Graph, Size
from xgnn.ops.build import from_index
from xgnn.ops.messages import aggregate
from xgnn.primitives.namespace import Namespace
from xgnn.primitives.portable import run_starts


def distinct_pairs(xp: Namespace, major: Array, majors: Size, minor: Array, minors: Size) -> Graph:
    """The grouping of entries by their pair, with the pairs in ascending order.

    Both indices are checked int32, and -1 together for padding. There is a group for each entry, so
    the last ones are empty.
    """
    count = major.shape[0]
    by_minor = from_index(xp, minor, minors, "size").by_target.perm
    by_major = from_index(xp, xp.take(major, by_minor), majors, "size").by_target.perm
    order = xp.take(by_minor, by_major)
    major, minor = xp.take(major, order), xp.take(minor, order)
    number = xp.cumsum(xp.cast(run_starts(xp, major) | run_starts(xp, minor), "int32")) - 1
    number = xp.scatter(xp.where(major < 0, -1, number), order, count, "sum")
    return from_index(xp, number, count, "size")


def shared_index(groups: Graph, index: Array) -> Array:
    """The index that all entries of each group have, or -1 for an empty group."""
    return aggregate(groups, index + 1, "max") - 1
