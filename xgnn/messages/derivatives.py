"""The derivatives of a program, each of which is another program. So one rule gives every order."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.program import (
    PLACES,
    TARGET,
    WITH_ARRAY,
    Program,
    Sink,
    Term,
    apply,
    in_order,
    load,
    number,
    where,
)
from xgnn.messages import mixing

# Gives the outputs of sinks on one graph, differentiably.
Runner: TypeAlias = Callable[[Sequence[Sink]], Sequence[Array]]
# A framework's differentiable call of a program.
RunProgram: TypeAlias = Callable[[Graph, Program, Sequence[Array]], Sequence[Array]]


def runner(run: RunProgram, graph: Graph, program: Program) -> Runner:
    """Runs the sinks of a derivative over the same graph, and in the same dtype, as `program`."""
    return lambda sinks: run(graph, *Program.of(sinks, program.dtype))


def _power_by_base(d: Term, y: Term, a: Term, b: Term) -> Term:
    if b.op != "number":
        return where(apply("equal", b, 0), 0, d * (b * apply("pow", a, b - 1)))
    return d * (b * apply("pow", a, float(b.detail) - 1)) if float(b.detail) else number(0, d.width)


# For each argument of an elementwise step y, d times the partial derivative; None for a constant.
_Rule: TypeAlias = Callable[..., Term] | None
_TIMES_PARTIAL: dict[str, tuple[_Rule, ...]] = {
    "neg": (lambda d, y, x: -d,),
    "exp": (lambda d, y, x: d * y,),
    "expm1": (lambda d, y, x: d * (y + 1),),
    "log": (lambda d, y, x: d / x,),
    "log1p": (lambda d, y, x: d / (x + 1),),
    "sqrt": (lambda d, y, x: d / (2 * y),),
    "sin": (lambda d, y, x: d * apply("cos", x),),
    "cos": (lambda d, y, x: -(d * apply("sin", x)),),
    "tanh": (lambda d, y, x: d * (1 - y * y),),
    "sigmoid": (lambda d, y, x: d * (y * (1 - y)),),
    "softplus": (lambda d, y, x: d * apply("sigmoid", x),),
    "erf": (lambda d, y, x: d * (2 / math.sqrt(math.pi) * apply("exp", -(x * x))),),
    "add": (lambda d, y, a, b: d, lambda d, y, a, b: d),
    "sub": (lambda d, y, a, b: d, lambda d, y, a, b: -d),
    "mul": (lambda d, y, a, b: d * b, lambda d, y, a, b: d * a),
    "div": (lambda d, y, a, b: d / b, lambda d, y, a, b: -(d / b * y)),
    "pow": (
        _power_by_base,
        lambda d, y, a, b: d * (y * apply("log", where(apply("equal", a, 0), 1, a))),
    ),
    "where": (None, lambda d, y, c, a, b: where(c, d, 0), lambda d, y, c, a, b: where(c, 0, d)),
}
CONSTANT = ("number", "stop", "peak", "less", "less_equal", "equal")


def _varying(term: Term) -> list[int]:
    """The positions of the arguments that the term has a derivative for."""
    return [] if term.op in CONSTANT else list(range(term.op == "where", len(term.args)))


def _times_partial(term: Term, position: int, d: Term) -> Term:
    rule = _TIMES_PARTIAL[term.op][position]
    assert rule is not None
    return rule(d, term, *term.args)


def _product(x: Term, matrix: Array, precision: object) -> Term:
    return Term("product", [x], matrix.shape[1], precision, matrix)


def _sum(terms: Sequence[Term]) -> Term:
    return sum(terms[1:], terms[0])


def _linearised(
    xp: Namespace, sinks: Sequence[Sink], outputs: Sequence[Array]
) -> list[tuple[int, Sink, Array | None]]:
    """Replaces each differentiable output by a plain sum that has the same derivatives.

    It gives the output's position, the sum, and an array to divide the sum by, or None. `outputs`
    is read only for a maximum or a softmax.
    """
    found: list[tuple[int, Sink, Array | None]] = []
    at = 0
    for sink in sinks:
        x = sink.args[0]
        if sink.kind == "max":
            best, ties = xp.stop_gradient(outputs[at]), xp.stop_gradient(outputs[at + 1])
            level = load(TARGET, xp.where(best != best, math.inf, best), x.width)
            winners = Sink(TARGET, (where(x < level, 0, x),), sink.dtype)
            found.append((at, winners, xp.where(ties == 0, 1, ties)))
        elif sink.kind == "softmax":
            weight = apply("exp", x - load(TARGET, xp.stop_gradient(outputs[at]), x.width))
            found.append((at + 1, Sink(TARGET, (weight,), sink.dtype), None))
            found.append((at + 2, Sink(TARGET, (weight * sink.args[1],), sink.dtype), None))
        else:
            found.append((at, sink, None))
        at += sink.num_outputs
    return found


def reads_outputs(program: Program) -> bool:
    return any(sink.num_outputs > 1 for sink in program.sinks)


def _back(term: Term, position: int, d: Term) -> Term:
    """The cotangent of one argument, from that of the term."""
    width = term.args[position].width
    if term.op == "mix":
        return mixing.transposed(term.detail, position, d, width)
    if term.op in ("spread", "total"):
        return mixing.total(d, width) if term.op == "spread" else mixing.spread(d, width)
    if term.op == "product":
        return _product(d, term.array.T, term.detail)
    return _times_partial(term, position, d)


def vjp(
    xp: Namespace,
    run: Runner,
    program: Program,
    arrays: Sequence[object],
    outputs: Sequence[Array],
    cotangents: Sequence[Array | None],
    wanted: Sequence[str | None],
) -> list[Array | None]:
    """The cotangent of each array that has a dtype in `wanted`, or None where that is zero.

    An array that the program is linear in is not read for its own cotangent.
    """
    terms, sinks = program.terms(arrays)
    holders = [term for term in terms if term.op in WITH_ARRAY]
    dtypes = {term: dtype for term, dtype in zip(holders, wanted, strict=True) if dtype}
    linear = [x for x in _linearised(xp, sinks, outputs) if cotangents[x[0]] is not None]
    order, active = in_order([x for _, sink, _ in linear for x in sink.args]), set(dtypes)
    for term in order:
        if any(term.args[i] in active for i in _varying(term)):
            active.add(term)

    received: dict[Term, list[Term]] = {}
    for at, sink, divisor in linear:
        given, x = cotangents[at], sink.args[0]
        assert given is not None
        if sink.kind == "outer":
            received.setdefault(x, []).append(_product(sink.args[1], given.T, sink.precision))
            received.setdefault(sink.args[1], []).append(_product(x, given, sink.precision))
        else:
            given = given if divisor is None else given / divisor
            received.setdefault(x, []).append(load(sink.kind, given, x.width))

    found: dict[Term, Sink] = {}
    for term in reversed(order):
        if term not in active or term not in received:
            continue
        d = _sum(received[term])
        if term in dtypes and term.op in PLACES:
            found[term] = Sink(term.op, (d,), dtypes[term])
        elif term in dtypes:
            found[term] = Sink("outer", (term.args[0], d), dtypes[term], term.detail)
        for i in _varying(term):
            if term.args[i] in active:
                received.setdefault(term.args[i], []).append(_back(term, i, d))
    results = dict(zip(found, run(list(found.values())) if found else [], strict=True))
    return [results.get(term) for term in holders]


def _forward(term: Term, tangents: dict[Term, Term], own: Array | None) -> list[Term]:
    """The terms that add up to a term's tangent. `own` is the tangent of the term's own array."""
    if term.op in PLACES:
        return [] if own is None else [load(term.op, own, term.width)]
    moving = [i for i in _varying(term) if term.args[i] in tangents]
    if term.op in _TIMES_PARTIAL:
        return [_times_partial(term, i, tangents[term.args[i]]) for i in moving]
    found = [] if own is None else [_product(term.args[0], own, term.detail)]
    if moving and term.op == "mix":
        runs = [run for run in term.detail if run.arg in moving]
        return [mixing.mix([tangents.get(x, x) for x in term.args], runs, term.width)]
    return found + [term.on([tangents[term.args[0]]]) for _ in moving]


def jvp(
    xp: Namespace,
    run: Runner,
    program: Program,
    arrays: Sequence[Array],
    outputs: Sequence[Array],
    given: Sequence[Array | None],
) -> list[Array | None]:
    """The tangent of each output, from those of the arrays. None is zero."""
    terms, sinks = program.terms(arrays)
    own = dict(zip([term for term in terms if term.op in WITH_ARRAY], given, strict=True))
    linear, tangents = _linearised(xp, sinks, outputs), dict[Term, Term]()
    for term in in_order([x for _, sink, _ in linear for x in sink.args]):
        if parts := _forward(term, tangents, own.get(term)):
            tangents[term] = _sum(parts)
    moved = [
        (at, sink._replace(args=(*sink.args[:i], tangents[x], *sink.args[i + 1 :])), divisor)
        for at, sink, divisor in linear
        for i, x in enumerate(sink.args)
        if x in tangents
    ]
    found: list[Array | None] = [None] * len(outputs)
    results = run([sink for _, sink, _ in moved]) if moved else []
    for (at, _, divisor), result in zip(moved, results, strict=True):
        result = result if divisor is None else result / divisor
        found[at] = result if (earlier := found[at]) is None else earlier + result
    return found
