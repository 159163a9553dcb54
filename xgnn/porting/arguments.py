"""The arguments of a call as values by path, alike for the example in torch and a call in JAX."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xgnn.core.graph import Graph
from xgnn.core.record import Data
from xgnn.porting.program import Path
from xgnn.spec.arrays import is_instance


def is_record(value: object) -> bool:
    """Whether it is a `Data`, xgnn's or any of PyG's."""
    return isinstance(value, Data) or is_instance(value, "torch_geometric.data.data", "BaseData")


def stores_of(record: Any) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The dicts that hold its fields, each with its type of node or edge if it has one."""
    if isinstance(record, Data):
        yield (), vars(record)
        return
    for store in record.stores:
        yield () if store._key is None else (store._key,), store._mapping
    if "_num_graphs" in vars(record.stores[0]):
        yield (), vars(record.stores[0])


def field_path(key: str, kind: Path) -> Path | None:
    """The path of a field, or None for PyG's private ones other than the number of graphs."""
    return None if key[0] == "_" and key != "_num_graphs" else (key.removeprefix("_"), *kind)


def flattened(value: object, path: Path) -> Iterator[tuple[Path, object, Path]]:
    """Yields each value but None, with its path, and its field's path if it lies in a `Data`."""
    if is_record(value):
        for kind, store in stores_of(value):
            for key, member in store.items():
                if (inner := field_path(key, kind)) is not None:
                    field = (*path, inner[0])
                    yield from ((p, x, field) for p, x, _ in flattened(member, path + inner))
    elif isinstance(value, Mapping | list | tuple) and not isinstance(value, Graph):
        for place, member in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from flattened(member, (*path, place))
    elif value is not None:
        yield path, value, ()


def signature_of(arguments: Sequence[tuple[str, str]]) -> inspect.Signature:
    make = inspect.Parameter
    return inspect.Signature([make(name, getattr(make, kind)) for name, kind in arguments])
