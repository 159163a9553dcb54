"""A linear map of propagated features, plus one of the targets' own, in the cheapest order.

On a CPU a fresh [nodes, features] array costs about as much as the product that fills it, so the
order also makes few of them.
"""

from collections.abc import Callable
from typing import Any

from xgnn import ops
from xgnn.core.arrays import Array
from xgnn.core.frameworks import namespace
from xgnn.core.graph import Graph
from xgnn.layers.basic import is_matrix, is_plain
from xgnn.layers.inputs import dense, width_of
from xgnn.ops.build import as_pair
from xgnn.ops.dense import check_width, densified
from xgnn.spec import Constant, Parameter


def bias_part(width: int, wanted: bool) -> Parameter | None:
    return Parameter((width,), Constant(0)) if wanted else None


def plus(out: Array, bias: Array) -> Array:
    return out if bias is None else out + namespace(out=out)[0].cast(bias, out.dtype)


def with_root(out: Array, root: Any, target: Array) -> Array:
    """out + root(target), where either of the last two may be None."""
    return out if root is None or target is None else out + root(target)


def _into_root(out: Array, root: Any, target: Array) -> Array:
    """`with_root` as one product, for an `out` that has a linear map's dtype under autocast."""
    if target is not None and root is not None and is_matrix(root):
        return ops.linear(target, root.weight, out)
    return with_root(out, root, target)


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
        return _into_root(lin(propagate(dense(x))), root, target)
    check_width(xp, xp.shape(x), lin.weight)
    bias, width = lin.bias if bias is None else bias, lin.spec.out_channels
    if not xp.is_sparse(x) and lin.spec.in_channels <= width:
        x = xp.as_input_of(x, lin.weight)
        return _into_root(ops.linear(propagate(x), lin.weight, bias), root, target)
    if target is x and is_matrix(root) and root.spec.in_channels == lin.spec.in_channels:
        # One product, so that the gradient of x is one too, and not the sum of two.
        sent, own = xp.split(ops.linear(x, ops.concat([lin.weight, root.weight], 0)), width)
        return plus(propagate(sent) + own, bias)
    return _into_root(plus(propagate(ops.linear(x, lin.weight)), bias), root, target)


def convolve(
    layer: Any, m: Any, lin: Any, graph: Graph, x: Array, weight: Array, root: Any, target: Array
) -> Array:
    """lin(the layer's aggregation of weight * x over each target's sources) + root(target)."""
    xp, _ = namespace(x=x)

    def propagate(x: Array) -> Array:
        return layer.propagate(m, graph, x, weight)

    if layer.reduction() in ("sum", "mean"):
        return project(lin, x, propagate, root=root, target=target)
    like = lin.weight if is_plain(lin) else x
    x = dense(xp.as_input_of(densified(xp, x, like), like), as_pair(layer.in_channels)[0])
    return _into_root(lin(propagate(x)), root, target)


def on_edges(lin: Any, graph: Graph, target: Array, source: Array, edge: Array) -> Array:
    """lin([x_i, x_j, e_ji]) of those that are not None, with the nodes mapped before the gather."""
    gathers: tuple[Any, ...] = ops.gather_dst, ops.gather_src, lambda graph, x: x
    pieces = [(f, x) for f, x in zip(gathers, (target, source, edge), strict=True) if x is not None]
    if len(pieces) == 1:
        return pieces[0][0](graph, lin(pieces[0][1]))
    if not is_plain(lin) or sum([width_of(x) for _, x in pieces]) != lin.spec.in_channels:
        return lin(ops.concat([gather(graph, x) for gather, x in pieces]))
    out, start = None, 0
    for gather, x in pieces:
        columns = lin.weight[:, start : start + width_of(x)]
        term = gather(graph, ops.linear(x, columns, lin.bias if out is None else None))
        out, start = term if out is None else out + term, start + width_of(x)
    return out
