"""The private names of torch's that the operators use. The tests check them by value.

The public routes fall short: `register_autograd` makes `torch.func.jvp` silently return zeros, and
a bare `autograd.Function` breaks `torch.compile` and saved traces.
"""

import contextlib
import functools
import inspect
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar, cast

import torch
from torch import Tensor
from torch._functorch.pyfunctorch import temporarily_clear_interpreter_stack
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import PythonKeyTracer
from torch.nn.modules import module as _modules
from torch.utils import _pytree

from xgnn.core.record import Data, trees

Function = TypeVar("Function", bound=Callable[..., object])
# It takes an op's operands and options, and gives a tensor or a tuple of them.
Kernel: TypeAlias = Callable[..., Any]
KeySet: TypeAlias = "torch._C.DispatchKeySet"  # the dispatcher's keys for a call

# An autograd.Function that acts on one level of torch.func, as the dispatcher's own formulas do.
SingleLevelFunction: Any = torch.autograd.function._SingleLevelFunction
allow_single_level_functions = enable_single_level_autograd_function
transforms_active = torch._C._are_functorch_transforms_active
_MODULE_CALL = torch.nn.Module._wrapped_call_impl
_BACKENDS = (torch._C.DispatchKey.CPU, torch._C.DispatchKey.CUDA)
_HAS_EXPORT_FLAG = hasattr(torch.compiler, "_is_exporting_flag")  # not from torch 2.16 on
assert_on_device = torch._assert_async
jit_trace = torch._C._get_tracing_state  # None unless `torch.jit.is_tracing()`, and much quicker


_Key = torch._C.DispatchKey
_thread_keys, _keys_of = torch._C._dispatch_tls_local_include_set, torch._C._dispatch_keys


def _bits(*keys: torch._C.DispatchKey) -> int:
    return functools.reduce(operator.or_, [torch._C.DispatchKeySet(key).raw_repr() for key in keys])


# Every tracer, transform and dispatch mode adds a key to the thread's set.
_BEYOND_IDLE = ~_bits(_Key.BackendSelect, _Key.ADInplaceOrView)
_BEYOND_PLAIN = ~_bits(
    *_BACKENDS,
    *(_Key.AutogradCPU, _Key.AutogradCUDA, _Key.AutocastCPU, _Key.AutocastCUDA),
    _Key.ADInplaceOrView,
)


def is_intercepted() -> bool:
    """Whether a tracer, a transform or a dispatch mode sees the ops, so values may be unknown."""
    return torch.compiler.is_compiling() or bool(_thread_keys().raw_repr() & _BEYOND_IDLE)


def is_unwatched() -> bool:
    """Whether ops just run, with no tracer, transform, mode or profiler to see them."""
    return not (
        is_intercepted()
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._autograd._profiler_enabled()
        or in_dual_level()
    )


def runs_at_once() -> bool:
    """As `is_unwatched`, but the mode that records a message may be on: it changes no value."""
    if is_unwatched():
        return True
    if is_intercepted() or torch._C._autograd._profiler_enabled() or in_dual_level():
        return False
    modes = torch.overrides._get_current_function_mode_stack()
    return all(getattr(mode, "changes_no_value", False) for mode in modes)


def saving_hooks() -> Any:
    """The innermost pair of hooks on the tensors that autograd saves, or None."""
    return torch._C._autograd._top_saved_tensors_default_hooks(False)


def may_be_replayed() -> bool:
    """Whether hooks take the saved tensors, as in both runs of a function under `checkpoint`.

    Each run must save the same tensors, though a mode or a profiler may watch only one of them.
    """
    return saving_hooks() is not None


def is_recording() -> bool:
    """Whether a tracer or a transform is running the model."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing() or transforms_active()


def is_exporting() -> bool:
    """`torch.compiler.is_exporting`, which Dynamo in torch 2.11 takes to be always true."""
    return torch.compiler._is_exporting_flag if _HAS_EXPORT_FLAG else torch.compiler.is_exporting()


def is_exporting_to_onnx() -> bool:
    """torch's own test, which Dynamo takes to be always false, together with its flag."""
    flags = sys.modules.get("torch.onnx._internal.exporter._flags")
    return (flags is not None and flags._is_onnx_exporting) or torch.onnx.is_in_onnx_export()


@functools.cache
def clamp_keeps_ties() -> bool:
    """Whether a value at `clamp`'s limit has its whole gradient. In torch 2.16 it has none."""

    def probe() -> bool:
        node: Any = torch.ones(1, device="cpu", requires_grad=True).clamp(min=1).grad_fn
        return bool(node(torch.ones(1, device="cpu")) == 1)

    with ThreadPoolExecutor(1) as thread:  # on which no mode or transform is active
        return thread.submit(probe).result()


def symbolic_tracer() -> Any:
    """The tracer of a `torch.fx.symbolic_trace` in progress, from its wrapper of module calls."""
    if torch.compiler.is_compiling() or not hasattr(torch.nn.Module.__call__, "__wrapped__"):
        return None
    found = inspect.getclosurevars(torch.nn.Module.__call__).nonlocals.get("self")
    # make_fx has a tracer too, but runs each module on tensors.
    is_symbolic = isinstance(found, torch.fx.Tracer) and not isinstance(found, PythonKeyTracer)
    return found if is_symbolic else None


def is_plain(x: Tensor) -> bool:
    """Whether CPU or CUDA memory holds its values: it is no wrapper, sparse matrix or lazy view."""
    return not _keys_of(x).raw_repr() & _BEYOND_PLAIN


def current_stream(gpu: int) -> int:
    """The stream's handle, without the Python object that `torch.cuda.current_stream` makes."""
    return torch._C._cuda_getCurrentRawStream(gpu)


def version(x: Tensor) -> int:
    """The count of the tensor's changes in place."""
    return x._version


def version_counter(x: Tensor) -> Tensor:
    """A tensor whose `version` follows that of `x`, without keeping the memory of `x` alive."""
    counter = x.detach()
    counter.data = x.new_empty(0)
    return counter


def has_tangent(tensors: Sequence[Tensor]) -> bool:
    return any(torch._unpack_dual(x, 0).tangent is not None for x in tensors)


def in_dual_level() -> bool:
    return forward_ad._current_level >= 0


def is_transformed() -> bool:
    """Whether a transform of `torch.func`, or forward mode, is on."""
    return transforms_active() or in_dual_level()


def primal(x: Tensor | None) -> Tensor | None:
    """The tensor without its tangent at the current level."""
    return None if x is None else torch._unpack_dual(x, 0).primal


def forward_mode_recording() -> contextlib.AbstractContextManager[None]:
    return forward_ad._set_fwd_grad_enabled(True)


def below_autograd(
    op: torch._ops.OpOverload, kernel: Kernel, keyset: KeySet, values: Sequence[object]
) -> Any:
    """Redispatches, or calls `kernel` if the dispatcher has nothing else left to do."""
    rest = keyset & torch._C._after_autograd_keyset
    with torch._C._AutoDispatchBelowAutograd():
        if rest.highestPriorityTypeId() in _BACKENDS and not transforms_active():
            return kernel(*values)
        return op.redispatch(rest, *values)


@contextlib.contextmanager
def outer_levels_recording() -> Iterator[None]:
    """Undoes what `Function.forward` turns off. Without it, nested transforms see constants."""
    with torch.enable_grad(), forward_mode_recording():
        yield


def outside_transforms(x: Tensor) -> contextlib.AbstractContextManager[object]:
    """If no transform of `torch.func` follows `x`, ops in this context run as if none were active.

    A transform wraps each tensor that an op reads, and cannot wrap a CSR or CSC matrix.
    """
    if transforms_active() and not torch._C._functorch.is_functorch_wrapped_tensor(x):
        return temporarily_clear_interpreter_stack()
    return contextlib.nullcontext()


def hidden_from_dynamo(function: Function) -> Function:
    return cast(Function, torch._disable_dynamo(function))


def unrecorded_shape(x: Tensor) -> tuple[int, ...]:
    """The shape as integers under `torch.jit.trace`, where it is otherwise made of tensors."""
    state = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)  # type: ignore[attr-defined]
    try:
        return tuple(x.shape)
    finally:
        torch._C._set_tracing_state(state)  # type: ignore[attr-defined]


def has_hooks(module: torch.nn.Module) -> bool:
    """Whether the module has a hook of its own, or a hook is set for every module."""
    own = module._forward_hooks or module._forward_pre_hooks
    own = own or module._backward_hooks or module._backward_pre_hooks
    every = _modules._global_forward_hooks or _modules._global_forward_pre_hooks
    every = every or _modules._global_backward_hooks or _modules._global_backward_pre_hooks
    return bool(own or every)


def is_bare_call(module: torch.nn.Module) -> bool:
    """Whether calling the module is only calling its `forward`, which no hook or tracer notes."""
    if torch.compiler.is_dynamo_compiling() or jit_trace() or module._compiled_call_impl:
        return False
    return torch.nn.Module.__call__ is _MODULE_CALL and not has_hooks(module)  # fx replaces that


def name_for_export(namedtuple: type, name: str) -> None:
    _pytree._register_namedtuple(namedtuple, serialized_type_name=name)


def register_record() -> None:
    def with_keys(data: Data) -> Any:
        arrays, static = trees.flatten(data)
        keys = [_pytree.GetAttrKey(name) for name, value in static if value is None]
        return list(zip(keys, arrays, strict=True)), static

    _pytree.register_pytree_node(
        Data,
        trees.flatten,
        lambda arrays, static: trees.unflatten(static, arrays),
        serialized_type_name="xgnn.Data",
        to_dumpable_context=list,
        from_dumpable_context=lambda static: tuple(map(tuple, static)),
        flatten_with_keys_fn=with_keys,
    )


def stored_entries(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """The indices and values of a COO tensor as they are, duplicates included."""
    return matrix._indices(), matrix._values()
