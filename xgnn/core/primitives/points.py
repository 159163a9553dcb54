"""The primitives that choose among points. Squared distances are summed axis by axis."""

from __future__ import annotations

import math
from dataclasses import field

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import UNGROUPED, Graph, Grouping
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import scratch
from xgnn.core.primitives.base import Output, Primitive
from xgnn.core.primitives.bounds import MAX_SIZE, check_size
from xgnn.core.primitives.fold import ARGMAX, Fold
from xgnn.core.primitives.group import Expand
from xgnn.core.primitives.portable import offsets_of, rows_at


def _squared_distance(xp: Namespace, a: Array, b: Array) -> Array:
    """Over the last axis, whose length no trace lets vary."""
    total = 0 * (a.sum(-1) + b.sum(-1) > 0)
    for axis in range(xp.shape(a)[-1]):
        gap = a[..., axis] - b[..., axis]
        total = total + gap * gap
    return xp.cast(total, a.dtype)


def _graphs(xp: Namespace, points: Array, batch: Array | None) -> Array:
    """-1 for padding, and for a point that is not finite."""
    return xp.where(xp.isfinite((points * 0).sum(1)), 0 if batch is None else batch, -1)


class _Search(Primitive):
    """Finds, for each row of `y`, the rows of `x` in its graph, nearest first.

    Ties go to the lower index. Without `y` the queries are `x`, and without `loop` no query finds
    its own index. A `radius` that is not negative keeps only points nearer than that. The length of
    `wanted` is the room for the result.
    """

    may_run_long = True

    x: Array
    wanted: Array
    batch_x: Array | None = None
    y: Array | None = None
    batch_y: Array | None = None
    radius: float = -1.0
    loop: bool = True

    @property
    def num_queries(self) -> Size:
        return (self.x if self.y is None else self.y).shape[0]

    def bytes_with(self, distances: Size) -> Size:
        """Two slots and a copy of each point, a node for four of them, and so many distances."""
        value, axes = self.x.dtype.itemsize, math.prod(self.x.shape[1:])
        point = 2 * (value + 8) + value * axes + (value * axes // 2 + 4)
        return (self.x.shape[0] + 16) * point + value * distances + scratch.ALIGNMENT

    def ranked(self, xp: Namespace) -> tuple[Array, Array]:
        """For each query, all points with those that it finds first; and the number of those."""
        y, batch_y = (self.x, self.batch_x) if self.y is None else (self.y, self.batch_y)
        own, other = _graphs(xp, y, batch_y)[:, None], _graphs(xp, self.x, self.batch_x)
        distance = _squared_distance(xp, y[:, None], self.x[None])
        near = (own >= 0) & (own == other)
        if self.radius >= 0:
            near = near & (distance < self.radius * self.radius)
        if not self.loop:
            near = near & (xp.arange(y, y.shape[0])[:, None] != xp.arange(y, self.x.shape[0]))
        order = xp.cast(xp.stable_argsort(xp.where(near, distance, math.inf)), "int32")
        return order, xp.cast(xp.cast(near, "int32").sum(1), "int32")


class Neighbors(_Search):
    """A table [len(y), len(wanted)] of the nearest, padded with -1; and the number in each row.

    If `wanted` is empty, all that are found are counted.
    """

    name = "neighbors"
    num_outputs = 2

    def outputs(self) -> list[Output]:
        count = self.num_queries
        check_size("neighbours", count * self.wanted.shape[0])
        return [Output((count, self.wanted.shape[0]), "int32"), Output((count,), "int32")]

    def scratch_bytes(self) -> Size:
        return self.bytes_with(self.num_queries * self.wanted.shape[0])

    def table(self, xp: Namespace, order: Array, counts: Array) -> Array:
        """From the results of `ranked`."""
        place = xp.arange(order, self.wanted.shape[0])
        first = rows_at(xp, xp.moveaxis(order, 0, 1), xp.where(place < self.x.shape[0], place, -1))
        return xp.cast(xp.where(place < counts[:, None], xp.moveaxis(first, 0, 1), -1), "int32")

    def portable(self, xp: Namespace) -> tuple[Array, Array]:
        (order, counts), wanted = self.ranked(xp), self.wanted.shape[0]
        kept = counts if wanted == 0 else xp.where(counts > wanted, wanted, counts)
        return self.table(xp, order, counts), xp.cast(kept, "int32")


class NeighborRows(Neighbors):
    """The offsets of lists that hold the `most` nearest of each query; and the short lists.

    Those are a table as in `Neighbors`. The row of a list that is not shorter than both `wanted`
    and `most` is all -1.
    """

    name = "neighbor_rows"

    most: int = MAX_SIZE

    def outputs(self) -> list[Output]:
        count = self.num_queries
        return [Output((count + 1,), "int32"), Output((count, self.wanted.shape[0]), "int32")]

    def scratch_bytes(self) -> Size:
        return super().scratch_bytes() + 8 * (self.num_queries // 4096)

    def portable(self, xp: Namespace) -> tuple[Array, Array]:
        order, counts = self.ranked(xp)
        is_short = (counts < self.most) & (counts < self.wanted.shape[0])
        offsets = offsets_of(xp, xp.where(counts > self.most, self.most, counts))
        return offsets, xp.where(is_short[:, None], self.table(xp, order, counts), -1)


class NeighborLists(_Search):
    """[len(wanted)]: each query's nearest between its offsets, and then -1.

    `rowptr` and `short_lists` are from `NeighborRows`. Only the other lists are searched for again.
    """

    name = "neighbor_lists"

    rowptr: Array = field(kw_only=True)
    short_lists: Array = field(kw_only=True)

    def outputs(self) -> list[Output]:
        check_size("edges", self.wanted.shape[0])
        return [Output((self.wanted.shape[0],), "int32")]

    def scratch_bytes(self) -> Size:
        return self.bytes_with(self.wanted.shape[0])

    def portable(self, xp: Namespace) -> Array:
        check_size("pairs in a search's portable form", self.num_queries * self.x.shape[0])
        query, rowptr = Expand(self.rowptr, self.wanted).portable(xp)
        place = xp.arange(query, query.shape[0]) - rows_at(xp, rowptr, query)
        cell = xp.where(query < 0, -1, query * self.x.shape[0] + place)
        return rows_at(xp, self.ranked(xp)[0].reshape(-1), cell, -1)


class Farthest(Primitive):
    """Farthest point sampling in each run of rows of `x` between the offsets `rowptr`.

    A run starts from its row number `first`, and fills the output between its offsets in `picks`.
    Ties go to the lower index, and no row is taken twice. The rest of `len(room)` is -1.
    """

    name = "farthest"
    may_run_long = True

    x: Array
    rowptr: Array
    picks: Array
    first: Array
    room: Array

    def outputs(self) -> list[Output]:
        return [Output((self.room.shape[0],), "int32")]

    def scratch_bytes(self) -> Size:
        return self.x.dtype.itemsize * self.x.shape[0] + scratch.ALIGNMENT

    def portable(self, xp: Namespace) -> Array:
        x, capacity = self.x, self.room.shape[0]
        run, rowptr = Expand(self.rowptr, x).portable(xp)
        runs = Graph(UNGROUPED, Grouping(run, rowptr, None, None))
        owner, picks = Expand(self.picks, self.room).portable(xp)
        turn = xp.arange(x, capacity) - rows_at(xp, picks, owner)
        turn = xp.where(owner < 0, -1, turn)

        def step(number: Array, last: Array, nearest: Array, out: Array) -> tuple[Array, ...]:
            out = xp.where(turn == number, rows_at(xp, last, owner), out)
            centre = rows_at(xp, last, run)
            distance = _squared_distance(xp, x, rows_at(xp, x, centre))
            nearest = xp.where(distance < nearest, distance, nearest)
            nearest = xp.where(xp.arange(x, x.shape[0]) == centre, -1, nearest)
            last = Fold(runs, edge=nearest, operation=ARGMAX).portable(xp)
            return number + 1, xp.cast(last, "int32"), nearest, out

        start: tuple[Array, ...] = (
            xp.full(x, (), 0, "int32"),
            rowptr[:-1] + self.first,
            xp.full(x, x.shape[:1], math.inf, x.dtype),
            xp.full(x, (capacity,), -1, "int32"),
        )
        return xp.while_loop(lambda number, *_: (turn >= number).any(), step, start)[-1]
