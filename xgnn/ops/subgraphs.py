"""The edges among some of the nodes, named as in PyG. docs/pooling.md explains `capacity`."""

import numbers
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from xgnn.core.arrays import Array, DType, Mask, Size
from xgnn.core.graph import Adj, Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.core.primitives.portable import rows_at
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.build import as_graph, is_index, named_index
from xgnn.ops.capacity import Room, kept
from xgnn.ops.checks import as_index, check_flow, check_rows, graph_in
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.labels import Labelled, labelled
from xgnn.ops.messages import gather_dst, gather_src, spmm
from xgnn.ops.pairs import shared_index
from xgnn.ops.reductions import in_degree
from xgnn.ops.sparse import holds_tensors

# A node's index, several of them, or a mask.
Nodes: TypeAlias = int | Sequence[int] | Array

_MOST_UNROLLED_HOPS = 1000


def read_edges(
    edge_index: Adj, edge_attr: Array | None, num_nodes: Size | None, **others: Any
) -> tuple[Namespace, Graph, Array | None, DType]:
    """The graph of any form of edges, their values or None, and the dtype for new edges."""
    xp, like = namespace(edge_index=holds_tensors(edge_index), edge_attr=edge_attr, **others)
    if isinstance(edge_index, np.ndarray):
        edge_index = xp.asarray(edge_index, like)
    graph, stored = as_graph(edge_index, size=(num_nodes, num_nodes))
    graph = graph_in(xp, graph, like)
    narrow = is_index(edge_index) and xp.dtype_name(edge_index) == "int32"
    dtype = "int32" if narrow else xp.default_int()
    edge_attr = stored if edge_attr is None else edge_attr
    if edge_attr is not None:
        edge_attr = converted(xp, "edge_attr", edge_attr, like)
        check_rows(xp, "edge_attr", edge_attr, graph, "edges")
    return xp, graph, edge_attr, dtype


def _nodes(xp: Namespace, name: str, nodes: Nodes, like: Array) -> Array:
    """Indices or a mask, from a number or a list too."""
    if isinstance(nodes, (numbers.Integral, list, tuple, range)):
        nodes = np.asarray(nodes) if np.asarray(nodes).size else np.zeros(0, np.int64)
    return converted(xp, name, nodes, like).reshape(-1)


def new_numbers(xp: Namespace, chosen: Graph, labels: Array | None = None) -> Array:
    """For each node, its label or else its last place in the index that `chosen` groups; or -1."""
    places = xp.arange(chosen.by_target.index, chosen.num_edges)
    return shared_index(chosen, places if labels is None else labels)


def renumbered(xp: Namespace, graph: Graph, numbers: Array) -> tuple[Array, Array]:
    """Each edge's ends under their new numbers; or -1 for both, if either has none."""
    source, target = gather_src(graph, numbers + 1) - 1, gather_dst(graph, numbers + 1) - 1
    return xp.where(target < 0, -1, source), xp.where(source < 0, -1, target)


def induced(
    xp: Namespace,
    graph: Graph,
    attr: Array | None,
    numbers: Array,
    dtype: DType,
    capacity: Size | None,
) -> tuple[Array, Array | None, Array, Room]:
    """The edges between nodes that have numbers, their values, their mask, and their `Room`."""
    source, target = renumbered(xp, graph, numbers)
    edges, spoiled = kept(xp, source >= 0, capacity, "edges"), spoilage(xp, graph, numbers)
    # No edge of a spoiled graph is kept, so the given values are voided too, for their gradient.
    attr = voided(xp, spoiled, edges.rows(xp, voided(xp, spoiled, attr)), -1)
    edge_index = voided(xp, spoiled, edges.edges(xp, source, target, dtype))
    return edge_index, attr, source >= 0, edges.room


def numbered(xp: Namespace, mask: Array, relabel: bool) -> Array:
    ranks = xp.cumsum(xp.cast(mask, "int32")) - 1 if relabel else xp.arange(mask, mask.shape[0])
    return xp.where(mask, ranks, -1)


def _read_with(
    name: str, nodes: Nodes, edge_index: Adj, edge_attr: Array | None, num_nodes: Size | None
) -> tuple[Namespace, Labelled, Graph, Array | None, DType]:
    """`read_edges` together with a list of nodes, which also counts towards a missing size."""
    named: dict[str, Any] = {name: nodes}
    xp, like = namespace(edge_index=holds_tensors(edge_index), edge_attr=edge_attr, **named)
    nodes = _nodes(xp, name, nodes, like)
    labels = Labelled(edge_index, nodes, num_nodes)
    if xp.dtype_name(nodes) == "bool":
        labels = labels._replace(num_nodes=nodes.shape[0] if num_nodes is None else num_nodes)
    elif isinstance(edge_index, np.ndarray) or is_index(edge_index):
        ends = as_index(xp, "edge_index", edge_index, like, ndim=2)
        labels = labelled(xp, ends, num_nodes, as_index(xp, name, nodes, like))
    xp, graph, edge_attr, dtype = read_edges(
        labels.edge_index, edge_attr, labels.num_nodes, **{name: nodes}
    )
    if xp.dtype_name(nodes) == "bool":
        check_rows(xp, name, nodes, graph, "targets")
    return xp, labels, graph, edge_attr, dtype


@fx_leaf
def filter_adj(
    edge_index: Adj,
    edge_attr: Array | None,
    node_index: Array,
    cluster_index: Array | None = None,
    num_nodes: Size | None = None,
    *,
    capacity: Size | None = None,
) -> Any:
    """Keeps the edges among the given nodes, and renumbers those nodes.

    Returns the new `edge_index` and the new `edge_attr`, which is None if none was given.

    Args:
        edge_index: The edges, in any form that [`as_graph`][xgnn.ops.as_graph] takes.
        edge_attr: The values of the edges, `[edges, ...]`, or None.
        node_index: The nodes to keep, as integers `[kept]`.
        cluster_index: The new number of each kept node, `[kept]`. By default it is the node's
            position in `node_index`.
        num_nodes: The number of nodes. By default it is the largest index plus 1. `jax.jit`
            requires it.
        capacity: A number of edges. The result is padded to this size, and the size that was needed
            is returned as an extra, last result. A result that does not fit is an error.
    """
    xp, labels, graph, attr, dtype = _read_with(
        "node_index", node_index, edge_index, edge_attr, num_nodes
    )
    nodes = labels.nodes
    if cluster_index is not None:
        cluster_index = as_index(xp, "cluster_index", cluster_index, nodes)
    numbers = new_numbers(
        xp, named_index(xp, "node_index", nodes, graph.num_targets), cluster_index
    )
    edge_index, attr, _, room = induced(xp, graph, attr, numbers, dtype, capacity)
    return room.after(edge_index, attr)


@fx_leaf
def subgraph(
    subset: Nodes,
    edge_index: Adj,
    edge_attr: Array | None = None,
    relabel_nodes: bool = False,
    num_nodes: Size | None = None,
    *,
    return_edge_mask: bool = False,
    capacity: Size | None = None,
) -> Any:
    """Keeps the edges whose two ends are both in a subset of the nodes.

    Returns the new `edge_index` and the new `edge_attr`, which is None if none was given.

    Args:
        subset: The nodes to keep, as indices or as a mask `[nodes]`.
        edge_index: The edges, in any form that [`as_graph`][xgnn.ops.as_graph] takes.
        edge_attr: The values of the edges, `[edges, ...]`.
        relabel_nodes: Whether to number each kept node by its position in the subset.
        num_nodes: The number of nodes. By default it is the length of a mask, or the largest index
            plus 1, which `jax.jit` cannot know.
        return_edge_mask: Whether to add a third result, the mask `[edges]` of the kept edges.
        capacity: A number of edges. The result is padded to this size, and the size that was needed
            is returned as an extra, last result. A result that does not fit is an error.
    """
    xp, labels, graph, attr, dtype = _read_with("subset", subset, edge_index, edge_attr, num_nodes)
    nodes = labels.nodes
    if xp.dtype_name(nodes) == "bool":
        numbers = numbered(xp, nodes, relabel_nodes)
    else:
        numbers = new_numbers(xp, named_index(xp, "subset", nodes, graph.num_targets))
        if not relabel_nodes:
            numbers = xp.where(numbers < 0, numbers, xp.arange(numbers, graph.num_targets))
    edge_index, attr, mask, room = induced(xp, graph, attr, numbers, dtype, capacity)
    edge_index = edge_index if relabel_nodes else labels.restored(xp, edge_index)
    return room.after(edge_index, attr, *[mask] * return_edge_mask)


def capacity_pair(capacity: object) -> tuple[Size | None, Size | None]:
    if capacity is None:
        return None, None
    if not isinstance(capacity, (tuple, list)) or [c is None for c in capacity] != [False] * 2:
        raise ValueError(f"capacity is {capacity!r}; expected a pair of sizes, (nodes, edges)")
    return capacity[0], capacity[1]


def _reach(xp: Namespace, graph: Graph, seeds: Mask, num_hops: int) -> tuple[Array, Array]:
    """The masks of the nodes within `num_hops - 1` and `num_hops` of the seeds' mask."""

    def hop(number: Array, inner: Array, reached: Array) -> tuple[Array, Array, Array]:
        return number + 1, reached, reached | (spmm(graph, xp.cast(reached, "int32")) > 0)

    def goes_on(number: Array, inner: Array, reached: Array) -> Array:
        return (number < min(int(num_hops), MAX_SIZE)) & (inner != reached).any()

    state: tuple[Any, Array, Array] = 0, seeds & ~seeds, seeds
    if xp.can_read(seeds) and xp.can_read(in_degree(graph)):
        while goes_on(*state):
            state = hop(*state)
    elif num_hops <= _MOST_UNROLLED_HOPS:
        for _ in range(num_hops):
            state = hop(*state)
    elif xp.has_fixed_shapes(seeds | (in_degree(graph) > 0)):
        state = xp.while_loop(goes_on, hop, state)
    else:
        raise ValueError(
            f"num_hops is {num_hops:,}, but a trace of torch's holds every hop, and takes at "
            f"most {_MOST_UNROLLED_HOPS}; find the subgraph eagerly, or pass fewer hops"
        )
    return state[1:]


@fx_leaf
def k_hop_subgraph(
    node_idx: Nodes,
    num_hops: int,
    edge_index: Adj,
    relabel_nodes: bool = False,
    num_nodes: Size | None = None,
    flow: str = "source_to_target",
    directed: bool = False,
    *,
    capacity: tuple[Size, Size] | None = None,
) -> Any:
    """Finds the part of a graph whose messages reach the given nodes within `num_hops` layers.

    It returns, in this order:

    - the nodes of that part, in ascending order;
    - its `edge_index`;
    - the position of each node of `node_idx` among those nodes;
    - the mask `[edges]` of the edges that were kept.

    Args:
        node_idx: The nodes to start from: one index, or a list or an array of them.
        num_hops: The number of hops.
        edge_index: The edges, in any form that [`as_graph`][xgnn.ops.as_graph] takes.
        relabel_nodes: Whether to number the nodes of the result from 0.
        num_nodes: The number of nodes. By default it is the largest index plus 1. `jax.jit`
            requires it.
        flow: `"source_to_target"` if row 0 of the edges sends, or `"target_to_source"` if row 1
            does.
        directed: Whether to keep only the edges that carry such a message. By default all edges
            among the nodes are kept.
        capacity: A pair `(nodes, edges)`. The results are padded to these sizes, and the sizes that
            were needed are returned as an extra, last result. A result that does not fit is an
            error.
    """
    check_flow(flow)
    if num_hops < 0:
        raise ValueError(f"num_hops is {num_hops}; it cannot be negative")
    most_nodes, most_edges = capacity_pair(capacity)
    xp, labels, graph, _, dtype = _read_with("node_idx", node_idx, edge_index, None, num_nodes)
    seeds = named_index(xp, "node_idx", labels.nodes, graph.num_targets)
    backwards = Graph(graph.by_target, graph.by_source) if flow == "source_to_target" else graph
    expanded, reached = _reach(xp, backwards, in_degree(seeds) > 0, num_hops)

    source, target = renumbered(xp, graph, numbered(xp, reached, relabel_nodes))
    mask = gather_src(backwards, expanded) if directed else source >= 0
    members, edges = kept(xp, reached, most_nodes, "nodes"), kept(xp, mask, most_edges, "edges")
    room = members.room.beside(xp, edges.room)
    subset = labels.restored(xp, members.rows(xp, xp.arange(mask, graph.num_targets), -1))
    edge_index = edges.edges(xp, source, target, dtype)
    edge_index = edge_index if relabel_nodes else labels.restored(xp, edge_index)
    places = rows_at(xp, numbered(xp, reached, True), seeds.by_target.index, -1)
    found = xp.cast(subset, dtype), edge_index, xp.cast(places, dtype)
    spoiled = spoilage(xp, graph, seeds)
    return room.after(*[voided(xp, spoiled, room.guarded(xp, x)) for x in found], mask)
