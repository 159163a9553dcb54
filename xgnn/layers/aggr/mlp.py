from collections.abc import Sequence
from dataclasses import KW_ONLY, fields

from xgnn import ops
from xgnn.layers.aggr.base import Aggregation, per_group
from xgnn.layers.dense import MLP
from xgnn.spec import Array, Graph, Parts, single
from xgnn.spec.options import Act, Network, Options, check_count


class MLPAggregation(Aggregation):
    r"""Concatenates each group's rows in order, and maps them with an `MLP`.

    Buterez et al. 2022, "Graph Neural Networks with Adaptive Readouts".

    $$
    y = \operatorname{MLP}([x_1, \dots, x_n, 0, \dots, 0])
    $$

    Rows of zeros fill each group up to `max_num_elements`. A batch norm leaves out empty groups.

    Call it with `x` of shape `[rows, in_channels]` and the groups, like any `Aggregation`. The
    index need not be sorted. It returns `[groups, out_channels]`.

    Args:
        in_channels: The width of the rows.
        out_channels: The width of the result.
        max_num_elements: The number of rows that the MLP takes. A larger group is an error, or
            gives NaN where compiled code cannot raise.
        channel_list: Every width of the MLP, in place of `hidden_channels` and `num_layers`.
        hidden_channels: The width of each hidden layer.
        num_layers: The number of linear maps.
        dropout: The probability that training drops a hidden feature, or a list with one for each
            layer.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        act_first: Whether the activation comes before the norm.
        act_kwargs: The options of an activation that is given by name.
        norm: The norm: a name such as `"layer_norm"`, a layer to copy, or None.
        norm_kwargs: The options of a norm that is given by name.
        plain_last: Whether the last linear map has no norm and no activation after it.
        bias: Whether the linear maps have biases, or a list with one value for each map.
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
