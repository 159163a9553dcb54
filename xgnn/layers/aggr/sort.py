import math

from xgnn import ops
from xgnn.layers.aggr.base import Aggregation
from xgnn.spec import Array, Graph, Parts, Size, single
from xgnn.spec.options import check_count


class SortAggregation(Aggregation):
    r"""Sorts each group's rows by their last feature, and concatenates the top $k$.

    Zhang et al. 2018, "An End-to-End Deep Learning Architecture for Graph Classification".

    $$
    y = [x_{(1)}, \dots, x_{(k)}]
    $$

    where $x_{(1)}$ is the row with the largest last feature. Ties go to the earlier row, and NaN
    comes first. Zeros fill up a group of fewer than $k$ rows.

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. The index
    need not be sorted. It returns `[groups, k * features]`. Every row takes part, so the call's
    `max_num_elements` has no effect.

    Args:
        k: The number of rows to keep.
    """

    is_finite_on_padding = True

    k: int

    def __post_init__(self) -> None:
        check_count("k", self.k, 1)

    def out_width(self, width: int) -> int:
        return -1 if width == -1 else self.k * width

    def forward(
        self,
        m: Parts,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: Size | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
    ) -> Array:
        return super().forward(m, single(self, x), index, ptr, dim_size, dim)

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        last, count = ops.dense_features(x)[:, -1], groups.num_targets
        places = ops.broadcast_to(ops.arange(self.k, like=x), (count, self.k))
        best = ops.sorted_rows(groups, x, places, ops.where(last != last, -math.inf, -last))
        return best.reshape(count, self.k * x.shape[1])
