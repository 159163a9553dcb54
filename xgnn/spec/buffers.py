"""Which values a buffer's dtype can hold. Floats may be rounded, and nothing else may change."""

import numpy as np

from xgnn.core.arrays import Array
from xgnn.core.namespace import FLOATS, Namespace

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


def dtype_for(value: float | tuple[float, ...], dtype: str | None) -> str | None:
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


def may_overflow(name: str, given: str, held: str) -> bool:
    """Whether values of dtype `given` must be looked at before they go into the buffer `name`.

    Raises:
        TypeError: if they are of a kind that it does not hold, such as floats for integers.
    """
    if _rank(given) > _rank(held):
        raise TypeError(
            f"the value for buffer {name!r} has dtype {given}, which its {held} would truncate; "
            f"declare the Buffer with dtype={given!r}, or start it at a value of that kind"
        )
    if given not in _INTEGERS or held not in _INTEGERS:
        return False
    (least, most), (lowest, highest) = _INTEGERS[given], _INTEGERS[held]
    return least < lowest or most > highest


def all_fit(xp: Namespace, value: Array, held: str) -> Array:
    """Whether the integer dtype `held` has each of these integers."""
    stored = xp.cast(value, held)
    fits = xp.cast(stored, value.dtype) == value
    signed = [x for x in (value, stored) if xp.dtype_name(x).startswith("int")]
    # Between a signed and an unsigned dtype, a number that wraps round may wrap back.
    return (fits & (signed[0] >= 0) if len(signed) == 1 else fits).all()


def overflow(name: str, held: str) -> str:
    return (
        f"the value for buffer {name!r} is outside the range of its {held}; declare the Buffer "
        "with a wider dtype"
    )
