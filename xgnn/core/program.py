"""A message as a formula in xgnn's own terms, in which every value is a row for each edge.

A `Term` is a formula with its arrays, for building and rewriting. A `Program` is the same without
them: plain tuples, by which compiled forms are kept. Every array has two axes.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from xgnn.core.arrays import Array

# Where the rows of an array lie: one for each source, target or edge, or one that all edges share.
SOURCE, TARGET, EDGE, SHARED = PLACES = ("source", "target", "edge", "shared")

# A comparison gives 1 or 0, and `where` takes its second argument where the first is not 0.
UNARY = (
    *("neg", "exp", "expm1", "log", "log1p", "sqrt", "sin", "cos"),
    *("tanh", "sigmoid", "softplus", "erf", "stop"),  # `stop` is a constant for every derivative
)
BINARY = ("add", "sub", "mul", "div", "pow", "less", "less_equal", "equal")
ELEMENTWISE = (*UNARY, *BINARY, "where")

# The other steps:
#   a place   loads the row of its array
#   number    its `detail`, in every column
#   spread    repeats each column, so that [a, b] becomes [a, a, b, b]
#   total     adds each group of neighbouring columns, which is the transpose of `spread`
#   peak      the same with the maximum, or NaN. It is a constant for every derivative
#   mix       zeros, plus each `Run` in its `detail`: a slice, a concatenation, or their transpose
#   product   its argument times its array, a matrix [inputs, outputs], as its `Precision` allows
WITH_ARRAY = (*PLACES, "product")


class Run(NamedTuple):
    """Adds `length` columns of one argument, from `start`, to the result's from `to`."""

    arg: int
    start: int
    to: int
    length: int


class Precision(NamedTuple):
    """How the framework was to run a product: in which dtype, and with which of its own options."""

    dtype: str
    option: Hashable = None


class Term:
    """A step with its arguments. Those of an elementwise step all have its width."""

    __slots__ = ("args", "array", "detail", "op", "width")

    def __init__(
        self, op: str, args: Sequence[Term], width: int, detail: Any = None, array: Any = None
    ) -> None:
        self.op, self.args, self.width = op, tuple(args), width
        self.detail, self.array = detail, array

    def on(self, args: Sequence[Term]) -> Term:
        """The same step with these arguments."""
        if tuple(args) == self.args:
            return self
        return Term(self.op, args, self.width, self.detail, self.array)

    def __neg__(self) -> Term:
        return apply("neg", self)

    def __add__(self, other: Value) -> Term:
        return apply("add", self, other)

    def __radd__(self, other: float) -> Term:
        return apply("add", other, self)

    def __sub__(self, other: Value) -> Term:
        return apply("sub", self, other)

    def __rsub__(self, other: float) -> Term:
        return apply("sub", other, self)

    def __mul__(self, other: Value) -> Term:
        return apply("mul", self, other)

    def __rmul__(self, other: float) -> Term:
        return apply("mul", other, self)

    def __truediv__(self, other: Value) -> Term:
        return apply("div", self, other)

    def __rtruediv__(self, other: float) -> Term:
        return apply("div", other, self)

    def __lt__(self, other: Value) -> Term:
        return apply("less", self, other)

    def __le__(self, other: Value) -> Term:
        return apply("less_equal", self, other)

    def __gt__(self, other: Value) -> Term:
        return apply("less", other, self)

    def __ge__(self, other: Value) -> Term:
        return apply("less_equal", other, self)


Value: TypeAlias = Term | float


def number(value: float, width: int) -> Term:
    # As text, since NaN differs from itself and -0.0 does not differ from 0.0.
    return Term("number", (), width, repr(float(value)))


def load(place: str, array: Array, width: int) -> Term:
    return Term(place, (), width, None, array)


def apply(op: str, *args: Value) -> Term:
    """An elementwise step."""
    width = next(x.width for x in args if isinstance(x, Term))
    return Term(op, [x if isinstance(x, Term) else number(x, width) for x in args], width)


def where(condition: Term, a: Value, b: Value) -> Term:
    return apply("where", condition, a, b)


def in_order(roots: Iterable[Term], is_leaf: Callable[[Term], bool] | None = None) -> list[Term]:
    """Every term under the roots, after its arguments. Chains are too long for recursion."""
    seen: set[Term] = set()
    found: list[Term] = []
    stack = [(root, False) for root in roots][::-1]
    while stack:
        term, is_ready = stack.pop()
        if is_ready:
            found.append(term)
        elif term not in seen:
            seen.add(term)
            stack.append((term, True))
            if is_leaf is None or not is_leaf(term):
                stack += [(arg, False) for arg in reversed(term.args)]
    return found


def rewritten(
    roots: Sequence[Term],
    change: Callable[[Term, Term], Term],
    done: dict[Term, Term] | None = None,
) -> list[Term]:
    """The roots, with `change(term, the same on its changed arguments)` in place of each term.

    `done` keeps those from one call to the next.
    """
    new = {} if done is None else done
    for term in in_order(roots, new.__contains__):
        if term not in new:
            new[term] = change(term, term.on([new[arg] for arg in term.args]))
    return [new[root] for root in roots]


class Sink(NamedTuple):
    """What becomes of the rows. No padded edge takes part, whatever its arrays hold.

        kind       args             outputs
        a place    (rows,)          their sum for each source, target or edge, or [1, width] of all
        outer      (left, right)    the sum over all edges of the outer product
        max        (rows,)          for each target the maximum, and how many rows equal it. A NaN
                                    is above every number. No rows give -inf and 0
        softmax    (score, value)   for each target a `peak`, the sum of w = exp(score - peak), and
                                    the sum of w * value. `peak` is the largest score that is not
                                    NaN, but at least the lowest finite number

    The args are terms, or in a `Program` the positions of steps.
    """

    kind: str
    args: tuple[Any, ...]
    dtype: str  # of the outputs
    precision: Precision | None = None  # of an outer product

    @property
    def num_outputs(self) -> int:
        return {"max": 2, "softmax": 3}.get(self.kind, 1)

    @property
    def place(self) -> str:
        """Where the rows of its outputs lie."""
        return {"max": TARGET, "softmax": TARGET, "outer": SHARED}.get(self.kind, self.kind)


class Step(NamedTuple):
    op: str
    args: tuple[int, ...]
    width: int
    detail: Any


class Program(NamedTuple):
    """Steps, each after its arguments. Those `WITH_ARRAY` take the call's arrays in turn.

    An array may hold any floats or flags. All steps compute in `dtype`, float32 or float64.
    """

    steps: tuple[Step, ...]
    sinks: tuple[Sink, ...]
    dtype: str

    @staticmethod
    def of(sinks: Sequence[Sink], dtype: str) -> tuple[Program, list[Array]]:
        """The program that feeds these sinks, with equal steps merged; and its arrays."""
        found: dict[tuple[Step, int], int] = {}
        places: dict[Term, int] = {}
        arrays: list[Array] = []
        for term in in_order([arg for sink in sinks for arg in sink.args]):
            step = Step(term.op, tuple([places[x] for x in term.args]), term.width, term.detail)
            if (key := (step, id(term.array))) not in found:
                found[key] = len(found)
                arrays += [term.array] * (term.op in WITH_ARRAY)
            places[term] = found[key]
        fed = [sink._replace(args=tuple([places[x] for x in sink.args])) for sink in sinks]
        return Program(tuple([step for step, _ in found]), tuple(fed), dtype), arrays

    def terms(self, arrays: Sequence[object]) -> tuple[list[Term], list[Sink]]:
        """Undoes `of`: a term for each step, and the sinks on them."""
        given, terms = iter(arrays), list[Term]()
        for op, args, width, detail in self.steps:
            array = next(given) if op in WITH_ARRAY else None
            terms.append(Term(op, [terms[i] for i in args], width, detail, array))
        return terms, [s._replace(args=tuple([terms[i] for i in s.args])) for s in self.sinks]

    def array_steps(self) -> list[Step]:
        """The step that reads each of the call's arrays."""
        return [step for step in self.steps if step.op in WITH_ARRAY]

    def shapes(self, sources: int, targets: int, edges: int) -> list[tuple[tuple[int, int], str]]:
        """The shape and the dtype of each output, for a graph of these sizes."""
        rows, found = {SOURCE: sources, TARGET: targets, EDGE: edges, SHARED: 1}, []
        for sink in self.sinks:
            first, last = self.steps[sink.args[0]].width, self.steps[sink.args[-1]].width
            shape = first if sink.kind == "outer" else rows[sink.place], last
            found += [(shape, sink.dtype)] * sink.num_outputs
        return found
