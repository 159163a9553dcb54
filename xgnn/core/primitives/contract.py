"""The primitive behind every sum over edges."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, lift, widen, with_batch_at
from xgnn.core.primitives import scratch
from xgnn.core.primitives.base import Output, Primitive
from xgnn.core.primitives.portable import Edges

SLOTS = ("src", "edge", "dst")
SRC, EDGE, DST = range(3)


class Contract(Primitive):
    """The gradient for the slot `out` of

        T = sum over edges e of  src[s(e)] * edge[e] * dst[d(e)],

    where a slot that is None counts as 1. With the output at `dst` that is SpMM, or a scatter if
    only `edge` is given. At `src` it is their transposes, and at `edge` SDDMM or a gather.

    `src` and `dst` have every feature axis. `edge` has the first `edge_axes` of them: it is
    broadcast over the rest, and as the output it is summed over them.

    Constants may modify each term:

    - It is divided by `src_norm[s(e)]` and `dst_norm[d(e)]`, which are at least float32.
    - Given `best`, it counts only where `gate_src[s(e)] * gate_edge[e]` equals `best[d(e)]` or is
      NaN, and is divided by `ties[d(e)]`. That is the derivative of a maximum or a minimum.
    - With `loops`, one self-loop for each node replaces the stored ones. There is no `edge` then.
    """

    name = "contract"
    differentiable = SLOTS
    multilinear = True

    graph: Graph
    src: Array | None = None
    edge: Array | None = None
    dst: Array | None = None
    src_norm: Array | None = None
    dst_norm: Array | None = None
    gate_src: Array | None = None
    gate_edge: Array | None = None
    best: Array | None = None
    ties: Array | None = None
    out: int = DST
    edge_axes: int = 0
    loops: bool = False

    def full_operand(self) -> Array:
        """An operand with every feature axis."""
        for x in (self.src, self.dst, self.best, self.edge):
            if x is not None:
                return x
        raise ValueError("contract needs at least one of src, edge and dst")

    def outputs(self) -> list[Output]:
        full, graph = self.full_operand(), self.graph
        if self.out == EDGE:
            return [Output((graph.num_edges, *full.shape[1 : 1 + self.edge_axes]), full.dtype)]
        rows = graph.num_sources if self.out == SRC else graph.num_targets
        return [Output((rows, *full.shape[1:]), full.dtype)]

    def scratch_bytes(self) -> Size:
        if self.out == EDGE:
            return scratch.ALIGNMENT
        full = self.full_operand()
        return scratch.for_rows(self.graph.num_edges, math.prod(full.shape[1:]), full)

    # With the cotangent in the output's slot, T is the scalar whose gradients are wanted.
    def vjp(
        self, xp: Namespace, outputs: Sequence[Array], cotangent: Array, names: Sequence[str]
    ) -> dict[str, Array]:
        filled = {SLOTS[self.out]: cotangent}
        return {n: xp.run(self.but(**filled, **{n: None}, out=SLOTS.index(n))) for n in names}

    def batch(self, xp: Namespace, axes: dict[str, int], size: Size) -> tuple[Array, int] | None:
        full, per_edge = ("src", "dst", "gate_src", "best", "ties"), ("edge", "gate_edge")
        return batch_messages(
            xp, self, self.edge_axes, axes, size, full, per_edge, self.out == EDGE
        )

    def portable(self, xp: Namespace) -> Array:
        full = self.full_operand()
        edges = Edges(xp, self.graph, without_loops=self.loops)
        terms = edges.product(self.src, self.edge, self.dst, full.ndim)
        if self.best is not None:
            if self.ties is not None:
                terms = terms / edges.gather(self.ties, edges.target)
            message = edges.product(self.gate_src, self.gate_edge, None, full.ndim)
            wins = (message == edges.gather(self.best, edges.target)) | (message != message)
            terms = xp.cast(xp.where(wins, terms, 0), full.dtype)
        # `near` is the end of the output's rows, or the target if the output is per edge.
        ends = [(edges.target, self.dst_norm), (edges.source, self.src_norm)]
        (near, near_norm), (far, far_norm) = ends[::-1] if self.out == SRC else ends

        def divided(values: Array, norm: Array | None, index: Array | None = None) -> Array:
            if norm is None:
                return values
            return values / lift(norm if index is None else edges.gather(norm, index), values.ndim)

        terms = divided(terms, far_norm, far)
        if self.out == EDGE:
            summed = tuple(range(1 + self.edge_axes, full.ndim))
            terms = divided(terms.sum(summed) if summed else terms, near_norm, near)
            return edges.result(edges.masked(terms), full.dtype)
        total = edges.scatter(terms, near, self.outputs()[0].shape[0], "sum")
        if self.loops:
            total = total + divided(widen(xp, full), far_norm)
        return edges.result(divided(total, near_norm), full.dtype)


def to_targets(xp: Namespace, graph: Graph, per_edge: ArrayT) -> ArrayT:
    return cast(ArrayT, xp.run(Contract(graph, edge=per_edge, edge_axes=per_edge.ndim - 1)))


def to_edges(xp: Namespace, graph: Graph, per_target: ArrayT) -> ArrayT:
    call = Contract(graph, dst=per_target, out=EDGE, edge_axes=per_target.ndim - 1)
    return cast(ArrayT, xp.run(call))


def fill_padding(xp: Namespace, graph: Graph, per_edge: ArrayT, value: float) -> ArrayT:
    """Keeps whatever padded edges hold out of elementwise steps and their derivatives."""
    return xp.where(lift(graph.by_target.index, per_edge.ndim) == -1, value, per_edge)


def batch_messages(
    xp: Namespace,
    call: Primitive,
    edge_axes: int,
    axes: dict[str, int],
    size: Size,
    full: tuple[str, ...],
    per_edge: tuple[str, ...],
    writes_edges: bool,
) -> tuple[Array, int] | None:
    """Folds a batch over one graph into the features of the named fields."""
    if not axes.keys() <= {*full, *per_edge}:
        return None
    # As the last feature axis, the batch lets edge values that it shares stay as they are.
    shared = not writes_edges and axes.keys().isdisjoint(per_edge)
    place = -1 if shared else 1
    changes = {
        name: with_batch_at(xp, getattr(call, name), axes.get(name), place, size)
        for name in (full if shared else full + per_edge)
        if getattr(call, name) is not None
    }
    result = xp.run(call.but(**changes, edge_axes=edge_axes + (not shared)))
    return result, place % result.ndim
