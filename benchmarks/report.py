"""A run as Markdown and as JSON."""

import json
from collections import defaultdict
from dataclasses import asdict
from typing import Any

from benchmarks import tables
from benchmarks.records import Cell, Row, Run
from benchmarks.works import WORKS

FRAMEWORKS = ("torch", "jax")


def label(row: Row) -> str:
    work = WORKS[row.case.work]
    width = "" if work.fixed_width else f", width {row.case.width}"
    return f"{work.title}: {row.case.graph}{width}"


def _figure(value: float | None, scale: float = 1, unit: str = "") -> str:
    return "-" if value is None else tables.number(value * scale) + unit


def _ms(cell: Cell | None) -> str:
    return _figure(cell.seconds if cell and cell.samples else None, 1e3)


def _named(cell: Cell | None) -> str:
    return f"{cell.contender.name} {_ms(cell)}" if cell else "-"


def _speedup(own: Cell | None, peer: Cell | None) -> float | None:
    return peer.seconds / own.seconds if own and peer else None


def ratios(row: Row, framework: str) -> dict[str, float | None]:
    """Each peer's time over that of xgnn in `framework`."""
    own, baseline = row.fastest("xgnn", framework), WORKS[row.case.work].baseline
    named = [c for c in row.cells if c.contender.name == baseline and c.status == "ok"]
    return {
        "fastest_peer": _speedup(own, row.fastest("peer")),
        "same_framework": _speedup(own, row.fastest("peer", framework)),
        "baseline": _speedup(own, named[0] if named else None),
    }


def _summary_line(run: Run, row: Row) -> list[str]:
    def both(kind: str) -> str:
        pair = [ratios(row, framework)[kind] for framework in FRAMEWORKS]
        return " / ".join(_figure(ratio, unit="x") for ratio in pair) if any(pair) else "-"

    def times(role: str) -> str:
        return " / ".join(_ms(row.fastest(role, framework)) for framework in FRAMEWORKS)

    floor = times("floor") if row.fastest("floor") else _figure(run.memory_floor(row), 1e3)
    kinds = ("fastest_peer", "same_framework", "baseline")
    return [label(row), times("xgnn"), _named(row.fastest("peer")), *map(both, kinds), floor]


def _problems(run: Run) -> list[str]:
    return [
        f"- {'**FAILED** ' * cell.failed}{cell.contender.name}, {label(row)}: {cell.status}; "
        + cell.note.strip().rpartition("\n")[2]
        for row in run.rows
        for cell in row.cells
        if cell.status != "unavailable" and cell.note
    ]


def summary(run: Run) -> str:
    header = ["Work", "xgnn", "Fastest peer", "Ratio", "In framework", "To PyG", "Floor"]
    legend = (
        "Medians in ms; a pair is torch / JAX. A ratio is a peer's time over xgnn's: that of the "
        "fastest peer, of the fastest in the same framework, and of PyG given the raw edge_index. "
        "A kernel's floor is each of its arrays moved once at the measured bandwidth, which data "
        "in cache can beat. A step's floor is its dense layers alone."
    )
    if run.settings.device == "cpu":
        legend += f" xgnn's kernels run at the SIMD level {run.settings.level}."
    table = tables.markdown(header, [_summary_line(run, row) for row in run.rows])
    remarks = "\n".join([*_problems(run), *(f"- {note}" for note in run.notes)])
    return "\n\n".join(part for part in (legend, table, remarks) if part)


def _details(row: Row) -> str:
    timed = sorted((cell for cell in row.cells if cell.samples), key=lambda cell: cell.seconds)
    lines = [
        [
            cell.contender.name + (f" (**{cell.status}**)" if cell.status != "ok" else ""),
            _ms(cell),
            f"{_figure(min(cell.samples), 1e3)} to {_figure(max(cell.samples), 1e3)}",
            str(len(cell.samples)),
            f"{cell.cores:.2f}",
            "-" if cell.peak_bytes is None else f"{cell.peak_bytes / 1e6:,.1f}",
            "-" if cell.error is None else f"{cell.error:.0e}",
        ]
        for cell in timed
    ]
    absent = defaultdict(list)
    for cell in row.cells:
        if not cell.samples:
            reason = cell.note if cell.status == "unavailable" else cell.status
            absent[reason].append(cell.contender.name)
    header = ["Contender", "Median ms", "Range", "Samples", "CPU / wall", "Peak MB", "Error"]
    size = f"{row.num_nodes:,} nodes, {row.num_edges:,} edges."
    parts = [
        f"### {label(row)}",
        size + (f" Checked against {row.reference}." if row.reference else ""),
        tables.markdown(header, lines),
        "\n".join(f"- {', '.join(names)}: {reason}" for reason, names in absent.items()),
    ]
    return "\n\n".join(part for part in parts if part)


def markdown(run: Run) -> str:
    facts = {
        "Command": f"`{run.command}`",
        "Device": f"{run.settings.device}, {run.settings.threads} threads",
        **run.machine,
        "Bandwidth": _figure(run.bandwidth, 1e-9, " GB/s"),
    }
    head = "\n".join(f"- {name}: {fact}" for name, fact in facts.items())
    parts = ["# Benchmarks", head, "## Summary", summary(run), "## Every contender"]
    return "\n\n".join([*parts, *map(_details, run.rows)]) + "\n"


def as_json(run: Run) -> str:
    """Times are in seconds and sizes in bytes."""

    def cell_entry(cell: Cell) -> dict[str, Any]:
        entry = {k: v for k, v in vars(cell).items() if k not in ("contender", "digest", "samples")}
        if cell.samples:
            entry |= {"median": cell.seconds, "min": min(cell.samples), "max": max(cell.samples)}
        return entry | {"samples": len(cell.samples), "failed": cell.failed}

    def row_entry(row: Row) -> dict[str, Any]:
        return {
            **row.case._asdict(),
            **{k: v for k, v in vars(row).items() if k not in ("case", "cells")},
            "memory_floor": run.memory_floor(row),
            "ratios": {framework: ratios(row, framework) for framework in FRAMEWORKS},
            "cells": {cell.contender.name: cell_entry(cell) for cell in row.cells},
        }

    entries = {"settings": asdict(run.settings), "rows": [row_entry(row) for row in run.rows]}
    return json.dumps(vars(run) | entries, indent=1, default=str) + "\n"
