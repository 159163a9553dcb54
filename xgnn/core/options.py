"""Checks of the options of layers, loaders and operators."""

import numbers
from collections.abc import Collection


def check_count(name: str, value: object, lowest: int = 0) -> None:
    """Raises unless the option `name` is an integer, at least `lowest`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} is {value!r}; expected an integer")
    if int(value) < lowest:
        raise ValueError(f"{name} is {value}; expected at least {lowest}")


def check_probability(name: str, value: object) -> None:
    """Raises unless the option `name` is a number from 0 to 1."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} is {value!r}; expected a probability between 0 and 1")


def check_choice(name: str, value: object, known: Collection[object]) -> None:
    """Raises unless the option `name` is one of those `known`."""
    if not any(value == choice for choice in known):
        raise ValueError(f"{name} is {value!r}; expected one of {', '.join(map(repr, known))}")
