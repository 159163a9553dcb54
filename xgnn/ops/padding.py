"""Keeps padded rows out of the gradients of functions that know nothing of padding.

A padded row's cotangent is 0. That is no help where a function is not finite on the row, as with
the 0 / 0 of an edge that has no length: 0 * NaN reaches the gradient of every weight on its way.
"""

import threading
from typing import cast

from xgnn import messages
from xgnn.core.arrays import Array, ArrayT
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, lift
from xgnn.ops.build import from_offsets
from xgnn.ops.checks import check_rows, prepared
from xgnn.ops.frameworks import fx_leaf, namespace
from xgnn.ops.messages import merge_values
from xgnn.ops.reductions import with_padding

# A tracer may set `function` here, which then gets the calls of `with_stand_ins` whole.
traced_stand_ins = threading.local()


@fx_leaf
def fill_padding(graph: Graph, x: ArrayT, value: float) -> ArrayT:
    """Puts `value` in the rows of `x` that belong to padded edges. `x` is `[edges, ...]`.

    [`gather_src`][xgnn.ops.gather_src] and [`gather_dst`][xgnn.ops.gather_dst] give a padded edge
    zeros. Fill those rows before a step that is not finite at 0, or its NaN reaches the gradients
    of the weights:

    ```python
    direction = vectors / ops.fill_padding(graph, length, 1.0)[:, None]
    ```
    """
    xp, graph, x = prepared(graph, x=x)
    check_rows(xp, "x", x, graph, "edges")
    return with_padding(xp, graph, x, value)


def may_be_padded(xp: Namespace, index: Array) -> bool:
    """False only if no entry is -1. Eagerly, finding out waits for a GPU once for each index."""
    return xp.checked_once(
        [index], "is padded", lambda: not xp.can_read(found := index == -1) or bool(found.any())
    )


def real_rows(index: Array | Graph) -> Array | None:
    """Finds the rows that are not padding, so that code which knows no -1 can get only those.

    `index` is integers `[rows]` with -1 for padding, or a `Graph`, whose rows are its edges.
    Returns the positions of the real rows. It returns None if no row is padding, and also in a
    trace, where the number of rows cannot depend on values.
    """
    index = index.by_target.index if isinstance(index, Graph) else index
    xp, _ = namespace(index=index)
    if not xp.can_read(index) or not may_be_padded(xp, index):
        return None
    is_real = index != -1
    return xp.nonzero(is_real) if xp.can_read(is_real) else None


def _last_real(xp: Namespace, is_padded: Array) -> tuple[Graph, Array]:
    """A grouping whose one group holds the last real row, and whether there is such a row."""
    count, zero = is_padded.shape[0], xp.full(is_padded, (1,), 0, "int32")
    ends = xp.where(is_padded, 0, xp.arange(is_padded, count) + 1)
    end = xp.amax(xp.concatenate([ends, zero]), 0)
    offsets = xp.stack([xp.where(end > 0, end - 1, 0), end], 0)
    return from_offsets(xp, offsets, count, derived=True), end > 0


@fx_leaf
def with_stand_ins(x: ArrayT, index: Array | Graph, spare: float = 0.5) -> ArrayT:
    """Replaces each padded row of `x` by a copy of one real row.

    A function that is finite on the real rows is then finite on all rows, so padding cannot put NaN
    into its gradients. No gradient flows through the copies.

    Args:
        x: The rows, `[rows, ...]`.
        index: Integers `[rows]` with -1 for padding, or a `Graph`, whose rows are its edges.
        spare: The value of all rows if none of them is real.
    """
    index = index.by_target.index if isinstance(index, Graph) else index
    xp, like = namespace(x=x, index=index)
    index = xp.asarray(index, like)
    if (whole := getattr(traced_stand_ins, "function", None)) is not None:
        return cast(ArrayT, whole(x, index, spare))
    is_padded = index == -1
    if xp.raises_at_once(is_padded) and not is_padded.any():  # where looking waits for no device
        return x

    def filled(x: Array) -> Array:
        last, exists = xp.remembered([index], "last real row", lambda: _last_real(xp, is_padded))
        row = merge_values(xp, last, "x", xp.stop_gradient(x))
        row = xp.where(exists, row, xp.full(row, (), spare, x.dtype))
        return xp.where(lift(is_padded, x.ndim), row, x)

    return cast(ArrayT, messages.padded(index, x, filled, repeats=True))
