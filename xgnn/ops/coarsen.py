"""Merges each cluster of nodes into one node, named as in PyG."""

import sys
from collections.abc import Callable
from typing import Any, TypeAlias

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.core.record import Data
from xgnn.ops.batches import checked_batch, graph_numbers
from xgnn.ops.build import named_index
from xgnn.ops.capacity import Room, kept
from xgnn.ops.checks import as_index
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.labels import ranks
from xgnn.ops.messages import merge_values
from xgnn.ops.pairs import distinct_pairs, shared_index
from xgnn.ops.subgraphs import capacity_pair, read_edges, renumbered

Transform: TypeAlias = Callable[[Any], Any] | None


def _without_padding(xp: Namespace, cluster: Array, batch: Array | None, like: Array) -> Array:
    cluster = as_index(xp, "cluster", cluster, like)
    graphs = graph_numbers(xp, cluster, batch)
    return cluster if graphs is None else xp.where(graphs < 0, graphs, cluster)


def _clusters(xp: Namespace, cluster: Array, capacity: Size | None) -> tuple[Graph, Room]:
    """The nodes, grouped by their clusters' ranks."""
    rank = ranks(xp, cluster)  # a negative cluster other than -1 stays, for the grouping to refuse
    count = xp.amax(xp.concatenate([rank, xp.full(rank, (1,), -1, rank.dtype)]), 0) + 1
    used = kept(xp, xp.arange(rank, rank.shape[0]) < count, capacity, "nodes")
    rank = used.room.guarded(xp, rank)
    return named_index(xp, "cluster", rank, used.positions.shape[0]), used.room


def _merged(
    xp: Namespace, clusters: Graph, name: str, x: Array | None, reduce: str
) -> Array | None:
    if x is None:
        return None
    x, count = converted(xp, name, x, clusters.by_target.index), clusters.by_target.index
    if x.ndim == 0 or xp.differ(xp.shape(x)[0], xp.shape(count)[0]):
        found = f"{name} has shape {list(xp.shape(x))}"
        raise ValueError(f"{found}, but cluster has {xp.shape(count)[0]} entries")
    return merge_values(xp, clusters, name, x, reduce)


def _graphs(xp: Namespace, clusters: Graph, batch: Array | None) -> Array:
    """Each new node's graph, or -1 for padding. Without `batch` that is needed only for padding."""
    nodes = clusters.by_target.index
    return shared_index(clusters, nodes * 0 if batch is None else checked_batch(xp, nodes, batch))


def _pool_x(
    reduce: str,
    cluster: Array,
    x: Array,
    batch: Array | None,
    batch_size: Size | None,
    size: Size | None,
    capacity: Size | None,
) -> Any:
    xp, like = namespace(cluster=cluster, x=x, batch=batch)
    cluster = _without_padding(xp, cluster, batch, like)
    if size is None:
        clusters, room = _clusters(xp, cluster, capacity)
        pooled = room.guarded(xp, _merged(xp, clusters, "x", x, reduce))
        return room.after(pooled, _graphs(xp, clusters, batch))
    if capacity is not None:
        raise ValueError("size and capacity cannot both be given")
    if batch_size is None:
        batch_size = 1 if batch is None else xp.extent(checked_batch(xp, x, batch), "batch_size")
    return _merged(xp, named_index(xp, "cluster", cluster, batch_size * size), "x", x, reduce), None


@fx_leaf
def max_pool_x(
    cluster: Array,
    x: Array,
    batch: Array | None,
    batch_size: Size | None = None,
    size: Size | None = None,
    *,
    capacity: Size | None = None,
) -> Any:
    """The maximum of `x` over each cluster, and the new `batch`.

    `cluster` is any integer for each node, and the new nodes are in the order of those. A node
    whose `cluster` or `batch` is -1 is padding. A `capacity` pads the result to that many nodes,
    and adds the number needed as a last result.

    With `size`, the clusters are numbered below `batch_size * size` already, each has a row even if
    it is empty, and the new batch is None.
    """
    return _pool_x("max", cluster, x, batch, batch_size, size, capacity)


@fx_leaf
def avg_pool_x(
    cluster: Array,
    x: Array,
    batch: Array | None,
    batch_size: Size | None = None,
    size: Size | None = None,
    *,
    capacity: Size | None = None,
) -> Any:
    """As `max_pool_x`, with the mean."""
    return _pool_x("mean", cluster, x, batch, batch_size, size, capacity)


def _edges(data: Data, clusters: Graph, capacity: Size | None) -> tuple[Array, Array | None, Room]:
    """One edge for each pair of different clusters that edges join, with their values summed."""
    nodes, count = clusters.by_target.index, clusters.num_targets
    attr = getattr(data, "edge_attr", None)
    xp, graph, attr, dtype = read_edges(data.edge_index, attr, nodes.shape[0], cluster=nodes)
    ends = renumbered(xp, graph, nodes)
    source, target = (xp.where(ends[0] == ends[1], -1, end) for end in ends)
    pairs = distinct_pairs(xp, source, count, target, count)
    source, target = shared_index(pairs, source), shared_index(pairs, target)
    edges = kept(xp, source >= 0, capacity, "edges")
    attr = None if attr is None else merge_values(xp, pairs, "edge_attr", attr)
    spoiled = spoilage(xp, graph, clusters)
    edge_index = voided(xp, spoiled, edges.edges(xp, source, target, dtype))
    return edge_index, voided(xp, spoiled, edges.rows(xp, attr), -1), edges.room


def _pool(reduce: str, cluster: Array, data: Any, transform: Transform, capacity: object) -> Any:
    if getattr(data, "edge_index", None) is None:
        raise ValueError("data has no edge_index; to pool features alone, use the _x function")
    x, pos, batch = (getattr(data, name, None) for name in ("x", "pos", "batch"))
    xp, like = namespace(cluster=cluster, x=x, pos=pos, batch=batch)
    most_nodes, most_edges = capacity_pair(capacity)
    cluster = _without_padding(xp, cluster, batch, like)
    clusters, room = _clusters(xp, cluster, most_nodes)
    edge_index, edge_attr, edge_room = _edges(data, clusters, most_edges)
    room = room.beside(xp, edge_room)
    padded = capacity is not None or xp.has_fixed_shapes(clusters.by_target.index)
    fields = {
        "x": _merged(xp, clusters, "x", x, reduce),
        "edge_index": edge_index,
        "edge_attr": edge_attr,
        "pos": _merged(xp, clusters, "pos", pos, "mean"),
        "batch": _graphs(xp, clusters, batch) if padded or batch is not None else None,
    }
    pyg = sys.modules.get("torch_geometric.data")
    kind = pyg.Batch if pyg is not None and isinstance(data, pyg.Data) else Data
    pooled = kind(**{name: room.guarded(xp, value) for name, value in fields.items()})
    return room.after(pooled if transform is None else transform(pooled))


@fx_leaf
def max_pool(
    cluster: Array,
    data: Any,
    transform: Transform = None,
    *,
    capacity: tuple[Size, Size] | None = None,
) -> Any:
    """The graph of the clusters, after `transform`.

    `data` has `edge_index`, and perhaps `x`, `edge_attr`, `pos` and `batch`. A cluster takes the
    maximum of its `x` and the mean of its `pos`. Edges inside it go, and those between two clusters
    merge, with the sum of their `edge_attr`. The result is an `xgnn.data.Data`, or PyG's `Batch`
    for PyG's data.

    `cluster` is as in `max_pool_x`. A `capacity` of (nodes, edges) pads the results to those sizes,
    and adds the sizes needed as a last result.
    """
    return _pool("max", cluster, data, transform, capacity)


@fx_leaf
def avg_pool(
    cluster: Array,
    data: Any,
    transform: Transform = None,
    *,
    capacity: tuple[Size, Size] | None = None,
) -> Any:
    """As `max_pool`, with the mean of `x`."""
    return _pool("mean", cluster, data, transform, capacity)
