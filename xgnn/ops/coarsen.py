"""Merges each cluster of nodes into one node, named as in PyG."""

import math
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Adj, Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import Match
from xgnn.core.primitives.portable import rows_at
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.core.record import Data
from xgnn.ops.batches import checked_batch, graph_numbers
from xgnn.ops.build import derived_index, from_ends, named_index
from xgnn.ops.capacity import Room, kept
from xgnn.ops.checks import as_index, check_floats, check_one_each, check_rows
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.labels import ranks
from xgnn.ops.messages import merge_values, reduce_named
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
    """Merges each cluster of nodes into one node, with the maximum of their features.

    Returns the new features `[clusters, ...]` and the new `batch`. The new nodes are in the order
    of their cluster numbers.

    Args:
        cluster: The cluster of each node, as integers `[nodes]` that need not be consecutive. -1
            marks a padded node.
        x: The node features, `[nodes, ...]`.
        batch: The graph of each node, as integers `[nodes]`, with -1 for a padded node. It may be
            None.
        batch_size: The number of graphs. It is used only with `size`.
        size: A fixed number of clusters in each graph. The cluster numbers must then be below
            `batch_size * size`. Every cluster gets a row, even an empty one, and the new `batch` is
            None.
        capacity: A number of nodes. The result is padded to this size, and the size that was needed
            is returned as an extra, last result. A result that does not fit is an error.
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
    """Merges each cluster of nodes into one node, with the mean of their features.

    The arguments and the results are as in [`max_pool_x`][xgnn.layers.max_pool_x].
    """
    return _pool_x("mean", cluster, x, batch, batch_size, size, capacity)


def _edges(
    edge_index: Adj, attr: Array | None, clusters: Graph, capacity: Size | None, loops: bool = False
) -> tuple[Array, Array | None, Room]:
    """One edge for each pair of clusters that edges join, with their values summed.

    With `loops`, the edges inside a cluster become its self-loop; otherwise they go.
    """
    nodes, count = clusters.by_target.index, clusters.num_targets
    xp, graph, attr, dtype = read_edges(edge_index, attr, nodes.shape[0], cluster=nodes)
    ends = renumbered(xp, graph, nodes)
    source, target = ends if loops else [xp.where(ends[0] == ends[1], -1, end) for end in ends]
    pairs = distinct_pairs(xp, source, count, target, count)
    source, target = shared_index(pairs, source), shared_index(pairs, target)
    edges = kept(xp, source >= 0, capacity, "edges")
    attr = None if attr is None else merge_values(xp, pairs, "edge_attr", attr)
    spoiled = spoilage(xp, graph, clusters)
    merged = voided(xp, spoiled, edges.edges(xp, source, target, dtype))
    return merged, voided(xp, spoiled, edges.rows(xp, attr), -1), edges.room


def _pool(reduce: str, cluster: Array, data: Any, transform: Transform, capacity: object) -> Any:
    if getattr(data, "edge_index", None) is None:
        raise ValueError("data has no edge_index; to pool features alone, use the _x function")
    x, pos, batch = (getattr(data, name, None) for name in ("x", "pos", "batch"))
    xp, like = namespace(cluster=cluster, x=x, pos=pos, batch=batch)
    most_nodes, most_edges = capacity_pair(capacity)
    cluster = _without_padding(xp, cluster, batch, like)
    clusters, room = _clusters(xp, cluster, most_nodes)
    edge_attr = getattr(data, "edge_attr", None)
    edge_index, edge_attr, edge_room = _edges(data.edge_index, edge_attr, clusters, most_edges)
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
    """Coarsens a graph by merging each cluster of nodes, with the maximum of their features.

    A new node has the mean of its cluster's `pos`. Edges inside a cluster are removed. The edges
    between two clusters merge into one, with the sum of their `edge_attr`.

    Returns an `xgnn.data.Data`, or PyG's `Batch` if `data` is PyG's.

    Args:
        cluster: The cluster of each node, as integers `[nodes]` that need not be consecutive. -1
            marks a padded node.
        data: The graph, with `edge_index`, and optionally `x`, `edge_attr`, `pos` and `batch`.
        transform: A function that is applied to the new graph.
        capacity: A pair `(nodes, edges)`. The results are padded to these sizes, and the sizes that
            were needed are returned as an extra, last result. A result that does not fit is an
            error.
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
    """Coarsens a graph by merging each cluster of nodes, with the mean of their features.

    The arguments and the result are as in [`max_pool`][xgnn.layers.max_pool].
    """
    return _pool("mean", cluster, data, transform, capacity)


def _matched_ranks(xp: Namespace, source: Array, target: Array, count: Size) -> Array:
    """For each node, the place of its edge in the greedy matching of edges in this order, or -1.

    `Match` passes over self-loops, so each of those goes to a spare twin of its node.
    """
    places = xp.arange(source, source.shape[0])
    target = xp.where((source == target) & (source >= 0), target + count, target)
    twinned = from_ends(xp, source, target, 2 * count, 2 * count, derived=True)
    # Past 2^24 edges, neighbouring places round to one weight, and the kernel orders those.
    pair = xp.run(Match(twinned, -xp.cast(places, "float32")))
    leader = rows_at(xp, pair, source, -1)
    inner = derived_index(xp, xp.where(leader == rows_at(xp, pair, target, -1), leader, -1), count)
    first = reduce_named(xp, inner, "places", places + 1, "min") - 1  # a pair may have many edges
    return rows_at(xp, first, pair[:count], -1)


@fx_leaf
def contract_edges(
    x: Array,
    edge_index: Adj,
    score: Array,
    batch: Array | None = None,
    *,
    capacity: tuple[Size, Size] | None = None,
) -> Any:
    """Coarsens a graph by merging the two ends of its best edges, as `EdgePooling` does.

    Edges are chosen greedily, highest score first, so that each node is in at most one. Ties go to
    the earlier edge, and NaN ranks first. A self-loop takes its node as any other edge does. The
    new nodes are the chosen edges, best first, and then the nodes that are left over.

    It returns, in this order:

    - the sum of `x` for each new node;
    - the new `edge_index`, sorted, with self-loops but without duplicates;
    - the new `batch`;
    - the new number of each old node, or -1 for padding;
    - the score of each new node's edge, or 1 for a node that was left over.

    Args:
        x: The node features, `[nodes, ...]`.
        edge_index: The edges, in any form that [`as_graph`][xgnn.ops.as_graph] takes.
        score: The score of each edge, as floats `[edges]`.
        batch: The graph of each node, as integers `[nodes]`, with -1 for a padded node.
        capacity: A pair `(nodes, edges)`. The results are padded to these sizes, and the sizes that
            were needed are returned as an extra, last result. A result that does not fit is an
            error.
    """
    xp, like = namespace(x=x, score=score, batch=batch)
    x, score = converted(xp, "x", x, like), converted(xp, "score", score, like)
    graph, count = read_edges(edge_index, None, x.shape[0], x=x)[1], x.shape[0]
    check_floats(xp, "score", score, "a score")
    check_one_each("score", score)
    check_rows(xp, "score", score, graph, "edges")
    most_nodes, most_edges = capacity_pair(capacity)

    nodes = _without_padding(xp, xp.arange(x, count), batch, like)
    order = xp.stable_argsort(xp.stop_gradient(xp.where(score != score, -math.inf, -score)))
    source, target = [xp.take(end, order) for end in renumbered(xp, graph, nodes)]
    rank = _matched_ranks(xp, source, target, count)
    label = xp.where(nodes < 0, nodes, xp.where(rank < 0, nodes + order.shape[0], rank))
    spoiled = spoilage(xp, graph, nodes)
    clusters, room = _clusters(xp, voided(xp, spoiled, xp.cast(label, "int32")), most_nodes)

    new_edges, _, edge_room = _edges(edge_index, None, clusters, most_edges, loops=True)
    owners = _graphs(xp, clusters, batch)
    chosen = rows_at(xp, xp.take(score, order), shared_index(clusters, rank), 1)
    results = [
        _merged(xp, clusters, "x", x, "sum"),
        new_edges,
        xp.cast(owners, new_edges.dtype) if batch is None else owners,
        xp.cast(clusters.by_target.index, new_edges.dtype),
        xp.where(owners == -1, 0, chosen),
    ]
    room = room.beside(xp, edge_room)
    return room.after(*[room.guarded(xp, voided(xp, spoiled, result)) for result in results])
