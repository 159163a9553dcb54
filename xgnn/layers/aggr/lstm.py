from dataclasses import KW_ONLY

from xgnn.layers.aggr.recurrent import RecurrentAggregation
from xgnn.layers.dense import LSTMCell


class LSTMAggregation(RecurrentAggregation):
    """The last output of an LSTM that reads each group's rows in their order.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs". Called as
    any `Aggregation` is, with an index that need not be sorted.

    As in PyG, rows of zeros fill each group up to `max_num_elements`, so the result depends on that
    number. By default it is the size of the largest group; a trace needs it given, here or in the
    call. A group that is larger still is an error, or where nothing can raise gives NaN.

    Args:
        in_channels: the width of the rows.
        out_channels: the width of the LSTM's state, and by default of the result.
        max_num_elements: the number of steps.
        num_layers: the number of LSTMs, each of which reads the outputs of the one before.
        bias: whether the gates have biases.
        dropout: the probability that a value is dropped between two layers.
        bidirectional: whether each layer also reads backwards, which doubles the result's width.
        proj_size: a smaller width to which each output is mapped, unless it is 0.
    """

    part_name = "lstm"

    _: KW_ONLY
    proj_size: int = 0

    def cells(self) -> LSTMCell:
        options = self.bidirectional, self.num_layers, self.bias, self.dropout, self.proj_size
        return LSTMCell(self.in_channels, self.out_channels, *options)
