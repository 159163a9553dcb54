"""Merges a few arrays of one shape, such as the results of several aggregations or edge types."""

import functools
import operator
from collections.abc import Sequence

from xgnn import ops
from xgnn.spec import Array


def combine(arrays: Sequence[Array], mode: str | None) -> Array:
    """Merges arrays of one shape in the way that `mode` names.

    `"cat"` concatenates them, and None stacks them along axis 1. `"sum"`, `"mean"`, `"mul"`,
    `"max"`, `"min"`, `"logsumexp"`, `"var"` and `"std"` reduce them elementwise. The last two are
    unbiased, as torch's are.
    """
    if mode is None:
        return ops.stack(arrays, 1)
    if mode == "cat":
        return ops.concat(arrays)
    if mode in ("sum", "add", "mean", "mul"):
        out = functools.reduce(operator.mul if mode == "mul" else operator.add, arrays)
        return out / len(arrays) if mode == "mean" else out
    stacked = ops.stack(arrays)
    if mode in ("max", "min"):
        # The product is also a copy, for callers that work in place.
        sign = 1 if mode == "max" else -1
        return sign * ops.max(sign * stacked, 0)
    if mode == "logsumexp":
        peak = ops.stop_gradient(ops.max(stacked, 0))
        peak = ops.where(ops.isfinite(peak), peak, 0)
        return ops.log(ops.exp(stacked - peak).sum(0)) + peak
    variance = ((stacked - stacked.mean(0)) ** 2).sum(0) / (len(arrays) - 1)
    if mode == "var":
        return variance
    is_zero = variance == 0  # where the root's gradient would be infinite
    return ops.where(is_zero, 0, ops.sqrt(ops.where(is_zero, 1, variance)))
