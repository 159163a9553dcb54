"""The oracle: each operator from its definition, in dense float64 NumPy, for small graphs.

It shares no code with the kernels or the portable forms. The tests and `xgnn doctor` use it.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Values: TypeAlias = NDArray[Any]


def _logsumexp(x: Values) -> Values:
    return np.asarray(np.logaddexp.reduce(x, 0))


# Each reduction of a target's rows, and its value for none.
REDUCTIONS: dict[str, tuple[Callable[[Values], Any], float]] = {
    "sum": (lambda x: x.sum(0), 0),
    "mean": (lambda x: x.mean(0), 0),
    "max": (lambda x: x.max(0), 0),
    "min": (lambda x: x.min(0), 0),
    "mul": (lambda x: x.prod(0), 1),
    "var": (lambda x: x.var(0), 0),
    "std": (lambda x: x.std(0), 0),
    "logsumexp": (_logsumexp, -np.inf),
    "argmax": (lambda x: x.argmax(0), -1),
    "argmin": (lambda x: x.argmin(0), -1),
}


class Edges:
    """Edges from `edge_index[0]` to `edge_index[1]`, where -1 marks padding."""

    def __init__(self, edge_index: Values, num_sources: int, num_targets: int) -> None:
        self.edge_index, self.num_sources, self.num_targets = edge_index, num_sources, num_targets
        self.live = (edge_index >= 0).all(0)
        self.source, self.target = np.where(self.live, edge_index, -1)

    def _gather(self, x: Values, index: Values) -> Values:
        out = np.zeros((len(index), *x.shape[1:]))
        out[self.live] = x[index[self.live]]
        return out

    def gather_src(self, x: Values) -> Values:
        return self._gather(x, self.source)

    def gather_dst(self, x: Values) -> Values:
        return self._gather(x, self.target)

    @np.errstate(all="ignore")
    def aggregate(self, messages: Values, reduce: str = "sum") -> Values:
        function, empty = REDUCTIONS[reduce]
        out = np.full((self.num_targets, *messages.shape[1:]), float(empty))
        for target in np.unique(self.target[self.live]):
            ids = np.flatnonzero(self.target == target)
            result = function(messages[ids].astype(np.float64))
            out[target] = ids[result] if reduce.startswith("arg") else result
        return out

    @np.errstate(all="ignore")
    def spmm(self, x: Values, weight: Values | None = None, reduce: str = "sum") -> Values:
        messages = self.gather_src(x)
        if weight is not None:
            messages = messages * weight.reshape(weight.shape + (1,) * (x.ndim - weight.ndim))
        return self.aggregate(messages, reduce)

    @np.errstate(all="ignore")
    def sddmm(self, source: Values, target: Values) -> Values:
        return np.asarray((self.gather_src(source) * self.gather_dst(target)).sum(-1))

    @np.errstate(all="ignore")
    def edge_softmax(self, scores: Values) -> Values:
        out = np.zeros(scores.shape)
        for target in np.unique(self.target[self.live]):
            own = scores[self.target == target].astype(np.float64)
            weights = np.exp(own - own.max(0))
            hopeless = (own == -np.inf).all(0)
            out[self.target == target] = np.where(hopeless, 0, weights / weights.sum(0))
        return out

    def with_loops(self) -> "Edges":
        """Stored self-loops become padding, and one loop for each target follows the edges."""
        nodes = np.arange(self.num_targets)
        loops = np.tile(np.where(nodes < self.num_sources, nodes, -1), (2, 1))
        others = np.where(self.source == self.target, -1, self.edge_index)
        return Edges(np.concatenate([others, loops], 1), self.num_sources, self.num_targets)

    @np.errstate(all="ignore")
    def attention(self, scores: Values, messages: Values) -> Values:
        return self.aggregate(self.edge_softmax(scores)[..., None] * messages)


def dense(index: Values, values: Values, shape: tuple[int, int]) -> Values:
    matrix, live = np.zeros(shape), (index >= 0).all(0)
    np.add.at(matrix, tuple(index[:, live]), values[live])
    return matrix


def squared_distances(y: Values, x: Values) -> Values:
    return np.asarray(((y[:, None].astype(np.float64) - x) ** 2).sum(-1))


def farthest(x: Values, count: int, first: int = 0) -> list[int]:
    distances, taken = squared_distances(x, x), [first]
    while len(taken) < count:
        nearest = distances[taken].min(0)
        nearest[taken] = -1
        taken.append(int(nearest.argmax()))
    return taken[:count]


def greedy_matching(edges: Edges, weight: Values, count: int) -> Values:
    """Each node's cluster, with ties broken as `xgnn.core.primitives.Match` says."""
    ends = np.stack([edges.source, edges.target])[:, edges.live].astype(np.int64)
    salts, cluster = np.sort(ends * 0x61C88647 % 2**31, 0), np.full(count, -1)
    for a, b in ends.T[np.lexsort((*salts, weight[edges.live]))[::-1]]:
        if a != b and cluster[a] == cluster[b] == -1:
            cluster[[a, b]] = min(a, b)
    return np.where(cluster < 0, np.arange(count), cluster)


def slope(
    function: Callable[..., Values], points: list[Values], directions: list[Values]
) -> Values:
    """The directional derivative, by central differences."""
    step = 1e-6

    def at(distance: float) -> Values:
        return function(*[x + distance * d for x, d in zip(points, directions, strict=True)])

    with np.errstate(invalid="ignore"):
        after, before = at(step), at(-step)
        return np.where(after == before, 0, (after - before) / (2 * step))
