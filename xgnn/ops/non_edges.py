"""Draws pairs of nodes that are no edges, on the device and with fixed shapes.

Unlike `negative_sampling`, it runs inside a traced model; in return its count is not exact.
"""

import math

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.portable import rows_at
from xgnn.ops.batches import members
from xgnn.ops.build import derived_index
from xgnn.ops.checks import prepared
from xgnn.ops.dense import LiveRandom, random_integers
from xgnn.ops.frameworks import fx_leaf
from xgnn.ops.gcn import check_square
from xgnn.ops.messages import aggregate, gather_dst
from xgnn.ops.pairs import distinct_pairs
from xgnn.ops.reductions import in_degree


def _any_node(xp: Namespace, graphs: Graph, draws: Graph, random: LiveRandom) -> Array:
    """For each draw, a node of the graph that it belongs to, or -1 for a padded draw."""
    _, rowptr, _, order = graphs.by_target
    size, own = gather_dst(draws, in_degree(graphs)), draws.by_target.index
    rank = random_integers(random, own, xp.maximum(size, 1))
    place = xp.where(own < 0, -1, gather_dst(draws, rowptr[:-1]) + rank)
    return place if order is None else rows_at(xp, order, place, -1)


def _is_new(xp: Namespace, graph: Graph, first: Array, second: Array) -> Array:
    """Whether each pair is no loop, and in neither direction an edge or an earlier pair."""
    first = xp.concatenate([graph.by_source.index, first])
    second = xp.concatenate([graph.by_target.index, second])
    low, high = xp.minimum(first, second), xp.maximum(first, second)
    pairs = distinct_pairs(xp, low, graph.num_targets, high, graph.num_targets)
    number = xp.arange(low, low.shape[0])
    is_earliest = gather_dst(pairs, aggregate(pairs, number, "min")) == number
    return (is_earliest & (low != high))[graph.num_edges :]


@fx_leaf
def random_non_edges(
    graph: Graph, ratio: float, random: LiveRandom, batch: Array | None = None
) -> Array:
    """Draws distinct pairs of nodes that no edge joins in either direction, inside a model.

    Unlike [`negative_sampling`][xgnn.ops.negative_sampling], it runs on the device and with fixed
    shapes, but its count is not exact. Returns integers `[2, pairs]`, in which some pairs are -1.
    Both nodes of a pair are in the same graph.

    Each graph gets `ratio` pairs for each of its edges, on average. Twice that many candidates are
    drawn, so a graph gets fewer pairs if over half of them are edges, self-loops or repeats.

    Args:
        graph: The edges, among one set of nodes.
        ratio: The number of pairs for each edge, which must be positive.
        random: A layer's [`Random`][xgnn.spec.Random] part, as `forward` gets it.
        batch: The graph of each node, as integers `[nodes]`, with -1 for a padded node. A padded
            node is never drawn.
    """
    if not 0 < ratio < math.inf:
        raise ValueError(f"ratio is {ratio!r}; expected a positive number")
    xp, graph = prepared(graph)
    check_square(xp, graph, "random_non_edges")
    copies, nodes = math.ceil(2 * ratio), graph.by_target.rowptr[1:]
    graphs = members(xp, nodes, batch, graph.num_targets, "num_nodes")
    of_edge = gather_dst(graph, graphs.by_target.index + 1) - 1
    draws = derived_index(xp, xp.concatenate([of_edge] * copies), graphs.num_targets)
    first, second = _any_node(xp, graphs, draws, random), _any_node(xp, graphs, draws, random)
    is_new = _is_new(xp, graph, first, second)

    wanted = xp.cast(in_degree(draws), "float32") * (ratio / copies)
    found = xp.cast(aggregate(draws, xp.cast(is_new, "int32")), "float32")
    is_kept = is_new & (random.uniform(first) < gather_dst(draws, wanted / xp.maximum(found, 1)))
    return xp.cast(xp.where(is_kept, xp.stack([first, second], 0), -1), xp.default_int())
