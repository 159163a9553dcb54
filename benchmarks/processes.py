"""Starts the measuring processes, all alike, and stops one that outgrows memory or time."""

import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from benchmarks import memory
from benchmarks.contenders import Contender
from benchmarks.records import Cell, Settings
from benchmarks.works import Case

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "benchmarks"
DATA = Path(os.environ.get("XGNN_DATA", ROOT.parent / "shared" / "data"))
_POLL_SECONDS = 0.05  # page faults cannot fill the margin above the memory limit in this time


def cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def _environment(settings: Settings) -> dict[str, str]:
    threads = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PJRT_NPROC")
    return {
        "TORCHINDUCTOR_CACHE_DIR": str(settings.cache / "inductor"),
        **os.environ,
        **dict.fromkeys(threads, str(settings.threads)),
        "XGNN_CPU_LEVEL": settings.level,
        "DGLBACKEND": "pytorch",
        "JAX_PLATFORMS": "cuda,cpu" if settings.device == "cuda" else "cpu",
        "JAX_ENABLE_X64": "0",
        "JAX_DEFAULT_MATMUL_PRECISION": "highest",  # float32 on a GPU too, as in torch
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool would still be starting during the samples
    }


@contextmanager
def _started(
    module: str, argument: str, settings: Settings, log: IO[str]
) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(
        [sys.executable, "-m", f"benchmarks.{module}", argument],
        cwd=ROOT,
        env=_environment(settings),
        stdout=log,
        stderr=log,
        start_new_session=True,
    )
    try:
        with suppress(AttributeError, ProcessLookupError):  # not Linux, or it has ended
            os.sched_setaffinity(process.pid, cores()[: settings.threads])
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)  # with any compiler that it started
        process.wait()


def _tail(log: IO[str]) -> str:
    log.seek(0)
    return log.read()[-2000:].strip()


def bandwidth(settings: Settings) -> tuple[float | None, str | None]:
    """Bytes per second, and the GPU's name. Without torch, neither is known."""
    if find_spec("torch") is None:
        return None, None
    with tempfile.TemporaryFile("w+") as log:
        with _started("bandwidth", settings.device, settings, log) as process:
            process.wait(settings.timeout)
        last_line = _tail(log).rpartition("\n")[2]
    if process.returncode:
        raise SystemExit(f"cannot measure the bandwidth of {settings.device}: {last_line}")
    return tuple(json.loads(last_line))


def _serve(contender: Contender, cases: list[Case], settings: Settings) -> Iterator[Cell]:
    """The cells that one process finishes, and the one at which it ends early, if it does."""
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+") as log:
        folder, done, since, last = Path(name), 0, time.monotonic(), None
        (folder / "job").write_bytes(pickle.dumps((contender, cases, settings)))
        with _started("worker", name, settings, log) as process:
            while done < len(cases) and last is None:
                ended = process.poll() is not None
                if (folder / str(done)).exists():
                    yield pickle.loads((folder / str(done)).read_bytes())
                    done, since = done + 1, time.monotonic()
                elif ended:
                    note = f"{_tail(log)}\nthe process ended with status {process.returncode}"
                    last = Cell(contender, "crashed", note.strip())
                elif (memory.resident(process.pid) or 0) > settings.memory_limit:
                    note = f"stopped at {settings.memory_limit / 1e9:.3g} GB"
                    last = Cell(contender, "out of memory", note)
                elif time.monotonic() - since > settings.timeout:
                    last = Cell(contender, "timed out", f"stopped after {settings.timeout:g} s")
                else:
                    time.sleep(_POLL_SECONDS)
    if last:
        yield last


def measure(contender: Contender, cases: list[Case], settings: Settings) -> Iterator[Cell]:
    """A cell for each case of one graph, as it ends. If a process dies, another takes the rest."""
    if missing := contender.missing_packages():
        yield from (Cell(contender, "unavailable", f"{missing[0]} is not installed") for _ in cases)
        return
    done = 0
    while done < len(cases):
        for cell in _serve(contender, cases[done:], settings):
            done += 1
            yield cell
