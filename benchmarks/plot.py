"""Comparisons as charts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from benchmarks import tables
from benchmarks.comparisons import Quantity, Repeated, Spread

WIN, LOSS, PEER = "#2a6fb0", "#c8372d", "#9a9a9a"
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "xgnn", "font.size": 9}


def _plain(work: Repeated) -> str:
    return work.first.work.replace("`", "")


def _save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130, metadata={"Date": None, "Creator": None})


def _ratio_bars(axes: Axes, ratios: Mapping[int, Spread]) -> None:
    """Each bar starts at 1, so a loss points to the left."""
    for place, ratio in ratios.items():
        is_loss = ratio.median < 1
        axes.barh(place, ratio.median - 1, 0.7, left=1, color=LOSS if is_loss else WIN)
        axes.hlines(place, ratio.lowest, ratio.highest, color="black", linewidth=1)
        axes.annotate(
            f"{tables.factor(ratio.median)}x",
            (ratio.lowest if is_loss else ratio.highest, place),
            (-3 if is_loss else 3, 0),
            textcoords="offset points",
            ha="right" if is_loss else "left",
            va="center",
            fontsize=8,
        )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)


@matplotlib.rc_context(_STYLE)
def ratios(works: Sequence[Repeated], path: Path) -> None:
    """The speed of xgnn over the peer's, with one panel for each way of running xgnn."""
    found = [work.ratios("time") for work in works]
    ways = dict.fromkeys(way for row in found for way in row)
    spreads = [ratio for row in found for ratio in row.values()]
    if not spreads:
        return
    figure = Figure(figsize=(8.5, 1 + 0.22 * len(works)), layout="constrained")
    panels = figure.subplots(1, len(ways), sharex=True, sharey=True, squeeze=False)[0]
    for way, axes in zip(ways, panels, strict=True):
        _ratio_bars(axes, {place: row[way] for place, row in enumerate(found) if way in row})
        axes.set_title(way)
    lowest, highest = min(x.lowest for x in spreads), max(x.highest for x in spreads)
    margin = max(highest / lowest, 3) ** 0.25  # room for the labels
    panels[0].set_xlim(min(lowest / margin, 0.8), max(highest, 1) * margin)
    panels[0].set_yticks(range(len(works)), map(_plain, works))
    panels[0].set_ylim(len(works) - 0.4, -0.6)
    caption = "The peer's time over xgnn's. Red is a loss; a black line spans the repeats."
    figure.supxlabel(caption, fontsize=9)
    _save(figure, path)


@matplotlib.rc_context(_STYLE)
def own_layers(works: Sequence[Repeated], way: str, caption: str, path: Path) -> None:
    """The time and the memory of each work, in the peer and in xgnn."""
    figure = Figure(figsize=(8.5, 1 + 0.5 * len(works)), layout="constrained")
    titles: dict[Quantity, str] = {"time": "Time, ms", "memory": "Peak memory, MB"}
    for axes, (quantity, title) in zip(
        figure.subplots(1, 2, sharey=True), titles.items(), strict=True
    ):
        scale = tables.UNITS[quantity][1]
        for place, work in enumerate(works):
            theirs, ours = work.theirs(quantity), work.ours(way, quantity)
            if not (theirs and ours and (ratio := work.ratio(way, quantity))):
                continue
            lengths = [theirs.median * scale, ours.median * scale]
            colours = [PEER, LOSS if ratio.median < 1 else WIN]
            bars = axes.barh([place - 0.2, place + 0.2], lengths, 0.38, color=colours)
            gain = f"{tables.factor(ratio.median)}x {tables.GAINS[quantity].lower()}"
            labels = [f"{work.peer}: {lengths[0]:,.0f}", f"xgnn: {lengths[1]:,.0f}, {gain}"]
            axes.bar_label(bars, labels, padding=3)
        axes.set_title(title, loc="left", fontweight="bold")
        axes.set_xticks([])
        axes.margins(x=0.35)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.tick_params(left=False)
        axes.set_yticks(range(len(works)), map(_plain, works))
        axes.set_ylim(len(works) - 0.5, -0.5)
    figure.supxlabel(caption, fontsize=8, color="#555555")
    _save(figure, path)
