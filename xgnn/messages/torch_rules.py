"""The operations of ATen that a program can hold: here those that work along a row's axes.

torch_elementwise.py has the others, and says what a rule is.
"""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from xgnn.core.program import Precision, Term, apply, where
from xgnn.messages.functions import rsqrt
from xgnn.messages.recording import Recording
from xgnn.messages.rows import Input, Rows, Unfusable, arranged
from xgnn.messages.torch_elementwise import (
    ELEMENTWISE,
    Rule,
    converted,
    promoted,
    require,
    sign,
)
from xgnn.torch_bridge.launch import name_of

Axes = Sequence[int] | None

# In a product of two matrices that each edge has of its own. torch is faster on larger ones.
_MOST_TERMS = 256


def _axes(x: Rows, axes: Axes | int) -> list[int]:
    found = [axes] if isinstance(axes, int) else list(axes or ())
    require(x.dtype != "bool" and 0 < len(found) == len({x.axis(axis) for axis in found}))
    return found


def _have_dtype(x: Rows, *others: Any) -> bool:
    return all(other is None or name_of(other.dtype) == x.dtype for other in others)


def _sum(
    on: Recording, x: Rows, dim: Axes = None, keepdim: bool = False, dtype: Any = None
) -> Rows:
    return converted(on, x.reduced("total", _axes(x, dim), keepdim), dtype)


def _mean(on: Recording, x: Rows, *args: Any, **options: Any) -> Rows:
    total = _sum(on, x, *args, **options)
    return total.like(total.term / (x.term.width // total.term.width))


def _safe_sqrt(x: Rows) -> Rows:
    """The square root, with gradient 0 at 0."""
    is_zero = apply("equal", x.term, 0)
    return x.like(where(is_zero, 0, apply("sqrt", where(is_zero, 1, x.term))))


def _norm(on: Recording, x: Rows, order: float = 2, *args: Any, **options: Any) -> Rows:
    require(order in (1, 2))
    total = _sum(on, x.like(x.term * (x.term if order == 2 else sign(x.term))), *args, **options)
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
    require(count > 0)
    return total.like(total.term / count)


def _affine(on: Recording, x: Rows, *factors: object, bias: object) -> Rows:
    for formula, other in [*[(operator.mul, factor) for factor in factors], (operator.add, bias)]:
        x = x if other is None else on.elementwise(formula, (x, other), x.dtype)
    return x


def _suits_norm(x: Rows, shape: Sequence[int], *weights: Tensor | None) -> bool:
    """A norm of 16-bit values may have its weights in float32."""
    given = [weight for weight in weights if weight is not None]
    dtypes = {name_of(weight.dtype) for weight in given}
    is_alike = dtypes <= {x.dtype} or (dtypes == {"float32"} and x.dtype.endswith("16"))
    return is_alike and all(isinstance(w, Tensor) and w.shape == tuple(shape) for w in given)


def _layer_norm(
    on: Recording, x: Rows, shape: Sequence[int], weight: Any, bias: Any, eps: float
) -> tuple[Rows, Rows, Rows]:
    require(tuple(shape) == x.shape[-len(shape) :] and _suits_norm(x, shape, weight, bias))
    centred, mean = _centred(on, x, axes := range(-len(shape), 0))
    variance = _mean(on, x.like(centred.term * centred.term), axes, True)
    scale = variance.like(rsqrt(variance.term + eps))
    return _affine(on, centred, scale, weight, bias=bias), mean, scale


def _batch_norm(on: Recording, x: Rows, *args: Any) -> tuple[Rows, None, None]:
    """A batch norm by its running statistics. In training it mixes the edges, and cannot fuse."""
    weight, bias, mean, variance, is_training, _, eps = args
    require(not is_training and x.ndim == 2 and _suits_norm(x, x.shape, *args[:4]))
    centred = on.elementwise(operator.sub, (x, mean), x.dtype)
    shared = on.operand(variance, 2)
    scale = shared.like(rsqrt(shared.term + eps))
    return _affine(on, centred, scale, weight, bias=bias), None, None


def _logsumexp(on: Recording, x: Rows, dim: Axes, keepdim: bool = False) -> Rows:
    peak = x.reduced("peak", axes := _axes(x, dim), True)
    shift = peak.like(where(peak.term * sign(peak.term) < math.inf, peak.term, 0))
    weights = x.like(apply("exp", x.term - shift.broadcast(x.shape).term))
    total = weights.reduced("total", axes, keepdim)
    return total.like(apply("log", total.term) + shift.term)


def _glu(on: Recording, x: Rows, dim: int = -1) -> Rows:
    values, gates = _split(on, x, [x.shape[x.axis(dim)] // 2] * 2, dim)
    return values.like(values.term * apply("sigmoid", gates.term))


def _softmax(on: Recording, x: Rows, dim: int, widens: bool, is_log: bool = False) -> Rows:
    shifted = x.term - x.reduced("peak", _axes(x, dim), True).broadcast(x.shape).term
    weights = x.like(apply("exp", shifted), "float32" if widens else None)
    total = weights.reduced("total", [dim], True)
    total = total.like(apply("log", total.term)) if is_log else total
    spread = total.broadcast(x.shape).term
    return weights.like(shifted - spread if is_log else weights.term / spread)


def _mm(on: Recording, x: object, matrix: object) -> Rows:
    if not (isinstance(x, Rows) and isinstance(matrix, Tensor) and _have_dtype(x, matrix)):
        raise Unfusable
    return x.times(Input(on.held(matrix)), [int(n) for n in matrix.shape], Precision(x.dtype))


def _addmm(on: Recording, bias: Any, x: object, matrix: object, **factors: float) -> Rows:
    product = _mm(on, x, matrix)
    require(set(factors.values()) <= {1} and (product.ndim == 2 or bias.ndim <= 1))
    out = on.elementwise(operator.add, (product, bias), product.dtype)
    require(_have_dtype(product, bias) and out.shape == product.shape)
    return out


def _mv(on: Recording, x: Any, vector: object) -> Rows:
    require(isinstance(x, Rows) and isinstance(vector, Tensor) and x.ndim == 2)
    require(_have_dtype(x, vector) and x.shape == getattr(vector, "shape", None))
    return _sum(on, on.elementwise(operator.mul, (x, vector), x.dtype), [1])


def _bmm(on: Recording, left: Any, right: Any) -> Rows:
    require(all(isinstance(x, Rows) or on.has_edge_rows(x.shape) for x in (left, right)))
    a, b = on.operand(left, left.ndim), on.operand(right, right.ndim)
    require(a.ndim == b.ndim == 3 and a.shape[1] == b.shape[0] and _have_dtype(a, left, right))
    require(a.term.width * b.shape[1] <= _MOST_TERMS)
    factors = a.reshaped([*a.shape, 1]), b.reshaped([1, *b.shape])
    return _sum(on, on.elementwise(operator.mul, factors, a.dtype), [2])


def _cross(on: Recording, left: Any, right: Any, dim: int = -1) -> Rows:
    a, b = on.operand(left, right.ndim), on.operand(right, left.ndim)
    require(a.shape[a.axis(dim)] == b.shape[b.axis(dim)] == 3 and _have_dtype(a, left, right))

    def crossed(a1: Term, b2: Term, a2: Term, b1: Term) -> Term:
        return a1 * b2 - a2 * b1

    turned = [_roll(on, x, [-shift], [dim]) for x, shift in ((a, 1), (b, 2), (a, 2), (b, 1))]
    return on.elementwise(crossed, turned, a.dtype)


def _joined(function: Callable[..., object], adds_axis: bool) -> Rule:
    def rule(on: Recording, parts: Sequence[Any], dim: int = 0) -> Rows:
        require(all(isinstance(x, Rows) or on.has_edge_rows(x.shape) for x in parts))
        require(len({x.ndim for x in parts}) == 1 and dim % (parts[0].ndim + adds_axis))
        rows = [on.operand(x, x.ndim) for x in parts]
        return arranged(rows, lambda *ids: function(ids, dim), promoted(parts))

    return rule


def _row_shape(on: Recording, shape: Sequence[int]) -> list[int]:
    """The shape of one row, if the first axis stays the edges."""
    require(shape and (on.has_edge_rows(shape) or on.xp.coincide(shape[0], -1)))
    return [int(n) for n in shape[1:]]


def _view(on: Recording, x: Rows, shape: Sequence[int], *_: object) -> Rows:
    lengths = _row_shape(on, shape)
    require(min(lengths, default=0) >= -1 and (on.has_edge_rows(shape) or -1 not in lengths))
    free = x.term.width // max(-math.prod(lengths), 1)
    return x.reshaped([free if n == -1 else n for n in lengths])


def _expand(on: Recording, x: Rows, shape: Sequence[int], implicit: bool = False) -> Rows:
    lengths = zip(_row_shape(on, shape), x.shape, strict=True)
    wanted = tuple([own if n == -1 else n for n, own in lengths])
    require(np.broadcast_shapes(wanted, x.shape) == wanted)
    return x.broadcast(wanted)


def _squeeze(on: Recording, x: Rows, dim: Axes | int = None) -> Rows:
    named = range(1, x.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    places = {x.axis(axis) for axis in named if axis not in (0, -x.ndim)}
    return x.reshaped([n for i, n in enumerate(x.shape) if n != 1 or i not in places])


def _unsqueeze(on: Recording, x: Rows, dim: int) -> Rows:
    require(dim % (x.ndim + 1))
    return x.reshaped(np.expand_dims(np.empty((0, *x.shape)), dim).shape[1:])


def _picked(x: Rows, dim: int, key: object) -> Rows:
    return arranged([x], lambda ids: ids[(*[slice(None)] * (x.axis(dim) + 1), key)])


def _slice(
    on: Recording, x: Rows, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Rows:
    is_whole = not start and step == 1 and (end is None or (type(end) is int and end >= 2**62))
    require(step > 0)
    return x if is_whole else _picked(x, dim, slice(start, end, step))


def _split(on: Recording, x: Rows, sizes: int | Sequence[int], dim: int = 0) -> list[Rows]:
    length = x.shape[x.axis(dim)]
    if isinstance(sizes, int):
        sizes = [min(sizes, length - start) for start in range(0, length, sizes)]
    require(sum(sizes) == length and min(sizes) > 0)
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [_picked(x, dim, slice(start, end)) for start, end in bounds]


def _permute(on: Recording, x: Rows, dims: Sequence[int]) -> Rows:
    require(dims[0] % x.ndim == 0)
    return arranged([x], lambda ids: ids.transpose(dims))


def _transpose(on: Recording, x: Rows, a: int, b: int) -> Rows:
    return arranged([x], lambda ids: ids.swapaxes(x.axis(a) + 1, x.axis(b) + 1))


def _roll(on: Recording, x: Rows, shifts: Sequence[int], dims: Sequence[int] = ()) -> Rows:
    require(len(shifts) == len(dims))
    return arranged([x], lambda ids: np.roll(ids, shifts, _axes(x, dims)))


def _repeat(on: Recording, x: Rows, counts: Sequence[int]) -> Rows:
    require(len(counts) == x.ndim)
    return arranged([x], lambda ids: np.tile(ids, counts))


def _pad(on: Recording, x: Rows, widths: Sequence[int], value: float = 0) -> Rows:
    require(len(widths) == 2 and min(widths) >= 0 and x.ndim > 1 and x.dtype != "bool")
    filler = on.operand(value, x.ndim)
    before, after = [[filler.broadcast((*x.shape[:-1], n))] if n else [] for n in widths]
    return arranged([*before, x, *after], lambda *ids: np.concatenate(ids, -1), x.dtype)


RULES: dict[str, Rule] = {
    **ELEMENTWISE,
    "sum": _sum,
    "mean": _mean,
    "amax": lambda on, x, dim=None, keepdim=False: x.largest(_axes(x, dim), keepdim),
    "amin": lambda on, x, dim=None, keepdim=False: x.smallest(_axes(x, dim), keepdim),
    "var": _var,
    "std": lambda *args, **options: _safe_sqrt(_var(*args, **options)),
    "linalg_vector_norm": _norm,
    "native_layer_norm": _layer_norm,
    "native_batch_norm": _batch_norm,
    "logsumexp": _logsumexp,
    "glu": _glu,
    "_softmax": _softmax,
    "_log_softmax": lambda on, x, dim, widens: _softmax(on, x, dim, widens, is_log=True),
    "mm": _mm,
    "addmm": _addmm,
    "mv": _mv,
    "bmm": _bmm,
    "linalg_cross": _cross,
    "cat": _joined(np.concatenate, False),
    "stack": _joined(np.stack, True),
    **dict.fromkeys(("view", "_unsafe_view", "_reshape_alias"), _view),
    "expand": _expand,
    "unsqueeze": _unsqueeze,
    "squeeze": _squeeze,
    "slice": _slice,
    "select": lambda on, x, dim, index: _picked(x, dim, index),
    **dict.fromkeys(("split", "split_with_sizes", "unsafe_split"), _split),
    "unbind": lambda on, x, dim=0: [_picked(x, dim, i) for i in range(x.shape[x.axis(dim)])],
    "permute": _permute,
    "transpose": _transpose,
    "flip": lambda on, x, dims: arranged([x], lambda ids: np.flip(ids, (*_axes(x, dims),))),
    "roll": _roll,
    "repeat": _repeat,
    "constant_pad_nd": _pad,
}
