"""A `Program` as the integers that its kernel reads. xgnn/kernels/sweep/code.h describes them."""

import functools
import struct
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from xgnn.core.program import (
    EDGE,
    ELEMENTWISE,
    PLACES,
    SHARED,
    SOURCE,
    TARGET,
    WITH_ARRAY,
    Program,
    Run,
    Step,
)

# `Op` in xgnn/kernels/sweep/code.h. Saved exports hold these numbers, so a new one goes last.
OPCODES = (
    *("neg", "exp", "expm1", "log", "log1p", "sqrt", "sin", "cos"),
    *("tanh", "sigmoid", "softplus", "erf"),
    *("add", "sub", "mul", "div", "pow", "less", "less_equal", "equal"),
    *("where", "where_less", "where_less_equal", "where_equal"),
    *("number", "source", "target", "edge", "shared"),
    *("spread", "total", "peak", "copy_columns", "add_columns", "product"),
    *("to_edges", "sum_rows", "max_rows", "softmax_rows", "sum_all", "outer"),
)
_SINKS = {SOURCE: "sum_rows", TARGET: "sum_rows", EDGE: "to_edges", SHARED: "sum_all"}
_SINKS |= {"max": "max_rows", "softmax": "softmax_rows", "outer": "outer"}
_COMPARISONS = ("less", "less_equal", "equal")
_ELEMENTWISE = {*ELEMENTWISE, *[f"where_{name}" for name in _COMPARISONS]}
HEADER, WORDS = 5, 8  # how many integers come first, and how many make an instruction


class Encoding(NamedTuple):
    words: tuple[int, ...]
    columns: int  # of all registers


def _simplified(program: Program) -> tuple[list[Step], list[tuple[int, ...]]]:
    """The steps and each sink's arguments, with no use of `stop`, and comparisons inside `where`.

    A `spread` of a number is a number. None of this changes a bit of any value.
    """
    steps: list[Step] = []
    same: list[int] = []
    for op, given, width, detail in program.steps:
        args = tuple([same[i] for i in given])
        is_copy = op == "stop" or (op == "spread" and steps[args[0]].width == width)
        same.append(args[0] if is_copy else len(steps))
        if op == "where" and (test := steps[args[0]]).op in _COMPARISONS:
            steps.append(Step(f"where_{test.op}", (*test.args, *args[1:]), width, None))
        elif op == "spread" and steps[args[0]].op == "number":
            steps.append(steps[args[0]]._replace(width=width))
        else:
            steps.append(Step(op, args, width, detail))
    return steps, [tuple([same[i] for i in sink.args]) for sink in program.sinks]


def _tiles(runs: Sequence[Run], width: int) -> bool:
    """Whether each column is in exactly one run."""
    end = 0
    for run in sorted(runs, key=lambda run: run.to):
        if run.to != end:
            return False
        end += run.length
    return end == width


class _Encoder:
    """Gives each step a register, which a later step of its width takes over after its last use.

    Steps that are the same for every edge come first, and run once for many tiles.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.steps, self.sunk = _simplified(program)
        with_array = [i for i, step in enumerate(self.steps) if step.op in WITH_ARRAY]
        self.arrays = {position: number for number, position in enumerate(with_array)}
        self.words: list[int] = []
        self.columns = 0
        self.registers: dict[int, int] = {}
        self.numbers: dict[str, int] = {}
        self.free: defaultdict[int, list[int]] = defaultdict(list)
        self.uses = [0] * len(self.steps)
        for args in self.sunk:
            self.count_uses(args, wants_rows=True)
        for position, step in reversed(list(enumerate(self.steps))):
            if self.uses[position]:
                self.count_uses(step.args, step.op not in _ELEMENTWISE)
        self.varies: list[bool] = []
        for op, args, _, _ in self.steps:
            self.varies.append(op in (SOURCE, TARGET, EDGE) or any(self.varies[i] for i in args))

    def count_uses(self, args: Sequence[int], wants_rows: bool) -> None:
        """An elementwise step reads a number from one column, so that needs no whole register."""
        for i in args:
            self.uses[i] += wants_rows or self.steps[i].op != "number"

    def emit(self, op: str, *fields: int) -> None:
        self.words += [OPCODES.index(op), *fields, *[0] * (WORDS - 1 - len(fields))]

    def emit_number(self, text: str, width: int, out: int) -> None:
        self.emit("number", width, out, *struct.unpack("<ii", struct.pack("<d", float(text))))

    def take(self, width: int) -> int:
        if self.free[width]:
            return self.free[width].pop()
        self.columns += width
        return self.columns - width

    def release(self, args: Sequence[int], varies: bool) -> None:
        """A prepared register that any tile reads is never released."""
        for i in args:
            if self.varies[i] == varies and self.steps[i].op != "number":
                self.uses[i] -= 1
                if not self.uses[i]:
                    self.free[self.steps[i].width].append(self.registers[i])

    def operand(self, position: int) -> int:
        step = self.steps[position]
        return ~self.numbers[step.detail] if step.op == "number" else self.registers[position]

    def compute(self, position: int) -> None:
        op, args, width, detail = self.steps[position]
        if op in _ELEMENTWISE:
            self.release(args, self.varies[position])  # first, since it may work in place
            self.registers[position] = out = self.take(width)
            self.emit(op, width, out, *map(self.operand, args))
            return
        self.registers[position] = out = self.take(width)
        given = [(self.registers[i], self.steps[i].width) for i in args]
        if op == "number":
            self.emit_number(detail, width, out)
        elif op in PLACES:
            self.emit(op, width, out, self.arrays[position])
        elif op == "mix":
            if not (copies := _tiles(detail, width)):
                self.emit_number("0", width, out)
            for arg, *run in detail:
                self.emit(
                    "copy_columns" if copies else "add_columns", width, out, *given[arg], *run
                )
        else:
            self.emit(op, width, out, *given[0], self.arrays.get(position, 0))
        self.release(args, self.varies[position])

    def sink(self, number: int, output: int) -> None:
        args = self.sunk[number]
        first, last = self.steps[args[0]].width, self.steps[args[-1]].width
        if (kind := self.program.sinks[number].kind) == "softmax" and first != last:
            raise ValueError(f"a softmax has {first} scores for {last} values; expected one each")
        self.emit(
            _SINKS[kind], last, output, self.registers[args[0]], self.registers[args[-1]], first
        )
        self.release(args, True)

    def encode(self) -> Encoding:
        ends = {sink.place for sink in self.program.sinks} & {SOURCE, TARGET}
        if len(ends) > 1:
            raise ValueError("a sweep has sinks at both ends of the edges; it can walk only one")
        needed = [position for position, uses in enumerate(self.uses) if uses]
        for position in needed:
            step = self.steps[position]
            for op, _, _, text in [self.steps[i] for i in step.args if step.op in _ELEMENTWISE]:
                if op == "number" and text not in self.numbers:
                    self.numbers[text] = self.take(1)
                    self.emit_number(text, 1, self.numbers[text])
        for position in needed:
            if not self.varies[position]:
                self.compute(position)
        prepared = len(self.words) // WORDS

        # A sink runs as soon as it can, which frees its registers.
        after: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        output = 0
        for number, (sink, args) in enumerate(zip(self.program.sinks, self.sunk, strict=True)):
            after[max(i if self.varies[i] else -1 for i in args)].append((number, output))
            output += sink.num_outputs
        for position in [-1, *[i for i in needed if self.varies[i]]]:
            if position >= 0:
                self.compute(position)
            for number, output in after[position]:
                self.sink(number, output)
        flags = int(self.program.dtype == "float64"), int(SOURCE in ends)
        header = *flags, self.columns, prepared, len(self.words) // WORDS
        return Encoding((*header, *self.words), self.columns)


@functools.lru_cache(1024)
def encode(program: Program) -> Encoding:
    return _Encoder(program).encode()
