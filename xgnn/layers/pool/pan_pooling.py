from typing import Any, cast

from xgnn import ops
from xgnn.layers.pool.topk_pooling import SelectTopK
from xgnn.spec import Adj, Array, Constant, Layer, Parameter, Parts, Size, single
from xgnn.spec.options import Act, check_counts


class PANPooling(Layer):
    """As `TopKPooling`, with the scores y_j = nonlinearity(beta_1 <p, x_j> + beta_2 sum_i M_ij).

    Ma et al. 2020, "Path Integral Based Convolution and Pooling for Graph Neural Networks".

    Called with x [nodes, in_channels], the matrix M of a `PANConv` or any sparse matrix with
    values, and optionally batch. Returns what `TopKPooling` does, with the kept entries of M as the
    edges and their weights. batch_size, capacity and the options are as there.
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
