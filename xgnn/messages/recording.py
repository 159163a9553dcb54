"""What both frameworks' recorders share: which operations they follow, and what they then compute.

A gather over the recording's graph starts a formula, and a reduction over that graph ends one. So a
message, an aggregation and a softmax inside either are all recorded in the same way.
"""

import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from xgnn.core import primitives
from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import FLOATS, Namespace, lift
from xgnn.core.primitives import Contract, Fold, Primitive, Softmax
from xgnn.core.primitives.fold import OPERATIONS
from xgnn.core.program import (
    EDGE,
    SHARED,
    SOURCE,
    TARGET,
    Program,
    Term,
    in_order,
    load,
    number,
)
from xgnn.messages.hoisting import Places, with_dropped
from xgnn.messages.report import Report
from xgnn.messages.rows import Held, Input, Rows, Unfusable, elementwise
from xgnn.messages.sweeps import Sweeps

T = TypeVar("T")
Fill = Callable[[Array], Array]

current: ContextVar["Recording | None"] = ContextVar("recording", default=None)

# A recording has two steps that no program has: "softmax", over each target's edges, and "same",
# which is its argument as a new term. The detail of "same" may say what its padded rows hold:
REPEATS = "repeats"  # the last real edge's row
ZEROED = "zeroed"  # zeros
_NARROW = 4  # a value is narrow if what it comes from is so many times as wide
_DEEP = 3  # so many products in a row cost more to repeat for each reduction than to store


def same(rows: Rows, detail: str | None = None) -> Rows:
    """The same value as a new term, which can be stored or marked apart from the original."""
    return rows.like(Term("same", [rows.term], rows.term.width, detail))


class Recording:
    """The formulas of one call.

    `fill` copies a real edge's row into the padded rows of an array, and is None without padding.
    """

    narrowest = 0  # a formula with no value as wide as this runs as it was written

    def __init__(self, xp: Namespace, graph: Graph, fill: Fill | None, report: Report) -> None:
        self.xp, self.graph, self.fill, self.report = xp, graph, fill, report
        self.computed: dict[Term, Held] = {}  # see `keep`
        self.passed: set[Term] = set()  # what a sweep has computed without storing it
        self.indices: list[tuple[str, Array]] = []  # each holds every edge's node at that end
        self._lowered: dict[str, tuple[Sweeps, dict[Term, Term], dict[object, Array]]] = {}
        self._held: dict[int, tuple[Array, Held]] = {}

    @staticmethod
    def run(graph: Graph, program: Program, arrays: Sequence[Array]) -> Sequence[Array]:
        """The program's outputs, with every derivative."""
        raise NotImplementedError

    def around(self, function: Callable[[], T]) -> T:
        """The result of the function, which is recorded as it runs."""
        raise NotImplementedError

    def padded(self, x: Array, fill: Fill, repeats: bool) -> Array:
        """`fill(x)`, which changes only the padded rows, so that a formula may read `x` instead."""
        raise NotImplementedError

    def message(self, function: Callable[[], T]) -> T:
        """Calls a `message` method, and then computes any value that it has kept for later."""
        return function()

    def held(self, array: Array) -> Held:
        if id(array) not in self._held:
            self._held[id(array)] = array, Held(array)
        return self._held[id(array)][1]

    def has_edge_rows(self, shape: Sequence[int]) -> bool:
        return len(shape) > 0 and self.xp.coincide(shape[0], self.graph.num_edges)

    def loaded(self, place: str, array: Array, shape: Sequence[int]) -> Rows:
        shape, dtype = tuple(map(int, shape)), self.xp.dtype_name(array)
        term = load(place, Input(self.held(array)), math.prod(shape))  # type: ignore[arg-type]
        return Rows(term, shape, "float32" if "int" in dtype else dtype)

    def operand(self, x: Any, ndim: int) -> Rows:
        """A formula, a number or a real array, as it broadcasts into a result with so many axes."""
        if isinstance(x, Rows):
            if x.ndim != ndim:
                raise Unfusable
            return x
        if isinstance(x, int | float):
            return Rows(number(x, 1), (1,) * (ndim - 1), "float32")
        if not hasattr(x, "shape") or x.ndim > ndim:
            raise Unfusable
        shape = (1,) * (ndim - x.ndim) + tuple(x.shape)
        if x.ndim == ndim and self.has_edge_rows(shape):
            return self.loaded(EDGE, x, shape[1:])
        if not self.xp.coincide(shape[0], 1):
            raise Unfusable
        return self.loaded(SHARED, x, shape[1:])

    def elementwise(self, function: Callable[..., Term], args: Sequence[Any], dtype: str) -> Rows:
        ndim = max(getattr(x, "ndim", 0) for x in args)
        return elementwise(function, [self.operand(x, ndim) for x in args], dtype)

    def _upstream(self, term: Term) -> list[Term]:
        return in_order([term], self.computed.__contains__)

    def keep(self, term: Term, held: Held) -> None:
        """Notes that a term has been computed, so that later formulas read this array instead."""
        self.computed[term] = held
        if term in self.passed:
            self.forget()

    def forget(self) -> None:
        """Drops what earlier sweeps left for later ones."""
        self._lowered.clear()

    def _matrix(self, given: Input, place: str, width: int, dtype: str) -> Array:
        x = self.checked(given.held)
        x = self.xp.cast(x, dtype) if "int" in self.xp.dtype_name(x) else x
        x = x.T if given.is_transposed else x
        if x.ndim == 2 and place != SHARED:
            return x
        matrix: Array = x.reshape(1 if place == SHARED else x.shape[0], width)
        return matrix

    def _sweeps(self, rows: Rows) -> tuple[Sweeps, Term]:
        """The `Sweeps` for the formula's dtype, and the formula rewritten on plain matrices."""
        upstream = self._upstream(rows.term)
        inputs = {x: x.array for x in upstream if x.array is not None}
        inputs |= {x: Input(self.computed[x]) for x in upstream if x in self.computed}
        dtypes = {rows.dtype, *[self.xp.dtype_name(x.held.array) for x in inputs.values()]}
        dtypes |= {x.detail for x in upstream if x.op == "same"}
        dtype = "float64" if "float64" in dtypes else "float32"
        if dtype not in self._lowered:
            self._lowered[dtype] = Sweeps(self.xp, self.graph, self.run, dtype, self.report), {}, {}
        sweeps, plain, matrices = self._lowered[dtype]
        for term in [x for x in upstream if x not in plain]:
            op, array = EDGE if term in self.computed else term.op, None
            if term in inputs:
                if (key := (inputs[term], op == SHARED)) not in matrices:
                    matrices[key] = self._matrix(inputs[term], op, term.width, dtype)
                array = matrices[key]
            args = [] if term in self.computed else [plain[x] for x in term.args]
            detail = None if term in self.computed else term.detail
            plain[term] = args[0] if op == "same" else Term(op, args, term.width, detail, array)
        self.passed.update(x for x in upstream if x not in self.computed)
        return sweeps, plain[rows.term]

    def checked(self, held: Held) -> Array:
        """The array, as it was when it was recorded."""
        return held.array

    def _store_for_reuse(self, rows: Rows, is_statistic: bool) -> None:
        """Stores a value that several sweeps read, if it is narrow or takes several products."""
        term = rows.term
        while term.op in ("same", "stop") and term not in self.computed:
            term, is_statistic = term.args[0], is_statistic or term.op == "stop"
        if term in self.computed:
            return
        upstream, places, depths = self._upstream(term), Places(), dict[Term, int]()
        is_narrow = is_statistic and term.width * _NARROW <= max(x.width for x in upstream)
        for x in upstream:
            is_product = x.op == "product" and places[x] == EDGE
            depths[x] = is_product + max([depths.get(arg, 0) for arg in x.args], default=0)
        if is_narrow or (term in self.passed and depths[term] >= _DEEP):
            sweeps, plain = self._sweeps(rows.like(term))
            self.keep(term, Held(sweeps.rows(plain, sweeps.dtype)))

    def _is_narrow(self, rows: Rows) -> bool:
        return all(x.width < self.narrowest for x in self._upstream(rows.term))

    def reduced(
        self, rows: Rows, reduce: str, end: str = TARGET, norm: Array | None = None
    ) -> Array:
        """The "sum", "max" or "min" of the rows at each node of that end, divided by `norm`."""
        if self._is_narrow(rows):
            self.report.too_narrow(self.narrowest)
            raise Unfusable
        self._store_for_reuse(rows, False)
        sweeps, term = self._sweeps(rows)
        out = sweeps.sum(term, end) if reduce == "sum" else sweeps.extreme(term, reduce)
        out = with_dropped(term, out if norm is None else out / lift(norm, 2))
        result: Array = self.xp.cast(out, rows.dtype).reshape(out.shape[0], *rows.shape)
        return result

    def _repeats_real_rows(self, term: Term) -> bool:
        """Whether the real array's padded rows would all be the last real edge's."""
        upstream = in_order([term], lambda x: x.op == "same" and x.detail == REPEATS)
        return not any(x.op in (SOURCE, TARGET, EDGE) or x.detail == ZEROED for x in upstream)

    def stored(self, rows: Rows) -> Array | None:
        """The real array from one sweep; or None if its operations should run as written."""
        pending = [x for x in self._upstream(rows.term) if x not in self.computed]
        ops = [x.op for x in pending]
        steps = [op for op in ops if op not in ("same", "number", SOURCE, TARGET, EDGE, SHARED)]
        repays = (SOURCE in ops or TARGET in ops) and (len(steps) > 1 or "product" in steps)
        # A network that widens nothing stores more in its steps than in its result.
        repays |= sum(x.op == "product" and x.width >= rows.term.width for x in pending) > 1
        is_faithful = self.fill is None or self._repeats_real_rows(rows.term)
        if not (repays and is_faithful) or rows.dtype == "bool" or "softmax" in ops:
            return None
        if self._is_narrow(rows):
            return None
        was_passed, (sweeps, term) = rows.term in self.passed, self._sweeps(rows)
        self.passed -= set() if was_passed else {rows.term}
        self.forget()
        out: Array = with_dropped(term, sweeps.rows(term, rows.dtype)).reshape(
            self.graph.num_edges, *rows.shape
        )
        return out if self.fill is None else self.fill(out)

    def is_own(self, graph: Graph) -> bool:
        given = zip((*graph.by_source, *graph.by_target), sum(self.graph, ()), strict=True)
        return all(a is b for a, b in given)

    def gathered(self, end: str, x: Array) -> Rows:
        if self.xp.dtype_name(x) not in FLOATS:
            raise Unfusable
        return self.loaded(end, x, x.shape[1:])

    def primitive(self, call: Primitive, formula: Callable[[Any], Rows | None]) -> Rows | Array:
        """Follows one of xgnn's own operators. `formula` finds the `Rows` of an operand."""
        if not isinstance(call, Contract | Fold | Softmax) or not self.is_own(call.graph):
            raise Unfusable
        given = {name for name in call.array_fields if getattr(call, name) is not None}
        if isinstance(call, Contract) and call.out == primitives.EDGE:
            x = call.full_operand()
            if given not in ({"src"}, {"dst"}) or call.edge_axes != x.ndim - 1 or formula(x):
                raise Unfusable
            return self.gathered(SOURCE if given == {"src"} else TARGET, x)
        rows = formula(call.scores if isinstance(call, Softmax) else call.edge)
        if rows is None or rows.dtype == "bool":
            raise Unfusable
        if isinstance(call, Softmax):
            self._store_for_reuse(rows, True)
            return rows.like(Term("softmax", [rows.term], rows.term.width))
        if isinstance(call, Fold):
            if given != {"edge"} or OPERATIONS[call.operation] not in ("max", "min"):
                raise Unfusable
            return self.reduced(rows, OPERATIONS[call.operation])
        if call.out == primitives.SRC and given == {"edge"}:
            return self.reduced(rows, "sum", SOURCE)
        if call.out != primitives.DST or given - {"edge", "dst_norm"} or formula(call.dst_norm):
            raise Unfusable
        return self.reduced(rows, "sum", TARGET, call.dst_norm)
