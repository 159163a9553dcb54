from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import cast

from xgnn.layers.aggr import as_histogram
from xgnn.layers.conv import PNAConv
from xgnn.layers.models.stack import Stack
from xgnn.spec import Array, Layer
from xgnn.spec.options import Channels, Network, Options, set_option


class PNA(Stack):
    """A stack of `PNAConv`.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets".

    Its call and its options are those of `GCN`, with edge_attr in place of edge_weight. Each
    convolution gets the keyword-only options, of which `aggregators`, `scalers` and `deg` are
    required. `act` comes between the convolutions; the networks inside them have a ReLU.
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
