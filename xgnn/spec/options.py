"""The types and the checks of the options that many layers share, for `__post_init__`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar, cast

from xgnn.core.options import check_choice, check_count, check_probability
from xgnn.ops.checks import check_flow
from xgnn.ops.reductions import REDUCTIONS, reduction_named
from xgnn.spec.layer import Layer

__all__ = [
    "Act",
    "Aggr",
    "Channels",
    "Network",
    "Options",
    "channel_pair",
    "check_choice",
    "check_count",
    "check_counts",
    "check_flow",
    "check_probability",
    "check_reduction",
    "joined_width",
    "plain_name",
    "repeated",
    "set_option",
]

T = TypeVar("T")

Channels: TypeAlias = int | tuple[int, int]
"""A width, or a pair of widths for the sources and the targets."""
Network: TypeAlias = Layer | Callable[..., object]
"""A network that a user passes in: a spec, a module of the host's library, or a function."""
Act: TypeAlias = str | Network | None
"""An activation: a name such as `"relu"`, a network, or None for no activation."""
Aggr: TypeAlias = str | Network | Sequence[str | Network]
"""An aggregation: a name such as `"mean"`, a module, or a list of several."""
Options: TypeAlias = Mapping[str, Any] | None
"""The keyword arguments for a part that an option names, as in `act_kwargs`."""


def check_counts(layer: Layer, *names: str) -> None:
    """Raises unless each of the layer's named options is a positive integer or None."""
    for name in names:
        if getattr(layer, name) is not None:
            check_count(name, getattr(layer, name), 1)


def check_reduction(name: str, value: str, known: tuple[str, ...] = REDUCTIONS) -> None:
    """Raises unless `value` is one of the `known` reductions, or an alias such as `"add"`.

    The error calls the option `name`.
    """
    reduction_named(value, name, known)


def channel_pair(in_channels: Channels, lowest: int = -1) -> tuple[int, int]:
    """Checks `in_channels`, and returns the widths of the sources and of the targets.

    One number serves both sides. A width below `lowest` is an error.
    """
    pair = in_channels if isinstance(in_channels, tuple | list) else (in_channels, in_channels)
    if len(pair) != 2:
        raise ValueError(f"in_channels is {in_channels}; expected a width, or a pair of them")
    for width in pair:
        check_count("in_channels", width, lowest)
    return pair[0], pair[1]


def repeated(name: str, value: T | Sequence[T], count: int) -> list[T]:
    """Returns a list of `count` values, from one value or from a list.

    As in PyG, a list that is too short repeats its last value. Errors call the option `name`.
    """
    values = list(value) if isinstance(value, tuple | list) else [cast(T, value)]
    if not values:
        raise ValueError(f"{name} is empty; expected a value, or up to {count} of them")
    return [values[min(place, len(values) - 1)] for place in range(count)]


def joined_width(*widths: int) -> int:
    """Returns the width of concatenated features: the sum, or -1 if any width is still -1."""
    return -1 if -1 in widths else sum(widths)


def plain_name(name: str, suffix: str = "") -> str:
    """Normalises the name of an activation or a norm, so that PyG's spellings compare equal.

    It drops case, underscores, hyphens and the `suffix`. So `"leaky_relu"` matches `"LeakyReLU"`,
    and with the suffix `"norm"`, `"batch"` matches `"batch_norm"`.
    """
    return name.lower().replace("_", "").replace("-", "").removesuffix(suffix)


def set_option(layer: Layer, name: str, value: object) -> None:
    """Sets an option of a frozen spec, for a `__post_init__` that converts it to plain data."""
    object.__setattr__(layer, name, value)
