"""The harness of `make gpu-check`, on planted commands and figures."""

import importlib
import itertools
import json
import sys
import time
import types
from pathlib import Path

import pytest
import torch

from xgnn import ops


@pytest.fixture
def tools(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    names = ("check", "goals", "report", "runner", "sanitized", "stages")
    return types.SimpleNamespace(**{name: importlib.import_module(f"gpu_{name}") for name in names})


def test_the_limits_add_up_to_the_run(tools):
    limits, ends = tools.stages.LIMITS, tools.check.deadlines(tools.stages.STAGES, 1)
    assert list(ends) == list(limits)
    assert list(ends.values()) == list(itertools.accumulate(limits.values()))
    assert max(ends.values()) == 9 * 60
    assert tools.check.deadlines(["tests"], 1) == {("tests",): 9 * 60}


def python(tools, name, code, **options):
    return tools.runner.Job(name, [sys.executable, "-u", "-c", code], **options)


def runner_in(tools, folder):
    report = tools.report.Report("Title", folder / "report.md", folder / "saved.json")
    return tools.runner.Runner(report, folder)


@pytest.mark.parametrize(
    ("code", "options", "outcome", "failed"),
    [
        ("print('right')", {"proof": "right"}, "passed", False),
        ("pass", {"proof": "right"}, "FAILED", True),
        ("exit(3)", {}, "FAILED", True),
        ("exit('no device')", {"excuse": "no device"}, "incomplete", False),
        ("exit('no device\\nFAILED a test')", {"excuse": "no device"}, "FAILED", True),
        ("exit(3)", {"missing": "nvcc"}, "incomplete", False),
    ],
)
def test_outcomes(tools, tmp_path, code, options, outcome, failed):
    runner = runner_in(tools, tmp_path)
    passed = runner.run([python(tools, "job", code, **options)], time.monotonic() + 600)
    assert f"| job | {outcome} |" in runner.report.path.read_text()
    assert (passed, runner.report.failed) == (outcome == "passed", failed)


def test_a_job_ends_at_the_deadline(tools, tmp_path):
    runner, job = runner_in(tools, tmp_path), python(tools, "job", "import time; time.sleep(600)")
    assert not runner.run([job], time.monotonic() + tools.runner.GRACE + 0.2)
    assert "| job | TIMED OUT |" in runner.report.path.read_text() and runner.report.failed


def test_output_is_in_the_report_before_its_job_ends(tools, tmp_path, monkeypatch):
    monkeypatch.setattr(tools.runner, "REFRESH", 0)
    code = "print(6 * 7)\nwhile '\\n42' not in open('report.md').read(): pass"
    runner = runner_in(tools, tmp_path)
    runner.report.path.touch()
    assert runner.run([python(tools, "job", code)], time.monotonic() + 60)


def test_printed_tables_are_figures(tools, tmp_path):
    code = r"print('### torch\n\n| a |\nA warning\n| b |')"
    runner = runner_in(tools, tmp_path)
    assert runner.run([python(tools, "job", code, prints_tables=True)], time.monotonic() + 600)
    assert "## Figures of job\n\n### torch\n\n| a |\n| b |\n" in runner.report.path.read_text()


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_messages_have_the_card_alone_and_their_full_size_on_it(tools, device):
    (job,) = tools.stages.jobs("messages", tools.stages.Setup(device, "90", 8192, ""))
    assert ("messages",) in tools.stages.LIMITS
    assert job.command[2:5] == ["benchmarks.messages", "--device", device]
    assert ("--points" in job.command) == (device == "cpu")


def test_a_later_run_adds_to_the_report(tools, tmp_path):
    for name, code in [("first", "exit('wrong')"), ("second", "exit(1)"), ("second", "pass")]:
        runner = runner_in(tools, tmp_path)
        runner.run([python(tools, name, code)], time.monotonic() + 600)
    text = runner.report.path.read_text()
    assert "| earlier run; exit status 1 |" in text and "\nwrong" in text
    assert text.count("| second |") == text.count("| second | passed |") == 1
    assert not runner.report.failed


def test_figures_are_set_against_the_goals(tools, tmp_path):
    def cell(ms, mb=1, status="ok", repeats=None):
        return {"median": ms / 1e3, "peak_bytes": mb * 1e6, "status": status, "repeats": repeats}

    ours = {"xgnn-torch": cell(1, 10, repeats=True), "xgnn-jax": cell(4, 20, repeats=True)}
    peers = {"torch.sparse": cell(3), "pyg": cell(8, 40), "jax.ops": cell(0.1, status="disagrees")}
    rows = dict.fromkeys(("spmm-sum", "scatter", "gat", "graph-sorted"), ours | peers)
    rows["gcn"] = {"xgnn-torch": cell(1, status="disagrees", repeats=False)}
    entries = [{"work": work, "graph": "g", "cells": cells} for work, cells in rows.items()]
    (path := tmp_path / "results.json").write_text(json.dumps({"rows": entries}))
    assert [line.strip("| ") for line in tools.goals.figures(path).splitlines()[2:]] == [
        "spmm-sum on g, time | 1x | torch.sparse 3 ms | "
        "1 ms, 3.00x: met | 4 ms, 0.75x: **missed** | yes",
        "scatter on g, time | 2x | torch.sparse 3 ms | "
        "1 ms, 3.00x: met | 4 ms, 0.75x: **missed** | yes",
        "gat on g, time | 4x | pyg 8 ms | 1 ms, 8.00x: met | 4 ms, 2.00x: **missed** | yes",
        "gat on g, memory | 3x | pyg 40 MB | 10 MB, 4.00x: met | 20 MB, 2.00x: **missed** | yes",
        "graph-sorted on g, time | none | torch.sparse 3 ms | 1 ms, 3.00x | 4 ms, 0.75x | yes",
        "gcn on g, time | 2x | not measured | disagrees | not measured | **no**",
    ]


def test_under_the_sanitizers_operands_come_from_the_host(tools, monkeypatch):
    """In the backward pass too, whose cotangent torch's own kernels write."""
    copied, x = [], torch.ones(3, 4, requires_grad=True)
    monkeypatch.setattr(torch.Tensor, "cpu", lambda x: copied.append(list(x.shape)) or x)
    with tools.sanitized.ThroughTheHost():
        ops.scatter(x, torch.tensor([0, 1, 1]), 0, 2).square().sum().backward()
    assert [3, 4] in copied and [2, 4] in copied
    assert x.grad[:, 0].tolist() == [2, 4, 4]
