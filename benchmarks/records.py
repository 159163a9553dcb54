"""The settings of a run, and its results."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Literal

from benchmarks.contenders import Contender
from benchmarks.graphs import Values
from benchmarks.works import Case

Status = Literal["ok", "unavailable", "out of memory", "timed out", "disagrees", "crashed"]


@dataclass(frozen=True)
class Settings:
    device: str
    level: str  # of SIMD, for xgnn's CPU kernels
    threads: int
    budget: float  # seconds of samples in each cell
    timeout: float  # seconds for each cell, compilation included
    memory_limit: float  # resident bytes of a contender's process
    data: Path
    cache: Path


@dataclass
class Cell:
    """One contender on one case."""

    contender: Contender
    status: Status = "ok"
    note: str = ""
    samples: list[float] = field(default_factory=list)  # seconds
    first_call: float | None = None  # seconds, with any compilation
    cores: float | None = None  # CPU time over wall time
    peak_bytes: int | None = None
    kept_bytes: int | None = None  # left resident by the first call, and so not in the peak
    error: float | None = None  # None if there was nothing to compare with
    repeats: bool | None = None  # whether a kernel of xgnn's gave the same result again
    digest: Values | None = None  # dropped once its row is complete

    @property
    def seconds(self) -> float:
        return median(self.samples)

    @property
    def failed(self) -> bool:
        """A peer may lack a work or outgrow the machine; xgnn may not outgrow it."""
        if self.status in ("out of memory", "timed out"):
            return self.contender.role == "xgnn"
        return self.status in ("disagrees", "crashed")


@dataclass
class Row:
    """Every contender on one case."""

    case: Case
    num_nodes: int
    num_edges: int
    bytes_moved: int | None
    cells: list[Cell] = field(default_factory=list)
    reference: str = ""

    def fastest(self, role: str, framework: str | None = None) -> Cell | None:
        cells = [
            cell
            for cell in self.cells
            if cell.status == "ok"
            and cell.contender.role == role
            and framework in (None, cell.contender.framework)
        ]
        return min(cells, key=lambda cell: cell.seconds, default=None)


@dataclass
class Run:
    command: str
    settings: Settings
    machine: dict[str, str]
    bandwidth: float | None  # bytes per second
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def memory_floor(self, row: Row) -> float | None:
        return row.bytes_moved / self.bandwidth if row.bytes_moved and self.bandwidth else None
