from xgnn import ops
from xgnn.layers.dense import Linear, bias_part, plus
from xgnn.spec import Array, Layer, Parts


class DenseGCNConv(Layer):
    """`GCNConv` on dense matrices: X' = D^-1/2 A D^-1/2 X W^T + b.

    Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks". D
    holds the sums of the rows of A, each at least 1.

    Called with x [graphs, nodes, in_channels], adj [graphs, nodes, nodes] with a row for each
    target, and optionally mask [graphs, nodes], which is false for padding. An argument without its
    first axis is shared by all graphs. With add_loop, the diagonal of A is set to 1. Returns
    [graphs, nodes, out_channels], with zeros for padding.

    Args:
        in_channels: the width of the input.
        out_channels: the width of the output.
        improved: whether the diagonal is set to 2 instead.
        bias: whether to add b.
    """

    in_channels: int
    out_channels: int
    improved: bool = False
    bias: bool = True

    def __post_init__(self) -> None:
        self.parts()

    def parts(self) -> dict[str, object]:
        return {
            "bias": bias_part(self.out_channels, self.bias),
            "lin": Linear(self.in_channels, self.out_channels, False, "glorot"),
        }

    def forward(
        self, m: Parts, x: Array, adj: Array, mask: Array | None = None, add_loop: bool = True
    ) -> Array:
        graphs = ops.DenseGraphs(x, adj, mask, self.in_channels)
        adj = graphs.adj
        if add_loop:
            adj = ops.where(graphs.diagonal(adj), 2 if self.improved else 1, adj)
        scale = graphs.masked(1 / ops.sqrt(ops.clip(graphs.degrees(adj), 1)))
        out = adj @ (scale * m.lin(graphs.x))
        return graphs.output(plus(out * ops.rounded_like(scale, out), m.bias))
