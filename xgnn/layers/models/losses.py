"""Means that leave padding out, for the models that have a loss."""

from xgnn import ops
from xgnn.spec import Array


def real_only(values: Array, is_real: Array | None) -> Array:
    """`values`, with zeros where the mask is false. The mask covers the first axes of `values`."""
    if is_real is None:
        return values
    return ops.where(is_real[(..., *[None] * (values.ndim - is_real.ndim))], values, 0)


def real_count(values: Array, is_real: Array | None) -> Array:
    """The number of values that the mask keeps, or 1 if it keeps none."""
    return ops.clip(real_only(ops.ones_like(values, "int32"), is_real).sum(), min=1)


def real_mean(values: Array, is_real: Array | None) -> Array:
    """The mean of the values that the mask keeps, in at least float32; or 0 if it keeps none."""
    mean: Array = real_only(ops.widen(values), is_real).sum() / real_count(values, is_real)
    return mean


def real_nodes(z: Array, batch: Array | None) -> Array | None:
    """Which rows of `z` are not padding, by a `batch` with -1 for padding. No batch gives None."""
    index = ops.Members(z, batch).index
    return None if index is None else index >= 0


def logistic_loss(logits: Array, label: bool, is_real: Array | None) -> Array:
    """The mean binary cross entropy of logits that all have the same label."""
    return real_mean(ops.softplus(ops.widen(-logits if label else logits)), is_real)
