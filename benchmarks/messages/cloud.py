"""The inputs: random points, each joined to its nearest neighbours, with random features."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import spatial

from benchmarks.messages.works import WIDTH, Work


class Cloud(NamedTuple):
    pos: NDArray[np.float32]  # [points, 3]
    edge_index: NDArray[np.int64]  # [2, edges], in the targets' order, as `knn_graph` gives it

    @classmethod
    def random(cls, points: int, neighbours: int) -> "Cloud":
        """With one point for each unit of volume, so that distances are alike at every size."""
        pos = np.random.default_rng(0).random((points, 3), np.float32) * points ** (1 / 3)
        source = spatial.KDTree(pos).query(pos, neighbours + 1)[1][:, 1:]
        return cls(pos, np.stack([source.ravel(), np.arange(points).repeat(neighbours)]))

    @property
    def num_edges(self) -> int:
        return self.edge_index.shape[1]

    def degree_histogram(self) -> NDArray[np.int64]:
        return np.bincount(np.bincount(self.edge_index[1]))

    def features(self, work: Work) -> dict[str, NDArray[np.float32]]:
        """The layer's float arguments, in their order."""
        rng = np.random.default_rng(1)
        features = {"x": rng.standard_normal((len(self.pos), WIDTH), np.float32)}
        if work.third == "edge_attr":
            features["edge_attr"] = rng.standard_normal((self.num_edges, WIDTH), np.float32)
        elif work.third == "pos":
            features["pos"] = self.pos
        return features

    def edge_gradient_bytes(self, work: Work) -> int:
        return 4 * WIDTH * self.num_edges * ("edge_attr" in work.differentiated)
