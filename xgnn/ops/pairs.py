"""Numbers the distinct pairs of two indices, with no array as large as their product."""

from typing import NamedTuple, cast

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


def _then_by(xp: Namespace, order: Array, index: Array, size: Size) -> Array:
    """`order`, sorted again by `index`. The sort is stable, so the old order breaks ties."""
    return xp.take(order, _order(xp, xp.take(index, order), size))


def pair_order(xp: Namespace, major: Array, majors: Size, minor: Array, minors: Size) -> Array:
    """The positions that sort entries by their pair, stably, with the padding last."""
    return _then_by(xp, _order(xp, minor, minors), major, majors)


def edge_order(xp: Namespace, graph: Graph, sources_first: bool) -> Array:
    """`pair_order` of a graph's edges, which saves a sort since the graph is sorted by each end."""
    major, minor = graph if sources_first else (graph.by_target, graph.by_source)
    return _then_by(xp, cast(Array, minor.perm), major.index, major.rowptr.shape[0] - 1)


class SortedPairs(NamedTuple):
    """Two indices in an `order` that puts equal pairs side by side."""

    order: Array
    first: Array
    second: Array
    starts: Array  # whether each pair differs from the one before it

    @staticmethod
    def of(xp: Namespace, order: Array, first: Array, second: Array) -> "SortedPairs":
        first, second = xp.take(first, order), xp.take(second, order)
        return SortedPairs(order, first, second, run_starts(xp, first) | run_starts(xp, second))

    def grouped(self, xp: Namespace) -> tuple[Graph, Array]:
        """The grouping of `distinct_pairs`, and the group of each entry in the sorted order."""
        count, number = self.order.shape[0], xp.cumsum(xp.cast(self.starts, "int32")) - 1
        number = xp.where(self.first < 0, self.first, number)
        return derived_index(xp, xp.scatter(number, self.order, count, "sum"), count), number


def distinct_pairs(xp: Namespace, major: Array, majors: Size, minor: Array, minors: Size) -> Graph:
    """The grouping of entries by their pair, with the pairs in ascending order.

    Both indices are checked int32, and -1 together for padding. There is a group for each entry, so
    the last ones are empty. The grouping is spoiled if `major` is from a spoiled one.
    """
    order = pair_order(xp, major, majors, minor, minors)
    return SortedPairs.of(xp, order, major, minor).grouped(xp)[0]


def shared_index(groups: Graph, index: Array) -> Array:
    """The index that all entries of each group have, or -1 for an empty group.

    A spoiled grouping aggregates to -1, which makes that `BAD_INDEX`.
    """
    xp, like = namespace(graph=groups, index=index, numpy_is_enough=True)
    return reduce_named(xp, graph_in(xp, groups, like), "index", index + 1, "max") - 1
