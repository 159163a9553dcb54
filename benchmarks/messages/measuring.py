"""Checks a work's contenders against its peer, and then measures them in turns."""

import statistics
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from benchmarks.comparisons import Cost
from benchmarks.messages.cloud import Cloud
from benchmarks.messages.works import Work

Results = dict[str, NDArray[np.float32]]  # "out", and each gradient under its array's name

PEER, BUILT_IN = "peer", "built in"
# Rounding can flip a ReLU or a maximum, which moves a few gradients and leaves the output.
OUTPUT_TOLERANCE, GRADIENT_TOLERANCE = 1e-4, 5e-3


def compiled(name: str) -> str:
    return f"{name}, compiled"


class Contender(Protocol):
    """Each method makes one forward and one backward pass."""

    def results(self) -> Results: ...
    def seconds(self) -> float: ...
    def peak_bytes(self) -> int | None: ...


@dataclass(frozen=True)
class Framework:
    name: str
    peer: str  # its title
    contenders: Callable[[Work, Cloud], dict[str, Contender]]  # the peer first
    free_bytes: Callable[[], float]


@dataclass
class Cell:
    times: list[float] = field(default_factory=list)
    peaks: list[int] = field(default_factory=list)
    fault: str = ""

    @property
    def seconds(self) -> float | None:
        return statistics.median(self.times) if self.times and not self.fault else None

    @property
    def peak_bytes(self) -> float | None:
        return statistics.median(self.peaks) if self.peaks and not self.fault else None

    @property
    def cost(self) -> Cost:
        return {"time": self.seconds, "memory": self.peak_bytes}


def _root_mean_square(values: NDArray[np.float32]) -> float:
    return float(np.mean(np.square(values), dtype=np.float64) ** 0.5)


def disagreement(found: Results, expected: Results) -> str:
    """What is wrong with the first array that differs, or "" if none does."""
    if names := found.keys() ^ expected.keys():
        return f"only one of the two has {min(names)}"
    for name, values in expected.items():
        if found[name].shape != values.shape:
            return f"{name} has the shape {found[name].shape}, not {values.shape}"
        error = _root_mean_square(found[name] - values) / max(_root_mean_square(values), 1e-30)
        if not error <= (OUTPUT_TOLERANCE if name == "out" else GRADIENT_TOLERANCE):
            return f"{name} is off by {error:.1e}"
    return ""


@contextmanager
def _recording_a_crash(cell: Cell) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        traceback.print_exc()
        cell.fault = f"crashed with {type(error).__name__}"


def _check(contenders: Mapping[str, Contender], cells: Mapping[str, Cell]) -> None:
    """This first pass also compiles, and warms the caches."""
    expected = None
    for name, contender in contenders.items():
        with _recording_a_crash(cells[name]):
            if name == PEER:
                expected = contender.results()
            elif expected is None:
                contender.results()
            elif wrong := disagreement(contender.results(), expected):
                cells[name].fault = f"disagrees: {wrong}"


def measure(contenders: Mapping[str, Contender], timed: int, weighed: int) -> dict[str, Cell]:
    """Memory has rounds of its own, since resetting the peak makes the next pass fault pages in."""
    cells = {name: Cell() for name in contenders}
    _check(contenders, cells)
    for turn in range(timed + weighed):
        for name, contender in contenders.items():
            if (cell := cells[name]).fault:
                continue
            with _recording_a_crash(cell):
                if turn < timed:
                    cell.times.append(contender.seconds())
                elif (
                    not name.endswith(compiled("")) and (peak := contender.peak_bytes()) is not None
                ):
                    cell.peaks.append(peak)
    return cells
