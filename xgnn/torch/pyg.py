"""Makes PyG's tools know xgnn's convolutions, without importing PyG or changing anything in it.

The explainers, `get_num_hops` and `to_hetero` ask `isinstance(module, MessagePassing)`. So once the
program has imported PyG, `KnownToPyG` takes that class as a base, with all of its members hidden.
"""

import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

BASE_MODULE = "torch_geometric.nn.conv.message_passing"
_METHODS = ("__init__", "__setstate__", "__repr__")


def pygs_base() -> type[nn.Module] | None:
    """PyG's `MessagePassing`, if the program has imported it."""
    return getattr(sys.modules.get(BASE_MODULE), "MessagePassing", None)


class _Hidden:
    """A descriptor that hides a member of the class `owner`, and gives what lies behind it."""

    def __init__(self, owner: type, name: str) -> None:
        self.owner, self.name = owner, name

    def __get__(self, instance: nn.Module | None, cls: type | None = None) -> Any:
        if hasattr(nn.Module, self.name):
            return getattr(super(self.owner, cls if instance is None else instance), self.name)
        if instance is None:
            raise AttributeError(self.name)
        return instance.__getattr__(self.name)  # which `torch.compile` would not try by itself


def join_pyg() -> None:
    if (base := pygs_base()) is None or issubclass(KnownToPyG, base):
        return
    names = [name for name in vars(base) if not name.startswith("__") or name in _METHODS]
    members: dict[str, object] = {name: _Hidden(base, name) for name in names}
    hidden = type("InNameOnly", (base,), members | {"__module__": "torch_geometric"})
    KnownToPyG.__bases__ = (hidden,)


class KnownToPyG(nn.Module):
    def __init__(self) -> None:
        join_pyg()
        super().__init__()

    # PyG may have been imported after the module was made. Its tools all come through here.
    def named_modules(self, *args: Any, **kwargs: Any) -> Iterator[tuple[str, nn.Module]]:
        if not torch.compiler.is_compiling():
            join_pyg()
        return super().named_modules(*args, **kwargs)  # type: ignore[no-any-return]


def is_pygs(module: nn.Module, name: str) -> bool:
    """Whether it derives from PyG's class of this name."""
    bases = [base for base in type(module).__mro__ if base.__module__.startswith("torch_geometric")]
    return any(base.__name__ == name for base in bases)


def pygs_kernel(aggr: nn.Module) -> str | None:
    """The name of the reduction, if the module is PyG's sum, mean, max, min or product."""
    cls, known = type(aggr), ("sum", "mean", "max", "min", "mul")
    name = cls.__name__.removesuffix("Aggregation").lower()
    return name if cls.__module__ == "torch_geometric.nn.aggr.basic" and name in known else None
