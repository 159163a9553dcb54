from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import propagate_then_map
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Parts, convolution
from xgnn.spec.options import check_count


class SGConv(Summing):
    r"""Simplified graph convolution: several hops of smoothing, then one linear map.

    Wu et al. 2019, "Simplifying Graph Convolutional Networks".

    $$
    X' = S^K X W^\top + b
    $$

    where $S = D^{-1/2} (A + I) D^{-1/2}$ is the normalised adjacency matrix of `GCNConv`.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`. It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        K: The number of hops.
        cached: Whether eager torch keeps $S$ between calls with the same tensors. It keeps $S^K X$
            too, if `x` needs no gradient.
        add_self_loops: Whether to add $I$ to $A$ before normalising.
        bias: Whether to add $b$.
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
