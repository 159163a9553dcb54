"""As much of a `Namespace` for NumPy arrays as it takes to prepare data, on the calling thread."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xgnn.core.arrays import Array, Size
from xgnn.core.primitives import Primitive
from xgnn.torch_bridge import _bridge

amax = np.amax
concatenate = np.concatenate
promote_types = np.promote_types
shape = np.shape
sqrt = np.sqrt
where = np.where


def run(call: Primitive) -> Any:
    inputs = [
        None if x is None else np.require(x, requirements=["C", "A"]) for x in call.operands()
    ]
    outputs = [np.empty(output.shape, output.dtype) for output in call.outputs()]
    _bridge.run_on_cpu(call.name, inputs, outputs, call.options(), False)
    return tuple(outputs) if call.num_outputs > 1 else outputs[0]


def asarray(value: Any, like: Array = None) -> Array:
    array = np.asarray(value)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def is_sparse(value: Any) -> bool:
    return False


def differ(a: Size, b: Size) -> bool:
    return bool(a != b)


def rows(like: Array, count: Size) -> Array:
    return np.empty((count, 0), np.int32)


def extent(index: Array, argument: str) -> Size:
    return int(index.max(initial=-1)) + 1


def dtype_name(x: Array) -> str:
    return str(x.dtype)


def cast(x: Array, dtype: Any) -> Array:
    return x.astype(dtype, copy=False)


def stop_gradient(x: Array) -> Array:
    return x


def full(like: Array, shape: Sequence[Size], value: float, dtype: Any) -> Array:
    return np.full(shape, value, dtype)
