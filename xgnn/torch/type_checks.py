"""Lets a `forward` under `to_hetero` ask `isinstance` of its children and its values.

A child is then a set of copies, and a value a `ByType`, so such a branch would silently go the
other way. No class can answer for them: torch's C++ would take a `ByType` that did for a real
tensor. So a method that asks is given globals in which `isinstance` and `torch.is_tensor` look
inside.
"""

import functools
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

import torch

from xgnn.core.by_type import ByType
from xgnn.spec.levels import Probe, Recorder
from xgnn.torch.habits import Copies

_ASKING = {"isinstance", "is_tensor"}


def _isinstance(value: Any, kinds: Any) -> bool:
    if isinstance(value, Probe | Recorder):
        value = torch.empty(0) if isinstance(value, Probe) else value._part
    elif isinstance(value, ByType | Copies):
        members = value.members if isinstance(value, ByType) else value._modules
        value = next(iter(members.values()), None)
    return isinstance(value, kinds)


class _Torch:
    def is_tensor(self, value: object) -> bool:
        return _isinstance(value, torch.Tensor)

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)


def _asked(code: CodeType) -> set[str]:
    inner = [_asked(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return _ASKING.intersection(code.co_names).union(*inner)


def asks(method: object) -> bool:
    """Whether the method calls `isinstance` or `is_tensor`."""
    return isinstance(method, FunctionType) and bool(_asked(method.__code__))


def looking_inside(method: Any) -> Callable[..., Any]:
    """The method, with an `isinstance` and an `is_tensor` that look inside values by type."""
    if not asks(method):
        return method  # type: ignore[no-any-return]
    own: dict[str, object] = {"isinstance": _isinstance}
    if "is_tensor" in _asked(method.__code__):
        twins = {id(torch): _Torch(), id(torch.is_tensor): _Torch().is_tensor}
        own |= {name: twins[id(x)] for name, x in method.__globals__.items() if id(x) in twins}

    def made() -> FunctionType:
        scope = method.__globals__ | own
        del scope["__name__"]  # by which `torch.compile` would find the module's own
        function = FunctionType(
            method.__code__, scope, None, method.__defaults__, method.__closure__
        )
        function.__kwdefaults__ = method.__kwdefaults__
        return function

    first = made()

    @functools.wraps(method)
    def call(*args: object, **kwargs: object) -> Any:
        # Eagerly it is made anew, since a global may have been set since.
        return (first if torch.compiler.is_compiling() else made())(*args, **kwargs)

    return call
