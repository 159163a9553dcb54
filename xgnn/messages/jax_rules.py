"""The primitives of JAX that a program can hold, each with the derivative that JAX gives it.

A rule gets the recording, the primitive's result, its operands, with `Rows` for those that have a
formula, and its parameters.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from xgnn.core.namespace import FLOATS
from xgnn.core.program import Precision, Term, apply, number, where
from xgnn.messages.functions import larger, power
from xgnn.messages.recording import Recording, same
from xgnn.messages.rows import Input, Rows, Unfusable, arranged

Rule = Callable[..., Any]


def _each(formula: Callable[..., Term]) -> Rule:
    def rule(on: Recording, out: Any, *args: Any, **_: object) -> Rows:
        if not all(x.dtype in FLOATS for x in args if isinstance(x, Rows)):
            raise Unfusable
        return on.elementwise(formula, args, out.dtype.name)

    return rule


def _flags(formula: Callable[..., Term]) -> Rule:
    return lambda on, out, *args: on.elementwise(formula, args, out.dtype.name)


def _select(on: Recording, out: Any, which: Any, *cases: Any) -> Rows:
    if len(cases) != 2:
        raise Unfusable
    return on.elementwise(where, (which, cases[1], cases[0]), out.dtype.name)


def _integer_pow(on: Recording, out: Any, x: Any, y: int) -> Rows:
    return on.elementwise(lambda x: power(x, number(y, x.width)), [x], out.dtype.name)


def _converted(on: Recording, out: Any, x: Any, **_: object) -> Rows:
    """A program computes in one dtype, the widest that it meets, so no cast between floats rounds."""
    rows, name = on.operand(x, out.ndim), out.dtype.name
    if name == "bool":
        return rows.like(1 - apply("equal", rows.term, 0), name)
    return same(rows.like(rows.term, name), name)


def _own(on: Recording, x: Any) -> Rows:
    """An operand that has a row for each edge."""
    if not isinstance(x, Rows) and not on.has_edge_rows(np.shape(x)):
        raise Unfusable
    return on.operand(x, x.ndim)


def _broadcast(
    on: Recording, out: Any, x: Any, broadcast_dimensions: Sequence[int], **_: object
) -> Rows:
    if isinstance(x, Rows) and broadcast_dimensions[0] != 0:
        raise Unfusable
    rows = on.operand(x, getattr(x, "ndim", 0) + (0 not in broadcast_dimensions))
    lengths = dict(zip([axis for axis in broadcast_dimensions if axis], rows.shape, strict=True))
    rows = rows.reshaped([lengths.get(axis, 1) for axis in range(1, out.ndim)])
    return rows.broadcast(out.shape[1:]).like(rows.broadcast(out.shape[1:]).term, out.dtype.name)


def _reshape(on: Recording, out: Any, x: Any, dimensions: object = None, **_: object) -> Rows:
    if dimensions is not None:
        raise Unfusable
    return _own(on, x).reshaped(out.shape[1:])


def _slice(
    on: Recording, out: Any, x: Any, start_indices: Any, limit_indices: Any, strides: Any
) -> Rows:
    keys = list(map(slice, start_indices, limit_indices, strides or [1] * out.ndim))
    return arranged([_own(on, x)], lambda ids: ids[(slice(None), *keys[1:])])


def _split(on: Recording, outs: Any, x: Any, sizes: Sequence[int], axis: int) -> list[Rows]:
    rows, ends = _own(on, x), np.cumsum(sizes)[:-1]
    parts = range(len(sizes))
    return [arranged([rows], lambda ids, i=i: np.split(ids, ends, axis)[i]) for i in parts]


def _joined(function: Callable[..., object], name: str) -> Rule:
    def rule(on: Recording, out: Any, *parts: Any, **params: int) -> Rows:
        return arranged([_own(on, x) for x in parts], lambda *ids: function(ids, params[name]))

    return rule


def _transpose(on: Recording, out: Any, x: Any, permutation: Sequence[int]) -> Rows:
    if permutation[0]:
        raise Unfusable
    return arranged([_own(on, x)], lambda ids: ids.transpose(permutation))


def _sum(on: Recording, out: Any, x: Any, axes: Sequence[int], **_: object) -> Rows:
    return _own(on, x).reduced("total", axes, False)


def _min(on: Recording, out: Any, x: Any, axes: Sequence[int], **_: object) -> Rows:
    found = (rows := _own(on, x)).like(-rows.term).largest(axes, False)
    return found.like(-found.term)


def _dot(
    on: Recording,
    out: Any,
    x: Any,
    matrix: Any,
    dimension_numbers: Any,
    precision: Any,
    **_: object,
) -> Rows:
    (own, other), batches = dimension_numbers
    if isinstance(matrix, Rows) or matrix.ndim != 2 or batches[0] or tuple(own) != (x.ndim - 1,):
        raise Unfusable
    is_transposed = other[0] == 1
    shape = matrix.shape[::-1] if is_transposed else matrix.shape
    given = Input(on.held(matrix), is_transposed)
    return _own(on, x).times(given, shape, Precision(out.dtype.name, precision))


def _logaddexp(a: Term, b: Term) -> Term:
    if b.op == "number" and float(b.detail) == 0:
        return apply("softplus", a)
    raise Unfusable


_UNARY = ("neg", "exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tanh", "erf")

RULES: dict[str, Rule] = {
    **{name: _each(lambda x, name=name: apply(name, x)) for name in _UNARY},
    **{
        name: _each(getattr(operator, name))
        for name in ("add", "sub", "mul", "lt", "le", "gt", "ge")
    },
    "add_any": _each(operator.add),
    "div": _each(operator.truediv),
    "pow": _each(power),
    "integer_pow": _integer_pow,
    "square": _each(lambda x: x * x),
    "rsqrt": _each(lambda x: 1 / apply("sqrt", x)),
    "logistic": _each(lambda x: apply("sigmoid", x)),
    "erfc": _each(lambda x: 1 - apply("erf", x)),
    "abs": _each(lambda x: where(x >= 0, x, -x)),
    "max": _each(larger),
    "min": _each(lambda a, b: -larger(-a, -b)),
    "eq": _each(lambda a, b: apply("equal", a, b)),
    "ne": _each(lambda a, b: 1 - apply("equal", a, b)),
    "is_finite": _each(lambda x: (x < math.inf) * (x > -math.inf)),
    "not": _flags(lambda x: 1 - x),
    "and": _flags(operator.mul),
    "or": _flags(lambda a, b: a + b > 0),
    "select_n": _select,
    "stop_gradient": _each(lambda x: apply("stop", x)),
    "copy": _each(lambda x: x),
    "convert_element_type": _converted,
    "broadcast_in_dim": _broadcast,
    "reshape": _reshape,
    "squeeze": lambda on, out, x, dimensions: _reshape(on, out, x),
    "slice": _slice,
    "split": _split,
    "concatenate": _joined(np.concatenate, "dimension"),
    "stack": _joined(np.stack, "axis"),
    "transpose": _transpose,
    "reduce_sum": _sum,
    "reduce_max": lambda on, out, x, axes, **_: _own(on, x).largest(axes, False),
    "reduce_min": _min,
    "dot_general": _dot,
}

# The functions of JAX's own that have a custom derivative.
CUSTOM_RULES: dict[str, Rule] = {
    "relu": _each(lambda x: where(x <= 0, 0, x)),
    "relu6": _each(lambda x: where(x <= 0, 0, where(x >= 6, 6, x))),
    "logaddexp": _each(_logaddexp),
}
