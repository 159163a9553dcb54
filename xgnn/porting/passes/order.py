"""Finds the input axes whose padding may stay between the real rows, which saves a reordering.

An axis qualifies if no step numbers its rows, cuts it, or joins it to another axis.
"""

import dataclasses

from xgnn.core.primitives.fold import OPERATIONS
from xgnn.porting.builder import Builder
from xgnn.porting.formulas import Formula, symbols_in
from xgnn.porting.passes.rewriting import builder_of
from xgnn.porting.program import Output, Program, Ref, Step, refs_in
from xgnn.porting.running import draws, elementwise

_BY_FLAGS = """
    full expand permute wrap matmul sum prod mean amax amin any all logsumexp _softmax _safe_softmax
    _log_softmax links reversed_links given_links gather reduce spmm mapped_sum softmax stand_ins
    xgnn.group xgnn.group_both xgnn.contract xgnn.fold xgnn.attention xgnn.convolution
"""
_FREE = {*elementwise.RULES, *draws.RULES, *_BY_FLAGS.split()}
_TO_NODES = ("reduce", "spmm", "mapped_sum", "xgnn.convolution")
_ALONG_ONE_AXIS = ("slice", "slice_scatter", "cat", "cumsum", "argmax", "argmin", "argsort")


def _before(shape: tuple[Formula, ...], size: str) -> list[Formula]:
    return [n for n in shape[: shape.index(size)] if n != 1]


def _is_free(builder: Builder, step: Step, size: str) -> bool:
    operands: list[Output] = [builder.outputs[ref] for ref in refs_in(step.args)]
    shapes = [x.shape for x in (*operands, *step.outputs)]
    lengths = {n for shape in shapes for n in shape if size in symbols_in(n)}
    if not lengths:
        return True
    if lengths != {size} or any(shape.count(size) > 1 for shape in shapes):
        return False
    for x in operands:  # a sort gives the rows' numbers, which only a graph may hold
        sort = builder.producer(x.ref, "xgnn.group", "xgnn.group_both")
        if sort and step.op != "given_links" and x not in sort.outputs[::4] and size in x.shape:
            return False
    if step.op == "view":
        return all(size in x for x in shapes) and _before(shapes[0], size) == _before(
            shapes[1], size
        )
    if step.op in _ALONG_ONE_AXIS:
        return all(x.shape[step.args["dim"]] != size for x in operands)
    if step.op == "xgnn.fold" and "arg" in OPERATIONS[step.args["operation"]]:
        return False
    # Nothing may point into the axis.
    nodes = step.args["x"] if step.op in ("gather", *_TO_NODES[1:]) else None
    counted = [step.args.get(name) for name in ("rows", "cols", "sources", "targets")]
    pointed = [builder.outputs[ref] for ref in refs_in([nodes, counted])]
    pointed += step.outputs if step.op in _TO_NODES else ()
    return step.op in _FREE and all(x.shape[:1] != (size,) for x in pointed)


def _only_indexes(program: Program, ref: Ref) -> bool:
    copies = {ref}
    for step in program.steps:
        read = [name for name, x in step.args.items() if not copies.isdisjoint(refs_in(x))]
        if read and step.op in ("slice", "view"):
            copies.add(step.outputs[0].ref)
        elif not {"index", "source", "target", "edge_index"}.issuperset(read):
            return False
    return True


def with_unordered(program: Program) -> Program:
    builder, edges = builder_of(program), [x for x in program.inputs if x.padding == 1]
    sizes = dict.fromkeys(n for x in edges if isinstance(n := x.value.shape[1], str))
    free = [n for n in sizes if all(_is_free(builder, step, n) for step in program.steps)]
    indices = [x.value.ref for x in edges if _only_indexes(program, x.value.ref)]
    return dataclasses.replace(program, unordered=free, indices=indices)
