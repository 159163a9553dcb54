"""The pools that keep each graph's best nodes. docs/pooling.md explains `capacity`."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Any, NamedTuple

from xgnn import ops
from xgnn.core.arrays import Array, Size
from xgnn.core.frameworks import converted, fx_leaf, namespace
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.options import check_count, set_option
from xgnn.core.primitives.portable import rows_at
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.layers.activations import activation
from xgnn.layers.conv.linear import GraphConv
from xgnn.layers.inputs import dense, single, with_batch
from xgnn.ops.batches import checked_batch, members
from xgnn.ops.build import derived_index, is_index
from xgnn.ops.capacity import Room, at_most, kept, most_shares, shares
from xgnn.ops.checks import check_floats
from xgnn.ops.reductions import in_degree
from xgnn.ops.subgraphs import capacity_pair, induced, new_numbers, read_edges
from xgnn.spec import Constant, Layer, Parameter, Uniform
from xgnn.spec.modules import spec_of


def _check_rule(ratio: Any, min_score: Any) -> None:
    if min_score is None and (not isinstance(ratio, numbers.Real) or not float(ratio) > 0):
        raise ValueError(f"ratio is {ratio!r}; expected a positive number, or else a min_score")
    if min_score is None and ratio > 1 and ratio % 1:
        raise ValueError(f"ratio is {ratio!r}; expected a share up to 1.0, or a number of nodes")


def _is_share(ratio: float) -> bool:
    """1.0 is all of a graph's nodes, and 1 is one of them."""
    return ratio < 1 or (ratio == 1 and not isinstance(ratio, numbers.Integral))


def most_kept(nodes: Size, graphs: Size, ratio: float) -> Size:
    return (
        most_shares(nodes, graphs, ratio)
        if _is_share(ratio)
        else at_most(int(ratio) * graphs, nodes)
    )


def _best(
    xp: Namespace, score: Array, graphs: Graph, ratio: float, capacity: Size
) -> tuple[Array, Room]:
    """A NaN ranks first, so that it stays in sight."""
    order = xp.stable_argsort(xp.where(score != score, -math.inf, -score))
    ranked = derived_index(xp, xp.take(graphs.by_target.index, order), graphs.num_targets)
    owner, rowptr, _, perm = ranked.by_target
    sizes = in_degree(ranked)
    quota = shares(xp, sizes, ratio) if _is_share(ratio) else sizes * 0 + min(int(ratio), 10**9)
    keep = xp.arange(score, score.shape[0]) < rows_at(xp, rowptr[:-1] + quota, xp.take(owner, perm))
    best = kept(xp, keep, capacity, "nodes", most_kept(score.shape[0], graphs.num_targets, ratio))
    return best.rows(xp, xp.take(order, perm), -1), best.room


def _chosen(
    xp: Namespace, score: Array, graphs: Graph, ratio: Any, least: Any, tol: float, capacity: Size
) -> tuple[Array, Room]:
    score = xp.stop_gradient(score)
    if least is None:
        perm, room = _best(xp, score, graphs, ratio, capacity)
    else:
        highest = ops.gather_dst(graphs, ops.aggregate(graphs, score, "max"))
        fails = (score <= least) & (score <= highest - tol) & (score < highest)
        above = kept(xp, ~fails & (graphs.by_target.index >= 0), capacity, "nodes")
        perm, room = above.room.guarded(xp, above.positions), above.room
    return voided(xp, spoilage(xp, graphs), xp.cast(perm, xp.default_int())), room


@fx_leaf
def topk(
    x: Array,
    ratio: float | None,
    batch: Array,
    min_score: float | None = None,
    tol: float = 1e-7,
    *,
    batch_size: Size = None,
    capacity: Size = None,
) -> Any:
    """The indices of the highest scores `x` [nodes] in each graph.

    A graph of n nodes keeps ceil(ratio * n), or `ratio` of them if that is an integer or above 1.
    They come graph by graph, best first, and ties go to the lower index. With a `min_score`, a
    graph instead keeps those above it or within `tol` of its best, in the order of the nodes.

    Under `jax.jit`, a `batch` needs `batch_size`. A `capacity` pads the result to that many nodes,
    and adds the number needed as a last result.
    """
    _check_rule(ratio, min_score)
    xp, like = namespace(x=x, batch=batch)
    score = converted(xp, "x", x, like).reshape(-1)
    check_floats(xp, "x", score, "a score")
    graphs = members(xp, score, batch, batch_size, "batch_size")
    perm, room = _chosen(xp, score, graphs, ratio, min_score, tol, capacity)
    return room.after(perm)


class Selected(NamedTuple):
    perm: Array
    score: Array
    batch: Array
    room: Room

    def features(self, xp: Namespace, x: Array) -> Array:
        return rows_at(xp, x, self.perm) * self.score[:, None]

    def numbers(self, xp: Namespace, count: Size) -> Array:
        """The new number of each of the `count` nodes that there were, or -1."""
        return new_numbers(xp, derived_index(xp, self.perm, count))


class SelectTopK(Layer):
    """Scores the nodes, and chooses among them. See `TopKPooling`."""

    in_channels: int
    ratio: Any
    min_score: float | None
    act: Any
    # A weight that can only turn ready scores round starts at 1. Its sign never gets a gradient.
    takes_scores: bool = False

    def parts(self) -> dict[str, Any]:
        check_count("in_channels", self.in_channels, 1)
        _check_rule(self.ratio, self.min_score)
        init = Constant(1) if self.takes_scores else Uniform(1 / math.sqrt(self.in_channels))
        return {"weight": Parameter((1, self.in_channels), init), "act": activation(self.act)}

    def forward(self, m: Any, x: Array, batch: Array, batch_size: Size, capacity: Size) -> Selected:
        x = dense(x[:, None] if x.ndim == 1 else x, self.in_channels, "attn")
        xp, score = namespace(x=x)[0], (x * m.weight).sum(-1)
        graphs = members(xp, x, batch, batch_size, "batch_size")
        if self.min_score is None:
            raw = score / ops.norm(m.weight)
            score = voided(xp, spoilage(xp, graphs), m.act(raw))
            # These two keep the order, but round all high scores to 1.
            rank = raw if self.act in ("tanh", "sigmoid") else score
        else:
            rank = score = ops.edge_softmax(graphs, score)
        perm, room = _chosen(xp, rank, graphs, self.ratio, self.min_score, 1e-7, capacity)
        batch = graphs.by_target.index if batch is None else checked_batch(xp, x, batch)
        batch = xp.cast(rows_at(xp, batch, perm, -1), perm.dtype)
        return Selected(perm, room.guarded(xp, rows_at(xp, score, perm)), batch, room)


class TopKPooling(Layer):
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
    nonlinearity: Any = "tanh"

    def __post_init__(self) -> None:
        self.parts()["select"].parts()

    def parts(self) -> dict[str, Any]:
        return {
            "select": SelectTopK(self.in_channels, self.ratio, self.min_score, self.nonlinearity)
        }

    def forward(
        self,
        m: Any,
        x: Array,
        edge_index: Any,
        edge_attr: Array = None,
        batch: Array = None,
        attn: Array = None,
        *,
        batch_size: Size = None,
        capacity: Any = None,
    ) -> Any:
        x = dense(single(self, x), self.in_channels if attn is None else -1)
        edges = read_edges(edge_index, edge_attr, x.shape[0], x=x)
        return _pooled(m, x, edges, x if attn is None else attn, batch, batch_size, capacity)


def _pooled(
    m: Any, x: Array, edges: Any, attn: Array, batch: Array, batch_size: Size, capacity: Any
) -> Any:
    (xp, graph, attr, dtype), (most_nodes, most_edges) = edges, capacity_pair(capacity)
    if xp.differ(xp.shape(attn)[0], xp.shape(x)[0]):
        raise ValueError(f"attn has {xp.shape(attn)[0]} rows, but x has {xp.shape(x)[0]}")
    chosen: Selected = m.select(attn, batch, batch_size, most_nodes)
    numbers = chosen.numbers(xp, x.shape[0])
    edge_index, attr, _, room = induced(xp, graph, attr, numbers, dtype, most_edges)
    x, room = chosen.features(xp, x), chosen.room.beside(xp, room)
    x = x if m.multiplier == 1 else m.multiplier * x
    results = x, edge_index, attr, chosen.batch, chosen.perm, chosen.score
    return room.after(*[room.guarded(xp, result) for result in results])


class SAGPooling(Layer):
    """As `TopKPooling`, but the scores come from a convolution to one channel.

    Lee, Lee and Kang 2019, "Self-Attention Graph Pooling". Called as `TopKPooling` is, and returns
    the same.

    Args:
        in_channels: the width of the input.
        ratio: as in `TopKPooling`, and so are min_score, multiplier and nonlinearity.
        GNN: the class of the convolution, from `xgnn.layers` or a host; by default `GraphConv`.
        gnn_kwargs: its further options.
    """

    in_channels: int
    ratio: float = 0.5
    GNN: Any = None
    min_score: float | None = None
    multiplier: float = 1.0
    nonlinearity: Any = "tanh"
    _: KW_ONLY
    gnn_kwargs: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        set_option(self, "GNN", getattr(self.GNN, "spec_type", self.GNN))
        self.parts()["select"].parts()

    def parts(self) -> dict[str, Any]:
        return {
            "gnn": (self.GNN or GraphConv)(self.in_channels, 1, **self.gnn_kwargs or {}),
            "select": SelectTopK(1, self.ratio, self.min_score, self.nonlinearity, True),
        }

    def forward(
        self,
        m: Any,
        x: Array,
        edge_index: Any,
        edge_attr: Array = None,
        batch: Array = None,
        attn: Array = None,
        *,
        batch_size: Size = None,
        capacity: Any = None,
    ) -> Any:
        x = dense(single(self, x))
        edges = read_edges(edge_index, edge_attr, x.shape[0], x=x)
        attn = x if attn is None else attn[:, None] if attn.ndim == 1 else attn
        graph = edges[1] if is_index(edge_index) and spec_of(m.gnn) else edge_index
        scores = with_batch(m.gnn, attn, batch, batch_size, graph)
        return _pooled(m, x, edges, scores, batch, batch_size, capacity)
