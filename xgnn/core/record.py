"""The record that holds a graph, or a batch of them."""

import copy
import sys
from dataclasses import InitVar, dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from xgnn.core.arrays import Array
from xgnn.core.graph import Operators


# A generated __eq__ would ask for the truth value of an array, and raise.
@dataclass(init=False, kw_only=True, eq=False, repr=False)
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

    x: Array = None
    edge_index: Array = None
    y: Array = None
    train_mask: Array = None
    val_mask: Array = None
    test_mask: Array = None
    # Only the six above are dataclass fields. Through this, `dataclasses.replace` keeps the others.
    _held: InitVar[Any] = property(vars)  # noqa: RUF009

    if not TYPE_CHECKING:
        edge_attr = edge_weight = pos = batch = node_ids = None

    def __init__(self, *, _held: Any = None, **values: Any) -> None:
        held = {**(_held or {}), **values}
        vars(self).update({name: value for name, value in held.items() if value is not None})

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...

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
        return int(self.edge_index.max()) + 1 if self.num_edges else 0

    @num_nodes.setter
    def num_nodes(self, count: int) -> None:
        vars(self)["num_nodes"] = count

    @property
    def num_edges(self) -> int:
        """The number of directed edges: an undirected edge counts twice."""
        if isinstance(self.edge_index, dict):
            return sum(int(index.shape[1]) for index in self.edge_index.values())
        return 0 if self.edge_index is None else int(self.edge_index.shape[1])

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

    def to(self, device: Any, non_blocking: bool = False) -> "Data":
        """The graph with its numbers as torch tensors on `device`. JAX has `jax.device_put`."""
        import torch

        if isinstance(device, torch.dtype | torch.Tensor):  # torch would cast the indices too
            raise TypeError(f"device has type {type(device).__name__}; cast each field by itself")

        def moved(value: Any) -> Any:
            if type(value) is dict:
                return {key: moved(member) for key, member in value.items()}
            if type(value) in (list, tuple):
                return type(value)(map(moved, value))
            if is_numeric(value) or _is_jax_array(value):
                value = Operators.to_torch(value)
            return value.to(device, non_blocking=non_blocking) if hasattr(value, "to") else value

        result = copy.copy(self)
        vars(result).update(moved(dict(vars(self))))
        return result

    def __repr__(self) -> str:
        shown = (f"{name}={_shown(value)}" for name, value in _in_order(self))
        return f"{type(self).__name__}({', '.join(shown)})"


def is_numeric(value: object) -> bool:
    """Whether it is a NumPy array of numbers. JAX's bfloat16 has the kind V, as records do."""
    if not isinstance(value, np.ndarray):
        return False
    return value.dtype.kind not in "OSTUMm" and not issubclass(value.dtype.type, np.void)


def _is_jax_array(value: object) -> bool:
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].Array)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_shown(member)}' for key, member in value.items())}}}"
    return str(list(value.shape)) if hasattr(value, "shape") else repr(value)


_FIRST = tuple(field.name for field in fields(Data))


def _in_order(data: Data) -> list[tuple[str, Any]]:
    names = [*_FIRST, *sorted(name for name in vars(data) if name not in _FIRST)]
    return [(name, vars(data)[name]) for name in names if vars(data).get(name) is not None]


def flatten(data: Data) -> tuple[list[Any], tuple[Any, ...]]:
    """The arrays; and the names of everything, with the values that are static or else None."""
    static = [(n, x if isinstance(x, int | float | str) else None) for n, x in _in_order(data)]
    return [vars(data)[name] for name, value in static if value is None], tuple(static)


def unflatten(static: Any, arrays: Any) -> Data:
    data, arrays = Data(), iter(arrays)
    vars(data).update({name: next(arrays) if value is None else value for name, value in static})
    return data
