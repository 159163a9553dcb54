"""Writes a run's figures into the manual.

A page marks each place with `<!-- bench: NAME -->` and `<!-- /bench -->`, and everything between
the two is replaced. NAME is `machine`, `headline`, `overview`, or a table's name followed by the
quantities to show (`time` if there are none) and, for a chart above the table, `plot`.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from benchmarks import plot, tables
from benchmarks.comparisons import Repeated
from benchmarks.messages.works import NEIGHBOURS, POINTS, USERS

Tables = Mapping[str, Mapping[str, Repeated]]

PAGES = "README.md", "docs/performance.md"
PLACE = re.compile(r"<!-- bench: (.*?) -->\n.*?<!-- /bench -->", re.S)
ABSENT = "This run did not measure it."

# The tables that set xgnn against another library, each with its title and its section.
OVERVIEW = {
    "messages-torch": "[Messages in torch](#your-own-layers)",
    "messages-JAX": "[Messages in JAX](#in-jax)",
    "small-messages-torch": "[Messages on 512 edges, in torch](#on-a-small-graph)",
    "small-messages-JAX": "[Messages on 512 edges, in JAX](#on-a-small-graph)",
    "converted": "[Models moved to JAX](#models-moved-to-jax)",
    "raw-steps": "[Steps from a raw `edge_index`](#from-a-raw-edge_index)",
    "steps": "[Steps against the fastest peer](#against-the-fastest-peer)",
    "features": "[Steps on sparse features](#sparse-features)",
    "small-calls": "[Small calls in eager torch](#small-calls)",
    "overhead": "[Python around a CUDA launch](#small-calls)",
    "convolutions": "[Other convolutions](#other-convolutions)",
    "kernels": "[Kernels](#kernels)",
    "widths": "[Kernels at other widths](#other-widths)",
    "new-graphs": "[New graphs](#new-graphs)",
    "neighbour-lists": "[Neighbour lists](#potentials)",
    "schnet": "[SchNet](#potentials)",
    "loading": "[Reading and sampling](#reading-and-sampling)",
    "checkpoints": "[Checkpoints](#checkpoints)",
    "growth": "[Awkward inputs](#awkward-inputs)",
}
# The README's rows: a title, and the table and the work that it stands for.
HEADLINE = [
    ("Your own EGNN layer, 320,000 edges", "messages-torch", "A user's EGNN"),
    ("The same layer, 512 edges", "small-messages-torch", "A user's EGNN"),
    ("GCN step from `edge_index`, 578,000 edges", "raw-steps", "GCN step, raw edge_index, github"),
    ("The same", "raw-steps", "GCN step, raw edge_index, github, compiled peer"),
    ("GAT step from `edge_index`, 578,000 edges", "raw-steps", "GAT step, raw edge_index, github"),
    ("The same", "raw-steps", "GAT step, raw edge_index, github, compiled peer"),
    ("GIN step on 32 molecules", "steps", "GIN step, fresh batches, mutag"),
    ("GCN step on a prepared graph, 11,000 edges", "steps", "GCN step, cora"),
    ("The same, 578,000 edges", "steps", "GCN step, github"),
    ("The same, 2.3 million edges", "steps", "GCN step, large"),
    ("GAT step on a prepared graph, 2.3 million edges", "steps", "GAT step, large"),
    ("Sum over neighbours, 578,000 edges", "kernels", "spmm sum, github"),
]


def overview(found: Tables) -> str:
    lines = []
    for name, title in OVERVIEW.items():
        works = found.get(name, {}).values()
        if ratios := sorted(x for work in works for x in work.ratios("time").values()):
            wins, losses = sum(x.lowest > 1 for x in ratios), sum(x.highest < 1 for x in ratios)
            aimed = [work for work in works if work.first.goals.get("time")]
            goals = sum(len(work.ratios("time")) for work in aimed)
            met = goals - sum(len(work.missed("time")) for work in aimed)
            counts = str(wins), str(len(ratios) - wins - losses), f"**{losses}**" if losses else "0"
            ends = map(tables.marked, (ratios[0].median, ratios[-1].median))
            lines.append([title, *counts, *ends, f"{met} of {goals}" * bool(goals)])
    header = ["Benchmark", "Wins", "Ties", "Losses", "Worst", "Best", "Goals met"]
    return tables.markdown(header, lines)


def headline(found: Tables) -> str:
    lines = []
    for title, table, name in HEADLINE:
        if work := found.get(table, {}).get(name):
            ratios = work.ratios("time")
            in_torch, in_jax = ratios.get("torch") or ratios.get("accelerated"), ratios.get("JAX")
            cells = [tables.marked(x.median) if x else "" for x in (in_torch, in_jax)]
            lines.append([title, work.peer, *cells])
    return tables.markdown(["Work", "Peer", "Speed in torch", "Speed in JAX"], lines)


def _table(found: Tables, words: list[str], plots: Path) -> str:
    name, *options = words
    if name not in found:
        return ABSENT
    works = list(found[name].values())
    text = tables.table(works, [q for q in tables.QUANTITIES if q in options] or ["time"])
    if "plot" not in options:
        return text
    plot.ratios(works, plots / f"{name}.svg")
    return f"![The ratios of the table below, as bars](plots/{name}.svg)\n\n{text}"


def write(root: Path, found: Tables, facts: Mapping[str, str]) -> None:
    """Replaces every figure and every plot, so that none is left from an earlier run."""
    plots = root / "docs" / "plots"
    for old in plots.glob("*.svg"):
        old.unlink()
    machine = "\n".join(f"- {name}: {fact}" for name, fact in facts.items())
    whole = {"machine": machine, "overview": overview(found), "headline": headline(found)}

    def filled(place: re.Match[str]) -> str:
        text = whole.get(place[1]) or _table(found, place[1].split(), plots)
        return f"<!-- bench: {place[1]} -->\n\n{text}\n\n<!-- /bench -->"

    for page in (root / name for name in PAGES):
        page.write_text(PLACE.sub(filled, page.read_text("utf-8")), "utf-8")
    titles = [work.title for work in USERS]
    own = [work for name, work in found.get("messages-torch", {}).items() if name in titles]
    caption = (
        f"Forward and backward on {POINTS * NEIGHBOURS:,} edges ({facts['CPU']}). "
        "PyG's time is the better of eager and compiled."
    )
    if own:
        plot.own_layers(own, "accelerated", caption, plots / "own-layers.svg")
