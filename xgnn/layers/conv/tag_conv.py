from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import polynomial
from xgnn.layers.dense import Linear, bias_part, plus
from xgnn.spec import Array, Edges, Parts, convolution
from xgnn.spec.options import check_count


class TAGConv(Summing):
    r"""Topology adaptive convolution, with a linear map for each power of the adjacency matrix.

    Du et al. 2017, "Topology Adaptive Graph Convolutional Networks".

    $$
    X' = \sum_{k=0}^{K} S^k X W_k^\top + b
    $$

    where $S = D^{-1/2} A D^{-1/2}$ is the normalised adjacency matrix, with no self-loops added.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`. It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        K: The highest power.
        bias: Whether to add $b$.
        normalize: Whether to normalise. Otherwise $S$ is $A$ itself.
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
