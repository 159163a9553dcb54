"""Draws pairs of nodes that are no edges, on the host. The names are PyG's.

The pairs are numbered, so a draw picks the n-th of those that are free. Nothing is drawn twice or
refused, however dense the graph is, and no array is as large as the product of its sides.
"""

import numbers
from typing import Any

import numpy as np

from xgnn.core.arrays import Array, Sizes
from xgnn.core.options import check_choice, check_count
from xgnn.core.pair_keys import Integers, keys_of
from xgnn.core.primitives.bounds import check_size
from xgnn.core.seeds import generator
from xgnn.ops.checks import as_index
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
    """Up to `count` distinct pairs that are no edges, nor loops if there is only one size."""
    sources, targets = sizes if isinstance(sizes, tuple) else (sizes, sizes)
    barred = keys_of(edges if isinstance(sizes, tuple) else _with_loops(edges, sizes), targets)
    return np.stack(np.divmod(_distinct(sources * targets, barred, count, rng), targets))


def free_unordered_pairs(
    edges: Integers, size: int, count: int, rng: np.random.Generator
) -> Integers:
    """The same for pairs that are linked in neither direction, each in only one of its two."""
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
        if (outside := (end < -1) | (end >= size)).any():
            raise IndexError(f"edge_index has {end[outside][0]}, which is outside [0, {size})")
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
    """Distinct pairs [2, count] that are no edges, drawn uniformly on the host, outside `jit`.

    There are as many as were asked for, unless the graph has fewer.

    Args:
        edge_index: integers [2, E], of NumPy or either framework, as the result is.
        num_nodes: the number of nodes, and then no loop is drawn; or of (sources, targets).
        num_neg_samples: how many; a float is a multiple of the edges. By default one for each.
        method: "sparse" or "dense", which PyG tells apart. Here it changes nothing.
        force_undirected: whether each pair comes in both directions, and is an edge in neither. An
            odd count is rounded down. It has no effect on a bipartite graph.
        seed: by default it follows `torch.manual_seed` if torch is imported, and else is fresh.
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
    """Each edge's source and target, and a node that the source has no edge to; -1 for padding.

    That node may be the source itself, unless `contains_neg_self_loops` is false. The other
    arguments are as in `negative_sampling`.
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
