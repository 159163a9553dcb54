"""Finds what a Python function refers to, such as the modules that it calls."""

import contextlib
import dis
import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

# Their global variables hold nothing of a user's.
_LIBRARIES = ("xgnn", "torch", "jax", "flax", "equinox", "jraph")
_SHORT = 32  # a longer container may be a data set, which would take too long to search

Wanted = Callable[[object], object]


class Held(NamedTuple):
    values: list[Any]
    names: set[str]  # of the attributes and the global variables that the functions read


@functools.lru_cache(1024)
def names_in(code: CodeType) -> frozenset[str]:
    inner = [names_in(x) for x in code.co_consts if isinstance(x, CodeType)]
    return frozenset(code.co_names).union(*inner)


@functools.lru_cache(1024)
def _globals_in(code: CodeType) -> frozenset[str]:
    """The names that the code loads as global variables, and not as attributes."""
    loads = [x for x in dis.get_instructions(code) if x.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    inner = [_globals_in(x) for x in code.co_consts if isinstance(x, CodeType)]
    return frozenset(x.argval for x in loads).union(*inner)


def _searched(members: Collection[object], is_wanted: Wanted) -> Iterable[object]:
    """A long container is searched to its end only if it starts with a module or a function."""
    if len(members) <= _SHORT:
        return members
    first = list(itertools.islice(members, _SHORT))
    has_code = any(isinstance(x, FunctionType) or (callable(x) and is_wanted(x)) for x in first)
    return members if has_code else first[:1]


def _members(value: object, is_wanted: Wanted) -> Iterator[object]:
    """What a callable or a container refers to, apart from global variables."""
    if isinstance(value, FunctionType):
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # a variable that is not yet set
                yield cell.cell_contents
        yield value.__defaults__, value.__kwdefaults__
    elif isinstance(value, MethodType):
        yield from (value.__self__, value.__func__)
    elif isinstance(value, functools.partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, list | tuple | dict):
        yield from _searched(value.values() if isinstance(value, dict) else value, is_wanted)
    elif not isinstance(value, type) and (callable(value) or hasattr(type(value), "runs_a_spec")):
        yield getattr(value, "__dict__", None)  # a wrapper such as `jax.jit`, or a spec's `m`


def held_by(function: object, is_wanted: Wanted) -> Held:
    """The wanted values in a function's closure, its defaults and its global variables.

    It looks into the functions that it finds, but not into the globals of imported ones.
    """
    found, seen = Held([], set()), dict[int, object]()
    waiting = list[tuple[object, object]]([(function, None)])
    while waiting:
        value, scope = waiting.pop()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if is_wanted(value):
            found.values.append(value)
            continue
        waiting += [(member, scope) for member in _members(value, is_wanted)]
        if isinstance(value, FunctionType):
            own = value.__globals__
            is_library = own.get("__name__", "").partition(".")[0] in _LIBRARIES
            if own is scope or (scope is None and not is_library):
                found.names.update(names_in(value.__code__))
                waiting += [(own[name], own) for name in _globals_in(value.__code__) if name in own]
    return found
