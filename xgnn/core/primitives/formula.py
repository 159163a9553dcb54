"""A `Program` in a framework's own array operations, which defines what its kernel computes."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.portable import Edges
from xgnn.core.program import EDGE, PLACES, SHARED, SOURCE, Program, Sink, Term, in_order

_OPERATORS: dict[str, Callable[..., Any]] = {
    "neg": operator.neg,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": operator.pow,
}
_COMPARISONS = {"less": operator.lt, "less_equal": operator.le, "equal": operator.eq}
LOWEST = {"float32": -float.fromhex("0x1.fffffep127"), "float64": -1.7976931348623157e308}


def _mixed(xp: Namespace, term: Term, args: Sequence[Array]) -> Array:
    """Runs that lie side by side are joined, and the layers of those that overlap are added."""
    rows = next((x for x in args if not xp.coincide(x.shape[0], 1)), args[0])
    layers: list[tuple[int, list[Array]]] = []

    def gap(width: int) -> list[Array]:
        return [xp.full(rows, (rows.shape[0], width), 0, rows.dtype)] if width else []

    for arg, start, to, length in sorted(term.detail, key=lambda run: run.to):
        piece = xp.broadcast_to(args[arg][:, start : start + length], (rows.shape[0], length))
        free = next((i for i, (end, _) in enumerate(layers) if end <= to), None)
        end, pieces = (0, []) if free is None else layers.pop(free)
        layers.append((to + length, [*pieces, *gap(to - end), piece]))
    joined = [xp.concatenate([*pieces, *gap(term.width - end)], 1) for end, pieces in layers]
    return sum(joined[1:], joined[0])


def product(xp: Namespace, term: Term, x: Array) -> Array:
    """A `product` step, in the dtype that the framework was to run it in."""
    dtype, option = term.detail
    return xp.matmul(xp.cast(x, dtype), xp.cast(term.array, dtype), option)


def computed(xp: Namespace, term: Term, args: Sequence[Array], like: Array, dtype: str) -> Array:
    """One step that loads nothing. What is the same for all rows may have only one."""
    op, width = term.op, term.width
    if op == "number":
        return xp.full(like, (1, width), float(term.detail), dtype)
    if op in _OPERATORS:
        result: Array = _OPERATORS[op](*args)
        return result
    if op in _COMPARISONS:
        flags: Array = _COMPARISONS[op](*args)
        return xp.cast(flags, dtype)
    if op == "where":
        return xp.where(args[0] != 0, args[1], args[2])
    if op == "mix":
        return _mixed(xp, term, args)
    (x,), given = args, term.args[0].width
    if op == "spread":
        repeated = xp.broadcast_to(x[:, :, None], (x.shape[0], given, width // given))
        return repeated.reshape(x.shape[0], width)
    if op in ("total", "peak"):
        groups = x.reshape(x.shape[0], width, given // width)
        return groups.sum(2) if op == "total" else xp.stop_gradient(xp.amax(groups, 2))
    if op == "product":
        return xp.cast(product(xp, term, x), dtype)
    return xp.stop_gradient(x) if op == "stop" else xp.elementwise(op, x)


def _sunk(edges: Edges, sink: Sink, rows: Sequence[Array], dtype: str) -> list[Array]:
    xp, graph = edges.xp, edges.graph

    def at_targets(values: Array, operation: str = "sum") -> Array:
        return edges.scatter(values, edges.target, graph.num_targets, operation)

    if sink.kind == "outer":
        option = sink.precision and sink.precision.option
        return [xp.matmul(edges.masked(rows[0]).T, edges.masked(rows[1]), option)]
    if sink.kind in (EDGE, SHARED):
        live = edges.masked(rows[0])
        return [live if sink.kind == EDGE else live.sum(0)[None]]
    if sink.kind == SOURCE:
        return [edges.scatter(rows[0], edges.source, graph.num_sources, "sum")]
    if sink.kind in PLACES:
        return [at_targets(rows[0])]
    score, has_rows = rows[0], at_targets(xp.cast(edges.live, dtype))[:, None] > 0
    if sink.kind == "max":
        best = xp.where(has_rows, at_targets(score, "max"), -math.inf)
        wins = (score == edges.gather(best, edges.target)) | (score != score)
        return [best, at_targets(xp.cast(wins, dtype))]
    finite = xp.stop_gradient(xp.where(score > LOWEST[dtype], score, LOWEST[dtype]))
    peak = xp.where(has_rows, at_targets(finite, "max"), LOWEST[dtype])
    weight = xp.exp(edges.masked(score - edges.gather(peak, edges.target)))
    return [peak, at_targets(weight), at_targets(weight * rows[1])]


def evaluate(xp: Namespace, graph: Graph, program: Program, arrays: Sequence[Array]) -> list[Array]:
    """The program's outputs, with a stored row for each edge at every step."""
    edges, dtype, sinks = Edges(xp, graph), program.dtype, program.terms(arrays)[1]
    values: dict[Term, Array] = {}
    for term in in_order([arg for sink in sinks for arg in sink.args]):
        if term.op not in PLACES:
            value = computed(xp, term, [values[x] for x in term.args], edges.target, dtype)
        elif term.op in (EDGE, SHARED):
            value = xp.cast(term.array, dtype)
        else:
            index = edges.source if term.op == SOURCE else edges.target
            value = edges.gather(xp.cast(term.array, dtype), index)
        # Whatever a step makes of a padded edge, 0 * NaN must not reach an array's gradient.
        is_shared = term.op in ("number", "stop")
        values[term] = value if is_shared else xp.where(edges.live[:, None], value, 1)
    outputs = []
    for sink in sinks:
        rows = [xp.broadcast_to(values[x], (graph.num_edges, x.width)) for x in sink.args]
        outputs += [edges.result(x, sink.dtype) for x in _sunk(edges, sink, rows, dtype)]
    return outputs
