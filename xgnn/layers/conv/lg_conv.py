from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.spec import Array, Edges, Parts, convolution


class LGConv(Summing):
    """X' = S X, with no self-loops; without `normalize`, A X.

    He et al. 2020, "LightGCN". S is D^-1/2 A D^-1/2. Called as `GCNConv` is.
    """

    normalize: bool = True

    @convolution("edge_weight", pairs=False, batched=True)
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        return ops.promoted(edges.adjacency(self.normalize, add_self_loops=False)(x), edges.weight)
