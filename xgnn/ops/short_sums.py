"""Sums a few rows by an index with torch's own operator, and no sort.

On a CPU, each call of a kernel costs more in Python than this takes in all. It adds a group's rows
in their order, as the kernels do, so a result has the same bits either way.
"""

from typing import Any, NamedTuple

from xgnn import messages
from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import lift
from xgnn.ops.frameworks import is_usual, torch_namespace

MOST_ROWS = 1024  # kChunk in xgnn/kernels/cpu/device.h: the kernels cut a longer row into pieces


def is_short(index: Any) -> bool:
    """Whether the last axis of these integers is short, and eager torch has them on the CPU."""
    if not is_usual(index) or not index.ndim or index.shape[-1] > MOST_ROWS:
        return False
    from xgnn.torch_bridge.internals import may_be_replayed

    return messages.is_idle() and torch_namespace().raises_at_once(index) and not may_be_replayed()


class ShortGroups(NamedTuple):
    """Each row's group, which is never padding, and the number of groups."""

    of_row: Any
    size: Size

    def reduced(self, x: Any, reduce: str) -> Array:
        """The "sum" or the "mean" of each group."""
        total: Array = x.new_zeros((self.size, *x.shape[1:])).index_add_(0, self.of_row, x)
        if reduce == "sum":
            return total
        counts = self.of_row.bincount(minlength=self.size).clamp_(min=1)
        mean: Array = total / lift(counts, total.ndim)
        return mean


def short_groups(
    x: Any, index: Any, size: Size | None, *, is_table: bool = False
) -> ShortGroups | None:
    """The groups of the rows of `x`, if they are few. Padding or a mistake gives None.

    If `x` `is_table`, it has a row for each group instead.
    """
    if not is_short(index) or not is_usual(x) or index.ndim != 1:
        return None
    if not is_table and index.shape != x.shape[:1]:
        return None
    xp = torch_namespace()
    if xp.dtype_name(index) != "int64" or xp.dtype_name(x) not in ("float32", "float64"):
        return None
    least, most = map(int, index.aminmax())
    count = most + 1 if size is None else size
    is_fit = type(count) is int and 0 <= least <= most < count and xp.is_on_cpu(x)
    is_fit = is_fit and (is_table or count <= MOST_ROWS)
    # A copy, since the caller may reuse the index before the backward pass.
    return ShortGroups(index.clone(), count) if is_fit else None


def short_ends(graph: object) -> tuple[Any, Any] | None:
    """The sources and the targets of a `Graph`, if its edges are few and none is padding."""
    if not isinstance(graph, Graph) or not is_short(index := graph.by_target.index):
        return None
    xp, source = torch_namespace(), graph.by_source.index

    def ends() -> tuple[Any, Any] | None:
        is_real = source is not None and int(index.min()) >= 0
        return (xp.cast(source, "int64"), xp.cast(index, "int64")) if is_real else None

    return xp.remembered([index, source], "short ends", ends)
