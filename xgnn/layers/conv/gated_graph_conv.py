from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import GRUCell
from xgnn.spec import Array, Edges, Parameter, Parts, Uniform, convolution
from xgnn.spec.options import Aggr, check_counts


class GatedGraphConv(Propagating):
    """Repeats h_i = GRU(aggr_j e_ji h_j W_l, h_i) for each layer l, from h = x filled with zeros.

    Li et al. 2016, "Gated Graph Sequence Neural Networks".

    Called with x [nodes, at most out_channels], the edges, and optionally edge_weight e [edges].
    Returns [nodes, out_channels]. `bias` is that of the GRU.
    """

    out_channels: int
    num_layers: int
    aggr: Aggr = "add"
    bias: bool = True

    def parts(self) -> dict[str, object]:
        check_counts(self, "out_channels", "num_layers")
        width = self.out_channels
        weight = Parameter((self.num_layers, width, width), Uniform(width**-0.5))
        return {"weight": weight, "rnn": GRUCell(width, self.bias)}

    @convolution("edge_weight", pairs=False, batched=True)
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        if (spare := self.out_channels - ops.width(x)) < 0:
            raise ValueError(
                f"x has {ops.width(x)} channels, but the layer takes at most {self.out_channels}"
            )
        x = ops.concat([x, ops.zeros_like(x, shape=(*x.shape[:-1], spare))])
        for layer in range(self.num_layers):
            x = m.rnn(self.aggregate_sources(edges, edges.as_sources(x @ m.weight[layer])), x)
        return x
