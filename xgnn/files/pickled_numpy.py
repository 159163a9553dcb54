"""Stand-ins for NumPy's arrays and scalars in a pickle, where NumPy's own would trust the file.

They only keep what they are given, so an array that nobody asks for may hold anything.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray


class _Dtype:
    def __init__(self, code: str, *flags: bool) -> None:
        self.code, self.byte_order = code, "="

    def __setstate__(self, state: tuple[int, str]) -> None:
        self.byte_order = state[1]


class PickledArray:
    """The arguments are those of NumPy's `_frombuffer`: bytes, dtype, shape and order."""

    def __init__(self, *contents: object) -> None:
        self._contents: tuple[Any, ...] = contents

    def __setstate__(self, state: tuple[object, ...]) -> None:
        *_, shape, dtype, is_fortran, buffer = state
        self._contents = buffer, dtype, shape, "F" if is_fortran else "C"

    def holds(self, kinds: str = "biufc") -> bool:
        """Whether its dtype is of one of NumPy's kinds, by default any number."""
        return bool(re.fullmatch(rf"[{kinds}]\d+", getattr(self._contents[1], "code", "")))

    def array(self, kinds: str = "biufc") -> NDArray[Any]:
        buffer, dtype, shape, order = self._contents
        if not self.holds(kinds):
            raise ValueError(f"it holds an array of dtype {dtype.code!r}; expected plain numbers")
        raw = buffer.encode("latin1") if isinstance(buffer, str) else buffer  # from Python 2
        flat = np.frombuffer(raw, np.dtype(dtype.code).newbyteorder(dtype.byte_order))
        return flat.reshape(shape, order=order).astype(dtype.code, copy=False)


STAND_INS: dict[str, Callable[..., object]] = {
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": lambda *_: PickledArray(),
    "numpy.core.multiarray.scalar": lambda dtype, buffer=b"": PickledArray(buffer, dtype, (), "C"),
    "numpy.core.numeric._frombuffer": PickledArray,
    # Protocols 0 to 2 spell bytes as calls.
    "_codecs.encode": lambda text, encoding: text.encode("latin1"),
    "__builtin__.bytes": lambda *_: b"",
}
STAND_INS |= {name.replace(".core.", "._core."): f for name, f in STAND_INS.items()}  # NumPy 2
