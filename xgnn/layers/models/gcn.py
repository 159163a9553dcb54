from dataclasses import KW_ONLY
from typing import cast

from xgnn.layers.conv import GCNConv
from xgnn.layers.models.stack import Stack
from xgnn.spec import Layer
from xgnn.spec.options import Aggr, Channels, Options


class GCN(Stack):
    """A stack of `GCNConv`, each of which gets the keyword-only options.

    Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks".

    Called with x [nodes, in_channels], the edges, and optionally edge_weight [edges], and batch and
    batch_size for the norms. Returns [nodes, out_channels]. With a sampled batch's
    num_sampled_nodes_per_hop and num_sampled_edges_per_hop, each layer leaves out one more hop, and
    the output has only the first nodes.

    Args:
        in_channels: the width of the input, or -1.
        hidden_channels: the width between layers.
        num_layers: the number of convolutions.
        out_channels: the width of the output; by default `hidden_channels`.
        dropout: the probability that training drops a hidden feature.
        act, act_first, act_kwargs, norm, norm_kwargs: as in `MLP`.
        jk: a `JumpingKnowledge` mode, or "last"; a linear map then gives the output.
    """

    conv_inputs = ("edge_weight",)

    _: KW_ONLY
    improved: bool = False
    cached: bool = False
    add_self_loops: bool | None = None
    normalize: bool = True
    bias: bool = True
    aggr: Aggr = "add"
    aggr_kwargs: Options = None

    def conv(self, width: Channels, out: int, is_output: bool) -> Layer:
        return GCNConv(cast(int, width), out, **self.conv_options())
