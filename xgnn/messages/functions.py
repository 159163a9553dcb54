"""The functions that both frameworks' rules build from a program's steps."""

import functools
import math

from xgnn.core.program import Term, apply, where


def power(x: Term, exponent: Term) -> Term:
    """A small whole power is a product, which is much the faster."""
    n = float(exponent.detail) if exponent.op == "number" else math.nan
    if n in (1, 2, 3, 4):
        return functools.reduce(Term.__mul__, [x] * int(n))
    if n in (0.5, -1):
        return apply("sqrt", x) if n > 0 else 1 / x
    return apply("pow", x, exponent)


def larger(a: Term, b: Term) -> Term:
    """Equal values share the gradient, and a NaN stays."""
    return where(a > b, a, where(a < b, b, a * 0.5 + b * 0.5))
