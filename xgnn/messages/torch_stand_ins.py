"""A tensor that holds no values until they are needed, and is then real in all but its type."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, Self

import torch
from torch import Tensor

from xgnn.messages.rows import Held, Rows
from xgnn.messages.torch_probes import mapped
from xgnn.messages.torch_recording import Call
from xgnn.torch_bridge import subclassing


class Record:
    """How a value was to be computed, and the value once it has been.

    Autograd's graph holds records, so a record holds nothing that is made later: that would be a
    cycle which Python's collector cannot see.

    Attributes:
        call: with a `Record` or a `Held` for each tensor. `position` is the value's in its result.
        base: the record whose memory the value would share, or None. It has this one in `views`.
        writes: whether the call changes its first argument, and gives that.
        is_permuted: as for a `Probe`.
        was_passed: whether a sweep read past it, and so gives it no gradient.
        held: the value as it was computed, whatever has been written to its tensor since.
    """

    def __init__(self, rows: Rows, call: Call, position: int | None, number: int) -> None:
        self.rows, self.call, self.position, self.number = rows, call, position, number
        self.autocast = subclassing.autocast_state()
        self.base: Record | None = None
        self.views: list[weakref.ref[Record]] = []
        self.stand_in: Callable[[], StandIn | None] = lambda: None
        self.writes = self.is_permuted = self.was_passed = False
        self.held: Held | None = None

    def view_of(self, base: "Record") -> None:
        self.base = base
        base.views.append(weakref.ref(self))

    def living_views(self) -> list["Record"]:
        return [view for reference in self.views if (view := reference()) is not None]

    def inputs(self) -> list["Record | Held"]:
        found: list[Record | Held] = []
        arguments = self.call.args, self.call.kwargs
        mapped(lambda x: found.append(x) if isinstance(x, Record | Held) else None, arguments)
        return found

    def waiting(self) -> list["Record"]:
        """The inputs that have not been computed."""
        return [x for x in self.inputs() if isinstance(x, Record) and x.held is None]

    def replayed(self, inputs: Sequence[Tensor]) -> Tensor:
        # Other records read the first input as it was before the write.
        given = iter([inputs[0].clone(), *inputs[1:]] if self.writes else inputs)
        with subclassing.autocast_as(self.autocast):
            out = self.call(lambda x: next(given) if isinstance(x, Record | Held) else x)
        result: Tensor = out if self.position is None else out[self.position]
        return result


class Recorder(Protocol):
    def call(self, call: Call, /) -> Any: ...
    def call_below_autograd(self, call: Call, /) -> Any: ...
    def value(self, of: Record | Held, /) -> Tensor: ...


class StandIn(Tensor):
    """The result of a recorded call, whose values are computed only if something needs them.

    Fused formulas read their input arrays directly, and do not use its `grad_fn`. That exists for
    code which takes a tensor without asking its class, such as an `autograd.Function` or
    TorchScript.
    """

    recorder: Recorder
    record: Record
    tensor: Tensor | None  # what the program sees once it is computed, and may change in place
    node: object  # the `grad_fn` that the recorder knows of

    @classmethod
    def of(cls, recorder: Recorder, record: Record, like: Tensor, dtype: torch.dtype) -> Self:
        x = subclassing.hollow(cls, (like.shape[0], *record.rows.shape), dtype, like)
        x.recorder, x.tensor, x.node = recorder, None, None
        subclassing.refuse_pointer(x)
        x.stand_for(record)
        return x

    def stand_for(self, record: Record) -> None:
        self.record, record.stand_in = record, weakref.ref(self)

    @classmethod
    def __torch_function__(
        cls, func: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        call = Call(func, args, kwargs)
        return _recorder_in(call).call(call)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls,
        op: Any,
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        call = Call(op, args, kwargs)
        return _recorder_in(call).call_below_autograd(call)

    def linked(self, inputs: Sequence[Tensor], back: Callable[[Tensor], Sequence[Any]]) -> Self:
        """Gives it a `grad_fn`, from which `back` gives the gradients of the inputs."""
        with subclassing.without_torch_function():
            if torch.is_grad_enabled() and any(x.requires_grad for x in inputs):
                _Link.apply(back, self, *inputs)  # type: ignore[no-untyped-call]
            self.node = self.grad_fn
        return self


def _recorder_in(call: Call) -> Recorder:
    return next(x.recorder for x in call.tensors if isinstance(x, StandIn))


class _Link(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, back: object, x: StandIn, *inputs: Tensor) -> Tensor:
        ctx.back = back
        ctx.mark_dirty(x)
        return x

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Any, ...]:
        return None, None, *ctx.back(cotangent)


class Rebased(torch.autograd.Function):
    """Sends a tensor's gradient to its stand-in, on which autograd has seen a write."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, x: StandIn) -> Tensor:
        ctx.mark_dirty(tensor)
        return tensor

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor, Tensor]:
        return torch.zeros_like(cotangent), cotangent


def gradients(recorder: Recorder, record: Record, cotangent: Tensor) -> list[Tensor | None]:
    """The gradients of a record's inputs, found by running its call."""
    is_differentiable = torch.is_grad_enabled()
    with torch.enable_grad():
        # Views, so that no input's gradient goes on to another that it was made from.
        inputs = [recorder.value(x) for x in record.inputs()]
        inputs = [x.view_as(x) if x.requires_grad else x for x in inputs]
        out, wanted = record.replayed(inputs), [x for x in inputs if x.requires_grad]
        if not out.requires_grad:
            return [None] * len(inputs)
        found = iter(
            torch.autograd.grad(
                out, wanted, cotangent, create_graph=is_differentiable, allow_unused=True
            )
        )
    return [next(found) if x.requires_grad else None for x in inputs]
