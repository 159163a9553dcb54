"""The primitives that build a `Grouping`. They are where a user's indices are checked.

The kernel is the check: it spoils the grouping, and an eager call waits to read its first offset.
With `derived`, xgnn made the indices from ones that were checked before, and nothing waits.
"""

from __future__ import annotations

from collections.abc import Sequence

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph, graph_of
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import scratch
from xgnn.core.primitives.base import Output, Primitive
from xgnn.core.primitives.bounds import Bounds, check_size, offset_bounds, unspoiled
from xgnn.core.primitives.portable import within
from xgnn.core.primitives.spoiled import any_set, voided


class _Groups(Primitive):
    """The outputs begin with a grouping's `index` and `rowptr`."""

    def is_checked(self) -> bool:
        return not self.derived  # type: ignore[attr-defined]

    def found_bad(self, outputs: Sequence[Array]) -> bool:
        return int(outputs[1][0]) < 0


def _spoiled(xp: Namespace, when: Array | None, index: Array, rowptr: Array) -> tuple[Array, Array]:
    return voided(xp, when, xp.cast(index, "int32")), voided(xp, when, xp.cast(rowptr, "int32"), -1)


class Group(_Groups):
    """A stable counting sort of the edges by `index`, with padding moved to a tail.

    `rows` and `cols` carry the bounds of `index` and of `other`, the edges' other ends, as their
    lengths. The outputs are the fields of a `Grouping`, with an empty `col` if there is no `other`.
    """

    name = "group"
    num_outputs = 4

    index: Array
    rows: Array
    other: Array | None = None
    cols: Array | None = None
    by_source: bool = False  # only for naming the ends in an error
    derived: bool = False

    def outputs(self) -> list[Output]:
        count = self.index.shape[0]
        check_size("edges", count)
        for sizes in (self.rows, self.cols):
            check_size("nodes or segments", 0 if sizes is None else sizes.shape[0])
        lengths = count, self.rows.shape[0] + 1, 0 if self.other is None else count, count
        return [Output((length,), "int32") for length in lengths]

    def scratch_bytes(self) -> Size:
        return scratch.for_sort(self.index.shape[0], [self.rows.shape[0]], self.other is not None)

    def bounds(self, xp: Namespace) -> list[Bounds]:
        if self.other is None or self.cols is None:
            return [Bounds("index", self.index, 0, self.rows.shape[0], self.index == -1)]
        padded = (self.index == -1) | (self.other == -1)
        own, other = ("source", "target") if self.by_source else ("target", "source")
        return [
            Bounds(own, self.index, 0, self.rows.shape[0], padded),
            Bounds(other, self.other, 0, self.cols.shape[0], padded),
        ]

    def portable(self, xp: Namespace) -> tuple[Array, Array, Array, Array]:
        count = self.rows.shape[0]
        live, padded = within(self.index, count), self.index == -1
        if self.other is not None and self.cols is not None:
            live = live & within(self.other, self.cols.shape[0])
            padded = padded | (self.other == -1)
        key = xp.cast(xp.where(live, self.index, count), "int32")
        perm = xp.stable_argsort(key)
        # Counting each edge one row late makes the running sum an exclusive one.
        sizes = xp.scatter(xp.cast(live, "int32"), key + 1, count + 2, "sum")
        col = key[:0] if self.other is None else xp.take(xp.where(live, self.other, -1), perm)
        is_bad = any_set(xp, ~(live | padded))
        index, rowptr = _spoiled(xp, is_bad, xp.where(live, key, -1), xp.cumsum(sizes)[:-1])
        return index, rowptr, xp.cast(col, "int32"), xp.cast(perm, "int32")


class GroupBoth(_Groups):
    """`Group` by `source` and then by `target`, in launches that the two share.

    If the edges come from another grouping, `origin` is its `rowptr`, and they are spoiled with it.
    """

    name = "group_both"
    num_outputs = 8

    source: Array
    sources: Array
    target: Array
    targets: Array
    origin: Array | None = None
    derived: bool = False

    def sides(self) -> tuple[Group, Group]:
        return (
            Group(self.source, self.sources, self.target, self.targets, True),
            Group(self.target, self.targets, self.source, self.sources, False),
        )

    def build(self, xp: Namespace) -> Graph:
        return graph_of(xp.run(self))

    def outputs(self) -> list[Output]:
        return [output for side in self.sides() for output in side.outputs()]

    def scratch_bytes(self) -> Size:
        rows = [self.sources.shape[0], self.targets.shape[0]]
        return scratch.for_sort(self.source.shape[0], rows, True)

    def bounds(self, xp: Namespace) -> list[Bounds]:
        inherited = [] if self.origin is None else [unspoiled(self.origin)]
        return inherited + self.sides()[0].bounds(xp)

    def portable(self, xp: Namespace) -> tuple[Array, ...]:
        inherited = None if self.origin is None else self.origin[0] < 0
        outputs: list[Array] = []
        for side in self.sides():
            index, rowptr, col, perm = side.portable(xp)
            outputs += [*_spoiled(xp, inherited, index, rowptr), col, perm]
        return tuple(outputs)


class Expand(_Groups):
    """The `index` and `rowptr` of a `Grouping`, from offsets into edges that are already sorted.

    `edges` carries their number as its length. Edges outside every row are padding.
    """

    name = "expand"
    num_outputs = 2

    ptr: Array
    edges: Array
    derived: bool = False

    def outputs(self) -> list[Output]:
        check_size("edges", self.edges.shape[0])
        if type(self.ptr.shape[0]) is int and self.ptr.shape[0] == 0:
            raise ValueError("the offsets are empty; they need one entry more than there are rows")
        return [Output((self.edges.shape[0],), "int32"), Output((self.ptr.shape[0],), "int32")]

    def scratch_bytes(self) -> Size:
        return scratch.ALIGNMENT

    def bounds(self, xp: Namespace) -> list[Bounds]:
        return [offset_bounds(xp, "offset", self.ptr, self.edges.shape[0])]

    def portable(self, xp: Namespace) -> tuple[Array, Array]:
        count = self.edges.shape[0]
        rowptr = xp.where(self.ptr < 0, 0, xp.where(self.ptr > count, count, self.ptr))
        starts = xp.scatter(xp.full(rowptr, rowptr.shape, 1, "int32"), rowptr, count + 1, "sum")
        row = xp.cumsum(starts)[:-1] - 1
        index = xp.where(row < rowptr.shape[0] - 1, row, -1)
        return _spoiled(xp, any_set(xp, self.bounds(xp)[0].violations()), index, rowptr)
