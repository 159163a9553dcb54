"""Runs a program with sums at both ends of the edges, although a kernel sums at only one.

The program either runs once for each end, and repeats what the two share; or its one pass stores
the rows for the other end, which `contract` then sums. Both ways keep every sum in a fixed order,
with no atomics.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import DST, SRC, Contract
from xgnn.core.primitives.sweep import Sweep
from xgnn.core.program import EDGE, SOURCE, TARGET, Program, Sink, in_order

_NARROW = 4  # so many values for each edge take less memory than the graph does
_COSTLY = 1024  # so many multiplications for each edge take longer than storing its row


class _Pass(NamedTuple):
    """One run of the kernel, with the positions of its arrays and outputs in the whole program."""

    program: Program
    arrays: list[Any]
    outputs: list[int]


def _sinks_of(program: Program) -> list[Sink]:
    """The program's sinks, on terms that hold the position of each array in place of the array."""
    return program.terms(range(len(program.steps)))[1]


def _by_output(sinks: Sequence[Sink]) -> list[Sink]:
    return [sink for sink in sinks for _ in range(sink.num_outputs)]


def _pass(sinks: Sequence[Sink], left_out: Sequence[str], dtype: str) -> _Pass:
    """The pass that computes every sink, except those at the places `left_out`."""
    outputs = [i for i, sink in enumerate(_by_output(sinks)) if sink.place not in left_out]
    return _Pass(*Program.of([s for s in sinks if s.place not in left_out], dtype), outputs)


def _has_both_ends(sinks: Sequence[Sink]) -> bool:
    return {SOURCE, TARGET} <= {sink.place for sink in sinks}


def _narrow_end(sinks: Sequence[Sink]) -> str | None:
    """An end whose sinks are all sums of few values, such as the gradient of positions."""
    for end in (SOURCE, TARGET):
        own = [sink for sink in sinks if sink.place == end]
        if all(s.kind == end for s in own) and sum(s.args[0].width for s in own) <= _NARROW:
            return end
    return None


@functools.lru_cache(maxsize=1024)
def repeats_products(program: Program) -> bool:
    """Whether a pass by the sources would cost more than storing its rows, in blocks."""
    sinks = _sinks_of(program)
    if not _has_both_ends(sinks) or _narrow_end(sinks):
        return False
    steps = in_order([sink.args[0] for sink in sinks if sink.place == SOURCE])
    return sum(x.args[0].width * x.width for x in steps if x.op == "product") >= _COSTLY


@functools.lru_cache(maxsize=1024)
def _planned(program: Program, may_store: bool) -> tuple[list[_Pass], dict[int, Sink]]:
    """The passes; and the sinks whose rows they store, by the positions of their outputs."""
    sinks, dtype = _sinks_of(program), program.dtype
    if not _has_both_ends(sinks):
        return [_pass(sinks, (), dtype)], {}
    end = _narrow_end(sinks) or (SOURCE if may_store and repeats_products(program) else None)
    if end is None:
        others = {sink.place for sink in sinks} - {SOURCE}
        return [_pass(sinks, [SOURCE], dtype), _pass(sinks, list(others), dtype)], {}
    stored = [Sink(EDGE, sink.args, dtype) if sink.kind == end else sink for sink in sinks]
    later = {i: sink for i, sink in enumerate(_by_output(sinks)) if sink.kind == end}
    return [_pass(stored, (), dtype)], later


def swept(
    xp: Namespace, graph: Graph, program: Program, arrays: Sequence[Array], *, is_block: bool
) -> list[Array]:
    """Runs the program in the kernel. Wide rows are stored only if the graph is a block."""
    passes, later = _planned(program, is_block)
    found: dict[int, Array] = {}
    for part, inputs, outputs in passes:
        results = xp.run(Sweep(graph, [arrays[i] for i in inputs], part))
        found.update(zip(outputs, results, strict=True))
    for i, sink in later.items():
        total = Contract(graph, edge=found[i], out=SRC if sink.kind == SOURCE else DST, edge_axes=1)
        found[i] = xp.cast(xp.run(total), sink.dtype)
    return [found[i] for i in range(len(found))]
