"""The global pools, which reduce the nodes to one row for each graph."""

from typing import cast

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.ops.batches import members
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.members import Members
from xgnn.ops.messages import reduce_named
from xgnn.ops.reductions import in_degree
from xgnn.ops.shards import Shard
from xgnn.ops.short_sums import short_groups


def _across_devices(x: Array, shard: Shard, reduce: str) -> Array:
    """Pools the one graph whose nodes lie on all the devices."""
    shard.check_rows(x)
    xp, like = namespace(x=x)
    x = converted(xp, "x", x, like)
    nodes = Members(x, shard)
    if reduce == "mean":
        return nodes.mean(x)
    own = reduce_named(xp, nodes.graphs(), "x", x, reduce)
    if reduce == "sum":
        return shard.total(own)
    has_nodes = shard.from_all(in_degree(nodes.graphs())) > 0
    return _pool(shard.from_all(own), xp.where(has_nodes, 0, -1), 1, reduce)


def _pool(x: ArrayT, batch: Array | Shard | None, size: Size | None, reduce: str) -> ArrayT:
    if isinstance(batch, Shard):
        return cast(ArrayT, _across_devices(x, batch, reduce))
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
def global_add_pool(x: ArrayT, batch: Array | Shard | None, size: Size | None = None) -> ArrayT:
    """Sums the node features over each graph, and returns `[graphs, features]`.

    Args:
        x: The node features, `[nodes, features]`.
        batch: The graph of each node, as integers `[nodes]`, with -1 for a padded node. None means
            one graph. A [`Shard`][xgnn.distributed.Shard] means one graph on several devices,
            which must all make the call. Each then gets the result for the whole graph.
        size: The number of graphs. By default it is the largest entry of `batch` plus 1. With a
            `batch`, `jax.jit` requires it.
    """
    return _pool(x, batch, size, "sum")


@fx_leaf
def global_mean_pool(x: ArrayT, batch: Array | Shard | None, size: Size | None = None) -> ArrayT:
    """Averages the node features over each graph, and returns `[graphs, features]`.

    An empty graph gets 0. The arguments are as in [`global_add_pool`][xgnn.layers.global_add_pool].
    """
    return _pool(x, batch, size, "mean")


@fx_leaf
def global_max_pool(x: ArrayT, batch: Array | Shard | None, size: Size | None = None) -> ArrayT:
    """Takes the maximum of each feature over each graph, and returns `[graphs, features]`.

    An empty graph gets 0. The arguments are as in [`global_add_pool`][xgnn.layers.global_add_pool].
    """
    return _pool(x, batch, size, "max")
