"""The functions that both frameworks' rules build from a program's steps."""

import functools
import math
import operator
from collections.abc import Callable

from xgnn.core.program import Term, apply, where


def power(x: Term, exponent: Term) -> Term:
    """`x ** exponent`. A small whole power becomes a product, which is much faster."""
    n = float(exponent.detail) if exponent.op == "number" else math.nan
    if n in (1, 2, 3, 4):
        return functools.reduce(Term.__mul__, [x] * int(n))
    if n in (0.5, -1):
        return apply("sqrt", x) if n > 0 else 1 / x
    return apply("pow", x, exponent)


def larger(a: Term, b: Term) -> Term:
    """The maximum. Equal values share the gradient, and a NaN stays."""
    return where(a > b, a, where(a < b, b, a * 0.5 + b * 0.5))


def smaller(a: Term, b: Term) -> Term:
    return -larger(-a, -b)


def relu(x: Term) -> Term:
    return where(x <= 0, 0, x)


def hardtanh(x: Term, low: float = -1, high: float = 1) -> Term:
    """A value at either limit gets no gradient."""
    return where(x <= low, low, where(x >= high, high, x))


def rsqrt(x: Term) -> Term:
    return 1 / apply("sqrt", x)


def unequal(a: Term, b: Term | float) -> Term:
    return 1 - apply("equal", a, b)


# On flags, which a program holds as 0 and 1.
LOGIC: dict[str, Callable[..., Term]] = {
    "not": lambda x: 1 - x,
    "and": operator.mul,
    "or": lambda a, b: a + b > 0,
}
