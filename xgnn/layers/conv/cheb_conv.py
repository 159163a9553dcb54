from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import polynomial
from xgnn.layers.dense import Linear, bias_part, plus
from xgnn.spec import Array, Batch, Edges, Parts, Size, convolution
from xgnn.spec.options import check_choice, check_counts


class ChebConv(Summing):
    r"""Spectral graph convolution with Chebyshev polynomials of the Laplacian.

    Defferrard, Bresson and Vandergheynst 2016, "Convolutional Neural Networks on Graphs with Fast
    Localized Spectral Filtering".

    $$
    X' = \sum_{k=0}^{K-1} T_k\left(\frac{2 L}{\lambda_{\text{max}}} - I\right) X W_k^\top + b
    $$

    where $T_k$ is the Chebyshev polynomial of degree $k$, and $L$ is the Laplacian.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`, `batch` and `lambda_max`. It returns `[nodes, out_channels]`.

    `lambda_max` is one number, or one for each graph of `batch`. With a normalization its default
    is 2. Without one, the default is twice the largest entry of each graph's $L$, and `jax.jit`
    then needs `batch_size` with `batch`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        K: The number of polynomials.
        normalization: Which Laplacian to use: `"sym"` for $I - D^{-1/2} A D^{-1/2}$, `"rw"` for
            $I - A D^{-1}$, or None for $D - A$. Here $A$ has no self-loops, and $D$ sums the
            weights of the edges that leave each node.
        bias: Whether to add $b$.
    """

    takes_batch = True

    in_channels: int
    out_channels: int
    K: int
    normalization: str | None = "sym"
    bias: bool = True

    def __post_init__(self) -> None:
        check_counts(self, "K")
        check_choice("normalization", self.normalization, ("sym", "rw", None))
        super().__post_init__()

    def parts(self) -> dict[str, object]:
        return {
            "bias": bias_part(self.out_channels, self.bias),
            "lins": [Linear(self.in_channels, self.out_channels, False, "glorot")] * self.K,
        }

    def message(self, m: Parts, x_j: Array, norm: Array) -> Array:
        rows: Array = super().message(m, x_j, norm)
        return rows

    @convolution("edge_weight", features="sparse", pairs=False, batched=True)
    def forward(
        self,
        m: Parts,
        x: Array,
        edges: Edges,
        batch: Batch = None,
        lambda_max: Array | float | None = None,
        *,
        batch_size: Size | None = None,
    ) -> Array:
        if edges.shard is not None:
            raise TypeError("ChebConv takes no Shard: its degrees count each node's outgoing edges")
        graph = edges.graph
        weight, diagonal = ops.laplacian(graph, edges.weight, self.normalization, like=x)
        members = ops.Members(diagonal, batch, batch_size)
        if lambda_max is None and self.normalization is None:
            in_row = ops.max(ops.stack([ops.aggregate(graph, weight, "max"), diagonal], 1), 1)
            largest = 2 * members.spread(ops.aggregate(members.graphs(), in_row, "max"))
        else:
            largest = _for_each_node(2 if lambda_max is None else lambda_max, members, diagonal)
        scale = ops.where(largest == 0, 0, 2 / ops.where(largest == 0, 1, largest))
        weight, diagonal = weight * ops.gather_src(graph, scale), diagonal * scale - 1

        def matrix(x: Array) -> Array:
            return edges.product(x, weight, diagonal)

        return plus(polynomial(m.lins, matrix, x, edges.is_linear, chebyshev=True), m.bias)


def _for_each_node(lambda_max: Array | float, members: ops.Members, like: Array) -> Array:
    if isinstance(lambda_max, (int, float)):
        return ops.full_like(like, lambda_max)
    if not hasattr(lambda_max, "shape"):
        raise TypeError(
            f"lambda_max has type {type(lambda_max).__name__}; expected a number or an array"
        )
    values = ops.astype(lambda_max, like.dtype).reshape(-1)
    if ops.may_have_rows(values, 1):
        return ops.broadcast_to(values, like.shape)
    if members.index is None:
        raise ValueError("lambda_max has a value for each graph, which needs batch")
    return ops.lookup(values, members.index, "batch")
