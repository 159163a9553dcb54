"""Finds the framework of an array, among those already imported, and moves arrays between them.

Adapters are loaded by `import` statements, which `torch.compile` follows and `importlib` is not.
"""

import functools
import math
import sys
import types
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeGuard, TypeVar, cast, overload

import numpy as np

from xgnn.core import numpy_arrays
from xgnn.core.arrays import Array, ArrayT
from xgnn.core.by_type import ByType
from xgnn.core.graph import Graph, map_arrays
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.bounds import MAX_SIZE, check_size

if TYPE_CHECKING:
    from torch import Tensor

P = ParamSpec("P")
R = TypeVar("R")

_XLA_ALIGNMENT = 16  # bytes, of a program's arguments on a GPU


def torch_namespace() -> Namespace:
    import xgnn.torch_bridge.arrays as arrays  # a third of the time of `from ... import`

    return arrays  # type: ignore[return-value]


def jax_namespace() -> Namespace:
    from xgnn.xla_ffi import arrays

    return cast(Namespace, arrays)


def numpy_namespace() -> Namespace:
    return cast(Namespace, numpy_arrays)


def is_usual(x: object) -> TypeGuard[Array]:
    """Whether it is an ordinary dense torch tensor, not empty, whose sizes are plain numbers.

    Eager torch pays for each check in each call. Such a tensor passes most of them, so the
    functions that every layer calls ask this first.
    """
    torch: Any = sys.modules.get("torch")
    if torch is None or torch.compiler.is_dynamo_compiling():
        return False
    tensor: Any = x
    if type(x) is not torch.Tensor and type(x) is not torch.nn.Parameter:
        return False
    size = tensor.layout is torch.strided and tensor.numel()  # a tensor under `jit.trace`
    return type(size) is int and 0 < size <= MAX_SIZE


def framework_of(value: object) -> str | None:
    """Whose array, sparse matrix or graph it is: "torch", "jax" or None."""
    if isinstance(value, Graph):
        value = value.by_target.index
    if sys.modules.get("torch") is not None and isinstance(value, sys.modules["torch"].Tensor):
        return "torch"
    if value is None or "jax" not in sys.modules:
        return None
    if isinstance(value, sys.modules["jax"].Array):
        return "jax"
    sparse = sys.modules.get("jax.experimental.sparse")
    return "jax" if sparse is not None and isinstance(value, sparse.JAXSparse) else None


def is_dense(value: object) -> TypeGuard[Array]:
    """Whether it is an array of NumPy's or of a framework's, and no sparse matrix."""
    if isinstance(value, Graph) or framework_of(value) is None:
        return isinstance(value, np.ndarray)
    return not namespace(value=value)[0].is_sparse(value)


def namespace(*, numpy_is_enough: object = False, **values: object) -> tuple[Namespace, Array]:
    """The one framework of the named values, and an array that is on their device."""
    if (torch := sys.modules.get("torch")) is not None:
        like: Any = None
        for value in values.values():
            value = value.by_target.index if type(value) is Graph else value
            if type(value) is torch.Tensor or type(value) is torch.nn.Parameter:
                like = value
            elif value is not None:
                break
        else:
            if like is not None:
                return torch_namespace(), like
    found = {framework_of(value): name for name, value in values.items() if value is not None}
    if "torch" in found and "jax" in found:
        raise TypeError(
            f"{found['torch']} belongs to torch but {found['jax']} to JAX; "
            "convert one with xgnn.to_jax or xgnn.to_torch"
        )
    like = None  # only torch's functions read it
    if "torch" in found:
        like = values[found["torch"]]
        return torch_namespace(), like.by_target.index if isinstance(like, Graph) else like
    if "jax" in found:
        return jax_namespace(), like
    if numpy_is_enough:
        return numpy_namespace(), like
    kinds = ", ".join(f"{n} is {type(v).__name__}" for n, v in values.items() if v is not None)
    raise TypeError(f"expected a torch tensor or a JAX array, but {kinds}")


@overload
def converted(xp: Namespace, name: str, value: ArrayT, like: Array | None) -> ArrayT: ...
@overload
def converted(xp: Namespace, name: str, value: object, like: Array | None) -> Array: ...
def converted(xp: Namespace, name: str, value: Any, like: Array | None) -> Array:
    """A dense array of the framework, from one of its own or from NumPy."""
    if is_usual(value):
        return value
    if framework_of(value) is None and not isinstance(value, np.ndarray):
        raise TypeError(f"{name} has type {type(value).__name__}; expected a dense array")
    if xp.is_sparse(value):
        raise TypeError(f"{name} is a sparse matrix; expected a dense array")
    if (value.size if isinstance(value, np.ndarray) else xp.known_size(value)) > MAX_SIZE:
        _check_limits(name, value)
    return xp.asarray(value, like)


def _check_limits(name: str, value: Array) -> None:
    """Before anything reads the array: a broadcast view costs nothing until then."""
    strides = value.stride() if hasattr(value, "stride") else getattr(value, "strides", ())
    what = f"along one axis of {name}, whose shape is {list(value.shape)},"
    check_size(f"entries {what}", max(value.shape))
    if 0 in strides:  # the kernels check another array's rows, once they know its layout
        check_size(f"values in one row of {name}", math.prod(value.shape[1:]))


def _first(kind: type | tuple[type, ...], values: Iterable[object]) -> Any:
    """The first instance among the values, or in tuples and lists of them; or None."""
    for value in values:
        found = _first(kind, value) if type(value) is tuple or type(value) is list else value
        if isinstance(found, kind):
            return found
    return None


def find_proxy(values: Iterable[object]) -> Any:
    return _first(sys.modules["torch.fx"].Proxy, values)


def fx_leaf(function: Callable[P, R]) -> Callable[P, R]:
    """Decorates a function so that `torch.fx` records it as one call, and does not trace into it.

    The function's checks then run when the traced model does. Under `to_hetero`, the function runs
    once for each type.
    """

    def call(*args: P.args, **kwargs: P.kwargs) -> Any:
        kinds = (ByType, sys.modules["torch.fx"].Proxy) if "torch.fx" in sys.modules else ByType
        if (found := _first(kinds, (*args, *kwargs.values()))) is None:
            return function(*args, **kwargs)
        if isinstance(found, ByType):
            return found.apply(function, *args, **kwargs)
        return found.tracer.create_proxy("call_function", leaf, args, kwargs)

    # torch.compile allows a few recompilations for each code object, so each function gets its own.
    code = call.__code__.replace(co_name=function.__name__)
    leaf = types.FunctionType(code, call.__globals__, closure=call.__closure__)
    return cast(Callable[P, R], functools.update_wrapper(leaf, function))


def to_torch(value: Array | Graph) -> Any:
    """Converts a JAX or NumPy array, or a `Graph`, to torch. The result shares its memory.

    No gradient crosses over. JAX assumes that its arrays never change, so do not write to a tensor
    that came from JAX.
    """
    import torch

    if isinstance(value, Graph):
        return map_arrays(to_torch, value)
    if framework_of(value) == "jax":
        return torch.from_dlpack(converted(jax_namespace(), "value", value, None))
    if isinstance(value, np.ndarray) and value.dtype.name.startswith(("bfloat", "float8")):
        bits = to_torch(value.view(f"i{value.itemsize}"))  # torch does not know JAX's dtypes
        return bits.view(getattr(torch, value.dtype.name))
    return converted(torch_namespace(), "value", value, None)


def numpy_lacks_dtype(tensor: "Tensor") -> bool:
    return str(tensor.dtype).startswith(("torch.bfloat", "torch.float8"))


def to_numpy(value: object) -> Any:
    """Converts a dense torch or JAX array to NumPy, or a `Graph` to a NumPy `edge_index`.

    The result may share memory with `value`. Anything else is returned unchanged. A torch dtype
    that NumPy lacks, such as bfloat16, becomes float32.
    """
    if isinstance(value, Graph):
        return np.stack([to_numpy(grouping.index) for grouping in value])
    if framework_of(value) != "torch":
        return np.asarray(value) if framework_of(value) else value
    tensor = cast("Tensor", value)
    return (tensor.float() if numpy_lacks_dtype(tensor) else tensor).numpy(force=True)


def _shared_with_jax(tensor: "Tensor") -> Any:
    """JAX copies a misaligned array only on the CPU. On a GPU, its first use would fail."""
    jax, torch = sys.modules["jax"], sys.modules["torch"]
    if not tensor.is_contiguous() or tensor.data_ptr() % _XLA_ALIGNMENT:
        tensor = tensor.clone(memory_format=torch.contiguous_format)
    with torch.cuda.device_of(tensor):  # torch exports only from its current GPU
        return jax.dlpack.from_dlpack(tensor)


def to_jax(value: Array | Graph) -> Any:
    """Converts a torch tensor, a NumPy array or a `Graph` to JAX.

    The result shares the memory of a tensor that is contiguous and aligned, so do not write to the
    tensor afterwards. Without `jax_enable_x64`, a 64-bit tensor is copied to 32 bits, and an
    integer that does not fit is an error. No gradient crosses over.
    """
    import jax

    if isinstance(value, Graph):
        return map_arrays(to_jax, value)
    if framework_of(value) == "torch":
        tensor = converted(torch_namespace(), "value", cast("Tensor", value), None).detach()
        if tensor.element_size() < 8 or jax.dtypes.canonicalize_dtype(np.int64) == np.int64:
            return _shared_with_jax(tensor)
        value = tensor.cpu().numpy()  # JAX narrows it, so its range is checked first
    return converted(jax_namespace(), "value", value, None)
