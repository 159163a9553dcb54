from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.dense import Dropout
from xgnn.spec import Array, Edges, Parts, convolution
from xgnn.spec.options import check_count, check_probability


class APPNP(Summing):
    """Repeats X' = (1 - alpha) S X' + alpha X, K times from X' = X.

    Gasteiger, Bojchevski and Günnemann 2019, "Predict then Propagate: Graph Neural Networks meet
    Personalized PageRank". S is the matrix of `GCNConv`, whose call and options this shares. In
    training, each step drops the entries of S with probability `dropout`.
    """

    K: int
    alpha: float
    dropout: float = 0.0
    cached: bool = False
    add_self_loops: bool = True
    normalize: bool = True

    def __post_init__(self) -> None:
        check_count("K", self.K)
        check_probability("dropout", self.dropout)
        super().__post_init__()

    def parts(self) -> dict[str, object]:
        return {"drop": Dropout(self.dropout)}

    @convolution("edge_weight", pairs=False, batched=True)
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        matrix, out = edges.adjacency(self.normalize, self.add_self_loops), x
        drop = m.drop if m.drop.training and m.drop.p > 0 else None
        for _ in range(self.K):
            out = (1 - self.alpha) * matrix(out, drop) + self.alpha * x
        return ops.promoted(out, edges.weight)
