"""The benchmark harness, on a tiny graph. Nothing here asserts a time."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import xgnn
from xgnn.kernels import library

ROOT = Path(__file__).parents[2]

PLANTED = """
import os
import time

import numpy as np

from benchmarks.problem import Trial

def trial(call):
    return Trial(call, lambda result: result)

def spmm(p, edges=slice(None)):
    (source, target), out = p.edge_index()[:, edges], np.zeros_like(p.x())
    np.add.at(out, target, p.x()[source])
    return out

def hog():
    held = np.ones(2**26)
    time.sleep(60)

def with_scratch(p):
    np.ones(2**23)
    return spmm(p)

TASKS = {
    "spmm sum": lambda p: trial(lambda: spmm(p, slice(1, None))),
    "spmm max": lambda p: trial(lambda: os._exit(3)),
    "sddmm": lambda p: trial(lambda: 1 / 0),
    "aggregate": lambda p: trial(hog),
    "graph": lambda p: trial(lambda: with_scratch(p)),
}
"""

KILLER = """
def kill_the_run():
    results = os.path.join(os.path.dirname(__file__), "results.json")
    for _ in range(1000):
        time.sleep(0 if os.path.exists(results) else 0.01)
    os.kill(os.getppid(), 9)
    os._exit(0)

TASKS["sddmm"] = lambda p: trial(kill_the_run)
"""

UNSTEADY = """
scales = iter(1 + 1e-6 * np.arange(99))
TASKS["spmm sum"] = lambda p: trial(lambda: spmm(p) * next(scales))
"""

PROGRAM = """
import sys

from benchmarks import __main__, processes
from benchmarks.contenders import CONTENDERS, Contender

processes.bandwidth = lambda settings: (1e10, None)  # measuring it takes seconds and a gigabyte
CONTENDERS["planted"] = Contender("planted", "peer", "torch", "planted:TASKS")
CONTENDERS["ours"] = Contender("ours", "xgnn", "torch", "planted:TASKS")
CONTENDERS["absent"] = Contender("absent", "peer", "torch", "absent:TASKS", ("no_such_peer",))
sys.exit(__main__.main(sys.argv[1:]))
"""


def benchmark(folder, flags):
    """The exit status, the rows by work, and the report."""
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    flags = f"--graph tiny --width 47 --threads 1 --budget 0 {flags}".split()
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, *flags, "--out", folder, "--data", folder],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr, done.stderr
    rows = json.loads((folder / "results.json").read_text())["rows"]
    return done.returncode, {row["work"]: row for row in rows}, (folder / "report.md").read_text()


@pytest.mark.slow
def test_xgnn_agrees_with_the_references_and_in_both_frameworks(tmp_path):
    works = "spmm-sum spmm-max sddmm aggregate edge-softmax graph-shuffled scatter gcn"
    flags = f"--work {works} --contender xgnn-torch xgnn-jax torch.sparse --graph cora"
    status, rows, report = benchmark(tmp_path, flags)
    assert status == 0, report
    assert list(rows) == works.split()
    for row in rows.values():
        assert row["cells"]["xgnn-torch"]["error"] < 1e-4
        assert row["cells"]["xgnn-jax"]["error"] < 1e-4
    cells = rows["spmm-sum"]["cells"]
    ratio = cells["torch.sparse"]["median"] / cells["xgnn-jax"]["median"]
    assert rows["spmm-sum"]["ratios"]["jax"]["fastest_peer"] == ratio
    assert rows["spmm-sum"]["memory_floor"] > 0
    assert "torch.sparse: has no step" in report
    assert "Skipped cora" in report


@pytest.mark.full
def test_the_product_and_the_searches_agree_with_scipy(tmp_path):
    flags = "--work spspmm knn radius --contender xgnn-torch xgnn-jax scipy scipy-unsorted"
    status, rows, report = benchmark(tmp_path, flags)
    assert status == 0, report
    for work in ("spspmm", "knn", "radius"):
        for contender in ("xgnn-torch", "xgnn-jax", "scipy"):
            assert rows[work]["cells"][contender]["error"] < 1e-6
    assert rows["spspmm"]["cells"]["scipy-unsorted"]["error"] < 1e-6


def test_one_wrong_neighbour_or_entry_disagrees(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    from benchmarks import graphs
    from benchmarks.agreement import TOLERANCE
    from benchmarks.contenders.scipy import TASKS
    from benchmarks.works import WORKS

    for name in ("spspmm", "knn", "radius"):
        work = WORKS[name]
        problem = work.problem(graphs.load("tiny", tmp_path, tmp_path), 1, "cpu")
        trial, expected = TASKS[name](problem), work.reference(problem)
        result = trial.read(trial.call())
        assert work.error(work.digest(result, problem), expected) <= TOLERANCE
        moved = result[0][0] if name == "spspmm" else result[0]
        moved[0] += 1
        assert work.error(work.digest(result, problem), expected) > TOLERANCE


@pytest.mark.full
def test_the_step_on_csr_features_agrees_with_pyg(tmp_path, shared_data):
    (tmp_path / "cora.npz").symlink_to(shared_data / "cora.npz")
    flags = "--work features-csr --contender xgnn-torch pyg --graph cora"
    status, rows, report = benchmark(tmp_path, flags)
    assert status == 0, report
    assert rows["features-csr"]["cells"]["xgnn-torch"]["error"] < 1e-4
    assert "the graph has no features" in report  # tiny


@pytest.mark.full
def test_the_steps_on_fresh_batches_agree_with_pyg(tmp_path, shared_data):
    (tmp_path / "TU").symlink_to(shared_data / "TU")
    flags = "--work molecules sampled --contender xgnn-torch xgnn-jax pyg --graph mutag"
    status, rows, report = benchmark(tmp_path, flags)
    assert status == 0, report
    for work in ("molecules", "sampled"):
        for contender in ("xgnn-torch", "xgnn-jax"):
            assert rows[work]["cells"][contender]["error"] < 2e-3
        assert rows[work]["ratios"]["torch"]["baseline"] > 0
    assert "the graph is no set of molecules" in report  # tiny


@pytest.mark.parametrize(("work", "graph"), [("molecules", "mutag"), ("sampled", "tiny")])
def test_a_batch_that_comes_again_is_sorted_again(monkeypatch, tmp_path, shared_data, work, graph):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import batches, graphs, training
    from benchmarks.contenders.xgnn_torch import TASKS
    from benchmarks.works import WORKS

    monkeypatch.setattr(batches, "MOLECULE_BATCHES", 1)
    monkeypatch.setattr(batches, "SAMPLED_BATCHES", 1)
    problem = WORKS[work].problem(graphs.load(graph, shared_data, tmp_path), 8, "cpu")
    trial, runs = TASKS[WORKS[work].task](problem), []
    for _ in range(2):
        before = training.kernel_runs()
        trial.call()
        runs.append(training.kernel_runs() - before)
    assert runs[0] == runs[1] and any(name.startswith("group") for _, name in runs[0])


def test_sampled_edges_are_sorted_as_jraph_is_told(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import batches, graphs
    from benchmarks.works import WORKS

    monkeypatch.setattr(batches, "SEEDS", 4)
    problem = WORKS["sampled"].problem(graphs.load("tiny", tmp_path, tmp_path), 8, "cpu")
    for plain, padded in zip(
        *(batches.sampled(problem, pad) for pad in (False, True)), strict=True
    ):
        assert np.array_equal(padded.edge_index[:, padded.edge_mask], plain.edge_index)
        assert (np.diff(plain.edge_index[1]) >= 0).all()


def test_the_level_reaches_the_kernels_and_the_report(tmp_path):
    level = library.cpu_levels()[-1]
    check = f"from xgnn.kernels import library\nassert library.cpu_level() == {level!r}\n"
    (tmp_path / "planted.py").write_text(PLANTED + check)
    status, _, report = benchmark(tmp_path, f"--work graph-sorted --contender ours --level {level}")
    assert status == 0 and f"SIMD level {level}" in report


@pytest.mark.slow
def test_the_small_calls_agree_with_pyg(monkeypatch, capsys, shared_data):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import small_calls, turns

    monkeypatch.setattr(turns, "TURN_SECONDS", 0)
    flags = ["--rounds", "1", "--data", str(shared_data)]
    assert small_calls.main(flags) == 0
    monkeypatch.setattr(small_calls.layers, "global_mean_pool", small_calls.layers.global_add_pool)
    assert small_calls.main(flags) == 1
    assert capsys.readouterr().out.count("**FAILED**") == 1


@pytest.mark.slow
def test_the_potentials_agree_with_pyg(monkeypatch, shared_data):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import potentials

    (atoms,) = potentials.ase.io.read(shared_data / "atoms" / "silicon_test.xyz", ":1")
    with potentials.jax.enable_x64(False):
        assert potentials._schnets((8, 8, 1, 8), [atoms], True)[1]
        monkeypatch.setattr(potentials.xgnn.checkpoint, "transfer", lambda _, model: model)
        assert not potentials._schnets((8, 8, 1, 8), [atoms], False)[1]


@pytest.mark.slow
def test_a_converted_step_agrees_with_the_native_one_and_pygs(monkeypatch, capsys, shared_data):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import converted, turns

    monkeypatch.setattr(turns, "TURN_SECONDS", 0)
    flags = ["--rounds", "1", "--graph", "cora", "--only", "GCN", "--data", str(shared_data)]
    assert converted.main(flags) == 0
    monkeypatch.setattr(converted.checkpoint, "transfer", lambda model, native: native)
    assert converted.main(flags) == 1
    assert capsys.readouterr().out.count("**FAILED**") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
@pytest.mark.slow
def test_planted_faults_are_reported_and_the_run_goes_on(tmp_path):
    (tmp_path / "planted.py").write_text(PLANTED)
    expected = {
        "spmm-sum": ("disagrees", "NumPy", True),
        "spmm-max": ("crashed", "status 3", True),
        "sddmm": ("crashed", "ZeroDivisionError", True),
        "aggregate": ("out of memory", "0.3 GB", False),
        "scatter": ("unavailable", "has no scatter", False),
        "graph-sorted": ("ok", "", False),
    }
    flags = f"--work {' '.join(expected)} --contender planted absent --memory 0.3"
    status, rows, report = benchmark(tmp_path, flags)
    assert status == 1
    for work, (outcome, note, failed) in expected.items():
        cell, absent = rows[work]["cells"].values()
        assert (cell["status"], cell["failed"]) == (outcome, failed)
        assert note in cell["note"]
        assert (absent["note"], absent["failed"]) == ("no_such_peer is not installed", False)
    assert "**FAILED** planted, spmm sum: tiny, width 47: disagrees" in report
    assert rows["graph-sorted"]["cells"]["planted"]["peak_bytes"] == pytest.approx(2**26, rel=0.1)


@pytest.mark.parametrize(
    ("loss", "scale", "agrees"),
    [(2.0, 1.0, True), (2.02, 1.0, False), (2.0, 1.01, False), (np.nan, 1.0, False)],
)
def test_a_step_is_judged_by_loss_and_gradients_in_any_layout(monkeypatch, loss, scale, agrees):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.agreement import TOLERANCE
    from benchmarks.works import WORKS

    work, rng = WORKS["gcn"], np.random.default_rng(0)
    weight, bias = rng.normal(size=(16, 47)), rng.normal(size=16)
    found = work.digest((loss, [bias, scale * weight.T]))
    assert (work.error(found, work.digest((2.0, [weight, bias]))) <= TOLERANCE) == agrees


def test_a_killed_run_keeps_its_finished_cells(tmp_path):
    """The run dies while the contender's process is still at work."""
    (tmp_path / "planted.py").write_text(PLANTED + KILLER)
    status, rows, report = benchmark(tmp_path, "--work graph-sorted sddmm --contender planted")
    assert status == -signal.SIGKILL
    assert rows["graph-sorted"]["cells"]["planted"]["error"] < 1e-6
    assert not rows["sddmm"]["cells"] and "| planted |" in report


def test_a_result_that_does_not_repeat_fails(tmp_path):
    (tmp_path / "planted.py").write_text(PLANTED + UNSTEADY)
    status, rows, _ = benchmark(tmp_path, "--work spmm-sum graph-sorted --contender ours")
    assert status == 1
    assert rows["spmm-sum"]["cells"]["ours"]["note"] == "a second call gave other bits"
    assert rows["graph-sorted"]["cells"]["ours"]["repeats"]


def without_edges(problem):
    return replace(problem, edges=replace(problem.edges, index=problem.edges.index[:, :0]))


@pytest.mark.parametrize(
    ("plant", "fault"),
    [
        (lambda problem, stack: problem, None),
        (lambda problem, stack: replace(problem, dropout=0.1), "the second run gave other bits"),
        (lambda problem, stack: stack.enter_context(xgnn.portable()) or problem, "did not run on"),
        (lambda problem, stack: without_edges(problem), "did not halve"),
    ],
    ids=["right", "random", "portable", "no messages"],
)
@pytest.mark.slow
def test_training_is_judged(monkeypatch, plant, fault):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import graphs, training
    from benchmarks.contenders.xgnn_torch import TASKS

    edges = training.within_classes(graphs._power_law(1600, 6400))
    with contextlib.ExitStack() as stack:
        problem = plant(training.Communities(edges, 16, "cpu", layer="GATConv"), stack)
        found = training.faults(TASKS["step"], problem)
    assert (len(found) == 1 and fault in found[0]) if fault else not found
