"""Shortcuts that are sound only while nothing watches torch's ops."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary, WeakIdRef

from xgnn.primitives import Primitive
from xgnn.torch_bridge import internals
from xgnn.torch_bridge.launch import is_capturing, stream_of

_ORDINARY = (Tensor, torch.nn.Parameter, type(None))
_remembered = WeakIdKeyDictionary()


def needs_only_a_kernel(call: Primitive) -> bool:
    """Whether the dispatcher would do nothing but launch it.

    A CPU kernel leaves the caches cold, and a trip through the dispatcher then takes 0.2 ms.
    """
    if not internals.is_unwatched() or any(type(x) not in _ORDINARY for x in call.operands()):
        return False
    arrays = [x for name in call.array_fields if (x := getattr(call, name)) is not None]
    if torch.is_grad_enabled() and any(x.requires_grad for x in arrays):
        return False
    return bool(arrays) and all(map(internals.is_plain_cpu, arrays))


def remembered(sources: Sequence[Any], label: Hashable, compute: Callable[[], Any]) -> Any:
    if not internals.is_unwatched():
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
    return entry[1]
