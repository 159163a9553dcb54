"""`xgnn doctor` passes a sound installation, and only that."""

import importlib.util
from collections import Counter

import pytest
import torch

from xgnn import cli
from xgnn.cli.doctor import command as doctor
from xgnn.core.primitives import PRIMITIVES
from xgnn.kernels import cuda, library, switches
from xgnn.torch_bridge import arrays as torch_arrays, library as torch_library


@pytest.fixture
def run(capsys):
    def run(*arguments):
        return cli.main(["doctor", *arguments]), capsys.readouterr().out

    return run


@pytest.fixture
def float32_only(monkeypatch):
    monkeypatch.setattr(doctor, "PRECISIONS", {"float32": doctor.PRECISIONS["float32"]})


@pytest.mark.parametrize(
    ("framework", "dtypes"),
    [
        ("torch", doctor.PRECISIONS),
        pytest.param("jax", ["float32"], marks=pytest.mark.slow),  # each check compiles
        pytest.param("jax", doctor.PRECISIONS, marks=pytest.mark.full),
    ],
    ids=["torch", "jax-float32", "jax"],
)
def test_runs_every_primitive(run, monkeypatch, framework, dtypes):
    monkeypatch.setattr(doctor, "PRECISIONS", {name: doctor.PRECISIONS[name] for name in dtypes})
    before = Counter(library.runs().get("cpu"))
    status, text = run("--framework", framework)
    assert status == 0, text
    assert set(Counter(library.runs()["cpu"]) - before) == {p.name for p in PRIMITIVES}
    for fact in (torch.__version__[:4], library.cpu_level(), str(cuda.build()), "threads"):
        assert fact in text
    assert "on the native kernels" in text


@pytest.mark.parametrize(
    ("kernel", "fault", "message"),
    [
        ("fold", lambda x: x[-1].fill_(1), "FAILED spmm max in float32: the result at [19, 0, 0]"),
        ("softmax", lambda x: x[0].fill_(torch.nan), "edge_softmax in float32: the result at"),
        ("softmax_gradient", lambda x: x.mul_(1.01), "edge_softmax in float32: the slope along"),
        ("softmax_gradient", lambda x: x[0, 0].fill_(torch.inf), "the slope along"),
        ("expand", lambda x: 1 / 0, "FAILED segment in float32: ZeroDivisionError"),
    ],
    ids=["value", "nan", "gradient", "infinite-gradient", "error"],
)
def test_fails_on_a_planted_fault(run, float32_only, monkeypatch, kernel, fault, message):
    launch = torch_library.launch

    def faulty(xp, call, operands):
        result = launch(xp, call, operands)
        if call.name == kernel:
            fault(result)
        return result

    for caller in (torch_library, torch_arrays):  # with the dispatcher, and without
        monkeypatch.setattr(caller, "launch", faulty)
    status, text = run("--framework", "torch")
    assert status == 1
    assert message in text


def test_says_when_the_switch_chose_the_portable_form(run, float32_only, monkeypatch):
    monkeypatch.setattr(switches, "portable", True)
    status, text = run("--framework", "torch")
    assert status == 0, text
    assert "fell back to the portable form: XGNN_PORTABLE is set" in text


@pytest.mark.parametrize("required", [False, True])
def test_says_when_a_card_fell_back(run, float32_only, emulator, monkeypatch, required):
    monkeypatch.setattr(switches, "require_cuda", required)
    with emulator.in_torch(), emulator.posing((90, 61)):
        status, text = run("--framework", "torch")
    assert status == required
    assert "GPU 0: Emulated sm_90, sm_90: the kernels load" in text
    assert "XGNN_CUDA_ARCHS=61" in text
    assert ("fell back to the portable form: CUDA could not load" in text) != required


def test_a_broken_framework_does_not_hide_the_other(run, monkeypatch):
    monkeypatch.setitem(doctor.FRAMEWORKS, "torch", lambda: importlib.import_module("no_such"))
    monkeypatch.setattr(doctor, "CHECKS", doctor.CHECKS[:1])
    status, text = run()
    assert status == 1
    assert "torch: FAILED to start: ModuleNotFoundError" in text
    assert "cpu:0: 4 of 4 checks passed" in text


def test_needs_a_framework(capsys, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert cli.main(["doctor"]) == 1
    assert "the checks need torch or jax" in capsys.readouterr().err
