from collections.abc import Sequence
from dataclasses import KW_ONLY, fields

from xgnn import ops
from xgnn.layers.aggr.base import Aggregation, per_group
from xgnn.layers.dense import MLP
from xgnn.spec import Array, Graph, Parts, single
from xgnn.spec.options import Act, Network, Options, check_count


class MLPAggregation(Aggregation):
    """MLP([x_1, ..., x_n, 0, ..., 0]): each group's rows in their order, filled up with zeros.

    Buterez et al. 2022, "Graph Neural Networks with Adaptive Readouts". Called as any `Aggregation`
    is, with an index that need not be sorted. A batch norm counts no empty group.

    Args:
        in_channels: the width of the rows.
        out_channels: the width of the result.
        max_num_elements: the number of rows that the MLP takes. A larger group is an error, or
            where nothing can raise gives NaN.
        num_layers, hidden_channels: the size of the MLP; or else `channel_list`, with every width.
        dropout, act, act_first, act_kwargs, norm, norm_kwargs, plain_last, bias: as in `MLP`.
    """

    is_finite_on_padding = True

    in_channels: int
    out_channels: int
    max_num_elements: int
    _: KW_ONLY
    channel_list: Sequence[int] | None = None
    hidden_channels: int | None = None
    num_layers: int | None = None
    dropout: float | Sequence[float] = 0.0
    act: Act = "relu"
    act_first: bool = False
    act_kwargs: Options = None
    norm: str | Network | None = "batch_norm"
    norm_kwargs: Options = None
    plain_last: bool = True
    bias: bool | Sequence[bool] = True

    def __post_init__(self) -> None:
        check_count("in_channels", self.in_channels, -1)
        check_count("max_num_elements", self.max_num_elements, 1)
        self.parts()

    def parts(self) -> dict[str, object]:
        options = {field.name: getattr(self, field.name) for field in fields(MLP)}
        options["in_channels"] = max(self.in_channels * self.max_num_elements, -1)  # -1 stays
        return {"mlp": MLP(**options)}

    def out_width(self, width: int) -> int:
        return self.out_channels

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        x = ops.dense_features(single(self, x), self.in_channels)
        in_a_row = ops.concat(ops.in_turn(groups, x, self.max_num_elements))
        return per_group(m.mlp, groups, in_a_row)
