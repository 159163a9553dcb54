"""Runs a model of any host in evaluation mode, and keeps what each of its layers returns."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.checkpoint.models import as_numpy, in_framework, mapped
from xgnn.checkpoint.modules import modules_in
from xgnn.core.frameworks import framework_of
from xgnn.core.record import Data
from xgnn.spec.modules import host_of, is_generated

Note = Callable[[str, Any], None]


def arrays_in(value: Any) -> Iterator[NDArray[Any]]:
    """Copies, since a later layer may change a tensor in place. A traced value has none."""
    if isinstance(value, Data):
        value = vars(value)
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, tuple | list):
        for member in value:
            yield from arrays_in(member)
    elif framework_of(value) == "jax" and isinstance(value, sys.modules["jax"].core.Tracer):
        return
    elif framework_of(value) or isinstance(value, np.ndarray):
        dense = getattr(value, "to_dense", getattr(value, "todense", lambda: value))()
        yield np.array(as_numpy(dense))


def _in_torch(model: Any, args: Any, kwargs: Any, note: Note) -> Any:
    import torch

    members = modules_in(model)
    args, kwargs = in_framework("torch", (args, kwargs), next(model.parameters(), None))
    with contextlib.ExitStack() as stack, torch.no_grad():
        # What one model changes in place must not reach the other.
        args, kwargs = mapped(lambda x: x.clone() if torch.is_tensor(x) else x, (args, kwargs))
        for module, path in {module: path for path, module in reversed(members.items())}.items():
            stack.callback(setattr, module, "training", module.training)
            hook = module.register_forward_hook(lambda _, __, out, path=path: note(path, out))
            stack.callback(hook.remove)
        return members[""].eval()(*args, **kwargs)


def _in_nnx(model: Any, args: Any, kwargs: Any, note: Note) -> Any:
    from flax import nnx

    from xgnn.spec.jax_host import observed

    model = nnx.clone(model)
    model.eval()
    members = modules_in(model)
    paths = {id(module): path for path, module in members.items()}

    def seen(module: Any, out: Any) -> None:
        if id(module) in paths:
            note(paths[id(module)], out)

    # NNX has no hooks, so each native module of the copy gets a subclass.
    def watched(cls: Any) -> type:
        def call(self: Any, *args: Any, **kwargs: Any) -> Any:
            seen(self, out := cls.__call__(self, *args, **kwargs))
            return out

        return type(cls.__name__, (cls,), {"__call__": call})

    for module in members.values():
        if callable(module) and not is_generated(module):
            object.__setattr__(module, "__class__", watched(type(module)))
    with observed(lambda module, out: seen(module, out) if is_generated(module) else None):
        return model(*args, **kwargs)


def _in_linen(bound: Any, args: Any, kwargs: Any, note: Note) -> Any:
    from flax import linen

    from xgnn.spec.jax_host import observed

    def intercept(method: Any, args: Any, kwargs: Any, context: Any) -> Any:
        out = method(*args, **kwargs)
        if context.method_name == "__call__" and not is_generated(context.module):
            note(".".join(context.module.path), out)
        return out

    module, variables = bound.unbind()
    with linen.intercept_methods(intercept), observed(lambda path, out: note(".".join(path), out)):
        return module.apply(variables, *args, **kwargs)


def recorded(
    name: str, model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[list[NDArray[Any]], list[tuple[str, list[NDArray[Any]]]]]:
    """The model's outputs; and each layer's path and outputs, in the order in which they end."""
    calls = []

    def note(path: str, out: Any) -> None:
        calls.append((path, list(arrays_in(out))))

    if host_of(model) == "torch.nn":
        return list(arrays_in(_in_torch(model, tuple(args), dict(kwargs), note))), calls
    if host_of(model) is None or (host_of(model) == "flax.linen" and model.scope is None):
        raise TypeError(
            f"{name} has type {type(model).__name__}; expected a torch or NNX module, or for Linen "
            "module.bind(variables)"
        )
    run = _in_nnx if host_of(model) == "flax.nnx" else _in_linen
    args, kwargs = in_framework("jax", (tuple(args), dict(kwargs)))
    return list(arrays_in(run(model, args, kwargs, note))), calls
