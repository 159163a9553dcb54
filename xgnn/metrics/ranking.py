"""Scores each user's k best items against the items that were in fact linked."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from xgnn.core.options import check_count
from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.metrics.pairs import read_index, read_pairs
from xgnn.ops.frameworks import to_numpy

Floats = NDArray[np.float64]


class _Lists(NamedTuple):
    """The users who have a true item, numbered from 0."""

    gains: Floats  # [users, k], the weight of each listed item that is true, and otherwise 0
    users: NDArray[np.intp]  # of each true pair, ascending
    weights: Floats  # of each true pair

    @property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.users)


class LinkPredMetric:
    """The base of the ranking metrics, which score each user's `k` best items.

    Call `update` for each batch of users, and then `compute` for the mean score. The mean is over
    the users who have at least one true item. An item counts once, however often it is listed or
    linked, and -1 is padding.

    Args:
        k: The number of listed items that count for each user.
    """

    weighted = False

    def __init__(self, k: int) -> None:
        check_count("k", k, 1)
        self.k = int(k)
        self.reset()

    def reset(self) -> None:
        """Forgets all batches that were added so far."""
        self._sum, self._users = np.float64(0), 0

    def to(self, device: object) -> Self:
        """Returns the metric unchanged. PyG's programs call it, but there is nothing to move."""
        return self

    def _scores(self, lists: _Lists) -> Floats:
        raise NotImplementedError

    def update(
        self, pred_index_mat: object, edge_label_index: object, edge_label_weight: object = None
    ) -> None:
        """Adds a batch of users.

        Args:
            pred_index_mat: The predicted items of each user, best first, as integers `[users, k]`.
                Further columns are ignored, and missing columns count as wrong.
            edge_label_index: The true links, as integers `[2, pairs]`. Row 0 holds a row number of
                `pred_index_mat`, and row 1 holds an item.
            edge_label_weight: For a weighted metric, the relevance of each link, `[pairs]`. A link
                that repeats has its largest weight. A link with no weight above 0 does not count.
        """
        listed = read_index("pred_index_mat", pred_index_mat)
        if listed.ndim != 2:
            raise ValueError(f"pred_index_mat has shape {list(listed.shape)}; expected [users, k]")
        pairs = read_pairs("edge_label_index", edge_label_index, len(listed))
        weights = np.ones(pairs.shape[1])
        if self.weighted:
            weights = np.asarray(to_numpy(edge_label_weight), np.float64)
            if weights.shape != pairs.shape[1:] or not np.isfinite(weights).all():
                raise ValueError("a weighted metric needs a finite edge_label_weight for each pair")
        order = np.argsort(-weights, kind="stable")
        order = order[((pairs >= 0).all(0) & (weights > 0))[order]]
        keys, firsts = np.unique(pairs[0, order] * MAX_SIZE + pairs[1, order], return_index=True)
        if not len(keys):
            return
        rows, users = np.unique(keys // MAX_SIZE, return_inverse=True)
        listed, weights = listed[rows, : self.k], weights[order[firsts]]
        asked = np.where(listed < 0, -1, rows[:, None] * MAX_SIZE + listed).ravel()
        _, found, places = np.intersect1d(keys, asked, return_indices=True)  # the first of repeats
        gains = np.zeros(listed.size)
        gains[places] = weights[found]
        self._sum += self._scores(_Lists(gains.reshape(listed.shape), users, weights)).sum()
        self._users += len(rows)

    def compute(self) -> float:
        """Returns the mean score over all batches so far, or 0 if no user had a true item."""
        return self._sum / max(self._users, 1)

    def __call__(
        self, pred_index_mat: object, edge_label_index: object, edge_label_weight: object = None
    ) -> float:
        """Adds a batch as `update` does, and returns the mean score of this batch alone."""
        total, users = self._sum, self._users
        self.reset()
        try:
            self.update(pred_index_mat, edge_label_index, edge_label_weight)
            return self.compute()
        finally:
            self._sum, self._users = self._sum + total, self._users + users

    def __repr__(self) -> str:
        return f"{type(self).__name__}(k={self.k}{', weighted=True' * self.weighted})"


class LinkPredPrecision(LinkPredMetric):
    """Precision at `k`: the share of a user's `k` listed items that are true.

    Args:
        k: The number of listed items that count for each user.
    """

    def _scores(self, lists: _Lists) -> Floats:
        return np.asarray(lists.gains.sum(1) / self.k)


class LinkPredRecall(LinkPredMetric):
    """Recall at `k`: the share of a user's true items that are among the `k` listed items.

    Args:
        k: The number of listed items that count for each user.
        weighted: Whether each true item counts with its `edge_label_weight`.
    """

    def __init__(self, k: int, weighted: bool = False) -> None:
        super().__init__(k)
        self.weighted = weighted

    def _scores(self, lists: _Lists) -> Floats:
        return np.asarray(lists.gains.sum(1) / np.bincount(lists.users, lists.weights))


class LinkPredMAP(LinkPredMetric):
    r"""Mean average precision at `k`.

    $$
    \mathrm{AP} = \frac{1}{\min(k, n)} \sum_{r=1}^{k} h_r \, P_r
    $$

    where the user has $n$ true items, $h_r$ is 1 if the item at rank $r$ is true and otherwise 0,
    and $P_r$ is the precision of the first $r$ items.

    Args:
        k: The number of listed items that count for each user.
    """

    def _scores(self, lists: _Lists) -> Floats:
        precisions = lists.gains.cumsum(1) / np.arange(1, lists.gains.shape[1] + 1)
        return np.asarray((precisions * lists.gains).sum(1) / lists.counts.clip(max=self.k))


class LinkPredNDCG(LinkPredMetric):
    r"""Normalised discounted cumulative gain at `k`.

    Järvelin and Kekäläinen 2002, "Cumulated Gain-Based Evaluation of IR Techniques".

    $$
    \mathrm{DCG} = \sum_{r=1}^{k} \frac{g_r}{\log_2(1 + r)}
    $$

    where the gain $g_r$ is 1 if the item at rank $r$ is true, and otherwise 0. A user's score is
    this sum divided by the sum for the best possible list.

    Args:
        k: The number of listed items that count for each user.
        weighted: Whether the gain of a true item is its `edge_label_weight`.
    """

    def __init__(self, k: int, weighted: bool = False) -> None:
        super().__init__(k)
        self.weighted = weighted

    def _scores(self, lists: _Lists) -> Floats:
        found = lists.gains @ (1 / np.log2(np.arange(lists.gains.shape[1]) + 2))
        best_first = lists.weights[np.lexsort((-lists.weights, lists.users))]
        ranks = np.arange(len(lists.users)) - lists.users.searchsorted(lists.users)
        best = np.bincount(lists.users, best_first / np.log2(ranks + 2) * (ranks < self.k))
        return np.asarray(found / best)
