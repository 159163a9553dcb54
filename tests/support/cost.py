"""What some work on the emulator would cost a card. tools/emulator/cost.h defines the steps."""

import ctypes
from typing import NamedTuple

from support import emulation


class EmulatorCost(ctypes.Structure):
    _fields_ = tuple((n, ctypes.c_int64) for n in ("launches", "chain", "warp_steps", "busy_lanes"))


class Cost(NamedTuple):
    launches: int
    chain: int
    warp_steps: int
    idle: float  # the share of lanes
    scratch_given: int
    scratch_used: int  # up to the last byte that was written


def of(work):
    library = emulation.library
    library.emulator_take_cost.restype = EmulatorCost
    given, used = (
        ctypes.c_size_t.in_dll(library, f"emulated_scratch_{name}") for name in ("given", "used")
    )
    given.value = used.value = 0
    library.emulator_take_cost()
    work()
    taken = library.emulator_take_cost()
    idle = 1 - taken.busy_lanes / max(32 * taken.warp_steps, 1)
    return Cost(taken.launches, taken.chain, taken.warp_steps, idle, given.value, used.value)
