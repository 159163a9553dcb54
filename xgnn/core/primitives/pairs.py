"""The sum over a graph in which each edge stands for both of its directions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import scratch
from xgnn.core.primitives.base import Output, Primitive
from xgnn.core.primitives.portable import Edges


class PairSum(Primitive):
    """The gradient for `y` or for `weight`, whichever is None, of

        T = sum over edges p of  weight[p] * (x[s(p)] * y[t(p)] + x[t(p)] * y[s(p)]).

    All have the same feature axes. `x` and `y` may be swapped, so two forms give every gradient.
    """

    name = "pair_sum"
    differentiable = ("x", "weight", "y")
    multilinear = True

    graph: Graph
    x: Array
    weight: Array | None = None
    y: Array | None = None

    def outputs(self) -> list[Output]:
        rows = self.graph.num_targets if self.y is None else self.graph.num_edges
        return [Output((rows, *self.x.shape[1:]), self.x.dtype)]

    def scratch_bytes(self) -> Size:
        partials = scratch.for_rows(self.graph.num_edges, math.prod(self.x.shape[1:]), self.x)
        return partials + scratch.for_arrays(self.x, self.x.shape)

    def vjp(
        self, xp: Namespace, outputs: Sequence[Array], cotangent: Array, names: Sequence[str]
    ) -> dict[str, Array]:
        graph, x = self.graph, self.x
        calls: dict[str, tuple[Any, Array | None, Array | None]]
        if self.y is None and "y" not in names:  # a named field may have been left out
            calls = {"x": (cotangent, self.weight, None), "weight": (x, None, cotangent)}
        else:
            calls = {"x": (self.y, cotangent, None), "y": (x, cotangent, None)}
        return {name: xp.run(PairSum(graph, *calls[name])) for name in names}

    def portable(self, xp: Namespace) -> Array:
        edges, x, y, count = Edges(xp, self.graph), self.x, self.y, self.graph.num_targets
        if y is not None:
            both = edges.product(x, None, y, x.ndim) + edges.product(y, None, x, x.ndim)
            return edges.result(edges.masked(both), x.dtype)
        there = edges.scatter(
            edges.product(x, self.weight, None, x.ndim), edges.target, count, "sum"
        )
        back = edges.scatter(
            edges.product(None, self.weight, x, x.ndim), edges.source, count, "sum"
        )
        return edges.result(there + back, x.dtype)
