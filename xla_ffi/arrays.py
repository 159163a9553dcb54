"""The `Namespace` of JAX arrays. Importing it registers the primitives."""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike
from numpy.typing import NDArray

from xgnn.core.arrays import Size, SparseMatrix
from xgnn.core.primitives import Primitive
from xgnn.kernels import switches
from xgnn.xla_ffi import primitives
from xgnn.xla_ffi.eager import (
    checked_once as checked_once,
    remembered as remembered,
    shared as shared,
)
from xgnn.xla_ffi.narrowing import check_fits
from xgnn.xla_ffi.sparse import (
    is_sparse as is_sparse,
    parts_of,
    sparse as sparse,
    sparse_like as sparse_like,
    with_values as with_values,
)

State = TypeVar("State", bound=tuple[object, ...])

_xp: Any = sys.modules[__name__]

amax = jnp.max
amin = jnp.min
broadcast_to = jnp.broadcast_to
ceil = jnp.ceil
concatenate = jnp.concatenate
einsum = jnp.einsum
equal = jnp.array_equal
exp = jnp.exp
floor = jnp.floor
isfinite = jnp.isfinite
log = jnp.log
log_softmax = jax.nn.log_softmax
maximum = jnp.maximum
minimum = jnp.minimum
moveaxis = jnp.moveaxis
promote_types = jnp.promote_types
softmax = jax.nn.softmax
sqrt = jnp.sqrt
stable_argsort = jnp.argsort
stack = jnp.stack
stop_gradient = jax.lax.stop_gradient
where = jnp.where


def run(call: Primitive) -> Any:
    return primitives.bind(_xp, call)


def raises_at_once(x: Array) -> bool:
    if isinstance(x, jax.core.Tracer) or switches.portable:
        return False
    return all(device.platform == "cpu" for device in x.devices())


def can_read(x: Array) -> bool:
    return primitives.is_concrete(x)


def asarray(value: object, like: Array | None = None) -> Array:
    if isinstance(value, Array):
        return value
    check_fits(value := np.asarray(value))
    return jnp.asarray(value)


def shape(x: Array) -> tuple[Size, ...]:
    return x.shape


def known_size(x: Array) -> int:
    return x.size if type(x.size) is int else 0


def differ(a: Size, b: Size) -> bool:
    return bool(a != b)


def coincide(a: Size, b: Size) -> bool:
    return a == b


def rows(like: Array, count: Size) -> Array | NDArray[np.int32]:
    if jax.export.is_symbolic_dim(count):
        return jnp.zeros((count, 0), np.int32)
    if isinstance(count, jax.core.Tracer):
        raise TypeError("a size is traced by jax.jit; make it static, or read it from a shape")
    return np.zeros((count, 0), np.int32)


def extent(index: Array, argument: str) -> Size:
    if isinstance(index, jax.core.Tracer):
        raise ValueError(f"{argument} is required when the index is traced, as under jax.jit")
    with jax.ensure_compile_time_eval():
        return int(index.max(initial=-1)) + 1


def has_fixed_shapes(mask: Array) -> bool:
    return isinstance(mask, jax.core.Tracer)


def is_autocast(x: Array) -> bool:
    return False


def is_on_cpu(x: Array) -> bool:
    if isinstance(x, jax.core.Tracer):
        return jax.default_backend() == "cpu"
    return all(device.platform == "cpu" for device in x.devices())


def are_plain_floats(x: Array, *others: Array | None) -> bool:
    arrays = [y for y in (x, *others) if y is not None]
    if not all(isinstance(y, Array) and y.dtype == x.dtype for y in arrays):
        return False
    is_split = any(any(jax.typeof(y).sharding.spec) for y in arrays)  # a kernel would gather it
    return x.dtype in (np.float32, np.float64) and not is_split


def default_int() -> DTypeLike:
    return jnp.result_type(int)


def dtype_name(x: Array) -> str:
    return x.dtype.name


def default_float() -> DTypeLike:
    return jnp.result_type(float)


def cast(x: Array, dtype: DTypeLike) -> Array:
    return x if x.dtype == dtype and not getattr(x, "weak_type", False) else x.astype(dtype)


def full(like: Array, shape: Sequence[Size], value: float, dtype: DTypeLike) -> Array:
    return jnp.full(shape, value, dtype)


def arange(like: Array, count: Size) -> Array:
    return jnp.arange(count, dtype=np.int32)


def cumsum(x: Array, axis: int = 0) -> Array:
    return jnp.cumsum(x, axis)


def nonzero(mask: Array) -> Array:
    return jnp.asarray(np.flatnonzero(mask), np.int32)


def while_loop(condition: Callable[..., Array], step: Callable[..., State], state: State) -> State:
    return jax.lax.while_loop(lambda state: condition(*state), lambda state: step(*state), state)


def on_host(
    name: str,
    function: Callable[..., Sequence[object]],
    shapes: Sequence[Sequence[Size]],
    dtype: DTypeLike,
    *arrays: Array,
) -> Sequence[Array]:
    if any(jax.export.is_symbolic_dim(size) for x in arrays for size in x.shape):
        raise TypeError(
            f"{name} runs on the host, which an export cannot hold; call it outside, and pass its "
            "result in"
        )
    results = [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]
    found: Sequence[Array] = jax.pure_callback(function, results, *arrays, vmap_method="sequential")
    return found


def split(x: Array, sizes: Sequence[Size], axis: int = -1) -> Sequence[Array]:
    return jax.lax.split(x, sizes, axis % x.ndim)


def take_along_axis(x: Array, indices: Array, axis: int) -> Array:
    return jnp.take_along_axis(x, indices, axis)


def atan2(y: Array, x: Array) -> Array:
    return jnp.atan2(y, x)


def take(x: Array, index: Array) -> Array:
    return x.at[index].get(mode="promise_in_bounds")


take_sparsely = take


def top_k(x: Array, k: int) -> tuple[Array, Array]:
    values, positions = jax.lax.top_k(x, k)
    return values, cast(positions, default_int())


def scatter(values: Array, index: Array, count: Size, operation: str) -> Array:
    name = "prod" if operation == "mul" else operation
    result: Array = getattr(jax.ops, f"segment_{name}")(values, index, count)
    if operation in ("sum", "mul"):
        return result
    filled = jnp.zeros(count, bool).at[index].set(True)
    return jnp.where(filled.reshape(-1, *[1] * (values.ndim - 1)), result, 0)


def _mesh_axis(count: int, devices: Hashable) -> Hashable:
    axis = "parts" if devices is None else devices
    try:
        size = jax.lax.axis_size(axis)
    except NameError:
        raise ValueError(
            f"a Shard needs to be inside jax.shard_map, over the axis {axis!r}"
        ) from None
    if size != count:
        raise ValueError(f"the graph is in {count} parts, but the axis {axis!r} has {size} devices")
    return axis


def all_to_all(x: Array, count: int, devices: Hashable) -> Array:
    received: Array = jax.lax.all_to_all(x, _mesh_axis(count, devices), 0, 0, tiled=True)
    return received


def all_sum(x: Array, count: int, devices: Hashable) -> Array:
    total: Array = jax.lax.psum(x, _mesh_axis(count, devices))
    return total


def pullback(function: Callable[..., Array], *primals: Array) -> Callable[[Array], Sequence[Array]]:
    pull: Callable[[Array], Sequence[Array]] = jax.vjp(function, *primals)[1]
    return pull


def value_and_gradients(
    function: Callable[..., Array], constants: Mapping[str, object], *primals: Array
) -> tuple[Array, Sequence[Array]]:
    value, pull = jax.vjp(lambda *own: function(constants, *own), *primals)
    return value, pull(jnp.ones_like(value))


def as_input_of(x: Array, weight: Array) -> Array:
    return cast(x, jnp.promote_types(x.dtype, weight.dtype))


def linear(x: Array, weight: Array, bias: Array | None) -> Array:
    product = jnp.inner(x, weight)
    return product if bias is None else product + bias


def matmul(a: Array, b: Array, option: jax.lax.PrecisionLike) -> Array:
    return jnp.matmul(a, b, precision=option)


def qr(x: Array) -> Array:
    return jnp.linalg.qr(x).Q


def fused_attention(
    query: Array, key: Array, value: Array, mask: Array | None, dropout: float, formula: object
) -> None:
    """Always None: JAX's own attention stores every weight, unless cuDNN runs it in 16 bits."""


def map_blocks(
    function: Callable[..., Array],
    arrays: Sequence[Array],
    size: int,
    axis: int,
    seed: Array | None,
) -> Array:
    length = arrays[0].shape[axis]
    count = -(-length // size)

    def stacked(x: Array) -> Array:
        room = [(0, (count * size - length) * (place == axis)) for place in range(x.ndim)]
        shape = *x.shape[:axis], count, size, *x.shape[axis + 1 :]
        return jnp.moveaxis(jnp.pad(x, room, "edge").reshape(shape), axis, 0)

    first = None if seed is None else jax.random.key((seed * 2**24).astype(np.int32))
    keys = None if first is None else jax.random.split(first, count)
    out = jax.lax.map(jax.checkpoint(lambda xs: function(*xs)), (keys, *map(stacked, arrays)))
    joined = jax.lax.collapse(jnp.moveaxis(out, 0, axis), axis, axis + 2)
    return jax.lax.slice_in_dim(joined, 0, length, axis=axis)


def uniform(like: Array, key: Array | None) -> Array:
    if key is None:
        raise ValueError("JAX has no global generator; pass key=jax.random.key(seed)")
    return jax.random.uniform(key, like.shape, jnp.float32)


def sparse_parts(matrix: SparseMatrix) -> tuple[Array, Array, Array]:
    return parts_of(_xp, matrix)


def elementwise(name: str, x: Array) -> Array:
    if name == "gelu":
        return jax.nn.gelu(x, approximate=False)
    if name == "abs":  # JAX's own has a slope of 1 at 0
        return x * jnp.sign(x)
    if name == "erf":
        return jax.lax.erf(x)
    result: Array = getattr(jax.nn if hasattr(jax.nn, name) else jnp, name)(x)
    return result


primitives.register(_xp)
