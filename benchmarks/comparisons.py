"""What every benchmark gives: one work, measured in xgnn and in a peer."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, Literal, NamedTuple

RECORD = "XGNN_BENCHMARK_RECORD"  # names a file that gets each comparison as a line of JSON
DISAGREES = "the results disagree"

Quantity = Literal["time", "memory"]
Cost = dict[Quantity, float | None]  # in seconds, and in bytes at the peak


@dataclass
class Comparison:
    table: str
    work: str
    ours: dict[str, Cost]  # by the way in which xgnn runs, such as "torch" and "JAX"
    peer: str = ""
    theirs: Cost = field(default_factory=dict)
    goals: Cost = field(default_factory=dict)  # the least ratios of the peer's cost to xgnn's
    more: dict[str, float | None] = field(default_factory=dict)  # further columns, by heading
    fault: str = ""  # a crash or a wrong result; a missed goal is no fault

    @classmethod
    def of(cls, table: str, work: str, costs: dict[str, Cost], **rest: Any) -> "Comparison":
        """The last of `costs` is the peer's."""
        *ours, (peer, theirs) = costs.items()
        return cls(table, work, dict(ours), peer, theirs, **rest)

    def record(self) -> None:
        if path := os.environ.get(RECORD):
            with open(path, "a") as file:
                print(json.dumps(asdict(self)), file=file)


def read(path: Path) -> Iterator[Comparison]:
    return (Comparison(**json.loads(line)) for line in path.read_text().splitlines())


class Spread(NamedTuple):
    median: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, values: Iterable[float | None]) -> "Spread | None":
        known = [value for value in values if value is not None]
        return cls(median(known), min(known), max(known)) if known else None


@dataclass
class Repeated:
    """The comparisons of one work, one from each repeat of a run."""

    repeats: list[Comparison]

    @property
    def first(self) -> Comparison:
        return self.repeats[0]

    @property
    def fault(self) -> str:
        return next((repeat.fault for repeat in self.repeats if repeat.fault), "")

    @property
    def peer(self) -> str:
        """The fastest peer may differ from repeat to repeat."""
        return " or ".join(dict.fromkeys(repeat.peer for repeat in self.repeats))

    def theirs(self, quantity: Quantity) -> Spread | None:
        return Spread.of(repeat.theirs.get(quantity) for repeat in self.repeats)

    def ours(self, way: str, quantity: Quantity) -> Spread | None:
        return Spread.of(repeat.ours.get(way, {}).get(quantity) for repeat in self.repeats)

    def ratio(self, way: str, quantity: Quantity) -> Spread | None:
        """The peer's cost over xgnn's, taken within each repeat. Below 1 is a loss."""
        pairs = [(r.theirs.get(quantity), r.ours.get(way, {}).get(quantity)) for r in self.repeats]
        return None if self.fault else Spread.of(a / b for a, b in pairs if a and b)

    def ratios(self, quantity: Quantity) -> dict[str, Spread]:
        return {way: ratio for way in self.first.ours if (ratio := self.ratio(way, quantity))}

    def missed(self, quantity: Quantity) -> list[str]:
        """The ways of running xgnn that fall short of the goal."""
        goal = self.first.goals.get(quantity) or 0
        return [way for way, ratio in self.ratios(quantity).items() if ratio.median < goal]


def by_table(comparisons: Iterable[Comparison]) -> dict[str, dict[str, Repeated]]:
    tables: dict[str, dict[str, Repeated]] = {}
    for comparison in comparisons:
        works = tables.setdefault(comparison.table, {})
        works.setdefault(comparison.work, Repeated([])).repeats.append(comparison)
    return tables
