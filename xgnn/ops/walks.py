"""Draws random walks on the host, as torch_cluster's `random_walk` does.

All walks take each step together. With p or q, a step is drawn evenly and then kept or refused by
its weight, so its cost does not follow the degree of the node.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xgnn.core.arrays import Array
from xgnn.core.namespace import Namespace
from xgnn.core.options import check_count
from xgnn.core.pair_keys import Integers, places_among
from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.core.seeds import generator
from xgnn.ops.checks import as_index, check_range
from xgnn.ops.clusters import as_ends
from xgnn.ops.draws import entropy_from
from xgnn.ops.frameworks import framework_of, fx_leaf, namespace, numpy_namespace, to_numpy

# An extreme p or q refuses most draws. After this many, a walk weighs every edge of its node.
_MOST_DRAWS = 32
# Weighing this few edges costs less than another draw, and no more than the most are held at once.
_FEW_EDGES, _MOST_EDGES = 1 << 10, 1 << 20


def check_walk_weights(p: float, q: float) -> None:
    """Raises unless 1/p and 1/q are finite and above 0."""
    for name, value in (("p", p), ("q", q)):
        if not 0 < value < math.inf or 1 / value == math.inf:
            raise ValueError(f"{name} is {value}; expected a finite number above 0")


def _nodes(name: str, index: Array, num_nodes: int | None) -> Integers:
    nodes = np.asarray(to_numpy(index), np.int64)
    check_range(name, nodes, MAX_SIZE if num_nodes is None else num_nodes)
    return nodes


class _Rows(NamedTuple):
    """The real edges, by source and then by target. An empty row follows those of the nodes."""

    rowptr: Integers
    col: Integers
    keys: Integers  # source * len(rowptr) + target
    places: Integers  # among the edges that were given

    @staticmethod
    def of(row: Array, col: Array, num_nodes: int | None) -> "_Rows":
        source, target = _nodes("row", row, num_nodes), _nodes("col", col, num_nodes)
        width = int(max(source.max(initial=-1), target.max(initial=-1))) + 3
        keys, real = source * width + target, np.flatnonzero((source >= 0) & (target >= 0))
        places = real[keys[real].argsort(kind="stable")]
        rowptr = np.bincount(source[real] + 1, minlength=width).cumsum()
        return _Rows(rowptr, target[places], keys[places], places)


class _Walker(NamedTuple):
    """Its methods name an edge by its place in `rows`, and a node's edges by (first, degree)."""

    rows: _Rows
    p: float
    q: float
    rng: np.random.Generator

    def _weights(self, before: Integers, edge: Integers) -> NDArray[np.float64]:
        node = self.rows.col[edge]
        is_near = places_among(before * len(self.rows.rowptr) + node, self.rows.keys) >= 0
        return np.where(node == before, 1 / self.p, np.where(is_near, 1, 1 / self.q))

    def _even_step(self, first: Integers, degree: Integers) -> Integers:
        return first + (self.rng.random(len(first)) * degree).astype(np.int64)

    def _weighed_step(self, before: Integers, first: Integers, degree: Integers) -> Integers:
        """The edge whose log-weight is the highest once Gumbel noise is added."""
        begin = degree.cumsum() - degree
        edge = np.arange(degree.sum()) + (first - begin).repeat(degree)
        score = np.log(self._weights(before.repeat(degree), edge)) + self.rng.gumbel(size=len(edge))
        is_best = score == np.maximum.reduceat(score, begin).repeat(degree)
        chosen: Integers = np.maximum.reduceat(np.where(is_best, edge, -1), begin)
        return chosen

    def _biased_step(self, before: Integers, first: Integers, degree: Integers) -> Integers:
        edge, waiting = np.empty_like(first), np.arange(len(first))
        highest = max(1 / self.p, 1, 1 / self.q)
        for _ in range(_MOST_DRAWS):
            if degree[waiting].sum() <= _FEW_EDGES:
                break
            edge[waiting] = drawn = self._even_step(first[waiting], degree[waiting])
            bar = self.rng.random(len(waiting)) * highest
            waiting = waiting[self._weights(before[waiting], drawn) <= bar]
        blocks = degree[waiting].cumsum() // _MOST_EDGES
        for some in np.split(waiting, np.flatnonzero(np.diff(blocks)) + 1):
            edge[some] = self._weighed_step(before[some], first[some], degree[some])
        return edge

    def walks(self, start: Integers, length: int) -> tuple[Integers, Integers]:
        """The nodes [starts, length + 1], and the edges [starts, length] as they were given."""
        nodes, edges = np.tile(start, (length + 1, 1)), np.full((length, len(start)), -1)
        rowptr, empty_row = self.rows.rowptr, len(self.rows.rowptr) - 2
        for step in range(length):
            row = np.where(nodes[step] < 0, empty_row, np.minimum(nodes[step], empty_row))
            moving = np.flatnonzero(degree := rowptr[row + 1] - (first := rowptr[row]))
            if step == 0 or self.p == self.q == 1:
                edge = self._even_step(first[moving], degree[moving])
            else:
                edge = self._biased_step(nodes[step - 1, moving], first[moving], degree[moving])
            nodes[step + 1] = nodes[step]
            nodes[step + 1, moving] = self.rows.col[edge]
            edges[step, moving] = self.rows.places[edge]
        return nodes.T, edges.T


def _entropy(xp: Namespace, like: Array, key: object, seed: int | None) -> Array:
    """The seed of NumPy's generator, from `key` or from `seed`."""
    if seed is not None and key is not None:
        raise ValueError("both key and seed are given; pass one of them")
    if xp is numpy_namespace() and key is not None:
        raise TypeError("key needs the arrays of its framework; with NumPy's, pass seed")
    if seed is not None or xp is numpy_namespace():
        return generator(seed).integers(2**24, size=4, dtype=np.int32)
    return entropy_from(xp, like, key)


@fx_leaf
def random_walk(
    row: Array,
    col: Array,
    start: Array,
    walk_length: int,
    p: float = 1,
    q: float = 1,
    coalesced: bool = True,
    num_nodes: int | None = None,
    return_edge_indices: bool = False,
    *,
    key: object = None,
    seed: int | None = None,
) -> Any:
    """Draws a random walk from each start node, with node2vec's optional bias.

    Grover and Leskovec 2016, "node2vec: Scalable Feature Learning for Networks".

    Returns integers `[starts, walk_length + 1]`: each start, and then the nodes that its walk
    visits. A walk stays at a node that no edge leaves. The arrays may belong to NumPy, torch or
    JAX.

    Walks are drawn on the CPU. `jax.jit` calls back to Python for them, and a torch trace cannot
    hold them. Eager calls with the same `row` and `col` arrays sort them only once.

    Args:
        row: The source of each edge, as integers `[edges]` in any order, with -1 for padding.
        col: The target of each edge, in the same form.
        start: The first node of each walk, `[starts]`. A start of -1 gives a walk of -1.
        walk_length: The number of steps.
        p: The return parameter. A step back to the previous node has the weight `1 / p`.
        q: The in-out parameter. A step to a node that the previous node has no edge to has the
            weight `1 / q`. All other steps have the weight 1.
        coalesced: Accepted for torch_cluster's sake, and ignored. The edges are always sorted.
        num_nodes: The number of nodes. If it is given, an index at or above it is an error.
        return_edge_indices: Whether to also return the edges taken, `[starts, walk_length]`, as
            positions in `row` and `col`. They are -1 where a walk stays.
        key: The source of random numbers: a JAX key, a torch generator, or a spec's `Random` part.
            Without one, torch's walks follow `torch.manual_seed`.
        seed: An integer seed in place of `key`.
    """
    nodes, edges = draw_walks(row, col, start, walk_length, p, q, num_nodes, key, seed)
    return (nodes, edges) if return_edge_indices else nodes


def _kept_rows(xp: Namespace, row: Array, col: Array, size: int | None, may_change: bool) -> _Rows:
    """The sorted edges, from an earlier call if it had the same arrays with the same values."""
    # torch does not notice a write through a NumPy view, so the values are compared with a copy.
    is_compared = may_change and framework_of(row) == "torch"

    def sort() -> tuple[_Rows, list[Array]]:
        return _Rows.of(row, col, size), [row + 0, col + 0] if is_compared else []

    rows, copies = xp.checked_once([row, col], ("walks", size, is_compared), sort)
    return (
        rows
        if all(xp.equal(*pair) for pair in zip(copies, (row, col), strict=False))
        else _Rows.of(row, col, size)
    )


def draw_walks(
    row: Array,
    col: Array,
    start: Array,
    walk_length: int,
    p: float,
    q: float,
    num_nodes: int | None,
    key: object,
    seed: int | None = None,
    may_change: bool = True,
) -> tuple[Array, Array]:
    """The nodes and the edges of `random_walk`. `may_change` is False for xgnn's own edges."""
    check_count("walk_length", walk_length)
    check_walk_weights(p, q)
    size = None if num_nodes is None else to_numpy(num_nodes)
    if size is not None:
        check_count("num_nodes", size := np.asarray(size).item())
    xp, like = namespace(row=row, col=col, start=start, key=key, numpy_is_enough=True)
    (row, col), start = as_ends(xp, row, col, like), as_index(xp, "start", start, like)
    dtype, entropy = xp.dtype_name(start), _entropy(xp, start, key, seed)
    known = None
    if xp.can_read(row) and xp.can_read(col):
        known = _kept_rows(xp, row, col, size, may_change)

    def drawn(row: Array, col: Array, start: Array, entropy: Array) -> list[NDArray[np.integer]]:
        rng = np.random.default_rng(to_numpy(entropy).tolist())
        walker = _Walker(known or _Rows.of(row, col, size), p, q, rng)
        found = walker.walks(_nodes("start", start, size), walk_length)
        return [x.astype(dtype, order="C") for x in found]

    if known and xp.can_read(start) and (isinstance(entropy, np.ndarray) or xp.can_read(entropy)):
        nodes, edges = (xp.asarray(x, like) for x in drawn(row, col, start, entropy))
    else:
        shapes = [(start.shape[0], walk_length + 1), (start.shape[0], walk_length)]
        nodes, edges = xp.on_host("random_walk", drawn, shapes, dtype, row, col, start, entropy)
    return nodes, edges
