from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import cast

from xgnn.layers.aggr import as_histogram
from xgnn.layers.conv import PNAConv
from xgnn.layers.models.stack import Stack
from xgnn.spec import Array, Layer
from xgnn.spec.options import Channels, Network, Options, set_option


class PNA(Stack):
    """A network of several `PNAConv` layers.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets".

    The layers are stacked as in `GCN`, and each convolution gets the keyword-only options. Of
    those, `aggregators`, `scalers` and `deg` are required. `act` comes between the convolutions,
    and the networks inside them have a ReLU.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, if it has an `edge_dim`, the
    keyword `edge_attr` of shape `[edges, edge_dim]`. It returns `[nodes, out_channels]`. The
    keywords `batch` and `batch_size` go to the norms. Given a sampled batch's
    `num_sampled_nodes_per_hop` and `num_sampled_edges_per_hop`, each layer leaves out one more hop,
    and the output has only the first nodes.

    It also takes the shared keywords `aggr_kwargs` and `flow`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input.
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
        aggregators: The aggregations, such as `["mean", "max", "std"]`.
        scalers: The functions of the degree, as in `DegreeScalerAggregation`.
        deg: How many training nodes have each in-degree, as `PNAConv.get_degree_histogram(loader)`
            counts them.
        edge_dim: The width of the edge features, if there are any.
        towers: The number of parallel towers in each convolution.
        pre_layers: The number of linear maps before each aggregation.
        post_layers: The number of linear maps after each aggregation.
        divide_input: Whether each tower gets its own slice of the input's channels.
        train_norm: Whether to train the mean degrees that the scalers divide by.
    """

    conv_inputs = ("edge_attr",)

    _: KW_ONLY
    aggregators: Sequence[str | Network] | None = None
    scalers: Sequence[str] | None = None
    deg: Array | Sequence[float] | None = None
    edge_dim: int | None = None
    towers: int = 1
    pre_layers: int = 1
    post_layers: int = 1
    divide_input: bool = False
    train_norm: bool = False
    aggr_kwargs: Options = None

    def __post_init__(self) -> None:
        if self.aggregators is None or self.scalers is None or self.deg is None:
            raise TypeError("PNA needs the keywords aggregators, scalers and deg, as PNAConv does")
        set_option(self, "deg", as_histogram(self.deg))
        super().__post_init__()

    def conv(self, width: Channels, out: int, is_output: bool) -> Layer:
        return PNAConv(cast(int, width), out, **self.conv_options())
