"""Means that leave padding out, for the models that have a loss."""

from xgnn import ops
from xgnn.spec import Array


def real_mean(values: Array, is_real: Array | None) -> Array:
    """The mean of all values in the rows where the mask holds, or in all. With no such row, 0."""
    values = ops.widen(values)
    if is_real is None:
        is_real = ops.ones_like(values, "bool", values.shape[:1])
    is_real = ops.broadcast_to(is_real[(..., *[None] * (values.ndim - 1))], values.shape)
    mean: Array = ops.where(is_real, values, 0).sum() / ops.clip(is_real.sum(), min=1)
    return mean


def real_nodes(z: Array, batch: Array | None) -> Array | None:
    """Which rows of `z` are no padding, by a `batch` that has -1 for those that are."""
    index = ops.Members(z, batch).index
    return None if index is None else index >= 0


def logistic_loss(logits: Array, label: bool, is_real: Array | None) -> Array:
    """The mean of -log p(label), where p(True) is the sigmoid of a logit."""
    return real_mean(ops.softplus(ops.widen(-logits if label else logits)), is_real)
