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
