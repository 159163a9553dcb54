"""The graph network block, with jraph's arguments."""

import functools
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, NamedTuple

from xgnn import ops
from xgnn.core.arrays import Array, Size
from xgnn.core.frameworks import namespace
from xgnn.core.graph import Graph
from xgnn.core.primitives.contract import fill_padding
from xgnn.core.primitives.portable import offsets_of, rows_at
from xgnn.core.record import Data
from xgnn.layers.inputs import per_row
from xgnn.ops.build import derived_index, from_ends, from_index, from_offsets, named_index
from xgnn.ops.checks import as_index
from xgnn.ops.padding import with_stand_ins
from xgnn.ops.reductions import reduction_named
from xgnn.spec import Layer


class GraphsTuple(NamedTuple):
    """A batch of graphs, with the fields of jraph's. Features are arrays, dicts or None."""

    nodes: Any
    edges: Any
    receivers: Array
    senders: Array
    globals: Any
    n_node: Array
    n_edge: Array


def _each(function: Callable[[Array], Array], features: Any) -> Any:
    if isinstance(features, dict):
        return {key: _each(function, value) for key, value in features.items()}
    if isinstance(features, tuple | list):
        members = [_each(function, value) for value in features]
        return type(features)(*members) if hasattr(features, "_fields") else type(features)(members)
    return None if features is None else function(features)


def _leaves(features: Any) -> list[Array]:
    """In the order in which JAX lists them."""
    if isinstance(features, dict):
        features = [features[key] for key in sorted(features)]
    if isinstance(features, tuple | list):
        return [leaf for member in features for leaf in _leaves(member)]
    return [] if features is None else [features]


class _Structure(NamedTuple):
    links: Graph
    of_node: Graph  # the nodes, by graph
    of_edge: Graph
    real_graphs: Array = None  # a mask


def _count(name: str, nodes: Any) -> Any:
    if nodes is None:
        raise ValueError(f"graph.{name} is None; for no features, give an array [nodes, 0]")
    return _leaves(nodes)[0].shape[0]


def _of_tuple(graph: GraphsTuple) -> _Structure:
    xp, like = namespace(senders=graph.senders)
    senders = as_index(xp, "senders", graph.senders, like)
    receivers = as_index(xp, "receivers", graph.receivers, like)
    count = _count("nodes", graph.nodes)

    def runs(name: str, size: Any) -> Graph:
        counts = as_index(xp, name, getattr(graph, name), like)
        return from_offsets(xp, offsets_of(xp, counts), size)

    of_node, counted = runs("n_node", count), runs("n_edge", senders.shape[0])
    of_edge = counted.by_target.index
    links = from_ends(xp, senders, xp.where(of_edge < 0, -1, receivers), count, count, counted)
    of_edge = xp.where(links.by_target.index < 0, links.by_target.index, of_edge)
    return _Structure(links, of_node, from_index(xp, of_edge, of_node.num_targets, "n_edge"))


def _of_data(data: Data) -> _Structure:
    count = _count("x", data.x)
    links, _ = ops.as_graph(data.edge_index, _leaves(data.x)[0])
    targets, graphs = links.by_target.index, getattr(data, "num_graphs", None)
    xp, _ = namespace(edge_index=targets)
    batch = data.batch
    if batch is None:
        batch, graphs = xp.full(targets, (count,), 0, "int32"), 1
    of_node = named_index(xp, "batch", batch, graphs, "num_graphs")
    if xp.differ(batch.shape[0], count):
        raise ValueError(f"batch has {batch.shape[0]} entries, but x has {count} nodes")
    of_edge = rows_at(xp, of_node.by_target.index, targets, -1)
    of_edges = derived_index(xp, of_edge, of_node.num_targets)
    mask = getattr(data, "graph_mask", None)
    return _Structure(links, of_node, of_edges, None if mask is None else xp.cast(mask, "bool"))


class GraphNetwork(Layer):
    """Updates the edges, then the nodes, then the globals of a `GraphsTuple`, ours or jraph's.

    Battaglia et al. 2018, "Relational inductive biases, deep learning, and graph networks".

    Each function is a spec, a native module, a plain function, or None to change nothing. Nodes and
    edges past the sums of n_node and n_edge are padding, as is an edge with an end of -1.

    It also takes a `Data`, such as a loader's padded batch, and returns one. Its `x`, `edge_attr`
    and `u` are then the nodes, the edges and the globals.

    Args:
        update_edge_fn: takes the edges, their senders', their receivers' and their globals.
        update_node_fn: takes the nodes, the aggregates of their sent and their received edges, and
            their globals.
        update_global_fn: takes the aggregates of the nodes and of the edges, and the globals.
        aggregate_edges_for_nodes_fn, aggregate_nodes_for_globals_fn,
            aggregate_edges_for_globals_fn: each a `reduce` of `ops.aggregate`.
        attention_logit_fn: takes what `update_edge_fn` does, but the new edges, and gives scores
            for a softmax over each receiver.
        attention_reduce_fn: takes the edges and those weights, and gives the edges.
        concatenated_args: whether the functions but the last take their inputs joined into one
            array, as an `MLP` does.
    """

    update_edge_fn: Any
    update_node_fn: Any
    update_global_fn: Any = None
    aggregate_edges_for_nodes_fn: str = "sum"
    aggregate_nodes_for_globals_fn: str = "sum"
    aggregate_edges_for_globals_fn: str = "sum"
    _: KW_ONLY
    attention_logit_fn: Any = None
    attention_reduce_fn: Any = None
    concatenated_args: bool = False

    def __post_init__(self) -> None:
        for name in ("edges_for_nodes", "nodes_for_globals", "edges_for_globals"):
            reduction_named(getattr(self, f"aggregate_{name}_fn"), f"aggregate_{name}_fn")
        if (self.attention_logit_fn is None) != (self.attention_reduce_fn is None):
            raise ValueError("attention_logit_fn and attention_reduce_fn must be given together")

    def parts(self) -> dict[str, Any]:
        names = (
            "update_edge",
            "update_node",
            "update_global",
            "attention_logit",
            "attention_reduce",
        )
        return {f"{name}_fn": getattr(self, f"{name}_fn") for name in names}

    def _call(self, function: Any, batch: Array, batch_size: Size, *inputs: Any) -> Any:
        """`batch` gives the graph of each row of the inputs, or -1."""
        if self.concatenated_args:
            return per_row(function, ops.concat(_leaves(inputs)), batch, batch_size)
        # Spare values differ, so that an edge has a length even if all are padded.
        filled = [
            _each(functools.partial(with_stand_ins, index=batch, spare=1 / place), features)
            for place, features in enumerate(inputs, 1)
        ]
        return function(*filled)

    def forward(self, m: Any, graph: Any) -> Any:
        if isinstance(graph, Data):
            features = graph.x, graph.edge_attr, getattr(graph, "u", None)
            x, edge_attr, u = self._updated(m, _of_data(graph), *features)
            return Data(**{**vars(graph), "x": x, "edge_attr": edge_attr, "u": u})
        if not hasattr(graph, "n_node"):
            raise TypeError(
                f"graph has type {type(graph).__name__}; expected a GraphsTuple or xgnn's Data"
            )
        features = graph.nodes, graph.edges, graph.globals
        nodes, edges, globals_ = self._updated(m, _of_tuple(graph), *features)
        return graph._replace(nodes=nodes, edges=edges, globals=globals_)

    def _updated(self, m: Any, structure: _Structure, nodes: Any, edges: Any, globals_: Any) -> Any:
        links, of_node, of_edge, real_graphs = structure
        xp, like = namespace(senders=links)
        count = of_node.num_targets
        edge_batch, node_batch = (of_edge.by_target.index, count), (of_node.by_target.index, count)

        def reduced(groups: Graph, features: Any, reduce: str) -> Any:
            return _each(lambda x: ops.aggregate(groups, x, reduce), features)

        def spread(groups: Graph, features: Any) -> Any:
            return _each(lambda x: ops.gather_dst(groups, x), features)

        reverse = Graph(links.by_target, links.by_source)
        if m.update_edge_fn is not None or m.attention_logit_fn is not None:
            edges = _each(lambda x: fill_padding(xp, links, x, 0), edges)
            context = spread(reverse, nodes), spread(links, nodes), spread(of_edge, globals_)
            if m.update_edge_fn is not None:
                edges = self._call(m.update_edge_fn, *edge_batch, edges, *context)
            if m.attention_logit_fn is not None:
                scores = self._call(m.attention_logit_fn, *edge_batch, edges, *context)
                edges = m.attention_reduce_fn(
                    edges, _each(lambda x: ops.edge_softmax(links, x), scores)
                )
        if m.update_node_fn is not None:
            reduce = self.aggregate_edges_for_nodes_fn
            messages = reduced(reverse, edges, reduce), reduced(links, edges, reduce)
            nodes = self._call(
                m.update_node_fn, *node_batch, nodes, *messages, spread(of_node, globals_)
            )
        if m.update_global_fn is not None:
            of_nodes = reduced(of_node, nodes, self.aggregate_nodes_for_globals_fn)
            of_edges = reduced(of_edge, edges, self.aggregate_edges_for_globals_fn)
            own = xp.arange(like, count)
            own = own if real_graphs is None else xp.where(real_graphs, own, -1)
            globals_ = self._call(m.update_global_fn, own, count, of_nodes, of_edges, globals_)
        return nodes, edges, globals_
