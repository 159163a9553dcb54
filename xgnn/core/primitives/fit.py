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
    "far atoms": (
        "{} of the atoms lie more than 1,000,000,000 cells or cutoffs from the origin, which is "
        "the limit"
    ),
    "singular cells": (
        "the cell of {} of the atoms is singular or not finite; for an axis that does not repeat, "
        "set pbc to False"
    ),
    "thin cells": (
        "the cell of {} of the atoms is so thin that the cutoff spans more than 1,000,000 of its "
        "images, or 511 along one of its vectors; check that both have the same unit"
    ),
    "missing cells": "batch puts {} of the atoms in a structure that cell or pbc has no row for",
    "shifts": "{} of the edges have a shift, but no cell is given",
    "pairs": (
        "edge_index and shifts must hold each pair of atoms both ways, and no atom with itself "
        "unshifted, as neighbor_list gives them"
    ),
    "short lists": (
        "the neighbour lists of {} of the structures were made for a shorter cutoff than the "
        "model's"
    ),
    "open axes": (
        "pbc says that an axis repeats, but there is no cell; or the model finds its neighbours in "
        "a way that takes none"
    ),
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
