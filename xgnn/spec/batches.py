"""Passes a call's `batch` down to the parts that need it, such as norms."""

from collections.abc import Callable

from xgnn.core.arrays import Array, Size
from xgnn.ops.members import Batch, Members
from xgnn.ops.padding import with_stand_ins
from xgnn.ops.shards import Shard
from xgnn.spec.modules import spec_of, takes_batch_after


def batch_for(edge_index: object, batch: Batch) -> Batch:
    """What tells a norm its rows: the edges if they are a `Shard`, and otherwise `batch`."""
    if not isinstance(edge_index, Shard):
        return batch
    if batch is not None and not isinstance(batch, Shard):
        raise ValueError("batch was given with a Shard, whose nodes are all of one graph; omit it")
    return edge_index


def with_batch(
    part: Callable[..., Array], x: Array, batch: Batch, batch_size: Size | None, *more: object
) -> Array:
    """`part(x, *more)`, with the batch passed down if the part takes one."""
    if batch is None or not getattr(spec_of(part), "takes_batch", False):
        return part(x, *more)
    if more and not takes_batch_after(part, 1 + len(more)):
        return part(x, *more)
    return part(x, *more, batch=batch, batch_size=batch_size)


def per_row(part: Callable[..., Array], x: Array, batch: Batch, batch_size: Size | None) -> Array:
    """`part(x)` for a user's network, where `batch` gives each row's graph, or -1 for padding.

    Its norms see each graph by itself, and a padded row reaches none of its gradients.
    """
    if batch is not None and not getattr(spec_of(part), "is_finite_on_padding", False):
        index = Members(x, batch).index
        x = x if index is None else with_stand_ins(x, index)
    return with_batch(part, x, batch, batch_size)
