from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import propagate_then_map
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Parts, convolution
from xgnn.spec.options import check_count


class SGConv(Summing):
    """X' = S^K X W^T + b.

    Wu et al. 2019, "Simplifying Graph Convolutional Networks". S is the matrix of `GCNConv`, whose
    call and options this shares. `cached` keeps S^K X too, if X needs no gradient.
    """

    in_channels: int
    out_channels: int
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

        def power(x: Array) -> Array:
            for _ in range(self.K):
                x = matrix(x)
            return x

        if self.cached and not ops.is_sparse(x):
            kept = matrix.remembered(f"power {self.K}", x, lambda: power(ops.dense_features(x)))
            return m.lin(kept)
        return propagate_then_map(m.lin, power, x, is_linear=edges.is_linear)
