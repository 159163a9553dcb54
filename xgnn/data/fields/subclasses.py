"""Follows the `__inc__` and `__cat_dim__` of a user's subclass of `Data`, xgnn's or PyG's.

Only the answers that the subclass gives itself count. A field that it leaves to `super()` gets its
kind as any other does.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xgnn.core.record import Data
from xgnn.data.fields.stores import EDGE, NODE, Field, Stores, as_given
from xgnn.data.fields.values import as_numpy, is_array, is_sparse, is_tensor

_METHODS = frozenset({"__inc__", "__cat_dim__"})
_PYGS_MODULES = ("torch_geometric.data.data", "torch_geometric.data.hetero_data")


class Habit(NamedTuple):
    """How a subclass wants one field of one graph joined."""

    axis: int | None  # None for a new first one
    step: NDArray[Any]  # what the graph adds to the field's values in the graphs after it


@functools.cache
def _listener(cls: type) -> type | None:
    """A subclass of `cls` that records what `super()` answers. None if `cls` overrides nothing."""
    base = next((x for x in cls.__mro__ if x is Data or x.__module__ in _PYGS_MODULES), cls)
    if not any(vars(own).keys() & _METHODS for own in cls.__mro__[: cls.__mro__.index(base)]):
        return None

    def noting(method: str) -> Callable[..., object]:
        def call(graph: object, key: str, *args: object, **kwargs: object) -> object:
            answer = getattr(base, method)(graph, key, *args, **kwargs)
            vars(graph)["_defaults"][key] = answer
            return answer

        return call

    return type(cls.__name__, (cls, type("Default", (base,), {x: noting(x) for x in _METHODS})), {})


def habits_of(graph: Any, joins: bool) -> dict[Field, Habit]:
    """How the graph's class wants its fields joined. Without `joins`, only unusual axes count."""
    if (cls := _listener(graph.__class__)) is None:
        return {}
    listener: Any = object.__new__(cls)
    vars(listener).update(vars(graph))

    def ask(method: str, name: str, *arguments: object) -> tuple[Any, bool]:
        """The answer, and whether it is other than what `super()` just gave for this field."""
        vars(listener)["_defaults"] = defaults = dict[str, object]()
        answer = getattr(listener, method)(name, *arguments)
        return answer, name not in defaults or answer is not defaults[name]

    habits, (given, is_plain) = {}, as_given(graph)
    for key, fields in given.items():
        store = graph[key] if key is not None else getattr(graph, "_store", None)
        for name, value in fields.items():
            is_dense = isinstance(value, int | float) or (is_array(value) and not is_sparse(value))
            if name == "num_nodes" or not is_dense:
                continue
            axis, has_own_axis = ask("__cat_dim__", name, value, store)
            step, has_own_step = ask("__inc__", name, value, store) if joins else (0, False)
            if not joins:
                has_own_axis &= axis != Data.__cat_dim__(graph, name, value)
            if has_own_axis or has_own_step:
                home = key if not is_plain else EDGE if name == "edge_index" else NODE
                habits[home, name] = Habit(axis, np.asarray(as_numpy(0 if step is None else step)))
    return habits


def moved(value: Any, source: int, destination: int) -> Any:
    """The value with its axis `source` moved to `destination`."""
    if source == destination or not getattr(value, "ndim", 0):
        return value
    return (
        value.movedim(source, destination)
        if is_tensor(value)
        else np.moveaxis(value, source, destination)
    )


def put_rows_first(stores: Stores, habits: Mapping[Field, Habit]) -> None:
    """Moves each field's rows to the first axis, where the loaders expect them."""
    for (key, name), (axis, _) in habits.items():
        value = stores[key][name]
        if name == "edge_index":
            if axis not in (1, -1):
                raise ValueError(f"__cat_dim__ gives {axis} for edge_index; expected -1")
        elif axis is None:
            stores[key][name] = value[None] if hasattr(value, "ndim") else value
        else:
            stores[key][name] = moved(value, axis, 0)


def shifted(value: Any, lengths: list[int], axis: int | None, steps: NDArray[Any]) -> Any:
    """A joined field with each graph's values raised. Negative integers stay as they are."""
    result, ends = np.array(value, np.result_type(value, steps)), np.cumsum([0, *lengths])
    for graph, shift in enumerate(steps.cumsum(0) - steps):
        part = result[(slice(None),) * ((axis or 0) % result.ndim) + (slice(*ends[graph:][:2]),)]
        part += np.where((part < 0) & (part.dtype.kind == "i"), 0, shift)
    return result.astype(value.dtype) if value.dtype.kind == "f" else result
