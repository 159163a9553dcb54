"""As much of a `Namespace` for NumPy arrays as it takes to prepare data, on the calling thread."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from xgnn.core.arrays import Size
from xgnn.core.primitives import Primitive
from xgnn.kernels import _numpy

Array: TypeAlias = np.ndarray
T = TypeVar("T")

amax = np.amax
amin = np.amin
broadcast_to = np.broadcast_to
concatenate = np.concatenate
exp = np.exp
isfinite = np.isfinite
log = np.log
nonzero = np.flatnonzero
promote_types = np.promote_types
shape = np.shape
sqrt = np.sqrt
stack = np.stack
where = np.where


def run(call: Primitive) -> Any:
    inputs = [
        None if x is None else np.require(x, requirements=["C", "A"]) for x in call.operands()
    ]
    outputs = [np.empty(*output) for output in call.outputs()]
    _numpy.run(call.name, inputs, outputs, call.options())
    return tuple(outputs) if call.returns_tuple() else outputs[0]


def asarray(value: object, like: Array | None = None) -> Array:
    array = np.asarray(value)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def shared(
    source: object, label: Hashable, compute: Callable[[], T], fits: Callable[[T], bool]
) -> T:
    return compute()


def remembered(sources: Sequence[Array | None], label: Hashable, compute: Callable[[], T]) -> T:
    return compute()


checked_once = remembered


def known_size(x: Array) -> int:
    return x.size


def can_read(x: Array) -> bool:
    return True


def raises_at_once(x: Array) -> bool:
    return True


def has_fixed_shapes(mask: Array) -> bool:
    return False


def default_float() -> DTypeLike:
    return np.float32


def default_int() -> DTypeLike:
    return np.int64


def is_sparse(value: object) -> bool:
    return False


def differ(a: Size, b: Size) -> bool:
    return bool(a != b)


def rows(like: Array, count: Size) -> Array:
    return np.empty((count, 0), np.int32)


def extent(index: Array, argument: str) -> Size:
    return int(index.max(initial=-1)) + 1


def dtype_name(x: Array) -> str:
    return str(x.dtype)


def cast(x: Array, dtype: DTypeLike) -> Array:
    return x.astype(dtype, copy=False)


def stop_gradient(x: Array) -> Array:
    return x


def full(like: Array, shape: Sequence[Size], value: float, dtype: DTypeLike) -> Array:
    return np.full(shape, value, dtype)


def arange(like: Array, count: Size) -> Array:
    return np.arange(count, dtype=np.int32)


def cumsum(x: Array, axis: int = 0) -> Array:
    return x.cumsum(axis, x.dtype)


def stable_argsort(x: Array) -> Array:
    return np.argsort(x, kind="stable").astype(np.int32)


def take(x: Array, index: Array) -> Array:
    return x.take(index, 0)


def scatter(values: Array, index: Array, count: Size, operation: str) -> Array:
    """Only sums."""
    assert operation == "sum"
    result = np.zeros((count, *values.shape[1:]), values.dtype)
    np.add.at(result, index, values)
    return result
