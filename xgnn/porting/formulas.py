"""Sizes as formulas of the inputs' lengths, and of the numbers that a model reads from values."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

# A number, the name of a symbol, or the name of a function followed by its arguments.
Formula: TypeAlias = bool | int | float | str | tuple["Formula", ...]


def _folded(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda xp, *terms: functools.reduce(function, terms)


def _whole(name: str) -> Callable[..., Any]:
    return lambda xp, x: getattr(xp, name)(x).astype(int)


def _of_numpy(name: str) -> Callable[..., Any]:
    return lambda xp, *terms: getattr(xp, name)(*terms)


# Each takes NumPy, or JAX's NumPy, and then its arguments.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _folded(getattr(operator, name)) for name in ("add", "mul", "floordiv", "mod", "pow")},
    **{name: _folded(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{name: _whole(name) for name in ("ceil", "floor", "trunc", "rint")},
    "and": _folded(operator.and_),
    "or": _folded(operator.or_),
    "not": _of_numpy("logical_not"),
    "max": lambda xp, *terms: functools.reduce(xp.maximum, terms),
    "min": lambda xp, *terms: functools.reduce(xp.minimum, terms),
    **{name: _of_numpy(name) for name in ("abs", "where", "sqrt")},
    "truediv": _folded(operator.truediv),
    "float": lambda xp, *terms: terms[0] * 1.0,
}
ROUNDINGS = ("ceil", "floor", "trunc", "rint")


def evaluated(formula: Formula, symbols: Mapping[str, Any], xp: Any) -> Any:
    if isinstance(formula, tuple):
        return FUNCTIONS[str(formula[0])](xp, *[evaluated(x, symbols, xp) for x in formula[1:]])
    if type(formula) is int and abs(formula) >= 2**31 and xp.result_type(int).itemsize < 8:
        return float(formula)  # a limit that a narrow integer is compared with
    return symbols[formula] if isinstance(formula, str) else formula


def symbols_in(formula: Formula) -> set[str]:
    if isinstance(formula, tuple):
        return {name for term in formula[1:] for name in symbols_in(term)}
    return {formula} if isinstance(formula, str) else set()


def is_rounded(formula: Formula) -> bool:
    """Whether it rounds a float anywhere."""
    if not isinstance(formula, tuple):
        return False
    return formula[0] in ROUNDINGS or any(map(is_rounded, formula[1:]))


def bounds(formula: Formula, ranges: Mapping[str, tuple[int, int]]) -> tuple[int, int]:
    """The least and the most that a formula of integers can be."""
    if not isinstance(formula, tuple):
        return ranges[formula] if isinstance(formula, str) else (int(formula), int(formula))
    name, terms = formula[0], [bounds(term, ranges) for term in formula[1:]]
    lows, highs = zip(*terms, strict=True)
    if name in ("add", "max", "min"):
        combine: Any = {"add": sum, "max": max, "min": min}[str(name)]
        return combine(lows), combine(highs)
    if name == "where":
        return min(lows[1:]), max(highs[1:])
    if name == "mod":
        return 0, max(highs[1] - 1, 0)
    if name == "abs":
        return 0, max(-lows[0], highs[0])
    if name == "floordiv":
        corners = [a // max(b, 1) for a in terms[0] for b in terms[1]]
    elif name == "pow":
        corners = [0, *[a**b for a in terms[0] for b in terms[1]]]
    elif name == "mul":
        corners = [1]
        for term in terms:
            corners = [a * b for a in corners for b in term]
    else:  # a comparison
        corners = [0, 1]
    return min(corners), max(corners)
