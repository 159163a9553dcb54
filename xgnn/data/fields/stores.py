"""A graph's fields by type of node or edge, so that loaders treat one type as they do several."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from xgnn.core.record import Data
from xgnn.data.fields.values import held, is_array, is_tensor
from xgnn.ops.frameworks import framework_of

# A node type; an edge type, (source type, relation, target type); or None, for the whole graph.
Type = str | tuple[str, str, str] | None
Stores = dict[Type, dict[str, Any]]  # a user's fields may hold anything
Sizes = dict[Type, int]  # of each type of nodes and of edges
Field = tuple[Type, str]
NODE, EDGE = "", ("", "", "")  # the types of a graph that has only one of each
OF_A_BATCH = ("batch", "ptr", "num_graphs")  # the fields that joining adds
_NO_EDGES = np.zeros((2, 0), np.int64)


class Member(str):
    """The name of one array in a field that is a dict of them, such as x['charge']."""

    path: tuple[Any, ...]

    @classmethod
    def at(cls, field: str, *keys: Hashable) -> "Member":
        name = cls(field + "".join(f"[{key!r}]" for key in keys))
        name.path = (field, *keys)
        return name


def field_of(name: str) -> str:
    return name.path[0] if isinstance(name, Member) else name


def enters_a_loss(name: str) -> bool:
    """Whether it holds labels or a mask, where a padding of -1 would spoil the loss."""
    return field_of(name) in ("y", "edge_label") or field_of(name).endswith("mask")


def _holds_arrays(value: object) -> bool:
    members = value.values() if type(value) is dict else ()
    return any(is_array(x) or _holds_arrays(x) for x in members)


def _members(value: object, field: str, *keys: Hashable) -> Iterator[tuple[str, object]]:
    if type(value) is not dict or not _holds_arrays(value):
        yield Member.at(field, *keys) if keys else field, value
        return
    for key, member in value.items():
        yield from _members(member, field, *keys, key)


def by_type(data: Data) -> Stores:
    """A heterogeneous graph's fields by type. A dict whose keys are no types goes under None."""
    fields, nodes = vars(data), set(data.node_types)
    stores: Stores = {}
    for name, value in fields.items():
        keys = value if type(value) is dict else ()
        if name == "edge_index" or any(k in nodes or k in data.edge_index for k in keys):
            for key, member in value.items():
                stores.setdefault(key, {})[name] = member
        else:
            stores.setdefault(None, {})[name] = value
    return stores


def of_pyg(graph: Any) -> Stores:
    """The fields of PyG's `Data` or `HeteroData`, unconverted. A `Data`'s all go under None."""
    if hasattr(graph, "node_types"):
        stores = {key: dict(graph[key]) for key in (*graph.node_types, *graph.edge_types)}
        return stores | {None: dict(graph.to_dict().get("_global_store", {}))}
    fields = dict(graph.to_dict())
    counter = next((x for x in type(graph).__mro__ if "num_nodes" in vars(x)), type(graph))
    if not counter.__module__.startswith("torch_geometric."):  # a subclass counts its own way
        fields["num_nodes"] = graph.num_nodes
    return {None: fields}


def as_given(graph: object) -> tuple[Stores, bool]:
    """The fields of xgnn's or PyG's graph as they are, and whether it has only one type."""
    if isinstance(graph, Data):
        is_plain = not isinstance(graph.edge_index, dict)
        return {None: vars(graph)} if is_plain else by_type(graph), is_plain
    if hasattr(graph, "to_dict") and hasattr(graph, "num_nodes"):
        return of_pyg(graph), not hasattr(graph, "node_types")
    raise TypeError(
        f"a graph has type {type(graph).__name__}; expected xgnn's Data or PyG's. xgnn.data has "
        "converters, such as from_ase and from_networkx"
    )


def home_of(graph: object) -> tuple[str, object]:
    """The framework of a graph's arrays, and in torch their device."""
    for store in as_given(graph)[0].values():
        for value in store.values():
            if (framework := framework_of(value)) is not None:
                return framework, value.device if is_tensor(value) else None
    return "numpy", None


def typed(graph: object) -> Stores:
    """Either library's graph as stores. With one type, EDGE has `edge_index` and NODE the rest."""
    given, is_plain = as_given(graph)
    stores: Stores = {}
    for key, fields in given.items():
        store = stores[NODE if is_plain else key] = {}
        for name, value in fields.items():
            if type(value) is dict:
                store.update(_members(held(value), name))
            elif value is not None:
                store[name] = held(value)
    if is_plain:
        stores[EDGE] = {"edge_index": stores[NODE].pop("edge_index", _NO_EDGES)}
    for store in (store for key, store in stores.items() if isinstance(key, tuple)):
        index = store["edge_index"] = np.asarray(store.get("edge_index", _NO_EDGES))
        if index.ndim != 2 or len(index) != 2:
            raise ValueError(f"edge_index has shape {list(index.shape)}; expected [2, edges]")
    return stores


def path_of(key: Type, name: str) -> tuple[Any, ...]:
    """Where a `Data` holds a field: its name, and then the keys into its dicts."""
    field, *keys = name.path if isinstance(name, Member) else (name,)
    return (field, *keys) if key in (None, NODE, EDGE) else (field, key, *keys)


def merged(stores: Stores) -> Data:
    """The reverse of `typed`."""
    fields: dict[str, Any] = {}
    for key, store in stores.items():
        for name, value in store.items():
            *outer, last = path_of(key, name)
            owner = fields
            for step in outer:
                owner = owner.setdefault(step, {})
            owner[last] = value
    return Data(**fields)


def types_beside(key: Type) -> dict[str, Type]:
    """The nodes or edges that a field under this type may have a row for."""
    if key in (NODE, EDGE):
        return {"node": NODE, "edge": EDGE}
    return {} if key is None else {"edge" if isinstance(key, tuple) else "node": key}
