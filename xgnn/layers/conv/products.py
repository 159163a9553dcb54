"""Linear maps around a propagation, in the cheapest order.

On a CPU a fresh [nodes, features] array costs about as much as the product that fills it, so the
order also makes few of them. A map that a user replaced or hooked is called as the formula says.
"""

from collections.abc import Callable

from xgnn import ops
from xgnn.layers.dense import is_matrix, is_plain, plus
from xgnn.spec import Array, Edges, Part


def with_root(out: Array, root: Part | None, target: Array | None) -> Array:
    """Computes `out + root(target)`. If `root` or `target` is None, it returns `out`."""
    return out if root is None or target is None else out + root(target)


def _into_root(out: Array, root: Part | None, target: Array | None) -> Array:
    """`with_root` as one product, for an `out` that has a linear map's dtype under autocast."""
    if target is not None and root is not None and is_matrix(root):
        return ops.linear(target, root.weight, out)
    return with_root(out, root, target)


def _with_own_bias(out: Array, bias: Array | None) -> Array:
    """As a linear map adds it, which under autocast is in the product's dtype."""
    return out if bias is None else out + ops.astype(bias, out.dtype)


def _cheapest(
    lin: Part,
    propagate: Callable[[Array], Array],
    x: Array,
    bias: Array | None,
    root: Part | None,
    target: Array | None,
) -> Array:
    """`propagate` runs on the narrower side of a plain `lin`.

    At equal widths it runs first: an input that needs no gradient then saves a backward pass.
    """
    weight: Array = lin.weight
    width, given = ops.static_shape(weight)
    if given <= width and not ops.is_sparse(x):
        x = ops.dense_features(x, given, like=weight)
        return _into_root(ops.node_linear(propagate(x), weight, bias), root, target)
    if target is x and root is not None and is_matrix(root) and ops.width(root.weight) == given:
        # One product, so that the gradient of x is one too, and not the sum of two.
        both = ops.node_linear(x, ops.concat([weight, root.weight], 0))
        sent, own = ops.split(both, [width, ops.width(both) - width])
        return _with_own_bias(propagate(sent) + own, bias)
    return _into_root(_with_own_bias(propagate(ops.node_linear(x, weight)), bias), root, target)


def map_then_propagate(
    lin: Part, propagate: Callable[[Array], Array], x: Array, bias: Array | None, is_linear: bool
) -> Array:
    """Computes `propagate(lin(x)) + bias`, in the cheaper order if `propagate` is linear."""
    if is_linear and is_matrix(lin):
        return ops.promoted(_cheapest(lin, propagate, x, bias, None, None), bias)
    return plus(propagate(lin(x)), bias)


def propagate_then_map(
    lin: Part,
    propagate: Callable[[Array], Array],
    x: Array,
    root: Part | None = None,
    target: Array | None = None,
    *,
    is_linear: bool = True,
    width: int = -1,
) -> Array:
    """Computes `lin(propagate(x)) + root(target)`, in the cheaper order if `propagate` is linear.

    If `propagate` is not linear, `x` is checked to be `width` wide.
    """
    if is_linear and is_plain(lin):
        return _cheapest(lin, propagate, x, lin.bias, root, target)
    like = lin.weight if is_plain(lin) else None
    x = ops.dense_features(x, -1 if is_linear else width, like=like)
    return _into_root(lin(propagate(x)), root, target)


def scaled(x: Array, factors: Array, node_dim: int) -> Array:
    """Multiplies each node's features in `x` by its entry of `factors`, of shape `[nodes]`."""
    return x * factors[(..., *[None] * (x.ndim - 1 - node_dim % x.ndim))]


def beside(edge: Array | None, x_j: Array) -> list[Array]:
    """The edge features as a list to concatenate with `x_j`, which is empty if there are none.

    The features are repeated over any batch axes of `x_j`.
    """
    return [] if edge is None else [ops.broadcast_to(edge, (*x_j.shape[:-1], edge.shape[-1]))]


def on_each_edge(nn: Part, rows: Array, edges: Edges | None) -> Array:
    """Runs `nn` on a row for each edge, with `edges.per_edge`.

    A subclass that was written for PyG may call `message` without `edges`. Then `nn` is called
    directly.
    """
    return nn(rows) if edges is None or rows.ndim != 2 else edges.per_edge(nn, rows)


def polynomial(
    lins: Part, matrix: Callable[[Array], Array], x: Array, is_linear: bool, chebyshev: bool = False
) -> Array:
    """Computes the sum over `k` of `lins[k](T_k x)`.

    `T_k` is the `k`-th power of the matrix or, with `chebyshev`, its Chebyshev polynomial.
    """

    def step(degree: int, latest: Array, earlier: Array | None) -> Array:
        out = 2 * matrix(latest) if chebyshev and degree > 0 else matrix(latest)
        return out - earlier if chebyshev and earlier is not None else out

    earlier = None
    if is_linear and all([is_matrix(lin) for lin in lins]):  # noqa: C419
        width, given = ops.static_shape(lins[0].weight)
        if ops.is_sparse(x) or width < given:
            out = lins[-1](x)  # Clenshaw's recurrence, which runs at the narrower width
            for degree in reversed(range(len(lins) - 1)):
                out, earlier = lins[degree](x) + step(degree, out, earlier), out
            return out
    x = ops.dense_features(x)
    out = lins[0](x)
    for degree in range(len(lins) - 1):
        x, earlier = step(degree, x, earlier), x
        out = out + lins[degree + 1](x)
    return out
