from dataclasses import KW_ONLY

from xgnn.layers.aggr.recurrent import RecurrentAggregation
from xgnn.layers.dense import LSTMCell


class LSTMAggregation(RecurrentAggregation):
    r"""Reads each group's rows in order with an LSTM, and returns the last output.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    $$
    \begin{aligned}
    (h_t, c_t) &= \operatorname{LSTM}(x_t, h_{t-1}, c_{t-1}) \\
    y &= h_n
    \end{aligned}
    $$

    where $n$ is the size of the group, and the first state is zeros. An empty group gives 0.

    Call it with `x` of shape `[rows, in_channels]` and the groups, like any `Aggregation`. The
    index need not be sorted. It returns `[groups, out_channels]`, or twice that width with
    `bidirectional=True`.

    Args:
        in_channels: The width of the rows.
        out_channels: The width of the LSTM's state.
        max_num_elements: A bound on the size of a group, which a trace needs, here or in the call.
            A larger group is an error, or gives NaN where compiled code cannot raise.
        num_layers: The number of stacked layers, each of which reads the outputs of the one before.
        bias: Whether the gates have biases.
        dropout: The probability that training drops a value between two layers.
        bidirectional: Whether each layer also reads the rows backwards.
        fill_with_zeros: Whether to go on after a group's last row and read rows of zeros, as PyG
            does. Every group then takes `max_num_elements` steps, or by default as many as the
            largest group has rows. Set it for a model that PyG trained.
        proj_size: If it is not 0, each output is mapped to this smaller width, which replaces
            `out_channels` in the result.
    """

    part_name = "lstm"

    _: KW_ONLY
    proj_size: int = 0

    def cells(self) -> LSTMCell:
        options = self.bidirectional, self.num_layers, self.bias, self.dropout, self.proj_size
        return LSTMCell(self.in_channels, self.out_channels, *options)
