"""Finds the graphs that `jraph.pad_with_graphs` added to a `GraphsTuple`.

It adds a graph of zeros whose edges are all loops at its first node, and then empty graphs. The
tuple does not say that it was padded, and the zeros are gone after the first layer.
"""

from collections.abc import Sequence

from xgnn import ops
from xgnn.spec import Array


def before_last_graph(n_node: Array) -> Array:
    """Returns a mask of the graphs before the last one that has nodes."""
    ids = ops.arange(n_node.shape[0], like=n_node)
    mask: Array = ids < ops.where(n_node > 0, ids, 0).max()
    return mask


def guess_real_graphs(
    n_node: Array,
    n_edge: Array,
    ends: Sequence[Array],
    nodes: Sequence[Array],
) -> tuple[Array, Array]:
    """Returns a mask of the graphs that are not jraph's padding, and whether the last is in doubt.

    A last graph with at most one loop looks like padding, and may be real. So may one node with
    features and many loops, which is a crystal of one atom.
    """
    earlier = before_last_graph(n_node)
    first_node, first_edge = (ops.where(earlier, n, 0).sum() for n in (n_node, n_edge))
    num_nodes, num_edges = n_node.sum() - first_node, n_edge.sum() - first_edge

    def any_of_last(flags: Array, first: Array, count: Array) -> Array:
        place = ops.arange(flags.shape[0], like=n_node) - first
        found: Array = (flags & (place >= 0) & (place < count)).any()
        return found

    is_elsewhere = (ends[0] != first_node) | (ends[1] != first_node)
    looks_padded = earlier.any() & (any_of_last(is_elsewhere, first_edge, num_edges) == 0)
    is_blank = num_nodes == 1
    for x in nodes:
        has_values = x != 0
        while has_values.ndim > 1:
            has_values = has_values.any(-1)
        is_blank = is_blank & (any_of_last(has_values, first_node, num_nodes) == 0)
    is_padded = looks_padded & (num_edges > 1) & ((num_nodes > 1) | is_blank)
    return earlier | (is_padded == 0), looks_padded & (is_padded == 0)
