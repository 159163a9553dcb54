"""Records a message in eager torch, where each call returns stand-ins that hold no values.

A call that cannot be fused first turns its stand-ins into real tensors, and then runs as usual.
"""

import contextlib
import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import torch
import torch.nn.functional as F
from torch import Tensor

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.program import EDGE, SHARED, in_order
from xgnn.messages.recording import Fill, same
from xgnn.messages.rows import Held, Rows, Unfusable
from xgnn.messages.torch_probes import Probe, mapped
from xgnn.messages.torch_recording import ASKS_FOR_GRADIENT, METADATA, Call, TorchRecording
from xgnn.messages.torch_stand_ins import Rebased, Record, StandIn, gradients
from xgnn.torch_bridge import subclassing
from xgnn.torch_bridge.launch import dtype_of

T = TypeVar("T")

# A call that needs real rows may lead to `autograd.grad`, which can ask for the gradient of any
# earlier value that the message still holds. So those are computed too, except before these norms.
_NORMS = ("batch_norm", "instance_norm")


def _masked(x: Tensor, mask: Tensor, gain: float, inplace: bool) -> Tensor:
    return x.mul_(mask).mul_(gain) if inplace else x * mask * gain


def _is_constant(rows: Rows) -> bool:
    term = rows.term
    while term.op == "same":
        term = term.args[0]
    return term.op == "stop" or rows.dtype == "bool"


def _has_weights(rows: Rows) -> bool:
    shared = [x.array for x in in_order([rows.term]) if x.op in (SHARED, "product")]
    return any(x.held.array.requires_grad for x in shared)


def _still_named(last: Sequence[Record]) -> list[Record]:
    """The uncomputed records behind these whose stand-ins are still alive, earliest first."""
    found, stack = set(last), list(last)
    while stack:
        earlier = set(stack.pop().waiting()) - found
        found |= earlier
        stack += earlier
    return sorted([x for x in found if x.stand_in() is not None], key=lambda x: x.number)


class EagerRecording(TorchRecording):
    def __init__(self, graph: Graph, fill: Fill | None) -> None:
        super().__init__(graph, fill)
        self.is_open = True
        self._stand_ins: list[weakref.ref[StandIn]] = []
        # Stand-ins that were written to below autograd, as by a Function that marks them dirty.
        self._unseen: list[StandIn] = []

    def _is_pending(self, x: object) -> bool:
        return isinstance(x, StandIn) and x.recorder is self and x.tensor is None

    def formula(self, x: Any) -> Rows | None:
        return x.record.rows if self._is_pending(x) else None

    def real(self, x: Any) -> Any:
        if not isinstance(x, StandIn):
            return x
        cast(EagerRecording, x.recorder).compute(x.record)
        with subclassing.without_torch_function():
            if x.grad_fn is not x.node and torch.is_grad_enabled():  # autograd alone saw a write
                self.protect([tensor := cast(Tensor, x.tensor)])
                x.node = x.grad_fn
                Rebased.apply(tensor, x)  # type: ignore[no-untyped-call]
                self._link_again([tensor])
        return x.tensor

    def value(self, of: Record | Held) -> Tensor:
        if isinstance(of, Record):
            self.compute(of)
        return cast(Tensor, self.checked(of if isinstance(of, Held) else cast(Held, of.held)))

    def _keep(self, record: Record, real: Tensor) -> None:
        record.was_passed, record.held = record.rows.term in self.passed, self.held(real)
        if (x := record.stand_in()) is not None and x.record is record:
            x.tensor = real
            subclassing.share_memory(x, real)
        self.keep(record.rows.term, record.held)
        for view in record.living_views():  # they must see a write to it, and it to them
            self._keep(view, self._replayed(view))

    def _replayed(self, record: Record) -> Tensor:
        return record.replayed([self.value(x) for x in record.inputs()])

    def _swept(self, record: Record) -> Tensor | None:
        if not self.is_open or record.is_permuted:  # a sweep's rows are contiguous
            return None
        # The padded rows of a real array give the weights a gradient, and those of a sweep do not.
        if self.fill is not None and self.start.records and _has_weights(record.rows):
            return None
        return cast(Tensor | None, self.stored(record.rows))

    def compute(self, last: Record) -> None:
        """Gives a record its value: from a sweep where that repays, or else from its calls."""
        if last.held is not None:
            return
        stack = [last]
        with self.paused(), self.start.restored():
            while stack:
                record = stack[-1]
                while record.held is None and record.base is not None:
                    record = record.base
                if record.held is not None:
                    stack.pop()
                elif (rows := self._swept(record)) is not None:
                    self._keep(record, rows)
                elif waiting := record.waiting():
                    stack += waiting[::-1]
                else:
                    self._keep(record, self._replayed(record))

    def _alive(self) -> list[StandIn]:
        return [x for reference in self._stand_ins if (x := reference()) is not None]

    def _record(self, call: Call, rows: Rows, position: int | None = None) -> Record:
        def kept(x: Any) -> Any:
            if not isinstance(x, Tensor):
                return x
            return cast(StandIn, x).record if self._is_pending(x) else self.held(self.real(x))

        made = Call(call.function, mapped(kept, call.args), mapped(kept, call.kwargs))
        record = Record(same(rows), made, position, len(self._stand_ins))
        record.is_permuted = any(x.is_permuted for x in record.waiting())
        return record

    def _linked(self, x: StandIn, call: Call) -> StandIn:
        self._stand_ins.append(weakref.ref(x))
        inputs = [t if self._is_pending(t) else self.real(t) for t in call.tensors]
        back = functools.partial(gradients, self, x.record)
        return x.linked([] if _is_constant(x.record.rows) else inputs, back)

    def _stand_in(self, call: Call, record: Record) -> StandIn:
        return self._linked(StandIn.of(self, record, self.index, dtype_of(record.rows.dtype)), call)

    def _result(self, call: Call, out: Any, probes: dict[int, Probe], position: int | None) -> Any:
        if isinstance(out, Rows):
            return self._stand_in(call, self._record(call, out))
        if not isinstance(out, Probe):
            return out
        base = next((x for x in call.tensors if probes.get(id(x)) is out.root), None)
        record = self._record(call, out.rows, position)
        record.is_permuted |= out.is_permuted
        if base is None:
            return self._stand_in(call, record)
        owner = cast(StandIn, base)
        if out.root.is_written:
            record.writes = True
            owner.stand_for(record)
            return self._linked(owner, call)
        # Such as `x.float()` of floats. Only the real tensor can tell whether it is contiguous.
        if out is out.root and call.name != "contiguous" and "memory_format" not in call.kwargs:
            return owner
        record.view_of(owner.record)
        return self._stand_in(call, record)

    def _recorded(self, call: Call) -> Any:
        if call.function is F.dropout and (dropped := self._dropout(**call.kwargs, x=call.args[0])):
            return self.call(dropped)
        for x in call.written():  # a write stays in a formula only if nothing shares the memory
            record = cast(StandIn, x).record if self._is_pending(x) else None
            if record and (record.base or record.living_views()):
                raise Unfusable
        out, probes = self.followed(call)
        results = list(out) if type(out) in (tuple, list) else [out]
        for x in results:
            if isinstance(x, Probe) and not probes and x.root.rows.term.op == EDGE:
                raise Unfusable  # a view of a real tensor, which costs nothing
        written = [key for key, x in probes.items() if x.is_written]
        if written and (written != [id(call.args[0])] or out is not probes[written[0]]):
            raise Unfusable
        if type(out) not in (tuple, list):
            return self._result(call, out, probes, None)
        return type(out)([self._result(call, x, probes, i) for i, x in enumerate(results)])

    def _dropout(
        self, x: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
    ) -> Call | None:
        """The mask is drawn once, as `F.dropout` draws it, and takes a byte for each value."""
        if not (training and 0 < p < 1 and self._is_pending(x) and self.start.is_current()):
            return None
        if cast(StandIn, x).record.is_permuted:  # it is drawn in the order of the memory
            return None
        with subclassing.without_torch_function():
            mask = torch.empty(x.shape, dtype=torch.bool, device=x.device).bernoulli_(1 - p)
        return Call(_masked, (x, mask, 1 / (1 - p)), {"inplace": inplace})

    def _computed(self, call: Call) -> list[StandIn]:
        """Computes a call's stand-ins, oldest first so that later ones reuse them; returns them."""
        given = [x for x in call.tensors if isinstance(x, StandIn)]
        if pending := [x.record for x in given if self._is_pending(x)]:
            self.report.stopped(call.name)
            is_passable = call.name in _NORMS or not self.start.records
            for record in () if is_passable else _still_named(pending):
                self.compute(record)
        for x in sorted(given, key=lambda x: x.record.number):
            self.real(x)
        return given

    def _ran(self, call: Call) -> Any:
        given = self._computed(call)
        if call.name in ASKS_FOR_GRADIENT:
            asked = call.args[1:] if call.name == "grad" else call.args[: call.name != "backward"]
            _check_not_passed(Call(None, (asked, call.kwargs.get("inputs"))).tensors)
        if not (written := [self.real(x) for x in call.written()]):
            return call(self.real) if given else call()
        self.protect(written)
        out = call(self.real)
        self._link_again(written, given)
        return self._after_write(call, out, self.real)

    def _link_again(self, written: Sequence[Tensor], given: Sequence[StandIn] = ()) -> None:
        """A stand-in whose tensor has changed sends its gradient to that tensor."""
        for x in {id(x): x for x in (*self._alive(), *given)}.values():
            if x.tensor is not None and any(subclassing.is_alias(x.tensor, y) for y in written):
                x.linked([x.tensor], lambda cotangent: [cotangent])

    def _after_write(self, call: Call, out: Any, real: Callable[[Tensor], Tensor]) -> Any:
        """The result of a write in place, which must be the stand-in that was written to."""
        written = [x for x in call.written() if isinstance(x, StandIn)]
        self._unseen += written if self.is_open else []
        return next((x for x in written if out is real(x)), out)

    def _catch_up(self) -> None:
        while self._unseen and torch.is_grad_enabled():
            self.real(self._unseen.pop())

    def call(self, call: Call) -> Any:
        if call.name in METADATA:
            with subclassing.without_torch_function():
                return call(lambda x: x if self._is_pending(x) else self.real(x))
        if self.is_open:
            self._catch_up()
            try:
                return self._recorded(call)
            except Unfusable:
                pass
        return self._ran(call)

    def call_below_autograd(self, call: Call) -> Any:
        with subclassing.without_torch_function():
            given = {id(x): cast(Tensor, x.tensor).detach() for x in self._computed(call)}
            self.protect([given.get(id(x), x) for x in call.written()])
            out = call(lambda x: given.get(id(x), x))
        return self._after_write(call, out, lambda x: given[id(x)])

    def padded(self, x: Any, fill: Fill, repeats: bool) -> Array:
        call = Call(fill, [x])
        # While a value is being computed, its own padded rows are filled for real.
        if self.start.is_current() and not self.is_paused:
            with subclassing.without_torch_function(), contextlib.suppress(Unfusable):
                return self._stand_in(call, self._record(call, self.unchanged(x, repeats)))
        return fill(x)

    def _compute_alive(self, but: object = None) -> None:
        self._catch_up()
        for x in self._alive():
            if x is not but and self._is_pending(x):
                self.report.stopped("a value that the layer keeps or returns")
                self.real(x)

    def message(self, function: Callable[[], T]) -> T:
        out: Any = function()
        if self._is_pending(out):  # under a new name, so that the old one lives only if it is kept
            with subclassing.without_torch_function():
                call = Call(lambda x: x, [out])
                record = self._record(call, out.record.rows)
                record.view_of(out.record)
                out = self._stand_in(call, record)
            del call
        self._compute_alive(out)
        result: T = out
        return result

    def around(self, function: Callable[[], T]) -> T:
        try:
            out = super().around(function)
            self._compute_alive()
            result: T = mapped(self.real, out)
            return result
        finally:
            self.is_open = False
            for table in (self._held, self.computed, self.passed, self._unseen):
                table.clear()
            self.forget()


def _check_not_passed(tensors: Sequence[Tensor]) -> None:
    if any(isinstance(x, StandIn) and x.record.was_passed for x in tensors):
        raise RuntimeError(
            "this value of a message has already gone into a fused step, which gives it no "
            "gradient; call its retain_grad() where it is made, or run the layer inside "
            "xgnn.fusion('never')"
        )
