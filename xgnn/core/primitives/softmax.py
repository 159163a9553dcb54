"""Softmax over each target's edges."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, with_batch_at
from xgnn.core.primitives import scratch
from xgnn.core.primitives.base import Fused, Output, Primitive
from xgnn.core.primitives.contract import fill_padding, to_edges, to_targets
from xgnn.core.primitives.fold import MAX, Fold


def peak(xp: Namespace, graph: Graph, scores: ArrayT) -> ArrayT:
    """A constant to subtract from each target's scores before `exp`: their maximum, or else 0."""
    best = xp.run(Fold(graph, None, xp.stop_gradient(scores), MAX, scores.ndim - 1))
    return cast(ArrayT, xp.where(best == -math.inf, 0, best))


def _scratch(graph: Graph, per_edge: Array, statistics: int) -> Size:
    """So many statistics for each feature are the state of a row, and are kept for each target."""
    values = statistics * math.prod(per_edge.shape[1:])
    kept = graph.num_targets * values * scratch.value_bytes(per_edge)
    return scratch.for_rows(graph.num_edges, values, per_edge) + kept


def _batch(
    xp: Namespace, call: Primitive, axes: dict[str, int], size: Size
) -> tuple[Array, int] | None:
    if not axes.keys() <= set(call.array_fields):
        return None
    folded = {
        n: with_batch_at(xp, getattr(call, n), axes.get(n), 1, size) for n in call.array_fields
    }
    return xp.run(call.but(**folded)), 1


class Softmax(Fused):
    """exp(scores[e]) over the sum of that at d(e), for float32 or float64 scores [E, ...]."""

    name = "softmax"
    differentiable = ("scores",)

    graph: Graph
    scores: Array

    def outputs(self) -> list[Output]:
        return [Output(tuple(self.scores.shape), self.scores.dtype)]

    def scratch_bytes(self) -> Size:
        return _scratch(self.graph, self.scores, 2)

    def portable(self, xp: Namespace) -> Array:
        graph = self.graph
        scores = fill_padding(xp, graph, self.scores, -math.inf)
        weights = xp.exp(scores - to_edges(xp, graph, peak(xp, graph, scores)))
        total = to_edges(xp, graph, to_targets(xp, graph, weights))
        return fill_padding(xp, graph, weights / xp.where(total == 0, 1, total), 0)

    def vjp(
        self, xp: Namespace, outputs: Sequence[Array], cotangent: Array, names: Sequence[str]
    ) -> dict[str, Array]:
        return {"scores": xp.run(SoftmaxGradient(self.graph, outputs[0], cotangent))}

    def batch(self, xp: Namespace, axes: dict[str, int], size: Size) -> tuple[Array, int] | None:
        return _batch(xp, self, axes, size)


class SoftmaxGradient(Primitive):
    """weights[e] * (cotangent[e] - the sum of weights * cotangent at d(e))."""

    name = "softmax_gradient"

    graph: Graph
    weights: Array
    cotangent: Array

    def outputs(self) -> list[Output]:
        return [Output(tuple(self.weights.shape), self.weights.dtype)]

    def scratch_bytes(self) -> Size:
        return _scratch(self.graph, self.weights, 1)

    def portable(self, xp: Namespace) -> Array:
        graph = self.graph
        mean = to_edges(xp, graph, to_targets(xp, graph, self.weights * self.cotangent))
        return fill_padding(xp, graph, self.weights * (self.cotangent - mean), 0)

    def batch(self, xp: Namespace, axes: dict[str, int], size: Size) -> tuple[Array, int] | None:
        return _batch(xp, self, axes, size)
