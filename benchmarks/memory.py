"""Host memory, as Linux reports it. Elsewhere the figures are None."""

import ctypes
import gc
from contextlib import suppress
from pathlib import Path

import numpy as np

_LIBC = ctypes.CDLL(None)


def _field(path: str, name: str) -> int | None:
    with suppress(OSError):
        for line in Path(path).read_text().splitlines():
            if line.startswith(f"{name}:"):
                return int(line.split()[1]) * 1024
    return None


def resident(pid: int | str = "self") -> int | None:
    return _field(f"/proc/{pid}/status", "VmRSS")


def total() -> int | None:
    return _field("/proc/meminfo", "MemTotal")


def available() -> int | None:
    """What a new process could take, within the container's limit if there is one."""
    free = _field("/proc/meminfo", "MemAvailable")
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # no such controller, or "max"
            limit = int(Path(path).read_text()) - (resident() or 0)
            free = limit if free is None else min(free, limit)
    return free


def settle_allocator() -> None:
    """Raises glibc's moving mmap threshold to its cap of 32 MiB, as any long run does.

    Otherwise whether an output costs page faults would depend on which cells ran before.
    """
    np.empty(2**25 - 2**16, np.uint8)


def reset_peak() -> int | None:
    """Returns freed memory to the system and restarts the peak. Gives the resident bytes."""
    gc.collect()
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return resident()


def peak_above(baseline: int | None) -> int | None:
    peak = _field("/proc/self/status", "VmHWM")
    return None if peak is None or baseline is None else max(peak - baseline, 0)
