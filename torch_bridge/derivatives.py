"""Hands a primitive's derivative rules to torch's autograd, forward mode and `torch.func`."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from xgnn.core.arrays import Array
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import Fused, Primitive
from xgnn.torch_bridge import internals
from xgnn.torch_bridge.internals import Kernel, KeySet
from xgnn.torch_bridge.launch import has_kernels


class Context(Protocol):
    """torch's `ctx`, whose own annotations lack most of this."""

    needs_input_grad: tuple[bool, ...]
    saved_tensors: tuple[Tensor, ...]
    options: tuple[float, ...]
    is_chained: bool  # whether the second output stands for a field that was not saved
    wanted: list[str]  # the fields that need a gradient
    is_stale: Callable[[], bool] | None  # whether a saved output has been changed in place

    def set_materialize_grads(self, value: bool, /) -> None: ...
    def mark_non_differentiable(self, *outputs: Tensor) -> None: ...
    def save_for_forward(self, *tensors: Tensor | None) -> None: ...
    def save_for_backward(self, *tensors: Tensor | None) -> None: ...


def _composed_vjp(
    xp: Namespace, call: Primitive, cotangent: Tensor, names: Sequence[str]
) -> dict[str, Array]:
    """A fused primitive's gradients from its unfused form, which can be differentiated again."""
    differentiable = torch.is_grad_enabled()
    with torch.enable_grad():
        # Views, so that one tensor in two fields gets each field's gradient once.
        inputs = {name: getattr(call, name).view_as(getattr(call, name)) for name in names}
        result = call.but(**inputs).portable(xp)
        gradients = torch.autograd.grad(
            result[0] if call.num_outputs > 1 else result,
            list(inputs.values()),
            cotangent,
            create_graph=differentiable,
            materialize_grads=True,
        )
    return dict(zip(names, gradients, strict=True))


def _saved_outputs(outputs: Sequence[Tensor]) -> tuple[list[Tensor], Callable[[], bool]]:
    """What to save of outputs that a caller may change in place, and the test of whether one has.

    Eagerly their memory is saved, under a version of its own that autograd finds nothing wrong
    with. A tracer or a transform gets copies, which a compiler drops where nothing writes.
    """
    if not internals.is_unwatched():
        return [x.detach().clone() for x in outputs], lambda: False
    counter = internals.version_counter(outputs[0])
    version = internals.version(counter)
    return [x.data for x in outputs], lambda: internals.version(counter) != version


def _function(xp: Namespace, primitive: type[Primitive], below: Kernel, launch: Kernel) -> Any:
    """The autograd node. Its first argument is the dispatcher's key set, or eagerly the call."""
    count = len(primitive.operand_names)
    positions = {name: primitive.operand_names.index(name) for name in primitive.differentiable}

    def forward(origin: "KeySet | Primitive", *values: object) -> Any:
        if isinstance(origin, Primitive):
            return launch(origin, list(values[:count]))
        nested = internals.transforms_active()
        with internals.outer_levels_recording() if nested else contextlib.nullcontext():
            return below(origin, values)

    def setup_context(ctx: Context, inputs: tuple[Any, ...], output: Any) -> None:
        outputs = output if primitive.num_outputs > 1 else (output,)
        operands, ctx.options = list(inputs[1 : 1 + count]), inputs[1 + count :]
        ctx.set_materialize_grads(False)
        kept: Sequence[Tensor | None] = () if primitive.multilinear else (None, *outputs[1:])
        ctx.is_stale = None
        if primitive.reads_result and not primitive.multilinear:
            kept, ctx.is_stale = _saved_outputs(outputs)
        if not isinstance(call := inputs[0], Primitive):
            call = primitive.assemble(inputs[1:])
            ctx.save_for_forward(*operands, *kept)
        ctx.wanted = [name for name, at in positions.items() if ctx.needs_input_grad[1 + at]]
        for name in (unread := call.unread(ctx.wanted)):
            operands[positions[name]] = None
        ctx.is_chained = isinstance(call, Fused) and bool(unread)
        ctx.mark_non_differentiable(*outputs[outputs[0].is_floating_point() + ctx.is_chained :])
        ctx.save_for_backward(*operands, *kept)

    def restore(ctx: Context) -> tuple[Primitive, Sequence[Tensor]]:
        saved = ctx.saved_tensors
        return primitive.assemble((*saved[:count], *ctx.options)), saved[count:]

    def backward(
        ctx: Context, cotangent: Tensor | None, *others: Tensor | None
    ) -> tuple[Array | None, ...]:
        call, outputs = restore(ctx)
        is_recorded = torch.is_grad_enabled() or internals.in_dual_level()
        if isinstance(call, Fused) and ctx.is_chained and (is_recorded or others[0] is not None):
            gradients = call.chained_vjp(xp, outputs[1], (cotangent, *others), ctx.wanted)
        elif cotangent is None or not ctx.wanted:
            gradients = {}
        elif isinstance(call, Fused) and is_recorded:
            gradients = _composed_vjp(xp, call, cotangent, ctx.wanted)
        else:
            if ctx.is_stale is not None and ctx.is_stale():
                with torch.no_grad():
                    outputs = xp.run(call) if primitive.num_outputs > 1 else [xp.run(call)]
            gradients = call.vjp(xp, outputs, cotangent, ctx.wanted)
        return None, *map(gradients.get, primitive.operand_names), *[None] * len(ctx.options)

    def jvp(ctx: Context, _: None, *given: Tensor | None) -> Array | None:
        call, outputs = restore(ctx)
        if outputs and not outputs[0].is_floating_point():
            return None
        tangents = {name: x for name, at in positions.items() if (x := given[at]) is not None}
        if not tangents:
            return None
        # Outer levels must see this tangent being computed, but this level must not see its own.
        primals = {n: internals.primal(getattr(call, n)) for n in call.array_fields}
        with internals.forward_mode_recording():
            return call.but(**primals).jvp(xp, outputs, tangents)

    methods = {f.__name__: staticmethod(f) for f in (forward, setup_context, backward, jvp)}  # type: ignore[arg-type]
    return type(f"Xgnn{primitive.__name__}", (internals.SingleLevelFunction,), methods)


def autograd_kernels(
    xp: Namespace, primitive: type[Primitive], below: Kernel, launch: Kernel
) -> tuple[Kernel, Kernel]:
    """What the op does under the dispatcher's Autograd key; and an eager call that has a gradient.

    The first is run by `below(keyset, values)`, and the second by `launch(call, operands)`.
    """
    function, is_fused = _function(xp, primitive, below, launch), issubclass(primitive, Fused)
    arrays = slice(
        len(primitive.operand_names) - len(primitive.array_fields), len(primitive.operand_names)
    )

    def check_differentiable() -> None:
        if not primitive.differentiable:
            raise NotImplementedError(f"xgnn::{primitive.name} has no derivative")

    def eager(call: Primitive, operands: list[Any]) -> Any:
        check_differentiable()
        if is_fused and not has_kernels(operands[arrays.start].device):
            return call.portable(xp)
        return function.apply(call, *operands, *call.options())

    def kernel(keyset: KeySet, *values: Any) -> Any:
        floats = [x for x in values[arrays] if x is not None and x.is_floating_point()]
        nested = bool(floats) and internals.transforms_active()
        forward_mode = internals.has_tangent(floats)
        reverse_mode = torch.is_grad_enabled() and any(x.requires_grad for x in floats)
        if not (forward_mode or reverse_mode):
            return below(keyset, values)
        check_differentiable()
        if is_fused and (nested or forward_mode or not has_kernels(floats[0].device)):
            return primitive.assemble(values).portable(xp)
        with internals.allow_single_level_functions() if nested else contextlib.nullcontext():
            return function.apply(keyset, *values)

    return kernel, eager
