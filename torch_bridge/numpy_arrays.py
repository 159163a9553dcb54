"""As much of a `Namespace` for NumPy arrays as it takes to build a graph, on the calling thread."""

from typing import Any

import numpy as np

from xgnn.graph import Array, Size
from xgnn.primitives import Primitive
from xgnn.torch_bridge import _bridge

promote_types = np.promote_types
shape = np.shape


def run(call: Primitive) -> tuple[Array, ...]:
    inputs = [
        None if x is None else np.require(x, requirements=["C", "A"]) for x in call.operands()
    ]
    outputs = [np.empty(output.shape, output.dtype) for output in call.outputs()]
    _bridge.run_on_cpu(call.name, inputs, outputs, call.options(), False)
    return tuple(outputs)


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
