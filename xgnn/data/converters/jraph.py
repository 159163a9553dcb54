"""Converts from and to jraph's `GraphsTuple`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from xgnn.core.record import Data
from xgnn.core.record.data import PADDING_MASKS
from xgnn.data.converters.shared import STRUCTURE, dense_values, given, real_edges
from xgnn.data.fields.values import as_numpy, held, rows_of

if TYPE_CHECKING:
    from jraph import GraphsTuple

Names = str | Sequence[str] | None


def _real_graphs(graph: "GraphsTuple", padded: bool | None) -> int:
    """How many of a `GraphsTuple`'s graphs come before what `pad_with_graphs` added.

    That is a graph of zeros whose edges are all loops at its first node, and then empty graphs.
    """
    from jax import tree

    nodes, edges = np.asarray(graph.n_node), np.asarray(graph.n_edge)
    last = int(np.flatnonzero(nodes).max(initial=0))
    if padded is not None or not last:
        return last if padded else len(nodes)
    first_node, first_edge = nodes[:last].sum(), edges[:last].sum()
    ends = tree.leaves((graph.senders, graph.receivers))
    if any((np.asarray(x)[first_edge : edges.sum()] != first_node).any() for x in ends):
        return len(nodes)
    parts = (graph.nodes, first_node), (graph.edges, first_edge), (graph.globals, last)
    is_zero = not any(as_numpy(x)[start:].any() for part, start in parts for x in tree.leaves(part))
    if is_zero and edges[last] > 1:
        return last
    # A model's output has lost the zeros, but not the odd edges or the empty graphs.
    if is_zero or (edges[last] and nodes[last] + edges[last] > 2) or last + 1 < len(nodes):
        raise ValueError(
            f"graph {last} of the tuple may be the padding of jraph.pad_with_graphs; pass "
            "padded=True to leave it out, or padded=False to keep it"
        )
    return len(nodes)


def from_jraph(graph: "GraphsTuple", *, padded: bool | None = None) -> Data:
    """Converts a jraph `GraphsTuple` to a graph.

    `nodes` becomes `x`, `edges` becomes `edge_attr`, and `globals` becomes `y`. A tuple that holds
    several graphs also gives `batch` and `num_graphs`.

    Args:
        graph: The `GraphsTuple`.
        padded: Whether `jraph.pad_with_graphs` made the tuple, in which case its padding is left
            out. By default the tuple's values decide, and a doubtful case raises a `ValueError`.
    """
    from jax import tree

    count = _real_graphs(graph, padded)
    sizes = np.asarray(graph.n_node)[:count]
    nodes, edges = int(sizes.sum()), int(np.asarray(graph.n_edge)[:count].sum())
    ends = [[], []] if graph.senders is None else [graph.senders, graph.receivers]
    return Data(
        x=tree.map(lambda x: held(x)[:nodes], graph.nodes),
        edge_index=np.stack([np.asarray(x, np.int64)[:edges] for x in ends]),
        edge_attr=tree.map(lambda x: held(x)[:edges], graph.edges),
        y=tree.map(
            lambda x: x if count == len(graph.n_node) else x[:count], tree.map(held, graph.globals)
        ),
        batch=np.repeat(np.arange(count), sizes) if count != 1 else None,
        num_nodes=nodes,
        num_graphs=count if count != 1 else None,
    )


def _default_features(data: Data, count: int) -> dict[str, Names]:
    """The fields that `to_jraph` takes when none is named. Any other is an error."""
    from jax import tree

    fields = held(given(vars(data)))

    def is_global(name: str) -> bool:
        return all((rows_of(x) or 1) == count for x in tree.leaves(fields[name]))

    chosen = {
        "nodes": "x" if "x" in fields else None,
        "edges": next((name for name in ("edge_attr", "edge_weight") if name in fields), None),
        "globals": next((name for name in ("y", "u") if name in fields and is_global(name)), None),
    }
    left = fields.keys() - {*chosen.values(), *STRUCTURE}
    if "graph_mask" in fields:
        left -= set(PADDING_MASKS)
    if "u" in left and chosen["globals"] and np.array_equal(fields["u"], fields["y"]):
        left.remove("u")
    if left:
        named = ", ".join(f"{part}={name!r}" for part, name in chosen.items() if name)
        raise ValueError(
            f"a GraphsTuple has no place for {', '.join(sorted(left))}; name the fields to take, "
            f"as in to_jraph(data, {named or 'nodes=[]'}). A list of names gives a dict of features"
        )
    return dict(chosen)


def to_jraph(
    data: Data, *, nodes: Names = None, edges: Names = None, globals: Names = None
) -> "GraphsTuple":
    """Converts a graph to a jraph `GraphsTuple`, without its padded nodes, edges and graphs.

    By default `x` becomes `nodes`, and `edge_attr` or else `edge_weight` becomes `edges`. `y` or
    else `u` becomes `globals`, if it has a row for each graph. A graph with any other field is
    refused, so that nothing is lost unnoticed. Name the fields to take, and only those are taken.

    Args:
        data: A graph, or a batch of graphs.
        nodes: The name of the field that becomes `nodes`. A list of names gives a dict of features.
        edges: The name, or the list of names, of the fields that become `edges`.
        globals: The name, or the list of names, of the fields that become `globals`.
    """
    import jraph
    from jax import tree

    index, real = real_edges(data)
    batch = np.zeros(data.num_nodes, int) if data.batch is None else as_numpy(data.batch)
    size = int((batch >= 0).sum())
    if (batch[:size] < 0).any() or (np.diff(batch[:size]) < 0).any():
        raise ValueError("batch is not sorted, and jraph keeps each graph's nodes together")
    count = vars(data).get("num_graphs", int(batch.max(initial=0)) + 1)
    order = np.argsort(batch[index[1]], kind="stable")
    graphs = as_numpy(vars(data).get("graph_mask", slice(None)))
    names = {"nodes": nodes, "edges": edges, "globals": globals}
    if all(x is None for x in names.values()):
        names = _default_features(data, count)

    def features(part: str, length: int, rows: NDArray[np.intp] | slice) -> Any:
        def picked(name: str, leaf: object) -> object:
            value = np.atleast_1d(dense_values(name, leaf))
            value = value[None] if part == "globals" and length == 1 != len(value) else value
            if len(value) != length:
                raise ValueError(f"{name} has {len(value)} rows; expected {length}, as {part}")
            return value[rows]

        def field(name: str) -> Any:
            if vars(data).get(name) is None:
                raise ValueError(f"{part} has {name!r}, but the fields are {sorted(vars(data))}")
            return tree.map(lambda value: picked(name, value), vars(data)[name])

        chosen = names[part]
        return (
            field(chosen)
            if isinstance(chosen, str)
            else {n: field(n) for n in chosen or ()} or None
        )

    return jraph.GraphsTuple(
        nodes=features("nodes", len(batch), slice(size)),
        edges=features("edges", len(real), np.flatnonzero(real)[order]),
        senders=index[0, order],
        receivers=index[1, order],
        globals=features("globals", count, graphs),
        n_node=np.bincount(batch[:size], minlength=count)[graphs],
        n_edge=np.bincount(batch[index[1]], minlength=count)[graphs],
    )
