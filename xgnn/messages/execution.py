"""Runs a program: in the kernel alone, or over blocks of edges where rows must be stored.

Rows are stored for a matrix product that is too large for the kernel, and to save a second pass
from repeating the products of the first.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import GroupBoth, formula
from xgnn.core.program import (
    EDGE,
    Program,
    Sink,
    Term,
    in_order,
    load,
    rewritten,
)
from xgnn.messages.passes import repeats_products, swept

# The most entries of a matrix that the kernel multiplies by itself. On a CPU that is what stays in
# the cache. On a GPU the framework's product is the faster for all but narrow ones.
LARGEST_MATRIX = {"cpu": 256 * 256, "cuda": 1024}
# A block has at least so many edges, and twice the nodes, since it adds to every node's sums.
SMALLEST_BLOCK = {"cpu": 1 << 13, "cuda": 1 << 18}


class Loops(Protocol):
    """A framework's loop, whose compiled form does not grow with its count."""

    def repeat(
        self, count: int, body: Callable[[int, list[Array]], list[Array]], state: list[Array], /
    ) -> list[Array]: ...
    def rows(self, x: Array, start: int, count: int, /) -> Array: ...
    def add_rows(self, total: Array, start: int, rows: Array, /) -> Array:
        """`total` with these rows added from `start` on, in place where the framework allows."""

    def at_most(self, start: int, limit: int, /) -> int: ...


def is_large(term: Term, device: str) -> bool:
    return term.op == "product" and term.args[0].width * term.width > LARGEST_MATRIX[device]


def _is_large_outer(sink: Sink, device: str) -> bool:
    return sink.kind == "outer" and sink.args[0].width * sink.args[1].width > LARGEST_MATRIX[device]


def _terms_of(sinks: Sequence[Sink]) -> list[Term]:
    return in_order([x for sink in sinks for x in sink.args])


def _with_rows(sinks: Sequence[Sink], rows: Mapping[Term, Array]) -> list[Sink]:
    """The sinks, in which each of these terms is a load of its rows."""

    def change(old: Term, new: Term) -> Term:
        return load(EDGE, rows[old], old.width) if old in rows else new

    done: dict[Term, Term] = {}
    return [sink._replace(args=tuple(rewritten(sink.args, change, done))) for sink in sinks]


def _staged(
    xp: Namespace, graph: Graph, sinks: list[Sink], dtype: str, device: str
) -> list[list[Array]]:
    """Each sink's outputs. The framework runs the large products, and the kernel the rest."""

    def run(sinks: Sequence[Sink]) -> list[Array]:
        return swept(xp, graph, *Program.of(sinks, dtype), is_block=True) if sinks else []

    while True:
        waiting, ready = set[Term](), list[Term]()
        for term in _terms_of(sinks):
            is_late = any(x in waiting for x in term.args)
            waiting |= {term} if is_late or is_large(term, device) else set()
            ready += [term] if term in waiting and not is_late else []
        if not ready:
            break
        factors = {(t.args[0], t.detail.dtype): None for t in ready if t.args[0].op != EDGE}
        stored = dict(zip(factors, run([Sink(EDGE, (x,), d) for x, d in factors]), strict=True))
        done = {
            t: formula.product(xp, t, stored.get((t.args[0], t.detail.dtype), t.args[0].array))
            for t in ready
        }
        del stored
        sinks = _with_rows(sinks, done)

    direct = []
    for sink in sinks:
        if _is_large_outer(sink, device) and sink.precision:
            direct += [Sink(EDGE, (x,), sink.precision.dtype) for x in sink.args]
        else:
            direct.append(sink)
    results, found = iter(run(direct)), []
    for sink in sinks:
        if _is_large_outer(sink, device) and sink.precision:
            outer = xp.matmul(next(results).T, next(results), sink.precision.option)
            found.append([xp.cast(outer, sink.dtype)])
        else:
            found.append([next(results) for _ in range(sink.num_outputs)])
    return found


def _joined(
    xp: Namespace, kind: str, first: Sequence[Array], later: Sequence[Array]
) -> list[Array]:
    """The outputs of a maximum or a softmax over two sets of edges."""
    peak = xp.maximum(first[0], later[0])
    if kind == "max":
        ties = [xp.where((top == peak) | (top != top), count, 0) for top, count in (first, later)]
        return [peak, ties[0] + ties[1]]
    scales = xp.exp(first[0] - peak), xp.exp(later[0] - peak)
    return [peak, *[first[i] * scales[0] + later[i] * scales[1] for i in (1, 2)]]


def block_size(graph: Graph, device: str) -> int:
    """The edges in a block.

    It depends on the graph alone, so that the backward pass repeats each product bit for bit.
    """
    most = max(SMALLEST_BLOCK[device], 2 * graph.num_sources, 2 * graph.num_targets)
    return -(-graph.num_edges // -(-graph.num_edges // most))


def _in_blocks(
    xp: Namespace,
    loops: Loops,
    graph: Graph,
    program: Program,
    arrays: Sequence[Array],
    device: str,
) -> list[Array]:
    edges, size, like = graph.num_edges, block_size(graph, device), graph.by_target.index
    # A sum over the blocks rounds once, at its end.
    sinks = [
        sink if sink.kind == EDGE else sink._replace(dtype=program.dtype)
        for sink in program.terms(arrays)[1]
    ]
    of_edges = [term for term in _terms_of(sinks) if term.op == EDGE]

    def add_block(number: int, state: list[Array]) -> list[Array]:
        # The last block steps back to keep its size, and pads the edges that it repeats.
        start = loops.at_most(number * size, edges - size)
        is_new = xp.arange(like, size) >= number * size - start
        source, target = [
            xp.where(is_new, loops.rows(side.index, start, size), -1) for side in graph
        ]
        sources, targets = xp.rows(like, graph.num_sources), xp.rows(like, graph.num_targets)
        block = GroupBoth(source, sources, target, targets, graph.by_target.rowptr, True).build(xp)
        own = _with_rows(sinks, {x: loops.rows(x.array, start, size) for x in of_edges})
        earlier, totals = iter(state), list[Array]()
        for sink, found in zip(own, _staged(xp, block, own, program.dtype, device), strict=True):
            so_far = [next(earlier) for _ in found]
            if sink.num_outputs > 1:
                totals += _joined(xp, sink.kind, so_far, found)
            else:
                totals.append(
                    loops.add_rows(so_far[0], start if sink.kind == EDGE else 0, found[0])
                )
        return totals

    shapes, state = program.shapes(graph.num_sources, graph.num_targets, edges), list[Array]()
    for sink in sinks:
        first = {"max": -float("inf"), "softmax": formula.LOWEST[program.dtype]}.get(sink.kind, 0)
        for value in (first, 0, 0)[: sink.num_outputs]:
            state.append(xp.full(like, shapes[len(state)][0], value, sink.dtype))
    state = loops.repeat(-(-edges // size), add_block, state)
    return [xp.cast(x, dtype) for x, (_, dtype) in zip(state, shapes, strict=True)]


@functools.lru_cache(maxsize=1024)
def _largest_matrix(program: Program) -> int:
    widths = [step.width for step in program.steps]
    sizes = [widths[step.args[0]] * step.width for step in program.steps if step.op == "product"]
    sizes += [widths[s.args[0]] * widths[s.args[1]] for s in program.sinks if s.kind == "outer"]
    return max(sizes, default=0)


def execute(
    xp: Namespace,
    loops: Loops,
    graph: Graph,
    program: Program,
    arrays: Sequence[Array],
    device: str,
) -> list[Array]:
    """The outputs, with no derivatives. `device` is "cpu" or "cuda"."""
    stores_rows = _largest_matrix(program) > LARGEST_MATRIX[device] or repeats_products(program)
    if not stores_rows or not graph.num_edges:
        return swept(xp, graph, program, arrays, is_block=False)
    if graph.num_edges > block_size(graph, device):
        return _in_blocks(xp, loops, graph, program, arrays, device)
    found = _staged(xp, graph, program.terms(arrays)[1], program.dtype, device)
    return [output for outputs in found for output in outputs]
