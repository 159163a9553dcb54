"""Shortcuts that are sound only while nothing watches torch's ops."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary, WeakIdRef

from xgnn.core.recent import Recent
from xgnn.torch_bridge import internals
from xgnn.torch_bridge.launch import is_capturing, stream_of

T = TypeVar("T")

_remembered = WeakIdKeyDictionary()
_recent = Recent()


def remembered(sources: Sequence[Tensor | None], label: Hashable, compute: Callable[[], T]) -> T:
    """`compute()`, or its earlier result for these tensors if none has changed in place since."""
    if not internals.runs_at_once() or torch.is_inference_mode_enabled():
        return compute()
    tensors = [x for x in sources if x is not None]
    if any(type(x) is not Tensor or x.requires_grad or x.is_inference() for x in tensors):
        return compute()
    first = tensors[0]
    if first.is_cuda and is_capturing(first.device.index):
        return compute()  # a replay may read other values
    # Weak, or two entries could keep each other's sources alive.
    state = [(WeakIdRef(x), internals.version(x)) for x in tensors]
    label = label, first.is_cuda and stream_of(first.device.index)
    entries = _remembered.setdefault(first, {})
    entry = entries.get(label)
    if entry is None or entry[0] != state:
        entry = entries[label] = state, compute()
    result: T = entry[1]
    return result


def shared(
    source: object, label: Hashable, compute: Callable[[], T], fits: Callable[[T], bool]
) -> T:
    """`compute()`, or its earlier result for this tensor if that still `fits`.

    `fits` compares the values, since torch counts no write through `.data`, NumPy or DLPack.
    """
    if internals.is_intercepted() or not isinstance(source, Tensor) or source.is_meta:
        return compute()
    if source.is_cuda and is_capturing(source.device.index):
        return compute()
    return cached(source, source, label, compute, fits)


def cached(
    owner: object,
    like: Tensor,
    label: Hashable,
    compute: Callable[[], T],
    fits: Callable[[T], bool],
) -> T:
    """`compute()` on the device of `like`, or an earlier result that fits, while `owner` lives."""
    # A tensor from inference mode cannot be saved for a backward pass.
    label = label, torch.is_inference_mode_enabled(), like.is_cuda and stream_of(like.device.index)
    found: T | None = _recent.get(owner, label)
    if found is None or not fits(found):
        _recent.put(owner, label, found := compute())
    return found
