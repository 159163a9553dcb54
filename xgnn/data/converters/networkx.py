"""Converts from and to NetworkX's graphs."""

import numbers
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from xgnn.core.record import Data
from xgnn.data.converters.shared import STRUCTURE, dense_values, real_edges
from xgnn.data.fields.kinds import Declarations
from xgnn.data.fields.stores import NODE, merged
from xgnn.data.fields.survey import Survey
from xgnn.data.fields.values import check_detached, is_single

if TYPE_CHECKING:
    import networkx as nx

Attributes = Mapping[Hashable, Any]
# `Data` has its own meaning for these, so NetworkX's attributes of such a name get another.
_RESERVED = (*STRUCTURE, "node_ids", "num_edges", "num_features")


def _column(kind: str, name: Hashable, values: list[object]) -> NDArray[Any]:
    try:
        array = np.array(values)
    except ValueError:
        raise ValueError(f"the {kind}s' {name!r} differ in shape, so make no array") from None
    is_rounded = array.dtype == np.float64 and (abs(array) >= 2**53).any()
    # NumPy makes numbers among text into text, and integers among floats into floats.
    if array.dtype.kind in "SU" or is_rounded:
        objects = np.array(values, object)
        if (objects != array.astype(object)).any():
            return objects
    has_dtype = any(hasattr(value, "dtype") for value in values)
    is_narrowed = array.dtype == np.float64 and not has_dtype and is_single(array)
    return array.astype(np.float32) if is_narrowed else array


def _columns(
    kind: str, members: Sequence[tuple[Hashable, Attributes]]
) -> dict[Hashable, NDArray[Any]]:
    columns = {}
    for name in {name: None for _, attributes in members for name in attributes}:
        if lacking := [key for key, attributes in members if name not in attributes]:
            raise ValueError(f"{kind} {lacking[0]!r} has no {name!r}, which others have")
        columns[name] = _column(kind, name, [attributes[name] for _, attributes in members])
    return columns


def _add(fields: dict[str, object], owner: str, names: Sequence[str], value: object) -> None:
    """Adds the value under the first of `names` that is free."""
    free = next((name for name in names if name not in fields and name not in _RESERVED), None)
    if free is None:
        raise ValueError(
            f"an attribute of the {owner} would be {names[-1]}, which is taken; rename it"
        )
    fields[free] = value


def from_networkx(graph: "nx.Graph") -> Data:
    """Converts a NetworkX graph, whose attributes become fields.

    - An edge attribute gets `edge_` before its name, so `weight` becomes `edge_weight`. If the name
      of a node or a graph attribute is taken, it gets `node_` or `graph_` before it.
    - Python's floats become float32 if that holds all of them exactly, and float64 otherwise.
    - An undirected edge becomes two edges, one each way.
    - Nodes keep their order. Unless their keys are 0, 1, 2 and so on, `node_ids` holds the keys.
      Likewise, `edge_key` holds a multigraph's edge keys unless they count from 0.

    Args:
        graph: A `Graph`, a `DiGraph`, or a multigraph of either kind.
    """
    keys, edges = list(graph), list(graph.edges(data=True))
    if graph.is_multigraph():
        keyed = list(graph.edges(keys=True, data=True))
        if any(key not in range(graph.number_of_edges(a, b)) for a, b, key, _ in keyed):
            if any("edge_key" in attributes for *_, attributes in keyed):
                raise ValueError("the edges' keys would be edge_key, which is taken; rename that")
            edges = [(a, b, {**attributes, "edge_key": key}) for a, b, key, attributes in keyed]
    places = {key: place for place, key in enumerate(keys)}
    if not graph.is_directed():
        edges += [(b, a, attributes) for a, b, attributes in edges if a != b]
    index = np.array([(places[a], places[b]) for a, b, _ in edges], np.int64).reshape(-1, 2).T
    fields: dict[str, object] = {}
    for key, values in _columns("edge", [((a, b), own) for a, b, own in edges]).items():
        name = "edge_" + str(key).removeprefix("edge_")
        if name == "edge_weight" and values.dtype.kind in "biuSU":  # the layers weigh by floats
            wide = values.astype(np.float64)
            if values.dtype.kind in "SU" or (abs(wide) < 2**53).all():
                values = wide.astype(np.float32) if is_single(wide) else wide
        _add(fields, "edges", [name], values)
    for key, values in _columns("node", list(graph.nodes(data=True))).items():
        _add(fields, "nodes", [str(key), f"node_{key}"], values)
    for key, value in graph.graph.items():
        _add(fields, "graph", [str(key), f"graph_{key}"], value)
    if not all(isinstance(key, numbers.Integral) and key == place for key, place in places.items()):
        fields["node_ids"] = np.fromiter(keys, object, len(keys))
    return Data(**fields, edge_index=np.ascontiguousarray(index), num_nodes=len(keys))


def _one_way(edges: Iterable[tuple[int, int, Attributes]]) -> list[tuple[int, int, Attributes]]:
    """Keeps one of each edge and its reverse. The two must have the same attributes."""
    waiting: dict[tuple[int, int], deque[Attributes]] = defaultdict(deque)
    kept = []
    for a, b, own in edges:
        reverses = waiting.get((b, a)) if a != b else None
        if not reverses:
            waiting[a, b].append(own)
            kept.append((a, b, own))
            continue
        # As text, NaN equals itself.
        twin = next((x for x in reverses if x == own or repr(x) == repr(own)), None)
        if twin is None:
            name = next(name for name in own if repr(own[name]) != repr(reverses[0][name]))
            raise ValueError(
                f"the edge ({a}, {b}) and its reverse differ in {name}, so are not one undirected "
                "edge; pass to_undirected=False, or leave that field out with None in kinds="
            )
        reverses.remove(twin)
    return kept


def to_networkx(
    data: Data, to_undirected: bool = False, *, kinds: Declarations | None = None
) -> "nx.Graph":
    """Converts a graph to a NetworkX `DiGraph`, whose attributes are the graph's fields.

    If an edge repeats, the result is a multigraph. Padding is left out.

    Args:
        data: A graph with one type of nodes and one type of edges.
        to_undirected: Whether to return an undirected graph, in which an edge and its reverse are
            one edge. The two must then have the same attributes.
        kinds: What each field belongs to, where its name and shape do not tell, as in
            [`DataLoader`][xgnn.data.DataLoader].
    """
    import networkx

    index, real = real_edges(data)
    stores, sizes = (survey := Survey(kinds)).read(data)
    survey.add(stores, sizes)
    rules, count = survey.rules(), sizes[NODE]
    columns: dict[str, dict[str, Any]] = {"node": {}, "edge": {}}
    of_graph = {}
    for name, value in stores[NODE].items():
        check_detached(name, value)
        if (kind := rules[NODE, name].kind) in columns:
            values = dense_values(name, value)
            columns[kind][str(name)] = values.tolist() if hasattr(values, "tolist") else values
        else:
            of_graph[name] = value
    if "edge_weight" in columns["edge"] and "weight" not in columns["edge"]:
        columns["edge"]["weight"] = columns["edge"].pop("edge_weight")
    keys = columns["node"].pop("node_ids", range(count))
    # A loader's padding is no part of the graph.
    owners: Any = stores[NODE].get("batch", stores[NODE].get("n_id", ()))
    is_padded = "node_mask" in stores[NODE] and len(owners) == count
    nodes = np.flatnonzero(owners >= 0).tolist() if is_padded else range(count)
    if len({keys[place] for place in nodes}) < len(nodes):
        raise ValueError(
            "node_ids has an id twice, which would make two nodes one; "
            "leave it out with kinds={'node_ids': None}"
        )

    def rows(kind: str, places: Iterable[int]) -> Iterable[Attributes]:
        return ({name: values[i] for name, values in columns[kind].items()} for i in places)

    sources, targets = index.tolist()
    edges = list(zip(sources, targets, rows("edge", np.flatnonzero(real).tolist()), strict=True))
    repeats = np.unique(index, axis=1).shape != index.shape
    graph = getattr(networkx, f"{'Multi' * repeats}{'Di' * (not to_undirected)}Graph")()
    graph.graph.update(vars(merged({None: of_graph})))
    graph.add_nodes_from(zip((keys[i] for i in nodes), rows("node", nodes), strict=True))
    graph.add_edges_from(
        (keys[a], keys[b], own) for a, b, own in (_one_way(edges) if to_undirected else edges)
    )
    return graph
