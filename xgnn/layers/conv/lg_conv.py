from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.spec import Array, Edges, Parts, convolution


class LGConv(Summing):
    """The convolution of LightGCN: a normalised sum of the neighbours, with no weights.

    He et al. 2020, "LightGCN".

    $$
    X' = D^{-1/2} A D^{-1/2} X
    $$

    where $D$ holds the row sums of $A$. No self-loops are added.

    Call it with `x` of shape `[nodes, features]`, the edges, and optionally `edge_weight` of shape
    `[edges]`. It returns `[nodes, features]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        normalize: Whether to multiply by $D^{-1/2}$ on both sides.
    """

    normalize: bool = True

    @convolution("edge_weight", pairs=False, batched=True)
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        return ops.promoted(edges.adjacency(self.normalize, add_self_loops=False)(x), edges.weight)
