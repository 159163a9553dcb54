from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import propagate_then_map
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Parts, convolution
from xgnn.spec.options import check_count


class SSGConv(Summing):
    """X' = H W^T + b, where H = alpha X + (1 - alpha) / K sum_{k=1..K} S^k X.

    Zhu and Koniusz 2021, "Simple Spectral Graph Convolution". S is the matrix of `GCNConv`, whose
    call and options this shares.

    Args:
        in_channels: the width of the input, or -1 to take it from the first one.
        out_channels: the width of the output.
        alpha: the share of X in H.
        K: the number of hops.
        cached: as in `GCNConv`. It keeps H too, if X needs no gradient.
        add_self_loops: whether S has a self-loop for each node.
        bias: whether to add b.
    """

    in_channels: int
    out_channels: int
    alpha: float
    K: int = 1
    cached: bool = False
    add_self_loops: bool = True
    bias: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("K", self.K)

    def parts(self) -> dict[str, object]:
        return {"lin": Linear(self.in_channels, self.out_channels, self.bias)}

    @convolution("edge_weight", features="sparse", pairs=False, batched=True)
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        matrix = edges.adjacency(add_self_loops=self.add_self_loops)

        def diffused(x: Array) -> Array:
            out = self.alpha * x
            for _ in range(self.K):
                x = matrix(x)
                out = out + (1 - self.alpha) / self.K * x
            return out

        if self.cached and not ops.is_sparse(x):
            label = f"diffused {self.K} {self.alpha}"
            return m.lin(matrix.remembered(label, x, lambda: diffused(ops.dense_features(x))))
        return propagate_then_map(m.lin, diffused, x, is_linear=edges.is_linear)
