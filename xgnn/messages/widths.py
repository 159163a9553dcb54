"""How wide a message in torch gets, as far as its weights tell before it runs."""

import functools
import sys
from collections.abc import Collection, Iterator
from types import FunctionType
from typing import Any

from xgnn.core.closures import held_by, names_in

_WIDEST_MATRIX = 4096  # a larger one is taken for a table of rows, and not for weights


@functools.lru_cache(256)
def _names_in_steps(classes: tuple[type, ...]) -> set[str]:
    """The attributes that a layer's steps on the edges read, with the methods they call."""
    names, waiting = set[str](), ["message", "edge_update"]
    while waiting:
        if (name := waiting.pop()) not in names:
            names.add(name)
            methods = [getattr(cls, name, None) for cls in classes]
            waiting += [n for f in methods if type(f) is FunctionType for n in names_in(f.__code__)]
    return names


def _named(module: Any, names: Collection[str]) -> list[Any]:
    members = module._modules | module._parameters
    return [x for name, x in members.items() if name in names and x is not None]


def _used(layer: Any, function: object) -> Iterator[Any]:
    """The modules and tensors that the message refers to."""
    torch = sys.modules["torch"]
    if isinstance(layer, torch.nn.Module):
        classes: tuple[type, ...] = type(layer), type(vars(layer).get("spec"))
        yield from _named(layer, _names_in_steps(classes))
    found, names = held_by(function, lambda x: isinstance(x, torch.nn.Module | torch.Tensor))
    for x in found:
        yield from (isinstance(x, torch.nn.Module) and _named(x, names)) or [x]


def _outputs(module: Any) -> list[int]:
    """The number of outputs of each linear map in a module."""
    torch = sys.modules["torch"]
    plain = torch.nn.Parameter, torch.Tensor  # a lazy parameter has no shape yet
    maps = [x for x in module.modules() if "Embedding" not in type(x).__name__]
    weights = [w for x in maps for w in x._parameters.values()]
    return [w.shape[0] for w in weights if type(w) in plain and w.ndim == 2]


def hidden_width(layer: Any, function: object, num_edges: int) -> int:
    """The most outputs of a linear map that the function, or the layer's message, may apply."""
    torch, widths = sys.modules["torch"], [0]
    if torch.compiler.is_dynamo_compiling():  # which cannot read a function's code
        return max(widths + (_outputs(layer) if isinstance(layer, torch.nn.Module) else []))
    for x in _used(layer, function):
        if isinstance(x, torch.nn.Module):
            widths += _outputs(x)
        elif not torch.nn.parameter.is_lazy(x) and x.ndim == 2 and x.shape[0] != num_edges:
            widths += x.shape if max(x.shape) <= _WIDEST_MATRIX else []
    return max(widths)
