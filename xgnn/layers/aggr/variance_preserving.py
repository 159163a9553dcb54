from xgnn import ops
from xgnn.layers.aggr.base import Aggregation
from xgnn.spec import Array, Graph, Parts


class VariancePreservingAggregation(Aggregation):
    r"""The sum of each group, scaled so that the variance does not grow with the group's size.

    Schneckenreiter et al. 2024, "GNN-VPA: A Variance-Preserving Aggregation Strategy for Graph
    Neural Networks".

    $$
    y = \frac{1}{\sqrt{n}} \sum_{i=1}^{n} x_i
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`. An empty group gives 0.
    """

    is_finite_on_padding = True

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        mean = ops.widen(ops.aggregate(groups, x, "mean"))  # a sum could overflow in 16 bits
        sizes = ops.degree(groups, dtype=mean.dtype)[(..., *[None] * (x.ndim - 1))]
        out: Array = mean * ops.sqrt(sizes)
        return ops.rounded_like(out, x)
