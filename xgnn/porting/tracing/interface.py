"""Decides what a call of the converted model must be given, and where it may show its padding."""

import dataclasses
from collections.abc import Iterator

from torch import Tensor

from xgnn.porting.formulas import symbols_in
from xgnn.porting.passes.rewriting import needed
from xgnn.porting.program import NODE_MASK, Input, Path, Program, shown
from xgnn.porting.tracing.example import PLAIN, Example
from xgnn.porting.tracing.lines import Refusal
from xgnn.porting.tracing.reads import EVERY_FIELD

_OF_NODES = ("batch", "x", "pos", "z", "num_nodes")


def check_unpadded(example: Example, paths: list[Path]) -> None:
    for path in paths:
        if isinstance(x := example.values[path], Tensor) and (x == -1).any():
            raise Refusal(
                f"{shown(path)} holds -1 in the example, which marks padding",
                "Give an example without padding. The converted model takes padded batches.",
                [],
            )


def _rows(value: object) -> object:
    if isinstance(value, Tensor):
        return value.shape[0] if value.ndim else None
    return value if type(value) is int else None


def _masked_rows(example: Example) -> object:
    """The number of nodes that the keyword `node_mask` is about, unless the model has that name.

    The nodes are the rows of an argument such as `x`, or else of the first array not of the edges.
    """
    if "node_mask" in [*example.signature.parameters, *[path[-1] for path in example.values]]:
        return None
    indices = example.named_indices()
    rows = {
        example.name_of(path): len(x)
        for path, x in reversed(example.values.items())
        if isinstance(x, Tensor) and x.ndim and path not in example.fields
        if "edge" not in example.name_of(path) and not (path in indices and x.ndim == 2)
    }
    return next((rows[name] for name in (*_OF_NODES, *reversed(rows)) if name in rows), None)


def _masks(given: Input, example: Example) -> Iterator[Path]:
    """The paths of the masks that a call may add for an array of the nodes or of the graphs."""
    values, length = example.values, _rows(example.values[given.path])
    if (field := example.fields.get(given.path)) is None:
        if given.value.dtype and length == _masked_rows(example):
            yield NODE_MASK
        return
    record, kind = field[:-1], given.path[len(field) :]
    if length in [_rows(values.get((*record, name, *kind))) for name in _OF_NODES]:
        yield from [(*record, name, *kind) for name in ("node_mask", "batch")]
    graphs = values.get((*record, "num_graphs"))
    if graphs is not None and length == graphs + (field[-1] == "ptr"):
        yield *record, "graph_mask"


def _marks(given: Input, program: Program, example: Example) -> tuple[Path, ...]:
    """The paths that may show an input's padding.

    They are matched by their lengths in the example, since a model may never tie an array to the
    index beside it.
    """
    if (length := _rows(example.values[given.path])) is None:
        return ()
    size, named = given.value.shape[0], example.named_indices()
    tied = [x for x in program.inputs if x.padding is not None and x.value.shape[x.padding] == size]
    if any(x.padding for x in tied):
        return ()
    # The example may have as many edges as nodes.
    names = [example.name_of(x.path) for x in program.inputs if x.value.shape[:1] == (size,)]
    is_of_edges = any("edge" in name for name in names)
    kinds = [2] if is_of_edges else [1] if set(names) & set(_OF_NODES) else [1, 2]
    alike = [path for path, x in named.items() if x.shape[-1] == length and x.ndim in kinds]
    alike = [path for path in alike if path[-1] == given.path[-1]] or alike
    index = [] if any(x.path in named for x in tied) else alike
    masks = [] if is_of_edges else _masks(given, example)
    return *index, *[path for path in masks if path not in example.values]


def _wanted(program: Program, example: Example) -> list[Input]:
    """Every argument; and of the fields of a `Data`, those whose values or lengths are used."""
    live = needed(program)
    used = [x for x in program.inputs if x.path not in example.fields or x.value.ref in live]
    known = {n for x in used if x.value.dtype for n in x.value.shape if isinstance(n, str)}
    for given in program.inputs:
        own = {name for size in given.value.shape for name in symbols_in(size)}
        is_constant = not given.value.dtype and any(given.where) and not own
        if given not in used and (own & live - known or is_constant):
            used.append(given)
            known |= own
    # One whose length is a formula comes after those that give the symbols.
    return sorted(
        used, key=lambda x: (any(isinstance(n, tuple) for n in x.value.shape), not x.value.dtype)
    )


def with_interface(program: Program, example: Example, read: set[Path]) -> Program:
    """Sets what a call must give. `read` are the fields of a `Data` that the model asked for."""
    check_unpadded(example, [x.path for x in program.inputs if x.padding is not None])
    inputs = [x._replace(marks=_marks(x, program, example)) for x in _wanted(program, example)]
    fixed: dict[Path, object] = {
        (n,): x for n, x in example.defaults.items() if n not in example.given and x is not None
    }
    for path, value in program.fixed.items():
        field = example.fields.get(path)
        is_listed = field and (*field[:-1], EVERY_FIELD) in read and isinstance(value, int | float)
        if field and field not in read and not is_listed:
            continue
        if not isinstance(value, PLAIN):
            raise Refusal(
                f"{shown(path)} is a {type(value).__name__}",
                "Pass tensors, numbers and strings, in tuples, lists, dicts or a Data.",
                [],
            )
        fixed[path] = value
    asked = sorted((path for path in read if _is_field(str(path[-1]))), key=str)
    unused = [path for path, field in example.fields.items() if field in asked]
    unused = [path for path in unused if all(path != x.path for x in inputs)]
    return dataclasses.replace(program, inputs=inputs, fixed=fixed, asked=asked, unused=unused)


def _is_field(name: str) -> bool:
    """False for names such as `num_nodes`, which a `Data` computes from other fields."""
    return not name.startswith(("_", "num_", EVERY_FIELD))
