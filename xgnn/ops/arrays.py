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
    """`x` in a dtype of its framework, or in one that is named, such as "int32"."""
    xp, x = one(x)
    return xp.cast(x, dtype)


def default_float(like: Array) -> DType:
    """The float dtype that the framework of `like` gives a Python number."""
    return namespace(like=like)[0].default_float()


@fx_leaf
def widen(x: ArrayT) -> ArrayT:
    """16-bit floats as float32, and others as they are, for steps that should round only once."""
    return shared.widen(*one(x))


@fx_leaf
def rounded_like(x: ArrayT, like: Array) -> ArrayT:
    """The end of those steps: `x` in the dtype of `like`, if that holds floats."""
    xp, x = one(x)
    return xp.cast(x, like.dtype) if xp.dtype_name(like) in FLOATS else x


@fx_leaf
def promoted(x: ArrayT, *others: Array | None) -> ArrayT:
    """Under torch's autocast, `x` in the dtype that a sum with these would have; otherwise `x`.

    For a formula that was reordered or fused, so that it ends in the dtype that it does as written.
    """
    xp, x = one(x)
    for other in others if xp.is_autocast(x) else ():
        x = x if other is None else xp.cast(x, xp.promote_types(x.dtype, other.dtype))
    return x


@fx_leaf
def stop_gradient(x: ArrayT) -> ArrayT:
    """`x` as a constant for every derivative."""
    xp, x = one(x)
    return xp.stop_gradient(x)


@fx_leaf
def full_like(
    x: ArrayT, fill_value: float, dtype: DType = None, shape: Sequence[Size] | None = None
) -> ArrayT:
    """One value throughout, on the device of `x`, and by default with its dtype and its shape."""
    xp, _ = namespace(x=x)
    shape = x.shape if shape is None else shape
    return xp.full(x, shape, fill_value, x.dtype if dtype is None else dtype)


def zeros_like(x: ArrayT, dtype: DType = None, shape: Sequence[Size] | None = None) -> ArrayT:
    """`full_like` with 0."""
    return full_like(x, 0, dtype, shape)


def ones_like(x: ArrayT, dtype: DType = None, shape: Sequence[Size] | None = None) -> ArrayT:
    """`full_like` with 1."""
    return full_like(x, 1, dtype, shape)


@fx_leaf
def arange(stop: Size, *, like: ArrayT) -> ArrayT:
    """0, 1, ..., stop - 1 as int32, in the framework and on the device of `like`."""
    return namespace(like=like)[0].arange(like, stop)


@fx_leaf
def where(condition: ArrayT, x1: Array | float, x2: Array | float) -> ArrayT:
    """`x1` where the mask holds, and `x2` elsewhere. Either may be a number."""
    xp, like = namespace(condition=condition, x1=x1, x2=x2)
    condition = converted(xp, "condition", condition, like)
    if xp.dtype_name(condition) != "bool":
        raise TypeError(f"condition has dtype {xp.dtype_name(condition)}; expected bool")
    x1, x2 = _operand(xp, "x1", x1, like), _operand(xp, "x2", x2, like)
    return cast(ArrayT, xp.where(condition, x1, x2))


@fx_leaf
def maximum(x1: ArrayT | float, x2: ArrayT | float) -> ArrayT:
    """The larger of each pair, or NaN if either is. Equal values share the gradient."""
    xp, like = namespace(x1=x1, x2=x2)
    return xp.maximum(_operand(xp, "x1", x1, like), _operand(xp, "x2", x2, like))


@fx_leaf
def minimum(x1: ArrayT | float, x2: ArrayT | float) -> ArrayT:
    """The smaller of each pair, as in `maximum`."""
    xp, like = namespace(x1=x1, x2=x2)
    return xp.minimum(_operand(xp, "x1", x1, like), _operand(xp, "x2", x2, like))


@fx_leaf
def clip(x: ArrayT, min: Array | float | None = None, max: Array | float | None = None) -> ArrayT:
    """`x` within the bounds that are given. A value at a bound keeps its whole gradient."""
    x = x if min is None else where(cast(ArrayT, x < min), min, x)
    return x if max is None else where(cast(ArrayT, x > max), max, x)


def _along(x: ArrayT, axis: int | None, keepdims: bool, largest: bool) -> ArrayT:
    xp, x = one(x)
    rows, place = (x.reshape(-1), 0) if axis is None else (x, as_axis("x", x, axis))
    out = xp.amax(rows, place) if largest else xp.amin(rows, place)
    if not keepdims:
        return out
    return out[(None,) * x.ndim if axis is None else (*[slice(None)] * place, None)]


@fx_leaf
def max(x: ArrayT, axis: int | None = None, keepdims: bool = False) -> ArrayT:
    """The largest value along `axis`, or of all. Equal ones share the gradient."""
    return _along(x, axis, keepdims, True)


@fx_leaf
def min(x: ArrayT, axis: int | None = None, keepdims: bool = False) -> ArrayT:
    """The smallest value, as in `max`."""
    return _along(x, axis, keepdims, False)


@fx_leaf
def cumulative_sum(x: ArrayT, axis: int | None = None) -> ArrayT:
    """The running sum along `axis`, which only an array of one axis may leave out."""
    xp, x = one(x)
    if axis is None and x.ndim != 1:
        raise ValueError(f"x has {x.ndim} axes, so axis must say which to sum along")
    return xp.cumsum(x, as_axis("x", x, axis or 0))


@fx_leaf
def einsum(subscripts: str, *arrays: ArrayT) -> ArrayT:
    """The sum of products in Einstein's notation, such as "nhi,hio->nho"."""
    xp, operands = _several(arrays)
    return xp.einsum(subscripts, *operands)


@fx_leaf
def concat(arrays: Sequence[ArrayT], dim: int = -1, *, axis: int | None = None) -> ArrayT:
    """The arrays joined along `dim`, by default the features. `axis` is the array API's name."""
    xp, arrays = _several(arrays)
    return xp.concatenate(arrays, dim if axis is None else axis)


@fx_leaf
def stack(arrays: Sequence[ArrayT], axis: int = 0) -> ArrayT:
    """Arrays of one shape, joined along a new axis."""
    xp, arrays = _several(arrays)
    return xp.stack(arrays, axis)


@fx_leaf
def split(x: ArrayT, sizes: int | Sequence[Size], axis: int = -1) -> tuple[ArrayT, ...]:
    """Undoes `concat`: pieces of these lengths along `axis`, or so many equal pieces."""
    xp, x = one(x)
    length = xp.shape(x)[as_axis("x", x, axis)]
    lengths = ([length // sizes] * sizes if sizes > 0 else []) if isinstance(sizes, int) else sizes
    if not lengths or xp.differ(sum(lengths), length):
        raise ValueError(f"sizes is {sizes}, which does not share out an axis of length {length}")
    return tuple(xp.split(x, lengths, axis))


@fx_leaf
def moveaxis(x: ArrayT, source: int, destination: int) -> ArrayT:
    """`x` with one axis moved to another place."""
    xp, x = one(x)
    return x if source == destination else xp.moveaxis(x, source, destination)


@fx_leaf
def broadcast_to(x: ArrayT, shape: Sequence[Size]) -> ArrayT:
    """`x`, repeated to this shape."""
    xp, x = one(x)
    return xp.broadcast_to(x, shape)


def width(x: Array) -> int:
    """The length of the last axis as a plain number, which no trace lets vary."""
    return int(static_shape(x)[-1])


def may_have_rows(x: Array, count: Size) -> bool:
    """For checks: false only if `x` is known to have another length. A trace may not know."""
    xp, _ = namespace(x=x)
    return x.ndim > 0 and not xp.differ(xp.shape(x)[0], count)


def static_shape(x: Array) -> tuple[Size, ...]:
    """The shape for checks. Unlike `x.shape`, `torch.jit.trace` does not record it."""
    return namespace(x=x)[0].shape(x)
