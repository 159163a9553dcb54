"""Comparisons as Markdown tables, with each loss in bold."""

import sys
from collections.abc import Iterable, Sequence

from benchmarks.comparisons import Comparison, Quantity, Repeated, Spread, by_table

QUANTITIES: tuple[Quantity, ...] = ("time", "memory")
UNITS: dict[Quantity, tuple[str, float]] = {"time": ("ms", 1e3), "memory": ("MB", 1e-6)}
GAINS: dict[Quantity, str] = {"time": "Faster", "memory": "Smaller"}


def markdown(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def number(value: float) -> str:
    """To three digits, or whole if it is larger."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"


def factor(ratio: float) -> str:
    """With enough digits that a loss never reads as 1.0."""
    if ratio < 1:
        return f"{min(ratio, 0.99):.2f}"
    return f"{ratio:.2f}" if ratio < 1.995 else f"{ratio:.1f}" if ratio < 9.95 else f"{ratio:.0f}"


def marked(ratio: float) -> str:
    return f"**{factor(ratio)}x**" if ratio < 1 else f"{factor(ratio)}x"


def with_spread(ratio: Spread | None) -> str:
    if ratio is None:
        return ""
    spread = f" ({factor(ratio.lowest)}\N{EN DASH}{factor(ratio.highest)})"
    return marked(ratio.median) + spread * (ratio.lowest < ratio.highest)


def _cost(cost: Spread | None, quantity: Quantity) -> str:
    return number(cost.median * UNITS[quantity][1]) if cost else ""


def _goal(work: Repeated, quantity: Quantity) -> str:
    goal, missed = work.first.goals.get(quantity), work.missed(quantity)
    if not goal or not work.ratios(quantity):
        return ""
    where = f" ({', '.join(missed)})" * (len(missed) < len(work.ratios(quantity)))
    return f"{goal:.2g}x, " + (f"**missed**{where}" if missed else "met")


def table(works: Sequence[Repeated], quantities: Sequence[Quantity] = QUANTITIES) -> str:
    """Leaves out the columns that would be empty."""
    names = [w.first.work + f": **FAILED**, {w.fault}" * bool(w.fault) for w in works]
    ways = dict.fromkeys(way for work in works for way in work.first.ours)
    peer, *others = dict.fromkeys(work.peer for work in works)
    columns = [("Work", names), ("Peer", [work.peer * bool(others) for work in works])]
    for quantity in quantities:
        unit = UNITS[quantity][0]
        theirs = [_cost(work.theirs(quantity), quantity) for work in works]
        columns.append((f"{'Peer' if others else peer}, {unit}", theirs))
        for way in ways:
            ours = [_cost(work.ours(way, quantity), quantity) for work in works]
            ratios = [with_spread(work.ratio(way, quantity)) for work in works]
            columns += [(f"{way}, {unit}", ours), (GAINS[quantity], ratios)]
        columns.append(("Goal", [_goal(work, quantity) for work in works]))
    for heading in dict.fromkeys(heading for work in works for heading in work.first.more):
        found = [Spread.of(r.more.get(heading) for r in work.repeats) for work in works]
        columns.append((heading, [number(value.median) if value else "" for value in found]))
    header, cells = zip(*[column for column in columns if any(column[1])], strict=True)
    return markdown(header, zip(*cells, strict=True))


def show(comparisons: Iterable[Comparison]) -> int:
    """Runs a program's comparisons and prints their tables, even if it is interrupted.

    Returns the program's exit status, which is 1 if any comparison has a fault.
    """
    done: list[Comparison] = []
    try:
        for comparison in comparisons:
            print(f"Measured {comparison.work}", file=sys.stderr)
            comparison.record()
            done.append(comparison)
    finally:
        for name, works in by_table(done).items():
            print(f"\n### {name}\n\n{table([*works.values()])}", flush=True)
    return int(any(comparison.fault for comparison in done))
