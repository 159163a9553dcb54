"""Sorts one type of edges into the rows that the native sampler reads."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xgnn.core.options import check_count
from xgnn.core.pair_keys import Integers as Integers
from xgnn.core.primitives import Group
from xgnn.data._sampler import Rows
from xgnn.files.machine import core_count
from xgnn.ops.checks import as_index
from xgnn.ops.frameworks import numpy_namespace

Floats = NDArray[np.float64]
_MOST_THREADS = 8  # by default


class SortedEdges(NamedTuple):
    rows: Rows
    degrees: NDArray[np.int32]


def by_target(
    index: NDArray[np.integer],
    sizes: tuple[int, int],
    times: Integers | None = None,
    weights: Floats | None = None,
    *,
    by_source: bool = False,
) -> SortedEdges:
    """Sorts edges into a row for each target, in the order of `times` or, if asked, of sources.

    An edge whose weight is 0 is left out, as a padded edge is.
    """
    xp: Any = numpy_namespace()  # whose arrays are NumPy's
    source, target = as_index(xp, "edge_index", index, index, ndim=2)
    if weights is not None:
        target = np.where(weights > 0, target, -1)
    rank = source if by_source else times
    order = None if rank is None else np.argsort(rank, kind="stable").astype(np.int32)
    if order is not None:
        source, target = source[order], target[order]
    sources, targets = (xp.rows(None, size) for size in sizes)
    _, rowptr, col, perm = xp.run(Group(target, targets, source, sources, False))
    perm = perm if order is None else order[perm]
    times, weights = (
        None if times is None else times[perm],
        None if weights is None else weights[perm],
    )
    return SortedEdges(Rows(rowptr, col, perm, sizes[0], times, weights), np.diff(rowptr))


def thread_count(given: int | None) -> int:
    if given is not None:
        check_count("num_threads", given, 1)
        return given
    return min(core_count(), _MOST_THREADS)
