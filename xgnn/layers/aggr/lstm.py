from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import cast

from xgnn import ops
from xgnn.layers.aggr.base import Aggregation
from xgnn.layers.dense import LSTMCell
from xgnn.spec import Array, Graph, Parts, Size, single
from xgnn.spec.options import check_counts


class LSTMAggregation(Aggregation):
    """The last output of an LSTM that reads each group's rows in their order.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs". Called as
    any `Aggregation` is, with an index that need not be sorted.

    As in PyG, rows of zeros fill each group up to `max_num_elements`, so the result depends on that
    number. By default it is the size of the largest group; a trace needs it given, here or in the
    call. A group that is larger still is an error, or where nothing can raise gives NaN.
    """

    is_finite_on_padding = True

    in_channels: int
    out_channels: int
    _: KW_ONLY
    max_num_elements: int | None = None

    def __post_init__(self) -> None:
        check_counts(self, "in_channels", "out_channels", "max_num_elements")

    def parts(self) -> dict[str, object]:
        return {"lstm": LSTMCell(self.in_channels, self.out_channels)}

    def out_width(self, width: int) -> int:
        return self.out_channels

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
        groups, rows = ops.group_rows(single(self, x), index, ptr, dim_size, dim)
        rows = ops.dense_features(rows, self.in_channels)
        lstm = cast(Callable[..., tuple[Array, Array]], m.lstm)
        state = (ops.zeros_like(rows, shape=(groups.num_targets, self.out_channels)),) * 2
        for step in ops.in_turn(groups, rows, max_num_elements or self.max_num_elements):
            state = lstm(step, state)
        return ops.moveaxis(state[0], 0, dim % 2)
