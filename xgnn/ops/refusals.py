"""Checks of values, for a layer that must also run in a trace."""

from xgnn.core.arrays import Array, ArrayT
from xgnn.core.primitives.spoiled import any_set, voided
from xgnn.ops.frameworks import fx_leaf, namespace


@fx_leaf
def refused_if(is_bad: Array, x: ArrayT, message: str) -> ArrayT:
    """`x`, or a `ValueError` with this message if the mask holds anywhere.

    A trace cannot raise that. There every float of `x` becomes NaN, and every index -2, which is
    out of range.
    """
    xp, _ = namespace(is_bad=is_bad, x=x)
    if not xp.can_read(found := any_set(xp, is_bad)):
        return voided(xp, found, x)
    if found:
        raise ValueError(message)
    return x
