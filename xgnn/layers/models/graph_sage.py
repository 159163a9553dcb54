from dataclasses import KW_ONLY

from xgnn.layers.conv import SAGEConv
from xgnn.layers.models.stack import Stack
from xgnn.spec import Layer
from xgnn.spec.options import Aggr, Channels, Options


class GraphSAGE(Stack):
    """A stack of `SAGEConv`.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    Its call and its options are those of `GCN`, without edge_weight. Each convolution gets the
    keyword-only options.
    """

    _: KW_ONLY
    aggr: Aggr = "mean"
    aggr_kwargs: Options = None
    normalize: bool = False
    root_weight: bool = True
    project: bool = False
    bias: bool = True

    def conv(self, width: Channels, out: int, is_output: bool) -> Layer:
        return SAGEConv(width, out, **self.conv_options())
