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
    # A weight that can only turn ready scores round starts at 1. Its sign never gets a gradient.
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
        # These two keep the order, but round all high scores to 1.
        rank = raw if self.act in ("tanh", "sigmoid") else None
        return ops.select(graphs, m.act(raw), self.ratio, rank=rank, capacity=capacity)


class Selecting(Layer):
    """The base of the pools that keep the best nodes, by a part `select` that is a `SelectTopK`."""

    def __post_init__(self) -> None:
        self.parts()

    def scores(
        self, m: Parts, attn: Array, edges: Adj, batch: Array | None, batch_size: Size | None
    ) -> Array:
        """The input of `select`; by default `attn`, which is x unless the call gives another."""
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
    """Keeps the nodes with the highest y = nonlinearity(x p / |p|), as x y, and their edges.

    Gao and Ji 2019, "Graph U-Nets"; Knyazev, Taylor and Amer 2019, "Understanding Attention and
    Generalization in Graph Neural Networks".

    Called with x [nodes, in_channels], the edges, and optionally edge_attr, batch, and attn to
    score in place of x. Returns the new x, edge_index, edge_attr and batch, the indices of the kept
    nodes, and their scores. Under `jax.jit` a batch needs batch_size. A `capacity` of (nodes,
    edges) pads the results to those sizes, and adds the sizes needed as a last result.

    Args:
        in_channels: the width of the input.
        ratio: the share of each graph's nodes to keep, up to 1.0; or their number.
        min_score: if given, y is the softmax of x p over each graph, and nodes above this are kept.
        multiplier: scales the new x.
        nonlinearity: a name or a function.
    """

    in_channels: int
    ratio: float = 0.5
    min_score: float | None = None
    multiplier: float = 1.0
    nonlinearity: Act = "tanh"

    def parts(self) -> dict[str, object]:
        select = SelectTopK(self.in_channels, self.ratio, self.min_score, self.nonlinearity)
        return {"select": select}
