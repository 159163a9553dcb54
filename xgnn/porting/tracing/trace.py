"""Runs the model once on stand-ins, and gives the steps that it took."""

from typing import Any

import sympy
from torch import Tensor, nn

from xgnn.porting.program import Input, Path, Program, mapped
from xgnn.porting.tracing import (
    composing,
    indexing,
    internals,
    kernels,
    randomness,
    reading,
    shaping,
)
from xgnn.porting.tracing.borrowing import borrowed, call_model, swap
from xgnn.porting.tracing.example import PLAIN, Example, are_edges, plain_result
from xgnn.porting.tracing.functions import Functions
from xgnn.porting.tracing.holdings import Holdings
from xgnn.porting.tracing.lines import Refusal
from xgnn.porting.tracing.recorder import Recorder
from xgnn.porting.tracing.rehearsal import Watcher
from xgnn.porting.tracing.shadows import shadowed
from xgnn.porting.tracing.symbols import SYMBOLIC, expression
from xgnn.porting.tracing.whole import recorded_whole

LOWERINGS = {
    name: lowering
    for table in (composing, shaping, indexing, reading, randomness, kernels)
    for name, lowering in table.LOWERINGS.items()
}


class Trace:
    """One traced call. Without `is_general`, integers and lengths of 1 in the example are fixed.

    Attributes:
        program: the steps, with SymPy's expressions for sizes.
    """

    def __init__(
        self, example: Example, holdings: Holdings, is_general: bool, flipped: int | None = None
    ) -> None:
        self.example, self.holdings, self.is_general = example, holdings, is_general
        self.rec = rec = Recorder(dict(LOWERINGS), holdings.constant, flipped)
        self.program = Program([], {}, rec.arrays, rec.builder.steps, {}, None)

    def _length(self, x: Tensor, axis: int) -> Any:
        length = x.shape[axis]
        is_free = axis == are_edges(x) and self.is_general  # the axis of the nodes, or of the edges
        is_fixed = (are_edges(x) and not axis) or (length == 1 and not is_free)
        return length if is_fixed else self.rec.symbols.fresh(length, True)

    def _input(self, path: Path, value: Any) -> Any:
        if isinstance(value, Tensor):
            shape = [self._length(value, axis) for axis in range(value.ndim)]
            fake, output = self.rec.given(value, shape)
            self.program.inputs.append(Input(path, output))
            return internals.writable(fake)
        if type(value) is int and self.is_general:
            size = self.rec.symbols.fresh(value, False)
            self.program.inputs.append(Input(path, self.rec.builder.new([expression(size)], "")))
            return size
        self.program.fixed[path] = value
        return value

    def _returned(self, x: Any) -> Any:
        if not isinstance(x, (Tensor, *SYMBOLIC, *PLAIN)):
            raise Refusal(
                f"it returns a {type(x).__name__}",
                "Return tensors, in tuples, lists, dicts or a Data.",
                [],
            )
        return self.rec.argument(internals.latest(x) if isinstance(x, Tensor) else x)

    def run(self, model: nn.Module, watcher: Watcher) -> None:
        rec, program, stand_ins = self.rec, self.program, dict[int, Tensor]()
        with borrowed(model), internals.symbolic(self.is_general):
            values = {path: self._input(path, x) for path, x in self.example.values.items()}
            for name, real in self.holdings.tensors.items():
                stand_ins[id(real)] = internals.writable(rec.hold(name, real))
            swap(model, lambda x: stand_ins.get(id(x), x))
            if watcher.differentiates:
                for path, x in self.example.values.items():
                    if isinstance(x, Tensor) and x.requires_grad:
                        values[path].requires_grad_()
            with (
                shadowed(watcher.uses.values()),
                recorded_whole(rec, model, watcher.differentiates),
                rec,
                internals.functional(),
            ):
                with Functions(rec, watcher.differentiates):
                    result = plain_result(call_model(model, *self.example.call(values)))
                rec.has_gradient = True
                program.result = mapped(self._returned, result)
                for name, x in model.named_buffers():
                    self._note_update(name, x)

    def _note_update(self, name: str, x: Tensor) -> None:
        old, new = self.program.arrays.get(name), self.rec.builder.outputs[self._returned(x)]
        if old is not None and new.ref == old.ref:
            return
        shape = tuple(self.rec.symbols.replace(sympy.sympify(n)) for n in new.shape)
        if old is None or shape != old.shape:
            raise Refusal(
                f"it changes the shape of the buffer {name}",
                "Give that buffer one shape, or pass it in and return it.",
                [],
            )
        self.program.updates[name] = new.ref
