from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import map_then_propagate
from xgnn.layers.dense import Activation, Chain, Linear, bias_part
from xgnn.spec import Array, Edges, Parts, convolution
from xgnn.spec.options import check_counts


class PDNConv(Summing):
    """`GCNConv`, where each edge has the weight sigmoid(W_2 relu(W_1 e_ji + b_1) + b_2).

    Rozemberczki et al. 2021, "Pathfinder Discovery Networks for Neural Message Passing".

    Called with x [nodes, in_channels], the edges, and optionally edge_attr e [edges, edge_dim].
    Without e, the weights are 1, or a sparse matrix's values. Returns [nodes, out_channels].

    Args:
        in_channels: the width of the input, or -1 to take it from the first one.
        out_channels: the width of the output.
        edge_dim: the width of the edge features.
        hidden_channels: the width that W_1 gives.
        add_self_loops: whether `normalize` first gives a loop of weight 1 to each node without one.
        normalize: whether to divide by the roots of the degrees, as `GCNConv` does.
        bias: whether to add a bias to the output.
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
