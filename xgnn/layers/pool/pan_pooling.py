from typing import Any, cast

from xgnn import ops
from xgnn.layers.pool.topk_pooling import SelectTopK
from xgnn.spec import Adj, Array, Constant, Layer, Parameter, Parts, Size, single
from xgnn.spec.options import Act, check_counts


class PANPooling(Layer):
    r"""Keeps the nodes that score highest by their features and by the matrix of a `PANConv`.

    Ma et al. 2020, "Path Integral Based Convolution and Pooling for Graph Neural Networks".

    $$
    \begin{aligned}
    y_j &= f\left(\beta_1 \langle p, x_j \rangle + \beta_2 \sum_i M_{ij}\right) \\
    x'_j &= y_j x_j
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the matrix `M` of a `PANConv` or any sparse
    matrix with values, and optionally `batch`. It returns
    `(x, edge_index, edge_weight, batch, perm, score)`, where the new edges are the kept entries of
    `M`, `perm` has the indices of the kept nodes, and `score` their $y_j$.

    Under `jax.jit`, pass `batch_size` with `batch`. With `capacity=(nodes, edges)`, the results are
    padded to those sizes, and one more result gives the sizes that were needed.

    Args:
        in_channels: The width of the input.
        ratio: The share of each graph's nodes to keep, as a float up to 1.0, or their number, as an
            integer.
        min_score: If given, the scores are a softmax over each graph, and the nodes that score
            above this value are kept in place of a `ratio`.
        multiplier: A factor for the new features.
        nonlinearity: The function $f$, or its name.
    """

    in_channels: int
    ratio: float = 0.5
    min_score: float | None = None
    multiplier: float = 1.0
    nonlinearity: Act = "tanh"

    def __post_init__(self) -> None:
        check_counts(self, "in_channels")
        self.parts()

    def parts(self) -> dict[str, object]:
        return {
            "p": Parameter((self.in_channels,), Constant(1)),
            "beta": Parameter((2,), Constant(0.5)),
            "select": SelectTopK(1, self.ratio, self.min_score, self.nonlinearity, True),
        }

    def forward(
        self,
        m: Parts,
        x: Array,
        M: Adj,
        batch: Array | None = None,
        *,
        batch_size: Size | None = None,
        capacity: tuple[Size, Size] | None = None,
    ) -> Any:
        x = ops.dense_features(single(self, x), self.in_channels)
        most_nodes, most_edges = ops.Selection.capacities(capacity)
        graph, weight = ops.as_graph(M, x)
        if weight is None or weight.ndim != 1:
            raise ValueError("M must store one value for each entry, as a PANConv's matrix does")
        sent = ops.aggregate(ops.reverse(graph), weight)
        scores = m.beta[0] * (x * m.p).sum(-1) + m.beta[1] * sent
        kept = cast(ops.Selection, m.select(scores, batch, batch_size, most_nodes))
        return kept.pooled(self.multiplier * kept.features(x), graph, weight, most_edges)
