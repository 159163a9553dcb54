"""What exports get wrong most often; the switch itself; compiled force training; and TVM."""

import copy
import importlib.util
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import elsewhere
from support.pairs import full_among
from torch.export import Dim

import xgnn
from xgnn import ops
from xgnn.kernels import switches

REDUCTIONS = ("sum", "mean", "max", "min", "mul", "std", "logsumexp", "argmax")


class Scatters(torch.nn.Module):
    def forward(self, arrays):
        x, index = arrays
        reduced = [ops.scatter(x, index, 0, None, name) for name in REDUCTIONS]
        return *reduced, ops.softmax(x, index)


def hard_cases():
    """Empty segments, negative maxima, padding that holds NaN, NaN, no rows, and one hot index."""
    x = np.array([[-1, 2], [-3, 2], [np.nan, 1], [4, -np.inf], [np.nan, np.nan], [5, 0]], "f4")
    many = 1 + np.random.default_rng(0).integers(-2, 3, (60_000, 2)).astype("f4") / 1024
    return [
        (x, np.array([3, 3, 0, 0, -1, 6])),
        (x[:0], np.zeros(0, int)),
        (x[:1], np.array([2])),
        (many, np.arange(60_000) % 2 * 2),
    ]


@pytest.fixture(scope="module")
def alone():
    yield (process := elsewhere.Process(alone=True))
    process.close()


@pytest.mark.slow
@pytest.mark.parametrize("kind", full_among(["onnx", "program", "script"], "program"))
def test_scatter_without_xgnn(alone, tmp_path, kind):
    model, path = Scatters().eval(), tmp_path / "saved.pt2"
    example, shapes = ((torch.randn(9, 2), torch.arange(9) % 4),), (({0: Dim.DYNAMIC},) * 2,)
    with xgnn.portable():
        if kind == "onnx":
            torch.onnx.export(model, example, path, dynamic_shapes=shapes, verbose=False)
        elif kind == "program":
            torch.export.save(torch.export.export(model, example, dynamic_shapes=shapes), path)
        else:
            torch.jit.trace(model, example).save(path)
    for case, found in zip(hard_cases(), alone.run(kind, path, hard_cases()), strict=True):
        expected = model(tuple(map(torch.tensor, case)))
        for name, ours, theirs in zip((*REDUCTIONS, "softmax"), found, expected, strict=True):
            assert_allclose(ours, theirs.numpy(), 1e-3, 1e-6, err_msg=name, strict=True)


def test_a_portable_program_has_the_same_gradient_at_ties():
    x, index = torch.tensor([0.0, -1, 2, 2], requires_grad=True), torch.tensor([0, 0, 2, 2])
    with xgnn.portable():
        traced = torch.jit.trace(lambda x, index: ops.scatter(x, index, 0, 3, "max"), (x, index))
    assert "xgnn::" not in str(traced.inlined_graph)
    assert torch.autograd.grad(traced(x, index).sum(), x)[0].tolist() == [1, 0, 0.5, 0.5]


@pytest.mark.slow
def test_an_overflow_in_onnx_gives_nan(alone, tmp_path):
    class Model(torch.nn.Module):
        def forward(self, index):
            return ops.spspmm(index, index[0] * 1.0, index, None, 3, 3, 3, capacity=4)[1:]

    ring, star = np.array([[0, 1, 2], [1, 2, 0]]), np.array([[1, 2, 0, 0], [0, 0, 1, 2]])
    arguments = (torch.tensor(ring),), tmp_path / "saved"
    torch.onnx.export(Model().eval(), *arguments, dynamic_shapes=({1: Dim.DYNAMIC},), verbose=False)
    fits, overflows = alone.run("onnx", tmp_path / "saved", [(ring,), (star,)])
    assert fits[0].tolist() == [0, 1, 2, 0] and fits[1] == 3
    assert np.isnan(overflows[0]).all() and overflows[1] == 5


def test_the_switch_reaches_past_jaxs_caches_and_ends():
    step = jax.jit(lambda x, index: ops.scatter(x, index, 0, 3))

    def is_native():
        return "xgnn_contract" in step.lower(np.ones(2), np.arange(2)).as_text()

    assert is_native()
    with pytest.raises(KeyError), xgnn.portable():
        assert not is_native()
        raise KeyError
    assert is_native() and not switches.portable


@pytest.mark.parametrize("compiler", full_among(["aot_eager", "inductor"], "inductor"))
@pytest.mark.slow
def test_compiled_force_training(monkeypatch, compiler):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    import forces

    from xgnn.potentials import predict

    torch.compiler.reset()
    twin = copy.deepcopy(model := xgnn.torch.module(forces.Potential()))
    compiled = torch.compile(predict, fullgraph=True, dynamic=True, backend=compiler)
    for later, data in enumerate([forces.molecules(), forces.molecules(7, padding=9)]):
        with torch._dynamo.config.patch(error_on_recompile=bool(later)):
            found = forces.train_in_torch(model, data, 5, compiled)
        assert_allclose(found, forces.train_in_torch(twin, data, 5), 1e-4)


@pytest.mark.full
@pytest.mark.skipif(not importlib.util.find_spec("tvm"), reason="optional: pip install apache-tvm")
def test_tvm(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "with_tvm.py"
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.count("equals eager") == 2, done.stderr
