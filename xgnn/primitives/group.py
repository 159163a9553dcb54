"""The primitives that build a `Grouping`. They are where a user's indices are checked."""

from __future__ import annotations

from xgnn.graph import Array, Graph, Grouping, Size
from xgnn.primitives import scratch
from xgnn.primitives.base import Output, Primitive
from xgnn.primitives.bounds import Bounds, check_size, offset_bounds
from xgnn.primitives.namespace import Namespace
from xgnn.primitives.portable import within


class Group(Primitive):
    """A stable counting sort of the edges by `index`, with padding moved to a tail.

    `rows` and `cols` carry the bounds of `index` and of `other`, the edges' other ends, as their
    lengths. The outputs are the fields of a `Grouping`, with an empty `col` if there is no `other`.
    """

    name = "group"
    num_outputs = 4

    index: Array
    rows: Array
    other: Array = None
    cols: Array = None
    by_source: bool = False  # only for naming the ends in an error

    def outputs(self) -> list[Output]:
        count = self.index.shape[0]
        check_size("edges", count)
        for sizes in (self.rows, self.cols):
            check_size("nodes or segments", 0 if sizes is None else sizes.shape[0])
        lengths = count, self.rows.shape[0] + 1, 0 if self.other is None else count, count
        return [Output((length,), "int32") for length in lengths]

    def scratch_bytes(self) -> Size:
        return scratch.for_sort(self.index.shape[0])

    def bounds(self, xp: Namespace) -> list[Bounds]:
        if self.other is None:
            return [Bounds("index", self.index, 0, self.rows.shape[0], self.index == -1)]
        padded = (self.index == -1) | (self.other == -1)
        own, other = ("source", "target") if self.by_source else ("target", "source")
        return [
            Bounds(own, self.index, 0, self.rows.shape[0], padded),
            Bounds(other, self.other, 0, self.cols.shape[0], padded),
        ]

    def portable(self, xp: Namespace) -> tuple[Array, ...]:
        count = self.rows.shape[0]
        live = within(self.index, count)
        if self.other is not None:
            live = live & within(self.other, self.cols.shape[0])
        key = xp.cast(xp.where(live, self.index, count), "int32")
        perm = xp.stable_argsort(key)
        # Counting each edge one row late makes the running sum an exclusive one.
        sizes = xp.scatter(xp.cast(live, "int32"), key + 1, count + 2, "sum")
        col = key[:0] if self.other is None else xp.take(xp.where(live, self.other, -1), perm)
        outputs = xp.where(live, key, -1), xp.cumsum(sizes)[:-1], col, perm
        return tuple(xp.cast(output, "int32") for output in outputs)


def sorted_edges(
    xp: Namespace, source: Array, sources: Array, target: Array, targets: Array
) -> Graph:
    """Both groupings. `sources` and `targets` carry the numbers of nodes as their lengths."""
    return Graph(
        Grouping(*xp.run(Group(source, sources, target, targets, True))),
        Grouping(*xp.run(Group(target, targets, source, sources, False))),
    )


class Expand(Primitive):
    """The `index` and `rowptr` of a `Grouping`, from offsets into edges that are already sorted.

    `edges` carries their number as its length. Edges outside every row are padding.
    """

    name = "expand"
    num_outputs = 2

    ptr: Array
    edges: Array

    def outputs(self) -> list[Output]:
        check_size("edges", self.edges.shape[0])
        if type(self.ptr.shape[0]) is int and self.ptr.shape[0] == 0:
            raise ValueError("the offsets are empty; they need one entry more than there are rows")
        return [Output((self.edges.shape[0],), "int32"), Output((self.ptr.shape[0],), "int32")]

    def scratch_bytes(self) -> Size:
        return scratch.ALIGNMENT

    def bounds(self, xp: Namespace) -> list[Bounds]:
        return [offset_bounds(xp, "offset", self.ptr, self.edges.shape[0])]

    def portable(self, xp: Namespace) -> tuple[Array, ...]:
        count = self.edges.shape[0]
        rowptr = xp.where(self.ptr < 0, 0, xp.where(self.ptr > count, count, self.ptr))
        starts = xp.scatter(xp.full(rowptr, rowptr.shape, 1, "int32"), rowptr, count + 1, "sum")
        row = xp.cumsum(starts)[:-1] - 1
        index = xp.where(row < rowptr.shape[0] - 1, row, -1)
        return xp.cast(index, "int32"), xp.cast(rowptr, "int32")
