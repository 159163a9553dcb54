from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import polynomial
from xgnn.layers.dense import Linear, bias_part, plus
from xgnn.spec import Array, Batch, Edges, Parts, Size, convolution
from xgnn.spec.options import check_choice, check_counts


class ChebConv(Summing):
    """X' = sum_{k<K} T_k(2 L / lambda_max - I) X W_k^T + b, for Chebyshev polynomials T_k.

    Defferrard, Bresson and Vandergheynst 2016, "Convolutional Neural Networks on Graphs with Fast
    Localized Spectral Filtering".

    Called as `GCNConv` is, and optionally with batch and lambda_max. The latter is one number, or
    one for each graph of `batch`. By default it is 2 with a normalization, and otherwise twice the
    largest entry of each graph's L, for which `jax.jit` needs batch_size with a batch.

    Args:
        in_channels: the width of the input.
        out_channels: the width of the output.
        K: the number of polynomials.
        normalization: the Laplacian L: "sym" for I - D^-1/2 A D^-1/2, "rw" for I - D^-1 A, or None
            for D - A. A has no self-loops, and D sums it at the sources.
        bias: whether to add b.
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
        graph = edges.as_given(edges.graph)  # as in PyG, the degrees do not follow `flow`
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
