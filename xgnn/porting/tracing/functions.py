"""What a trace must see of torch's Python functions, above the dispatcher."""

from collections.abc import Callable
from types import EllipsisType
from typing import Any

import torch
from torch import SymInt, Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from xgnn.porting.program import leaves
from xgnn.porting.tracing import internals
from xgnn.porting.tracing.lines import Refusal
from xgnn.porting.tracing.recorder import Recorder
from xgnn.porting.tracing.shadows import number_in
from xgnn.porting.tracing.symbols import SYMBOLIC


def _to_list(x: Tensor) -> Any:
    return [_to_list(row) for row in x.unbind()] if x.ndim else number_in(x)


def _to_numpy(*_: object, **__: object) -> None:
    raise Refusal(
        "it turns a tensor into a NumPy array",
        "Write that step in torch, or run it outside the model and pass the result in.",
    )


def _of_sizes(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def tensor(data: Any, *args: Any, **kwargs: Any) -> Tensor:
        members = [] if isinstance(data, Tensor) else leaves(data)
        if not any(isinstance(x, (Tensor, *SYMBOLIC)) for x in members):
            return make(data, *args, **kwargs)
        found: Tensor = internals.tensor_of_sizes(data, **kwargs)
        return found.detach()

    return tensor


def _batch_norm(x: Tensor, mean: Any, variance: Any, **options: Any) -> Tensor:
    """With `momentum=None` the module reads the share of this batch from its counter."""
    if not isinstance(share := options.get("momentum"), Tensor):
        return functional.batch_norm(x, mean, variance, **options)
    own = torch.zeros_like(mean), torch.zeros_like(variance)
    options["momentum"] = 1.0
    out = functional.batch_norm(x, *own, **options)
    for running, new in zip((mean, variance), own, strict=True):
        running.copy_(running + share * (new.detach() - running))
    return out


def _take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`torch.take_along_dim` for symbolic sizes, which torch's own cannot take."""
    if dim is None:
        return input.flatten()[indices.flatten()]
    x, indices = input.movedim(dim, 0), indices.movedim(dim, 0)
    others = torch.broadcast_shapes(x.shape[1:], indices.shape[1:])
    indices = torch.where(indices < 0, indices + x.shape[0], indices)
    return x.expand(-1, *others).gather(0, indices.expand(-1, *others)).movedim(0, dim)


def _with_sizes(key: Any) -> Any:
    """An index whose slices have symbols for tensor bounds, which torch would make constants."""
    if isinstance(key, slice):
        bounds = key.start, key.stop, key.step
        return slice(*[x.item() if isinstance(x, Tensor) else x for x in bounds])
    return tuple(map(_with_sizes, key)) if isinstance(key, tuple) else key


def _set(x: Tensor, key: Any, value: Any) -> None:
    """`x[key] = value`. torch's own drops a first axis of length 1, and so fixes that length."""
    parts = _with_sizes(key if isinstance(key, tuple) else (key,))
    are_tensors = [isinstance(part, Tensor) and part.ndim > 0 for part in parts]
    is_basic = all(isinstance(part, slice | int | SymInt | EllipsisType | None) for part in parts)
    if isinstance(value, Tensor) and all(are_tensors) and parts:
        x.index_put_(parts, value)
    elif isinstance(value, Tensor) and is_basic and value.ndim <= (view := x[parts]).ndim:
        view.copy_(value)
    else:
        x[parts] = value


_REPLACED: dict[Any, Callable[..., Any]] = {
    Tensor.__getitem__: lambda x, key: x[_with_sizes(key)],
    Tensor.__setitem__: _set,
    Tensor.item: number_in,
    Tensor.tolist: _to_list,
    Tensor.numpy: _to_numpy,
    Tensor.__array__: _to_numpy,
    Tensor.__repr__: lambda x, **_: f"tensor(..., size={tuple(x.shape)})",
    Tensor.__format__: lambda x, _: "...",
    torch.tensor: _of_sizes(torch.tensor),
    torch.as_tensor: _of_sizes(torch.as_tensor),
    functional.batch_norm: _batch_norm,
    **dict.fromkeys((torch.take_along_dim, Tensor.take_along_dim), _take_along_dim),
}
_DETACHES = Tensor.detach, Tensor.detach_, torch.detach, Tensor.data.__get__  # type: ignore[attr-defined]


class Functions(TorchFunctionMode):
    """Replaces the functions that a trace cannot follow, and tells the recorder of `detach`.

    If the model `differentiates`, autograd detaches what it saves, which must stop no gradient.
    """

    def __init__(self, rec: Recorder, differentiates: bool) -> None:
        super().__init__()
        self.rec, self.differentiates = rec, differentiates

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        is_detach = func in _DETACHES or func is Tensor.item
        self.rec.detaches = is_detach or not self.differentiates
        self.rec.has_gradient = kwargs.get("create_graph", torch.is_grad_enabled())
        if func == Tensor.data.__get__:  # type: ignore[attr-defined]
            func = Tensor.detach
        return _REPLACED.get(func, func)(*args, **kwargs)
