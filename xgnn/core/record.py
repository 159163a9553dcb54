"""The record that holds a graph, or a batch of them."""

import copy
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import optree

from xgnn.core.graph import Graph, Operators


class Data:
    """A graph, or a batch of them, as arrays under PyG's names.

    It takes any fields by keyword, and those listed below are None unless they are given. It is a
    pytree in both frameworks, whose Python numbers and strings are static. In a heterogeneous
    graph, each field is a dict by the type of node or edge.

    Attributes:
        x: Node features, `[N, F]`.
        edge_index: `[2, E]`; row 0 sends and row 1 receives.
        y: Labels, of the nodes or of the graph.
        train_mask: `[N]`, true for the training nodes.
        val_mask: `[N]`, true for the validation nodes.
        test_mask: `[N]`, true for the test nodes.
        edge_attr: Edge features, `[E, ...]`.
        edge_weight: `[E]`.
        pos: The nodes' positions, `[N, axes]`.
        batch: `[N]`, each node's graph, or -1 for padding.
        node_ids: `[N]`, the id that each node had in its file, if that is not its index.
    """

    def __init__(self, **values: object) -> None:
        vars(self).update({name: value for name, value in values.items() if value is not None})

    if TYPE_CHECKING:  # a field may hold either framework's array, NumPy's, a dict, or None

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: object) -> None: ...

    else:
        x = edge_index = y = train_mask = val_mask = test_mask = None
        edge_attr = edge_weight = pos = batch = node_ids = None

    @property
    def num_nodes(self) -> int:
        """As it was given; or the rows of `x`, `pos` or `batch`; or the highest index plus 1."""
        if "num_nodes" in vars(self):
            return vars(self)["num_nodes"]  # type: ignore[no-any-return]
        if isinstance(self.edge_index, dict):
            raise AttributeError("a heterogeneous graph has a number of nodes for each type")
        for rows in (self.x, self.pos, self.batch):
            while isinstance(rows, dict):
                rows = next(iter(rows.values()), None)
            if rows is not None:
                return rows.shape[0]  # type: ignore[no-any-return]
        if isinstance(self.edge_index, Graph):
            return int(self.edge_index.num_targets)
        return int(self.edge_index.max()) + 1 if self.num_edges else 0

    @num_nodes.setter
    def num_nodes(self, count: int) -> None:
        vars(self)["num_nodes"] = count

    @property
    def num_edges(self) -> int:
        """The number of directed edges: an undirected edge counts twice."""
        given = self.edge_index
        kinds = given.values() if isinstance(given, dict) else [] if given is None else [given]
        return sum(int(x.num_edges if isinstance(x, Graph) else x.shape[1]) for x in kinds)

    @property
    def num_features(self) -> int:
        """The width of `x`."""
        if isinstance(self.x, dict):
            raise AttributeError("a heterogeneous graph has a number of features for each type")
        return 0 if self.x is None else 1 if self.x.ndim == 1 else int(self.x.shape[1])

    @property
    def num_classes(self) -> int:
        """As it was given, or one more than the largest label."""
        if "num_classes" in vars(self):
            return vars(self)["num_classes"]  # type: ignore[no-any-return]
        return int(self.y.max()) + 1 if self.y is not None and len(self.y) else 0

    @num_classes.setter
    def num_classes(self, count: int) -> None:
        vars(self)["num_classes"] = count

    def to(self, device: object, non_blocking: bool = False) -> "Data":
        """The graph with its numbers as torch tensors on `device`. JAX has `jax.device_put`."""
        import torch

        if isinstance(device, torch.dtype | torch.Tensor):  # torch would cast the indices too
            raise TypeError(f"device has type {type(device).__name__}; cast each field by itself")

        def moved(value: Any) -> Any:
            if is_numeric(value) or _is_jax_array(value):
                value = Operators.to_torch(value)
            return value.to(device, non_blocking=non_blocking) if hasattr(value, "to") else value

        fields: Any = dict(vars(self))
        result = copy.copy(self)
        vars(result).update(optree.tree_map(moved, fields, is_leaf=_is_whole))
        return result

    def __repr__(self) -> str:
        shown = (f"{name}={_shown(value)}" for name, value in _in_order(self))
        return f"{type(self).__name__}({', '.join(shown)})"


def is_numeric(value: object) -> bool:
    """Whether it is a NumPy array of numbers. JAX's bfloat16 has the kind V, as records do."""
    if not isinstance(value, np.ndarray):
        return False
    return value.dtype.kind not in "OSTUMm" and not issubclass(value.dtype.type, np.void)


def _is_whole(value: object) -> bool:
    """Only plain containers are looked into. A `Graph` or a user's class has its own `to`."""
    return type(value) not in (dict, list, tuple)


def _is_jax_array(value: object) -> bool:
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].Array)


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_shown(member)}' for key, member in value.items())}}}"
    return str(list(value.shape)) if hasattr(value, "shape") else repr(value)


# Each field's name, with its value if that is no array.
Static: TypeAlias = tuple[tuple[str, float | str | None], ...]

_FIRST = ("x", "edge_index", "y", "train_mask", "val_mask", "test_mask")


def _in_order(data: Data) -> list[tuple[str, object]]:
    names = [*_FIRST, *sorted(name for name in vars(data) if name not in _FIRST)]
    return [(name, vars(data)[name]) for name in names if vars(data).get(name) is not None]


def flatten(data: Data) -> tuple[list[object], Static]:
    """The arrays, and everything else."""
    static = [(n, x if isinstance(x, int | float | str) else None) for n, x in _in_order(data)]
    return [vars(data)[name] for name, value in static if value is None], tuple(static)


def unflatten(static: Static, arrays: Iterable[object]) -> Data:
    data, given = Data(), iter(arrays)
    vars(data).update({name: next(given) if value is None else value for name, value in static})
    return data
