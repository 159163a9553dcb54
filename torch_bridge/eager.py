"""Shortcuts that are sound only while nothing watches torch's ops."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from xgnn.core.recent import Recent
from xgnn.torch_bridge import internals
from xgnn.torch_bridge.launch import is_capturing, stream_of

T = TypeVar("T")

# By the id of the first source: the entries, and the reference that drops them with it.
_remembered: dict[int, tuple[dict[Hashable, Any], object]] = {}
_recent = Recent()


def _entries_of(source: Tensor) -> dict[Hashable, Any]:
    if (found := _remembered.get(key := id(source))) is None:
        found = _remembered[key] = {}, weakref.ref(source, lambda _: _remembered.pop(key, None))
    return found[0]


def remembered(sources: Sequence[Tensor | None], label: Hashable, compute: Callable[[], T]) -> T:
    if not internals.runs_at_once() or torch.is_inference_mode_enabled():
        return compute()
    # A tensor has one plain weak reference for as long as it lives, which stands for it here. With
    # the tensors themselves, two entries could keep each other's sources alive.
    tensors, references, state = [], [], []
    for x in sources:
        if x is not None:
            if type(x) is not Tensor or x.requires_grad or x.is_inference():
                return compute()
            tensors.append(x)
            references.append(weakref.ref(x))
            state.append((id(references[-1]), internals.version(x)))
    first = tensors[0]
    if first.is_cuda and is_capturing(first.device.index):
        return compute()  # a replay may read other values
    entries, label = _entries_of(first), (label, first.is_cuda and stream_of(first.device.index))
    if (entry := entries.get(label)) is None or entry[0] != state:
        entry = entries[label] = state, compute(), references
    result: T = entry[1]
    return result


def shared(
    source: object, label: Hashable, compute: Callable[[], T], fits: Callable[[T], bool]
) -> T:
    """`fits` reads the values, since torch counts no write through `.data`, NumPy or DLPack."""
    if internals.is_intercepted() or not isinstance(source, Tensor) or source.is_meta:
        return compute()
    gpu = source.device.index if source.is_cuda else None
    if gpu is not None and is_capturing(gpu):
        return compute()
    # A tensor from inference mode cannot be saved for a backward pass.
    label = label, torch.is_inference_mode_enabled(), gpu is not None and stream_of(gpu)
    found: T | None = _recent.get(source, label)
    if found is None or not fits(found):
        _recent.put(source, label, found := compute())
    return found
