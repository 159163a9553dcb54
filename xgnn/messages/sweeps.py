"""Computes a reduction of a formula: hoists, matches an existing kernel, or fuses what is left."""

from collections.abc import Sequence
from dataclasses import dataclass

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import DST, SRC, Contract, Fold
from xgnn.core.primitives.fold import OPERATIONS
from xgnn.core.program import (
    EDGE,
    SHARED,
    SOURCE,
    TARGET,
    Program,
    Sink,
    Term,
    apply,
    load,
    rewritten,
)
from xgnn.messages import mixing
from xgnn.messages.derivatives import RunProgram
from xgnn.messages.hoisting import Hoister
from xgnn.messages.report import Report


@dataclass
class Sweeps:
    """Computes reductions of terms that hold plain arrays. Each result is a matrix in `dtype`."""

    xp: Namespace
    graph: Graph
    run: RunProgram
    dtype: str  # float32 or float64
    report: Report

    def __post_init__(self) -> None:
        self._hoister = Hoister(self.xp, self.graph, self.dtype)
        self._without_softmax: dict[Term, Term] = {}

    def _hoisted(self, *roots: Term) -> list[Term]:
        def change(_: Term, x: Term) -> Term:
            return self._weights(x) if x.op == "softmax" else x

        found, steps = self._hoister(rewritten(roots, change, self._without_softmax))
        self.report.hoisted(steps)
        return found

    def _fused(
        self, kind: str, args: Sequence[Term], dtype: str = "", is_min: bool = False
    ) -> Sequence[Array]:
        sink = Sink(kind, tuple(args), dtype or self.dtype)
        self.report.fused(sink, is_min)
        return self.run(self.graph, *Program.of([sink], self.dtype))

    def _factors(self, term: Term) -> tuple[Array | None, Array | None] | None:
        """`src` and `edge` of `Contract`, if the term is x_j, an edge array, or their product."""
        if term.op in (SOURCE, EDGE):
            found = (term.array, None) if term.op == SOURCE else (None, term.array)
        elif term.op == "mul" and SOURCE in (term.args[0].op, term.args[1].op):
            x, weight = term.args if term.args[0].op == SOURCE else term.args[::-1]
            weight = weight.args[0] if weight.op == "spread" else weight
            if weight.op != EDGE:
                return None
            heads = x.array.reshape(x.array.shape[0], weight.width, x.width // weight.width)
            found = x.array if weight.width == x.width else heads, weight.array
        else:
            return None
        # A wider copy of an edge array would be as large as what fusing saves.
        is_ready = all(x is None or self.xp.dtype_name(x) == self.dtype for x in found)
        return found if is_ready else None

    def _matched(self, call: Contract | Fold, term: Term, name: str) -> Array:
        self.report.matched(name, term)
        out = self.xp.run(call)
        result: Array = out.reshape(out.shape[0], term.width)
        return result

    def _weighted(self, scores: Term, values: Term) -> Sequence[Array]:
        peak, total, weighted = self._fused("softmax", self._hoisted(scores, values))
        return self.xp.stop_gradient(peak), self.xp.where(total == 0, 1, total), weighted

    def _weights(self, softmax: Term) -> Term:
        """A softmax as a plain formula, for uses other than a weighted sum.

        A sweep finds its maximum and its denominator first.
        """
        (scores,), width = softmax.args, softmax.width
        peak, total, _ = self._weighted(scores, scores)
        return apply("exp", scores - load(TARGET, peak, width)) / load(TARGET, total, width)

    def _attended(self, term: Term) -> Array | None:
        for weight, values in (term.args, term.args[::-1]) if term.op == "mul" else ():
            weight = weight.args[0] if weight.op == "spread" else weight
            if weight.op == "softmax":
                _, total, weighted = self._weighted(
                    mixing.spread(weight.args[0], term.width), values
                )
                return weighted / total
        return None

    def _hoisted_sum(self, term: Term, end: str) -> Array:
        xp, rowptr = self.xp, self.graph[end == TARGET].rowptr
        has_bias = term.op == "add" and term.args[1].op == SHARED
        last = term.args[0] if has_bias else term
        if last.op == "product" and end in self._hoister.ends:
            # A linear map at the end commutes with the sum, so it runs on the nodes too.
            self.report.deferred(last)
            rows = self._hoisted_sum(last.args[0], end)
            out = xp.matmul(rows, xp.cast(last.array, self.dtype), last.detail.option)
            counts = xp.cast(rowptr[1:] - rowptr[:-1], self.dtype)[:, None]
            return out + counts * term.args[1].array if has_bias else out
        src, edge = self._factors(term) or (None, None)
        if (src is None and edge is None) or (src is not None and end == SOURCE):
            return self._fused(end, [term])[0]
        slot, axes = DST if end == TARGET else SRC, int(edge is not None)
        return self._matched(Contract(self.graph, src, edge, out=slot, edge_axes=axes), term, "sum")

    def sum(self, term: Term, end: str) -> Array:
        if end == TARGET and (attended := self._attended(term)) is not None:
            return attended
        return self._hoisted_sum(self._hoisted(term)[0], end)

    def extreme(self, term: Term, name: str) -> Array:
        """The "max" or "min" at each target, or 0 for a target without edges."""
        (term,) = self._hoisted(term)
        if factors := self._factors(term):
            call = Fold(self.graph, *factors, OPERATIONS.index(name), int(factors[1] is not None))
            return self._matched(call, term, name)
        best, ties = self._fused("max", [term if name == "max" else -term], is_min=name == "min")
        return self.xp.where(ties == 0, 0, best if name == "max" else -best)

    def rows(self, term: Term, dtype: str) -> Array:
        """The row of each edge, in this dtype, with zeros for padding."""
        return self._fused(EDGE, self._hoisted(term), dtype)[0]
