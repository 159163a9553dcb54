from dataclasses import KW_ONLY
from typing import cast

from xgnn.layers.conv import GINConv
from xgnn.layers.models.stack import Stack
from xgnn.spec import Layer
from xgnn.spec.options import Aggr, Channels


class GIN(Stack):
    r"""A network of several `GINConv` layers, each with an `MLP` of two layers.

    Xu et al. 2019, "How Powerful are Graph Neural Networks?".

    The layers are stacked as in `GCN`, and each convolution gets the keyword-only options. The norm
    and the activation are used inside each `MLP` too.

    Call it with `x` of shape `[nodes, in_channels]` and the edges. It returns
    `[nodes, out_channels]`. The keywords `batch` and `batch_size` go to the norms. Given a sampled
    batch's `num_sampled_nodes_per_hop` and `num_sampled_edges_per_hop`, each layer leaves out one
    more hop, and the output has only the first nodes.

    It also takes the shared keywords `aggr` and `flow`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        hidden_channels: The width between the layers.
        num_layers: The number of convolutions.
        out_channels: The width of the output. The default is `hidden_channels`.
        dropout: The probability that training drops a hidden feature.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        act_first: Whether the activation comes before the norm.
        act_kwargs: The options of an activation that is given by name.
        norm: The norm: a name such as `"layer_norm"`, a layer to copy, or None.
        norm_kwargs: The options of a norm that is given by name.
        jk: How a `JumpingKnowledge` combines the outputs of all layers: `"cat"`, `"max"` or
            `"lstm"`; or `"last"` for the last one alone. A linear map then gives the output.
        eps: The $\epsilon$ of each `GINConv`, or its first value if it is trained.
        train_eps: Whether to train $\epsilon$.
    """

    conv_inputs = ("batch", "batch_size")

    _: KW_ONLY
    eps: float = 0.0
    train_eps: bool = False
    aggr: Aggr = "add"

    def conv(self, width: Channels, out: int, is_output: bool) -> Layer:
        return GINConv(self.mlp([cast(int, width), out, out], self.norm), **self.conv_options())
