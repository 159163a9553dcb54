import math
from typing import Any, cast

from xgnn import ops
from xgnn.layers.conv import edges_for
from xgnn.layers.dense import activation
from xgnn.spec import Adj, Array, Constant, Layer, Parameter, Parts, Size, Uniform, single
from xgnn.spec.options import Act, check_count


class SelectTopK(Layer):
    """Scores the nodes, and chooses among them. See `TopKPooling`."""

    in_channels: int
    ratio: float
    min_score: float | None
    act: Act
    # Whether the input holds finished scores. The weight can then only flip their order, and
    # training never changes its sign, so it starts at 1.
    takes_scores: bool = False

    def __post_init__(self) -> None:
        check_count("in_channels", self.in_channels, 1)
        ops.Selection.check_rule(self.ratio, self.min_score)
        self.parts()

    def parts(self) -> dict[str, object]:
        init = Constant(1) if self.takes_scores else Uniform(1 / math.sqrt(self.in_channels))
        return {"weight": Parameter((1, self.in_channels), init), "act": activation(self.act)}

    def forward(
        self,
        m: Parts,
        x: Array,
        batch: Array | None,
        batch_size: Size | None,
        capacity: Size | None,
    ) -> ops.Selection:
        x = ops.dense_features(x[:, None] if x.ndim == 1 else x, self.in_channels, "attn")
        graphs, raw = ops.Members(x, batch, batch_size).graphs(), (x * m.weight).sum(-1)
        if self.min_score is not None:
            score = ops.edge_softmax(graphs, raw)
            return ops.select(graphs, score, None, self.min_score, capacity=capacity)
        raw = raw / ops.norm(m.weight)
        # tanh and sigmoid keep the order but round all high scores to 1, so rank the raw scores.
        rank = raw if self.act in ("tanh", "sigmoid") else None
        return ops.select(graphs, m.act(raw), self.ratio, rank=rank, capacity=capacity)


class Selecting(Layer):
    """The base of the pools that keep the best nodes. Its part `select` is a `SelectTopK`."""

    def __post_init__(self) -> None:
        self.parts()

    def scores(
        self, m: Parts, attn: Array, edges: Adj, batch: Array | None, batch_size: Size | None
    ) -> Array:
        """The input of `select`. By default it is the call's `attn`, or `x` without one."""
        return attn

    def forward(
        self,
        m: Parts,
        x: Array,
        edge_index: Adj,
        edge_attr: Array | None = None,
        batch: Array | None = None,
        attn: Array | None = None,
        *,
        batch_size: Size | None = None,
        capacity: tuple[Size, Size] | None = None,
    ) -> Any:
        width = getattr(self, "in_channels", -1) if attn is None else -1
        x = ops.dense_features(single(self, x), width)
        most_nodes, most_edges = ops.Selection.capacities(capacity)
        edges = edges_for(getattr(m, "gnn", None), edge_index, x)
        if attn is not None and not ops.may_have_rows(attn, count := ops.static_shape(x)[0]):
            raise ValueError(f"attn has {ops.static_shape(attn)[0]} rows, but x has {count}")
        scores = self.scores(m, x if attn is None else attn, edges, batch, batch_size)
        kept = cast(ops.Selection, m.select(scores, batch, batch_size, most_nodes))
        x = kept.features(x) if m.multiplier == 1 else m.multiplier * kept.features(x)
        return kept.pooled(x, edge_index, edge_attr, most_edges, edges)


class TopKPooling(Selecting):
    r"""Keeps the nodes that score highest along a learnt direction, and the edges between them.

    Gao and Ji 2019, "Graph U-Nets"; Knyazev, Taylor and Amer 2019, "Understanding Attention and
    Generalization in Graph Neural Networks".

    $$
    \begin{aligned}
    y_i &= f\left(\langle x_i, p \rangle / \|p\|\right) \\
    x'_i &= y_i x_i
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_attr`,
    `batch`, and `attn`, which is scored in place of `x`. It returns
    `(x, edge_index, edge_attr, batch, perm, score)` for the new graph, where `perm` has the indices
    of the kept nodes, and `score` their $y_i$.

    Under `jax.jit`, pass `batch_size` with `batch`. With `capacity=(nodes, edges)`, the results are
    padded to those sizes, and one more result gives the sizes that were needed.

    Args:
        in_channels: The width of the input.
        ratio: The share of each graph's nodes to keep, as a float up to 1.0, or their number, as an
            integer.
        min_score: If given, $y$ is the softmax of $\langle x_i, p \rangle$ over each graph, and the
            nodes that score above this value are kept in place of a `ratio`.
        multiplier: A factor for the new features.
        nonlinearity: The function $f$, or its name.
    """

    in_channels: int
    ratio: float = 0.5
    min_score: float | None = None
    multiplier: float = 1.0
    nonlinearity: Act = "tanh"

    def parts(self) -> dict[str, object]:
        select = SelectTopK(self.in_channels, self.ratio, self.min_score, self.nonlinearity)
        return {"select": select}
