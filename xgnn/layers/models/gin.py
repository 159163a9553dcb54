from dataclasses import KW_ONLY
from typing import cast

from xgnn.layers.conv import GINConv
from xgnn.layers.models.stack import Stack
from xgnn.spec import Layer
from xgnn.spec.options import Aggr, Channels


class GIN(Stack):
    """A stack of `GINConv`, each with an `MLP` of two layers.

    Xu et al. 2019, "How Powerful are Graph Neural Networks?".

    Its call and its options are those of `GCN`, without edge_weight. Each convolution gets the
    keyword-only options.
    """

    conv_inputs = ("batch", "batch_size")

    _: KW_ONLY
    eps: float = 0.0
    train_eps: bool = False
    aggr: Aggr = "add"

    def conv(self, width: Channels, out: int, is_output: bool) -> Layer:
        return GINConv(self.mlp([cast(int, width), out, out], self.norm), **self.conv_options())
