"""The utilities that sort an `edge_index`, named as in `torch_geometric.utils`."""

import math
from collections.abc import Sequence
from typing import Any, cast

from xgnn.core.arrays import Array, Mask, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, lift
from xgnn.core.primitives.spoiled import BAD_INDEX, any_set, is_spoiled, spoilage, voided
from xgnn.ops.build import from_edge_index
from xgnn.ops.edits import Absent, EdgeValues, for_each, read_index
from xgnn.ops.frameworks import fx_leaf, namespace
from xgnn.ops.labels import labelled
from xgnn.ops.pairs import edge_order, pair_order


def _graph(xp: Namespace, edge_index: Array, num_nodes: Size | None) -> Graph:
    """The edges, checked, with ends that are in the order of the given ones."""
    labels = labelled(xp, edge_index, num_nodes)
    return from_edge_index(labels.edge_index, labels.num_nodes)


@fx_leaf
def sort_edge_index(
    edge_index: Array | tuple[Array, Array],
    edge_attr: EdgeValues = Absent.ABSENT,
    num_nodes: Size | None = None,
    sort_by_row: bool = True,
) -> Any:
    """Sorts the edges. Duplicates are kept, in their original order.

    Returns the new `edge_index`. If `edge_attr` is passed, even as None, it returns a pair of
    `edge_index` and `edge_attr`. Padded edges come last, with -1 at both ends and zeros for their
    values.

    Args:
        edge_index: The edges, as integers `[2, edges]` or as a tuple of the two rows. The result
            has the same form.
        edge_attr: The values of the edges, `[edges, ...]`, or a list of such arrays.
        num_nodes: The number of nodes. By default it is the largest index plus 1. `jax.jit`
            requires it.
        sort_by_row: Whether to sort by source and then by target. Otherwise the targets come first.
    """
    if isinstance(edge_index, tuple):
        ends = namespace(edge_index=edge_index[0])[0].stack(edge_index, 0)
    else:
        ends = edge_index
    xp, ends, edge_attr = read_index(ends, edge_attr, takes_numpy=True)
    graph = _graph(xp, ends, num_nodes)
    order, spoiled = edge_order(xp, graph, sort_by_row), spoilage(xp, graph)
    is_real = xp.take(graph.by_target.index, order) != -1

    def sort(x: Array, fill: int, void: int) -> Array:
        rows = xp.where(lift(is_real, x.ndim), xp.take(x, order), xp.full(x, (), fill, x.dtype))
        return voided(xp, spoiled, rows, void)

    rows = sort(ends[0], -1, BAD_INDEX), sort(ends[1], -1, BAD_INDEX)
    found = rows if isinstance(edge_index, tuple) else xp.stack(rows, 0)
    values = for_each(lambda x: sort(x, 0, -1), edge_attr)
    return found if edge_attr is Absent.ABSENT else (found, values)


def _by_values(xp: Namespace, order: Array, values: Sequence[Array]) -> Array:
    """`order`, changed so that the edges' values ascend, compared one column after another."""
    for x in values:
        columns = x.reshape(x.shape[0], width := math.prod(xp.shape(x)[1:]))
        columns = xp.cast(columns, "int32") if xp.dtype_name(x) == "bool" else columns
        for column in range(width):
            order = xp.take(order, xp.stable_argsort(xp.take(columns[:, column], order)))
    return order


@fx_leaf
def is_undirected(
    edge_index: Array,
    edge_attr: Array | Sequence[Array] | None = None,
    num_nodes: Size | None = None,
) -> Any:
    """Tells whether every edge has a reverse edge with equal values.

    Each duplicate needs a reverse of its own, and padded edges do not count. Returns a Python bool,
    or in a trace a boolean array with no axes.

    Args:
        edge_index: The edges, as integers `[2, edges]`.
        edge_attr: The values of the edges, `[edges, ...]`, or a list of such arrays.
        num_nodes: The number of nodes. By default it is the largest index plus 1. `jax.jit`
            requires it.
    """
    listed: Any = edge_attr if isinstance(edge_attr, (tuple, list)) else [edge_attr]
    values: list[Array] = [x for x in listed if x is not None]
    xp, edge_index, values = read_index(edge_index, values, takes_numpy=True)
    graph = _graph(xp, edge_index, num_nodes)
    source, target, count = graph.by_source.index, graph.by_target.index, graph.num_targets

    def compared(start: Array) -> tuple[Array, Array]:
        """Whether the ends differ from their reverses', and whether the values do.

        Parallel edges are matched in the order of `start`.
        """
        sources, targets = xp.take(source, start), xp.take(target, start)
        forward = xp.take(start, pair_order(xp, sources, count, targets, count))
        backward = xp.take(start, pair_order(xp, targets, count, sources, count))
        is_real = xp.take(source, forward) != -1

        def differ(a: Array, b: Array) -> Array:
            unequal = xp.take(a, forward) != xp.take(b, backward)
            return any_set(xp, unequal & lift(is_real, a.ndim))

        in_values = in_ends = differ(source, target) | differ(target, source) | is_spoiled(graph)
        for x in values:
            in_values = in_values | differ(x, x)
        return in_ends, in_values

    as_given = xp.arange(source, source.shape[0])
    if not all([xp.can_read(x) for x in (source, *values)]):  # noqa: C419
        return ~cast(Mask, compared(_by_values(xp, as_given, values))[1])
    in_ends, in_values = compared(as_given)
    if in_values and not in_ends:  # parallel edges may only be listed in another order
        in_values = compared(_by_values(xp, as_given, values))[1]
    return not in_values
