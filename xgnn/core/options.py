"""Checks of the options of layers, loaders and operators."""

import numbers
from collections.abc import Collection


def check_count(name: str, value: object, lowest: int = 0) -> None:
    """Raises unless `value` is an integer of at least `lowest`. The error calls it `name`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} is {value!r}; expected an integer")
    if int(value) < lowest:
        raise ValueError(f"{name} is {value}; expected at least {lowest}")


def check_probability(name: str, value: object) -> None:
    """Raises unless `value` is a number from 0 to 1. The error calls it `name`."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} is {value!r}; expected a probability between 0 and 1")


def check_choice(name: str, value: object, known: Collection[object]) -> None:
    """Raises unless `value` is one of the `known` values. The error calls it `name`."""
    if not any(value == choice for choice in known):
        raise ValueError(f"{name} is {value!r}; expected one of {', '.join(map(repr, known))}")
