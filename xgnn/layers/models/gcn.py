from dataclasses import KW_ONLY
from typing import cast

from xgnn.layers.conv import GCNConv
from xgnn.layers.models.stack import Stack
from xgnn.spec import Layer
from xgnn.spec.options import Aggr, Channels, Options


class GCN(Stack):
    r"""A network of several `GCNConv` layers.

    Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks".

    Each layer but the last computes

    $$
    X^{(l+1)} = \operatorname{dropout}( \operatorname{act}( \operatorname{norm}(
      \operatorname{conv}_l(X^{(l)}, A) ) ) )
    $$

    The last layer is only its convolution, unless `jk` is given. Each convolution gets the
    keyword-only options.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`. It returns `[nodes, out_channels]`. The keywords `batch` and `batch_size` go to
    the norms. Given a sampled batch's `num_sampled_nodes_per_hop` and `num_sampled_edges_per_hop`,
    each layer leaves out one more hop, and the output has only the first nodes.

    It also takes the shared keywords `aggr`, `aggr_kwargs` and `flow`, described in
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
        improved: Whether the added self-loops have weight 2. As in `GCNConv`, it needs weights on
            the edges.
        cached: Whether eager torch keeps the sorted edges and their normalisation between calls
            with the same tensors.
        add_self_loops: Whether to add self-loops. By default it follows `normalize`.
        normalize: Whether to normalise the adjacency matrix.
        bias: Whether the convolutions have biases.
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
