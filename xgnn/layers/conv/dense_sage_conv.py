from xgnn import ops
from xgnn.layers.conv.products import propagate_then_map
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Layer, Parts


class DenseSAGEConv(Layer):
    """`SAGEConv` on dense matrices: X' = D^-1 A X W_rel^T + X W_root^T + b.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs". D holds
    the sums of the rows of A, each at least 1.

    Called with x, adj and optionally mask, as `DenseGCNConv` is.

    Args:
        in_channels: the width of the input.
        out_channels: the width of the output.
        normalize: whether each row of the output is scaled to length 1.
        bias: whether to add b.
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
