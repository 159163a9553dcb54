"""One row for each graph of a batch."""

from typing import cast

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.ops.batches import members
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.messages import reduce_named
from xgnn.ops.short_sums import short_groups


def _pool(x: ArrayT, batch: Array | None, size: Size | None, reduce: str) -> ArrayT:
    if reduce != "max" and (groups := short_groups(x, batch, size)) and x.ndim <= 2:
        return cast(ArrayT, groups.reduced(x, reduce))
    xp, like = namespace(x=x, batch=batch)
    x = converted(xp, "x", x, like)
    axis = max(x.ndim - 2, 0)
    rows = xp.moveaxis(x, axis, 0) if axis else x
    out = reduce_named(xp, members(xp, rows, batch, size, "size"), "x", rows, reduce)
    if not axis:
        return out
    return out[0] if batch is None else xp.moveaxis(out, 0, axis)


@fx_leaf
def global_add_pool(x: ArrayT, batch: Array | None, size: Size | None = None) -> ArrayT:
    """The sum of `x` [nodes, features] over each graph: [graphs, features].

    `batch` gives each node's graph, or -1 for padding; None means one graph. `size` is the number
    of graphs, which `jax.jit` requires.
    """
    return _pool(x, batch, size, "sum")


@fx_leaf
def global_mean_pool(x: ArrayT, batch: Array | None, size: Size | None = None) -> ArrayT:
    """The mean over each graph, or 0 for an empty one. See `global_add_pool`."""
    return _pool(x, batch, size, "mean")


@fx_leaf
def global_max_pool(x: ArrayT, batch: Array | None, size: Size | None = None) -> ArrayT:
    """The maximum over each graph, or 0 for an empty one. See `global_add_pool`."""
    return _pool(x, batch, size, "max")
