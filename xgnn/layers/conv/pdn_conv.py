from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import map_then_propagate
from xgnn.layers.dense import Activation, Chain, Linear, bias_part
from xgnn.spec import Array, Edges, Parts, convolution
from xgnn.spec.options import check_counts


class PDNConv(Summing):
    r"""`GCNConv` with edge weights that a small network computes from the edge features.

    Rozemberczki et al. 2021, "Pathfinder Discovery Networks for Neural Message Passing".

    $$
    \begin{aligned}
    A_{ij} &= \sigma\left(W_2 \operatorname{ReLU}(W_1 e_{ji} + b_1) + b_2\right) \\
    X' &= D^{-1/2} (A + I) D^{-1/2} X W^\top + b
    \end{aligned}
    $$

    where $D$ holds the row sums of $A + I$.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_attr` of shape
    `[edges, edge_dim]`. Without `edge_attr`, the weights are 1, or the values of a sparse matrix.
    It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        edge_dim: The width of the edge features.
        hidden_channels: The hidden width of the network on the edges.
        add_self_loops: Whether normalising first gives a self-loop of weight 1 to each node that
            has none.
        normalize: Whether to multiply by $D^{-1/2}$ on both sides.
        bias: Whether to add $b$.
    """

    in_channels: int
    out_channels: int
    edge_dim: int
    hidden_channels: int
    add_self_loops: bool = True
    normalize: bool = True
    bias: bool = True

    def parts(self) -> dict[str, object]:
        check_counts(self, "edge_dim", "hidden_channels")
        first = Linear(self.edge_dim, self.hidden_channels, True, "glorot", "zeros")
        second = Linear(self.hidden_channels, 1, True, "glorot", "zeros")
        return {
            "bias": bias_part(self.out_channels, self.bias),
            "lin": Linear(self.in_channels, self.out_channels, False, "glorot"),
            "mlp": Chain([first, Activation("relu"), second, Activation("sigmoid")]),
        }

    @convolution("edge_attr", features="sparse", pairs=False, batched=True)
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        if edges.form == "matrix" and not edges.has_features:
            edges.weight = edges.matrix_weight
        elif (edge := edges.any_features(self.edge_dim)) is not None:
            edges.weight = edges.per_edge(m.mlp, edge)[:, 0]
        matrix = edges.adjacency(self.normalize, self.add_self_loops)
        out = map_then_propagate(m.lin, matrix, x, m.bias, edges.is_linear)
        return ops.promoted(
            out, edges.weight, x if self.normalize and edges.weight is None else None
        )
