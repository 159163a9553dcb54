"""The base of the aggregations that read each group's rows in their order."""

from dataclasses import KW_ONLY
from typing import ClassVar

from xgnn import ops
from xgnn.layers.aggr.base import Aggregation
from xgnn.layers.dense import Recurrent, last_output
from xgnn.spec import Array, Graph, Parts, Size, single
from xgnn.spec.options import check_counts


class RecurrentAggregation(Aggregation):
    """The base of the aggregations that read each group's rows in order.

    A subclass writes `cells`, and sets `part_name` to the name of that part. `LSTMAggregation`
    describes the options.
    """

    is_finite_on_padding = True
    part_name: ClassVar[str]

    in_channels: int
    out_channels: int
    _: KW_ONLY
    max_num_elements: int | None = None
    num_layers: int = 1
    bias: bool = True
    dropout: float = 0.0
    bidirectional: bool = False
    fill_with_zeros: bool = False

    def __post_init__(self) -> None:
        check_counts(self, "in_channels", "out_channels", "max_num_elements")
        self.cells()

    def cells(self) -> Recurrent:
        """The recurrent network."""
        raise NotImplementedError(f"{type(self).__name__} has no cells method")

    def parts(self) -> dict[str, object]:
        return {self.part_name: self.cells()}

    def out_width(self, width: int) -> int:
        return self.cells().out_width()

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
        steps = ops.in_turn(groups, rows, max_num_elements or self.max_num_elements)
        zeros = ops.zeros_like(rows, shape=(groups.num_targets, self.out_channels))
        lengths = None if self.fill_with_zeros else ops.degree(groups, dtype="int32")
        out = last_output(getattr(m, self.part_name), steps, zeros, lengths)
        return ops.moveaxis(out, 0, dim % 2)
