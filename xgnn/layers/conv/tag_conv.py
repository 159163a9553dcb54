from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import polynomial
from xgnn.layers.dense import Linear, bias_part, plus
from xgnn.spec import Array, Edges, Parts, convolution
from xgnn.spec.options import check_count


class TAGConv(Summing):
    """X' = sum_{k=0..K} S^k X W_k^T + b, with no self-loops; without `normalize`, A for S.

    Du et al. 2017, "Topology Adaptive Graph Convolutional Networks". S is D^-1/2 A D^-1/2. Called
    as `GCNConv` is.
    """

    in_channels: int
    out_channels: int
    K: int = 3
    bias: bool = True
    normalize: bool = True

    def __post_init__(self) -> None:
        check_count("K", self.K)
        super().__post_init__()

    def parts(self) -> dict[str, object]:
        return {
            "bias": bias_part(self.out_channels, self.bias),
            "lins": [Linear(self.in_channels, self.out_channels, False)] * (self.K + 1),
        }

    @convolution("edge_weight", features="sparse", pairs=False, batched=True)
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        matrix = edges.adjacency(self.normalize, add_self_loops=False)
        return plus(polynomial(m.lins, matrix, x, edges.is_linear), m.bias)
