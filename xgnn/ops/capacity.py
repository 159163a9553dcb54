"""Results whose size depends on values. docs/pooling.md states the rules for users.

The size is exact where the framework allows. Otherwise it is a `capacity` that the caller gives, or
a bound that follows from the shapes, and the rest is padding.
"""

import math
from typing import Any, NamedTuple

from xgnn.core.arrays import Array, DType, OptionalT, Size
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import Fit, Group
from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.core.primitives.fit import SUBJECTS
from xgnn.core.primitives.portable import rows_at
from xgnn.core.primitives.spoiled import voided
from xgnn.ops.checks import as_rows


def overflows(xp: Namespace, needed: Array, capacity: Size, subject: str) -> Array:
    """Raises if `needed` [1] exceeds the capacity. Where nothing can raise, returns a flag."""
    room = as_rows(xp, "capacity", needed, capacity)
    return xp.run(Fit(xp.cast(needed, "int32"), room, SUBJECTS.index(subject)))[0] > 0


class Room(NamedTuple):
    """The size that a result needed, and whether it overflowed. Both are None with no capacity."""

    needed: Array | None = None
    over: Array | None = None

    @staticmethod
    def checked(xp: Namespace, needed: Array, capacity: Size | None, subject: str) -> "Room":
        """Compares the size `needed` [1] with the capacity, as `overflows` does."""
        if capacity is None:
            return Room()
        return Room(needed[0], overflows(xp, needed, capacity, subject))

    def beside(self, xp: Namespace, edges: "Room") -> "Room":
        """Joins this room, of the nodes, with the edges' room. `needed` becomes a pair."""
        if self.needed is None or edges.needed is None or self.over is None:
            return self
        return Room(xp.stack([self.needed, edges.needed], 0), self.over | edges.over)

    def then(self, xp: Namespace, later: "Room") -> "Room":
        """Joins the rooms of two results that had the same capacity. The larger need counts."""
        if self.needed is None or later.needed is None or self.over is None:
            return self
        return Room(xp.maximum(self.needed, later.needed), self.over | later.over)

    def guarded(self, xp: Namespace, x: OptionalT) -> OptionalT:
        """`x` if the result fits. Otherwise floats are all NaN, and integers all `BAD_INDEX`."""
        return voided(xp, self.over, x)

    def after(self, *results: Array | None) -> Any:
        """The results, followed by the size needed if a capacity was given."""
        if self.needed is not None:
            return (*results, self.needed)
        return results if len(results) > 1 else results[0]


def refused(xp: Namespace, is_bad: Array, subject: str) -> Array | None:
    """Raises if any value is bad. Where nothing can raise, returns a flag for `voided`."""
    if xp.raises_at_once(is_bad) and not is_bad.any():  # where looking waits for no device
        return None
    return overflows(xp, xp.cast(is_bad, "int32").sum().reshape(1), 0, subject)


def room_for_rows(xp: Namespace, rowptr: Array, capacity: Size | None) -> tuple[Array, Size, Room]:
    """For a result with these offsets: the offsets to fill, the length to allocate, its `Room`."""
    # A flag, since XLA takes minutes over a capacity of billions.
    past_limit = overflows(xp, rowptr[-1:] > MAX_SIZE, 0, "limit")
    needed = xp.where(past_limit, MAX_SIZE + 1, rowptr[-1:])  # so that a trace checks it first
    if capacity is None:
        return rowptr, xp.extent(needed - 1, "capacity"), Room()
    over = overflows(xp, needed, capacity, "edges")
    return xp.where(over, 0, rowptr), capacity, Room(needed[0], over)


class Kept(NamedTuple):
    """Some of the rows of an array, in their order."""

    positions: Array
    padded: bool  # whether a position may be -1
    room: Room

    def rows(self, xp: Namespace, x: OptionalT, fill: int = 0) -> OptionalT:
        if x is None:
            return x
        rows = rows_at(xp, x, self.positions, fill) if self.padded else xp.take(x, self.positions)
        return self.room.guarded(xp, rows)

    def edges(self, xp: Namespace, source: Array, target: Array, dtype: DType) -> Array:
        return xp.cast(xp.stack([self.rows(xp, source, -1), self.rows(xp, target, -1)], 0), dtype)


def kept(
    xp: Namespace, keep: Array, capacity: Size | None, subject: str, bound: Size | None = None
) -> Kept:
    """Finds the rows where `keep` holds. `bound` is the most there can be, by default all rows."""
    if capacity is None and not xp.has_fixed_shapes(keep):
        return Kept(xp.nonzero(keep), False, Room())
    _, rowptr, _, perm = xp.run(Group(xp.cast(keep, "int32") - 1, xp.rows(keep, 1), derived=True))
    needed = rowptr[1:]
    room = Room.checked(xp, needed, capacity, subject)
    bound = keep.shape[0] if bound is None else bound
    place = xp.arange(keep, bound if capacity is None else capacity)
    return Kept(rows_at(xp, perm, xp.where(place < needed, place, -1), -1), True, room)


def shares(xp: Namespace, sizes: Array, ratio: float | Array) -> Array:
    """ceil(ratio * sizes), in float32 as in PyG, and at most the sizes."""
    share = xp.cast(xp.ceil(xp.cast(sizes, "float32") * ratio), "int32")
    return xp.where(share > sizes, sizes, share)


def most_shares(total: Size, groups: Size, ratio: float) -> Size:
    """A bound on the sum of `shares`, in arithmetic that symbolic sizes go through."""
    return at_most(total * math.ceil(4096.01 * ratio) // 4096 + groups, total)


def at_most(bound: Size, other: Size) -> Size:
    """The lesser of two bounds; or the first, if either is symbolic."""
    return min(bound, other) if type(bound) is int and type(other) is int else bound
