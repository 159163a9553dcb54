from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import beside, with_root
from xgnn.layers.dense import Linear, activation, bias_part, plus
from xgnn.spec import Array, Edges, Pair, Parts, convolution
from xgnn.spec.options import Act, Channels, channel_pair, joined_width


class ResGatedGraphConv(Summing):
    r"""Convolution with a gate on each edge and a residual connection.

    Bresson and Laurent 2017, "Residual Gated Graph ConvNets".

    $$
    x'_i = W_{\text{skip}} x_i + \sum_{j \to i} \operatorname{act}(W_k x_i + W_q x_j) \odot W_v x_j
      + b
    $$

    where $W_k$, $W_q$ and $W_v$ are affine maps.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, if the layer has an
    `edge_dim`, `edge_attr` of shape `[edges, edge_dim]`. For a bipartite graph, `x` is a pair for
    the sources and the targets. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        act: The activation of the gate: a name, a function or a module.
        edge_dim: The width of the edge features, which are concatenated to the inputs of $W_k$,
            $W_q$ and $W_v$.
        root_weight: Whether to add $W_{\text{skip}} x_i$. None leaves the term out but keeps its
            weights, as `DirGNNConv` needs.
        bias: Whether to add $b$.
    """

    switches = ("root_weight",)

    in_channels: Channels
    out_channels: int
    act: Act = "sigmoid"
    edge_dim: int | None = None
    root_weight: bool | None = True
    bias: bool = True

    def parts(self) -> dict[str, object]:
        (source, target), out = channel_pair(self.in_channels), self.out_channels
        return {
            "bias": bias_part(out, self.bias),
            "act": activation(self.act),
            "lin_key": Linear(joined_width(target, self.edge_dim or 0), out),
            "lin_query": Linear(joined_width(source, self.edge_dim or 0), out),
            "lin_value": Linear(joined_width(source, self.edge_dim or 0), out),
            "lin_skip": None if self.root_weight is False else Linear(target, out, False),
        }

    def message(
        self, m: Parts, k_i: Array, q_j: Array, v_j: Array, edge_attr: Array | None
    ) -> Array:
        if edge_attr is not None:
            k_i = m.lin_key(ops.concat([k_i, *beside(edge_attr, k_i)]))
            q_j = m.lin_query(ops.concat([q_j, *beside(edge_attr, q_j)]))
            v_j = m.lin_value(ops.concat([v_j, *beside(edge_attr, v_j)]))
        return m.act(k_i + q_j) * v_j

    @convolution("edge_attr", width="in_channels", batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        edge = edges.features_if(self.edge_dim)
        if edge is None:
            k, q, v = m.lin_key(x.target), m.lin_query(x.source), m.lin_value(x.source)
            out = edges.propagate(k=k, q=q, v=v, edge_attr=None)
        else:
            out = edges.propagate(k=x.target, q=x.source, v=x.source, edge_attr=edge)
        skip = None if self.root_weight is None else m.lin_skip
        return plus(with_root(out, skip, x.target), m.bias)
