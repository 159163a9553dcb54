"""The utilities that change an `edge_index`, named as in `torch_geometric.utils`.

In torch and in eager JAX a removed edge is gone. Under `jax.jit` it stays as padding: -1 at both
ends, with zeros for its values.
"""

import enum
import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from xgnn.core.arrays import Array, ArrayT, DType, Size, Sizes
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, lift
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops import gcn
from xgnn.ops.build import from_edge_index
from xgnn.ops.capacity import kept
from xgnn.ops.checks import as_index, check_flow, check_one_each
from xgnn.ops.frameworks import converted, framework_of, fx_leaf, namespace
from xgnn.ops.labels import labelled
from xgnn.ops.messages import merge_values, reduce_named
from xgnn.ops.pairs import SortedPairs, edge_order


class Absent(enum.Enum):
    """No `edge_attr` was passed, not even None, so none is returned."""

    ABSENT = "absent"


EdgeValues: TypeAlias = Array | Sequence[Array] | Absent | None
Values = TypeVar("Values", bound=EdgeValues)
# The values of new self-loops: a number, an array, or the name of a reduction.
Fill: TypeAlias = float | Array | str | None


def for_each(function: Callable[[Array], Array], attr: Values) -> Values:
    if attr is None or attr is Absent.ABSENT:
        return attr
    if isinstance(attr, (tuple, list)):
        return cast(Values, [function(x) for x in attr])
    return cast(Values, function(cast(Array, attr)))


def read_index(
    edge_index: ArrayT, attr: Values, takes_numpy: bool = False
) -> tuple[Namespace, ArrayT, Values]:
    values = attr if isinstance(attr, (tuple, list)) else [attr]
    is_numpy = (
        takes_numpy and isinstance(edge_index, np.ndarray) and not any(map(framework_of, values))
    )
    xp, like = namespace(edge_index=edge_index, numpy_is_enough=is_numpy)
    edge_index = as_index(xp, "edge_index", edge_index, like, ndim=2)

    def checked(values: Array) -> Array:
        values, count = converted(xp, "edge_attr", values, like), xp.shape(edge_index)[1]
        if values.ndim == 0 or xp.differ(xp.shape(values)[0], count):
            raise ValueError(
                f"edge_attr has shape {list(xp.shape(values))}, but there are {count} edges"
            )
        return values

    return xp, edge_index, for_each(checked, attr)


def kept_edges(
    xp: Namespace, keep: Array, edge_index: ArrayT, attr: Values
) -> tuple[ArrayT, Values]:
    if not xp.has_fixed_shapes(keep):
        return edge_index[:, keep], for_each(lambda x: x[keep], attr)
    zeroed = for_each(lambda x: xp.cast(xp.where(lift(keep, x.ndim), x, 0), x.dtype), attr)
    return xp.where(keep, edge_index, -1), zeroed


def without_loops(xp: Namespace, edge_index: ArrayT, attr: Values) -> tuple[ArrayT, Values]:
    source: Array = edge_index[0]
    return kept_edges(xp, (source != edge_index[1]) | (source == -1), edge_index, attr)


def both_ways(xp: Namespace, edge_index: ArrayT, attr: Values) -> tuple[ArrayT, Values]:
    flipped = xp.stack([edge_index[1], edge_index[0]], 0)
    return xp.concatenate([edge_index, flipped], 1), for_each(
        lambda x: xp.concatenate([x, x]), attr
    )


def with_loops(xp: Namespace, edge_index: ArrayT, count: Size) -> ArrayT:
    nodes = xp.cast(xp.arange(edge_index, count), edge_index.dtype)
    return xp.concatenate([edge_index, xp.stack([nodes, nodes], 0)], 1)


def _fill(xp: Namespace, graph: Graph, attr: ArrayT, fill: Fill, count: Size) -> ArrayT:
    """The values of `count` new self-loops."""
    shape = (count, *attr.shape[1:])
    if isinstance(fill, str):
        return reduce_named(xp, graph, "edge_attr", attr, fill)[:count]
    if fill is None or isinstance(fill, numbers.Real):
        return xp.full(attr, shape, 1 if fill is None else cast(float, fill), attr.dtype)
    values = converted(xp, "fill_value", cast(ArrayT, fill), attr)
    return xp.broadcast_to(xp.cast(values, attr.dtype), shape)


@fx_leaf
def remove_self_loops(
    edge_index: ArrayT, edge_attr: ArrayT | None = None
) -> tuple[ArrayT, ArrayT | None]:
    """Removes the edges from a node to itself.

    Returns the new `edge_index` and the new `edge_attr`, which is None if none was given. Under
    `jax.jit` a removed edge stays as padding: -1 at both ends, and zeros for its values.

    Args:
        edge_index: The edges, as integers `[2, edges]`.
        edge_attr: The values of the edges, `[edges, ...]`.
    """
    return without_loops(*read_index(edge_index, edge_attr))


@fx_leaf
def add_self_loops(
    edge_index: ArrayT,
    edge_attr: ArrayT | None = None,
    fill_value: Fill = None,
    num_nodes: Sizes | None = None,
) -> tuple[ArrayT, ArrayT | None]:
    """Appends a self-loop for every node, even for a node that has one already.

    Returns the new `edge_index` and the new `edge_attr`, which is None if none was given.

    Args:
        edge_index: The edges, as integers `[2, edges]`.
        edge_attr: The values of the edges, `[edges, ...]`.
        fill_value: The values of the new loops: a number, by default 1; an array; or a reduction
            such as `"mean"`, which is taken over each node's incoming edges.
        num_nodes: The number of nodes, or a pair `(sources, targets)`. By default it is the largest
            index plus 1. `jax.jit` requires it.
    """
    xp, edge_index, edge_attr = read_index(edge_index, edge_attr, takes_numpy=True)
    graph = from_edge_index(edge_index, num_nodes)
    count = graph.num_targets
    if isinstance(num_nodes, (tuple, list)):
        count = graph.by_target.rowptr[1:][: graph.num_sources].shape[0]  # a min that traces
    if edge_attr is not None:
        edge_attr = xp.concatenate([edge_attr, _fill(xp, graph, edge_attr, fill_value, count)])
    return with_loops(xp, edge_index, count), edge_attr


@fx_leaf
def add_remaining_self_loops(
    edge_index: ArrayT,
    edge_attr: ArrayT | None = None,
    fill_value: Fill = None,
    num_nodes: Size | None = None,
) -> tuple[ArrayT, ArrayT | None]:
    """Gives every node exactly one self-loop, and lists the loops last.

    A node that has a loop already keeps the values of that loop, or of the last one if it has
    several. The arguments and the results are as in [`add_self_loops`][xgnn.ops.add_self_loops].
    """
    xp, edge_index, edge_attr = read_index(edge_index, edge_attr)
    graph = from_edge_index(edge_index, num_nodes)
    gcn.check_square(xp, graph, "add_remaining_self_loops")
    edge_index, others = without_loops(xp, edge_index, edge_attr)
    if edge_attr is not None and others is not None:
        fill = _fill(xp, graph, edge_attr, fill_value, graph.num_targets)
        loops = cast(ArrayT, gcn.loop_weights(xp, graph, edge_attr, fill))
        others = xp.concatenate([others, loops])
    # A self-loop that is out of range has been removed with the others.
    edge_index = with_loops(xp, edge_index, graph.num_targets)
    return voided(xp, spoilage(xp, graph), edge_index), others


@fx_leaf
def gcn_norm(
    edge_index: ArrayT,
    edge_weight: ArrayT | None = None,
    num_nodes: Size | None = None,
    improved: bool = False,
    add_self_loops: bool = True,
    flow: str = "source_to_target",
    dtype: DType = None,
) -> tuple[ArrayT, ArrayT]:
    """Computes the normalised edges that `GCNConv` uses.

    $$
    D^{-1/2} (A + I) D^{-1/2}
    $$

    where the diagonal matrix $D$ sums the weights of $A + I$ at the nodes that receive. Returns the
    matrix as an `edge_index` and its weights, with the self-loops last.

    Args:
        edge_index: The edges, as integers `[2, edges]`.
        edge_weight: The weights of the edges, `[edges]`. By default they are 1.
        num_nodes: The number of nodes. By default it is the largest index plus 1. `jax.jit`
            requires it.
        improved: Whether a new self-loop has the weight 2. As in PyG, it needs an `edge_weight`.
        add_self_loops: Whether to add $I$. A node that has a self-loop keeps its own.
        flow: `"source_to_target"` if row 0 of the edges sends, or `"target_to_source"` if row 1
            does.
        dtype: The dtype of the result, unless `edge_weight` holds floats.
    """
    check_flow(flow)
    xp, edge_index, weight = read_index(edge_index, edge_weight)
    check_one_each("edge_weight", weight)
    if weight is None or "float" not in xp.dtype_name(weight):
        dtype = xp.default_float() if dtype is None else dtype
    else:
        dtype = weight.dtype
    ends = edge_index if flow == "source_to_target" else xp.stack([edge_index[1], edge_index[0]], 0)
    graph, like = from_edge_index(ends, num_nodes), xp.full(edge_index, (), 0, dtype)
    fill = 2 if improved and weight is not None else 1
    loops: gcn.Loops = "complete" if add_self_loops else "none"
    scaled, diagonal = gcn.gcn_weights(xp, graph, weight, loops, fill, like)
    if diagonal is not None:
        edge_index, scaled = without_loops(xp, edge_index, scaled)
        edge_index = with_loops(xp, edge_index, graph.num_targets)
        scaled = xp.concatenate([scaled, diagonal])
    return voided(xp, spoilage(xp, graph), edge_index), cast(ArrayT, xp.cast(scaled, dtype))


@fx_leaf
def coalesce(
    edge_index: Array,
    edge_attr: EdgeValues = Absent.ABSENT,
    num_nodes: Size | None = None,
    reduce: str = "sum",
    is_sorted: bool = False,
    sort_by_row: bool = True,
) -> Any:
    """Sorts the edges, and merges duplicates.

    Returns the new `edge_index`. If `edge_attr` is passed, even as None, it returns a pair of
    `edge_index` and `edge_attr`. Padded edges are removed. Under `jax.jit` the result is as long as
    the input, and ends in padding.

    Args:
        edge_index: The edges, as integers `[2, edges]`.
        edge_attr: The values of the edges, `[edges, ...]`, or a list of such arrays.
        num_nodes: The number of nodes. By default it is the largest index plus 1. `jax.jit`
            requires it.
        reduce: How the values of duplicates merge, as in [`aggregate`][xgnn.ops.aggregate].
        is_sorted: Accepted for PyG's sake, and ignored, so a wrong value does no harm.
        sort_by_row: Whether to sort by source and then by target. Otherwise the targets come first.
    """
    xp, edge_index, edge_attr = read_index(edge_index, edge_attr, takes_numpy=True)
    labels = labelled(xp, edge_index, num_nodes)
    graph = from_edge_index(labels.edge_index, labels.num_nodes)
    order, spoiled = edge_order(xp, graph, sort_by_row), spoilage(xp, graph)
    pairs = SortedPairs.of(xp, order, graph.by_source.index, graph.by_target.index)
    firsts = kept(xp, pairs.starts & (pairs.first >= 0), None, "edges")
    merged = labels.restored(xp, firsts.edges(xp, pairs.first, pairs.second, edge_index.dtype))
    merged = voided(xp, spoiled, merged)
    if edge_attr is None or edge_attr is Absent.ABSENT:
        return merged if edge_attr is Absent.ABSENT else (merged, None)
    groups, group_of = pairs.grouped(xp)
    used = firsts._replace(positions=firsts.rows(xp, group_of, -1))

    def merge(x: Array) -> Array:
        values = merge_values(xp, groups, "edge_attr", x, reduce)
        return voided(xp, spoiled, used.rows(xp, values), -1)

    return merged, for_each(merge, edge_attr)


@fx_leaf
def to_undirected(
    edge_index: Array,
    edge_attr: EdgeValues | int = Absent.ABSENT,
    num_nodes: Size | None = None,
    reduce: str = "add",
) -> Any:
    """Adds the reverse of each edge, and then sorts the edges and merges duplicates.

    The results are as in [`coalesce`][xgnn.ops.coalesce]. Under `jax.jit` they are twice as long as
    the input.

    Args:
        edge_index: The edges, as integers `[2, edges]`.
        edge_attr: The values of the edges, `[edges, ...]`, or a list of such arrays.
        num_nodes: The number of nodes. By default it is the largest index plus 1. `jax.jit`
            requires it.
        reduce: How the values of duplicates merge, as in [`aggregate`][xgnn.ops.aggregate]. An edge
            that was given in both directions is a duplicate, so the default adds its two values.
    """
    if isinstance(edge_attr, int):  # PyG still takes to_undirected(edge_index, num_nodes)
        return to_undirected(edge_index, num_nodes=edge_attr, reduce=reduce)
    return coalesce(
        *both_ways(*read_index(edge_index, edge_attr, takes_numpy=True)), num_nodes, reduce
    )
