"""Builds a program anew from its steps, and drops those that nothing needs."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from xgnn.porting.builder import Builder
from xgnn.porting.formulas import symbols_in
from xgnn.porting.program import Length, Program, Ref, Size, Step, leaves, mapped, refs_in

# Given the new steps so far and an old one with new arguments, the step to add in its place.
Change = Callable[[Builder, Step], Step]
CHECKS = ("check", "known_item")


def builder_of(program: Program) -> Builder:
    """A builder that knows the program's values, and the steps that give them."""
    outputs = [x for step in program.steps for x in step.outputs]
    builder = Builder([*[x.value for x in program.inputs], *program.arrays.values(), *outputs])
    builder.producers |= {x.ref: step for step in program.steps for x in step.outputs}
    return builder


def rewritten(program: Program, change: Change) -> Program:
    builder = Builder([*[x.value for x in program.inputs], *program.arrays.values()])
    new: dict[Ref, Ref] = {}

    def renamed(tree: Any) -> Any:
        return mapped(lambda x: new.get(x, x) if isinstance(x, Ref) else x, tree)

    for step in program.steps:
        op, args, outputs, where = change(builder, step._replace(args=renamed(step.args)))
        refs = builder.add(op, args, [(x.shape, x.dtype) for x in outputs], where)
        new |= dict(zip([x.ref for x in outputs], refs, strict=True))
    result, updates = renamed(program.result), renamed(program.updates)
    return dataclasses.replace(program, steps=builder.steps, result=result, updates=updates)


def symbols_of(tree: object) -> set[str]:
    sizes = [x.formula for x in leaves(tree) if isinstance(x, Size | Length)]
    return {name for size in sizes for name in symbols_in(size)}


def needs(step: Step) -> Iterator[Ref | str]:
    """The values and the symbols that a step reads."""
    yield from refs_in(step.args)
    lengths = [Length(size) for output in step.outputs for size in output.shape]
    yield from sorted(symbols_of([step.args, lengths]))


def gives(step: Step) -> list[Ref | str]:
    return [step.args["symbol"]] if step.op == "item" else [x.ref for x in step.outputs]


def ancestors(steps: list[Step], wanted: Iterable[Ref | str]) -> set[Ref | str]:
    """These values and symbols, and all that they are computed from."""
    found = set(wanted)
    for step in reversed(steps):
        if not found.isdisjoint(gives(step)):
            found.update(needs(step))
    return found


def needed(program: Program) -> set[Ref | str]:
    checked = [x for step in program.steps if step.op in CHECKS for x in needs(step)]
    ends = [program.result, program.updates]
    return ancestors(program.steps, [*checked, *refs_in(ends), *symbols_of(ends)])


def pruned(program: Program) -> Program:
    live = needed(program)
    steps = [x for x in program.steps if x.op in CHECKS or not live.isdisjoint(gives(x))]
    arrays = {name: x for name, x in program.arrays.items() if x.ref in live}
    return dataclasses.replace(program, steps=steps, arrays=arrays)
