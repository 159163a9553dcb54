"""ATen's elementwise operations as formulas, each with the derivative that torch gives it.

A rule gets the recording and the operation's arguments, with `Rows` for what is not computed. It
runs below autograd, so it may hand a real tensor to a formula but must compute nothing from it.
For arguments that torch refuses it raises `Unfusable`, and the real call then gives torch's error.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xgnn.core.program import Term, apply, where
from xgnn.messages.functions import LOGIC, hardtanh, larger, power, relu, rsqrt, smaller, unequal
from xgnn.messages.recording import Recording, same
from xgnn.messages.rows import Rows, Unfusable
from xgnn.torch_bridge.internals import clamp_keeps_ties
from xgnn.torch_bridge.launch import dtype_of, name_of

Rule = Callable[..., Any]
Formula = Callable[..., Term]


def require(condition: object) -> None:
    if not condition:
        raise Unfusable


def _is_flags(x: object) -> bool:
    return isinstance(x, bool) or name_of(getattr(x, "dtype", "")) == "bool"


def promoted(args: Sequence[Any]) -> str:
    """The dtype of an elementwise result. A number or a scalar array yields to other floats."""
    dtypes = [dtype_of(name_of(x.dtype)) for x in args if getattr(x, "ndim", 0)]
    if not dtypes:
        return name_of(torch.result_type(args[0], args[-1]))
    found = dtypes[0]
    for dtype in dtypes[1:]:
        found = torch.promote_types(found, dtype)
    for x in () if found.is_floating_point else args:
        if not getattr(x, "ndim", 0):
            found = torch.result_type(torch.empty(0, dtype=found), x)
    return name_of(found)


def _floats(formula: Formula, operands: int = 1, takes_flags: bool = False) -> Rule:
    """The rule for an operation whose first `operands` arguments broadcast together."""

    def rule(on: Recording, *args: Any, **options: Any) -> Rows:
        given, rest = args[:operands], args[operands:]
        dtype = promoted(given)
        require(dtype != "bool" and (takes_flags or not any(map(_is_flags, given))))
        return on.elementwise(lambda *x: formula(*x, *rest, **options), given, dtype)

    return rule


def _rounded(x: Any, dtype: str) -> Any:
    """A number or a scalar array as torch compares it with an array of this dtype."""
    if isinstance(x, Tensor) and not x.ndim and dtype != "bool":
        return x.to(dtype_of(dtype))
    if not isinstance(x, int | float) or dtype in ("bool", "float64") or not math.isfinite(x):
        return x
    require(abs(x) <= torch.finfo(dtype_of(dtype)).max)
    if dtype != "bfloat16":
        return float(np.dtype(dtype).type(x))
    fraction, exponent = math.frexp(x)
    return math.ldexp(round(fraction * 2**8), exponent - 8)


def _compares(formula: Formula) -> Rule:
    def rule(on: Recording, a: object, b: object) -> Rows:
        dtype = promoted((a, b))
        return on.elementwise(formula, [_rounded(x, dtype) for x in (a, b)], "bool")

    return rule


def _flags(formula: Formula) -> Rule:
    def rule(on: Recording, *args: object) -> Rows:
        require(all(map(_is_flags, args)))
        return on.elementwise(formula, args, "bool")

    return rule


def _scaled(x: Term, factor: float) -> Term:
    return x if factor == 1 else x * factor


def _divided(a: Term, b: Term, rounding_mode: str | None = None) -> Term:
    require(rounding_mode is None)
    return a / b


def _power(x: Term, exponent: Term) -> Term:
    is_rsqrt = exponent.op == "number" and float(exponent.detail) == -0.5
    return rsqrt(x) if is_rsqrt else power(x, exponent)


def sign(x: Term) -> Term:
    return (x > 0) - (x < 0)


def _clamp(x: Term, low: float | None = None, high: float | None = None) -> Term:
    bounds = [bound for bound in (low, high) if bound is not None]
    require(bounds and all(isinstance(b, int | float) and not math.isnan(b) for b in bounds))
    keeps = clamp_keeps_ties()
    x = x if low is None else where(x < low if keeps else x <= low, low, x)
    return x if high is None else where(x > high if keeps else x >= high, high, x)


def _elu(x: Term, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Term:
    below = apply("expm1", _scaled(where(x > 0, 0, x), input_scale))
    return where(x > 0, _scaled(x, scale), _scaled(below, alpha * scale))


def _gelu(x: Term, approximate: str = "none") -> Term:
    if approximate == "none":
        return x * 0.5 * (1 + apply("erf", x * math.sqrt(0.5)))
    require(approximate == "tanh")
    return x * 0.5 * (1 + apply("tanh", (x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)))


def _softplus(on: Recording, x: Rows, beta: float = 1, threshold: float = 20) -> Rows:
    require(x.dtype != "bool")
    scaled = _scaled(x.term, beta)
    smooth = apply("softplus", scaled) if beta == 1 else apply("softplus", scaled) / beta
    is_same = x.dtype != "float64" and threshold >= 17  # above that, the two round alike
    return x.like(smooth if is_same else where(scaled > threshold, x.term, smooth))


def _log_sigmoid(on: Recording, x: Rows) -> tuple[Rows, Rows]:
    """The operation's second result is a buffer that only torch's own backward pass reads."""
    require(x.dtype != "bool")
    return x.like(-apply("softplus", -x.term)), x


def _prelu(on: Recording, x: Any, slope: Any) -> Rows:
    require(name_of(x.dtype) == name_of(slope.dtype) != "bool")
    return on.elementwise(lambda x, a: where(x > 0, x, x * a), (x, slope), name_of(x.dtype))


def _nan_to_num(on: Recording, x: Rows, *values: float | None) -> Rows:
    most, term = torch.finfo(dtype_of(x.dtype)).max, x.term
    given = zip((*values, None, None, None), (0, most, -most), strict=False)
    nan, above, below = [default if value is None else value for value, default in given]
    finite = where(term > most, above, where(term < -most, below, term))
    return x.like(where(apply("equal", term, term), finite, nan))


def _where(on: Recording, condition: object, a: object, b: object) -> Rows:
    require(_is_flags(condition))
    dtype = promoted((a, b))
    given = [x if isinstance(x, Tensor) else _rounded(x, dtype) for x in (a, b)]
    return on.elementwise(where, (condition, *given), dtype)


def _masked_fill(on: Recording, x: Any, mask: object, value: object) -> Rows:
    require(not getattr(value, "ndim", 0) and not _is_flags(x))
    return converted(on, _where(on, mask, value, x), x.dtype)


def converted(on: Recording, x: Rows, dtype: torch.dtype | None = None, **others: Any) -> Rows:
    """A program computes in the widest dtype that it meets, so no cast between floats rounds."""
    index: Any = on.graph.by_target.index
    require(others.get("device") in (None, index.device) and not others.get("pin_memory"))
    require(others.get("layout") in (None, torch.strided))
    name = x.dtype if dtype is None else name_of(dtype)
    if name == "bool":
        return x.like(unequal(x.term, 0), name)
    return same(x.like(x.term, name), name)


_UNARY = ("neg", "exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tanh", "sigmoid", "erf")

ELEMENTWISE: dict[str, Rule] = {
    **{name: _floats(lambda x, name=name: apply(name, x)) for name in _UNARY},
    "add": _floats(lambda a, b, alpha=1: a + _scaled(b, alpha), 2, takes_flags=True),
    "sub": _floats(lambda a, b, alpha=1: a - _scaled(b, alpha), 2),
    "rsub": _floats(lambda a, b, alpha=1: b - _scaled(a, alpha), 2),
    "mul": _floats(operator.mul, 2, takes_flags=True),
    "div": _floats(_divided, 2, takes_flags=True),
    "pow": _floats(_power, 2),
    "maximum": _floats(larger, 2),
    "minimum": _floats(smaller, 2),
    "addcmul": _floats(lambda x, a, b, value=1: x + _scaled(a, value) * b, 3),
    "addcdiv": _floats(lambda x, a, b, value=1: x + _scaled(a, value) / b, 3),
    "reciprocal": _floats(lambda x: 1 / x),
    "rsqrt": _floats(rsqrt),
    "log2": _floats(lambda x: apply("log", x) / math.log(2)),
    "log10": _floats(lambda x: apply("log", x) / math.log(10)),
    "abs": _floats(lambda x: x * sign(x)),
    "sign": _floats(lambda x: where(apply("equal", x, 0), x * 0, sign(x))),  # with gradient 0
    "clamp": _floats(_clamp),
    "clamp_min": _floats(_clamp),
    "clamp_max": _floats(lambda x, high: _clamp(x, None, high)),
    "nan_to_num": _nan_to_num,
    "relu": _floats(relu),
    "threshold": _floats(lambda x, level, value: where(x <= level, value, x)),
    "leaky_relu": _floats(lambda x, slope=0.01: where(x > 0, x, x * slope)),
    "_prelu_kernel": _prelu,
    "hardtanh": _floats(hardtanh),
    "elu": _floats(_elu),
    "celu": _floats(lambda x, alpha=1: _elu(x, alpha, 1, 1 / alpha)),
    "silu": _floats(lambda x: x * apply("sigmoid", x)),
    "mish": _floats(lambda x: x * apply("tanh", apply("softplus", x))),
    "gelu": _floats(_gelu),
    "softplus": _softplus,
    "log_sigmoid_forward": _log_sigmoid,
    "lt": _compares(operator.lt),
    "le": _compares(operator.le),
    "gt": _compares(operator.gt),
    "ge": _compares(operator.ge),
    "eq": _compares(lambda a, b: apply("equal", a, b)),
    "ne": _compares(unequal),
    "isnan": lambda on, x: x.like(unequal(x.term, x.term), "bool"),
    **{f"{kind}_{name}": _flags(LOGIC[name]) for kind in ("bitwise", "logical") for name in LOGIC},
    "where": _where,
    "masked_fill": _masked_fill,
    "detach": lambda on, x: x.like(apply("stop", x.term)),
    "alias": lambda on, x: x,
    "clone": lambda on, x, memory_format=None: x,
    "_to_copy": converted,
}
