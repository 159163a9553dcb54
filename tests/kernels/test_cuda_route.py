"""What the bindings and the launch code do around the CUDA kernels, on the emulator."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from support import emulation
from support.backends import Jax, Torch
from support.cases import cases, random_edges
from support.launches import LAUNCHES, star

from xgnn import Graph, ops
from xgnn.core.primitives import Contract
from xgnn.kernels import cuda, library, switches
from xgnn.torch_bridge import arrays as torch_arrays, launch as binding

TORCH, JAX = Torch("emulated"), Jax("emulated")
launches = pytest.mark.parametrize("launch", LAUNCHES, ids=repr)


def spmm(backend):
    (case,), edges = cases("spmm-sum"), random_edges()
    return backend.run(case.on(backend, edges), *case.sample(edges))


def test_the_route_launches_cuda_kernels_and_no_others(emulated):
    launched, runs = emulation.library.emulator_launches(), library.runs()
    spmm(emulated)
    assert emulation.library.emulator_launches() > launched
    assert library.runs() == runs


def test_a_call_with_nothing_to_write_still_launches(in_torch):
    graph, launched = star(0), emulation.library.emulator_launches()
    assert ops.gather_src(graph, torch.ones(3, 4)).shape == (0, 4)
    assert emulation.library.emulator_launches() == launched + 1


def test_every_kernel_is_launched(emulator):
    """In a process of its own, where no other test has launched any. Extend LAUNCHES to pass."""
    path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    done = subprocess.run(
        [sys.executable, "-m", "support.launches"],
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("stream_of", "fault"),
    [
        (lambda gpu: 0, "wrong stream: launch on the null stream"),
        (lambda gpu: 0x1234, "wrong stream: launch on an unknown stream"),
        (lambda gpu: emulation.library.emulator_stream(0), "wrong device: launch on the stream of"),
    ],
    ids=["null", "unknown", "of-another-device"],
)
def test_a_wrong_stream_is_caught(in_torch, monkeypatch, stream_of, fault):
    with monkeypatch.context() as patch, pytest.raises(emulation.EmulatorFault, match=fault):
        patch.setattr(binding, "stream_of", stream_of)
        spmm(TORCH)
    spmm(TORCH)  # no error lingers


def test_a_wrong_device_is_caught(in_torch, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="not on the device that"):
        patch.setattr(binding, "gpu_of", lambda device: 0)
        spmm(TORCH)


# The emulator's cudaGetDevice and cudaSetDevice go by their C++ names.
def current_device():
    device = ctypes.c_int(-1)
    assert emulation.library._Z13cudaGetDevicePi(ctypes.byref(device)) == 0
    return device.value


@pytest.mark.parametrize("current", [0, 1])
def test_the_current_device_is_restored(in_torch, monkeypatch, current):
    with emulation.posing():
        assert emulation.library._Z13cudaSetDevicei(current) == 0
        assert not cuda.device(1 - current).problem
        assert current_device() == current
        spmm(TORCH)
        assert current_device() == current
        monkeypatch.setattr(Contract, "scratch_bytes", lambda self: 0)
        with pytest.raises(ValueError, match=r"scratch is \d+ bytes too small"):
            ops.spmm(star(300), torch.ones(3, 4))
        assert current_device() == current


def bits(tensors):
    return [x.detach().contiguous().view(torch.uint8).numpy().tobytes() for x in tensors]


@launches
def test_alignment_and_schedule_change_no_bit(in_torch, launch):
    graph = TORCH.graph(random_edges(hub=270))
    for dtype in launch.dtypes[:4:3]:
        results = []
        for seed in range(2):
            emulation.library.emulator_seed(seed)
            results.append(bits(launch(graph, dtype, features=16)))
        with emulation.misaligned():
            results.append(bits(launch(graph, dtype, features=16)))
        assert results[0] == results[1] == results[2]


def test_both_frameworks_give_the_same_bits():
    (case,), edges = cases("spmm-sum-heads"), random_edges(hub=270)
    inputs, results = [x.astype(np.float32) for x in case.sample(edges, (2, 8))], []
    for backend in (TORCH, JAX):
        with backend.active():
            results.append(backend.run(case.on(backend, edges), *inputs))
            with emulation.misaligned():
                results.append(backend.run(case.on(backend, edges), *inputs))
    assert len({result.tobytes() for result in results}) == 1


# (heads, features) just past a whole number of threads or lane groups, which wastes the most.
ODD_SHAPES = [(1, 1), (5, 1), (3, 2), (1, 3), (3, 5), (1, 9), (2, 17), (1, 33), (1, 65), (1, 257)]


@launches
def test_scratch_suffices(in_torch, launch):
    """A kernel refuses too little scratch. Padding fills windows as edges do, at less cost."""
    index = torch.full((2, 257), -1)
    index[:, 0] = 1
    graph = Graph.from_edge_index(index, (3, 2))
    for dtype in launch.dtypes:
        for heads, features in ODD_SHAPES if "f" in launch.inputs[0] else ODD_SHAPES[:1]:
            launch(graph, dtype, heads, features)


@pytest.mark.parametrize("num_edges", [0, 1, 255, 256, 257, 1023, 1024, 1025])
def test_scratch_suffices_at_the_ends_of_chunks_and_tiles(in_torch, num_edges):
    with emulation.misaligned():
        result = ops.spmm(star(num_edges), torch.ones(3, 5, dtype=torch.float64))
    assert result.tolist() == [[0] * 5, [num_edges] * 5]


VALUES = np.array([1.0, 2.0, 4.0])
BAD_INDICES = pytest.mark.parametrize("bad", [2, -2, 2**32])


def scatter(values, index):
    return ops.scatter(values, index, 0, 2)


@BAD_INDICES
def test_a_bad_index_raises_eagerly(emulated, bad):
    with pytest.raises(IndexError, match=rf"index {bad} at position 1 is outside \[0, 2\)"):
        scatter(emulated.array(VALUES), emulated.array(np.array([0, bad, 1])))


@BAD_INDICES
def test_a_bad_index_is_nan_under_jit(bad):
    with JAX.active():
        assert_array_equal(JAX.run(scatter, VALUES, np.array([0, bad, 1])), [np.nan] * 2)


@BAD_INDICES
def test_a_bad_index_is_nan_under_capture(in_torch, bad):
    with emulation.capturing():
        assert_array_equal(TORCH.run(scatter, VALUES, np.array([0, bad, 1])), [np.nan] * 2)


def test_values_are_not_read_under_capture(in_torch):
    assert torch_arrays.can_read(torch.ones(1))
    with emulation.capturing():
        assert not torch_arrays.can_read(torch.ones(1))


def test_the_switch_makes_it_raise_under_jit(monkeypatch):
    monkeypatch.setattr(switches, "check_indices", True)
    with JAX.active():
        assert_array_equal(JAX.run(scatter, VALUES, np.array([0, -1, 1])), [1, 4])
        with pytest.raises(jax.errors.JaxRuntimeError, match="index 2 at position 1 is outside"):
            JAX.run(scatter, VALUES, np.array([0, 2, 1]))


def test_the_switch_makes_it_raise_under_capture(in_torch, monkeypatch):
    monkeypatch.setattr(switches, "check_indices", True)
    with emulation.capturing():
        assert_array_equal(TORCH.run(scatter, VALUES, np.array([0, -1, 1])), [1, 4])
        with pytest.raises(RuntimeError, match="index is out of range"):
            TORCH.run(scatter, VALUES, np.array([0, 2, 1]))
