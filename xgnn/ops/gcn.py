"""Propagation with the symmetric normalisation of Kipf and Welling.

Self-loops are a diagonal term, so the edges are never rebuilt or sorted again.
"""

import math
from typing import Any, Literal

from xgnn.core.arrays import Array
from xgnn.core.frameworks import namespace
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, lift
from xgnn.core.primitives import Contract
from xgnn.core.primitives.contract import fill_padding
from xgnn.ops.checks import count_of
from xgnn.ops.messages import aggregate, gather_dst, gather_src, spmm
from xgnn.ops.reductions import as_norm, in_degree
from xgnn.ops.shards import Shard

# How the diagonal is made. "complete" keeps the weight of a node's last stored loop and gives the
# fill to nodes without one; "replace" gives the fill to all; "add" adds it to the stored loops.
Loops = Literal["none", "complete", "replace", "add"]


def check_square(xp: Namespace, graph: Graph, purpose: str) -> None:
    sources, targets = count_of(xp, graph, "sources"), count_of(xp, graph, "targets")
    if xp.differ(sources, targets):
        raise ValueError(f"{purpose} needs as many sources as targets, not {sources} and {targets}")


def _whole(values: Array, shard: Shard | None) -> Array:
    """A shard lacks the edges into its boundary, so values that need those come from owners."""
    return values if shard is None else shard.exchange(shard.own(values))


def _unweighted(xp: Namespace, graph: Graph, x: Array, loops: bool, shard: Shard | None) -> Array:
    def root_degree() -> Array:
        degree = in_degree(graph)
        if loops:
            ones = xp.full(x, degree.shape, 1, "float32")
            degree = xp.run(Contract(graph, src=ones, loops=True))
        degree = as_norm(xp, degree, x)
        return xp.sqrt(degree if loops else xp.where(degree == 0, math.inf, degree))

    sources = graph.by_target.col, graph.by_target.rowptr
    norm = xp.remembered(sources, ("root degree", loops, x.dtype), root_degree)
    if shard is not None:
        norm = _whole(norm, shard)
        norm = xp.where(norm == 0, 1, norm)  # padding
    return xp.run(Contract(graph, src=x, src_norm=norm, dst_norm=norm, loops=loops))


def inverse_root(xp: Namespace, degree: Array) -> Array:
    return xp.where(degree == 0, 0, 1 / xp.sqrt(xp.where(degree == 0, 1, degree)))


def weighted_degree(
    xp: Namespace, graph: Graph, weight: Array, diagonal: Array = 0, *, signed: bool = False
) -> Array:
    """The sum of each target's weights, to divide by. Unless it is `signed`, its root is taken.

    Where negative weights make that impossible, it is an error. If finding out would wait for a
    device, or in a trace, that degree is NaN.
    """
    degree = aggregate(graph, weight) + diagonal
    is_low = degree == 0 if signed else degree <= 0
    if xp.raises_at_once(is_low) and not is_low.any():  # which saves a pass over the edges
        return degree
    lowest = aggregate(graph, xp.stop_gradient(weight), "min")
    is_bad = is_low & (xp.where(lowest < diagonal, lowest, diagonal) < 0)
    if xp.raises_at_once(is_bad) and is_bad.any():
        node = int(xp.cast(is_bad, "int32").argmax())
        raise ValueError(
            f"edge_weight has negative values that give node {node} a degree of "
            f"{xp.stop_gradient(degree)[node].item():g}, but normalising needs one that is "
            f"{'not 0' if signed else 'positive'}. Make the weights positive, as with abs or "
            "softplus, or turn the normalisation off"
        )
    return degree * xp.cast(xp.where(is_bad, math.nan, 1), degree.dtype)


def loop_weights(xp: Namespace, graph: Graph, weight: Array, fill: Any) -> Array:
    """For each node, the values of its last stored self-loop, or else the fill."""
    is_loop = graph.by_source.index == graph.by_target.index
    number = xp.where(is_loop, xp.arange(weight, graph.num_edges) + 1, 0)
    last = aggregate(graph, number, "max")
    is_last = lift(is_loop & (number == gather_dst(graph, last)), weight.ndim)
    stored = aggregate(graph, xp.where(is_last, weight, 0))
    return xp.where(lift(last, weight.ndim) > 0, stored, fill)


def gcn_weights(
    xp: Namespace,
    graph: Graph,
    weight: Array,
    loops: Loops,
    fill: float,
    like: Array,
    shard: Shard | None = None,
) -> tuple[Array, Array]:
    """The entries of D^-1/2 A D^-1/2: those of the edges, and the diagonal or None."""
    check_square(xp, graph, "the GCN normalisation")
    is_weighted = weight is not None
    weight = weight if is_weighted else xp.full(like, (graph.num_edges,), 1, like.dtype)
    weight = fill_padding(xp, graph, as_norm(xp, weight, like), 0)
    diagonal: Array = 0 if loops == "none" else fill
    if loops in ("complete", "replace"):
        is_loop = graph.by_source.index == graph.by_target.index
        if loops == "complete":
            diagonal = loop_weights(xp, graph, weight, fill)
        weight = xp.where(is_loop, 0, weight)
    if is_weighted:
        degree = weighted_degree(xp, graph, weight, diagonal)
    else:
        degree = aggregate(graph, weight) + diagonal
    scale = _whole(inverse_root(xp, degree), shard)
    weight = gather_src(graph, scale) * weight * gather_dst(graph, scale)
    return weight, None if loops == "none" else diagonal * scale * scale


def weighted_sum(graph: Graph, x: Array, weight: Array, diagonal: Array) -> Array:
    """The product with a matrix that has these weights on the edges, and this diagonal or none."""
    out = spmm(graph, x, weight)
    out = out if diagonal is None else out + lift(diagonal, x.ndim) * x
    return namespace(x=x)[0].cast(out, x.dtype)


class Adjacency:
    """Multiplies by A or, with `normalize`, by D^-1/2 A D^-1/2, where D holds the row sums of A.

    A holds the weights and the self-loops. It lives for one call of a layer, which may apply it
    many times. With `cached`, normalised weights may come from an earlier call.
    """

    def __init__(
        self, graph: Graph, weight: Array, normalize: bool, loops: Loops, fill: float, cached: bool
    ) -> None:
        self.graph, self.weight, self.normalize = graph, weight, normalize
        self.loops, self.fill, self.cached = loops, fill, cached
        self.found: tuple[Array, Array] | None = None
        self.shard: Shard | None = None  # if `graph` is a shard's

    def entries(self, like: Array) -> tuple[Array, Array]:
        """Those of the edges, or None for ones; and the diagonal, or None."""
        if not self.normalize:
            return self.weight, None
        if self.found is None:
            xp, graph = namespace(like=like)[0], self.graph

            def compute() -> tuple[Array, Array]:
                return gcn_weights(xp, graph, self.weight, self.loops, self.fill, like, self.shard)

            if self.cached:
                sources = graph.by_target.col, graph.by_target.rowptr, graph.by_target.perm
                label = "GCN weights", self.loops, self.fill, like.dtype
                self.found = xp.remembered((*sources, self.weight), label, compute)
            else:
                self.found = compute()
        return self.found

    def __call__(self, x: Array) -> Array:
        if self.normalize and self.weight is None and self.loops != "add" and self.fill == 1:
            xp, _ = namespace(x=x)
            check_square(xp, self.graph, "the GCN normalisation")
            return _unweighted(xp, self.graph, x, self.loops != "none", self.shard)
        return weighted_sum(self.graph, x, *self.entries(x))
