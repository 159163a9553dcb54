"""Runs a program's steps on JAX arrays, each message inside a recording of the engine."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from xgnn import messages
from xgnn.core.primitives.spoiled import voided
from xgnn.porting.formulas import symbols_in
from xgnn.porting.program import (
    Length,
    Output,
    Path,
    Program,
    Ref,
    Region,
    Size,
    Step,
    mapped,
    refs_in,
)
from xgnn.porting.running.graphs import Links
from xgnn.porting.running.inputs import Moved, bound
from xgnn.porting.running.padded import Padded, fitted, taken
from xgnn.porting.running.rules import RULES
from xgnn.porting.running.state import Site, State, dtype_named, xp


class _Run:
    def __init__(self, program: Program, state: State, inputs: dict[Ref, Padded]) -> None:
        self.program, self.state, self.inputs = program, state, inputs
        self.values: dict[Ref, Any] = {
            ref: x if ref in program.indices else Padded(x.settled(range(x.ndim)), x.axes)
            for ref, x in inputs.items()
        }
        self.last_use = {
            ref: number for number, step in enumerate(program.steps) for ref in refs_in(step.args)
        }
        self.last_use |= dict.fromkeys(
            refs_in([program.result, program.updates]), len(program.steps)
        )

    def argument(self, x: object) -> object:
        if isinstance(x, Size):
            return self.state.number(x.formula)
        if isinstance(x, Length):
            return self.state.extent(x.formula)
        return self.values[x] if isinstance(x, Ref) else x

    def keep(self, output: Output, x: Any) -> None:
        if output.dtype:  # and otherwise it is a graph
            axes, dtype = self.state.axes(output.shape), dtype_named(output.dtype)
            x = x if isinstance(x, jax.Array) and x.dtype == dtype else jnp.asarray(x).astype(dtype)
            if x.ndim < len(axes):  # a result of numbers alone
                x = jnp.broadcast_to(x, [extent.capacity for extent in axes])
            x = Padded(fitted(x, axes), axes)
        self.values[output.ref] = x

    def step(self, number: int, step: Step) -> None:
        try:
            found = RULES[step.op](Site(self.state, step), **mapped(self.argument, step.args))
            results = found if isinstance(found, list) else [found]
            for output, x in zip(step.outputs, results, strict=False):
                self.keep(output, x)
        except Exception as error:
            error.add_note(f"The converted model was running {step.op}, from {step.where}")
            raise
        for ref in set(refs_in(step.args)):
            if self.last_use[ref] == number and isinstance(self.values[ref], Padded):
                del self.values[ref]

    def steps(self, start: int, stop: int) -> dict[Ref, Array]:
        """Runs these steps, and returns the arrays among their results that later steps read."""
        steps = self.program.steps[start:stop]
        for number, step in enumerate(steps, start):
            self.step(number, step)
        refs = [x.ref for step in steps for x in step.outputs if x.dtype]
        return {ref: self.values[ref].array for ref in refs if self.last_use.get(ref, -1) >= stop}

    def _widths(self, region: Region) -> Iterator[int]:
        for step in self.program.steps[region.start : region.stop]:
            shape = step.outputs[0].shape if step.op == "gather" else ()
            known = [size for size in shape[1:] if symbols_in(size) <= self.state.symbols.keys()]
            yield math.prod(extent.capacity for extent in self.state.axes(known))

    def _recorded(self, region: Region, links: Links) -> dict[Ref, Array]:
        """Runs a message on the edges' inputs as they came, which saves a filled copy of each."""
        read = refs_in([step.args for step in self.program.steps[region.start : region.stop]])
        for ref in self.inputs.keys() & set(read):
            x = self.inputs[ref]
            if x.axes[:1] and x.axes[0] is links.edges and all(n.is_full for n in x.axes[1:]):
                self.values[ref] = Padded(links.gathered(x.array), x.axes)
        return self.steps(region.start, region.stop)

    def message(self, region: Region) -> None:
        links = self.values[region.graph]
        has_sources, width = links.graph.by_source.rowptr is not None, max(self._widths(region))
        if not (has_sources and messages.is_worthwhile(links.graph, width, None)):
            self.steps(region.start, region.stop)
            return
        fill = None if links.edges.is_full else links.settled
        kept = messages.fused(links.graph, fill, lambda: self._recorded(region, links), width)
        self.values |= {ref: Padded(x, self.values[ref].axes) for ref, x in kept.items()}

    def all_steps(self) -> None:
        done = 0
        for region in self.program.regions:
            self.steps(done, region.start)
            self.message(region)
            done = region.stop
        self.steps(done, len(self.program.steps))


def _spoiled(x: Array, failures: Sequence[Array]) -> Array:
    """Makes a result depend on the checks, so they run. If they cannot raise, it is NaN or -2."""
    if not failures:
        return x
    return voided(xp, jnp.stack(failures).any(), x)


def _returned(x: Padded, shape: Sequence[object], moved: Moved) -> Array:
    """An output with its padding where the call had it. Padding holds 0, or -1 in integers."""
    fill = -1 if jnp.issubdtype(x.array.dtype, jnp.signedinteger) else 0
    array = x.filled(range(x.ndim), fill)
    for axis, size in enumerate(shape):
        if size in moved:
            flags = moved[str(size)]
            array = taken(array, jnp.where(flags, jnp.cumsum(flags), len(flags)) - 1, axis)
    return array


def run(
    program: Program,
    arrays: Mapping[str, Array],
    given: Mapping[Path, Any],
    fields: set[Path],
    capacities: Mapping[str, int],
    next_key: Callable[[], Array] | None,
) -> tuple[Any, dict[str, Array]]:
    """The result of a call, and the new values of the buffers that it changes.

    `given` and `fields` are from `given_values`.
    """
    state = State(program.capacities | dict(capacities), next_key)
    values, moved = bound(state, program, given, fields)
    running = _Run(program, state, values)
    for name, output in program.arrays.items():
        if arrays[name].shape != output.shape:
            found, wanted = list(arrays[name].shape), list(output.shape)
            raise ValueError(f"{name} has shape {found}, but was converted with {wanted}")
        running.keep(output, arrays[name])
    running.all_steps()
    outputs = [x.value for x in program.inputs] + [x for s in program.steps for x in s.outputs]
    shapes = {output.ref: output.shape for output in outputs}

    # Without an array among the results, its sizes must carry the checks.
    is_tied = bool(state.failures) and not list(refs_in(program.result))

    def result(x: object) -> object:
        if not isinstance(x, Ref):
            found = running.argument(x)
            return (
                _spoiled(jnp.asarray(found), state.failures)
                if is_tied and isinstance(x, Size)
                else found
            )
        return _spoiled(_returned(running.values[x], shapes.get(x, ()), moved), state.failures)

    return mapped(result, program.result), mapped(result, program.updates)
