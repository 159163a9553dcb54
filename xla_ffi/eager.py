"""Keeps what an eager call computed from an array, which stays right since no array changes."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from jax import Array

from xgnn.core.recent import Recent
from xgnn.xla_ffi.primitives import is_concrete

T = TypeVar("T")
_passed: dict[Hashable, tuple[Any, list[object]]] = {}
_recent = Recent()


def remembered(sources: Sequence[Array | None], label: Hashable, compute: Callable[[], T]) -> T:
    return compute()  # under jit, XLA merges equal calls


def checked_once(sources: Sequence[Array | None], label: Hashable, check: Callable[[], T]) -> T:
    if not all(isinstance(x, Array) for x in sources) or not is_concrete(sources):
        return check()
    key = (*map(id, sources), label)  # an array never changes, and its entry dies with it
    if key in _passed:
        result: T = _passed[key][0]
        return result
    result = check()
    if is_concrete(result):
        _passed[key] = result, [weakref.ref(x, lambda _: _passed.pop(key, None)) for x in sources]
    return result


def shared(
    source: object, label: Hashable, compute: Callable[[], T], fits: Callable[[T], bool]
) -> T:
    if not isinstance(source, Array) or not is_concrete(source):
        return compute()  # under jit, XLA merges equal calls
    found: T = _recent.get(source, label)
    if found is None and is_concrete(found := compute()):
        _recent.put(source, label, found)
    return found
