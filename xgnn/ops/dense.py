"""The dense functions that a layer spec needs, with torch's conventions in both frameworks."""

from collections.abc import Sequence
from typing import Any

from xgnn.core.arrays import Array, Size
from xgnn.core.frameworks import converted, fx_leaf, namespace
from xgnn.core.namespace import Namespace, widen
from xgnn.core.primitives.bounds import check_size
from xgnn.core.primitives.contract import to_edges, to_targets
from xgnn.ops.build import derived_index, from_ends, named_index
from xgnn.ops.checks import check_floats
from xgnn.ops.messages import spmm
from xgnn.ops.reductions import safe_sqrt
from xgnn.ops.sparse import entries_of, is_sparse_tensor


def _dense(x: Array) -> tuple[Namespace, Array]:
    xp, like = namespace(x=x)
    return xp, converted(xp, "x", x, like)


def check_width(xp: Namespace, shape: tuple[Size, ...], weight: Array) -> None:
    if weight.ndim != 2:
        raise ValueError(f"weight has shape {list(xp.shape(weight))}; expected [out, in]")
    if not shape or xp.differ(shape[-1], xp.shape(weight)[1]):
        raise ValueError(
            f"x has shape {list(shape)}, but the layer takes {xp.shape(weight)[1]} input channels"
        )


@fx_leaf
def linear(x: Any, weight: Array, bias: Array = None) -> Array:
    """`x @ weight.T + bias`, for `weight` [out, in].

    `x` is [..., in], or a sparse matrix [nodes, in], which is never made dense.
    """
    xp, like = namespace(x=x, weight=weight, bias=bias)
    weight = converted(xp, "weight", weight, like)
    bias = None if bias is None else converted(xp, "bias", bias, like)
    entries = entries_of(xp, x, like)
    x = converted(xp, "x", x, like) if entries is None else x
    shape = entries.shape if entries and is_sparse_tensor(x) else xp.shape(x)
    check_width(xp, shape, weight)
    if entries is None:
        return xp.linear(x, weight, bias)
    graph = from_ends(xp, entries.cols, entries.rows, entries.shape[1], entries.shape[0])
    values = None if entries.values is None else xp.cast(entries.values, weight.dtype)
    product = spmm(graph, weight.T, values)
    return product if bias is None else product + bias


def lookup(table: Array, index: Array, name: str) -> Array:
    """The rows of `table` at `index`, of any shape. -1 gives zeros, and any other stray raises."""
    xp, like = namespace(table=table, **{name: index})
    index = converted(xp, name, index, like)
    rows = named_index(xp, name, index.reshape(-1), table.shape[0])
    return to_edges(xp, rows, table).reshape(*index.shape, *table.shape[1:])


def densified(xp: Namespace, x: Any, like: Array) -> Array:
    """A sparse matrix as a dense one of the dtype of `like`, for what has no sparse form."""
    entries = entries_of(xp, x, like)
    if entries is None:
        return x
    # The frameworks' own conversions sum duplicates in no fixed order, and check no index.
    height, width = entries.shape
    check_size("elements of sparse features to make dense", height * width)
    graph = from_ends(xp, entries.cols, entries.rows, width, height)
    rows, cols = graph.by_target.index, graph.by_source.index
    cells = derived_index(xp, xp.where(rows < 0, rows, rows * width + cols), height * width)
    values = xp.cast(entries.values, like.dtype)
    return to_targets(xp, cells, values).reshape(height, width)


@fx_leaf
def relu(x: Array) -> Array:
    """max(x, 0), with gradient 0 at 0."""
    xp, x = _dense(x)
    return xp.activation("relu", x)


@fx_leaf
def leaky_relu(x: Array, negative_slope: float = 0.01) -> Array:
    """x where it is positive, and `negative_slope * x` elsewhere, which includes 0."""
    xp, x = _dense(x)
    return xp.where(x > 0, x, negative_slope * x)


@fx_leaf
def elu(x: Array) -> Array:
    """x where it is positive, and exp(x) - 1 elsewhere."""
    xp, x = _dense(x)
    return xp.activation("elu", x)


@fx_leaf
def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(-x))."""
    xp, x = _dense(x)
    return xp.activation("sigmoid", x)


@fx_leaf
def tanh(x: Array) -> Array:
    """The hyperbolic tangent."""
    xp, x = _dense(x)
    return xp.activation("tanh", x)


@fx_leaf
def gelu(x: Array) -> Array:
    """x times the normal distribution function of x, without the tanh approximation."""
    xp, x = _dense(x)
    return xp.activation("gelu", x)


@fx_leaf
def silu(x: Array) -> Array:
    """x * sigmoid(x)."""
    xp, x = _dense(x)
    return xp.activation("silu", x)


@fx_leaf
def softplus(x: Array) -> Array:
    """log(1 + exp(x))."""
    xp, x = _dense(x)
    return xp.activation("softplus", x)


@fx_leaf
def exp(x: Array) -> Array:
    """The exponential."""
    xp, x = _dense(x)
    return xp.exp(x)


@fx_leaf
def sin(x: Array) -> Array:
    """The sine."""
    xp, x = _dense(x)
    return xp.sin(x)


@fx_leaf
def cos(x: Array) -> Array:
    """The cosine."""
    xp, x = _dense(x)
    return xp.cos(x)


@fx_leaf
def norm(x: Array) -> Array:
    """The Euclidean norm along the last axis. A zero vector has gradient 0, at every order."""
    xp, x = _dense(x)
    check_floats(xp, "x", x, "a norm")
    wide = widen(xp, x)
    return xp.cast(safe_sqrt(xp, (wide * wide).sum(-1)), x.dtype)


@fx_leaf
def log_softmax(x: Array, dim: int = -1) -> Array:
    """The logarithm of the softmax along `dim`."""
    xp, x = _dense(x)
    return xp.log_softmax(x, dim)


@fx_leaf
def normalize(x: Array, eps: float = 1e-12) -> Array:
    """`x` over the larger of `eps` and its Euclidean norm along the last axis."""
    xp, x = _dense(x)
    check_floats(xp, "x", x, "a norm")
    wide = widen(xp, x)
    length = norm(wide)[..., None]
    return xp.cast(wide / xp.where(length < eps, eps, length), x.dtype)


@fx_leaf
def concat(arrays: Sequence[Array], dim: int = -1) -> Array:
    """The arrays joined along `dim`, by default the features."""
    named = {f"arrays[{i}]": x for i, x in enumerate(arrays)}
    xp, like = namespace(**named)
    return xp.concatenate([converted(xp, name, x, like) for name, x in named.items()], dim)
