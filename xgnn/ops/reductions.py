"""Each reduction of per-edge values to their targets, in terms of the primitives."""

import math
from typing import cast

from xgnn import messages
from xgnn.core.arrays import Array, ArrayT
from xgnn.core.graph import Graph
from xgnn.core.namespace import HALF_FLOATS, Namespace, lift, widen
from xgnn.core.primitives import Contract, Fold, Softmax
from xgnn.core.primitives.contract import fill_padding, to_edges, to_targets
from xgnn.core.primitives.fold import OPERATIONS
from xgnn.core.primitives.softmax import peak
from xgnn.ops.checks import check_floats

REDUCTIONS = ("sum", "mean", "max", "min", "mul", "var", "std", "logsumexp", "argmax", "argmin")
ALIASES = {"add": "sum", "amax": "max", "amin": "min", "prod": "mul", "any": "max"}

# These reduce `src[s(e)] * edge[e]` without ever storing it.
FUSED = ("sum", "mean", "max", "min", "argmax", "argmin")


def reduction_named(
    name: str, argument: str = "reduce", known: tuple[str, ...] = REDUCTIONS
) -> str:
    if not isinstance(name, str) or ALIASES.get(name, name) not in known:
        raise ValueError(f"{argument} is {name!r}; expected one of {', '.join(known)}")
    return ALIASES.get(name, name)


def with_padding(xp: Namespace, graph: Graph, x: ArrayT, value: float) -> ArrayT:
    """`fill_padding`, which a fused message leaves out, since it reads no padded row."""
    index = graph.by_target.index
    return cast(ArrayT, messages.padded(index, x, lambda x: fill_padding(xp, graph, x, value)))


def in_degree(graph: Graph) -> Array:
    return graph.by_target.rowptr[1:] - graph.by_target.rowptr[:-1]


def as_norm(xp: Namespace, counts: Array, x: Array) -> Array:
    """Counts in the dtype in which the kernels divide values like `x`."""
    return xp.cast(counts, "float32" if xp.dtype_name(x) in HALF_FLOATS else x.dtype)


def mean_norm(xp: Namespace, graph: Graph, x: Array) -> Array:
    """What divides each target's sum of values like `x`: its edges, and at least 1."""
    return xp.remembered(
        [graph.by_target.rowptr],
        ("mean", x.dtype),
        lambda: as_norm(xp, in_degree(graph).clip(1), x),
    )


def reduce_products(
    xp: Namespace, graph: Graph, src: ArrayT | None, edge: ArrayT | None, reduce: str
) -> ArrayT:
    """A reduction that is one call of a kernel."""
    edge_axes = 0 if edge is None else edge.ndim - 1
    if reduce in OPERATIONS:
        if reduce.startswith("arg"):
            src, edge = (None if x is None else xp.stop_gradient(x) for x in (src, edge))
        return cast(ArrayT, xp.run(Fold(graph, src, edge, OPERATIONS.index(reduce), edge_axes)))
    total = Contract(graph, src=src, edge=edge, edge_axes=edge_axes)
    if reduce == "mean":
        total.dst_norm = mean_norm(xp, graph, total.full_operand())
    return cast(ArrayT, xp.run(total))


def safe_sqrt(xp: Namespace, x: ArrayT) -> ArrayT:
    """The square root, with gradient 0 at 0."""
    is_zero = cast(Array, x) == 0
    return xp.where(is_zero, 0, xp.sqrt(xp.where(is_zero, 1, x)))


def squared_deviations(xp: Namespace, graph: Graph, x: ArrayT) -> ArrayT:
    mean = reduce_products(xp, graph, None, x, "mean")
    deviation = with_padding(xp, graph, x, 0) - to_edges(xp, graph, mean)
    return deviation * deviation


def _logsumexp(xp: Namespace, graph: Graph, x: Array) -> Array:
    x = with_padding(xp, graph, x, -math.inf)
    shift = peak(xp, graph, x)
    shift = xp.where(shift == math.inf, 0, shift)
    total = to_targets(xp, graph, xp.exp(x - to_edges(xp, graph, shift)))
    return xp.where(total == 0, -math.inf, xp.log(xp.where(total == 0, 1, total)) + shift)


def check_reducible(xp: Namespace, name: str, x: Array, reduce: str) -> None:
    if reduce in ("mean", "var", "std", "logsumexp"):
        check_floats(xp, name, x, f"reduce={reduce!r}")


def reduce_edges(xp: Namespace, graph: Graph, x: ArrayT, reduce: str) -> ArrayT:
    if reduce in FUSED or reduce == "mul":
        return reduce_products(xp, graph, None, x, reduce)
    wide = widen(xp, x)
    if reduce == "logsumexp":
        return cast(ArrayT, xp.cast(_logsumexp(xp, graph, wide), x.dtype))
    variance = reduce_products(xp, graph, None, squared_deviations(xp, graph, wide), "mean")
    return xp.cast(variance if reduce == "var" else safe_sqrt(xp, variance), x.dtype)


def weighted(xp: Namespace, graph: Graph, x: ArrayT, weight: Array) -> ArrayT:
    """Per-edge values times their weights, where a padded weight may be anything."""
    return x * lift(fill_padding(xp, graph, weight, 0), x.ndim)


def softmax_edges(xp: Namespace, graph: Graph, name: str, scores: ArrayT) -> ArrayT:
    check_floats(xp, name, scores, "softmax")
    return cast(ArrayT, xp.cast(xp.run(Softmax(graph, widen(xp, scores))), scores.dtype))
