from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.aggr.base import Aggregation
from xgnn.layers.dense import LSTMCell, stepped
from xgnn.spec import Array, Graph, Parts, single
from xgnn.spec.options import check_counts


class Set2Set(Aggregation):
    r"""Reads each group several times by attention, with a query that an LSTM updates.

    Vinyals, Bengio and Kudlur 2016, "Order Matters: Sequence to sequence for sets".

    $$
    \begin{aligned}
    q_t &= \operatorname{LSTM}([q_{t-1}, r_{t-1}]) \\
    r_t &= \sum_i \operatorname{softmax}_i\left(\langle x_i, q_t \rangle\right) x_i \\
    y &= [q_T, r_T]
    \end{aligned}
    $$

    where $q_0$ and $r_0$ are zeros.

    Call it with `x` of shape `[rows, in_channels]` and the groups, like any `Aggregation`. The
    index need not be sorted. It returns `[groups, 2 * in_channels]`.

    Args:
        in_channels: The width of the rows.
        processing_steps: The number of steps $T$.
        num_layers: The number of stacked layers of the LSTM.
        bias: Whether the LSTM has biases.
        dropout: The probability that training drops a value between two layers of the LSTM.
    """

    in_channels: int
    processing_steps: int
    _: KW_ONLY
    num_layers: int = 1
    bias: bool = True
    dropout: float = 0.0

    is_finite_on_padding = True

    def __post_init__(self) -> None:
        check_counts(self, "in_channels", "processing_steps")
        self.parts()

    def parts(self) -> dict[str, object]:
        options = self.num_layers, self.bias, self.dropout
        return {"lstm": LSTMCell(2 * self.in_channels, self.in_channels, False, *options)}

    def out_width(self, width: int) -> int:
        return 2 * self.in_channels

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        x = ops.fill_padding(groups, ops.dense_features(single(self, x), self.in_channels), 0)
        query = read = ops.zeros_like(x, shape=(groups.num_targets, self.in_channels))
        states: list[tuple[Array, ...]] = [(query, query)] * self.num_layers
        for _ in range(self.processing_steps):
            states = stepped(m.lstm, ops.concat([query, read]), states)
            query = states[-1][0]
            weights = ops.edge_softmax(groups, (x * ops.gather_dst(groups, query)).sum(-1))
            read = ops.aggregate(groups, weights[:, None] * x)
        return ops.concat([query, read])
