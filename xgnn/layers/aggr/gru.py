from xgnn.layers.aggr.recurrent import RecurrentAggregation
from xgnn.layers.dense import GRU


class GRUAggregation(RecurrentAggregation):
    r"""Reads each group's rows in order with a GRU, and returns the last output.

    Buterez et al. 2022, "Graph Neural Networks with Adaptive Readouts".

    $$
    \begin{aligned}
    h_t &= \operatorname{GRU}(x_t, h_{t-1}) \\
    y &= h_n
    \end{aligned}
    $$

    where $n$ is the size of the group, and the first state is zeros. An empty group gives 0.

    Call it with `x` of shape `[rows, in_channels]` and the groups, like any `Aggregation`. The
    index need not be sorted. It returns `[groups, out_channels]`, or twice that width with
    `bidirectional=True`.

    Args:
        in_channels: The width of the rows.
        out_channels: The width of the GRU's state.
        max_num_elements: A bound on the size of a group, which a trace needs, here or in the call.
            A larger group is an error, or gives NaN where compiled code cannot raise.
        num_layers: The number of stacked layers, each of which reads the outputs of the one before.
        bias: Whether the gates have biases.
        dropout: The probability that training drops a value between two layers.
        bidirectional: Whether each layer also reads the rows backwards.
        fill_with_zeros: Whether to go on after a group's last row and read rows of zeros, as PyG
            does. Every group then takes `max_num_elements` steps, or by default as many as the
            largest group has rows. Set it for a model that PyG trained.
    """

    part_name = "gru"

    def cells(self) -> GRU:
        options = self.bidirectional, self.num_layers, self.bias, self.dropout
        return GRU(self.in_channels, self.out_channels, *options)
