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

# A width, or those of the sources and the targets.
Channels: TypeAlias = int | tuple[int, int]
# A spec, a module of the host, or a function.
Network: TypeAlias = Layer | Callable[..., object]
Act: TypeAlias = str | Network | None
Aggr: TypeAlias = str | Network | Sequence[str | Network]
# The keyword arguments for a part that an option names.
Options: TypeAlias = Mapping[str, Any] | None


def check_counts(layer: Layer, *names: str) -> None:
    """Raises unless each of these options is a positive integer, or None."""
    for name in names:
        if getattr(layer, name) is not None:
            check_count(name, getattr(layer, name), 1)


def check_reduction(name: str, value: str, known: tuple[str, ...] = REDUCTIONS) -> None:
    """Raises unless the option `name` is one of these values of `reduce`, by any of its names."""
    reduction_named(value, name, known)


def channel_pair(in_channels: Channels, lowest: int = -1) -> tuple[int, int]:
    """The widths of the sources' and the targets' features."""
    pair = in_channels if isinstance(in_channels, tuple | list) else (in_channels, in_channels)
    if len(pair) != 2:
        raise ValueError(f"in_channels is {in_channels}; expected a width, or a pair of them")
    for width in pair:
        check_count("in_channels", width, lowest)
    return pair[0], pair[1]


def repeated(name: str, value: T | Sequence[T], count: int) -> list[T]:
    """`count` values from one, or from a list. As in PyG, a short one repeats its last."""
    values = list(value) if isinstance(value, tuple | list) else [cast(T, value)]
    if not values:
        raise ValueError(f"{name} is empty; expected a value, or up to {count} of them")
    return [values[min(place, len(values) - 1)] for place in range(count)]


def joined_width(*widths: int) -> int:
    """The width of joined features, which is unknown if any of theirs is."""
    return -1 if -1 in widths else sum(widths)


def plain_name(name: str, suffix: str = "") -> str:
    """PyG takes "leaky_relu" and "LeakyReLU" alike, and "batch" for "batch_norm"."""
    return name.lower().replace("_", "").replace("-", "").removesuffix(suffix)


def set_option(layer: Layer, name: str, value: object) -> None:
    """For `__post_init__`, to leave an option as plain data."""
    object.__setattr__(layer, name, value)
