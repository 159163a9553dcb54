"""The cells of the Markdown tables. Each line is printed at once, so a stopped run keeps it."""

from benchmarks.messages.measuring import Cell

UNITS = {"ms": 1e3, "µs": 1e6}


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(caption: str, *columns: str) -> None:
    print(f"\n{caption}\n")
    row(*columns)
    row(*["---"] * len(columns))


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def megabytes(count: float | None) -> str:
    return "-" if count is None else _number(count / 1e6)


def figures(cell: Cell | None, unit: str = "ms") -> str:
    """The time and the memory, as far as they were measured."""
    if cell is None:
        return "-"
    if cell.fault:
        return f"**FAILED**, {cell.fault}"
    shown = [_number(cell.seconds * UNITS[unit])] if cell.seconds else []
    return ", ".join(shown + [megabytes(cell.peak_bytes)] * bool(cell.peaks)) or "-"


def ratio(
    above: float | None, below: float | None, least: float | None = None, most: float | None = None
) -> str:
    """With its verdict, if it has a target."""
    if not above or not below:
        return "-"
    value, target = above / below, least or most
    if not target:
        return f"{value:.2f}x"
    met = value >= target if least else value <= target
    return f"{value:.2f}x, target {target:g}x: {'met' if met else '**missed**'}"
