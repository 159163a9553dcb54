"""Draws pairs of nodes that are not edges, with NumPy. The names are PyG's.

The pairs are numbered, so a draw picks the n-th free pair. Nothing is drawn twice or rejected,
however dense the graph is, and no array is as large as sources x targets.
"""

import numbers
from typing import Any

import numpy as np

from xgnn.core.arrays import Array, Sizes
from xgnn.core.options import check_choice, check_count
from xgnn.core.pair_keys import Integers, keys_of
from xgnn.core.primitives.bounds import check_size
from xgnn.core.seeds import generator
from xgnn.ops.checks import as_index, check_range
from xgnn.ops.frameworks import converted, namespace, to_numpy


def _free(ranks: Integers, barred: Integers) -> Integers:
    """The numbers that have these ranks among those that are not barred."""
    return ranks + (barred - np.arange(len(barred))).searchsorted(ranks, "right")


def _distinct(total: int, barred: Integers, count: int, rng: np.random.Generator) -> Integers:
    free = total - len(barred)
    check_size("negative pairs", min(count, free))
    return _free(rng.choice(free, min(count, free), replace=False), barred)


def _with_loops(edges: Integers, count: int) -> Integers:
    return np.hstack([edges, np.tile(np.arange(count), (2, 1))])


def free_pairs(
    edges: Integers, sizes: int | tuple[int, int], count: int, rng: np.random.Generator
) -> Integers:
    """Up to `count` distinct pairs that are not edges. With one size, none is a self-loop."""
    sources, targets = sizes if isinstance(sizes, tuple) else (sizes, sizes)
    barred = keys_of(edges if isinstance(sizes, tuple) else _with_loops(edges, sizes), targets)
    return np.stack(np.divmod(_distinct(sources * targets, barred, count, rng), targets))


def free_unordered_pairs(
    edges: Integers, size: int, count: int, rng: np.random.Generator
) -> Integers:
    """`free_pairs` that are linked in neither direction, each listed in one random direction."""
    low, high = np.sort(edges[:, (edges >= 0).all(0) & (edges[0] != edges[1])], 0)
    starts = np.arange(size + 1) * np.arange(-1, size) // 2  # of the pairs whose higher end is i
    drawn = _distinct(int(starts[-1]), np.unique(starts[high] + low), count, rng)
    high = starts.searchsorted(drawn, "right") - 1
    pairs = np.stack([drawn - starts[high], high])
    return np.where(rng.random(len(drawn)) < 0.5, pairs, pairs[::-1])


def _on_host(edge_index: Array, num_nodes: Sizes | None) -> tuple[Integers, Any]:
    """The edges, and one size or a pair of them."""
    xp, like = namespace(edge_index=edge_index, numpy_is_enough=True)
    index = as_index(xp, "edge_index", edge_index, like, ndim=2)
    if not xp.can_read(index):
        raise TypeError("negatives are drawn on the host; draw them outside jit, and pass them in")
    edges = np.asarray(to_numpy(index), np.int64)
    given: Any = edges.max(initial=-1) + 1 if num_nodes is None else num_nodes
    sizes = tuple(map(int, given)) if isinstance(given, tuple | list) else int(given)
    for end, size in zip(edges, np.broadcast_to(sizes, 2).tolist(), strict=True):
        check_count("num_nodes", size)
        check_size("nodes", size)
        check_range("edge_index", end, size)
    return edges, sizes


def _beside(edge_index: Array, values: Integers) -> Array:
    xp, like = namespace(edge_index=edge_index, numpy_is_enough=True)
    dtype = "int32" if xp.dtype_name(edge_index) == "int32" else xp.default_int()
    return xp.cast(converted(xp, "edge_index", values, like), dtype)


def negative_sampling(
    edge_index: Array,
    num_nodes: Sizes | None = None,
    num_neg_samples: int | float | None = None,
    method: str = "sparse",
    force_undirected: bool = False,
    *,
    seed: int | None = None,
) -> Array:
    """Draws distinct pairs of nodes that are not edges, uniformly at random.

    Returns integers `[2, pairs]` of the same kind as `edge_index`. There are as many pairs as were
    asked for, unless the graph has fewer. They are drawn on the CPU, so call it outside `jit`, or
    use [`negative_edges`][xgnn.ops.negative_edges].

    Args:
        edge_index: The edges, as integers `[2, edges]` of NumPy, torch or JAX.
        num_nodes: The number of nodes, or `(sources, targets)` for a bipartite graph. With one
            number, no self-loop is drawn. By default it is the largest index plus 1.
        num_neg_samples: The number of pairs. A float is a multiple of the number of edges. By
            default there is one pair for each edge.
        method: `"sparse"` or `"dense"`. Both give the same result here.
        force_undirected: Whether each pair comes in both directions, and is an edge in neither. An
            odd count is rounded down. It has no effect on a bipartite graph.
        seed: The seed of the draw. By default it follows `torch.manual_seed` if torch is imported,
            and is otherwise different in each call.
    """
    check_choice("method", method, ("sparse", "dense"))
    (edges, sizes), rng = _on_host(edge_index, num_nodes), generator(seed)
    count: Any = to_numpy(1.0 if num_neg_samples is None else num_neg_samples)
    count = np.asarray(count).item()
    if not isinstance(count, numbers.Integral):
        count = int(count * (edges >= 0).all(0).sum())
    check_count("num_neg_samples", count)
    if not force_undirected or isinstance(sizes, tuple):
        return _beside(edge_index, free_pairs(edges, sizes, count, rng))
    pairs = free_unordered_pairs(edges, sizes, count // 2, rng)
    return _beside(edge_index, np.hstack([pairs, pairs[::-1]]))


def structured_negative_sampling(
    edge_index: Array,
    num_nodes: Sizes | None = None,
    contains_neg_self_loops: bool = True,
    *,
    seed: int | None = None,
) -> tuple[Array, Array, Array]:
    """Draws a negative target for each edge: a node that the edge's source has no edge to.

    Returns three arrays `[edges]`: the sources, the targets and the negative targets. A padded edge
    gets the negative target -1. Call it outside `jit`.

    Args:
        edge_index: The edges, as integers `[2, edges]` of NumPy, torch or JAX.
        num_nodes: The number of nodes, or `(sources, targets)` for a bipartite graph. By default it
            is the largest index plus 1.
        contains_neg_self_loops: Whether the negative target may be the source itself.
        seed: The seed of the draw, as in [`negative_sampling`][xgnn.ops.negative_sampling].
    """
    edges, sizes = _on_host(edge_index, num_nodes)
    width = sizes[1] if isinstance(sizes, tuple) else sizes
    has_loops = contains_neg_self_loops or isinstance(sizes, tuple)
    barred = keys_of(edges if has_loops else _with_loops(edges, width), width)
    is_real = (edges >= 0).all(0)
    starts = edges[0, is_real] * width
    before = barred.searchsorted(starts)
    free = width - (barred.searchsorted(starts + width) - before)
    if not free.all():
        source = edges[0, is_real][free.argmin()]
        raise ValueError(f"node {source} has an edge to every node, so it has no negative one")
    others = np.full(edges.shape[1], -1)
    others[is_real] = _free(starts - before + generator(seed).integers(free), barred) - starts
    source, target, other = (_beside(edge_index, x) for x in (*edges, others))
    return source, target, other
