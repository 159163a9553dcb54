"""Turns a trace's expressions into formulas of symbols that a call can find out in order."""

from collections.abc import Iterator
from typing import Any

import sympy

from xgnn.porting.program import Input, Length, Output, Program, Size, Step, leaves, mapped
from xgnn.porting.tracing.symbols import Naming, Symbols


def _lengths(program: Program) -> Iterator[Any]:
    for step in program.steps:
        yield from (size for output in step.outputs for size in output.shape)
        yield from (x.formula for x in leaves(step.args) if isinstance(x, Length))


class _Settler:
    def __init__(self, program: Program, symbols: Symbols) -> None:
        self.naming, self.symbols = Naming(symbols), symbols
        self.lengths = list(
            dict.fromkeys(x for x in _lengths(program) if isinstance(x, sympy.Basic))
        )
        self.assumptions = [step for step in program.steps if step.op == "assume"]

    def argument(self, x: Any) -> Any:
        if isinstance(x, Length):
            return Length(self.naming.formula(x.formula))
        if isinstance(x, Size):
            found = self.naming.formula(x.formula)
            return Size(found) if isinstance(found, str | tuple) else found
        return x

    def output(self, output: Output) -> Output:
        return output._replace(shape=tuple(map(self.naming.formula, output.shape)))

    def _cause(self, size: Any) -> str:
        """The last line that has equated it with something."""
        for step in reversed(self.assumptions):
            if isinstance(fact := step.args["fact"].formula, sympy.Eq) and fact.has(size):
                return str(step.where)
        return ""

    def input(self, given: Input) -> Input:
        causes = []
        for size in given.value.shape:
            if is_open := self.naming.is_open(size):
                self.naming.named(size, bool(given.value.dtype))
            causes.append("" if is_open or isinstance(size, int) else self._cause(size))
        return given._replace(value=self.output(given.value), where=tuple(causes))

    def _item(self, step: Step) -> Step:
        size, settled = step.args["size"], self.naming.settled
        if not self.naming.is_open(size):
            args = {"x": step.args["x"], "value": self.argument(Size(size))}
            return step._replace(op="known_item", args=args)
        # Its capacity is that of the first length that it gives, such as `batch.max() + 1`.
        own = [n for n in self.lengths if settled(n).free_symbols & settled(size).free_symbols]
        offset = next((int(d) for n in own if (d := settled(n) - settled(size)).is_number), 0)
        args = {"x": step.args["x"], "symbol": self.naming.named(size + offset, bool(own))}
        args |= {"offset": offset, "name": step.args["name"], "bound": None}
        return step._replace(args=args)

    def _assumption(self, step: Step) -> Step | None:
        fact = step.args["fact"].formula
        if self.naming.always_holds(fact):
            return None
        problem = "the sizes of this call do not fit an operation as the example's did"
        if step.args["is_branch"]:
            problem = (
                "the model branches on a size, and goes another way for this call than for the "
                "example; convert it with an example that is like this call"
            )
        return step._replace(
            op="check", args={"holds": self.argument(Size(fact)), "problem": problem}
        )

    def step(self, step: Step) -> Step | None:
        if step.op == "item":
            return self._item(step)
        if step.op == "assume":
            return self._assumption(step)
        outputs = tuple(map(self.output, step.outputs))
        return step._replace(args=mapped(self.argument, step.args), outputs=outputs)


def settled(program: Program, symbols: Symbols) -> tuple[Program, dict[str, int]]:
    """The program, and the value of each of its symbols in the example."""
    settler = _Settler(program, symbols)
    inputs = [settler.input(given) for given in program.inputs]
    steps = list(filter(None, map(settler.step, program.steps)))
    result = mapped(settler.argument, program.result)
    found = Program(inputs, program.fixed, program.arrays, steps, program.updates, result)
    return found, settler.naming.example
