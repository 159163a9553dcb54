"""The runs at the usual, a small and a large size."""

from collections.abc import Iterator, Mapping, Sequence

from benchmarks.comparisons import Comparison, Cost
from benchmarks.messages.cloud import Cloud
from benchmarks.messages.measuring import BUILT_IN, PEER, Cell, Framework, compiled, measure
from benchmarks.messages.works import LEVEL, MOST_OVER_BUILT_IN, NEIGHBOURS, Work

ROOM = 0.8  # the share of the free memory that a contender may be expected to take


def _ours(cells: Mapping[str, Cell]) -> dict[str, Cell]:
    return {name: cell for name, cell in cells.items() if name not in (PEER, compiled(PEER))}


def _faults(cells: Mapping[str, Cell]) -> str:
    return "; ".join(f"{name} {cell.fault}" for name, cell in cells.items() if cell.fault)


def _compared(
    table: str, framework: Framework, work: Work, cells: Mapping[str, Cell], goals: Cost
) -> Comparison:
    """Time is against the faster of the eager and the compiled peer; memory, against the eager."""
    eager, other = (cells.get(name, Cell()) for name in (PEER, compiled(PEER)))
    best = min(filter(None, (eager.seconds, other.seconds)), default=None)
    ours = {name: cell.cost for name, cell in _ours(cells).items()}
    table, theirs = f"{table}-{framework.name}", eager.cost | {"time": best}
    return Comparison(table, work.title, ours, framework.peer, theirs, goals, fault=_faults(cells))


def usual(
    framework: Framework, works: Sequence[Work], points: int, rounds: int
) -> Iterator[Comparison]:
    cloud = Cloud.random(points, NEIGHBOURS)
    for work in works:
        cells = measure(framework.contenders(work, cloud), rounds, max(rounds // 5, 1))
        goals: Cost = {"time": work.faster, "memory": work.smaller}
        yield _compared("messages", framework, work, cells, goals)
        if work in LEVEL:
            costs = {name: cell.cost for name, cell in _ours(cells).items()}
            costs[BUILT_IN] = costs.pop(BUILT_IN)  # as the last, it is the peer
            goals = {"time": 1 / MOST_OVER_BUILT_IN}
            yield Comparison.of("accelerated-and-built-in", work.title, costs, goals=goals)


def small(
    framework: Framework, works: Sequence[Work], points: int, rounds: int
) -> Iterator[Comparison]:
    cloud = Cloud.random(points, NEIGHBOURS)
    for work in works:
        cells = measure(framework.contenders(work, cloud), rounds, 0)
        yield _compared("small-messages", framework, work, cells, {"time": 1})


def _weigh_what_fits(
    framework: Framework,
    work: Work,
    cloud: Cloud,
    rounds: int,
    earlier: Mapping[str, Cell],
    growth: float,
) -> dict[str, Cell]:
    """Runs the contenders of a smaller run, if `growth` times their peak there fits in memory."""
    contenders, room = framework.contenders(work, cloud), ROOM * framework.free_bytes()
    fitting = {
        name: contenders[name]
        for name, cell in earlier.items()
        if not cell.fault and growth * (cell.peak_bytes or 0) < room
    }
    failed = {name: cell for name, cell in earlier.items() if cell.fault}
    return failed | measure(fitting, 0, rounds)


def large(
    framework: Framework, works: Sequence[Work], points: int, rounds: int
) -> Iterator[Comparison]:
    """A run at a tenth of the size checks every contender, and predicts its memory.

    xgnn also runs with twice the edges, to show what grows with them.
    """
    probe = Cloud.random(max(points // 10, NEIGHBOURS + 1), NEIGHBOURS)
    cloud, dense = Cloud.random(points, NEIGHBOURS), Cloud.random(points, 2 * NEIGHBOURS)
    for work in works:
        probed = measure(framework.contenders(work, probe), 0, 1)
        cells = _weigh_what_fits(framework, work, cloud, rounds, probed, points / len(probe.pos))
        doubled = _weigh_what_fits(framework, work, dense, rounds, _ours(cells), 2)
        found = _compared("large-messages", framework, work, cells, {"memory": work.smaller})
        found.fault = found.fault or _faults(doubled)
        for name, cell in doubled.items():
            found.more[f"{name} with twice the edges, MB"] = (
                cell.peak_bytes and cell.peak_bytes / 1e6
            )
        found.more["The added edges' gradient, MB"] = cloud.edge_gradient_bytes(work) / 1e6
        yield found
