from collections.abc import Sequence
from dataclasses import KW_ONLY

from xgnn.layers.conv import GATConv, GATv2Conv
from xgnn.layers.models.stack import Stack
from xgnn.spec import Array, Layer
from xgnn.spec.options import Aggr, Channels, Options, check_counts


class GAT(Stack):
    """A stack of `GATConv`, or with `v2` of `GATv2Conv`.

    Veličković et al. 2018, "Graph Attention Networks".

    Its call and its options are those of `GCN`, with edge_attr in place of edge_weight. Each
    convolution gets the keyword-only options. The heads share out `hidden_channels`, those that
    give `out_channels` are averaged, and `dropout` applies to the attention weights too.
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
