"""The `Namespace` of torch tensors. Importing it registers the ops."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_false, statically_known_true

from xgnn.core.arrays import Size
from xgnn.core.namespace import lift
from xgnn.core.primitives import Primitive
from xgnn.torch_bridge import _bridge, inlining, internals, library
from xgnn.torch_bridge.attention import fused_attention as fused_attention, map_blocks as map_blocks
from xgnn.torch_bridge.eager import remembered as remembered, shared as shared
from xgnn.torch_bridge.exchange import all_sum as all_sum, all_to_all as all_to_all
from xgnn.torch_bridge.launch import dtype_of, has_cpu_kernels, launch, may_wait, name_of
from xgnn.torch_bridge.sparse import (
    is_sparse as is_sparse,
    sparse as sparse,
    sparse_like as sparse_like,
    sparse_parts as sparse_parts,
    with_values as with_values,
)

_xp: Any = sys.modules[__name__]
State = TypeVar("State", bound=tuple[object, ...])
_DTYPE_NAMES = {x: name_of(x) for x in vars(torch).values() if isinstance(x, torch.dtype)}
_PLAIN, _DENSE, _WIDE = (Tensor, torch.nn.Parameter), torch.strided, (torch.float32, torch.float64)

amax = torch.amax
amin = torch.amin
broadcast_to = torch.broadcast_to
ceil = torch.ceil
checked_once = remembered
concatenate = torch.cat
default_float = torch.get_default_dtype
einsum = torch.einsum
equal = torch.equal
exp = torch.exp
floor = torch.floor
isfinite = torch.isfinite
linear = F.linear
log = torch.log
log_softmax = torch.log_softmax
promote_types = torch.promote_types
softmax = torch.softmax
sqrt = torch.sqrt
stack = torch.stack
where = torch.where


def run(call: Primitive) -> Any:
    operands = call.operands()
    if call.is_variadic and not inlining.is_on():
        # Without the dispatcher, only a copy resolves a lazy view, such as a negation.
        plain = [x if x is None or internals.is_plain(x) else x.clone() for x in operands]
        return launch(_xp, call, plain)
    # A trip through the dispatcher takes longer than a small kernel on a GPU, and 0.2 ms after a
    # CPU kernel has left the caches cold.
    if internals.is_unwatched():
        needs_gradient = _bridge.needs_gradient(operands, len(operands) - len(call.array_fields))
        if needs_gradient and torch.is_grad_enabled():
            return library.with_autograd[call.name](call, operands)
        if needs_gradient is not None:
            return launch(_xp, call, operands)
    if inlining.is_on():
        return call.portable(_xp)
    return getattr(torch.ops.xgnn, call.name).default(*operands, *call.options())


def raises_at_once(x: Tensor) -> bool:
    return internals.runs_at_once() and has_cpu_kernels(x.device)


def can_read(x: Tensor) -> bool:
    return not (internals.is_intercepted() or x.is_meta) and may_wait(x.device)


def asarray(value: object, like: Tensor | None = None) -> Tensor:
    if type(value) is Tensor:
        return value
    if isinstance(value, Tensor):
        # PyG's Index and EdgeIndex wrap the tensor that holds the data.
        plain: Tensor = value.as_tensor() if hasattr(type(value), "as_tensor") else value  # type: ignore[attr-defined]
        return plain
    if not torch.compiler.is_compiling():
        value = np.require(value, requirements=["C", "W"])
    return torch.as_tensor(value, device=None if like is None else like.device)


def shape(x: Tensor) -> tuple[Size, ...]:
    return internals.unrecorded_shape(x) if internals.jit_trace() else tuple(x.shape)


def known_size(x: Tensor) -> int:
    size = None if torch.compiler.is_compiling() else x.numel()
    return size if type(size) is int else 0


def differ(a: Size, b: Size) -> bool:
    return guard_or_false(a != b)


def coincide(a: Size, b: Size) -> bool:
    return statically_known_true(a == b)


def rows(like: Tensor, count: Size) -> Tensor:
    # `torch.compile` merges equal sorts only if their sizes are merged, which no `empty` is.
    make = like.new_zeros if torch.compiler.is_compiling() else like.new_empty
    return make((count, 0), dtype=torch.int32)


def extent(index: Tensor, argument: str) -> Size:
    if inlining.is_on():
        return inlining.extent(index)
    size: Size = torch.ops.xgnn.extent.default(index).shape[0]
    return size


def has_fixed_shapes(mask: Tensor) -> bool:
    return False


def is_autocast(x: Tensor) -> bool:
    return not x.is_meta and torch.is_autocast_enabled("cpu" if x.is_cpu else x.device.type)


def is_on_cpu(x: Tensor) -> bool:
    return x.is_cpu


def are_plain_floats(x: Tensor, *others: Tensor | None) -> bool:
    for y in (x, *others):
        if y is not None and (type(y) not in _PLAIN or y.dtype != x.dtype or y.layout != _DENSE):
            return False
    if x.dtype not in _WIDE or is_autocast(x):
        return False
    if torch.compiler.is_dynamo_compiling():
        return not internals.is_exporting()
    if not internals.is_intercepted():
        return True
    return internals.may_be_replayed() and not internals.is_recording()


def default_int() -> torch.dtype:
    return torch.int64


def dtype_name(x: Tensor) -> str:
    return _DTYPE_NAMES[x.dtype]


def cast(x: Tensor, dtype: torch.dtype | str) -> Tensor:
    dtype = dtype_of(dtype)
    return x if x.dtype == dtype else x.to(dtype)


def stop_gradient(x: Tensor) -> Tensor:
    return x.detach()


def full(like: Tensor, shape: Sequence[Size], value: float, dtype: torch.dtype | str) -> Tensor:
    value = int(value) if isinstance(value, bool) else value  # a traced bool matches no operator
    return like.new_full(tuple(shape), value, dtype=dtype_of(dtype))


def arange(like: Tensor, count: Size) -> Tensor:
    return torch.arange(count, dtype=torch.int32, device=like.device)


def moveaxis(x: Tensor, source: int, destination: int) -> Tensor:
    return x.movedim(source, destination).contiguous()


def cumsum(x: Tensor, axis: int = 0) -> Tensor:
    return x.cumsum(axis, dtype=torch.int64 if x.dtype == torch.bool else x.dtype)


def _beside(value: Tensor | float, other: Any) -> Tensor:
    """A number as a tensor. `clamp` would take it as it is, but not share a tie's gradient."""
    return value if isinstance(value, Tensor) else other.new_zeros(()) + value


def maximum(a: Tensor | float, b: Tensor | float) -> Tensor:
    return torch.maximum(_beside(a, b), _beside(b, a))


def minimum(a: Tensor | float, b: Tensor | float) -> Tensor:
    return torch.minimum(_beside(a, b), _beside(b, a))


def stable_argsort(x: Tensor) -> Tensor:
    return inlining.stable_argsort(x) if inlining.is_on() else x.argsort(stable=True)


def nonzero(mask: Tensor) -> Tensor:
    return mask.nonzero()[:, 0]


def while_loop(condition: Callable[..., Tensor], step: Callable[..., State], state: State) -> State:
    if inlining.is_on():
        inlining.refuse_loop()
    while condition(*state):
        state = step(*state)
    return state


def on_host(
    name: str,
    function: Callable[..., Sequence[object]],
    shapes: Sequence[Sequence[Size]],
    dtype: object,
    *arrays: Tensor,
) -> Sequence[Tensor]:
    if torch.compiler.is_dynamo_compiling() and not torch.compiler.is_exporting():

        def between_graphs() -> list[Tensor]:
            return [asarray(x, arrays[0]) for x in function(*arrays)]

        found: list[Tensor] = torch.compiler.disable(between_graphs)()
        return found
    raise TypeError(
        f"{name} runs on the host, which a torch trace or a CUDA graph cannot hold; call it "
        "outside, and pass its result in"
    )


def split(x: Tensor, sizes: Sequence[Size], axis: int = -1) -> Sequence[Tensor]:
    return torch.split_with_sizes(x, sizes, axis)


def take_along_axis(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    return x.gather(axis, indices.long())


def atan2(y: Tensor, x: Tensor) -> Tensor:
    return torch.atan2(y, x)


def take(x: Tensor, index: Tensor) -> Tensor:
    return x.index_select(0, index)


def take_sparsely(x: Tensor, index: Tensor) -> Tensor:
    return F.embedding(index, x, sparse=True)


def top_k(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    values, positions = x.topk(k)
    return values, positions


def scatter(values: Tensor, index: Tensor, count: Size, operation: str) -> Tensor:
    if inlining.is_on():
        return inlining.scatter(values, index, count, operation)
    out = values.new_full((count, *values.shape[1:]), int(operation == "mul"))
    index = lift(index.long(), values.ndim).expand_as(values)
    name = {"sum": "sum", "mul": "prod", "max": "amax", "min": "amin"}[operation]
    return out.scatter_reduce(0, index, values, name, include_self=operation in ("sum", "mul"))


def pullback(
    function: Callable[..., Tensor], *primals: Tensor
) -> Callable[[Tensor], Sequence[Tensor]]:
    pull: Callable[[Tensor], Sequence[Tensor]] = torch.func.vjp(function, *primals)[1]
    return pull


def value_and_gradients(
    function: Callable[..., Tensor], constants: Mapping[str, object], *primals: Tensor
) -> tuple[Tensor, Sequence[Tensor]]:
    if torch.compiler.is_compiling() or internals.transforms_active():
        value, pull, *_ = torch.func.vjp(lambda *own: function(constants, *own), *primals)
        return value, pull(torch.ones_like(value))
    is_recorded = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.enable_grad():
        own = [(x if is_recorded else x.detach()).clone().requires_grad_() for x in primals]
        unsavable = {
            n: x for n, x in constants.items() if isinstance(x, Tensor) and x.is_inference()
        }
        value = function({**constants, **{n: x.clone() for n, x in unsavable.items()}}, *own)
        gradients = torch.autograd.grad(
            value, own, torch.ones_like(value), create_graph=is_recorded, materialize_grads=True
        )
    return value if is_recorded else value.detach(), gradients


def as_input_of(x: Tensor, weight: Tensor) -> Tensor:
    """`x`, checked to be floats. As in torch, only autocast reconciles unequal float types."""
    if not x.is_floating_point():
        raise TypeError(f"x has dtype {dtype_name(x)}; expected floats, such as those of x.float()")
    return x


def matmul(a: Tensor, b: Tensor, option: None) -> Tensor:
    if not is_autocast(a):
        return a @ b
    with torch.autocast(a.device.type, enabled=False):
        return a @ b


def qr(x: Tensor) -> Tensor:
    orthonormal: Tensor = torch.linalg.qr(x).Q
    return orthonormal


def uniform(like: Tensor, key: torch.Generator | None) -> Tensor:
    if key is None:
        return torch.rand_like(like, dtype=torch.float32)
    return torch.rand(like.shape, generator=key, dtype=torch.float32, device=like.device)


def elementwise(name: str, x: Tensor) -> Tensor:
    result: Tensor = getattr(F if hasattr(F, name) else torch, name)(x)
    return result


library.register(_xp)
