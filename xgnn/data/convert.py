"""Converts `Data` to and from other libraries' graphs. Each is imported only when needed."""

import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from xgnn.data.fields import Stores, as_numpy, is_numeric, is_scipy, merged, stores_of
from xgnn.ops.frameworks import to_torch
from xgnn.record import Data


def _mapped(function: Callable[[Any], Any], store: Any) -> dict[str, Any]:
    return {name: function(value) for name, value in store.items() if value is not None}


def from_pyg(data: Any) -> Data:
    """Converts PyG's `Data`, `Batch` or `HeteroData`. Of the last, each field is a dict by type."""
    if not hasattr(data, "node_types"):
        return Data(**_mapped(as_numpy, data.to_dict()))
    stores: Stores = {
        kind: _mapped(as_numpy, data[kind]) for kind in (*data.node_types, *data.edge_types)
    }
    return merged(stores | {None: _mapped(as_numpy, data.to_dict().get("_global_store", {}))})


def to_pyg(data: Data) -> Any:
    """Converts to PyG's `Data`, or to `HeteroData` if the edges are a dict by type.

    The tensors share the arrays' memory where they can.
    """
    import torch_geometric.data

    def tensor(value: Any) -> Any:
        value = as_numpy(value)
        return to_torch(value) if is_numeric(value) else value

    if not isinstance(data.edge_index, dict):
        return torch_geometric.data.Data(**_mapped(tensor, vars(data)))
    result = torch_geometric.data.HeteroData()
    for kind, store in stores_of(data).items():
        for name, value in _mapped(tensor, store).items():
            setattr(result if kind is None else result[kind], name, value)
    return result


def from_scipy(matrix: Any) -> Data:
    """Converts a square sparse matrix, whose values become `edge_weight`.

    Each stored entry [i, j] is an edge from i to j, as in PyG. A layer's `adj_t` is the transpose.
    """
    if not is_scipy(matrix) or matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        found = f"{type(matrix).__name__} of shape {list(np.shape(matrix))}"
        raise ValueError(f"matrix is a {found}; expected a square sparse matrix")
    entries = matrix.tocoo()
    index = np.stack([entries.row, entries.col]).astype(np.int64)
    return Data(edge_index=index, edge_weight=entries.data, num_nodes=matrix.shape[0])


def _real_edges(data: Data) -> tuple[Any, Any]:
    """The edges that are not padding, and their mask."""
    if isinstance(data.edge_index, dict):
        raise ValueError("data has several types of edges, which this library cannot hold")
    index = np.zeros((2, 0), np.int64) if data.edge_index is None else as_numpy(data.edge_index)
    real = (index >= 0).all(0)
    return index[:, real], real


def to_scipy(data: Data) -> Any:
    """Converts to a COO array [sources, targets] of `edge_weight`, or of ones. Duplicates stay."""
    import scipy.sparse

    index, real = _real_edges(data)
    values = (
        np.ones(len(real), np.float32) if data.edge_weight is None else as_numpy(data.edge_weight)
    )
    return scipy.sparse.coo_array((values[real], tuple(index)), (data.num_nodes,) * 2)


def from_jraph(graph: Any) -> Data:
    """Converts a `GraphsTuple`: `nodes`, `edges` and `globals` become `x`, `edge_attr` and `y`.

    One that holds several graphs also gives `batch` and `num_graphs`.
    """
    sizes = np.asarray(graph.n_node)
    return Data(
        x=as_numpy(graph.nodes),
        edge_index=np.stack([graph.senders, graph.receivers]).astype(np.int64),
        edge_attr=as_numpy(graph.edges),
        y=as_numpy(graph.globals),
        batch=np.repeat(np.arange(len(sizes)), sizes) if len(sizes) != 1 else None,
        num_nodes=int(sizes.sum()),
        num_graphs=len(sizes) if len(sizes) != 1 else None,
    )


def to_jraph(data: Data) -> Any:
    """Converts to a `GraphsTuple`, without padded nodes, edges and graphs.

    `x` becomes `nodes`, and `edge_attr`, or else `edge_weight`, `edges`. `y` becomes `globals` if
    it has a row for each graph. Other fields are left out.
    """
    import jraph
    from jax import tree

    index, real = _real_edges(data)
    batch = np.zeros(data.num_nodes, int) if data.batch is None else as_numpy(data.batch)
    nodes = int((batch >= 0).sum())
    if (batch[:nodes] < 0).any() or (np.diff(batch[:nodes]) < 0).any():
        raise ValueError("batch is not sorted, and jraph keeps each graph's nodes together")
    count = vars(data).get("num_graphs", int(batch.max(initial=0)) + 1)
    order = np.argsort(batch[index[1]], kind="stable")
    edges = data.edge_attr if data.edge_attr is not None else data.edge_weight
    is_global = all(np.shape(leaf)[:1] == (count,) for leaf in tree.leaves(data.y))
    graphs = as_numpy(vars(data).get("graph_mask", slice(None)))
    return jraph.GraphsTuple(
        nodes=tree.map(lambda x: as_numpy(x)[:nodes], data.x),
        edges=tree.map(lambda x: as_numpy(x)[real][order], edges),
        senders=index[0, order],
        receivers=index[1, order],
        globals=tree.map(lambda y: as_numpy(y)[graphs], data.y) if is_global else None,
        n_node=np.bincount(batch[:nodes], minlength=count)[graphs],
        n_edge=np.bincount(batch[index[1]], minlength=count)[graphs],
    )


def _columns(kind: str, members: Sequence[tuple[Any, dict[str, Any]]]) -> dict[str, Any]:
    columns = {}
    for name in {name: None for _, attributes in members for name in attributes}:
        if lacking := [key for key, attributes in members if name not in attributes]:
            raise ValueError(f"{kind} {lacking[0]!r} has no {name!r}, which others have")
        try:
            values = np.array([attributes[name] for _, attributes in members])
        except ValueError:
            raise ValueError(f"the {kind}s' {name!r} differ in shape, so make no array") from None
        columns[str(name)] = values.astype(np.float32) if values.dtype == np.float64 else values
    return columns


def from_networkx(graph: Any) -> Data:
    """Converts a NetworkX graph. Attributes become fields, with `edge_` before those of edges.

    An undirected edge goes both ways. Nodes keep their order, and `node_ids` has their keys unless
    those are 0, 1, 2...
    """
    keys, edges = list(graph), list(graph.edges(data=True))
    places = {key: place for place, key in enumerate(keys)}
    if not graph.is_directed():
        edges += [(b, a, attributes) for a, b, attributes in edges if a != b]
    index = np.array([(places[a], places[b]) for a, b, _ in edges], np.int64).reshape(-1, 2).T
    fields = {str(name): value for name, value in graph.graph.items()}
    fields |= _columns("node", list(graph.nodes(data=True)))
    of_edges = _columns("edge", [((a, b), attributes) for a, b, attributes in edges])
    for name, values in of_edges.items():
        name = name if name.startswith("edge_") else f"edge_{name}"
        fields[name] = values.astype(np.float32) if name == "edge_weight" else values
    if not all(isinstance(key, numbers.Integral) and key == place for key, place in places.items()):
        fields["node_ids"] = np.fromiter(keys, object, len(keys))
    return Data(**fields | {"edge_index": np.ascontiguousarray(index), "num_nodes": len(keys)})


def to_networkx(data: Data, to_undirected: bool = False) -> Any:
    """Converts to a `DiGraph`, with fields as attributes; or to a multigraph, if edges repeat.

    With `to_undirected` it is a `Graph`, in which an edge and its reverse are one.
    """
    import networkx

    (index, real), count = _real_edges(data), data.num_nodes
    of_nodes, of_edges, of_graph = {}, {}, {}
    for name, value in _mapped(as_numpy, vars(data)).items():
        length = len(value) if isinstance(value, np.ndarray) and value.ndim else None
        if name in ("edge_index", "num_nodes", "node_ids"):
            continue
        if name.startswith("edge_") and length == len(real):
            of_edges["weight" if name == "edge_weight" else name] = value[real].tolist()
        elif length == count:
            of_nodes[name] = value.tolist()
        else:
            of_graph[name] = value

    def rows(columns: dict[str, Any], length: int) -> Iterable[dict[str, Any]]:
        return ({name: values[i] for name, values in columns.items()} for i in range(length))

    keys = list(range(count)) if data.node_ids is None else np.asarray(data.node_ids).tolist()
    repeats = np.unique(index, axis=1).shape != index.shape
    graph = getattr(networkx, f"{'Multi' * repeats}{'Di' * (not to_undirected)}Graph")()
    graph.graph.update(of_graph)
    graph.add_nodes_from(zip(keys, rows(of_nodes, count), strict=True))
    pairs = set(map(tuple, index.T.tolist()))
    for (a, b), attributes in zip(index.T.tolist(), rows(of_edges, index.shape[1]), strict=True):
        if not (to_undirected and a > b and (b, a) in pairs):
            graph.add_edges_from([(keys[a], keys[b], attributes)])
    return graph
