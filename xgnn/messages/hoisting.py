"""Moves work from the edges to the nodes: what depends on one end alone runs before the gather."""

from collections.abc import Sequence
from typing import cast

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.formula import computed
from xgnn.core.program import EDGE, PLACES, SHARED, SOURCE, TARGET, Term, in_order, load, rewritten
from xgnn.messages import mixing
from xgnn.messages.derivatives import CONSTANT


class Places(dict[Term, str]):
    """For each term, where it can be computed: at one end if it needs no other, or on the edges."""

    def __missing__(self, root: Term) -> str:
        for term in in_order([root], self.__contains__):
            if term not in self:
                found = {term.op} if term.op in PLACES else {self[x] for x in term.args}
                found -= {SHARED}
                self[term] = EDGE if len(found) > 1 else found.pop() if found else SHARED
        return self[root]


def _is_negated(x: Term) -> bool:
    """Whether adding `x` may be a subtraction, which loses digits if a linear map splits it."""
    is_scaled = x.op in ("mul", "div") and any(a.op == "number" for a in x.args)
    return x.op in ("neg", "sub") or is_scaled


class Splitter:
    """Rewrites a linear map of a concatenation or a sum as the sum of the maps of its parts."""

    def __init__(self, xp: Namespace) -> None:
        self.xp, self.places, self._sums = xp, Places(), set[Term]()

    def _addends(self, x: Term) -> list[Term] | None:
        """The terms of a sum, if each lies at one end."""
        if self.places[x] != EDGE:
            return [x]
        if x.op != "add" or any(map(_is_negated, x.args)):
            return None
        left, right = map(self._addends, x.args)
        return left + right if left and right and len(left) + len(right) <= 4 else None

    def _split(self, term: Term) -> Term:
        (x,) = term.args
        pieces = [(x, 0)]
        if x.op == "mix":
            pieces = [(mixing.columns(x.args[r.arg], r.start, r.length), r.to) for r in x.detail]
        by_place: dict[str, list[tuple[Term, int]]] = {}
        for piece, start in pieces:
            for addend in self._addends(piece) or [piece]:
                by_place.setdefault(self.places[addend], []).append((addend, start))
        if by_place.keys() == {EDGE}:
            return term
        found = None
        for place in (EDGE, SOURCE, TARGET, SHARED):
            if parts := by_place.get(place):
                blocks = [term.array[start : start + part.width] for part, start in parts]
                matrix = blocks[0] if len(blocks) == 1 else self.xp.concatenate(blocks)
                joined = mixing.side_by_side([part for part, _ in parts])
                mapped = Term("product", [joined], term.width, term.detail, matrix)
                found = mapped if found is None else found + mapped
        assert found is not None
        if found.op == "add":
            self._sums.add(found)
        return found

    def __call__(self, _: Term, term: Term) -> Term:
        if term.op == "mix":
            return mixing.merged(term)
        if term.op == "product" and self.places[term] == EDGE:
            return self._split(term)
        if term.op == "add" and term.args[0] in self._sums and self.places[term.args[1]] == SHARED:
            first, last = term.args[0].args  # the bias joins a part that lies at the nodes
            return first + (last + term.args[1])
        return term


def with_dropped(term: Term, out: Array) -> Array:
    """`out`, linked to the arrays of parts that are sliced away, to give them a gradient of 0."""

    def arrays_of(root: Term) -> dict[int, Array]:
        terms = in_order([root], lambda x: x.op in CONSTANT)
        return {id(x.array): x.array for x in terms if x.array is not None}

    (merged,) = rewritten([term], lambda _, x: mixing.merged(x) if x.op == "mix" else x)
    kept = arrays_of(merged)
    for key, x in arrays_of(term).items():
        out = out if key in kept else out + x[:0].sum()
    return out


def _used_rows(xp: Namespace, x: Array, rowptr: Array) -> Array:
    """`x`, in which a node without edges has a constant copy of the row of a node with edges.

    The unfused message never reads such a node. If a hoisted step made NaN of its row, 0 * NaN
    would reach the gradients.
    """
    is_used = rowptr[1:] > rowptr[:-1]
    if xp.raises_at_once(is_used) and is_used.all():  # where looking waits for no device
        return x
    last = xp.amax(xp.where(is_used, xp.arange(rowptr, x.shape[0]), 0), 0)[None]
    row = xp.where(xp.take(is_used, last)[:, None], xp.take(xp.stop_gradient(x), last), 1)
    return xp.where(is_used[:, None], x, xp.cast(row, x.dtype))


def _only_widens(term: Term) -> bool:
    return term.op in ("spread", "mix") and term.width > max(x.width for x in term.args)


class Hoister:
    """Computes on the nodes what it can. It keeps the results, for a message's other reductions."""

    def __init__(self, xp: Namespace, graph: Graph, dtype: str) -> None:
        self.xp, self.dtype, self._splitter = xp, dtype, Splitter(xp)
        self._offsets = {SOURCE: graph.by_source.rowptr, TARGET: graph.by_target.rowptr}
        self._split: dict[Term, Term] = {}
        self._values: dict[Term, Array] = {}
        self._used: dict[tuple[str, int], Array] = {}
        # With more nodes than edges, hoisting would add work.
        counts, edges = {SOURCE: graph.num_sources, TARGET: graph.num_targets}, graph.num_edges
        known = {end: n for end, n in counts.items() if type(n) is int and type(edges) is int}
        self.ends = {SHARED, *[end for end in counts if end not in known or known[end] <= edges]}

    def _moves(self, term: Term) -> bool:
        is_step = term.op not in (*PLACES, "number")
        return is_step and self._splitter.places[term] in self.ends and not _only_widens(term)

    def _value(self, term: Term) -> Array:
        xp, like = self.xp, self._offsets[TARGET]
        if term.op == SHARED:
            return xp.cast(cast(Array, term.array), self.dtype)
        if term.op not in PLACES:
            return computed(xp, term, [self._values[x] for x in term.args], like, self.dtype)
        if (key := (term.op, id(term.array))) not in self._used:
            self._used[key] = _used_rows(
                xp, xp.cast(term.array, self.dtype), self._offsets[term.op]
            )
        return self._used[key]

    def __call__(self, roots: Sequence[Term]) -> tuple[list[Term], list[Term]]:
        """The roots, rewritten to load what was computed on the nodes; and the steps that moved."""
        roots, places = rewritten(roots, self._splitter, self._split), self._splitter.places
        tops = [term for term in in_order(roots, self._moves) if self._moves(term)]
        steps = [term for term in in_order(tops) if term not in self._values]
        for term in steps:
            self._values[term] = self._value(term)
        loads = {term: load(places[term], self._values[term], term.width) for term in tops}
        moved = [term for term in steps if term.args and places[term] != SHARED]
        return rewritten(roots, lambda old, new: loads.get(old, new)), moved
