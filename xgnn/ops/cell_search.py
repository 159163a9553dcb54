"""Runs a cell list, within its capacity, and turns its faults into errors."""

from xgnn.core.arrays import Array, Size
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import CellLists, CellRows
from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.core.primitives.cell_list import FAULTS
from xgnn.core.primitives.spoiled import voided
from xgnn.ops.capacity import Room, overflows, room_for_rows


def listed(xp: Namespace, search: CellRows, capacity: Size | None) -> tuple[Array, Array, Room]:
    """`edge_index`, the shifts, and how they fared."""
    rowptr, report = xp.run(search)
    *faults, length = report.tolist() if xp.can_read(report) else (1, 0)
    flag, room = None, Room()
    if capacity is not None or any(faults) or length > MAX_SIZE:
        for kind, subject in enumerate(FAULTS if any(faults) else ()):
            if search.cell is not None or subject in ("points", "missing cells"):
                found = overflows(xp, report[kind : kind + 1], 0, subject)
                flag = found if flag is None else flag | found
        rowptr, length, room = room_for_rows(xp, rowptr, capacity)
    wide = "64" in str(xp.default_int())
    lists = CellLists(**search.by_name(), rowptr=rowptr, wanted=xp.rows(rowptr, length), wide=wide)
    edge_index, shifts = xp.run(lists)
    return voided(xp, flag, room.guarded(xp, edge_index)), shifts, room
