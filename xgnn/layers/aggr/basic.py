"""The aggregations that are one reduction of `ops.aggregate`."""

from typing import ClassVar

from xgnn import ops
from xgnn.layers.aggr.base import Aggregation
from xgnn.spec import Array, Graph, Parts


class _Reduction(Aggregation):
    is_finite_on_padding = True
    reduction: ClassVar[str]

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        return ops.aggregate(groups, x, self.reduction)


class SumAggregation(_Reduction):
    """The sum of each group. Called as any `Aggregation` is."""

    reduction = "sum"


class MeanAggregation(_Reduction):
    """The mean of each group, or 0. Called as any `Aggregation` is."""

    reduction = "mean"


class MaxAggregation(_Reduction):
    """The maximum of each group, or 0. Called as any `Aggregation` is."""

    reduction = "max"


class MinAggregation(_Reduction):
    """The minimum of each group, or 0. Called as any `Aggregation` is."""

    reduction = "min"


class MulAggregation(_Reduction):
    """The product of each group, or 1. Called as any `Aggregation` is."""

    reduction = "mul"


class VarAggregation(_Reduction):
    """E[x^2] - E[x]^2 over each group. Called as any `Aggregation` is.

    With `semi_grad`, the first term has no gradient.
    """

    semi_grad: bool = False

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        variance = ops.aggregate(groups, x, "var")
        if not self.semi_grad:
            return variance
        square = ops.aggregate(groups, x, "mean") ** 2
        return ops.stop_gradient(variance) + (ops.stop_gradient(square) - square)


class StdAggregation(VarAggregation):
    """The square root of `VarAggregation`. As in PyG, it is 0 for a variance up to 1e-5."""

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        variance = super().reduce(m, groups, ops.widen(x))
        small = variance <= 1e-5
        return ops.rounded_like(ops.where(small, 0, ops.sqrt(ops.where(small, 1, variance))), x)
