"""The base of the primitives whose one job is to raise."""

from __future__ import annotations

from collections.abc import Sequence

from xgnn.core.arrays import Array, Size
from xgnn.core.primitives import scratch
from xgnn.core.primitives.base import Output, Primitive


class Check(Primitive):
    """Its output is [1] if it failed where nothing can raise, and otherwise [0]."""

    def outputs(self) -> list[Output]:
        return [Output((1,), "int32")]

    def scratch_bytes(self) -> Size:
        return scratch.ALIGNMENT

    def is_checked(self) -> bool:
        return True

    def found_bad(self, outputs: Sequence[Array]) -> bool:
        return int(outputs[0][0]) > 0
