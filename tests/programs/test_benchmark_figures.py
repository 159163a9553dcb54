"""From the benchmarks' records to the manual's tables, on planted figures."""

import importlib
import re
import shutil
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    names = [
        "comparisons",
        "manual",
        "processes",
        "published",
        "records",
        "suite",
        "tables",
        "turns",
    ]
    return types.SimpleNamespace(**{n: importlib.import_module(f"benchmarks.{n}") for n in names})


def repeats(bench, *seconds, table="steps", work="A step", **rest):
    """Each of `seconds` is a repeat's time in torch, in JAX and in the peer."""
    return [
        bench.comparisons.Comparison.of(
            table,
            work,
            {who: {"time": x} for who, x in zip(("torch", "JAX", "DGL"), times, strict=True)},
            **rest,
        )
        for times in seconds
    ]


def lines(bench, comparisons):
    (works,) = bench.comparisons.by_table(comparisons).values()
    header, _, *rest = bench.tables.table([*works.values()]).replace("\N{EN DASH}", "-").split("\n")
    return [line[2:-2].split(" | ") for line in (header, *rest)]


def test_a_ratio_is_taken_within_each_repeat_and_a_loss_stands_out(bench):
    found = repeats(bench, (1, 4, 2), (2, 8, 6), (4, 5, 4), goals={"time": 1.5})
    assert lines(bench, found) == [
        ["Work", "DGL, ms", "torch, ms", "Faster", "JAX, ms", "Faster", "Goal"],
        [
            *("A step", "4,000", "2,000", "2.0x (1.00-3.0)", "5,000", "**0.75x** (0.50-0.80)"),
            "1.5x, **missed** (JAX)",
        ],
    ]


def test_a_narrow_loss_is_not_rounded_to_a_tie(bench):
    assert bench.tables.marked(0.999) == "**0.99x**"


def test_a_wrong_result_has_no_ratio(bench, capsys):
    found = repeats(bench, (1, 1, 2)) + repeats(bench, (1, 1, 2), fault="the results disagree")
    assert bench.tables.show(found) == 1
    printed = capsys.readouterr().out
    assert "**FAILED**, the results disagree" in printed and "2.0x" not in printed


def test_the_overview_counts_ties_losses_and_goals(bench):
    found = repeats(bench, (1, 4, 2), goals={"time": 1.5}) + repeats(bench, (1, 2, 3), work="More")
    found += repeats(bench, (1, 1, 2), (1, 3, 2), work="A tie in JAX")
    last = bench.manual.overview(bench.comparisons.by_table(found)).splitlines()[-1]
    assert last.endswith("| 4 | 1 | **1** | **0.50x** | 3.0x | 1 of 2 |")


def test_xgnns_contenders_take_turns_at_following_the_peer(bench, monkeypatch):
    monkeypatch.setattr(bench.turns, "TURN_SECONDS", 0)
    calls = []
    bench.turns.costs({name: lambda name=name: calls.append(name) for name in "abp"}, 2)
    assert "".join(calls) == "abpbap"


def test_a_published_case_is_set_against_the_fastest_of_its_own_peers(bench):
    times = {"xgnn-torch": 1, "xgnn-jax": 2, "dgl": 2.5, "jraph": 3, "pyg": 4}
    cells = [bench.records.Cell(bench.published.CONTENDERS[n], samples=[times[n]]) for n in times]
    row = bench.records.Row(bench.published.Case("molecules", "mutag", 64), 1, 1, None, cells)
    found = bench.published.comparisons(bench.records.Run("", None, {}, None, [row]))
    assert [(x.peer, x.theirs["time"], x.ours["JAX"]["time"]) for x in found] == [
        ("jraph", 3, 2),
        ("eager PyG", 4, 2),
    ]


PLANTED = """
import sys
from benchmarks import tables
from benchmarks.comparisons import Comparison

costs = {"torch": {"time": 1}, "DGL": {"time": 7}}
found = Comparison.of("steps", "GCN step, cora", costs, fault="".join(sys.argv[1:]))
sys.exit(tables.show([found]))
"""


@pytest.mark.slow
def test_the_suite_replaces_every_figure_or_none(bench, tmp_path, monkeypatch):
    (tmp_path / "docs" / "plots").mkdir(parents=True)
    (stale := tmp_path / "docs" / "plots" / "kernels.svg").touch()
    (tmp_path / "planted.py").write_text(PLANTED)
    pages = [Path(shutil.copy(ROOT / name, tmp_path / name)) for name in bench.manual.PAGES]
    before = [page.read_text() for page in pages]
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setattr(bench.processes, "ROOT", tmp_path)
    monkeypatch.setattr(bench.suite, "FOLDER", tmp_path / "records")
    programs = {"right": bench.suite.Program("planted"), "more": bench.suite.Program("planted bad")}
    monkeypatch.setattr(bench.suite, "PROGRAMS", programs)

    assert bench.suite.main(["--repeats", "1"]) == 1
    assert [page.read_text() for page in pages] == before and stale.exists()

    programs |= {"right": bench.suite.Program("absent"), "more": bench.suite.Program("planted")}
    assert bench.suite.main(["--repeats", "1", "--resume"]) == 0
    for page, old in zip(pages, before, strict=True):
        written = "".join(place[0] for place in bench.manual.PLACE.finditer(page.read_text()))
        assert set(re.findall(r"\d[\d.]*x\b", written)) == {"7.0x"}
        assert bench.manual.PLACE.sub("", page.read_text()) == bench.manual.PLACE.sub("", old)
    assert not stale.exists() and (stale.parent / "steps.svg").exists()
