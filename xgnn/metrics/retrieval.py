"""Finds each user's best items by inner product, a block of users at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xgnn.core.arrays import Array
from xgnn.core.options import check_count
from xgnn.metrics.pairs import read_pairs
from xgnn.ops.frameworks import converted, namespace, to_numpy

_MOST_SCORES = 1 << 22  # in one block, unless a single user has more


class KNNOutput(NamedTuple):
    """The result of `MIPSKNNIndex.search`, with each user's best item first.

    Attributes:
        score: The inner products, `[users, k]`.
        index: The items, `[users, k]`.
    """

    score: Array
    index: Array  # type: ignore[assignment]  # it hides tuple.index


def _embeddings(value: object, width: int | None) -> NDArray[np.floating]:
    rows = np.asarray(to_numpy(value))
    if rows.ndim != 2 or width not in (None, rows.shape[1]):
        raise ValueError(f"emb has shape {list(rows.shape)}; expected [rows, {width or 'width'}]")
    rows = rows.astype(np.float64 if rows.dtype == np.float64 else np.float32)
    if not np.isfinite(rows).all():
        raise ValueError("emb has values that are not finite")
    return rows


def _best(scores: NDArray[Any], k: int) -> NDArray[np.intp]:
    """The columns of each row's k largest. Ties go to the lower one."""
    least = np.partition(scores, -k, 1)[:, -k, None]
    rows, columns = np.nonzero(scores >= least)
    order = np.lexsort((-scores[rows, columns], rows))
    firsts = rows.searchsorted(np.arange(len(scores)))
    return np.asarray(columns[order[firsts[:, None] + np.arange(k)]])


class MIPSKNNIndex:
    """An exact search for the items whose embeddings have the largest inner product with a user's.

    Args:
        emb: The embeddings of the items, `[items, width]`. `add` appends more.
    """

    def __init__(self, emb: Array | None = None) -> None:
        self._items: NDArray[np.floating] | None = None
        if emb is not None:
            self.add(emb)

    def add(self, emb: Array) -> None:
        """Appends a copy of the embeddings `[items, width]`, numbered after the earlier items."""
        rows = _embeddings(emb, None if self._items is None else self._items.shape[1])
        self._items = rows if self._items is None else np.vstack([self._items, rows])

    def search(self, emb: Array, k: int, exclude_links: object = None) -> KNNOutput:
        """Finds the `k` best items for each user.

        Returns a [`metrics.KNNOutput`][xgnn.metrics.KNNOutput] in the framework of `emb`. Ties go
        to the lower item. If a user has fewer than `k` items left, the list ends in the item -1
        with the score `-inf`.

        Args:
            emb: The embeddings of the users, `[users, width]`.
            k: The number of items for each user.
            exclude_links: Pairs that must not be returned, such as the training links, as integers
                `[2, pairs]`. Row 0 holds a row number of `emb`, and row 1 holds an item.
        """
        check_count("k", k, 1)
        if self._items is None or not len(self._items):
            raise ValueError("the index has no items; pass their embeddings, or call add")
        users, count = _embeddings(emb, self._items.shape[1]), len(self._items)
        given = np.zeros((2, 0), int) if exclude_links is None else exclude_links
        barred = read_pairs("exclude_links", given, len(users), count)
        barred = barred[:, (barred >= 0).all(0)]
        barred = barred[:, np.argsort(barred[0], kind="stable")]
        best = np.full((len(users), k), -np.inf, np.result_type(users, self._items))
        items, block = np.full(best.shape, -1), max(_MOST_SCORES // count, 1)
        for start in range(0, len(users), block):
            scores = users[start : start + block] @ self._items.T
            rows, columns = barred[:, slice(*barred[0].searchsorted([start, start + block]))]
            scores[rows - start, columns] = -np.inf
            items[start : start + block, :count] = found = _best(scores, min(k, count))
            best[start : start + block, :count] = np.take_along_axis(scores, found, 1)
        items[best == -np.inf] = -1
        xp, like = namespace(emb=emb, numpy_is_enough=True)
        return KNNOutput(converted(xp, "score", best, like), converted(xp, "index", items, like))
