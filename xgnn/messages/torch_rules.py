"""The operations of ATen that a program can hold, each with the derivative that torch gives it.

A rule gets the recording and the operation's arguments, with `Rows` for what is not computed.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgnn.core.program import Precision, Term, apply, where
from xgnn.messages.functions import larger, power
from xgnn.messages.recording import Recording, same
from xgnn.messages.rows import Input, Rows, Unfusable, arranged
from xgnn.torch_bridge.launch import dtype_of

Rule = Callable[..., Any]
Formula = Callable[..., Term]
Axes = Sequence[int] | None


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _promoted(args: Sequence[object]) -> str:
    """The dtype of an elementwise result. A number or a scalar array yields to other floats."""
    dtypes = [dtype_of(x.dtype) for x in args if isinstance(x, Rows | Tensor) and x.ndim]
    found = dtypes[0]
    for dtype in dtypes[1:]:
        found = torch.promote_types(found, dtype)
    for x in args if found == torch.bool else ():
        if isinstance(x, int | float | Tensor) and not getattr(x, "ndim", 0):
            found = torch.result_type(torch.empty(0, dtype=found), x)
    return name_of(found)


def _floats(formula: Formula, operands: int = 1) -> Rule:
    """For an operation whose first arguments broadcast together, and whose others are options."""

    def rule(on: Recording, *args: Any, **options: Any) -> Rows:
        if (dtype := _promoted(args[:operands])) == "bool":
            raise Unfusable
        rest = args[operands:]
        return on.elementwise(lambda *x: formula(*x, *rest, **options), args[:operands], dtype)

    return rule


def _compares(formula: Formula) -> Rule:
    def rule(on: Recording, a: object, b: object) -> Rows:
        # torch rounds a number to the array's dtype first, which decides a tie.
        dtype = dtype_of(_promoted((a, b)))
        b = _rounded(b, dtype) if isinstance(b, float) and dtype.itemsize == 2 else b
        return on.elementwise(formula, (a, b), "bool")

    return rule


def _rounded(value: float, dtype: torch.dtype) -> float:
    return float(torch.tensor(value, dtype=dtype, device="cpu"))


def _flags(formula: Formula) -> Rule:
    def rule(on: Recording, *args: Any) -> Rows:
        if any(getattr(x, "dtype", None) not in ("bool", torch.bool) for x in args):
            raise Unfusable
        return on.elementwise(formula, args, "bool")

    return rule


def _scaled(x: Term, factor: float) -> Term:
    return x if factor == 1 else x * factor


def _divided(a: Term, b: Term, rounding_mode: str | None = None) -> Term:
    if rounding_mode is not None:
        raise Unfusable
    return a / b


def _sign(x: Term) -> Term:
    return (x > 0) - (x < 0)


def _clamp(x: Term, low: float | None = None, high: float | None = None) -> Term:
    if any(not isinstance(b, int | float | None) or b != b for b in (low, high)):
        raise Unfusable
    x = x if low is None else where(x < low, low, x)
    return x if high is None else where(x > high, high, x)


def _elu(x: Term, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Term:
    below = apply("expm1", _scaled(where(x > 0, 0, x), input_scale))
    return where(x > 0, _scaled(x, scale), _scaled(below, alpha * scale))


def _gelu(x: Term, approximate: str = "none") -> Term:
    if approximate == "none":
        return x * 0.5 * (1 + apply("erf", x * math.sqrt(0.5)))
    return x * 0.5 * (1 + apply("tanh", (x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)))


def _softplus(on: Recording, x: Rows, beta: float = 1, threshold: float = 20) -> Rows:
    scaled = _scaled(x.term, beta)
    smooth = apply("softplus", scaled) if beta == 1 else apply("softplus", scaled) / beta
    is_same = x.dtype != "float64" and threshold >= 17  # above that, the two round alike
    return x.like(smooth if is_same else where(scaled > threshold, x.term, smooth))


def _where(on: Recording, condition: object, a: object, b: object) -> Rows:
    arrays = [x for x in (a, b) if getattr(x, "ndim", 0)]
    dtype = _promoted((a, b)) if arrays else name_of(torch.result_type(a, b))  # type: ignore[call-overload]
    return on.elementwise(where, (condition, a, b), dtype)


def _masked_fill(on: Recording, x: Any, mask: object, value: object) -> Rows:
    return on.elementwise(where, (mask, value, x), _promoted([x]))


def _converted(on: Recording, x: Rows, dtype: torch.dtype | None = None, **others: Any) -> Rows:
    """A program computes in one dtype, the widest that it meets, so no cast between floats rounds."""
    device = on.graph.by_target.index.device  # type: ignore[attr-defined]
    if others.get("device") not in (None, device) or others.get("layout") not in (
        None,
        torch.strided,
    ):
        raise Unfusable
    name = x.dtype if dtype is None else name_of(dtype)
    if name == "bool":
        return x.like(1 - apply("equal", x.term, 0), name)
    return same(x.like(x.term, name), name)


def _axes(x: Rows, axes: Axes | int) -> list[int]:
    if x.dtype == "bool" or axes is None or axes == []:
        raise Unfusable
    return [axes] if isinstance(axes, int) else list(axes)


def _sum(
    on: Recording, x: Rows, dim: Axes = None, keepdim: bool = False, dtype: Any = None
) -> Rows:
    return _converted(on, x.reduced("total", _axes(x, dim), keepdim), dtype)


def _mean(on: Recording, x: Rows, *args: Any, **options: Any) -> Rows:
    total = _sum(on, x, *args, **options)
    return total.like(total.term / (x.term.width // total.term.width))


def _amin(on: Recording, x: Rows, dim: Axes = None, keepdim: bool = False) -> Rows:
    found = x.like(-x.term).largest(_axes(x, dim), keepdim)
    return found.like(-found.term)


def _safe_sqrt(x: Rows) -> Rows:
    """With gradient 0 at 0."""
    is_zero = apply("equal", x.term, 0)
    return x.like(where(is_zero, 0, apply("sqrt", where(is_zero, 1, x.term))))


def _norm(on: Recording, x: Rows, order: float = 2, *args: Any, **options: Any) -> Rows:
    if order not in (1, 2):
        raise Unfusable
    total = _sum(on, x.like(x.term * (x.term if order == 2 else _sign(x.term))), *args, **options)
    return _safe_sqrt(total) if order == 2 else total


def _centred(on: Recording, x: Rows, axes: Axes) -> tuple[Rows, Rows]:
    mean = _mean(on, x, axes, True)
    return x.like(x.term - mean.broadcast(x.shape).term), mean


def _var(
    on: Recording, x: Rows, dim: Axes = None, *, correction: Any = None, keepdim: bool = False
) -> Rows:
    centred, _ = _centred(on, x, dim)
    total = _sum(on, x.like(centred.term * centred.term), dim, keepdim)
    count = x.term.width // total.term.width - (1 if correction is None else correction)
    if count <= 0:
        raise Unfusable
    return total.like(total.term / count)


def _layer_norm(
    on: Recording, x: Rows, shape: Sequence[int], weight: object, bias: object, eps: float
) -> tuple[Rows, Rows, Rows]:
    if tuple(shape) != x.shape[-len(shape) :]:
        raise Unfusable
    centred, mean = _centred(on, x, axes := range(-len(shape), 0))
    variance = _mean(on, x.like(centred.term * centred.term), axes, True)
    scale = variance.like(1 / apply("sqrt", variance.term + eps))
    out = centred
    for formula, other in (operator.mul, scale), (operator.mul, weight), (operator.add, bias):
        out = out if other is None else on.elementwise(formula, (out, other), x.dtype)
    return out, mean, scale


def _softmax(on: Recording, x: Rows, dim: int, widens: bool, is_log: bool = False) -> Rows:
    shifted = x.term - x.reduced("peak", [dim], True).broadcast(x.shape).term
    weights = x.like(apply("exp", shifted), "float32" if widens else None)
    total = weights.reduced("total", [dim], True)
    total = total.like(apply("log", total.term)) if is_log else total
    spread = total.broadcast(x.shape).term
    return weights.like(shifted - spread if is_log else weights.term / spread)


def _mm(on: Recording, x: object, matrix: object) -> Rows:
    if (
        not isinstance(x, Rows)
        or not isinstance(matrix, Tensor)
        or name_of(matrix.dtype) != x.dtype
    ):
        raise Unfusable
    return x.times(Input(on.held(matrix)), [int(n) for n in matrix.shape], Precision(x.dtype))


def _addmm(on: Recording, bias: Any, x: object, matrix: object, **factors: float) -> Rows:
    product = _mm(on, x, matrix)
    if set(factors.values()) - {1} or (product.ndim > 2 and bias.ndim > 1):
        raise Unfusable
    return on.elementwise(operator.add, (product, bias), product.dtype)


def _joined(function: Callable[..., object], adds_axis: bool) -> Rule:
    def rule(on: Recording, parts: Sequence[Any], dim: int = 0) -> Rows:
        if not all(isinstance(x, Rows) or on.has_edge_rows(x.shape) for x in parts):
            raise Unfusable
        rows = [on.operand(x, parts[0].ndim) for x in parts]
        if dim % (rows[0].ndim + adds_axis) == 0:
            raise Unfusable
        return arranged(rows, lambda *ids: function(ids, dim), _promoted(parts))

    return rule


def _row_shape(on: Recording, shape: Sequence[int]) -> list[int]:
    """The shape of one row, if the first axis stays the edges."""
    if not shape or not (on.has_edge_rows(shape) or on.xp.coincide(shape[0], -1)):
        raise Unfusable
    return [int(n) for n in shape[1:]]


def _view(on: Recording, x: Rows, shape: Sequence[int], *_: object) -> Rows:
    lengths = _row_shape(on, shape)
    free = x.term.width // max(-math.prod(lengths), 1)
    return x.reshaped([free if n == -1 else n for n in lengths])


def _expand(on: Recording, x: Rows, shape: Sequence[int], implicit: bool = False) -> Rows:
    lengths = zip(_row_shape(on, shape), x.shape, strict=True)
    wanted = tuple([own if n == -1 else n for n, own in lengths])
    if np.broadcast_shapes(wanted, x.shape) != wanted:
        raise Unfusable
    return x.broadcast(wanted)


def _squeeze(on: Recording, x: Rows, dim: Axes | int = None) -> Rows:
    named = range(1, x.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    places = {axis % x.ndim - 1 for axis in named}
    return x.reshaped([n for i, n in enumerate(x.shape) if n != 1 or i not in places])


def _picked(x: Rows, dim: int, key: object) -> Rows:
    return arranged([x], lambda ids: ids[(*[slice(None)] * (x.axis(dim) + 1), key)])


def _slice(
    on: Recording, x: Rows, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Rows:
    is_whole = not start and step == 1 and (end is None or (type(end) is int and end >= 2**62))
    return x if is_whole else _picked(x, dim, slice(start, end, step))


def _split(on: Recording, x: Rows, sizes: int | Sequence[int], dim: int = 0) -> list[Rows]:
    length = x.shape[x.axis(dim)]
    starts = (
        [*range(0, length, sizes), length] if isinstance(sizes, int) else np.cumsum([0, *sizes])
    )
    if starts[-1] != length:
        raise Unfusable
    return [_picked(x, dim, slice(a, b)) for a, b in zip(starts, starts[1:], strict=False)]


def _permute(on: Recording, x: Rows, dims: Sequence[int]) -> Rows:
    if dims[0] % x.ndim:
        raise Unfusable
    return arranged([x], lambda ids: ids.transpose(dims))


def _repeat(on: Recording, x: Rows, counts: Sequence[int]) -> Rows:
    if len(counts) != x.ndim:
        raise Unfusable
    return arranged([x], lambda ids: np.tile(ids, counts))


_UNARY = ("neg", "exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tanh", "sigmoid", "erf")

RULES: dict[str, Rule] = {
    **{name: _floats(lambda x, name=name: apply(name, x)) for name in _UNARY},
    "add": _floats(lambda a, b, alpha=1: a + _scaled(b, alpha), 2),
    "sub": _floats(lambda a, b, alpha=1: a - _scaled(b, alpha), 2),
    "rsub": _floats(lambda a, b, alpha=1: b - _scaled(a, alpha), 2),
    "mul": _floats(operator.mul, 2),
    "div": _floats(_divided, 2),
    "pow": _floats(power, 2),
    "maximum": _floats(larger, 2),
    "minimum": _floats(lambda a, b: -larger(-a, -b), 2),
    "addcmul": _floats(lambda x, a, b, value=1: x + _scaled(a, value) * b, 3),
    "reciprocal": _floats(lambda x: 1 / x),
    "rsqrt": _floats(lambda x: 1 / apply("sqrt", x)),
    "abs": _floats(lambda x: x * _sign(x)),
    "clamp": _floats(lambda x, min=None, max=None: _clamp(x, min, max)),
    "clamp_min": _floats(_clamp),
    "clamp_max": _floats(lambda x, high: _clamp(x, None, high)),
    "relu": _floats(lambda x: where(x <= 0, 0, x)),
    "leaky_relu": _floats(lambda x, slope=0.01: where(x > 0, x, x * slope)),
    "_prelu_kernel": _floats(lambda x, slope: where(x > 0, x, x * slope), 2),
    "hardtanh": _floats(lambda x, a=-1, b=1: where(x <= a, a, where(x >= b, b, x))),
    "elu": _floats(_elu),
    "celu": _floats(lambda x, alpha=1: _elu(x, alpha, 1, 1 / alpha)),
    "silu": _floats(lambda x: x * apply("sigmoid", x)),
    "mish": _floats(lambda x: x * apply("tanh", apply("softplus", x))),
    "gelu": _floats(_gelu),
    "softplus": _softplus,
    "lt": _compares(operator.lt),
    "le": _compares(operator.le),
    "gt": _compares(operator.gt),
    "ge": _compares(operator.ge),
    "eq": _compares(lambda a, b: apply("equal", a, b)),
    "ne": _compares(lambda a, b: 1 - apply("equal", a, b)),
    **{f"{kind}_not": _flags(lambda x: 1 - x) for kind in ("bitwise", "logical")},
    **{f"{kind}_and": _flags(operator.mul) for kind in ("bitwise", "logical")},
    **{f"{kind}_or": _flags(lambda a, b: a + b > 0) for kind in ("bitwise", "logical")},
    "where": _where,
    "masked_fill": _masked_fill,
    "detach": lambda on, x: x.like(apply("stop", x.term)),
    "alias": lambda on, x: x,
    "clone": lambda on, x, memory_format=None: x,
    "_to_copy": _converted,
    "sum": _sum,
    "mean": _mean,
    "amax": lambda on, x, dim=None, keepdim=False: x.largest(_axes(x, dim), keepdim),
    "amin": _amin,
    "var": _var,
    "std": lambda *args, **options: _safe_sqrt(_var(*args, **options)),
    "linalg_vector_norm": _norm,
    "native_layer_norm": _layer_norm,
    "_softmax": _softmax,
    "_log_softmax": lambda *args: _softmax(*args, is_log=True),  # type: ignore[misc]
    "mm": _mm,
    "addmm": _addmm,
    "cat": _joined(np.concatenate, False),
    "stack": _joined(np.stack, True),
    **dict.fromkeys(("view", "_unsafe_view", "_reshape_alias"), _view),
    "expand": _expand,
    "unsqueeze": lambda on, x, dim: x.reshaped(
        np.expand_dims(np.empty((0, *x.shape)), dim).shape[1:]
    ),
    "squeeze": _squeeze,
    "slice": _slice,
    "select": lambda on, x, dim, index: _picked(x, dim, index),
    **dict.fromkeys(("split", "split_with_sizes", "unsafe_split"), _split),
    "unbind": lambda on, x, dim=0: [_picked(x, dim, i) for i in range(x.shape[x.axis(dim)])],
    "permute": _permute,
    "transpose": lambda on, x, a, b: arranged(
        [x], lambda i: i.swapaxes(x.axis(a) + 1, x.axis(b) + 1)
    ),
    "flip": lambda on, x, dims: arranged([x], lambda i: np.flip(i, [x.axis(d) + 1 for d in dims])),
    "repeat": _repeat,
}
