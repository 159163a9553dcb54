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
concatenate = np.concatenate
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


def can_read(x: Array) -> bool:
    return True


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
