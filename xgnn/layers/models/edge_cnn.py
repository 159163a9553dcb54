from dataclasses import KW_ONLY
from typing import cast

from xgnn.layers.conv import EdgeConv
from xgnn.layers.models.stack import Stack
from xgnn.spec import Layer
from xgnn.spec.options import Aggr, Channels, Options, joined_width


class EdgeCNN(Stack):
    """A stack of `EdgeConv`, each with an `MLP` of two layers.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    Its call and its options are those of `GCN`, without edge_weight. Each convolution gets the
    keyword-only options. A `norm` that is given by its name is inside each `MLP` too.
    """

    conv_inputs = ("batch", "batch_size")

    _: KW_ONLY
    aggr: Aggr = "max"
    aggr_kwargs: Options = None

    def conv(self, width: Channels, out: int, is_output: bool) -> Layer:
        joined = joined_width(cast(int, width), cast(int, width))
        norm = self.norm if isinstance(self.norm, str) else None
        return EdgeConv(self.mlp([joined, out, out], norm), **self.conv_options())
