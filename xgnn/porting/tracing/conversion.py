"""Converts a model: for each of its modes, a rehearsal, a trace, the passes and the check."""

import contextlib
import itertools
import warnings
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from torch import Tensor, nn

from xgnn.porting.passes.indices import with_capacities, with_padding
from xgnn.porting.passes.messages import with_messages
from xgnn.porting.passes.order import with_unordered
from xgnn.porting.passes.rewriting import rewritten
from xgnn.porting.passes.softmax import as_softmax
from xgnn.porting.program import Blueprint, ConversionError, Program, shown
from xgnn.porting.running.rules import RULES
from xgnn.porting.running.state import dtype_named, xp
from xgnn.porting.tracing.agreement import check_agreement
from xgnn.porting.tracing.borrowing import borrowed
from xgnn.porting.tracing.example import Example
from xgnn.porting.tracing.holdings import Holdings
from xgnn.porting.tracing.interface import check_unpadded, with_interface
from xgnn.porting.tracing.lines import REWRITE, Refusal, lines_of
from xgnn.porting.tracing.rehearsal import Rehearsal, Watcher, rehearse
from xgnn.porting.tracing.settling import settled
from xgnn.porting.tracing.trace import Trace
from xgnn.spec.arrays import as_numpy


@contextlib.contextmanager
def _refusing(problem: str, way_out: str) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        notes = [x for x in getattr(error, "__notes__", []) if x.startswith("The converted")]
        cause = "; ".join([str(error).strip().partition("\n")[0][:300].rstrip("."), *notes])
        raise Refusal(
            f"{problem} ({type(error).__name__}: {cause})", way_out, lines_of(error)
        ) from error


class _Converter:
    def __init__(self, model: nn.Module, example: Example) -> None:
        self.model, self.example, self.holdings = model, example, Holdings(model)
        self.checked: list[tuple[Any, ...]] = []

    def _trace(self, watcher: Watcher, is_general: bool, flipped: int | None = None) -> Trace:
        trace = Trace(self.example, self.holdings, is_general, flipped)
        with _refusing("an operation cannot be traced", REWRITE):
            trace.run(self.model, watcher)
        return trace

    def _check_branches(self, trace: Trace, watcher: Watcher) -> None:
        """A branch on values passes only if its other side raises, as an assertion's does."""
        for branch in {tuple(x.lines): x for x in trace.rec.branches}.values():
            try:
                self._trace(watcher, trace.is_general, branch.number)
            except Refusal as refusal:
                raised = lines_of(refusal.__cause__)[:1] if refusal.__cause__ else []
                functions = {(line.file, line.function) for line in branch.lines}
                if any((line.file, line.function) in functions for line in raised):
                    continue
            raise Refusal(
                "it branches on the value of a tensor",
                "Compute both sides, and choose with torch.where.",
                branch.lines,
            )

    def arrays(self) -> dict[str, Any]:
        tensors = self.holdings.tensors | self.holdings.constants
        for slot in self.holdings.slots.values():
            dtype_named(slot.dtype)
        return {name: xp.asarray(np.array(as_numpy(x))) for name, x in tensors.items()}

    def _program(self, rehearsal: Rehearsal, is_general: bool) -> Program:
        trace = self._trace(rehearsal.watcher, is_general)
        self._check_branches(trace, rehearsal.watcher)
        with _refusing("its sizes cannot be followed", "Compute that size on a tensor."):
            program, sizes = settled(trace.program, trace.rec.symbols)
        program = with_padding(rewritten(program, as_softmax), self.example.named_indices())
        program = with_unordered(with_capacities(with_messages(program), sizes))
        program = with_interface(program, self.example, rehearsal.read)
        for step in program.steps:
            if step.op not in RULES:
                raise Refusal(f"xgnn has no JAX form of {step.op}, at {step.where}", REWRITE, [])
        if (key := (program.steps, program.result, program.updates)) not in self.checked:
            with _refusing("JAX cannot run it", REWRITE):
                check_agreement(program, self.arrays(), self.model, self.example, rehearsal)
            self.checked.append(key)
        return program

    def program(self) -> Program:
        """The program for the model's present mode.

        If sizes cannot stay free, it tries again with the example's integers as constants.
        """
        with _refusing("it fails on the example in torch", "Give an example that it runs on."):
            rehearsal = rehearse(self.model, self.example)
        try:
            return self._program(rehearsal, True)
        except Refusal as refusal:
            values = self.example.values.values()
            has_ones = any(1 in x.shape for x in values if isinstance(x, Tensor))
            if not (refusal.__cause__ or has_ones or any(type(x) is int for x in values)):
                raise
        return self._program(rehearsal, False)


def _first_paths(model: nn.Module) -> dict[str, str]:
    first: dict[int, str] = {}
    return {p: first.setdefault(id(x), p) for p, x in model.named_modules(remove_duplicate=False)}


def _modes(converter: _Converter, resting: tuple[str, ...]) -> dict[tuple[str, ...], Program | str]:
    """The program for each mode.

    The present mode must convert. Another mode's refusal is stored, and raised when that mode is
    used.
    """
    model = converter.model
    modes: dict[tuple[str, ...], Program | str] = {resting: converter.program()}
    everything = tuple(path for path, _ in model.named_modules())
    for key, name in (((), "train"), (everything, "eval")):
        if key not in modes:
            try:
                with borrowed(model):
                    model.train(name == "train")
                    modes[key] = converter.program()
            except Refusal as refusal:
                modes[key] = f"the model was not converted for {name}(): {refusal.brief}"
                warnings.warn(str(modes[key]), stacklevel=5)
    return modes


def _fixed_sizes(program: Program) -> Iterator[str]:
    """Describes each number of nodes, edges or graphs that the model has fixed."""
    for given in program.inputs:
        axes = list(zip(given.value.shape, given.where, strict=True))
        for size, where in axes[given.padding or 0 :][:1]:
            if given.value.dtype and where and isinstance(size, int):
                yield f"{shown(given.path)} must have the length {size}, because of {where}"
    for step in program.steps:
        if step.op == "known_item" and isinstance(step.args["value"], int):
            yield f"the number that {step.where} reads must be {step.args['value']}"


def _converted(model: nn.Module, args: Any, kwargs: Any) -> tuple[Blueprint, dict[str, Any]]:
    model = getattr(model, "_orig_mod", model)  # inside the wrapper of `torch.compile`
    example = Example(model, args, kwargs)
    check_unpadded(example, [*example.named_indices()])
    converter = _Converter(model, example)
    resting = tuple(path for path, module in model.named_modules() if not module.training)
    modes, holdings = _modes(converter, resting), converter.holdings
    for fixed in itertools.islice(_fixed_sizes(cast(Program, modes[resting])), 1):
        warnings.warn(
            f"the converted model takes only sizes like the example's: {fixed}", stacklevel=4
        )
    arguments = [(name, x.kind.name) for name, x in example.signature.parameters.items()]
    constants = {name: np.array(as_numpy(x)) for name, x in holdings.constants.items()}
    layout = _first_paths(model), list(holdings.slots.values()), constants
    blueprint = Blueprint(
        type(model).__name__, arguments, example.defaults, *layout, modes, resting
    )
    return blueprint, converter.arrays()


def converted(model: object, args: Any, kwargs: Any) -> tuple[Blueprint, dict[str, Any]]:
    """The blueprint, and copies of the model's arrays in JAX."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"model has type {type(model).__name__}; expected a torch.nn.Module")
    try:
        return _converted(model, args, kwargs)
    except Refusal as refusal:  # whose own traceback is all of xgnn's
        raise ConversionError(str(refusal)) from refusal.__cause__
