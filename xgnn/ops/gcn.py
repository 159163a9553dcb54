"""A graph as a matrix: the normalised adjacency of Kipf and Welling, and the Laplacians.

Self-loops are a diagonal term, so the edges are never rebuilt or sorted again.
"""

import math
from collections.abc import Callable
from typing import Literal

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import FLOATS, Namespace, along, lift, widen
from xgnn.core.options import check_choice
from xgnn.core.primitives import Contract, Convolve
from xgnn.core.primitives.contract import fill_padding
from xgnn.ops.checks import check_one_each, check_rows, count_of, prepared
from xgnn.ops.frameworks import fx_leaf, namespace
from xgnn.ops.messages import aggregate, gather_dst, gather_src
from xgnn.ops.reductions import as_norm, in_degree
from xgnn.ops.shards import Shard
from xgnn.ops.small_maps import convolves

# How the diagonal is made. "complete" keeps the weight of a node's last stored loop and gives the
# fill to nodes without one; "replace" gives the fill to all; "add" adds it to the stored loops.
Loops = Literal["none", "complete", "replace", "add"]


def check_square(xp: Namespace, graph: Graph, purpose: str) -> None:
    sources, targets = count_of(xp, graph, "sources"), count_of(xp, graph, "targets")
    if xp.differ(sources, targets):
        raise ValueError(f"{purpose} needs as many sources as targets, not {sources} and {targets}")


def _whole(values: Array, shard: Shard | None) -> Array:
    """Fetches the boundary's values from their owners, since a shard lacks the edges into it."""
    return values if shard is None else shard.exchange(shard.own(values))


def _norm(xp: Namespace, graph: Graph, x: Array, loops: bool, shard: Shard | None) -> Array:
    """D^1/2, for a graph without weights."""

    def root_degree() -> Array:
        if loops:
            ones = xp.full(x, (graph.num_targets,), 1, "float32")
            return xp.sqrt(as_norm(xp, xp.run(Contract(graph, src=ones, loops=True)), x))
        degree = as_norm(xp, in_degree(graph), x)
        return xp.sqrt(xp.where(degree == 0, math.inf, degree))

    sources = graph.by_target.col, graph.by_target.rowptr
    norm = xp.remembered(sources, ("root degree", loops, x.dtype), root_degree)
    if shard is not None:
        norm = _whole(norm, shard)
        norm = xp.where(norm == 0, 1, norm)  # padding
    return norm


def inverse(xp: Namespace, degree: Array) -> Array:
    return xp.where(degree == 0, 0, 1 / xp.where(degree == 0, 1, degree))


def inverse_root(xp: Namespace, degree: Array) -> Array:
    return xp.where(degree == 0, 0, 1 / xp.sqrt(xp.where(degree == 0, 1, degree)))


def weighted_degree(
    xp: Namespace, graph: Graph, weight: Array, diagonal: Array | float = 0, *, signed: bool = False
) -> Array:
    """The sum of each target's weights, checked to be positive, or if `signed` only not 0.

    A degree that negative weights make invalid is an error. In a trace, or where finding out would
    wait for a device, it is NaN.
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


def loop_weights(xp: Namespace, graph: Graph, weight: Array, fill: Array | float) -> Array:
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
    weight: Array | None,
    loops: Loops,
    fill: float,
    like: Array,
    shard: Shard | None = None,
) -> tuple[Array, Array | None]:
    """The entries of D^-1/2 A D^-1/2: one for each edge, and the diagonal or None."""
    check_square(xp, graph, "the GCN normalisation")
    is_weighted = weight is not None
    weight = xp.full(like, (graph.num_edges,), 1, like.dtype) if weight is None else weight
    weight = fill_padding(xp, graph, as_norm(xp, weight, like), 0)
    diagonal: Array | float = 0 if loops == "none" else fill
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


@fx_leaf
def laplacian(
    graph: Graph, weight: Array | None = None, normalization: str | None = None, *, like: Array
) -> tuple[Array, Array]:
    """Computes the entries of a graph Laplacian, without changing the graph's edges.

    Returns the entry of each edge, `[edges]`, and the diagonal, `[nodes]`. The matrix $A$ holds the
    weights without any self-loops, and the diagonal matrix $D$ sums them at the sources.

    Args:
        graph: The edges, among one set of nodes.
        weight: The weights of the edges, `[edges]`. By default they are 1.
        normalization: None for $D - A$, `"sym"` for $I - D^{-1/2} A D^{-1/2}$, or `"rw"` for
            $I - D^{-1} A$.
        like: The features to be multiplied. The results have their dtype, but at least 32 bits.
    """
    check_choice("normalization", normalization, ("sym", "rw", None))
    xp, device = namespace(like=like, graph=graph)
    dtype = like.dtype if xp.dtype_name(like) in FLOATS else xp.default_float()
    zero = xp.full(device, (), 0, dtype)
    xp, graph, weight, _ = prepared(graph, weight=weight, like=zero)
    check_square(xp, graph, "a Laplacian")
    if weight is not None:
        check_one_each("weight", weight)
        check_rows(xp, "weight", weight, graph, "edges")
    dtype = widen(xp, zero).dtype
    is_loop = graph.by_source.index == graph.by_target.index  # or padded
    entries = xp.cast(xp.where(is_loop, 0, 1 if weight is None else xp.cast(weight, dtype)), dtype)
    reverse = Graph(graph.by_target, graph.by_source)
    if normalization is None or weight is None:
        degree = aggregate(reverse, entries)
    else:
        degree = weighted_degree(xp, reverse, entries, signed=normalization == "rw")
    if normalization is None:
        return -entries, degree
    ones = xp.full(degree, degree.shape, 1, dtype)
    if normalization == "rw":
        return -entries * gather_src(graph, inverse(xp, degree)), ones
    scale = inverse_root(xp, degree)
    return -gather_src(graph, scale) * entries * gather_dst(graph, scale), ones


class Adjacency:
    """The adjacency matrix of a convolution, as a function of the node features.

    `adjacency(x)` returns $A x$, or $D^{-1/2} A D^{-1/2} x$ if the matrix is normalised. $A$ holds
    the edge weights and the self-loops, and $D$ holds its row sums.

    Get one from `Edges.adjacency`. It lives for one call of a layer, which may apply it many times.
    """

    def __init__(
        self,
        graph: Graph,
        weight: Array | None,
        normalize: bool,
        loops: Loops,
        fill: float,
        cached: bool,
        shard: Shard | None,
        product: Callable[[Array, Array | None, Array | None], Array],
        is_sum: bool,
        node_dim: int,
    ) -> None:
        self._graph, self._product, self._is_sum, self._node_dim = graph, product, is_sum, node_dim
        self._weight, self._normalize, self._loops, self._fill = weight, normalize, loops, fill
        self._cached, self._shard = cached, shard
        self._found: tuple[Array, Array | None] | None = None

    def _entries(self, xp: Namespace, like: Array) -> tuple[Array | None, Array | None]:
        """The entry of each edge, or None for ones; and the diagonal, or None."""
        if not self._normalize:
            return self._weight, None
        graph, weight, options = self._graph, self._weight, (self._loops, self._fill)

        def compute() -> tuple[Array, Array | None]:
            return gcn_weights(xp, graph, weight, *options, like, self._shard)

        if self._found is None and self._cached:
            sources = graph.by_target.col, graph.by_target.rowptr, graph.by_target.perm, weight
            self._found = xp.remembered(sources, ("GCN weights", *options, like.dtype), compute)
        elif self._found is None:
            self._found = compute()
        return self._found

    def entries(self, like: Array) -> tuple[Array | None, Array | None]:
        """Returns the matrix as a weight for each edge, `[edges]`, and a diagonal, `[nodes]`.

        The weights are None if they are all 1, and the diagonal is None if there is none. `like`
        has the features to be multiplied, and decides the dtype.
        """
        weight, diagonal = self._entries(namespace(like=like)[0], like)
        if diagonal is not None and self._shard is not None:
            diagonal = self._shard.own(diagonal)
        return weight, diagonal

    def _is_scaled_sum(self) -> bool:
        """Whether the entries are ones but for the normalisation, so that none need be stored."""
        is_plain = self._weight is None and self._loops != "add" and self._fill == 1
        return self._normalize and is_plain and self._is_sum

    def _scaled_sum(self, xp: Namespace, like: Array) -> Contract:
        check_square(xp, self._graph, "the GCN normalisation")
        norm = _norm(xp, self._graph, like, loops := self._loops != "none", self._shard)
        return Contract(self._graph, src_norm=norm, dst_norm=norm, loops=loops)

    def convolved(self, x: Array, weight: Array, bias: Array | None) -> Array | None:
        """Computes `linear(self(x), weight, bias)` in one kernel.

        Returns None if that kernel does not suit the inputs. The caller then runs the two steps.
        """
        xp = namespace(x=x)[0]
        is_fit = self._is_scaled_sum() and self._shard is None
        if not is_fit or not convolves(xp, x, weight, bias):
            return None
        sums = self._scaled_sum(xp, x)
        norm, graph = sums.src_norm, self._graph
        call = Convolve(graph, x, weight, bias=bias, src_norm=norm, dst_norm=norm, loops=sums.loops)
        return xp.run(call)[0]

    def __call__(self, x: Array, drop: Callable[[Array], Array] | None = None) -> Array:
        """Multiplies the matrix by the node features `x`.

        `drop` is an optional function that is first applied to the entries, such as a dropout.
        """
        xp, graph, shard = namespace(x=x)[0], self._graph, self._shard
        x = x if shard is None else shard.exchange(x)
        if self._is_scaled_sum() and drop is None:
            sums = self._scaled_sum(xp, x)
            out = along(xp, self._node_dim % x.ndim, lambda rows: xp.run(sums.but(src=rows)), x)
        else:
            weight, diagonal = self._entries(xp, x)
            if drop is not None:
                diagonal = None if diagonal is None else drop(diagonal)
                weight = xp.full(x, (graph.num_edges,), 1, x.dtype) if weight is None else weight
                weight = drop(weight)
            out = self._product(x, weight, diagonal)
        return out if shard is None else shard.own(out)

    def remembered(self, label: str, x: Array, compute: Callable[[], Array]) -> Array:
        """Returns `compute()`, or its result from an earlier call if the layer has `cached=True`.

        The result must depend only on this matrix, `label` and `x`. Only eager torch keeps it, and
        only if `x` needs no gradient.
        """
        if not self._cached:
            return compute()
        sources = *self._graph.by_target[1:], self._weight, x
        options = label, self._normalize, self._loops, self._fill
        return namespace(x=x)[0].remembered(sources, options, compute)
