"""A run as one chart: xgnn's speed relative to the fastest peer, case by case."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks import report
from benchmarks.records import Run

_BAR = 0.4


def save(run: Run, path: Path) -> None:
    rows = [row for row in run.rows if row.fastest("peer") and row.fastest("xgnn")]
    if not rows:
        return
    figure = Figure(figsize=(9, 1.2 + 0.36 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for side, framework in enumerate(report.FRAMEWORKS):
        ratios = [report.ratios(row, framework)["fastest_peer"] or 0 for row in rows]
        places = [number + (side - 0.5) * _BAR for number in range(len(rows))]
        bars = axes.barh(places, ratios, _BAR, label=f"xgnn-{framework}")
        axes.bar_label(bars, [f"{r:.1f}x" if r else "" for r in ratios], padding=2, fontsize=8)
    names = [f"{report.label(row)} ({row.fastest('peer').contender.name})" for row in rows]
    axes.set_yticks(range(len(rows)), names, fontsize=8)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("time of the fastest peer (in brackets) / time of xgnn")
    axes.set_title(run.machine.get("GPU") or run.machine["CPU"], fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower right", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)
