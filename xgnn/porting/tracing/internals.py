"""The private names of torch's that tracing uses. `torch.export` is built on the same ones.

It is not used itself, since it fixes `int(tensor)`, has no way to follow the example through a
branch, drops `detach`, and takes several times as long.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, _refs
from torch._decomp import decomposition_table as decomposition_table
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import ConstantSource as ConstantSource
from torch._subclasses.fake_tensor import FakeTensor as FakeTensor, FakeTensorMode as FakeTensorMode
from torch.fx.experimental import _config
from torch.utils._python_dispatch import (
    TorchDispatchMode as TorchDispatchMode,
    _disable_current_modes,
)
from torch.utils._sympy.value_ranges import ValueRanges as ValueRanges, bound_sympy as bound_sympy

check: Callable[[Any], None] = torch._check
tensor_of_sizes: Callable[..., Tensor] = _refs.tensor
Op = torch._ops.OpOverload


@contextlib.contextmanager
def symbolic(is_general: bool) -> Iterator[None]:
    """With `is_general`, no size is taken for 0 or 1 because it is so in the example."""
    with enable_python_dispatcher(), _config.patch(backed_size_oblivious=is_general):  # type: ignore[attr-defined]
        yield


@contextlib.contextmanager
def functional() -> Iterator[None]:
    """Inside it, a dispatch mode sees a write in place as a new tensor."""
    torch._enable_functionalization(reapply_views=True)
    try:
        yield
    finally:
        torch._disable_functionalization()


def unrecorded() -> contextlib.AbstractContextManager[object]:
    return _disable_current_modes()


def writable(x: Tensor) -> Tensor:
    wrapped: Tensor = torch._to_functional_tensor(x)
    return wrapped


def latest(x: Tensor) -> Tensor:
    """What a `writable` tensor holds, after all writes to it and to its views."""
    if not torch._is_functional_tensor(x):
        return x
    torch._sync(x)
    inner: Tensor = torch._from_functional_tensor(x)
    return inner


def is_composite(op: Op) -> bool:
    """Whether torch defines the op by other ops, and so gives it their derivatives."""
    return bool(op._can_decompose())


def named_arguments(op: Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """All arguments of a call by name, in the schema's order. `self` and `input` are named `x`."""
    named = {}
    for place, argument in enumerate(op._schema.arguments):
        value = args[place] if place < len(args) else kwargs.get(argument.name, ...)
        name = "x" if argument.name in ("self", "input") else argument.name
        named[name] = argument.default_value if value is ... else value
    return named
