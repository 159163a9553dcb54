"""The primitive that checks an index which is never grouped, such as a search's `batch`."""

from __future__ import annotations

from collections.abc import Sequence

from xgnn.core.arrays import Array, Size
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import scratch
from xgnn.core.primitives.base import Output, Primitive
from xgnn.core.primitives.bounds import MAX_SIZE, Bounds
from xgnn.core.primitives.spoiled import BAD_INDEX, any_set

SUBJECTS = ("batch", "source", "target", "node")  # kSubjects in xgnn/kernels/narrow.cu


class Narrow(Primitive):
    """The index as int32. Each entry is less than `bound`, or is -1 for padding.

    A bad entry becomes `BAD_INDEX`, and so does the first, where an eager call looks for it.
    """

    name = "narrow"

    batch_index: Array
    bound: int = MAX_SIZE
    subject: int = 0

    def outputs(self) -> list[Output]:
        return [Output((self.batch_index.shape[0],), "int32")]

    def scratch_bytes(self) -> Size:
        return scratch.ALIGNMENT

    def is_checked(self) -> bool:
        return True

    def found_bad(self, outputs: Sequence[Array]) -> bool:
        return outputs[0].shape[0] > 0 and int(outputs[0][0]) == BAD_INDEX

    def bounds(self, xp: Namespace) -> list[Bounds]:
        return [Bounds(SUBJECTS[self.subject % len(SUBJECTS)], self.batch_index, -1, self.bound)]

    def portable(self, xp: Namespace) -> Array:
        is_bad = self.bounds(xp)[0].violations()
        is_marked = (xp.arange(is_bad, is_bad.shape[0]) == 0) & any_set(xp, is_bad)
        return xp.cast(xp.where(is_bad | is_marked, BAD_INDEX, self.batch_index), "int32")
