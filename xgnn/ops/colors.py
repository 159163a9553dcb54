"""One round of colour refinement, by exact comparison on the host."""

import itertools
from collections.abc import Hashable, MutableMapping

import numpy as np

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.ops.checks import check_rows, prepared
from xgnn.ops.frameworks import fx_leaf, to_numpy


def _colors_of(x: np.ndarray, is_real: np.ndarray) -> np.ndarray:
    if x.ndim == 1 and x.dtype.kind in "iub":
        return x.astype(np.int64)
    if x.ndim != 2:
        raise ValueError(
            f"x has shape {list(x.shape)} and dtype {x.dtype}; expected integers [nodes], or "
            "one-hot rows [nodes, colours]"
        )
    is_bad = is_real & (((x == 1).sum(1) != 1) | ((x != 0).sum(1) != 1))
    if is_bad.any():
        raise ValueError(
            f"row {is_bad.argmax()} of x is not one-hot; expected a single 1 among zeros. Mark "
            "padded nodes with -1 in batch, and for other features use WLConvContinuous"
        )
    return np.asarray((x == 1) @ np.arange(x.shape[1]), np.int64)


@fx_leaf
def refine_colors(
    graph: Graph, x: Array, known: MutableMapping[Hashable, int], batch: Array | None = None
) -> Array:
    """Runs one round of Weisfeiler-Leman colour refinement.

    Two nodes get the same new colour exactly if they have the same colour, and their sources have
    the same multiset of colours. Returns the new colours as integers `[nodes]`. It reads the
    colours in Python, so it cannot be traced.

    Args:
        graph: The edges, among one set of nodes.
        x: The colours, as integers `[nodes]` or as one-hot rows `[nodes, colours]`.
        known: The new colour of each combination seen so far. The call adds any new combinations,
            numbered in the order of the nodes. A key holds the whole combination, so keys never
            collide.
        batch: Integers `[nodes]` with -1 for each padded node. Such a node gets the colour -1, and
            adds nothing to `known`.
    """
    xp, graph, x, batch = prepared(graph, x=x, batch=batch)
    check_rows(xp, "x", x, graph, "sources")
    check_rows(xp, "x", x, graph, "targets")
    arrays = x, graph.by_source.index, graph.by_target.index
    if not all([xp.can_read(array) for array in (*arrays, batch) if array is not None]):  # noqa: C419
        raise TypeError(
            "colour refinement cannot be traced: it numbers new colours in a Python dict that "
            "outlives the call. Call WLConv eagerly, and pass its colours to the traced function"
        )
    values, source, target = map(to_numpy, arrays)
    is_real = np.ones(len(values), bool)
    if batch is not None:
        check_rows(xp, "batch", batch, graph, "targets")
        is_real = to_numpy(batch) >= 0
    colors, is_edge = _colors_of(values, is_real), target >= 0
    owner, sent = target[is_edge], colors[source[is_edge]]

    # Each node's run of numbers: its own colour, and then those of its sources in ascending order.
    counts = np.bincount(owner, minlength=len(colors))
    ends = np.cumsum(counts)
    runs = np.insert(sent[np.lexsort((sent, owner))], ends - counts, colors).astype("<i8").tobytes()
    bounds = itertools.pairwise([0, *(8 * np.cumsum(counts + 1)).tolist()])
    numbers = [
        known.setdefault(runs[start:end], len(known)) if real else -1
        for (start, end), real in zip(bounds, is_real.tolist(), strict=True)
    ]
    return xp.asarray(np.array(numbers, np.int64), x)
