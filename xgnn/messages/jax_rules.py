"""The primitives of JAX that a program can hold, each with the derivative that JAX gives it.

A rule gets the recording, the primitive's result, its operands and its parameters. An operand is an
`Along` if it has a formula, a float if its value is known, and otherwise the array.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from xgnn.core.namespace import FLOATS
from xgnn.core.program import Precision, Term, apply, number, where
from xgnn.messages.functions import LOGIC, hardtanh, larger, power, relu, rsqrt, smaller, unequal
from xgnn.messages.jax_axes import Along, along, edge_axis, moved, of_edges, row_shape
from xgnn.messages.recording import Recording
from xgnn.messages.rows import Input, Rows, Unfusable, elementwise

Rule = Callable[..., Along | list[Along]]
Axes = Sequence[int]

MOST_FACTORS = 4096  # pairs that a product of two arrays of the edges multiplies for each edge


def _dtype(x: Any) -> str:
    return x.rows.dtype if isinstance(x, Along) else jnp.result_type(x).name


def _check(dtypes: Sequence[str], *operands: Any) -> None:
    """Refuses other dtypes. Programs compute in floats, where large integers would be equal."""
    if not all(isinstance(x, float) or _dtype(x) in dtypes for x in operands):
        raise Unfusable


def _each(formula: Callable[..., Term], dtypes: Sequence[str] = FLOATS) -> Rule:
    def rule(on: Recording, out: Any, *args: Any, **_: object) -> Along:
        _check(dtypes, *args)
        axis = edge_axis(on, args)
        operands = [along(on, x, axis, out.ndim).rows for x in args]
        return Along(elementwise(formula, operands, out.dtype.name), axis)

    return rule


def _select(on: Recording, out: Any, which: Any, *cases: Any) -> Along | list[Along]:
    if len(cases) != 2:
        raise Unfusable
    return _each(where, [*FLOATS, "bool"])(on, out, which, cases[1], cases[0])


def _integer_pow(on: Recording, out: Any, x: Any, y: int) -> Along | list[Along]:
    return _each(lambda x: power(x, number(y, x.width)))(on, out, x)


def _unchanged(on: Recording, out: Any, x: Any, **_: object) -> Along:
    return of_edges(on, x)


def _converted(on: Recording, out: Any, x: Any, **_: object) -> Along:
    """A program computes in the widest dtype that it meets, so no cast between floats rounds."""
    rows, axis = of_edges(on, x)
    term = unequal(rows.term, 0) if out.dtype == bool else rows.term
    return Along(rows.like(term, out.dtype.name), axis)


def _broadcast(on: Recording, out: Any, x: Any, broadcast_dimensions: Axes, **_: object) -> Along:
    kept = list(broadcast_dimensions)
    if isinstance(x, Along) or on.graph.num_edges in np.shape(x):
        rows, axis = of_edges(on, x)
        axis = kept[axis]
        lengths = dict(zip([i for i in kept if i != axis], rows.shape, strict=True))
    else:
        axis, lengths = edge_axis(on, [out]), dict(zip(kept, np.shape(x), strict=True))
        rows = on.operand(x, getattr(x, "ndim", 0) + 1)
    if kept != sorted(kept):
        raise Unfusable
    rows = rows.reshaped([lengths.get(i, 1) for i in range(out.ndim) if i != axis])
    return Along(rows.broadcast(row_shape(out.shape, axis)), axis)


def _reshape(on: Recording, out: Any, x: Any, dimensions: object = None, **_: object) -> Along:
    rows, axis = of_edges(on, x)
    for i in range(out.ndim if dimensions is None else 0):
        is_aligned = math.prod(out.shape[:i]) == math.prod(rows.shape[:axis])
        if is_aligned and on.has_edge_rows(out.shape[i:]):
            return Along(rows.reshaped(row_shape(out.shape, i)), i)
    raise Unfusable


def _within_rows(x: Along, axes: Axes, function: Callable[[Any], Any]) -> Along:
    """A NumPy function that moves values along these axes."""
    if x.axis in axes:
        raise Unfusable
    return moved([x], x.axis, function)


def _slice(
    on: Recording, out: Any, x: Any, start_indices: Axes, limit_indices: Axes, strides: Axes | None
) -> Along:
    x, keys = of_edges(on, x), map(slice, start_indices, limit_indices, strides or [1] * out.ndim)
    key = tuple([slice(None) if i == x.axis else own for i, own in enumerate(keys)])
    return moved([x], x.axis, lambda ids: ids[key])  # fewer edges fail the check of the shape


def _reverse(on: Recording, out: Any, x: Any, dimensions: tuple[int, ...]) -> Along:
    return _within_rows(of_edges(on, x), dimensions, lambda ids: np.flip(ids, dimensions))


def _tile(on: Recording, out: Any, x: Any, reps: Axes) -> Along:
    return _within_rows(of_edges(on, x), [], lambda ids: np.tile(ids, reps))


def _split(on: Recording, outs: Any, x: Any, sizes: Axes, axis: int) -> list[Along]:
    x, ends = of_edges(on, x), np.cumsum(sizes).tolist()
    columns = [range(end - size, end) for size, end in zip(sizes, ends, strict=True)]
    return [_within_rows(x, [axis], operator.methodcaller("take", own, axis)) for own in columns]


def _unstack(on: Recording, outs: Any, x: Any, axis: int) -> list[Along]:
    parts = _split(on, outs, x, [1] * len(outs), axis)
    return [_reshape(on, outs[0], part) for part in parts]


def _concatenate(on: Recording, out: Any, *parts: Any, dimension: int) -> Along:
    axis = edge_axis(on, parts)
    own = [of_edges(on, x, axis) for x in parts]
    return moved(own, axis, lambda *ids: np.concatenate(ids, dimension))


def _stack(on: Recording, out: Any, *parts: Any, axis: int) -> Along:
    edges = edge_axis(on, parts)
    own = [of_edges(on, x, edges) for x in parts]
    return moved(own, edges + (axis <= edges), lambda *ids: np.stack(ids, axis))


def _transpose(on: Recording, out: Any, x: Any, permutation: Axes) -> Along:
    x = of_edges(on, x)
    return Along(x.ordered(permutation), list(permutation).index(x.axis))


def _reduction(function: Callable[[Rows, Axes], Rows]) -> Rule:
    def rule(on: Recording, out: Any, x: Any, axes: Axes, **_: object) -> Along:
        _check(FLOATS, x)
        own = of_edges(on, x)
        return own.without(function(own.rows, own.in_rows(axes)), axes)

    return rule


def _free(x: Any, *taken: Axes) -> list[int]:
    return [axis for axis in range(x.ndim) if not any(axis in axes for axes in taken)]


def _linear(on: Recording, x: Along, own: Axes, weights: Any, other: Axes, how: Precision) -> Along:
    """The axes `own` of `x` times the axes `other` of the weights, whose other axes come last."""
    free, outputs = _free(x, own), _free(weights, other)
    shape = [weights.shape[axis] for axis in outputs]
    size = math.prod([weights.shape[axis] for axis in other]), math.prod(shape)
    rows = x.ordered([*free, *own])
    rows = rows.reshaped([*rows.shape[: len(free) - 1], size[0]])
    matrix = jnp.transpose(weights, [*other, *outputs]).reshape(size)
    rows = rows.times(Input(on.held(matrix)), size, how)
    return Along(rows.reshaped([*rows.shape[:-1], *shape]), free.index(x.axis))


def _summed_products(on: Recording, out: Any, pair: Any, summed: Any, shared: Any) -> Along:
    """A product that is no linear map of the rows, such as each edge's dot product."""
    counts = [len(_free(x, a, b)) for x, a, b in zip(pair, summed, shared, strict=True)]
    factors = []
    for side, x in enumerate(pair):  # both get the axes of the result, and then the summed ones
        order = [*shared[side], *_free(x, summed[side], shared[side]), *summed[side]]
        start = len(shared[side]) + (0 if side else counts[0])
        ones = list(range(start, start + counts[1 - side]))
        if isinstance(x, Along):
            axis = order.index(x.axis)
            axis += len(ones) * (axis >= start)
            x = moved([x], axis, lambda ids, o=order, n=ones: np.expand_dims(ids.transpose(o), n))
        else:
            x = jnp.expand_dims(jnp.transpose(x, order), ones)
        factors.append(x)
    axis, ndim = edge_axis(on, factors), factors[0].ndim
    operands = [along(on, x, axis, ndim).rows for x in factors]
    if math.prod(np.broadcast_shapes(*[x.shape for x in operands])) > MOST_FACTORS:
        raise Unfusable
    products, axes = (
        Along(elementwise(operator.mul, operands, out.dtype.name), axis),
        range(out.ndim, ndim),
    )
    return products.without(products.rows.reduced("total", products.in_rows(axes), False), axes)


def _dot(
    on: Recording, out: Any, *pair: Any, dimension_numbers: Any, precision: Any, **_: object
) -> Along:
    _check(FLOATS, *pair)
    summed, shared = dimension_numbers
    if isinstance(precision, lax.DotAlgorithm | lax.DotAlgorithmPreset):  # it says how to round
        raise Unfusable
    pair = tuple([jnp.asarray(x, out.dtype) if isinstance(x, float) else x for x in pair])
    if shared[0] or not summed[0] or all(isinstance(x, Along) for x in pair):
        return _summed_products(on, out, pair, summed, shared)
    has_edges = isinstance(pair[0], Along) or on.graph.num_edges in pair[0].shape
    side = int(isinstance(pair[1], Along) or not has_edges)
    x, weights = of_edges(on, pair[side]), pair[1 - side]
    if x.axis in summed[side]:
        raise Unfusable
    # `preferred_element_type` may widen the sums, but does not round the factors.
    dtype = jnp.result_type(out.dtype, *map(_dtype, pair)).name
    found = _linear(on, x, summed[side], weights, summed[1 - side], Precision(dtype, precision))
    own = x.ndim - len(summed[side])
    order = [*range(own, out.ndim), *range(own)] if side else list(range(out.ndim))
    return _transpose(on, out, found, order)


def _absolute(x: Term) -> Term:
    """The absolute value, which at either zero is +0 with gradient 1, as in JAX."""
    return where(x > 0, x, where(x < 0, -x, x - apply("stop", x)))


def _logaddexp(a: Term, b: Term) -> Term:
    if b.op == "number" and float(b.detail) == 0:
        return apply("softplus", a)
    raise Unfusable


def _step(name: str) -> Rule:
    return _each(lambda *args: apply(name, *args))


# erfc is missing since 1 - erf would lose its digits.
RULES: dict[str, Rule] = {
    **{name: _step(name) for name in ("neg", "exp", "expm1", "log", "log1p", "sqrt")},
    **{name: _step(name) for name in ("sin", "cos", "tanh", "erf", "add", "sub", "mul", "div")},
    **{name: _each(getattr(operator, name)) for name in ("lt", "le", "gt", "ge")},
    "add_any": _step("add"),
    "pow": _each(power),
    "integer_pow": _integer_pow,
    "square": _each(lambda x: x * x),
    "rsqrt": _each(rsqrt),
    "logistic": _step("sigmoid"),
    "abs": _each(_absolute),
    "sign": _each(lambda x: where(x > 0, 1, where(x < 0, -1, apply("stop", x)))),
    "max": _each(larger),
    "min": _each(smaller),
    "eq": _step("equal"),
    "ne": _each(unequal),
    "is_finite": _each(lambda x: (x < math.inf) * (x > -math.inf)),
    **{name: _each(formula, ["bool"]) for name, formula in LOGIC.items()},
    "select_n": _select,
    "stop_gradient": _step("stop"),
    "copy": _unchanged,
    "pvary": _unchanged,  # under `shard_map`; a program's arrays all vary together anyway
    "convert_element_type": _converted,
    "broadcast_in_dim": _broadcast,
    "reshape": _reshape,
    "squeeze": lambda on, out, x, dimensions: _reshape(on, out, x),
    "slice": _slice,
    "rev": _reverse,
    "tile": _tile,
    "split": _split,
    "unstack": _unstack,
    "concatenate": _concatenate,
    "stack": _stack,
    "transpose": _transpose,
    "reduce_sum": _reduction(lambda rows, axes: rows.reduced("total", axes, False)),
    "reduce_max": _reduction(lambda rows, axes: rows.largest(axes, False)),
    "reduce_min": _reduction(lambda rows, axes: rows.smallest(axes, False)),
    "dot_general": _dot,
}

# The functions of JAX's own that have a custom derivative.
CUSTOM_RULES: dict[str, Rule] = {
    "relu": _each(relu),
    "relu6": _each(lambda x: hardtanh(x, 0, 6)),
    "logaddexp": _each(_logaddexp),
}
