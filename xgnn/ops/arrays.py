"""What torch and JAX spell differently, under the array API's names where it has them."""

from collections.abc import Sequence
from typing import cast

from xgnn.core import namespace as shared
from xgnn.core.arrays import Array, ArrayT, DType, Size
from xgnn.core.namespace import FLOATS, Namespace
from xgnn.ops.checks import as_axis
from xgnn.ops.frameworks import converted, fx_leaf, is_usual, namespace, torch_namespace


def one(x: ArrayT) -> tuple[Namespace, ArrayT]:
    """The framework of a dense array, and the array as the framework's plain type."""
    if is_usual(x):
        return torch_namespace(), x
    xp, like = namespace(x=x)
    return xp, converted(xp, "x", x, like)


def _several(arrays: Sequence[ArrayT]) -> tuple[Namespace, list[ArrayT]]:
    if not isinstance(arrays, (tuple, list)) or not arrays:
        raise TypeError(f"arrays has type {type(arrays).__name__}; expected a list of one or more")
    named = {f"arrays[{i}]": x for i, x in enumerate(arrays)}
    xp, like = namespace(**named)
    return xp, [converted(xp, name, x, like) for name, x in named.items()]


def _operand(xp: Namespace, name: str, x: ArrayT | float, like: Array | None) -> ArrayT | float:
    return x if isinstance(x, (int, float)) else converted(xp, name, x, like)


@fx_leaf
def astype(x: ArrayT, dtype: DType) -> ArrayT:
    """Casts `x` to `dtype`, which is a dtype of its framework or a name such as `"int32"`."""
    xp, x = one(x)
    return xp.cast(x, dtype)


def default_float(like: Array) -> DType:
    """Returns the default float dtype of the framework that the array `like` belongs to."""
    return namespace(like=like)[0].default_float()


@fx_leaf
def widen(x: ArrayT) -> ArrayT:
    """Casts a float16 or bfloat16 array to float32, and returns any other array unchanged.

    Use it before several steps that should round only once, and
    [`rounded_like`][xgnn.ops.rounded_like] after them.
    """
    return shared.widen(*one(x))


@fx_leaf
def rounded_like(x: ArrayT, like: Array) -> ArrayT:
    """Casts `x` to the dtype of `like` if `like` holds floats, and otherwise returns `x`.

    It ends a computation that [`widen`][xgnn.ops.widen] began.
    """
    xp, x = one(x)
    return xp.cast(x, like.dtype) if xp.dtype_name(like) in FLOATS else x


@fx_leaf
def promoted(x: ArrayT, *others: Array | None) -> ArrayT:
    """Under torch's autocast, casts `x` to the dtype that its sum with `others` would have.

    Outside autocast it returns `x`. It lets a formula that was reordered or fused end in the same
    dtype as the formula as written. Each of `others` may be None.
    """
    xp, x = one(x)
    for other in others if xp.is_autocast(x) else ():
        x = x if other is None else xp.cast(x, xp.promote_types(x.dtype, other.dtype))
    return x


@fx_leaf
def stop_gradient(x: ArrayT) -> ArrayT:
    """Returns `x` as a constant, through which no derivative flows."""
    xp, x = one(x)
    return xp.stop_gradient(x)


@fx_leaf
def full_like(
    x: ArrayT, fill_value: float, dtype: DType = None, shape: Sequence[Size] | None = None
) -> ArrayT:
    """Makes an array that is filled with one value, in the framework and on the device of `x`.

    Args:
        x: The array to imitate.
        fill_value: The value of every element.
        dtype: The result's dtype. By default it is the dtype of `x`.
        shape: The result's shape. By default it is the shape of `x`.
    """
    xp, _ = namespace(x=x)
    shape = x.shape if shape is None else shape
    return xp.full(x, shape, fill_value, x.dtype if dtype is None else dtype)


def zeros_like(x: ArrayT, dtype: DType = None, shape: Sequence[Size] | None = None) -> ArrayT:
    """Makes an array of zeros. The arguments are as in [`full_like`][xgnn.ops.full_like]."""
    return full_like(x, 0, dtype, shape)


def ones_like(x: ArrayT, dtype: DType = None, shape: Sequence[Size] | None = None) -> ArrayT:
    """Makes an array of ones. The arguments are as in [`full_like`][xgnn.ops.full_like]."""
    return full_like(x, 1, dtype, shape)


@fx_leaf
def arange(stop: Size, *, like: ArrayT) -> ArrayT:
    """Returns `0, 1, ..., stop - 1` as int32, in the framework and on the device of `like`."""
    return namespace(like=like)[0].arange(like, stop)


@fx_leaf
def where(condition: ArrayT, x1: Array | float, x2: Array | float) -> ArrayT:
    """Takes `x1` where the booleans `condition` are true, and `x2` elsewhere.

    `x1` and `x2` may each be a Python number. The three arguments broadcast.
    """
    xp, like = namespace(condition=condition, x1=x1, x2=x2)
    condition = converted(xp, "condition", condition, like)
    if xp.dtype_name(condition) != "bool":
        raise TypeError(f"condition has dtype {xp.dtype_name(condition)}; expected bool")
    x1, x2 = _operand(xp, "x1", x1, like), _operand(xp, "x2", x2, like)
    return cast(ArrayT, xp.where(condition, x1, x2))


@fx_leaf
def maximum(x1: ArrayT | float, x2: ArrayT | float) -> ArrayT:
    """Takes the larger of `x1` and `x2`, element by element. One of them may be a number.

    The result is NaN where either is NaN. Equal values share the gradient evenly.
    """
    xp, like = namespace(x1=x1, x2=x2)
    return xp.maximum(_operand(xp, "x1", x1, like), _operand(xp, "x2", x2, like))


@fx_leaf
def minimum(x1: ArrayT | float, x2: ArrayT | float) -> ArrayT:
    """Takes the smaller of `x1` and `x2`, element by element. One of them may be a number.

    The result is NaN where either is NaN. Equal values share the gradient evenly.
    """
    xp, like = namespace(x1=x1, x2=x2)
    return xp.minimum(_operand(xp, "x1", x1, like), _operand(xp, "x2", x2, like))


@fx_leaf
def clip(x: ArrayT, min: Array | float | None = None, max: Array | float | None = None) -> ArrayT:
    """Limits `x` to the range from `min` to `max`. Each bound is a number, an array or None.

    A value that equals a bound keeps its whole gradient.
    """
    x = x if min is None else where(cast(ArrayT, x < min), min, x)
    return x if max is None else where(cast(ArrayT, x > max), max, x)


def _along(x: ArrayT, axis: int | None, keepdims: bool, largest: bool) -> ArrayT:
    xp, x = one(x)
    rows, place = (x.reshape(-1), 0) if axis is None else (x, as_axis("x", x, axis, "axis"))
    out = xp.amax(rows, place) if largest else xp.amin(rows, place)
    if not keepdims:
        return out
    return out[(None,) * x.ndim if axis is None else (*[slice(None)] * place, None)]


@fx_leaf
def max(x: ArrayT, axis: int | None = None, keepdims: bool = False) -> ArrayT:
    """Returns the largest value along `axis`, or in the whole array if `axis` is None.

    With `keepdims`, a reduced axis stays, with length 1. Equal values share the gradient evenly.
    """
    return _along(x, axis, keepdims, True)


@fx_leaf
def min(x: ArrayT, axis: int | None = None, keepdims: bool = False) -> ArrayT:
    """Returns the smallest value along `axis`, or in the whole array if `axis` is None.

    With `keepdims`, a reduced axis stays, with length 1. Equal values share the gradient evenly.
    """
    return _along(x, axis, keepdims, False)


@fx_leaf
def cumulative_sum(x: ArrayT, axis: int | None = None) -> ArrayT:
    """Returns the running sum along `axis`, which may be omitted only if `x` has one axis."""
    xp, x = one(x)
    if axis is None and x.ndim != 1:
        raise ValueError(f"x has {x.ndim} axes, so axis must say which to sum along")
    return xp.cumsum(x, as_axis("x", x, axis or 0, "axis"))


@fx_leaf
def einsum(subscripts: str, *arrays: ArrayT) -> ArrayT:
    """Sums products of the arrays in Einstein's notation, such as `"nhi,hio->nho"`."""
    xp, operands = _several(arrays)
    return xp.einsum(subscripts, *operands)


@fx_leaf
def concat(arrays: Sequence[ArrayT], dim: int = -1, *, axis: int | None = None) -> ArrayT:
    """Joins arrays along an existing axis, by default the last.

    Args:
        arrays: A list or tuple of arrays, whose other axes have equal lengths.
        dim: The axis to join along.
        axis: The array API's name for `dim`. If it is given, it replaces `dim`.
    """
    xp, arrays = _several(arrays)
    return xp.concatenate(arrays, dim if axis is None else axis)


@fx_leaf
def stack(arrays: Sequence[ArrayT], axis: int = 0) -> ArrayT:
    """Joins arrays of one shape along a new axis, which is at position `axis` of the result."""
    xp, arrays = _several(arrays)
    return xp.stack(arrays, axis)


@fx_leaf
def split(x: ArrayT, sizes: int | Sequence[Size], axis: int = -1) -> tuple[ArrayT, ...]:
    """Cuts an array into a tuple of consecutive pieces. It undoes [`concat`][xgnn.ops.concat].

    Args:
        x: The array to cut.
        sizes: The length of each piece, or one integer for that many equal pieces.
        axis: The axis to cut along.
    """
    xp, x = one(x)
    length = xp.shape(x)[as_axis("x", x, axis, "axis")]
    lengths = ([length // sizes] * sizes if sizes > 0 else []) if isinstance(sizes, int) else sizes
    if not lengths or xp.differ(sum(lengths), length):
        raise ValueError(f"sizes is {sizes}, which does not share out an axis of length {length}")
    return tuple(xp.split(x, lengths, axis))


@fx_leaf
def moveaxis(x: ArrayT, source: int, destination: int) -> ArrayT:
    """Moves the axis `source` of `x` to the position `destination`."""
    xp, x = one(x)
    return x if source == destination else xp.moveaxis(x, source, destination)


@fx_leaf
def broadcast_to(x: ArrayT, shape: Sequence[Size]) -> ArrayT:
    """Repeats `x` to the given `shape`, by the rules of broadcasting."""
    xp, x = one(x)
    return xp.broadcast_to(x, shape)


def width(x: Array) -> int:
    """Returns the length of the last axis of `x` as a Python integer, which a trace keeps fixed."""
    return int(static_shape(x)[-1])


def may_have_rows(x: Array, count: Size) -> bool:
    """Tells whether the first axis of `x` may have the length `count`, for checking an argument.

    The result is false only if the lengths are known to differ. In a trace with symbolic sizes that
    may be unknown, and the result is then true.
    """
    xp, _ = namespace(x=x)
    return x.ndim > 0 and not xp.differ(xp.shape(x)[0], count)


def static_shape(x: Array) -> tuple[Size, ...]:
    """Returns the shape of `x`, for checks and error messages.

    `torch.jit.trace` records `x.shape` in its graph, but does not record this function.
    """
    return namespace(x=x)[0].shape(x)
