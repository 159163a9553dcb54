"""Which values a buffer's dtype can hold. Floats may be rounded, and nothing else may change."""

from collections.abc import Callable
from typing import TypeAlias, cast

import numpy as np

from xgnn.core.arrays import Array, ArrayT
from xgnn.core.namespace import FLOATS, Namespace

Values: TypeAlias = float | tuple[float, ...] | tuple[tuple[float, ...], ...]

COUNTER = "num_batches_tracked"  # a norm's count of batches, which a stored state may lack

# Each kind holds those before it.
_KINDS = ("bool", "int", "float", "complex")
_INTEGERS = {
    name: (np.iinfo(name).min, np.iinfo(name).max)
    for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
}
_DTYPES = ("bool", *_INTEGERS, *FLOATS, "complex64", "complex128")


def _rank(dtype: str) -> int:
    return [kind in dtype for kind in _KINDS].index(True)


def dtype_for(value: Values, dtype: str | None) -> str | None:
    """The dtype of a buffer that starts at `value`; or None for that of the parameters."""
    first = np.asarray(value)
    if dtype is None:
        if first.dtype.kind in "iu":
            return "int32" if (first.astype(np.int32) == first).all() else "int64"
        return {"b": "bool", "c": "complex64"}.get(first.dtype.kind)
    if dtype not in _DTYPES:
        raise ValueError(f"dtype is {dtype!r}; expected one of {', '.join(_DTYPES)}")
    with np.errstate(invalid="ignore"):
        if _rank(dtype) < _rank("float") and (first.astype(dtype) != first).any():
            raise ValueError(f"value is {value!r}, which a Buffer of dtype {dtype} cannot hold")
    return dtype


def check_storable(
    xp: Namespace, name: str, value: ArrayT, held: str, check_later: Callable[[ArrayT, str], None]
) -> None:
    """Refuses a value that the buffer `name`, of dtype `held`, would truncate or wrap round.

    For a traced value, `check_later` is given whether it fits, and the message if it does not.
    """
    given = xp.dtype_name(value)
    if _rank(given) > _rank(held):
        raise TypeError(
            f"the value for buffer {name!r} has dtype {given}, which its {held} would truncate; "
            f"declare the Buffer with dtype={given!r}, or start it at a value of that kind"
        )
    if given not in _INTEGERS or held not in _INTEGERS:
        return
    (least, most), (lowest, highest) = _INTEGERS[given], _INTEGERS[held]
    if lowest <= least and most <= highest:
        return
    stored = xp.cast(value, held)
    fits = cast(Array, xp.cast(stored, value.dtype)) == value
    if (least < 0) != (lowest < 0):  # one is unsigned, so a number that wraps round may wrap back
        fits = fits & (cast(Array, value if least < 0 else stored) >= 0)
    message = f"the value for buffer {name!r} is outside the range of its {held}; "
    message += "declare the Buffer with a wider dtype"
    if not xp.can_read(fits):
        check_later(cast(ArrayT, fits.all()), message)
    elif not fits.all():
        raise ValueError(message)
