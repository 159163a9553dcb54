"""Reads the times and the weights that steer a sampler."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data.fields.kinds import Rule
from xgnn.data.fields.stores import EDGE, NODE, Field, Stores, Type
from xgnn.data.fields.values import as_numpy
from xgnn.data.loaders.rows import Floats, Integers


def _one_each(name: str, values: object, count: int | None) -> NDArray[Any]:
    array = np.asarray(as_numpy(values))
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim != 1 or count not in (None, len(array)):
        expected = "one axis" if count is None else f"[{count}]"
        raise ValueError(f"{name} has shape {list(array.shape)}; expected {expected}")
    return array


def exact_times(name: str, values: object, count: int | None = None) -> Integers:
    times = _one_each(name, values, count)
    if times.size and times.dtype.kind not in "iu":
        raise TypeError(
            f"{name} has dtype {times.dtype}; expected integers, which compare exactly. Count "
            "the times in one small unit, such as seconds, and cast them to int64"
        )
    if times.dtype.kind == "u" and int(times.max(initial=0)) > np.iinfo(np.int64).max:
        raise ValueError(f"{name} has {times.max()}, which is past int64")
    return np.ascontiguousarray(times, np.int64)


def relative_weights(name: str, values: object, count: int | None = None) -> Floats:
    weights = _one_each(name, values, count).astype(np.float64)
    if (odd := ~np.isfinite(weights) | (weights < 0)).any():
        raise ValueError(f"{name} has {weights[odd][0]}; expected finite weights from 0")
    with np.errstate(over="ignore"):
        if not np.isfinite(weights.sum()):
            raise ValueError(f"the sum of {name} is past float64; scale it down")
    return weights


def by_owner(
    option: str,
    name: str | None,
    stores: Stores,
    rules: Mapping[Field, Rule],
    read: Callable[[str, object], NDArray[Any]],
    only_edges: bool = False,
) -> dict[Type, NDArray[Any]]:
    """The field that an option names, by the type of nodes or edges that it has a row for."""
    if name is None:
        return {}
    found: dict[Type, NDArray[Any]] = {}
    what = "edge" if only_edges else "node or edge"
    for (key, own), rule in rules.items():
        if own != name or key is None or (only_edges and key != NODE and isinstance(key, str)):
            continue
        if rule.owner is None or (only_edges and key == NODE and rule.owner != EDGE):
            raise ValueError(
                f"{option} is {name!r}, which has {rule.longest} rows{f' for {key}' * bool(key)}; "
                f"expected one for each {what}"
            )
        found[rule.owner] = read(name, stores[key][name])
    if not found:
        names = sorted({own for _, own in rules})
        raise ValueError(f"{option} is {name!r}, but no {what} has that field; there are {names}")
    return found


def exceed_32_bits(*times: Integers) -> bool:
    limits = np.iinfo(np.int32)
    return any(x.min(initial=0) < limits.min or x.max(initial=0) > limits.max for x in times)
