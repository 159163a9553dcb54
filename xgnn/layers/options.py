"""Checks of the options and inputs that many layers share."""

import numbers
from typing import Any, TypeAlias

from xgnn.ops.build import as_pair

Channels: TypeAlias = int | tuple[int, int]


def check_count(name: str, value: Any, lowest: int = 0) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} is {value!r}; expected an integer")
    if value == -1 and name.startswith("in_"):
        raise NotImplementedError(f"{name} is -1, but widths are not inferred; give the width")
    if int(value) < lowest:
        raise ValueError(f"{name} is {value}; expected at least {lowest}")


def check_probability(name: str, value: Any) -> None:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} is {value!r}; expected a probability between 0 and 1")


def channel_pair(in_channels: Channels) -> tuple[int, int]:
    """The widths of the sources' and the targets' features."""
    pair = in_channels if isinstance(in_channels, tuple | list) else (in_channels, in_channels)
    if len(pair) != 2:
        raise ValueError(f"in_channels is {in_channels}; expected a width, or a pair of them")
    for width in pair:
        check_count("in_channels", width)
    return pair[0], pair[1]


def feature_pair(x: Any, needs_target: bool = False) -> tuple[Any, Any]:
    """The sources' features, and the targets' or None."""
    source, target = as_pair(x)
    if needs_target and target is None:
        raise ValueError("x is (x_source, None), but this layer needs the targets' features too")
    for features in (source,) if target is None else (source, target):
        if not hasattr(features, "ndim"):
            raise TypeError(f"x has type {type(features).__name__}; expected an array")
        if features.ndim != 2:
            raise ValueError(
                f"x has shape {list(features.shape)}; expected [nodes, features]. "
                "For a batch of signals on one graph, use vmap"
            )
    return source, target
