from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import propagate_then_map
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Parts, convolution


class ClusterGCNConv(Summing):
    """X' = (P + lambda diag(P)) X W_out^T + b + X W_root^T, where P = (D + I)^-1 (A + I).

    Chiang et al. 2019, "Cluster-GCN: An Efficient Algorithm for Training Deep and Large Graph
    Convolutional Networks". A has a 1 for each edge, and D holds its row sums.

    Called with x [nodes, in_channels] and the edges. Returns [nodes, out_channels].

    Args:
        in_channels: the width of the input, or -1 to take it from the first one.
        out_channels: the width of the output.
        diag_lambda: lambda, by which a self-loop counts for more than another edge.
        add_self_loops: whether I replaces any stored self-loops. Otherwise P is D^-1 A.
        bias: whether to add b.
    """

    in_channels: int
    out_channels: int
    diag_lambda: float = 0.0
    add_self_loops: bool = True
    bias: bool = True

    def parts(self) -> dict[str, object]:
        width = self.aggregated_width(self.in_channels)
        return {
            "lin_out": Linear(width, self.out_channels, self.bias, "glorot"),
            "lin_root": Linear(self.in_channels, self.out_channels, False, "glorot"),
        }

    @convolution(features="sparse", pairs=False, batched=True)
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        edges = edges.with_self_loops()[0] if self.add_self_loops else edges
        graph = edges.graph

        def matrix(x: Array) -> Array:
            weight = ops.gather_dst(graph, ops.inverse_degree(graph, like=x))
            is_loop = ops.sources(graph) == ops.targets(graph)
            weight = ops.where(is_loop, (1 + self.diag_lambda) * weight, weight)
            return edges.product(edges.as_sources(x), weight)

        return propagate_then_map(
            m.lin_out, matrix, x, m.lin_root, x, is_linear=edges.is_linear, width=self.in_channels
        )
