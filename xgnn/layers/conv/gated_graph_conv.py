from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import GRUCell
from xgnn.spec import Array, Edges, Parameter, Parts, Uniform, convolution
from xgnn.spec.options import Aggr, check_counts


class GatedGraphConv(Propagating):
    r"""Updates each node several times with a GRU that reads its neighbours' messages.

    Li et al. 2016, "Gated Graph Sequence Neural Networks".

    $$
    h^{(l+1)}_i = \operatorname{GRU}\left(\operatorname{aggr}_{j \to i} e_{ji} W_l^\top h^{(l)}_j,
      \; h^{(l)}_i\right)
    $$

    where $h^{(0)}_i$ is $x_i$, padded with zeros to `out_channels`. The output is the last $h_i$.

    Call it with `x` of shape `[nodes, features]`, which may be at most `out_channels` wide, the
    edges, and optionally `edge_weight` of shape `[edges]`. It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        out_channels: The width of the output.
        num_layers: The number of steps. Each has its own $W_l$, and all share the GRU.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        bias: Whether the GRU has biases.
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
