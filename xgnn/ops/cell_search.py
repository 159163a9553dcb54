"""Runs a cell list, within its capacity, and turns its faults into errors."""

from xgnn.core.arrays import Array, Size
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import CellLists, CellRows
from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.core.primitives.cell_list import FAULTS
from xgnn.core.primitives.spoiled import voided
from xgnn.ops.capacity import Room, overflows, room_for_rows


def _refused(xp: Namespace, search: CellRows, report: Array) -> Array:
    """Raises for the report's first fault. Where nothing can raise, returns a flag."""
    possible = FAULTS if search.cell is not None else ("points", "missing cells")
    flags = [overflows(xp, report[FAULTS.index(name), None], 0, name) for name in possible]
    found: Array = xp.stack(flags, 0).any()
    return found


def listed(xp: Namespace, search: CellRows, capacity: Size | None) -> tuple[Array, Array, Room]:
    """Returns `edge_index`, the shifts, and their `Room`."""
    rowptr, report = xp.run(search)
    counts = report.tolist() if xp.can_read(report) else None
    is_sound = counts is not None and not any(counts[:-1])
    flag = None if is_sound else _refused(xp, search, report)
    if counts is not None and is_sound and capacity is None and counts[-1] <= MAX_SIZE:
        length, room = counts[-1], Room()  # the usual eager call needs no more kernels
    else:
        rowptr, length, room = room_for_rows(xp, rowptr, capacity)
    wide = "64" in str(xp.default_int())
    lists = CellLists(**search.by_name(), rowptr=rowptr, wanted=xp.rows(rowptr, length), wide=wide)
    edge_index, shifts = xp.run(lists)
    return voided(xp, flag, room.guarded(xp, edge_index)), shifts, room
