"""A model's arrays under their dotted names, and the way to replace them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from xgnn.spec.arrays import like
from xgnn.spec.parts import Table

# The outer level of a tree of variables, which is no part of a weight's name.
COLLECTIONS = ("params", "batch_stats")


class Slots(NamedTuple):
    arrays: dict[str, Any]
    # Takes a value for each array that has a shape, and returns the model.
    replace: Callable[[Mapping[str, np.ndarray]], Any]
    buffers: list[str] | None  # the names of the arrays that are not trained, if that is known


def joined(*names: object) -> str:
    return ".".join(filter(None, map(str, names)))


def _inner(name: str, key: object, value: object) -> str:
    is_collection = not name and key in COLLECTIONS and isinstance(value, Mapping)
    return "" if is_collection else joined(name, key)


def _leaves(tree: object, name: str = "") -> Iterator[tuple[str, object]]:
    if not isinstance(tree, Mapping):
        yield name, tree
        return
    for key, value in () if isinstance(tree, Table) else tree.items():
        yield from _leaves(value, _inner(name, key, value))


def _rebuilt(tree: object, name: str, weights: Mapping[str, np.ndarray]) -> object:
    if not isinstance(tree, Mapping) or isinstance(tree, Table):
        return like(tree, weights[name]) if name in weights else tree
    kind: Callable[[object], object] = type(tree)
    return kind({key: _rebuilt(x, _inner(name, key, x), weights) for key, x in tree.items()})


def dict_slots(tree: Mapping[str, object]) -> Slots:
    """Those of nested mappings of any type, in the mappings' own order."""
    arrays: dict[str, object] = {}
    for name, array in _leaves(tree):
        if name in arrays:
            raise ValueError(f"two of the model's entries would both be named {name!r}")
        arrays[name] = array
    buffers = None
    if any(isinstance(tree.get(key), Mapping) for key in COLLECTIONS):
        trained = dict(_leaves(tree.get("params", {})))
        buffers = [name for name in arrays if name not in trained]
    return Slots(arrays, lambda weights: _rebuilt(tree, "", weights), buffers)
