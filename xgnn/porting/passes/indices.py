"""Finds the inputs that are indices. They say where padding is, and bound sizes read from them."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from xgnn.porting.formulas import Formula, evaluated, is_rounded, symbols_in
from xgnn.porting.passes.rewriting import builder_of, symbols_of
from xgnn.porting.program import Input, Length, Path, Program, Ref, Size, leaves, refs_in

# The steps that keep every entry of their operands, and those that keep some.
_MOVES = ("view", "expand", "permute", "cat", "flip", "_to_copy")
_PICKS = ("slice", "gather")
# The arguments for which torch refuses -1, or xgnn takes it for a padded edge.
_INDICES = {
    "gather": ["index"],
    "reduce": ["index"],
    "xgnn.convolution": ["edge_index"],
    "xgnn.group_both": ["source", "target"],
}
_HEADROOM = 2  # for a size that the result does not show


def _are_edges(given: Input) -> bool:
    return len(given.value.shape) == 2 and given.value.shape[0] == 2


def _is_index(given: Input) -> bool:
    return given.value.dtype.startswith("int") and (
        _are_edges(given) or len(given.value.shape) == 1
    )


def _origins(program: Program, ops: tuple[str, ...]) -> dict[Ref, set[Ref]]:
    """For each value, the inputs whose entries these steps have moved into it."""
    found = defaultdict(set, {x.value.ref: {x.value.ref} for x in program.inputs if _is_index(x)})
    for step in program.steps:
        if step.op in ops:
            moved = refs_in(step.args.get("tensors") or step.args.get("x"))
            found[step.outputs[0].ref] = set().union(*[found[x] for x in moved])
    return found


def with_padding(program: Program, named: Collection[Path]) -> Program:
    """Marks the inputs in which -1 is padding.

    An index of one axis counts only if it is used whole, since in a slice of it -1 may mean
    something else.
    """
    indices = [step.args[name] for step in program.steps for name in _INDICES.get(step.op, ())]
    whole, in_part = (
        {origin for index in indices for origin in origins[index]}
        for origins in (_origins(program, _MOVES), _origins(program, _MOVES + _PICKS))
    )

    def marked(given: Input) -> Input:
        used = in_part if _are_edges(given) else whole
        is_marker = given.path in named or (_is_index(given) and given.value.ref in used)
        return given._replace(padding=len(given.value.shape) - 1) if is_marker else given

    return dataclasses.replace(program, inputs=[marked(given) for given in program.inputs])


class _Bounds:
    """Finds a formula of the inputs' lengths that a size read from values does not exceed."""

    def __init__(self, program: Program) -> None:
        self.program, self.builder = program, builder_of(program)
        self.indices = _origins(program, _MOVES + _PICKS)
        self.largest = _origins(program, (*_MOVES, *_PICKS, "amax", "add"))
        self.known = symbols_of([Length(n) for x in program.inputs for n in x.value.shape])

    def of_flags(self, x: Ref) -> Formula | None:
        """The bound on a count of set flags, or on a position in a sorted array."""
        while step := self.builder.producer(x, "view", "_to_copy", "slice"):
            x = step.args["x"]
        if step := self.builder.producer(x, "searchsorted"):
            return self.builder.outputs[step.args["boundaries"]].shape[0]
        if step := self.builder.producer(x, "sum"):
            _, shape, dtype = self.builder.outputs[step.args["x"]]
            return ("mul", 1, *shape) if dtype == "bool" else None
        return None

    def of_indices(self, x: Ref) -> Formula | None:
        """The bound on an index's largest entry: the length of the array that it points into."""
        origins, lengths = self.largest[x], list[Formula]()
        for step in self.program.steps:
            if step.op in ("gather", "reduce") and origins & self.indices[step.args["index"]]:
                rows = step.args["x"] if step.op == "gather" else step.outputs[0].ref
                lengths.append(self.builder.outputs[rows].shape[0])
        edges = [x for x in self.program.inputs if _are_edges(x) and _is_index(x)]
        if any(x.value.ref in origins for x in edges):
            firsts = [x.value.shape[0] for x in self.program.inputs if x.value.shape]
            lengths += [n for n in firsts if all(n != x.value.shape[1] for x in edges)]
        free = [n for n in dict.fromkeys(lengths) if symbols_in(n) and symbols_in(n) <= self.known]
        return ("max", *free) if free else None


def with_capacities(program: Program, example: Mapping[str, int]) -> Program:
    """Each size that is read from values gets a name, and a bound or else a capacity."""
    bounds, counts, capacities, steps = _Bounds(program), Counter[str](), {}, []
    outputs = bounds.builder.outputs
    shown = symbols_of([Length(n) for ref in refs_in(program.result) for n in outputs[ref].shape])
    lengths = symbols_of([Length(n) for x in outputs.values() if x.dtype for n in x.shape])
    # A rounded formula is looked up in a table, which has a length too.
    sizes = leaves([[step.args for step in program.steps], program.result])
    lengths |= symbols_of([x for x in sizes if isinstance(x, Length)])
    lengths |= symbols_of([x for x in sizes if isinstance(x, Size) and is_rounded(x.formula)])

    def room(symbol: str) -> int:
        return example[symbol] * (1 if symbol in shown else _HEADROOM)

    for given in program.inputs:  # jit traces an integer argument
        if not given.value.dtype and (size := given.value.shape[0]) in lengths:
            capacities[str(given.path[-1])] = example[str(size)]
    for step in program.steps:
        if step.op == "item" and step.args["symbol"] not in lengths:
            step = step._replace(args=step.args | {"name": ""})
        elif step.op == "item":
            name = step.args["name"]
            bound: Formula | None
            if count := bounds.of_flags(step.args["x"]):
                name, bound = "", ("add", count, step.args["offset"])
            else:
                counts[name] += 1
                name += f"_{counts[name]}" if counts[name] > 1 else ""
                bound, symbol = bounds.of_indices(step.args["x"]), step.args["symbol"]
                if bound is None or evaluated(bound, example, np) < example[symbol]:
                    capacities[name], bound = room(symbol), None
            step = step._replace(args=step.args | {"name": name, "bound": bound and Length(bound)})
        steps.append(step)
    return dataclasses.replace(program, steps=steps, capacities=capacities)
