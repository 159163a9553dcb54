"""The length of a vector in any p-norm."""

import math
from typing import cast

from xgnn import ops
from xgnn.spec import Array


def p_norm(x: Array, p: float) -> Array:
    """The p-norm along the last axis, for a positive p or `math.inf`. Its gradient at 0 is 0."""
    if p == 2:
        return ops.norm(x)
    sizes = ops.abs(x)
    if p == 1:
        return cast(Array, sizes.sum(-1))
    largest = ops.max(sizes, -1)
    if p == math.inf:
        return largest

    def power(base: Array, exponent: float) -> Array:
        return ops.where(base == 0, 0, ops.where(base == 0, 1, base) ** exponent)

    unit = ops.stop_gradient(ops.where(largest == 0, 1, largest))  # so that no power overflows
    return cast(Array, unit * power(power(sizes / unit[..., None], p).sum(-1), 1 / p))
