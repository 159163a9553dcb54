"""Propagation with the symmetric normalisation of Kipf and Welling.

Self-loops are a diagonal term, so the edges are never rebuilt or sorted again.
"""

import math
from typing import Literal

from xgnn.graph import Array, Graph
from xgnn.ops.checks import count_of, prepared
from xgnn.ops.messages import aggregate, gather_dst, gather_src, spmm
from xgnn.ops.reductions import as_norm, in_degree
from xgnn.primitives import Contract
from xgnn.primitives.contract import fill_padding
from xgnn.primitives.namespace import Namespace, lift

# How the diagonal is made. "complete" keeps the weight of a node's last stored loop and gives the
# fill to nodes without one; "replace" gives the fill to all; "add" adds it to the stored loops.
Loops = Literal["none", "complete", "replace", "add"]


def check_square(xp: Namespace, graph: Graph, purpose: str) -> None:
    sources, targets = count_of(xp, graph, "sources"), count_of(xp, graph, "targets")
    if xp.differ(sources, targets):
        raise ValueError(f"{purpose} needs as many sources as targets, not {sources} and {targets}")


def _unweighted(xp: Namespace, graph: Graph, x: Array, loops: bool) -> Array:
    def root_degree() -> Array:
        degree = in_degree(graph)
        if loops:
            ones = xp.full(x, degree.shape, 1, "float32")
            degree = xp.run(Contract(graph, src=ones, loops=True))
        degree = as_norm(xp, degree, x)
        return xp.sqrt(degree if loops else xp.where(degree == 0, math.inf, degree))

    sources = graph.by_target.col, graph.by_target.rowptr
    norm = xp.remembered(sources, ("root degree", loops, x.dtype), root_degree)
    return xp.run(Contract(graph, src=x, src_norm=norm, dst_norm=norm, loops=loops))


def _diagonal(xp: Namespace, graph: Graph, weight: Array, is_loop: Array, fill: float) -> Array:
    number = xp.where(is_loop, xp.arange(weight, graph.num_edges) + 1, 0)
    last = aggregate(graph, number, "max")
    stored = aggregate(graph, xp.where(is_loop & (number == gather_dst(graph, last)), weight, 0))
    return xp.where(last > 0, stored, fill)


def gcn_propagate(graph: Graph, x: Array, weight: Array, loops: Loops, fill: float = 1) -> Array:
    """D^-1/2 A D^-1/2 x, where A holds the weights and the self-loops, and D its row sums."""
    xp, graph, x, weight = prepared(graph, x=x, weight=weight)
    check_square(xp, graph, "the GCN normalisation")
    if weight is None and loops != "add" and fill == 1:
        return _unweighted(xp, graph, x, loops != "none")

    weight = xp.full(x, (graph.num_edges,), 1, x.dtype) if weight is None else weight
    weight = fill_padding(xp, graph, as_norm(xp, weight, x), 0)
    diagonal: Array = 0 if loops == "none" else fill
    if loops in ("complete", "replace"):
        is_loop = graph.by_source.index == graph.by_target.index
        if loops == "complete":
            diagonal = _diagonal(xp, graph, weight, is_loop, fill)
        weight = xp.where(is_loop, 0, weight)
    degree = aggregate(graph, weight) + diagonal
    scale = xp.where(degree == 0, 0, 1 / xp.sqrt(xp.where(degree == 0, 1, degree)))
    out = spmm(graph, x, gather_src(graph, scale) * weight * gather_dst(graph, scale))
    if loops != "none":
        out = out + lift(diagonal * scale * scale, x.ndim) * x
    return xp.cast(out, x.dtype)
