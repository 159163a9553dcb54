"""The example's values by path, and the same arguments with other values in their places."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from xgnn.core.graph import Graph
from xgnn.core.record import Data
from xgnn.ops.frameworks import framework_of, torch_namespace
from xgnn.ops.structure import edge_index_of
from xgnn.porting.arguments import field_path, flattened, is_record, stores_of
from xgnn.porting.program import Path
from xgnn.spec.arrays import as_numpy

Change = Callable[[Path, Any], Any]
PLAIN = bool, int, float, str, type(None)


def _tensor(value: Any, like: Tensor | None) -> Any:
    """A tensor, for any array. JAX's and NumPy's indices may be too narrow for PyG."""
    if isinstance(value, Tensor):
        plain: Any = torch_namespace().asarray(value)  # PyG's EdgeIndex wraps one
        return plain.detach().requires_grad_(value.requires_grad)
    if not (framework_of(value) or isinstance(value, np.ndarray)):
        return value.item() if isinstance(value, np.generic) else value
    tensor: Any = torch_namespace().asarray(as_numpy(value), like)
    return tensor.long() if tensor.dtype == torch.int32 else tensor


def _watched(record: Any, path: Path, read: set[Path]) -> None:
    """Makes a record note the fields that are asked of it, whether it has them or not."""
    cls: Any = type(record)

    def noting(method: str) -> Callable[..., Any]:
        def note(self: object, name: Any) -> Any:
            read.add((*path, name.removesuffix("_dict") if isinstance(name, str) else name))
            return getattr(cls, method)(self, name)

        return note

    methods = [n for n in ("__getattribute__", "__getitem__", "__contains__") if hasattr(cls, n)]
    members = {name: noting(name) for name in methods}
    object.__setattr__(record, "__class__", type(cls)(cls.__name__, (cls,), members))


def _rebuilt(value: Any, path: Path, change: Change, read: set[Path] | None) -> Any:
    if isinstance(value, Graph):
        parts = edge_index_of(value), value.num_sources, value.num_targets
        names = "edge_index", "num_sources", "num_targets"
        edges, *sizes = [change((*path, name), x) for name, x in zip(names, parts, strict=True)]
        return Graph.from_edge_index(edges, (sizes[0], sizes[1]))
    if is_record(value):
        value = copy.copy(value)
        for kind, store in stores_of(value):
            paths = {key: inner for key in store if (inner := field_path(key, kind))}
            store |= {key: _rebuilt(store[key], path + p, change, read) for key, p in paths.items()}
        if read is not None:
            _watched(value, path, read)
        return value
    if isinstance(value, Mapping):
        return {key: _rebuilt(x, (*path, key), change, read) for key, x in value.items()}
    if isinstance(value, list | tuple):
        members = [_rebuilt(x, (*path, i), change, read) for i, x in enumerate(value)]
        return type(value)(*members) if hasattr(value, "_fields") else type(value)(members)
    return value if value is None else change(path, value)


class Example:
    """Attributes:
    values: the tensors, numbers and other things in the arguments.
    fields: for each of those paths that leads into a `Data`, the path of the field.
    defaults: the plain defaults of `forward`.
    """

    def __init__(self, model: nn.Module, args: Any, kwargs: Any) -> None:
        self.signature = inspect.signature(model.forward)
        try:
            self._bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"the example does not fit {type(model).__name__}: {error}") from None
        like = next(model.parameters(), None)
        self.values: dict[Path, Any] = {}
        self._rebuilt(lambda path, x: self.values.setdefault(path, _tensor(x, like)), None)
        self.fields = {
            path: field
            for name, value in self._bound.arguments.items()
            for path, _, field in flattened(value, (name,))
            if field
        }
        self.fields |= {p: self.fields[p[:-1]] for p in self.values if p[:-1] in self.fields}
        self.given = list(self._bound.arguments)
        self.defaults = {
            name: x.default
            for name, x in self.signature.parameters.items()
            if isinstance(x.default, PLAIN)
        }

    def _rebuilt(self, change: Change, read: set[Path] | None) -> tuple[Any, Any]:
        named = {n: _rebuilt(x, (n,), change, read) for n, x in self._bound.arguments.items()}
        bound = inspect.BoundArguments(self.signature, named)
        return bound.args, bound.kwargs

    def call(self, values: Mapping[Path, Any], read: set[Path] | None = None) -> tuple[Any, Any]:
        """The arguments and the keywords, with these values. `read` gets the fields in use."""
        return self._rebuilt(lambda path, _: values[path], read)


def plain_result(result: object) -> Any:
    """With PyG's `Data` as xgnn's, and a `Graph` as its `edge_index`."""
    if isinstance(result, Graph):
        return edge_index_of(result)
    if is_record(result):
        fields: dict[Any, Any] = {}
        for kind, store in stores_of(result):
            for key, value in store.items():
                if (path := field_path(key, kind)) and kind:
                    fields.setdefault(path[0], {})[kind[0]] = value
                elif path:
                    fields[path[0]] = value
        return Data(**plain_result(fields))
    if isinstance(result, Mapping):
        return {key: plain_result(value) for key, value in result.items()}
    if isinstance(result, list | tuple):
        return (list if isinstance(result, list) else tuple)(map(plain_result, result))
    return result
