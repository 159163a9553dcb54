"""The global pools, which reduce the nodes to one row for each graph."""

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
    """Sums the node features over each graph, and returns `[graphs, features]`.

    Args:
        x: The node features, `[nodes, features]`.
        batch: The graph of each node, as integers `[nodes]`, with -1 for a padded node. None means
            one graph.
        size: The number of graphs. By default it is the largest entry of `batch` plus 1. With a
            `batch`, `jax.jit` requires it.
    """
    return _pool(x, batch, size, "sum")


@fx_leaf
def global_mean_pool(x: ArrayT, batch: Array | None, size: Size | None = None) -> ArrayT:
    """Averages the node features over each graph, and returns `[graphs, features]`.

    An empty graph gets 0. The arguments are as in [`global_add_pool`][xgnn.layers.global_add_pool].
    """
    return _pool(x, batch, size, "mean")


@fx_leaf
def global_max_pool(x: ArrayT, batch: Array | None, size: Size | None = None) -> ArrayT:
    """Takes the maximum of each feature over each graph, and returns `[graphs, features]`.

    An empty graph gets 0. The arguments are as in [`global_add_pool`][xgnn.layers.global_add_pool].
    """
    return _pool(x, batch, size, "max")
