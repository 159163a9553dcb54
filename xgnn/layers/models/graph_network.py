import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any, NamedTuple, TypeAlias, cast

import optree

from xgnn import ops
from xgnn.spec import (
    Array,
    Data,
    Graph,
    Layer,
    Part,
    Parts,
    Size,
    per_row,
    with_unknown_padding,
    without_padded_rows,
)
from xgnn.spec.options import Network, check_reduction

# An array, None, or dicts, lists and tuples of those.
Tree: TypeAlias = Array | Mapping[str, "Tree"] | Sequence["Tree"] | None

_UNKNOWN_PADDING = (
    "a batch norm in GraphNetwork must know whether the last graph is padding; call the layer with "
    "padded=True if jraph.pad_with_graphs made the tuple, or with padded=False if all graphs are "
    "real"
)


class GraphsTuple(NamedTuple):
    """A batch of graphs, with the same fields as jraph's `GraphsTuple`.

    Each kind of features is an array, a dict of arrays, or None.

    Attributes:
        nodes: The features of the nodes of all graphs, `[nodes, ...]`.
        edges: The features of the edges of all graphs, `[edges, ...]`.
        receivers: The target of each edge, `[edges]`.
        senders: The source of each edge, `[edges]`.
        globals: The features of each graph, `[graphs, ...]`.
        n_node: The number of nodes in each graph, `[graphs]`.
        n_edge: The number of edges in each graph, `[graphs]`.
    """

    nodes: Any
    edges: Any
    receivers: Array
    senders: Array
    globals: Any
    n_node: Array
    n_edge: Array


def _each(function: Callable[[Array], Array], features: Tree) -> Tree:
    return cast(Tree, optree.tree_map(function, cast(Any, features)))


def _leaves(features: Tree) -> list[Array]:
    """In the order in which JAX lists them."""
    return optree.tree_leaves(cast(Any, features))


class _Structure(NamedTuple):
    links: Graph
    of_node: Graph  # the nodes, by graph
    of_edge: Graph
    real_graphs: Array | None = None  # a mask


def _first(name: str, nodes: Tree) -> Array:
    if nodes is None:
        raise ValueError(f"graph.{name} is None; for no features, give an array [nodes, 0]")
    return _leaves(nodes)[0]


def _before_last_graph(n_node: Array) -> Array:
    """A mask of the graphs that come before jraph's padding: the last graph that has nodes."""
    ids = ops.arange(n_node.shape[0], like=n_node)
    mask: Array = ids < ops.where(n_node > 0, ids, 0).max()
    return mask


def _of_tuple(graph: GraphsTuple, padded: bool) -> _Structure:
    senders, receivers, n_node, n_edge = [
        ops.index_array(getattr(graph, name), name)
        for name in ("senders", "receivers", "n_node", "n_edge")
    ]
    count = _first("nodes", graph.nodes).shape[0]
    real = _before_last_graph(n_node) if padded else None
    if real is not None:
        n_node, n_edge = ops.where(real, n_node, 0), ops.where(real, n_edge, 0)
    of_node = ops.group_runs(n_node, count)
    of_edge = ops.targets(ops.group_runs(n_edge, senders.shape[0]))
    receivers = ops.where(of_edge < 0, of_edge, receivers)
    links = Graph.from_edge_index(ops.stack([senders, receivers]), count)
    of_edge = ops.where(ops.targets(links) < 0, ops.targets(links), of_edge)
    by_graph, _ = ops.group_rows(of_edge, of_edge, dim_size=of_node.num_targets)
    return _Structure(links, of_node, by_graph, real)


def _of_data(data: Data) -> _Structure:
    x = _first("x", data.x)
    links, _ = ops.as_graph(data.edge_index, x)
    of_node = ops.Members(x, data.batch, getattr(data, "num_graphs", None), "num_graphs").graphs()
    mask = getattr(data, "graph_mask", None)
    real_graphs = None if mask is None else ops.astype(mask, "bool")
    return _Structure(links, of_node, ops.group_edges(links, of_node), real_graphs)


class GraphNetwork(Layer):
    r"""Updates the edges, then the nodes, then the globals of a batch of graphs, as jraph does.

    Battaglia et al. 2018, "Relational inductive biases, deep learning, and graph networks".

    $$
    \begin{aligned}
    e'_{ji} &= f_e(e_{ji}, x_j, x_i, u) \\
    x'_i &= f_x\left(x_i, \operatorname{aggr}_{i \to k} e'_{ik}, \operatorname{aggr}_{j \to i}
      e'_{ji}, u\right) \\
    u' &= f_u\left(\operatorname{aggr}_i x'_i, \operatorname{aggr}_{j \to i} e'_{ji}, u\right)
    \end{aligned}
    $$

    where $u$ holds a graph's global features, and the last line aggregates over the whole graph.
    Each function is a spec, a native module, a plain function, or None to change nothing.

    Call it with a `GraphsTuple`, xgnn's or jraph's, and it returns a new one. Nodes and edges past
    the sums of `n_node` and `n_edge` are padding, and so is an edge with an end of -1.

    Call it with `padded=True` if `jraph.pad_with_graphs` made the tuple, so that no batch norm
    counts the added graphs, and with `padded=False` if all graphs are real. A tuple of several
    graphs needs one or the other if a batch norm is training, and the call raises without it.

    It also takes a `Data`, such as a loader's padded batch, and then returns a `Data`. The fields
    `x`, `edge_attr` and `u` are the nodes, the edges and the globals.

    Args:
        update_edge_fn: The function $f_e$.
        update_node_fn: The function $f_x$.
        update_global_fn: The function $f_u$.
        aggregate_edges_for_nodes_fn: How to aggregate a node's edges: a `reduce` of
            `ops.aggregate`.
        aggregate_nodes_for_globals_fn: How to aggregate a graph's nodes.
        aggregate_edges_for_globals_fn: How to aggregate a graph's edges.
        attention_logit_fn: Scores each edge for a softmax over its receiver's edges. It has the
            arguments of $f_e$, but gets the new edges.
        attention_reduce_fn: Maps the new edges and their attention weights to the final edges.
        concatenated_args: Whether each function but `attention_reduce_fn` gets its inputs
            concatenated into one array, as an `MLP` needs.
    """

    update_edge_fn: Network | None
    update_node_fn: Network | None
    update_global_fn: Network | None = None
    aggregate_edges_for_nodes_fn: str = "sum"
    aggregate_nodes_for_globals_fn: str = "sum"
    aggregate_edges_for_globals_fn: str = "sum"
    _: KW_ONLY
    attention_logit_fn: Network | None = None
    attention_reduce_fn: Network | None = None
    concatenated_args: bool = False

    def __post_init__(self) -> None:
        for name in ("edges_for_nodes", "nodes_for_globals", "edges_for_globals"):
            check_reduction(f"aggregate_{name}_fn", getattr(self, f"aggregate_{name}_fn"))
        if (self.attention_logit_fn is None) != (self.attention_reduce_fn is None):
            raise ValueError("attention_logit_fn and attention_reduce_fn must be given together")

    def parts(self) -> dict[str, object]:
        names = "update_edge", "update_node", "update_global", "attention_logit", "attention_reduce"
        return {f"{name}_fn": getattr(self, f"{name}_fn") for name in names}

    def _call(self, function: Part, batch: Array, batch_size: Size, *inputs: Tree) -> Tree:
        """`batch` gives the graph of each row of the inputs, or -1."""
        if self.concatenated_args:
            return per_row(function, ops.concat(_leaves(inputs)), batch, batch_size)
        # Each input has its own spare value, so that x_j - x_i is not 0 even if all are padded.
        filled = [
            _each(functools.partial(ops.with_stand_ins, index=batch, spare=1 / place), features)
            for place, features in enumerate(inputs, 1)
        ]
        out: Tree = without_padded_rows(function, batch, *filled)
        return out

    def forward(self, m: Parts, graph: GraphsTuple | Data, padded: bool | None = None) -> Any:
        if isinstance(graph, Data):
            if padded is not None:
                raise ValueError("padded is for a GraphsTuple; a Data marks its own padding")
            features = graph.x, graph.edge_attr, getattr(graph, "u", None)
            x, edge_attr, u = self._updated(m, _of_data(graph), *features)
            return Data(**{**vars(graph), "x": x, "edge_attr": edge_attr, "u": u})
        if not hasattr(graph, "n_node"):
            raise TypeError(
                f"graph has type {type(graph).__name__}; expected a GraphsTuple or xgnn's Data"
            )
        structure = _of_tuple(graph, bool(padded))

        def run() -> tuple[Tree, Tree, Tree]:
            return self._updated(m, structure, graph.nodes, graph.edges, graph.globals)

        # jraph's padding changes a real graph's result only through a batch norm.
        count = ops.static_shape(ops.index_array(graph.n_node, "n_node"))[0]
        is_known = padded is not None or (type(count) is int and count == 1)
        nodes, edges, globals_ = run() if is_known else with_unknown_padding(run, _UNKNOWN_PADDING)
        fields: dict[str, Any] = dict(graph._asdict(), nodes=nodes, edges=edges, globals=globals_)
        return type(graph)(**fields)  # compiled by torch 2.11, `_replace` gives an empty tuple

    def _updated(
        self, m: Parts, structure: _Structure, nodes: Tree, edges: Tree, globals_: Tree
    ) -> tuple[Tree, Tree, Tree]:
        links, of_node, of_edge, real_graphs = structure
        count, reverse = of_node.num_targets, ops.reverse(links)
        edge_batch, node_batch = (ops.targets(of_edge), count), (ops.targets(of_node), count)

        def reduced(groups: Graph, features: Tree, reduce: str) -> Tree:
            return _each(lambda x: ops.aggregate(groups, x, reduce), features)

        def spread(groups: Graph, features: Tree) -> Tree:
            return _each(lambda x: ops.gather_dst(groups, x), features)

        if m.update_edge_fn is not None or m.attention_logit_fn is not None:
            edges = _each(lambda x: ops.fill_padding(links, x, 0), edges)
            context = spread(reverse, nodes), spread(links, nodes), spread(of_edge, globals_)
            if m.update_edge_fn is not None:
                edges = self._call(m.update_edge_fn, *edge_batch, edges, *context)
            if m.attention_logit_fn is not None:
                scores = self._call(m.attention_logit_fn, *edge_batch, edges, *context)
                weights = _each(lambda x: ops.edge_softmax(links, x), scores)
                edges = without_padded_rows(m.attention_reduce_fn, edge_batch[0], edges, weights)
        if m.update_node_fn is not None:
            reduce = self.aggregate_edges_for_nodes_fn
            messages = reduced(reverse, edges, reduce), reduced(links, edges, reduce)
            inputs = nodes, *messages, spread(of_node, globals_)
            nodes = self._call(m.update_node_fn, *node_batch, *inputs)
        if m.update_global_fn is not None:
            of_nodes = reduced(of_node, nodes, self.aggregate_nodes_for_globals_fn)
            of_edges = reduced(of_edge, edges, self.aggregate_edges_for_globals_fn)
            own = ops.arange(count, like=ops.targets(links))
            own = own if real_graphs is None else ops.where(real_graphs, own, -1)
            globals_ = self._call(m.update_global_fn, own, count, of_nodes, of_edges, globals_)
        return nodes, edges, globals_
