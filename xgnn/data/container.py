"""The record that every loader returns."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray


# A generated __eq__ would ask for the truth value of an array, and raise.
@dataclass(kw_only=True, eq=False, repr=False)
class Data:
    """One graph with node features, labels and a split, under PyG's field names.

    Attributes:
        x: Node features, `[N, F]`.
        edge_index: `[2, E]`; row 0 sends and row 1 receives.
        y: Each node's class, `[N]`.
        train_mask: `[N]`, true for the training nodes.
        val_mask: `[N]`, true for the validation nodes.
        test_mask: `[N]`, true for the test nodes.
    """

    x: NDArray[np.float32]
    edge_index: NDArray[np.int64]
    y: NDArray[np.int64]
    train_mask: NDArray[np.bool_]
    val_mask: NDArray[np.bool_]
    test_mask: NDArray[np.bool_]

    @property
    def num_nodes(self) -> int:
        """The number of nodes, isolated ones included."""
        return len(self.x)

    @property
    def num_edges(self) -> int:
        """The number of directed edges: an undirected edge counts twice."""
        return int(self.edge_index.shape[1])

    @property
    def num_features(self) -> int:
        """The width of `x`."""
        return int(self.x.shape[1])

    @property
    def num_classes(self) -> int:
        """One more than the largest label."""
        return int(self.y.max()) + 1 if len(self.y) else 0

    def __repr__(self) -> str:
        shapes = (f"{f.name}={list(np.shape(getattr(self, f.name)))}" for f in fields(self))
        return f"{type(self).__name__}({', '.join(shapes)})"
