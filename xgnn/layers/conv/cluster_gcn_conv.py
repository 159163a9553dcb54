from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import propagate_then_map
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Parts, convolution


class ClusterGCNConv(Summing):
    r"""Graph convolution that gives extra weight to a node's own features.

    Chiang et al. 2019, "Cluster-GCN: An Efficient Algorithm for Training Deep and Large Graph
    Convolutional Networks".

    $$
    \begin{aligned}
    P &= (D + I)^{-1} (A + I) \\
    X' &= \left(P + \lambda \operatorname{diag}(P)\right) X W_{\text{out}}^\top + X
      W_{\text{root}}^\top + b
    \end{aligned}
    $$

    where $A$ has a 1 for each edge, and $D$ holds the row sums of $A$.

    Call it with `x` of shape `[nodes, in_channels]` and the edges. It returns
    `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        diag_lambda: The extra weight $\lambda$ of a self-loop.
        add_self_loops: Whether $I$ replaces any self-loops that the edges hold. Otherwise
            $P = D^{-1} A$.
        bias: Whether to add $b$.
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
