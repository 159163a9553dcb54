from xgnn.layers.aggr.recurrent import RecurrentAggregation
from xgnn.layers.dense import GRU


class GRUAggregation(RecurrentAggregation):
    """The last output of a GRU that reads each group's rows in their order.

    Buterez et al. 2022, "Graph Neural Networks with Adaptive Readouts". Called as any `Aggregation`
    is, with an index that need not be sorted.

    As in PyG, rows of zeros fill each group up to `max_num_elements`, so the result depends on that
    number. By default it is the size of the largest group; a trace needs it given, here or in the
    call. A group that is larger still is an error, or where nothing can raise gives NaN.

    Args:
        in_channels: the width of the rows.
        out_channels: the width of the GRU's state, and by default of the result.
        max_num_elements: the number of steps.
        num_layers, bias, dropout, bidirectional: as in `LSTMAggregation`.
    """

    part_name = "gru"

    def cells(self) -> GRU:
        options = self.bidirectional, self.num_layers, self.bias, self.dropout
        return GRU(self.in_channels, self.out_channels, *options)
