"""The dense functions that a layer spec needs, with torch's conventions in both frameworks."""

import math
from typing import Protocol, cast

from xgnn.core.arrays import Array, ArrayT, SparseMatrix
from xgnn.core.namespace import FLOATS, Namespace, widen
from xgnn.core.primitives.contract import to_edges
from xgnn.core.primitives.spoiled import voided
from xgnn.ops.arrays import one
from xgnn.ops.build import named_index
from xgnn.ops.checks import as_index, check_floats, check_range, check_rate
from xgnn.ops.frameworks import converted, fx_leaf, is_usual, namespace, torch_namespace
from xgnn.ops.reductions import safe_sqrt
from xgnn.ops.short_sums import short_groups
from xgnn.ops.sparse import is_matrix_in, values_of
from xgnn.ops.sparse_features import check_width, dense_form, sparse_linear


class LiveRandom(Protocol):
    """A `Random` part, as `forward` gets it."""

    def uniform(self, like: Array) -> Array: ...


@fx_leaf
def linear(x: Array | SparseMatrix, weight: ArrayT, bias: Array | None = None) -> ArrayT:
    """Computes `x @ weight.T + bias`, which is `[..., out]`.

    Args:
        x: An array `[..., in]`, or a sparse matrix `[nodes, in]`, which is never made dense.
        weight: The matrix, `[out, in]`.
        bias: An optional vector, `[out]`.
    """
    are_usual = is_usual(x) and is_usual(weight) and (bias is None or is_usual(bias))
    if are_usual and weight.ndim == 2 and x.shape[-1:] == weight.shape[1:]:
        return torch_namespace().linear(cast(ArrayT, x), weight, bias)
    xp, like = namespace(x=x, weight=weight, bias=bias)
    weight = converted(xp, "weight", weight, like)
    bias = None if bias is None else converted(xp, "bias", bias, like)
    if not is_matrix_in(xp, x):
        dense = converted(xp, "x", cast(ArrayT, x), like)
        check_width(xp, xp.shape(dense), weight)
        return xp.linear(dense, weight, bias)
    product = sparse_linear(xp, x, weight)
    return product if bias is None else product + bias


@fx_leaf
def lookup(
    table: ArrayT, index: Array, name: str = "index", *, sparse_grad: bool = False
) -> ArrayT:
    """Reads rows of a table by their indices, as an embedding does.

    The result has the axes of `index`, followed by the axes of one row.

    Args:
        table: The rows, `[rows, ...]`.
        index: Integers of any shape. -1 gives a row of zeros, and any other index outside the table
            is an error.
        name: What error messages call the index.
        sparse_grad: Whether torch's gradient of a table `[rows, width]` is a sparse tensor, which
            holds only the rows that were read.
    """
    xp, like = namespace(table=table, **{name: index})
    index = converted(xp, name, index, like)
    if sparse_grad:
        return _sparse_lookup(xp, table, index, name)
    if few := short_groups(table, index, table.shape[0], is_table=True):
        return xp.take(table, few.of_row)
    rows = named_index(xp, name, index.reshape(-1), table.shape[0])
    return to_edges(xp, rows, table).reshape(*index.shape, *table.shape[1:])


def _sparse_lookup(xp: Namespace, table: ArrayT, index: Array, name: str) -> ArrayT:
    """Its cost does not follow the size of the table. Eagerly, padding reads no row."""
    flat, count = as_index(xp, name, index.reshape(-1), index), table.shape[0]
    is_real = (flat >= 0) & (flat < count)
    if xp.can_read(is_real) and is_real.all():
        out = xp.take_sparsely(table, flat)
    elif xp.can_read(is_real):  # an optimizer would move even a row whose gradient is zeros
        check_range(name, flat, count)
        places = xp.nonzero(is_real)
        out = xp.scatter(xp.take_sparsely(table, flat[places]), places, flat.shape[0], "sum")
    else:
        rows = xp.take_sparsely(table, xp.where(is_real, flat, 0))
        is_outside = (flat < -1) | (flat >= count)
        out = voided(xp, is_outside.any(), xp.where(is_real[:, None], rows, 0))
    return cast(ArrayT, out.reshape(*index.shape, *table.shape[1:]))


def densified(xp: Namespace, x: ArrayT, like: Array) -> ArrayT:
    """A sparse matrix as a dense one of the dtype of `like`, for what has no sparse form."""
    return dense_form(xp, x, cast(ArrayT, like)) if is_matrix_in(xp, x) else x


def is_sparse(x: object) -> bool:
    """Tells whether `x` is a sparse matrix of torch or JAX."""
    return not isinstance(x, tuple | list | None) and namespace(x=x)[0].is_sparse(x)


@fx_leaf
def dense_features(
    x: ArrayT, width: int = -1, name: str = "x", like: Array | None = None
) -> ArrayT:
    """Returns node features as a dense array of floats, and checks their width.

    Args:
        x: The features, as a dense array or a sparse matrix.
        width: The length that the last axis must have, or -1 for any length.
        name: What error messages call `x`.
        like: A weight matrix. The result then has the dtype in which [`linear`][xgnn.ops.linear]
            would multiply `x` by that matrix.
    """
    xp, _ = namespace(**{name: x})
    if is_usual(x) and xp.dtype_name(x) in FLOATS and (width == -1 or x.shape[-1:] == (width,)):
        return x
    x = densified(xp, x, x if like is None else like)
    if width != -1 and xp.differ(xp.shape(x)[-1], width):
        raise ValueError(
            f"{name} has shape {list(xp.shape(x))}, but the layer takes {width} input channels"
        )
    if like is None and xp.dtype_name(x) in FLOATS:
        return x
    return xp.as_input_of(x, xp.full(x, (), 0, xp.default_float()) if like is None else like)


@fx_leaf
def dropout(x: ArrayT, p: float, random: LiveRandom) -> ArrayT:
    """Sets each value to 0 with probability `p`, and scales the others by `1 / (1 - p)`.

    It always drops values, so a spec calls it only when `m.training` is true.

    Args:
        x: A dense array, or a sparse matrix, which keeps its format and its pattern.
        p: The probability that a value is dropped.
        random: A layer's [`Random`][xgnn.spec.Random] part, as `forward` gets it.
    """
    check_rate(p)
    xp, _ = namespace(x=x)
    values = values_of(xp, x) if xp.is_sparse(x) else x
    scale = 1 / (1 - p) if p < 1 else 0.0
    kept = xp.where(random.uniform(values) >= p, values * scale, 0)
    return cast(ArrayT, xp.with_values(x, kept) if xp.is_sparse(x) else kept)


@fx_leaf
def random_integers(random: LiveRandom, like: ArrayT, count: Array | int) -> ArrayT:
    """Draws int32 numbers uniformly from 0 to `count - 1`.

    Each number takes two draws, since one float32 has too few bits to choose evenly among millions.

    Args:
        random: A layer's [`Random`][xgnn.spec.Random] part, as `forward` gets it.
        like: An array that gives the shape and the device of the result.
        count: The number of possible values: an integer, or an array that broadcasts to `like`.
    """
    xp, like = one(like)
    high, low = [xp.cast(random.uniform(like) * 2**bits, "int32") for bits in (15, 16)]
    return cast(ArrayT, (high * 2**16 + low) % count)


@fx_leaf
def standard_normal(random: LiveRandom, like: ArrayT) -> ArrayT:
    """Draws normal numbers with mean 0 and variance 1.

    Args:
        random: A layer's [`Random`][xgnn.spec.Random] part, as `forward` gets it.
        like: An array that gives the shape, the dtype and the device of the result.
    """
    xp, like = one(like)
    length = xp.sqrt(-2 * xp.log(1 - random.uniform(like)))  # Box and Muller 1958
    cosine = xp.elementwise("cos", 2 * math.pi * random.uniform(like))
    return cast(ArrayT, xp.cast(length * cosine, like.dtype))


@fx_leaf
def norm(x: ArrayT) -> ArrayT:
    """Returns the Euclidean norm along the last axis, which the result no longer has.

    At a vector of zeros, the derivatives of every order are 0 and not NaN.
    """
    xp, x = one(x)
    check_floats(xp, "x", x, "a norm")
    wide = widen(xp, x)
    return xp.cast(safe_sqrt(xp, (wide * wide).sum(-1)), x.dtype)


@fx_leaf
def orthonormal(x: ArrayT) -> ArrayT:
    """Makes the columns of each matrix in the last two axes orthonormal.

    The result is the factor $Q$ of the QR decomposition.
    """
    xp, x = one(x)
    check_floats(xp, "x", x, "a QR decomposition")
    return xp.cast(xp.qr(widen(xp, x)), x.dtype)


@fx_leaf
def log_softmax(x: ArrayT, dim: int = -1) -> ArrayT:
    """Returns the logarithm of the softmax of `x` along the axis `dim`."""
    xp, x = one(x)
    return xp.log_softmax(x, dim)


@fx_leaf
def normalize(x: ArrayT, eps: float = 1e-12) -> ArrayT:
    r"""Scales each vector along the last axis to length 1, as $x / \max(\|x\|_2, \epsilon)$.

    `eps` is the $\epsilon$ that keeps a vector of zeros from being divided by 0.
    """
    xp, x = one(x)
    check_floats(xp, "x", x, "a norm")
    wide = widen(xp, x)
    length = norm(wide)[..., None]
    return xp.cast(wide / xp.where(length < eps, eps, length), x.dtype)
