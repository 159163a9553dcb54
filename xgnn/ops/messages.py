"""The operators over a `Graph`."""

from typing import cast

from xgnn.core.arrays import Array, ArrayT
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, widen
from xgnn.core.primitives import EDGE, Contract, PairSum
from xgnn.ops import reductions
from xgnn.ops.checks import (
    INTEGERS,
    as_kernel_type,
    check_floats,
    check_rows,
    in_kernel_type,
    prepared,
)
from xgnn.ops.frameworks import fx_leaf


def _leads(xp: Namespace, weight: Array, x: Array) -> bool:
    """Whether the weight's feature axes are the first of those of `x`."""
    sizes = zip(xp.shape(weight)[1:], xp.shape(x)[1:], strict=False)
    return weight.ndim <= x.ndim and not any([xp.differ(a, b) for a, b in sizes])  # noqa: C419


def _as_weight(xp: Namespace, weight: Array, x: Array) -> Array:
    given = xp.shape(weight)
    while not _leads(xp, weight, x):
        if xp.differ(xp.shape(weight)[-1], 1):
            raise ValueError(
                f"weight has shape {list(given)} and x has shape {list(xp.shape(x))}; after the "
                "first axis, the weight's axes must be the leading ones of x"
            )
        weight = weight[..., 0]
    return weight


@fx_leaf
def spmm(graph: Graph, x: ArrayT, weight: Array | None = None, reduce: str = "sum") -> ArrayT:
    r"""Multiplies the sparse adjacency matrix by dense node features.

    For each target $i$, over the edges $e$ from a source $j$ to $i$:

    $$
    \mathrm{out}_i = \sum_e w_e \, x_j
    $$

    `reduce` may replace the sum. With `"sum"`, `"mean"`, `"max"`, `"min"`, `"argmax"` or
    `"argmin"`, no product is stored for an edge, in the backward pass either. Returns
    `[targets, ...]`.

    Args:
        graph: The edges, as a [`Graph`][xgnn.Graph].
        x: The features of the sources, `[sources, ...]`.
        weight: The weights $w_e$, `[edges]`, by default 1. They may also have leading feature axes
            of `x`, such as `[edges, heads]` for `x` of `[sources, heads, width]`.
        reduce: The reduction, as in [`aggregate`][xgnn.ops.aggregate].
    """
    reduce = reductions.reduction_named(reduce)
    xp, graph, x, weight = prepared(graph, x=x, weight=weight)
    check_rows(xp, "x", x, graph, "sources")
    if weight is not None:
        check_rows(xp, "weight", weight, graph, "edges")
        dtype = xp.promote_types(x.dtype, weight.dtype)
        x, weight = xp.cast(x, dtype), xp.cast(_as_weight(xp, weight, x), dtype)
    reductions.check_reducible(xp, "x", x, reduce)

    def reduced(values: Array) -> Array:
        scale = None if weight is None else xp.cast(weight, values.dtype)
        if reduce in reductions.FUSED:
            result = reductions.reduce_products(xp, graph, values, scale, reduce)
        else:
            gathering = Contract(graph, src=widen(xp, values), out=EDGE, edge_axes=values.ndim - 1)
            messages = xp.run(gathering)
            if scale is not None:
                messages = reductions.weighted(xp, graph, messages, widen(xp, scale))
            result = reductions.reduce_edges(xp, graph, messages, reduce)
        return result if reduce.startswith("arg") else xp.cast(result, x.dtype)

    if weight is not None and weight.ndim > 1:  # a block of features would need its own weights
        return cast(ArrayT, reduced(as_kernel_type(xp, "x", x)))
    return in_kernel_type(xp, "x", x, reduced)


@fx_leaf
def pair_spmm(graph: Graph, x: ArrayT, weight: Array) -> ArrayT:
    """Sums weighted neighbours over edges that each stand for both directions.

    It equals `spmm(graph, x, weight) + spmm(reverse(graph), x, weight)`, and has the shape of `x`.
    A weight that is the same both ways, such as a function of the distance, is then computed and
    stored only once for each pair.

    Args:
        graph: One edge for each pair of nodes, as from [`half_list`][xgnn.ops.half_list].
        x: The node features, `[nodes, ...]`.
        weight: The weights, `[edges, ...]`, with the same feature axes as `x`.
    """
    xp, graph, x, weight = prepared(graph, x=x, weight=weight)
    for name, rows, what in (("x", x, "sources"), ("x", x, "targets"), ("weight", weight, "edges")):
        check_rows(xp, name, rows, graph, what)
        check_floats(xp, name, rows, "pair_spmm")
    if weight.ndim != x.ndim or not _leads(xp, weight, x):
        raise ValueError(
            f"weight has shape {list(xp.shape(weight))} and x has shape {list(xp.shape(x))}; they "
            "need the same feature axes"
        )
    dtype = xp.promote_types(x.dtype, weight.dtype)
    x, weight = widen(xp, xp.cast(x, dtype)), widen(xp, xp.cast(weight, dtype))
    return cast(ArrayT, xp.cast(xp.run(PairSum(graph, x, weight)), dtype))


@fx_leaf
def sddmm(graph: Graph, source: ArrayT, target: ArrayT) -> ArrayT:
    """Computes a dot product for each edge, between the features of its two ends.

    An edge from `j` to `i` gets the sum of `source[j] * target[i]` over the last axis. Returns
    `[edges, ...]`.

    Args:
        graph: The edges, as a [`Graph`][xgnn.Graph].
        source: The features of the sources, `[sources, ..., features]`.
        target: The features of the targets, `[targets, ..., features]`.
    """
    xp, graph, source, target = prepared(graph, source=source, target=target)
    check_rows(xp, "source", source, graph, "sources")
    check_rows(xp, "target", target, graph, "targets")
    if source.ndim < 2 or source.ndim != target.ndim or not _leads(xp, source, target):
        raise ValueError(
            f"source has shape {list(xp.shape(source))} and target {list(xp.shape(target))}; "
            "they need the same feature axes, and at least one"
        )
    dtype = xp.promote_types(source.dtype, target.dtype)
    source = as_kernel_type(xp, "source", xp.cast(source, dtype))
    target = xp.cast(target, source.dtype)
    dots = xp.run(Contract(graph, src=source, dst=target, out=EDGE, edge_axes=source.ndim - 2))
    return cast(ArrayT, xp.cast(dots, dtype))


def gather(xp: Namespace, graph: Graph, x: ArrayT, slot: str) -> ArrayT:
    def rows(values: Array) -> Array:
        src, dst = (values, None) if slot == "src" else (None, values)
        call = Contract(graph, src=src, dst=dst, out=EDGE, edge_axes=values.ndim - 1)
        return xp.cast(xp.run(call), x.dtype)

    return in_kernel_type(xp, "x", x, rows, allow_bool=True)


@fx_leaf
def gather_src(graph: Graph, x: ArrayT) -> ArrayT:
    """Gives each edge the row of `x` at its source, which PyG calls `x_j`.

    `x` is `[sources, ...]`, and the result is `[edges, ...]`. A padded edge gets zeros.
    """
    xp, graph, x = prepared(graph, x=x)
    check_rows(xp, "x", x, graph, "sources")
    return gather(xp, graph, x, "src")


@fx_leaf
def gather_dst(graph: Graph, x: ArrayT) -> ArrayT:
    """Gives each edge the row of `x` at its target, which PyG calls `x_i`.

    `x` is `[targets, ...]`, and the result is `[edges, ...]`. A padded edge gets zeros.
    """
    xp, graph, x = prepared(graph, x=x)
    check_rows(xp, "x", x, graph, "targets")
    return gather(xp, graph, x, "dst")


def reduce_named(xp: Namespace, graph: Graph, name: str, x: ArrayT, reduce: str) -> ArrayT:
    """`aggregate`, with errors that call the values `name`."""
    reduce = reductions.reduction_named(reduce)
    reductions.check_reducible(xp, name, x, reduce)

    def reduced(values: Array) -> Array:
        result = reductions.reduce_edges(xp, graph, values, reduce)
        return result if reduce.startswith("arg") else xp.cast(result, x.dtype)

    return in_kernel_type(xp, name, x, reduced)


def merge_values(xp: Namespace, graph: Graph, name: str, x: ArrayT, reduce: str = "sum") -> ArrayT:
    """`reduce_named` for PyG's utilities: flags stay flags, and a mean of integers is a float."""
    check_rows(xp, name, x, graph, "edges")
    if xp.dtype_name(x) == "bool":
        return cast(ArrayT, merge_values(xp, graph, name, xp.cast(x, "int32"), reduce) > 0)
    if reduce == "mean" and xp.dtype_name(x) in INTEGERS:
        x = xp.cast(x, xp.default_float())
    return reduce_named(xp, graph, name, x, reduce)


@fx_leaf
def aggregate(graph: Graph, messages: ArrayT, reduce: str = "sum") -> ArrayT:
    """Reduces the messages of each target's edges, and returns `[targets, ...]`.

    | `reduce` | Result | For a target with no edges |
    |---|---|---|
    | `"sum"` or `"add"`, `"mean"` | The sum, or the mean | 0 |
    | `"max"` or `"amax"`, `"min"` or `"amin"` | The largest or the smallest value | 0 |
    | `"mul"` or `"prod"` | The product | 1 |
    | `"var"`, `"std"` | The variance or the standard deviation of the population | 0 |
    | `"logsumexp"` | The logarithm of the sum of the exponentials | `-inf` |
    | `"argmax"`, `"argmin"` | The position of the first winning edge, as int32 | -1 |

    Args:
        graph: The edges, as a [`Graph`][xgnn.Graph].
        messages: A row for each edge, `[edges, ...]`. The rows of padded edges are ignored.
        reduce: The reduction, from the table above.
    """
    xp, graph, messages = prepared(graph, messages=messages)
    check_rows(xp, "messages", messages, graph, "edges")
    return reduce_named(xp, graph, "messages", messages, reduce)


@fx_leaf
def edge_softmax(graph: Graph, scores: ArrayT) -> ArrayT:
    """Computes the softmax of `scores` over the incoming edges of each target.

    `scores` and the result are `[edges, ...]`. A padded edge gets 0.
    """
    xp, graph, scores = prepared(graph, scores=scores)
    check_rows(xp, "scores", scores, graph, "edges")
    return reductions.softmax_edges(xp, graph, "scores", scores)
