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
from xgnn.porting.tracing.reads import watch
from xgnn.spec.arrays import as_numpy

Change = Callable[[Path, Any], Any]
PLAIN = bool, int, float, str, type(None)


def _is_signed(x: Tensor) -> bool:
    return x.dtype in (torch.int8, torch.int16, torch.int32, torch.int64)


def are_edges(x: Tensor) -> bool:
    return x.ndim == 2 and x.shape[0] == 2 and _is_signed(x)


def _tensor(value: Any, like: Tensor | None) -> Any:
    """Any array as a tensor. int32 from JAX or NumPy becomes int64, which PyG needs."""
    if isinstance(value, Tensor):
        plain: Any = torch_namespace().asarray(value)  # PyG's EdgeIndex wraps one
        return plain.detach().requires_grad_(value.requires_grad)
    if not (framework_of(value) or isinstance(value, np.ndarray)):
        return value.item() if isinstance(value, np.generic) else value
    tensor: Any = torch_namespace().asarray(as_numpy(value), like)
    return tensor.long() if tensor.dtype == torch.int32 else tensor


def _rebuilt(value: Any, path: Path, change: Change, read: set[Path] | None) -> Any:
    if isinstance(value, Graph):
        parts = edge_index_of(value), value.num_sources, value.num_targets
        names = "edge_index", "num_sources", "num_targets"
        edges, *sizes = [change((*path, name), x) for name, x in zip(names, parts, strict=True)]
        return Graph.from_edge_index(edges, (sizes[0], sizes[1]))
    if is_record(value):
        value = copy.copy(value)
        # With this, PyG's Batch would cut any other batch where the example's graphs end.
        vars(getattr(value, "stores", [value])[0]).pop("_slice_dict", None)
        for kind, store in stores_of(value):
            paths = {key: inner for key in store if (inner := field_path(key, kind))}
            store |= {key: _rebuilt(store[key], path + p, change, read) for key, p in paths.items()}
        if read is not None:
            watch(value, path, read)
        return value
    if isinstance(value, Mapping):
        return {key: _rebuilt(x, (*path, key), change, read) for key, x in value.items()}
    if isinstance(value, list | tuple):
        members = [_rebuilt(x, (*path, i), change, read) for i, x in enumerate(value)]
        return type(value)(*members) if hasattr(value, "_fields") else type(value)(members)
    return value if value is None else change(path, value)


class Example:
    """The call that a model is converted with.

    Attributes:
        values: the tensors, numbers and other things in the arguments.
        fields: for each of those paths that leads into a `Data`, the path of the field.
        defaults: the plain defaults of `forward`.
    """

    def __init__(self, model: nn.Module, args: Any, kwargs: Any) -> None:
        self.signature = inspect.signature(model.forward)
        try:
            self._bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            problem = f"the example does not fit {type(model).__name__}: {error}"
            if len(args) == 1 and isinstance(args[0], tuple):  # as `torch.export` takes it
                problem += "; pass the arguments one by one, as in from_torch(model, *example)"
            raise TypeError(problem) from None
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

    def name_of(self, path: Path) -> str:
        """The name of a value's field, key or argument. A type of node or edge is no name."""
        if path in self.fields:
            return str(self.fields[path][-1])
        outer = [key for key in path[:-1] if isinstance(key, str)][-1:]
        is_typed = not isinstance(path[-1], str) or any(x.endswith("_dict") for x in outer)
        return str(outer[0] if is_typed and outer else path[-1]).removesuffix("_dict")

    def named_indices(self) -> dict[Path, Tensor]:
        """The inputs in which -1 is padding, however the model uses them.

        Every `edge_index` and `batch` is one. So are other arrays of pairs, and the fields of a
        `Data` that the loaders take for indices, unless they hold a negative number in the example.
        """

        def is_named(path: Path, x: Tensor) -> bool:
            name = self.name_of(path)
            is_batch = name in ("batch", "batch_x", "batch_y") or name.endswith("_batch")
            if (is_batch and x.ndim == 1) or ("edge_index" in name and are_edges(x)):
                return True
            is_field = path in self.fields and (name.endswith("index") or name == "face")
            are_pairs = are_edges(x) and any(word in name for word in ("edge", "index", "pair"))
            return (are_pairs or (is_field and x.ndim in (1, 2))) and bool((x >= 0).all())

        integers = {p: x for p, x in self.values.items() if isinstance(x, Tensor) and _is_signed(x)}
        return {path: x for path, x in integers.items() if is_named(path, x)}

    def _rebuilt(self, change: Change, read: set[Path] | None) -> tuple[Any, Any]:
        named = {n: _rebuilt(x, (n,), change, read) for n, x in self._bound.arguments.items()}
        bound = inspect.BoundArguments(self.signature, named)
        return bound.args, bound.kwargs

    def call(self, values: Mapping[Path, Any], read: set[Path] | None = None) -> tuple[Any, Any]:
        """The arguments and the keywords, with these values. `read` gets the fields in use."""
        return self._rebuilt(lambda path, _: values[path], read)


def plain_result(result: object) -> Any:
    """A model's result, with PyG's `Data` as xgnn's, and a `Graph` as its `edge_index`."""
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
