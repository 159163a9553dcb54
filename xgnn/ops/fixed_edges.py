"""The edges that a layer is made with, for one that samples from them, as `Node2Vec` does."""

from typing import Self

import numpy as np

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.options import check_count
from xgnn.ops.checks import check_range
from xgnn.ops.dense import LiveRandom
from xgnn.ops.frameworks import converted, namespace, to_numpy
from xgnn.ops.walks import draw_walks


class FixedEdges:
    """A NumPy copy of an `edge_index`, which a spec can hold as an option, as `Node2Vec` does.

    Two copies are equal if their values are. Checkpoints do not store the edges.

    Args:
        edge_index: Integers `[2, edges]` of NumPy, torch or JAX, or a `Graph`. -1 marks padding.
        num_nodes: The number of nodes. By default it is the largest index plus 1, or the number
            that the `Graph` has.
    """

    def __init__(self, edge_index: Array | Graph, num_nodes: int | None = None) -> None:
        if isinstance(edge_index, Graph) and num_nodes is None:
            num_nodes = max(edge_index.num_sources, edge_index.num_targets)
        ends = np.asarray(to_numpy(edge_index))
        if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
            raise ValueError(
                f"edge_index has shape {list(ends.shape)} and dtype {ends.dtype}; expected "
                "integers [2, edges]"
            )
        ends = ends.astype(np.int64)
        num_nodes = int(ends.max(initial=-1)) + 1 if num_nodes is None else num_nodes
        check_count("num_nodes", num_nodes, 1)
        check_range("edge_index", ends, num_nodes)
        self.num_nodes, self._ends = int(num_nodes), ends
        self._by_framework: dict[Namespace, tuple[Array, Array]] = {}

    def __repr__(self) -> str:
        return f"FixedEdges({self._ends.shape[1]} edges among {self.num_nodes} nodes)"

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, FixedEdges) and self.num_nodes == other.num_nodes
        return is_alike and np.array_equal(self._ends, vars(other)["_ends"])

    def __hash__(self) -> int:
        return hash((self.num_nodes, self._ends.shape))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return FixedEdges, (self._ends, self.num_nodes)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def walks(self, start: Array, steps: int, p: float, q: float, random: LiveRandom) -> Array:
        """Draws a random walk from each node in `start`, and returns `[starts, steps + 1]`.

        `p` and `q` are as in [`random_walk`][xgnn.ops.random_walk], and `random` is a layer's
        `Random` part.
        """
        xp, _ = namespace(start=start)
        # The same two arrays each time, so that they are sorted only once.
        row, col = self._by_framework.get(xp) or [
            converted(xp, "edges", x, None) for x in self._ends
        ]
        if xp.can_read(row):
            self._by_framework[xp] = row, col
        return draw_walks(row, col, start, steps, p, q, self.num_nodes, random, may_change=False)[0]
