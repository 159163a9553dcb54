"""The runs at the usual, a small and a large size. Each prints tables, and yields their cells."""

from collections.abc import Iterator, Mapping, Sequence

from benchmarks.messages.cloud import Cloud
from benchmarks.messages.measuring import BUILT_IN, PEER, Cell, Framework, compiled, measure
from benchmarks.messages.tables import figures, heading, megabytes, ratio, row
from benchmarks.messages.works import LEVEL, MOST_OVER_BUILT_IN, NEIGHBOURS, POINTS, Work

ROOM = 0.8  # the share of the free memory that a contender may be expected to take


def _ours(cells: Mapping[str, Cell]) -> list[str]:
    return [name for name in cells if name != PEER and not name.endswith(compiled(""))]


def _size(cloud: Cloud, rounds: int) -> str:
    return f"{len(cloud.pos):,} points and {cloud.num_edges:,} edges; medians of {rounds} turns."


def _against_the_peer(
    framework: Framework, works: Sequence[Work], cloud: Cloud, rounds: int
) -> Iterator[Cell]:
    peer, caption = framework.peer, _size(cloud, rounds)
    versus = f"the faster of eager and compiled {peer}" if framework.compiles_peer else peer
    caption += f" Time is against {versus}. The targets are for {POINTS:,} points."
    columns = [f"{peer}: ms, MB", *[f"Compiled {peer}: ms"] * framework.compiles_peer]
    columns += ["xgnn: ms, MB", "Faster", "Smaller"]
    heading(caption, "Layer", "Form", *columns, *["Compiled xgnn: ms"] * framework.compiles_ours)
    for work in works:
        cells = measure(framework.contenders(work, cloud), rounds, max(rounds // 5, 1))
        peers = [cells[PEER], *[cells.get(compiled(PEER))] * framework.compiles_peer]
        best = min((cell.seconds for cell in peers if cell and cell.seconds), default=None)
        for name in _ours(cells):
            faster = ratio(best, cells[name].seconds, work.faster)
            smaller = ratio(cells[PEER].peak_bytes, cells[name].peak_bytes, work.smaller)
            last = [figures(cells.get(compiled(name)))] * framework.compiles_ours
            row(work.title, name, *map(figures, [*peers, cells[name]]), faster, smaller, *last)
        yield from cells.values()


def _against_the_built_in(
    framework: Framework, works: Sequence[Work], cloud: Cloud, rounds: int
) -> Iterator[Cell]:
    columns = [f"{name}: ms, MB" for name in (framework.peer, "Built in", "Accelerated")]
    heading(_size(cloud, rounds), "Layer", *columns, "Accelerated over built in, in time")
    for work in works:
        cells = measure(framework.contenders(work, cloud), rounds, max(rounds // 5, 1))
        *_, accelerated = cells.values()
        slower = ratio(accelerated.seconds, cells[BUILT_IN].seconds, most=MOST_OVER_BUILT_IN)
        row(work.title, *map(figures, cells.values()), slower)
        yield from cells.values()


def usual(framework: Framework, works: Sequence[Work], points: int, rounds: int) -> Iterator[Cell]:
    cloud = Cloud.random(points, NEIGHBOURS)
    if fused := [work for work in works if work not in LEVEL]:
        yield from _against_the_peer(framework, fused, cloud, rounds)
    if level := [work for work in works if work in LEVEL]:
        yield from _against_the_built_in(framework, level, cloud, rounds)


def small(framework: Framework, works: Sequence[Work], points: int, rounds: int) -> Iterator[Cell]:
    cloud = Cloud.random(points, NEIGHBOURS)
    heading(_size(cloud, rounds), "Layer", "Form", f"{framework.peer}: µs", "xgnn: µs", "Faster")
    for work in works:
        cells = measure(framework.contenders(work, cloud), rounds, 0)
        for name in _ours(cells):
            times = [figures(cells[side], "µs") for side in (PEER, name)]
            row(work.title, name, *times, ratio(cells[PEER].seconds, cells[name].seconds, 1))
        yield from cells.values()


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


def large(framework: Framework, works: Sequence[Work], points: int, rounds: int) -> Iterator[Cell]:
    """A run at a tenth of the size checks every contender, and predicts its memory."""
    probe = Cloud.random(max(points // 10, NEIGHBOURS + 1), NEIGHBOURS)
    cloud, dense = Cloud.random(points, NEIGHBOURS), Cloud.random(points, 2 * NEIGHBOURS)
    caption = (
        f"MB on {points:,} points, with {NEIGHBOURS} neighbours and with {2 * NEIGHBOURS}. "
        '"Beyond" leaves out the gradient of the edge features. '
        "A dash is a run that would not fit in memory."
    )
    columns = [framework.peer, "xgnn", "Smaller", "xgnn, twice the edges"]
    heading(caption, "Layer", "Form", *columns, "Beyond", "Beyond, twice the edges", "Growth")
    for work in works:
        probed = measure(framework.contenders(work, probe), 0, 1)
        cells = _weigh_what_fits(framework, work, cloud, rounds, probed, points / len(probe.pos))
        ours = {name: cells[name] for name in _ours(cells)}
        doubled = _weigh_what_fits(framework, work, dense, rounds, ours, 2)
        for name in _ours(probed):
            peer, once, twice = (
                run.get(side, Cell())
                for run, side in ((cells, PEER), (cells, name), (doubled, name))
            )
            smaller = ratio(peer.peak_bytes, once.peak_bytes, work.smaller)
            beyond = [
                cell.peak_bytes and cell.peak_bytes - on.edge_gradient_bytes(work)
                for cell, on in ((once, cloud), (twice, dense))
            ]
            shown = figures(peer), figures(once), smaller, figures(twice), *map(megabytes, beyond)
            row(work.title, name, *shown, ratio(beyond[1], beyond[0]))
        yield from (*cells.values(), *doubled.values())
