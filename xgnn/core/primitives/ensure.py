"""The primitive that raises a message of the caller's own, in compiled code too."""

from __future__ import annotations

from typing import cast

import numpy as np

from xgnn.core.arrays import Array, Mask
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.bounds import Bounds
from xgnn.core.primitives.check import Check

NUMBER = "\0"  # in a message, it stands for the number


class _Stated(Bounds):
    """Its `values` are the number, its `low` is the text, and it is `exempt` if all is well."""

    def violations(self) -> Mask:
        return ~cast(Mask, self.exempt)

    def error(self, at: int) -> Exception:
        text = bytes(cast(Array, self.low).tolist()).decode(errors="replace")
        return ValueError(text.replace(NUMBER, str(int(self.values[0])), 1))


class Ensure(Check):
    """[1] if `holds` [1] is 0, and otherwise [0]. `text` is the bytes of the message in UTF-8."""

    name = "ensure"

    holds: Array
    number: Array
    text: Array

    def bounds(self, xp: Namespace) -> list[Bounds]:
        return [_Stated(self.name, self.number, self.text, 0, self.holds != 0)]

    def portable(self, xp: Namespace) -> Array:
        return xp.cast(self.holds == 0, "int32")


def fails(xp: Namespace, holds: Array, message: str, number: Array) -> Array:
    """Raises `message` unless `holds`. Where nothing can raise, returns whether it failed."""
    text = xp.asarray(np.frombuffer(message.encode(errors="replace"), np.uint8), holds)
    flag, shown = (xp.cast(x, "int32").reshape(1) for x in (holds, number))
    return xp.run(Ensure(flag, shown, text))[0] > 0
