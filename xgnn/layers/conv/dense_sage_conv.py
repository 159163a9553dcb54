from xgnn import ops
from xgnn.layers.conv.products import propagate_then_map
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Layer, Parts


class DenseSAGEConv(Layer):
    r"""GraphSAGE's convolution with the mean, on a batch of dense adjacency matrices.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    $$
    X' = D^{-1} A X W_{\text{rel}}^\top + X W_{\text{root}}^\top + b
    $$

    where $D$ holds the row sums of $A$, each raised to at least 1.

    Call it with `x` of shape `[graphs, nodes, in_channels]`, `adj` of shape
    `[graphs, nodes, nodes]`, and optionally `mask` of shape `[graphs, nodes]`, which is false for
    padding. Row $i$ of `adj` holds the edges into node $i$. It returns
    `[graphs, nodes, out_channels]`, with zeros for padding.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        normalize: Whether to scale each row of the output to length 1.
        bias: Whether to add $b$.
    """

    in_channels: int
    out_channels: int
    normalize: bool = False
    bias: bool = True

    def __post_init__(self) -> None:
        self.parts()

    def parts(self) -> dict[str, object]:
        return {
            "lin_rel": Linear(self.in_channels, self.out_channels, False),
            "lin_root": Linear(self.in_channels, self.out_channels, self.bias),
        }

    def forward(self, m: Parts, x: Array, adj: Array, mask: Array | None = None) -> Array:
        graphs = ops.DenseGraphs(x, adj, mask, self.in_channels)
        out = propagate_then_map(m.lin_rel, graphs.averaged, graphs.x, m.lin_root, graphs.x)
        return graphs.output(ops.normalize(out) if self.normalize else out)
