"""A graph's fields by what they belong to, so that loaders treat one type as they do several."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from xgnn.graph import Graph
from xgnn.ops.frameworks import framework_of, jax_namespace, to_torch
from xgnn.record import Data

# A node type; an edge type, (source type, relation, target type); or None, for the whole graph.
Kind = str | tuple[str, str, str] | None
Stores = dict[Kind, dict[str, Any]]
NODE, EDGE = "", ("", "", "")  # the types of a graph that has only one of each
_NO_EDGES = np.zeros((2, 0), np.int64)
FRAMEWORKS = ("numpy", "torch", "jax")


def as_numpy(value: Any) -> Any:
    """A dense array of either framework, or a dict of them, as NumPy. Anything else stays."""
    if type(value) is dict:
        return {key: as_numpy(member) for key, member in value.items()}
    if isinstance(value, Graph):
        return np.stack([as_numpy(grouping.index) for grouping in value])
    if framework_of(value) == "torch":
        return value.numpy(force=True)
    return np.asarray(value) if framework_of(value) else value


def as_data(data: Any) -> Data:
    """From xgnn's or PyG's, with NumPy arrays."""
    from xgnn.data.convert import from_pyg

    if isinstance(data, Data):
        return Data(**as_numpy(dict(vars(data))))
    if not hasattr(data, "to_dict") or not hasattr(data, "num_nodes"):
        raise TypeError(f"a graph has type {type(data).__name__}; expected xgnn's Data or PyG's")
    return from_pyg(data)


def rows_of(value: Any) -> int | None:
    return value.shape[0] if getattr(value, "ndim", 0) else None


def is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind not in "OSUMm"


def is_scipy(value: Any) -> bool:
    """SciPy is slow to import, and whoever has one of its matrices has done that."""
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


def stores_of(data: Data) -> Stores:
    """For a graph whose fields are dicts by type."""
    stores: Stores = {}
    for name, value in vars(data).items():
        for kind, member in value.items() if type(value) is dict else [(None, value)]:
            stores.setdefault(kind, {})[name] = member
    return stores


def node_counts(stores: Stores) -> dict[Kind, int]:
    """Of each node type: as its fields say, or else as its edges need."""
    counts: dict[Kind, int] = {}
    for kind, store in stores.items():
        if isinstance(kind, tuple):
            for end, index in zip(kind[::2], store["edge_index"], strict=True):
                counts[end] = max(counts.get(end, 0), int(np.max(index, initial=-1)) + 1)
    for kind, store in stores.items():
        if isinstance(kind, str):
            names = [n for field in ("x", "pos", "batch") for n in store if field_of(n) == field]
            stated = [store.get("num_nodes"), *(rows_of(store[name]) for name in names)]
            count = next((int(x) for x in stated if x is not None), counts.get(kind, 0))
            if count < counts.get(kind, 0):
                raise IndexError(f"an edge has the end {counts[kind] - 1}, among {count} nodes")
            counts[kind] = count
    return counts


class Member(str):
    """The name of one array in a field that is a dict of them, such as x['charge']."""

    path: tuple[Any, ...]

    @classmethod
    def at(cls, *path: Any) -> "Member":
        name = cls(path[0] + "".join(f"[{key!r}]" for key in path[1:]))
        name.path = path
        return name


def field_of(name: str) -> str:
    return name.path[0] if isinstance(name, Member) else name


def _holds_arrays(value: Any) -> bool:
    members = value.values() if type(value) is dict else ()
    return bool(members) and all(is_numeric(x) or _holds_arrays(x) for x in members)


def _members(value: Any, *path: Any) -> Iterator[tuple[str, Any]]:
    if not _holds_arrays(value):
        yield Member.at(*path) if path[1:] else path[0], value
        return
    for key, member in value.items():
        yield from _members(member, *path, key)


def typed(data: Data) -> Stores:
    """Any graph's fields by type. With one type, all are under NODE but those named for edges."""
    if isinstance(data.edge_index, dict):
        stores = stores_of(data)
    else:
        stores = {NODE: {}, EDGE: {}}
        for name, value in vars(data).items():
            stores[EDGE if name.startswith("edge_") else NODE].update(_members(value, name))
    for store in (store for kind, store in stores.items() if isinstance(kind, tuple)):
        index = store["edge_index"] = np.asarray(store.get("edge_index", _NO_EDGES))
        if index.ndim != 2 or len(index) != 2:
            raise ValueError(f"edge_index has shape {list(index.shape)}; expected [2, edges]")
    return stores


def merged(stores: Stores) -> Data:
    """The reverse of `typed`."""
    fields: dict[str, Any] = {}
    for kind, store in stores.items():
        for name, value in store.items():
            if isinstance(name, Member):
                owner = fields
                for key in name.path[:-1]:
                    owner = owner.setdefault(key, {})
                owner[name.path[-1]] = value
            elif kind in (None, NODE, EDGE):
                fields[name] = value
            else:
                fields.setdefault(name, {})[kind] = value
    return Data(**fields)


def padded(array: Any, length: int, name: str, axis: int = 0) -> Any:
    """Integers get -1, but labels 0, so that a loss is finite before it is masked."""
    shape = list(array.shape)
    shape[axis] = length - shape[axis]
    if not shape[axis]:
        return array
    fill = -1 if array.dtype.kind == "i" and field_of(name) not in ("y", "edge_label") else 0
    return np.concatenate([array, np.full(shape, fill, array.dtype)], axis)


def in_framework(data: Data, framework: str) -> Data:
    """JAX gets only what `jit` can take without compiling again, so no text."""
    if "jax" in sys.modules:
        jax_namespace()  # makes `Data` a pytree there, whatever its arrays

    def converted(value: Any) -> Any:
        if type(value) is dict:
            members = {key: converted(member) for key, member in value.items()}
            return {key: member for key, member in members.items() if member is not None} or None
        if framework == "jax" and is_scipy(value):
            value = value.toarray()
        if not is_numeric(value):
            return None if framework == "jax" and not isinstance(value, int | float) else value
        return jax_namespace().asarray(value) if framework == "jax" else to_torch(value)

    if framework == "numpy":
        return data
    # A file's ids may pass JAX's 32 bits.
    fields = vars(data) | ({"node_ids": None} if framework == "jax" else {})
    return Data(**{name: converted(value) for name, value in fields.items()})
