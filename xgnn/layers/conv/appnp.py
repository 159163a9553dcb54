from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.dense import Dropout
from xgnn.spec import Array, Edges, Parts, convolution
from xgnn.spec.options import check_count, check_probability


class APPNP(Summing):
    r"""Spreads features by personalised PageRank. It has no weights.

    Gasteiger, Bojchevski and Günnemann 2019, "Predict then Propagate: Graph Neural Networks meet
    Personalized PageRank".

    $$
    \begin{aligned}
    H_0 &= X \\
    H_k &= (1 - \alpha) S H_{k-1} + \alpha X \\
    X' &= H_K
    \end{aligned}
    $$

    where $S = D^{-1/2} (A + I) D^{-1/2}$ is the normalised adjacency matrix of `GCNConv`.

    Call it with `x` of shape `[nodes, features]`, the edges, and optionally `edge_weight` of shape
    `[edges]`. It returns `[nodes, features]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        K: The number of steps.
        alpha: The probability $\alpha$ of returning to the input at each step.
        dropout: The probability that a training step drops an entry of $S$.
        cached: Whether eager torch keeps the sorted edges and their normalisation between calls
            with the same tensors.
        add_self_loops: Whether to add $I$ to $A$ before normalising.
        normalize: Whether to normalise. Otherwise $S$ is $A$ itself, with no self-loops added.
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
