"""The benchmark of messages, on a few points. Nothing here asserts a time."""

import importlib
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    names = ("__main__", "measuring", "modes", "works")
    modules = {n.strip("_"): importlib.import_module(f"benchmarks.messages.{n}") for n in names}
    return types.SimpleNamespace(**modules)


def rows(text):
    lines = [line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("| ")]
    return [cells for cells in lines if cells[0] not in ("Work", "---")]


@pytest.mark.parametrize(
    ("flags", "count"),
    [
        ("--framework torch --skip-compiled-peer --work forces gine gcn", 4),
        pytest.param("--framework jax --work egnn", 1, marks=pytest.mark.slow),
        pytest.param("--skip-compiled-peer", 24, marks=pytest.mark.full),
        pytest.param("--mode small --work egnn gen", 4, marks=pytest.mark.full),
        pytest.param("--mode large --work gine", 2, marks=pytest.mark.full),
    ],
)
def test_every_contender_agrees_with_its_peer(flags, count):
    command = [sys.executable, "-m", "benchmarks.messages", "--points", "40", "--rounds", "1"]
    done = subprocess.run([*command, *flags.split()], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(rows(done.stdout)) == count


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({}, ""),
        ({"out": np.full(4, 1.001)}, "out is off by 1.0e-03"),
        ({"weight": np.full(4, 1.01e-6)}, "weight is off by 1.0e-02"),
        ({"weight": np.full(4, np.nan)}, "weight is off by nan"),
        ({"out": np.ones(1)}, "out has the shape (1,), not (4,)"),
        ({"bias": np.ones(4)}, "only one of the two has bias"),
    ],
)
def test_each_array_is_judged_by_its_own_size(bench, changes, fault):
    expected = {"out": np.ones(4), "weight": np.full(4, 1e-6)}
    assert bench.measuring.disagreement(expected | changes, expected) == fault


def planted(seconds, peak, out=1.0):
    return types.SimpleNamespace(
        results=lambda: {"out": np.full(1, out)}, seconds=lambda: seconds, peak_bytes=lambda: peak
    )


def test_time_is_against_the_best_peer_and_memory_against_the_eager_one(bench):
    contenders = {
        "peer": planted(0.6, 800e6),
        "peer, compiled": planted(0.4, 100e6),
        "right": planted(0.2, 200e6),
        "wrong": planted(0.1, 100e6, out=2),
    }
    framework = bench.measuring.Framework("torch", "PyG", lambda *_: contenders, lambda: 0)
    (found,) = bench.modes.usual(framework, [bench.works.WORKS["egnn"]], 40, 1)
    assert found.theirs == {"time": 0.4, "memory": 800e6}
    assert found.ours == {
        "right": {"time": 0.2, "memory": 200e6},
        "wrong": {"time": None, "memory": None},
    }
    assert found.goals == {"time": 2.5, "memory": 4}
    assert found.fault == "wrong disagrees: out is off by 1.0e+00"


def test_a_large_run_leaves_out_what_would_not_fit(bench):
    def contenders(work, cloud):
        gradient = cloud.edge_gradient_bytes(work)
        return {"peer": planted(1, 10 * gradient), "ours": planted(1, gradient + 1e5)}

    framework = bench.measuring.Framework("torch", "PyG", contenders, lambda: 20e6)
    (found,) = bench.modes.large(framework, [bench.works.WORKS["gine"]], 1000, 1)
    assert (found.theirs["memory"], found.ours["ours"]["memory"]) == (None, 4.196e6)
    assert [*found.more.values()] == [8.292, 4.096]


@pytest.mark.parametrize(
    "flags",
    ["--points 16", "--rounds 0", "--mode small --compile-ours", "--framework jax --work gat"],
)
def test_bad_options_are_refused(bench, flags):
    with pytest.raises(SystemExit, match="2"):
        bench.main.main(flags.split())
