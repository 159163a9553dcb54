from xgnn import ops
from xgnn.layers.aggr.base import Aggregation
from xgnn.spec import Array, Graph, Parts


class VariancePreservingAggregation(Aggregation):
    """sum_i x_i / sqrt(n), over each group of n rows; or 0.

    Schneckenreiter et al. 2024, "GNN-VPA: A Variance-Preserving Aggregation Strategy for Graph
    Neural Networks". Called as any `Aggregation` is.
    """

    is_finite_on_padding = True

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        mean = ops.widen(ops.aggregate(groups, x, "mean"))  # a sum could overflow in 16 bits
        sizes = ops.degree(groups, dtype=mean.dtype)[(..., *[None] * (x.ndim - 1))]
        out: Array = mean * ops.sqrt(sizes)
        return ops.rounded_like(out, x)
