"""What a `Data` can say about its edges, which it reads on the host."""

from typing import Any

import numpy as np

from xgnn.core.pair_keys import Integers, is_symmetric
from xgnn.core.record.values import integers


def _real(edge_index: object) -> Integers:
    index = integers([[], []] if edge_index is None else edge_index)
    return index[:, (index >= 0).all(0)]


def _edges(data: Any) -> Integers:
    """The real edges. The nodes of several types are numbered one type after another."""
    if not isinstance(data.edge_index, dict):
        return _real(data.edge_index)
    counts = data.num_nodes_dict
    firsts = dict(zip(counts, np.cumsum([0, *counts.values()]), strict=False))
    parts = [_real(x) + [[firsts[end]] for end in key[::2]] for key, x in data.edge_index.items()]
    return np.hstack([_real(None), *parts])


def _count(data: Any) -> int:
    is_typed = isinstance(data.edge_index, dict)
    return int(sum(data.num_nodes_dict.values()) if is_typed else data.num_nodes)


class Structure:
    __slots__ = ()

    def is_undirected(self) -> bool:
        """Whether each edge has its reverse. Features are not compared."""
        return is_symmetric(_edges(self))

    def is_directed(self) -> bool:
        """Whether some edge lacks its reverse."""
        return not self.is_undirected()

    def has_self_loops(self) -> bool:
        """Whether some edge ends where it starts."""
        return bool(np.equal(*_edges(self)).any())

    def has_isolated_nodes(self) -> bool:
        """Whether some node has no edge to or from another."""
        index = _edges(self)
        return len(np.unique(index[:, index[0] != index[1]])) < _count(self)
