from xgnn import ops
from xgnn.layers.dense import Linear, bias_part, plus
from xgnn.spec import Array, Layer, Parts


class DenseGCNConv(Layer):
    r"""Graph convolution with symmetric normalisation, on a batch of dense adjacency matrices.

    Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks".

    $$
    X' = D^{-1/2} A D^{-1/2} X W^\top + b
    $$

    where $D$ holds the row sums of $A$, each raised to at least 1. Unless the call has
    `add_loop=False`, the diagonal of $A$ is first set to 1.

    Call it with `x` of shape `[graphs, nodes, in_channels]`, `adj` of shape
    `[graphs, nodes, nodes]`, and optionally `mask` of shape `[graphs, nodes]`, which is false for
    padding. Row $i$ of `adj` holds the edges into node $i$. It returns
    `[graphs, nodes, out_channels]`, with zeros for padding.

    `to_dense_adj` gives each source a row, so transpose its result for a directed graph. An
    argument without its first axis is shared by all graphs.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        improved: Whether the diagonal of $A$ is set to 2 in place of 1.
        bias: Whether to add $b$.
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
