"""The primitive behind the reductions that are not sums."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import HALF_FLOATS, Namespace, lift, widen
from xgnn.core.primitives import scratch
from xgnn.core.primitives.base import Output, Primitive
from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.core.primitives.contract import (
    Contract,
    batch_messages,
    fill_padding,
    to_edges,
    to_targets,
)
from xgnn.core.primitives.portable import Edges

OPERATIONS = ("max", "min", "mul", "argmax", "argmin")
MAX, MIN, MUL, ARGMAX, ARGMIN = range(5)


class Fold(Primitive):
    """Reduces each target's messages `src[s(e)] * edge[e]`, shaped as in `Contract`.

    An arg operation gives the first winning edge in the caller's order, as int32. The derivative of
    a product is defined for `edge` alone.
    """

    name = "fold"
    differentiable = ("src", "edge")

    graph: Graph
    src: Array | None = None
    edge: Array | None = None
    operation: int = MAX
    edge_axes: int = 0

    def full_operand(self) -> Array:
        if (full := self.edge if self.src is None else self.src) is None:
            raise ValueError("fold needs src, edge or both")
        return full

    def outputs(self) -> list[Output]:
        full = self.full_operand()
        dtype = "int32" if self.operation >= ARGMAX else full.dtype
        return [Output((self.graph.num_targets, *full.shape[1:]), dtype)]

    def scratch_bytes(self) -> Size:
        full, with_ids = self.full_operand(), 2 if self.operation >= ARGMAX else 1
        return scratch.for_rows(self.graph.num_edges, with_ids * math.prod(full.shape[1:]), full)

    def linearised(self, xp: Namespace, result: Array) -> Contract:
        """The sum, in at least float32, that has the same derivatives at this point."""
        wide = self.but(src=widen(xp, self.src), edge=widen(xp, self.edge))
        if xp.dtype_name(result) in HALF_FLOATS:
            result = xp.run(wide)  # a rounded result may equal none of the messages
        src, edge, best = (
            None if x is None else xp.stop_gradient(x) for x in (wide.src, wide.edge, result)
        )
        gate = Contract(
            self.graph, gate_src=src, gate_edge=edge, best=best, edge_axes=self.edge_axes
        )
        return gate.but(src=wide.src, edge=wide.edge, ties=xp.run(gate))

    def jvp(self, xp: Namespace, outputs: Sequence[Array], tangents: Mapping[str, Array]) -> Array:
        tangents = {name: widen(xp, tangent) for name, tangent in tangents.items()}
        if self.operation == MUL:
            terms = self.product_of_others(xp) * tangents["edge"]
            tangent = to_targets(xp, self.graph, terms)
        else:
            tangent = self.linearised(xp, outputs[0]).jvp(xp, (), tangents)
        return xp.cast(tangent, outputs[0].dtype)

    def vjp(
        self, xp: Namespace, outputs: Sequence[Array], cotangent: Array, names: Sequence[str]
    ) -> dict[str, Array]:
        cotangent = widen(xp, cotangent)
        if self.operation == MUL:
            gradients = {"edge": self.product_of_others(xp) * to_edges(xp, self.graph, cotangent)}
        else:
            gradients = self.linearised(xp, outputs[0]).vjp(xp, (), cotangent, names)
        return {name: xp.cast(x, outputs[0].dtype) for name, x in gradients.items()}

    def product_of_others(self, xp: Namespace) -> Array:
        """For each edge, the product of the other values at its target.

        Values that are not zero can be divided out. The product of the zeros is written in their
        power sums (Newton's identities) for up to three of them; with more, it has no derivative
        below the fourth. So a product is exact to the fourth derivative, and beyond it without
        zeros.
        """
        if self.src is not None:
            raise NotImplementedError("a product is differentiable only as one of edge values")
        x = fill_padding(xp, self.graph, widen(xp, self.full_operand()), 1)
        is_zero = x == 0
        zero, rest = xp.where(is_zero, x, 0), xp.where(is_zero, 1, x)

        def of_others(values: Array) -> Array:
            return to_edges(xp, self.graph, to_targets(xp, self.graph, values)) - values

        count = of_others(xp.cast(is_zero, "int32"))
        p1, p2, p3 = of_others(zero), of_others(zero * zero), of_others(zero * zero * zero)
        zeros = xp.where(count == 3, (p1 * p1 * p1 - 3 * p1 * p2 + 2 * p3) / 6, 0)
        zeros = xp.where(count == 2, (p1 * p1 - p2) / 2, zeros)
        zeros = xp.where(count == 0, 1, xp.where(count == 1, p1, zeros))
        return self._divided_out(xp, rest) * zeros

    def _divided_out(self, xp: Namespace, x: Array) -> Array:
        """`product_of_others` where no value is 0. A product that is out of range uses logs."""

        def product(values: Array) -> Array:
            return to_edges(xp, self.graph, xp.run(self.but(edge=values)))

        whole = product(x)
        size = abs(whole)
        smallest = 2.0 ** (-1022 if xp.dtype_name(x) == "float64" else -126)
        is_lost = (size < smallest) | (size == math.inf)
        is_lost = is_lost & (lift(self.graph.by_target.index, x.ndim) != -1)
        if xp.raises_at_once(is_lost) and not is_lost.any():  # where looking waits for no device
            return whole / x
        kept, lost = xp.where(is_lost, 1, x), xp.where(is_lost, x, 1)
        signs, logs = xp.cast(xp.where(lost < 0, -1, 1), x.dtype), xp.log(abs(lost))
        others = to_edges(xp, self.graph, to_targets(xp, self.graph, logs)) - logs
        return product(kept * signs) / (kept * signs) * xp.exp(others)

    def batch(self, xp: Namespace, axes: dict[str, int], size: Size) -> tuple[Array, int] | None:
        return batch_messages(xp, self, self.edge_axes, axes, size, ("src",), ("edge",), False)

    def portable(self, xp: Namespace) -> Array:
        full, count = self.full_operand(), self.graph.num_targets
        edges = Edges(xp, self.graph)
        messages = edges.product(self.src, self.edge, None, full.ndim)
        operation = OPERATIONS[self.operation].removeprefix("arg")
        result = edges.scatter(messages, edges.target, count, operation)
        if self.operation < ARGMAX:
            return edges.result(result, full.dtype)
        wins = (messages == edges.gather(result, edges.target)) | (messages != messages)
        # Counted from 1, so that an empty row's 0 becomes -1.
        ids = lift(xp.arange(full, self.graph.num_edges) + 1, full.ndim)
        first = edges.scatter(xp.where(wins, ids, MAX_SIZE), edges.target, count, "min")
        return edges.result(first - 1, "int32")
