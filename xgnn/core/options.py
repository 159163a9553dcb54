"""Checks of the options that many layers share."""

import numbers
from collections.abc import Collection
from typing import Any, TypeAlias

Channels: TypeAlias = int | tuple[int, int]


def check_count(name: str, value: Any, lowest: int = 0) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} is {value!r}; expected an integer")
    if int(value) < lowest:
        raise ValueError(f"{name} is {value}; expected at least {lowest}")


def check_counts(layer: Any, *names: str) -> None:
    """Options that are positive, or else None."""
    for name in names:
        if getattr(layer, name) is not None:
            check_count(name, getattr(layer, name), 1)


def check_probability(name: str, value: Any) -> None:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} is {value!r}; expected a probability between 0 and 1")


def check_choice(name: str, value: Any, known: Collection[Any]) -> None:
    if not any(value == choice for choice in known):
        raise ValueError(f"{name} is {value!r}; expected one of {', '.join(map(repr, known))}")


def channel_pair(in_channels: Channels, lowest: int = -1) -> tuple[int, int]:
    """The widths of the sources' and the targets' features."""
    pair = in_channels if isinstance(in_channels, tuple | list) else (in_channels, in_channels)
    if len(pair) != 2:
        raise ValueError(f"in_channels is {in_channels}; expected a width, or a pair of them")
    for width in pair:
        check_count("in_channels", width, lowest)
    return pair[0], pair[1]


def repeated(name: str, value: Any, count: int) -> list[Any]:
    """`count` values from one, or from a list. As in PyG, a short one repeats its last."""
    values = list(value) if isinstance(value, tuple | list) else [value]
    if not values:
        raise ValueError(f"{name} is empty; expected a value, or up to {count} of them")
    return [values[min(place, len(values) - 1)] for place in range(count)]


def total(*widths: int) -> int:
    """The width of joined features, which is unknown if any of theirs is."""
    return -1 if -1 in widths else sum(widths)


def plain_name(name: str, suffix: str = "") -> str:
    """PyG takes "leaky_relu" and "LeakyReLU" alike, and "batch" for "batch_norm"."""
    return name.lower().replace("_", "").replace("-", "").removesuffix(suffix)


def set_option(layer: Any, name: str, value: Any) -> None:
    """For `__post_init__`, to leave an option as plain data."""
    object.__setattr__(layer, name, value)
