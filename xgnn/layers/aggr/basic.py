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
    r"""The sum of each group.

    $$
    y = \sum_i x_i
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`. An empty group gives 0.
    """

    reduction = "sum"


class MeanAggregation(_Reduction):
    r"""The mean of each group.

    $$
    y = \frac{1}{n} \sum_{i=1}^{n} x_i
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`. An empty group gives 0.
    """

    reduction = "mean"


class MaxAggregation(_Reduction):
    r"""The maximum of each feature in each group.

    $$
    y = \max_i x_i
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`. An empty group gives 0.
    """

    reduction = "max"


class MinAggregation(_Reduction):
    r"""The minimum of each feature in each group.

    $$
    y = \min_i x_i
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`. An empty group gives 0.
    """

    reduction = "min"


class MulAggregation(_Reduction):
    r"""The product of each feature in each group.

    $$
    y = \prod_i x_i
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`. An empty group gives 1.
    """

    reduction = "mul"


class VarAggregation(_Reduction):
    r"""The variance of each feature in each group.

    $$
    y = \operatorname{mean}_i x_i^2 - \left(\operatorname{mean}_i x_i\right)^2
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`.

    Args:
        semi_grad: Whether to treat the first term as a constant, which gets no gradient.
    """

    semi_grad: bool = False

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        variance = ops.aggregate(groups, x, "var")
        if not self.semi_grad:
            return variance
        square = ops.aggregate(groups, x, "mean") ** 2
        return ops.stop_gradient(variance) + (ops.stop_gradient(square) - square)


class StdAggregation(VarAggregation):
    r"""The standard deviation of each feature in each group.

    $$
    y = \sqrt{\operatorname{mean}_i x_i^2 - \left(\operatorname{mean}_i x_i\right)^2}
    $$

    As in PyG, a variance of at most 1e-5 gives 0, which keeps the gradient finite.

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`.

    Args:
        semi_grad: Whether to treat the mean of the squares as a constant, which gets no gradient.
    """

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        variance = super().reduce(m, groups, ops.widen(x))
        small = variance <= 1e-5
        return ops.rounded_like(ops.where(small, 0, ops.sqrt(ops.where(small, 1, variance))), x)
