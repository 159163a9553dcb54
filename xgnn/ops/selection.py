"""Keeps each graph's best nodes. docs/pooling.md explains `capacity`."""

import math
import numbers
from typing import Any, NamedTuple, cast

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Adj, Graph
from xgnn.core.namespace import FLOATS, Namespace, widen
from xgnn.core.primitives.portable import rows_at
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.batches import members
from xgnn.ops.build import derived_index, from_ends, is_index
from xgnn.ops.capacity import Kept, Room, at_most, kept, most_shares, shares
from xgnn.ops.checks import check_floats
from xgnn.ops.frameworks import converted, fx_leaf, namespace
from xgnn.ops.messages import aggregate, gather_dst
from xgnn.ops.product import by_rows, product
from xgnn.ops.reductions import in_degree
from xgnn.ops.subgraphs import capacity_pair, induced, new_numbers, read_edges


def _check_rule(ratio: float | None, min_score: float | None) -> None:
    if min_score is None and (not isinstance(ratio, numbers.Real) or not float(ratio) > 0):
        raise ValueError(f"ratio is {ratio!r}; expected a positive number, or else a min_score")
    if min_score is None and ratio > 1 and ratio % 1:
        raise ValueError(f"ratio is {ratio!r}; expected a share up to 1.0, or a number of nodes")


def _is_share(ratio: float) -> bool:
    """1.0 is all of a graph's nodes, and 1 is one of them."""
    return ratio < 1 or (ratio == 1 and not isinstance(ratio, numbers.Integral))


def most_selected(nodes: Size, graphs: Size, ratio: float) -> Size:
    """Returns a `capacity` that [`topk`][xgnn.layers.topk] never overflows.

    Args:
        nodes: The number of nodes in all graphs together.
        graphs: The number of graphs.
        ratio: The `ratio` of `topk`.
    """
    if _is_share(ratio):
        return most_shares(nodes, graphs, ratio)
    return at_most(int(ratio) * graphs, nodes)


def _best(
    xp: Namespace, score: Array, graphs: Graph, ratio: float, capacity: Size | None
) -> tuple[Array, Room]:
    """A NaN ranks first, so that it stays in sight."""
    order = xp.stable_argsort(xp.where(score != score, -math.inf, -score))
    ranked = derived_index(xp, xp.take(graphs.by_target.index, order), graphs.num_targets)
    owner, rowptr = ranked.by_target[:2]
    sizes, perm = in_degree(ranked), cast(Array, ranked.by_target.perm)
    quota = shares(xp, sizes, ratio) if _is_share(ratio) else sizes * 0 + min(int(ratio), 10**9)
    keep = xp.arange(score, score.shape[0]) < rows_at(xp, rowptr[:-1] + quota, xp.take(owner, perm))
    bound = most_selected(score.shape[0], graphs.num_targets, ratio)
    best = kept(xp, keep, capacity, "nodes", bound)
    return best.rows(xp, xp.take(order, perm), -1), best.room


def _chosen(
    xp: Namespace,
    score: Array,
    graphs: Graph,
    ratio: float | None,
    least: float | None,
    tol: float,
    capacity: Size | None,
) -> tuple[Array, Room]:
    score = xp.stop_gradient(score)
    if least is None:
        perm, room = _best(xp, score, graphs, cast(float, ratio), capacity)
    else:
        highest = gather_dst(graphs, aggregate(graphs, score, "max"))
        fails = (score <= least) & (score <= highest - tol) & (score < highest)
        above = kept(xp, ~fails & (graphs.by_target.index >= 0), capacity, "nodes")
        perm, room = above.room.guarded(xp, above.positions), above.room
    return voided(xp, spoilage(xp, graphs), xp.cast(perm, xp.default_int())), room


@fx_leaf
def topk(
    x: Array,
    ratio: float | None,
    batch: Array | None,
    min_score: float | None = None,
    tol: float = 1e-7,
    *,
    batch_size: Size | None = None,
    capacity: Size | None = None,
) -> Any:
    """Selects the nodes with the highest scores in each graph.

    Returns their indices, one graph after another and best first. Ties go to the lower index, and
    NaN ranks first.

    Args:
        x: The score of each node, `[nodes]`.
        ratio: A float up to 1.0 keeps `ceil(ratio * n)` of a graph's `n` nodes. An integer, or a
            number above 1, keeps that many nodes.
        batch: The graph of each node, as integers `[nodes]`, with -1 for a padded node. None means
            one graph.
        min_score: A threshold that replaces `ratio`. A graph then keeps the nodes whose scores are
            above it or within `tol` of the graph's best, in the order of the nodes.
        tol: The tolerance for `min_score`, which keeps at least one node in each graph.
        batch_size: The number of graphs. With a `batch`, `jax.jit` requires it.
        capacity: A number of nodes. The result is padded to this size, and the size that was needed
            is returned as an extra, last result. A result that does not fit is an error.
    """
    _check_rule(ratio, min_score)
    xp, like = namespace(x=x, batch=batch)
    score = converted(xp, "x", x, like).reshape(-1)
    check_floats(xp, "x", score, "a score")
    graphs = members(xp, score, batch, batch_size, "batch_size")
    perm, room = _chosen(xp, score, graphs, ratio, min_score, tol, capacity)
    return room.after(perm)


def _squared(
    xp: Namespace, graph: Graph, weight: Array, numbers: Array, count: Size, capacity: Size | None
) -> tuple[Graph, Array, Room]:
    """(A + I)^2 among the `count` nodes that have numbers, without A's diagonal or its own.

    Only those rows of the left factor and those columns of the right one are multiplied.
    """
    nodes, size = xp.arange(weight, graph.num_targets), graph.num_targets
    source, target = graph.by_source.index, graph.by_target.index
    source = xp.concatenate([xp.where(source == target, -1, source), nodes])
    target = xp.concatenate([target, nodes])
    values = widen(xp, xp.concatenate([weight, xp.full(weight, nodes.shape, 1, weight.dtype)]))
    left = by_rows(xp, rows_at(xp, numbers, source, -1), target, values, count, size, derived=True)
    right = by_rows(xp, source, rows_at(xp, numbers, target, -1), values, size, count, derived=True)
    index, products, room = product(xp, left, right, "int32", capacity)
    source = xp.where(index[0] == index[1], -1, index[0])
    squared = from_ends(xp, source, index[1], count, count, graph, derived=True)
    return squared, xp.cast(cast(Array, products), weight.dtype), room


def _between_clusters(
    xp: Namespace,
    graph: Graph,
    weight: Array | None,
    share: Array,
    numbers: Array,
    count: Size,
    capacity: Size | None,
) -> tuple[Array, Array | None, Room]:
    """S^T A S, where S has the `share` of each edge whose target has one of `count` numbers.

    Without a `weight`, only the pattern is found. A S must fit the capacity too.
    """
    source, target, size = graph.by_source.index, graph.by_target.index, graph.num_targets
    cluster = rows_at(xp, numbers, target, -1)
    shares = None if weight is None else widen(xp, share)
    weights = None if weight is None or shares is None else xp.cast(weight, shares.dtype)
    a = by_rows(xp, source, target, weights, size, size, derived=True)
    s = by_rows(xp, source, cluster, shares, size, count, derived=True)
    index, values, first = product(xp, a, s, "int32", capacity)
    transposed = by_rows(xp, cluster, source, shares, count, size, derived=True)
    right = by_rows(xp, index[0], index[1], values, size, count, derived=True)
    index, values, second = product(xp, transposed, right, "int32", capacity)
    return index, values, first.then(xp, second)


class Selection(NamedTuple):
    """The nodes that `select` kept, with the steps that pooling layers take next.

    Attributes:
        perm: The indices of the kept nodes, padded with -1 if there is a capacity.
        score: The scores of the kept nodes.
        batch: The graphs of the kept nodes.
        numbers: For each original node, its position in `perm`, or -1 if it was not kept.
        room: The size that was needed, and whether it overflowed the capacity.
    """

    perm: Array
    score: Array
    batch: Array
    numbers: Array
    room: Room

    @staticmethod
    def check_rule(ratio: float | None, min_score: float | None) -> None:
        """Raises a `ValueError` unless `select` accepts this `ratio` and `min_score`."""
        _check_rule(ratio, min_score)

    @staticmethod
    def capacities(capacity: tuple[Size, Size] | None) -> tuple[Size | None, Size | None]:
        """Checks a pooling layer's `capacity`, and returns `(nodes, edges)`, or two Nones."""
        return capacity_pair(capacity)

    def features(self, x: Array) -> Array:
        """Returns the kept rows of `x`, which is `[nodes, features]`, each times its score."""
        return rows_at(namespace(x=x)[0], x, self.perm) * self.score[:, None]

    def restored(self, x: Array) -> Array:
        """Puts the rows `x` of the kept nodes back in their old places, with zeros between."""
        return rows_at(namespace(x=x)[0], x, self.numbers)

    def guarded(self, x: Array) -> Array:
        """Returns `x`, or NaN throughout if a capacity overflowed where nothing could raise."""
        return self.room.guarded(namespace(x=x)[0], x)

    def pooled(
        self,
        x: Array,
        edge_index: Adj,
        edge_attr: Array | None,
        capacity: Size | None,
        graph: Adj | None = None,
    ) -> Any:
        """Keeps the edges among the kept nodes, and returns the results of `TopKPooling`.

        The results are `x`, `edge_index`, `edge_attr`, `batch`, `perm` and `score`. With a
        capacity, the sizes that were needed follow.

        Args:
            x: The features of the kept nodes.
            edge_index: The original edges.
            edge_attr: The values of the original edges, or None.
            capacity: The number of edges to pad to, or None.
            graph: The result of `sorted_once(edge_index)`, if the caller has it already.
        """
        given = edge_index if graph is None else graph
        xp, graph, attr, dtype = read_edges(given, edge_attr, self.numbers.shape[0], x=x)
        if is_index(edge_index) and xp.dtype_name(edge_index) == "int32":
            dtype = "int32"
        edge_index, attr, _, room = induced(xp, graph, attr, self.numbers, dtype, capacity)
        room = self.room.beside(xp, room)
        results = x, edge_index, attr, self.batch, self.perm, self.score
        return room.after(*[room.guarded(xp, result) for result in results])

    def clustered(
        self,
        x: Array,
        graph: Graph,
        weight: Array | None,
        share: Array,
        self_loops: bool,
        capacity: Size | None,
    ) -> Any:
        r"""Joins the kept nodes as clusters, and returns the results of `ASAPooling`.

        Each kept node stands for a cluster of its sources. The matrix $S$ holds each source's share
        in each cluster, and the new edges are the entries of $S^\top A S$. The results are `x`,
        `edge_index`, `edge_weight`, `batch` and `perm`. With a capacity, the sizes that were needed
        follow.

        Args:
            x: The features of the kept nodes.
            graph: The original edges.
            weight: The entries of $A$, `[edges]`, or None for a result without weights.
            share: The entries of $S$, `[edges]`.
            self_loops: Whether to keep the new self-loops, which then come last.
            capacity: The number of edges to pad to, or None.
        """
        xp, count = namespace(x=x)[0], self.perm.shape[0]
        index, values, room = _between_clusters(
            xp, graph, weight, share, self.numbers, count, capacity
        )
        is_between = index[0] != index[1]
        if self_loops:
            order = xp.stable_argsort(xp.where(is_between, 0, xp.where(index[0] < 0, 2, 1)))
            edges = Kept(order, False, Room())
        else:
            edges = kept(xp, is_between, capacity, "edges")
        edge_index = edges.edges(xp, index[0], index[1], self.perm.dtype)
        if weight is not None and values is not None:
            is_float = xp.dtype_name(weight) in FLOATS
            weight = xp.cast(edges.rows(xp, values), weight.dtype if is_float else x.dtype)
        room, spoiled = self.room.beside(xp, room), spoilage(xp, graph, self.numbers)
        results = x, edge_index, weight, self.batch, self.perm
        return room.after(*[room.guarded(xp, voided(xp, spoiled, result)) for result in results])

    def two_hop(
        self, graph: Graph, weight: Array, capacity: Size | None = None
    ) -> tuple[Graph, Array, Array, "Selection"]:
        """Joins the kept nodes that are at most two hops apart, as `GraphUNet` does.

        The new edges are the entries of $(A + I)^2$ among the kept nodes. $A$ holds the weights
        without self-loops, and the result has no self-loops either.

        Returns the new `Graph`, its weights, the capacity that it needed, and a new `Selection`
        whose `guarded` reports an overflow of that capacity.
        """
        xp, count = namespace(weight=weight)[0], self.perm.shape[0]
        graph, weight, room = _squared(xp, graph, weight, self.numbers, count, capacity)
        needed = room.needed
        if needed is None:
            needed = xp.cast((graph.by_target.index * 0 + 1).sum(), "int32")
        return graph, weight, needed, Selection(*self[:4], room)


def select(
    graphs: Graph,
    score: Array,
    ratio: float | None,
    min_score: float | None = None,
    *,
    rank: Array | None = None,
    capacity: Size | None = None,
) -> Selection:
    """Runs `topk` for a pooling layer, and returns a `Selection`.

    Args:
        graphs: The nodes grouped by graph, from `Members.graphs`.
        score: The score of each node, `[nodes]`.
        ratio: The share or the number of nodes to keep in each graph, as in `topk`.
        min_score: A threshold that replaces `ratio`, as in `topk`.
        rank: Values `[nodes]` to choose by in place of `score`. For example, the inputs of a `tanh`
            tell apart scores that all round to 1.
        capacity: The number of nodes to pad to.
    """
    _check_rule(ratio, min_score)
    xp, rank = namespace(score=score)[0], score if rank is None else rank
    perm, room = _chosen(xp, rank, graphs, ratio, min_score, 1e-7, capacity)
    numbers = new_numbers(xp, derived_index(xp, perm, score.shape[0]))
    score = rows_at(xp, voided(xp, spoilage(xp, graphs), score), perm)
    batch = xp.cast(rows_at(xp, graphs.by_target.index, perm, -1), perm.dtype)
    return Selection(perm, room.guarded(xp, score), batch, numbers, room)
