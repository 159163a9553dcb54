"""The rules for ATen's elementwise operations, with torch's derivatives at kinks and ties.

A function here gets its operands in the order of the operation's schema, in their common dtype.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from xgnn.core.primitives.ensure import NUMBER
from xgnn.porting.running.padded import Padded, broadcasting
from xgnn.porting.running.state import NEEDS_64_BITS, Site, dtype_named


def _is_float(x: Any) -> bool:
    return jnp.issubdtype(jnp.result_type(x), jnp.floating)


def _scaled(x: Any, alpha: Any) -> Any:
    return x if type(alpha) is int and alpha == 1 else x * alpha


def _divided(a: Any, b: Any, rounding: str | None = None) -> Any:
    if rounding is None:
        return a / b
    if rounding == "floor":
        return lax.stop_gradient(jnp.floor_divide(a, b))
    return jnp.trunc(a / b) if _is_float(a) else (a - jnp.fmod(a, b)) // b


def _power(x: Any, exponent: Any) -> Any:
    if isinstance(exponent, int | float) and _is_float(x):
        if exponent in (0.5, -0.5):
            return jnp.sqrt(x) if exponent > 0 else lax.rsqrt(x)
        return x ** (int(exponent) if float(exponent).is_integer() else exponent)
    if _is_float(x) or _is_float(exponent):
        return jnp.power(jnp.where((x == 0) & (exponent == 0), 1, x), exponent)
    inverse = jnp.where(abs(x) == 1, jnp.power(x, exponent % 2), 0)
    return jnp.where(exponent < 0, inverse, jnp.power(x, abs(exponent)))


def _limited(x: Array, limit: Any, is_past: Callable[[Any, Any], Any]) -> Array:
    """A value at the limit keeps its whole gradient. A limit that is NaN gives NaN."""
    if limit is None:
        return x
    is_number = isinstance(limit, int | float) and limit == limit
    return jnp.where(
        is_past(x, limit) if is_number else is_past(x, limit) | (limit != limit), limit, x
    )


def _clamped(x: Array, low: Any = None, high: Any = None) -> Array:
    return _limited(_limited(x, low, operator.lt), high, operator.gt)


def _xlogy(a: Any, b: Any) -> Any:
    is_void = (a == 0) & (b <= 0)
    return jnp.where(is_void, 0, a * jnp.log(jnp.where(is_void, 1, b)))


def _hardtanh(x: Array, low: float, high: float) -> Array:
    return jnp.where(x <= low, low, jnp.where(x >= high, high, x))


def _elu(x: Array, alpha: float, scale: float = 1, input_scale: float = 1) -> Array:
    return scale * jnp.where(x > 0, x, alpha * jnp.expm1(input_scale * jnp.where(x > 0, 0, x)))


def _softplus(x: Array, beta: float, threshold: float) -> Array:
    curve = jax.nn.softplus(_scaled(x, beta)) / beta
    return jnp.where(x * beta > threshold, x, curve)


def _gelu(x: Array, approximate: str) -> Array:
    return jax.nn.gelu(x) if approximate == "tanh" else x * (0.5 + 0.5 * lax.erf(x * 0.5**0.5))


def _atan2(a: Array, b: Array) -> Array:
    """`atan2`, with gradient 0 at the origin."""
    is_origin = (a == 0) & (b == 0)
    elsewhere = jnp.arctan2(a, jnp.where(is_origin, 1, b))
    return jnp.where(is_origin, lax.stop_gradient(jnp.arctan2(a, b)), elsewhere)


def _rounded(x: Array, decimals: int = 0) -> Array:
    return lax.stop_gradient(jnp.round(x, decimals))


def _as_it_is(x: Array) -> Array:
    return x


_SAME_NAME = """
    exp exp2 expm1 log log1p log2 log10 sqrt reciprocal sin cos tan sinh cosh tanh asin acos atan
    asinh acosh atanh sinc floor ceil trunc maximum minimum hypot logaddexp remainder fmod
    bitwise_and bitwise_or bitwise_xor bitwise_not bitwise_left_shift bitwise_right_shift
"""

# The operands are cast to the dtype of the result.
ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{name: getattr(jnp, name) for name in _SAME_NAME.split()},
    "add": lambda a, b, alpha=1: a + _scaled(b, alpha),
    "sub": lambda a, b, alpha=1: a - _scaled(b, alpha),
    "rsub": lambda a, b, alpha=1: b - _scaled(a, alpha),
    "mul": operator.mul,
    "div": _divided,
    "floor_divide": lambda a, b: _divided(a, b, "floor"),
    "pow": _power,
    "__lshift__": jnp.left_shift,
    "__rshift__": jnp.right_shift,
    "neg": operator.neg,
    "abs": lambda x: jnp.where(x == 0, 0, abs(x)),
    "sign": lambda x: jnp.where(x > 0, 1, jnp.where(x < 0, -1, 0)),
    "round": _rounded,
    "rsqrt": lax.rsqrt,
    "atan2": _atan2,
    "erf": lax.erf,
    "erfc": lax.erfc,
    "erfinv": lax.erf_inv,
    "lgamma": lax.lgamma,
    "xlogy": _xlogy,
    "clamp": _clamped,
    "nan_to_num": lambda x, nan, posinf, neginf: jnp.nan_to_num(x, True, nan or 0, posinf, neginf),
    "relu": jax.nn.relu,
    "leaky_relu": lambda x, slope: jnp.where(x > 0, x, x * slope),
    "_prelu_kernel": lambda x, slope: jnp.where(x > 0, x, x * slope),
    "hardtanh": _hardtanh,
    "hardsigmoid": lambda x: _hardtanh(x + 3, 0, 6) / 6,
    "hardswish": lambda x: x * _hardtanh(x + 3, 0, 6) / 6,
    "elu": _elu,
    "celu": lambda x, alpha: _elu(x, alpha, 1, 1 / alpha),
    "gelu": _gelu,
    "sigmoid": jax.nn.sigmoid,
    "silu": jax.nn.silu,
    "mish": jax.nn.mish,
    "softplus": _softplus,
    "_to_copy": _as_it_is,
}
# The operands are cast to the dtype that the step names as `common`.
COMPARISONS: dict[str, Callable[..., Any]] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
# The operands keep their dtypes.
UNCAST: dict[str, Callable[..., Any]] = {
    **{name: getattr(jnp, name) for name in ("isnan", "isinf", "signbit")},
    **{f"logical_{name}": getattr(jnp, f"logical_{name}") for name in ("and", "or", "xor", "not")},
    "stop_gradient": lax.stop_gradient,
}
_MAY_OVERFLOW = ("add", "sub", "rsub", "mul", "pow", "_to_copy")


def ensure_narrow(at: Site, wide: Callable[[], Array]) -> None:
    """Checks that a result of torch's int64 fits JAX's int32, by the same result in floats."""
    if at.step.outputs[0].dtype == "int64" and at.dtype != "int64":
        sizes = Padded(jnp.broadcast_to(abs(wide()), at.shape), at.axes)
        fits = jnp.all(sizes.filled(range(sizes.ndim), 0) < 2.0**31)
        at.ensure(fits, f"{at.step.op} {NEEDS_64_BITS}")


def _operands(at: Site, args: dict[str, Any], dtype: Any) -> list[Any]:
    def operand(x: Any) -> Any:
        x = broadcasting(x, at.axes) if isinstance(x, Padded) else x
        return x.astype(dtype) if isinstance(x, jax.Array) and dtype is not None else x

    return [operand(x) for x in args.values()]


def _opmath(dtype: Any) -> Any:
    """torch computes with 16-bit floats in float32, and rounds the result."""
    return jnp.promote_types(dtype, "float32") if jnp.issubdtype(dtype, jnp.floating) else dtype


def arithmetic(at: Site, **args: Any) -> Any:
    name, dtype = at.step.op, _opmath(at.dtype)
    if name == "nan_to_num" or (name == "_to_copy" and dtype != at.dtype):
        dtype = at.dtype  # whose own largest number stands for an infinity
    function, operands = ARITHMETIC[name], _operands(at, args, dtype)
    is_counter = name == "add" and not at.shape and type(operands[1]) is int and operands[1] == 1
    is_exact = is_counter or (name == "_to_copy" and not _is_float(args["x"].array))
    if name in _MAY_OVERFLOW and not is_exact:
        ensure_narrow(at, lambda: function(*_operands(at, args, jnp.float32)))
    if name in ("bitwise_left_shift", "__lshift__"):
        ensure_narrow(at, lambda: jnp.ldexp(operands[0] * 1.0, operands[1]))
    if name in ("div", "floor_divide", "remainder", "fmod") and not _is_float(dtype):
        divisor = Padded(jnp.broadcast_to(operands[1], at.shape), at.axes)
        at.ensure(jnp.all(divisor.filled(range(divisor.ndim), 1)), f"{name} divides by {NUMBER}")
    if at.dtype == bool and name in ("add", "mul"):
        function = jnp.logical_or if name == "add" else jnp.logical_and
        operands = operands[:2]
    return function(*operands)


def comparison(at: Site, common: str, **args: Any) -> Any:
    return COMPARISONS[at.step.op](*_operands(at, args, dtype_named(common)))


def uncast(at: Site, **args: Any) -> Any:
    return UNCAST[at.step.op](*_operands(at, args, None))


def where(at: Site, condition: Padded, x: Padded, other: Padded) -> Array:
    first, second = _operands(at, {"x": x, "other": other}, at.dtype)
    found: Array = jnp.where(broadcasting(condition, at.axes), first, second)
    return found


_BY_TABLE: list[tuple[Iterable[str], Callable[..., Any]]] = [
    (ARITHMETIC, arithmetic),
    (COMPARISONS, comparison),
    (UNCAST, uncast),
    (["where"], where),
]
RULES = {name: rule for names, rule in _BY_TABLE for name in names}
