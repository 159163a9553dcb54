"""A linear map of propagated features, plus one of the targets' own, in the cheapest order.

On a CPU a fresh [nodes, features] array costs about as much as the product that fills it, so the
order also makes few of them.
"""

from collections.abc import Callable
from typing import Any

from xgnn import ops
from xgnn.graph import Array, Graph
from xgnn.layers.basic import is_matrix, is_plain
from xgnn.ops.dense import check_width, densified
from xgnn.ops.frameworks import namespace
from xgnn.ops.reductions import reduction_named


def edge_weights(weight: Array) -> Array:
    if weight is not None and weight.ndim == 2 and namespace(w=weight)[0].shape(weight)[1] == 1:
        return weight[:, 0]
    if weight is not None and weight.ndim != 1:
        raise ValueError(f"edge_weight has shape {list(weight.shape)}; expected one for each edge")
    return weight


def _plus(out: Array, bias: Array) -> Array:
    return out if bias is None else out + namespace(out=out)[0].cast(bias, out.dtype)


def _with_root(out: Array, root: Any, target: Array) -> Array:
    if root is None or target is None:
        return out
    return ops.linear(target, root.weight, out) if is_matrix(root) else out + root(target)


def project(
    lin: Any,
    x: Array,
    propagate: Callable[[Array], Array],
    bias: Array = None,
    root: Any = None,
    target: Array = None,
) -> Array:
    """lin(propagate(x)) + bias + root(target), for a linear `propagate`.

    `bias` is given only with a `lin` that `is_matrix`. `propagate` runs on the narrower
    side. At equal widths it runs first: an input that needs no gradient then saves a backward pass.
    """
    xp, _ = namespace(x=x)
    if not is_plain(lin):
        return _with_root(lin(propagate(densified(xp, x, x))), root, target)
    check_width(xp, xp.shape(x), lin.weight)
    bias, width = lin.bias if bias is None else bias, lin.spec.out_channels
    if not xp.is_sparse(x) and lin.spec.in_channels <= width:
        x = xp.as_input_of(x, lin.weight)
        return _with_root(ops.linear(propagate(x), lin.weight, bias), root, target)
    if target is x and is_matrix(root) and root.spec.in_channels == lin.spec.in_channels:
        # One product, so that the gradient of x is one too, and not the sum of two.
        sent, own = xp.split(ops.linear(x, ops.concat([lin.weight, root.weight], 0)), width)
        return _plus(propagate(sent) + own, bias)
    return _with_root(_plus(propagate(ops.linear(x, lin.weight)), bias), root, target)


def convolve(
    lin: Any, graph: Graph, x: Array, weight: Array, aggr: str, root: Any, target: Array
) -> Array:
    """lin(the reduction of weight * x over each target's sources) + root(target)."""
    xp, _ = namespace(x=x)

    def propagate(x: Array) -> Array:
        return xp.cast(ops.spmm(graph, x, edge_weights(weight), aggr), x.dtype)

    if reduction_named(aggr) in ("sum", "mean"):
        return project(lin, x, propagate, root=root, target=target)
    like = lin.weight if is_plain(lin) else x
    return _with_root(lin(propagate(xp.as_input_of(densified(xp, x, like), like))), root, target)
