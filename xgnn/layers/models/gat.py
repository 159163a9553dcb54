from collections.abc import Sequence
from dataclasses import KW_ONLY

from xgnn.layers.conv import GATConv, GATv2Conv
from xgnn.layers.models.stack import Stack
from xgnn.spec import Array, Layer
from xgnn.spec.options import Aggr, Channels, Options, check_counts


class GAT(Stack):
    """A network of several `GATConv` or `GATv2Conv` layers.

    Veličković et al. 2018, "Graph Attention Networks".

    The layers are stacked as in `GCN`, and each convolution gets the keyword-only options. The
    heads of a hidden layer divide `hidden_channels` among them. The heads that give `out_channels`
    are averaged.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, if it has an `edge_dim`, the
    keyword `edge_attr` of shape `[edges, edge_dim]`. It returns `[nodes, out_channels]`. The
    keywords `batch` and `batch_size` go to the norms. Given a sampled batch's
    `num_sampled_nodes_per_hop` and `num_sampled_edges_per_hop`, each layer leaves out one more hop,
    and the output has only the first nodes.

    It also takes the shared keywords `aggr`, `aggr_kwargs` and `flow`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        hidden_channels: The width between the layers.
        num_layers: The number of convolutions.
        out_channels: The width of the output. The default is `hidden_channels`.
        dropout: The probability that training drops a hidden feature or an attention weight.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        act_first: Whether the activation comes before the norm.
        act_kwargs: The options of an activation that is given by name.
        norm: The norm: a name such as `"layer_norm"`, a layer to copy, or None.
        norm_kwargs: The options of a norm that is given by name.
        jk: How a `JumpingKnowledge` combines the outputs of all layers: `"cat"`, `"max"` or
            `"lstm"`; or `"last"` for the last one alone. A linear map then gives the output.
        v2: Whether to use `GATv2Conv`.
        heads: The number of attention heads.
        concat: Whether the hidden layers concatenate their heads. Otherwise they average them.
        negative_slope: The slope of the leaky ReLU below 0.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
        edge_dim: The width of the edge features, if there are any.
        fill_value: The edge features of the added self-loops, as in `GATConv`.
        bias: Whether the convolutions have biases.
        share_weights: Whether a `GATv2Conv` uses one matrix for both ends of an edge. It needs
            `v2=True`.
        residual: Whether each convolution adds a linear map of its input.
    """

    conv_inputs = ("edge_attr",)

    _: KW_ONLY
    v2: bool = False
    heads: int = 1
    concat: bool = True
    negative_slope: float = 0.2
    add_self_loops: bool = True
    edge_dim: int | None = None
    fill_value: str | float | Sequence[float] | Array = "mean"
    bias: bool = True
    share_weights: bool = False
    residual: bool = False
    aggr: Aggr = "add"
    aggr_kwargs: Options = None

    def conv(self, width: Channels, out: int, is_output: bool) -> Layer:
        check_counts(self, "heads")
        options = self.conv_options()
        options.update(concat=self.concat and not is_output, dropout=self.dropout)
        if options["concat"] and out % self.heads:
            raise ValueError(f"hidden_channels is {out}, which heads={self.heads} does not divide")
        out = out // self.heads if options["concat"] else out
        if options.pop("v2"):
            return GATv2Conv(width, out, **options)
        if options.pop("share_weights"):
            raise ValueError("share_weights=True needs v2=True")
        return GATConv(width, out, **options)
