from collections.abc import Callable
from typing import Any, NamedTuple

from xgnn import ops
from xgnn.layers.dense import Linear, dropped
from xgnn.layers.pool.edge_scores import edge_scores
from xgnn.spec import Adj, Array, Layer, Parts, Random, Size, method, single
from xgnn.spec.options import check_choice, check_counts, check_probability, set_option

_METHODS = "softmax", "tanh", "sigmoid"


class UnpoolInfo(NamedTuple):
    """What `EdgePooling.unpool` needs to restore the graph.

    Attributes:
        edge_index: The edges that the pool was called with.
        cluster: The new node of each old node, or -1 for padding.
        batch: The batch that the pool was called with.
        new_edge_score: The score that each new node was multiplied by.
    """

    edge_index: Adj
    cluster: Array
    batch: Array | None
    new_edge_score: Array


class EdgeScore(Layer):
    """One of the score functions of `EdgePooling`: `"softmax"`, `"tanh"` or `"sigmoid"`."""

    name: str

    def forward(self, m: Parts, raw_edge_score: Array, edge_index: Adj, num_nodes: Size) -> Array:
        function: Callable[..., Array] = getattr(EdgePooling, f"compute_edge_score_{self.name}")
        return function(raw_edge_score, edge_index, num_nodes)


class EdgePooling(Layer):
    r"""Coarsens a graph by merging the two ends of its best edges.

    Diehl 2019, "Edge Contraction Pooling for Graph Neural Networks".

    $$
    \begin{aligned}
    s_{ji} &= f\left(\langle w, [x_j, x_i] \rangle + b\right) + c \\
    x' &= s_{ji} (x_j + x_i)
    \end{aligned}
    $$

    The edges are contracted greedily, best score first, so that each node is in at most one of
    them. Ties go to the earlier edge. A self-loop may be chosen too, which only scales its node. A
    node in no chosen edge stays as it is.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and `batch` or None. It returns
    `(x, edge_index, batch, unpool_info)` for the new graph. The new nodes are in the order of their
    scores, so the new `batch` is not sorted. With `capacity=(nodes, edges)`, the results are padded
    to those sizes, and one more result gives the sizes that were needed.

    Args:
        in_channels: The width of the input.
        edge_score_method: The function $f$: `"softmax"` over each target's edges, which is the
            default, `"tanh"` or `"sigmoid"`. It may also be a function of the raw scores `[edges]`,
            the `edge_index` and the number of nodes.
        dropout: The probability that training drops a raw score.
        add_to_edge_score: The constant $c$. It keeps the scores away from 0, since `unpool` divides
            by them.
    """

    in_channels: int
    edge_score_method: Callable[..., Array] | str | None = None
    dropout: float = 0.0
    add_to_edge_score: float = 0.5

    def __post_init__(self) -> None:
        check_counts(self, "in_channels")
        check_probability("dropout", self.dropout)
        for name in _METHODS:  # a checkpoint's configuration can hold a name, but no function
            if self.edge_score_method is getattr(EdgePooling, f"compute_edge_score_{name}"):
                set_option(self, "edge_score_method", name)
        if not callable(self.edge_score_method):
            check_choice("edge_score_method", self.edge_score_method, (*_METHODS, None))

    def parts(self) -> dict[str, object]:
        score = self.edge_score_method or "softmax"
        return {
            "compute_edge_score": EdgeScore(score) if isinstance(score, str) else score,
            "lin": Linear(2 * self.in_channels, 1),
            "random": Random(),
        }

    @staticmethod
    def compute_edge_score_softmax(
        raw_edge_score: Array, edge_index: Adj, num_nodes: Size
    ) -> Array:
        """The softmax over each target's edges."""
        graph = ops.as_graph(edge_index, size=(num_nodes, num_nodes))[0]
        return ops.edge_softmax(graph, raw_edge_score)

    @staticmethod
    def compute_edge_score_tanh(
        raw_edge_score: Array, edge_index: Adj | None = None, num_nodes: Size | None = None
    ) -> Array:
        """The hyperbolic tangent of each score."""
        return ops.tanh(raw_edge_score)

    @staticmethod
    def compute_edge_score_sigmoid(
        raw_edge_score: Array, edge_index: Adj | None = None, num_nodes: Size | None = None
    ) -> Array:
        """The sigmoid of each score."""
        return ops.sigmoid(raw_edge_score)

    def forward(
        self,
        m: Parts,
        x: Array,
        edge_index: Adj,
        batch: Array | None,
        *,
        capacity: tuple[Size, Size] | None = None,
    ) -> Any:
        x = ops.dense_features(single(self, x), self.in_channels)
        graph = ops.as_graph(edge_index, x)[0]
        raw = ops.with_stand_ins(edge_scores(m.lin, graph, x, x), graph)
        raw = dropped(m, raw, self.dropout)
        score = m.compute_edge_score(raw, ops.edge_index_of(graph), x.shape[0])
        x, new_edges, new_batch, cluster, score, *needed = ops.contract_edges(
            x, graph, score + self.add_to_edge_score, batch, capacity=capacity
        )
        info = UnpoolInfo(edge_index, cluster, batch, score)
        return x * score[:, None], new_edges, new_batch, info, *needed

    @method
    def unpool(
        self, m: Parts, x: Array, unpool_info: UnpoolInfo
    ) -> tuple[Array, Adj, Array | None]:
        """Restores the old graph: each old node gets its new node's row of `x`, over its score.

        It returns `(x, edge_index, batch)`, with zeros in the padded rows of `x`.
        """
        edge_index, cluster, batch, score = unpool_info
        if not ops.may_have_rows(single(self, x), count := ops.static_shape(score)[0]):
            raise ValueError(
                f"x has {ops.static_shape(x)[0]} rows, but the pool made {count} nodes"
            )
        divisor = ops.where(cluster == -1, 1, ops.lookup(score, cluster, "cluster"))
        return ops.lookup(x, cluster, "cluster") / divisor[:, None], edge_index, batch
