"""The primitive that checks a `batch` which is never grouped, so that no count bounds it."""

from __future__ import annotations

from xgnn.graph import Array, Size
from xgnn.primitives import scratch
from xgnn.primitives.base import Output, Primitive
from xgnn.primitives.bounds import MAX_SIZE, Bounds
from xgnn.primitives.namespace import Namespace


class Narrow(Primitive):
    """`batch` as int32. Each entry is a graph's number, or -1 for padding."""

    name = "narrow"

    batch_index: Array

    def outputs(self) -> list[Output]:
        return [Output((self.batch_index.shape[0],), "int32")]

    def scratch_bytes(self) -> Size:
        return scratch.ALIGNMENT

    def bounds(self, xp: Namespace) -> list[Bounds]:
        return [Bounds("batch", self.batch_index, -1, MAX_SIZE)]

    def portable(self, xp: Namespace) -> Array:
        return xp.cast(xp.where(self.bounds(xp)[0].violations(), -1, self.batch_index), "int32")
