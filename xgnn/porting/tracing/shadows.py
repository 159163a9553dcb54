"""Stand-ins for the built-in functions that would turn a size into a constant.

Python makes `int(batch.max())` and `len(x)` give a true `int`. So while a model is traced, its
modules find these under the same names. On anything but tensors and sizes they are the built-ins.
"""

import contextlib
import dis
import functools
from collections.abc import Callable, Iterable, Iterator
from types import CodeType
from typing import Any

import numpy as np
import torch
from torch import SymFloat, SymInt, Tensor

from xgnn.porting.arguments import is_record
from xgnn.porting.tracing.lines import Refusal, lines_of


def number_in(x: Tensor) -> Any:
    """`x.item()`. A float stays a tensor, which works in most places where a number does."""
    return x.detach().reshape(()) if x.is_floating_point() else x.item()


def _int(*args: Any, **kwargs: Any) -> Any:
    if args and isinstance(x := args[0], Tensor):
        return x.long().item()
    if args and isinstance(args[0], SymInt | SymFloat):
        return torch.sym_int(args[0])
    return int(*args, **kwargs)


def _float(x: Any = 0.0) -> Any:
    if isinstance(x, Tensor):
        return number_in(x if x.is_floating_point() else x.to(torch.get_default_dtype()))
    return torch.sym_float(x) if isinstance(x, SymInt | SymFloat) else float(x)


def _len(x: Any) -> Any:
    """The length of a `Batch` is a size too."""
    if isinstance(x, Tensor) and x.ndim:
        return x.shape[0]
    return x.__len__() if is_record(x) and hasattr(x, "__len__") else len(x)


class _Converting(type):
    """The metaclass of the stand-ins for `int` and `float`, whose call runs `convert`."""

    convert: Callable[..., Any]

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.convert(*args, **kwargs)

    def __instancecheck__(cls, value: object) -> bool:
        return _isinstance(value, cls.__mro__[1])

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.__mro__[1]

    def __hash__(cls) -> int:
        return hash(cls.__mro__[1])


def _class(base: type, convert: Callable[..., Any]) -> type:
    # NumPy takes whatever has a `dtype` as one.
    members = {"convert": staticmethod(convert), "dtype": np.dtype(base)}
    return _Converting(base.__name__, (base,), members)


def _isinstance(value: object, classes: Any) -> bool:
    like = 0 if isinstance(value, SymInt) else 0.0 if isinstance(value, SymFloat) else value
    return isinstance(like, classes)


def _extreme(plain: Callable[..., Any], symbolic: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(*args: Any, **kwargs: Any) -> Any:
        values = args[0] if len(args) == 1 else args
        are_numbers = isinstance(values, tuple | list) and all(
            _isinstance(x, int | float) for x in values
        )
        if kwargs or not are_numbers or not any(isinstance(x, SymInt | SymFloat) for x in values):
            return plain(*args, **kwargs)
        return functools.reduce(symbolic, values)

    return extreme


SHADOWS: dict[str, Any] = {
    "int": _class(int, _int),
    "float": _class(float, _float),
    "len": _len,
    "isinstance": _isinstance,
    "max": _extreme(max, torch.sym_max),
    "min": _extreme(min, torch.sym_min),
}


@functools.lru_cache(maxsize=4096)
def called_in(code: CodeType) -> set[str]:
    """The shadowed built-ins that this code calls. Those that it only names are left out."""
    loads = [x for x in dis.get_instructions(code) if x.opname == "LOAD_GLOBAL"]
    return {x.argval for x in loads if x.argval in SHADOWS and "NULL" in x.argrepr}


@contextlib.contextmanager
def shadowed(uses: Iterable[tuple[dict[str, Any], str]]) -> Iterator[None]:
    """Puts a stand-in in each of these globals, unless the module defines that name itself."""
    with contextlib.ExitStack() as stack:
        for scope, name in uses:
            if name not in scope:
                scope[name] = SHADOWS[name]
                stack.callback(scope.pop, name)
        try:
            yield
        except TypeError as error:
            if _Converting.__name__ not in str(error):
                raise
            problem = "it gives torch `int` or `float` as a dtype, in a file that also calls that"
            raise Refusal(problem, "Write torch.long or torch.double.", lines_of(error)) from None
