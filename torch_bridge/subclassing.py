"""The private names of torch's that a recorder needs, for tensors that hold no values."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import torch
from torch import Tensor
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack

from xgnn.torch_bridge.internals import in_dual_level, is_intercepted, saving_hooks

Hollow = TypeVar("Hollow", bound=Tensor)
# For each type of device, autocast's dtype, or None where it is off.
Autocast: TypeAlias = tuple[torch.dtype | None, ...]

no_torch_function: Any = torch._C._disabled_torch_function_impl
without_torch_function = torch._C.DisableTorchFunction
is_alias: Callable[[Tensor, Tensor], bool] = torch._C._is_alias_of  # type: ignore[attr-defined]
_DEVICES = ("cpu", "cuda")
_included, _excluded = (
    torch._C._dispatch_tls_local_include_set,
    torch._C._dispatch_tls_local_exclude_set,
)


def hollow(cls: type[Hollow], shape: Sequence[int], dtype: torch.dtype, like: Any) -> Hollow:
    """A tensor of this class with no memory, on the device of `like`."""
    return Tensor._make_wrapper_subclass(cls, shape, dtype=dtype, device=like.device)


def refuse_pointer(x: Tensor) -> None:
    """Makes native code raise when it asks for the memory of a hollow tensor, and not crash."""
    torch._C._set_throw_on_mutable_data_ptr(x)


def share_memory(x: Tensor, real: Tensor) -> None:
    """Gives a hollow tensor the memory of a real one, for native code that reads it directly."""
    torch._functionalize_unsafe_set(x, real)


def is_input(x: Tensor) -> bool:
    """Whether it is a leaf of autograd's graph, or a view of one."""
    return (x if x._base is None else x._base).is_leaf


def copy_on_write(x: Tensor) -> Tensor:
    """A copy that shares the memory of `x` until something writes to either."""
    try:
        return x.clone() if is_intercepted() else x._lazy_clone()
    except RuntimeError:  # memory that torch did not allocate
        return x.clone()


def for_reading(x: Tensor) -> Tensor:
    """A view of a `copy_on_write` tensor that a kernel can read without causing the copy.

    It is valid while `x` lives. DLPack asks for a writable pointer, which would cause the copy. In
    torch 2.11 Python has no read-only pointer, so the copy is made.
    """
    is_shared = torch._C._is_cow_tensor(x) and x.is_contiguous()  # type: ignore[attr-defined]
    if not (is_shared and hasattr(x, "const_data_ptr")):
        return x
    memory = torch._C._construct_storage_from_data_pointer(x.const_data_ptr(), x.device, x.nbytes)
    return x.new_empty(0).set_(memory, 0, x.shape, x.stride())


def version_if_any(x: Tensor) -> int | None:
    """The count of the tensor's changes in place; or None, since inference tensors have none."""
    return None if x.is_inference() else x._version


def is_batched(x: Tensor) -> bool:
    """Whether it is a batch of cotangents, as `autograd.grad(is_grads_batched=True)` makes."""
    return torch._C._functorch.is_legacy_batchedtensor(x)


def over_batch(
    function: Callable[[list[Tensor]], Sequence[Tensor]], arrays: Sequence[Tensor]
) -> list[Tensor]:
    """The function of each member of such a batch, as a batch."""
    first = next(filter(is_batched, arrays))
    # A tensor that lacks a level of nesting gets an axis of the given length for it.
    sizes = ((level, len(torch._remove_batch_dim(first, level, 0, 0))) for level in range(1, 64))
    level, size = next((level, size) for level, size in sizes if size)
    whole = [torch._remove_batch_dim(x, level, size, 0) for x in arrays]
    results = [function([x[member] for x in whole]) for member in range(size)]
    return [torch._add_batch_dim(torch.stack(x), 0, level) for x in zip(*results, strict=True)]


def matmul_precisions() -> tuple[str, str]:
    return torch.backends.cuda.matmul.fp32_precision, torch.backends.mkldnn.matmul.fp32_precision  # type: ignore[attr-defined]


def autocast_state() -> Autocast:
    return tuple(
        [torch.get_autocast_dtype(d) if torch.is_autocast_enabled(d) else None for d in _DEVICES]
    )


@contextlib.contextmanager
def autocast_as(state: Autocast) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for device, wanted, now in zip(_DEVICES, state, autocast_state(), strict=True):
            if wanted != now:
                stack.enter_context(torch.autocast(device, wanted, wanted is not None))
        yield


def nothing_saved() -> contextlib.AbstractContextManager[object]:
    """Hides what autograd saves from the hooks that are set, such as a checkpoint's."""
    if saving_hooks() is None:
        return contextlib.nullcontext()
    return torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda x: x)


class ThreadState:
    """The state of autograd and of the dispatcher at the time that this object was made."""

    def __init__(self) -> None:
        self._keys = _included(), _excluded()
        self._is_inference = torch.is_inference_mode_enabled()
        self.records, self._hooks = torch.is_grad_enabled(), saving_hooks()

    def is_current(self) -> bool:
        """Whether an operation would be differentiated now as it would have been then."""
        is_same = torch.is_grad_enabled() == self.records and saving_hooks() == self._hooks
        return is_same and _included() == self._keys[0] and not in_dual_level()

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch._C.DisableTorchFunctionSubclass())
            if torch._C._functorch.peek_interpreter_stack() is not None:
                stack.enter_context(temporarily_clear_interpreter_stack())
            if torch.is_inference_mode_enabled() != self._is_inference:
                stack.enter_context(torch.inference_mode(self._is_inference))
            stack.enter_context(torch._C._ForceDispatchKeyGuard(*self._keys))
            stack.enter_context(torch.set_grad_enabled(self.records))
            if saving_hooks() != self._hooks:
                hooks = self._hooks or (Tensor.detach, lambda x: x)
                stack.enter_context(torch.autograd.graph.saved_tensors_hooks(*hooks))
            yield
