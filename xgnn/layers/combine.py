"""Merges a few arrays of one shape, such as the results of several aggregations or edge types."""

import functools
import operator
from collections.abc import Sequence

from xgnn.core.arrays import Array
from xgnn.core.frameworks import namespace
from xgnn.ops.reductions import safe_sqrt


def combine(arrays: Sequence[Array], mode: str | None) -> Array:
    """None stacks them along axis 1. "var" and "std" are unbiased, as torch's are."""
    xp, _ = namespace(x=arrays[0])
    if mode is None:
        return xp.stack(list(arrays), 1)
    if mode == "cat":
        return xp.concatenate(list(arrays), -1)
    if mode in ("sum", "add", "mean", "mul"):
        out = functools.reduce(operator.mul if mode == "mul" else operator.add, arrays)
        return out / len(arrays) if mode == "mean" else out
    stacked = xp.stack(list(arrays), 0)
    if mode in ("max", "min"):
        # The product is also a copy, for callers that work in place.
        sign = 1 if mode == "max" else -1
        return sign * xp.amax(sign * stacked, 0)
    if mode == "logsumexp":
        peak = xp.stop_gradient(xp.amax(stacked, 0))
        peak = xp.where(xp.isfinite(peak), peak, 0)
        return xp.log(xp.exp(stacked - peak).sum(0)) + peak
    variance = ((stacked - stacked.mean(0)) ** 2).sum(0) / (len(arrays) - 1)
    return variance if mode == "var" else safe_sqrt(xp, variance)
