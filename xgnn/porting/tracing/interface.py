"""Decides what a call of the converted model must be given, and where it may show its padding."""

import dataclasses
from collections.abc import Iterator

from torch import Tensor

from xgnn.porting.formulas import symbols_in
from xgnn.porting.passes.rewriting import needed
from xgnn.porting.program import Input, Path, Program, shown
from xgnn.porting.tracing.example import PLAIN, Example
from xgnn.porting.tracing.lines import Refusal

_OF_NODES = ("batch", "x", "pos", "z", "num_nodes")


def check_unpadded(example: Example, paths: list[Path]) -> None:
    for path in paths:
        if isinstance(x := example.values[path], Tensor) and (x == -1).any():
            raise Refusal(
                f"{shown(path)} holds -1 in the example, which marks padding",
                "Give an example without padding. The converted model takes padded batches.",
                [],
            )


def _length(value: object) -> object:
    return (
        value.shape[0]
        if isinstance(value, Tensor) and value.ndim
        else value
        if type(value) is int
        else None
    )


def _marks(given: Input, example: Example) -> Iterator[Path]:
    """By the example's lengths, since the model may never tie an array to its `batch`."""
    values = example.values
    if (length := _length(values[given.path])) is None:
        return
    for path, x in values.items():
        is_batch = not {"batch", "batch_dict"}.isdisjoint(path) and isinstance(x, Tensor)
        if is_batch and x.shape == (length,) and not x.is_floating_point():
            yield path
    if (field := example.fields.get(given.path)) is not None:
        record, kind = field[:-1], given.path[len(field) :]
        counts = [_length(values.get((*record, name, *kind))) for name in _OF_NODES]
        masks = [(*record, name, *kind) for name in ("node_mask", "batch")] * (length in counts)
        is_of_graphs = length == values.get((*record, "num_graphs"))
        masks += [(*record, "graph_mask")] * is_of_graphs
        yield from (path for path in masks if path not in values)


def _wanted(program: Program, example: Example) -> list[Input]:
    """Every argument; and of the fields of a `Data`, those whose values or lengths are used."""
    live = needed(program)
    used = [x for x in program.inputs if x.path not in example.fields or x.value.ref in live]
    known = {n for x in used if x.value.dtype for n in x.value.shape if isinstance(n, str)}
    for given in program.inputs:
        own = {name for size in given.value.shape for name in symbols_in(size)}
        is_constant = not given.value.dtype and given.where and not own
        if given not in used and (own & live - known or is_constant):
            used.append(given)
            known |= own
    # One whose length is a formula comes after those that give the symbols.
    return sorted(
        used, key=lambda x: (any(isinstance(n, tuple) for n in x.value.shape), not x.value.dtype)
    )


def with_interface(program: Program, example: Example, read: set[Path]) -> Program:
    """`read` are the fields of a `Data` that the model asked for."""
    check_unpadded(example, [x.path for x in program.inputs if x.padding is not None])
    inputs = [x._replace(marks=tuple(_marks(x, example))) for x in _wanted(program, example)]
    fixed: dict[Path, object] = {
        (n,): x for n, x in example.defaults.items() if n not in example.given and x is not None
    }
    for path, value in program.fixed.items():
        if path in example.fields and example.fields[path] not in read:
            continue
        if not isinstance(value, PLAIN):
            raise Refusal(
                f"{shown(path)} is a {type(value).__name__}",
                "Pass tensors, numbers and strings, in tuples, lists, dicts or a Data.",
                [],
            )
        fixed[path] = value
    lacked = [p for p in read - set(example.fields.values()) if isinstance(p[-1], str)]
    fixed |= dict.fromkeys(sorted((p for p in lacked if _is_field(str(p[-1]))), key=str))
    return dataclasses.replace(program, inputs=inputs, fixed=fixed)


def _is_field(name: str) -> bool:
    """A `Data` counts its nodes and the like from other fields."""
    return not name.startswith(("_", "num_"))
