"""The primitive that refuses a result which outgrows its capacity, wherever anything can raise."""

from __future__ import annotations

from xgnn.core.arrays import Array
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.bounds import Bounds
from xgnn.core.primitives.check import Check

# As kMessages in xgnn/kernels/fit.cu. Some subjects count bad values, for which there is no room.
MESSAGES = {
    "edges": "{} edges do not fit a capacity of {}",
    "nodes": "{} nodes do not fit a capacity of {}",
    "voxels": "size is not positive, or gives more voxels than an index can number",
    "coordinates": (
        "edge_attr is outside [0, 1], where an open spline ends, in {} of its values; scale it, as "
        "transforms.Cartesian does"
    ),
    "limit": "the result would have more than 2,000,000,000 edges or entries, which is the limit",
    "points": (
        "{} of the points have a coordinate that is not finite, or too large to square; remove or "
        "rescale them, or give them -1 in batch to mark them as padding"
    ),
    "ratios": "ratio is not more than 0 and at most 1, for {} of the graphs",
    "weights": "weight is NaN for {} of the edges",
}
SUBJECTS = tuple(MESSAGES)


class _Room(Bounds):
    def error(self, at: int) -> Exception:
        return ValueError(MESSAGES[self.name].format(int(self.values[at]), int(self.high) - 1))


class Fit(Check):
    """[1] if the size `needed` [1] is more than the length of `room`, and otherwise [0]."""

    name = "fit"

    needed: Array
    room: Array
    subject: int = 0

    def bounds(self, xp: Namespace) -> list[Bounds]:
        return [
            _Room(SUBJECTS[self.subject % len(SUBJECTS)], self.needed, 0, self.room.shape[0] + 1)
        ]

    def portable(self, xp: Namespace) -> Array:
        return xp.cast(self.needed > self.room.shape[0], "int32")
