"""A GPU that cannot run the kernels gets one clear warning, and the right values all the same."""

import contextlib
import os
import subprocess
import sys
import warnings
from typing import NamedTuple
from unittest import mock

import jax
import pytest
from numpy.testing import assert_allclose
from support import emulation
from support.backends import Jax, Torch
from support.cases import cases, random_edges

from xgnn.kernels import cuda, library, switches
from xgnn.torch_bridge import launch
from xgnn.xla_ffi import lowering

NO_IMAGE = "CUDA could not load the kernels (cudaErrorNoKernelImageForDevice)"
BUILT = "This build has CUDA 13.0 kernels for sm_75 compute_75"


@pytest.fixture(autouse=True)
def _nothing_compiled():
    """JAX's caches do not know which machine a program was lowered on."""
    jax.clear_caches()


class Machine(NamedTuple):
    """The emulator has one build. For any other, `answers` stand in for the library's."""

    name: str
    cards: tuple[int, ...]
    driver: int
    says: list[str]
    answers: dict | None = None

    @contextlib.contextmanager
    def posed(self):
        with emulation.posing(self.cards, self.driver), contextlib.ExitStack() as stack:
            for function, answer in (self.answers or {}).items():
                stack.enter_context(mock.patch.object(library, function, return_value=answer))
            yield


def fix(capability):
    return f"XGNN_CUDA=ON XGNN_CUDA_ARCHS={capability} pip install --force-reinstall"


WITHOUT_CUDA = {
    "cuda_build": (0, ""),
    "cuda_device": (0, 0, "", 0, "this build has no CUDA kernels"),
}
MACHINES = [
    Machine(
        "old-card",
        (52, 52),
        13000,
        ["(Emulated sm_52, sm_52; driver for CUDA 13.0)", BUILT, "Put nvcc 12 on PATH", fix(52)],
    ),
    Machine("too-old-card", (35, 35), 13000, ["sm_35", BUILT, "no kernels for cards older than"]),
    Machine(
        "architecture-not-built",
        (80, 80),
        13000,
        ["(A100, sm_80; driver for CUDA 13.0)", "for sm_90 compute_90", f"Run: {fix(80)}"],
        {
            "cuda_build": (13000, "sm_90 compute_90"),
            "cuda_device": (2, 13000, "A100", 80, NO_IMAGE),
        },
    ),
    Machine(
        "old-driver",
        (86, 86),
        12040,
        ["sm_86; driver for CUDA 12.4", "InsufficientDriver", BUILT, "put nvcc 12.4 on", fix(86)],
    ),
    Machine(
        "driver-older-than-the-ptx",
        (80, 80),
        12040,
        ["(A100, sm_80; driver for CUDA 12.4)", f"compute_50. Run: {fix(80)}"],
        {
            "cuda_build": (12090, "sm_90 compute_50"),
            "cuda_device": (2, 12040, "A100", 80, "cudaErrorUnsupportedPtxVersion"),
        },
    ),
    Machine(
        "driver-older-than-any-toolkit",
        (86, 86),
        11080,
        ["sm_86; driver for CUDA 11.8", BUILT, "Update the driver to one for CUDA 13.0.\n"],
    ),
    Machine("no-driver", (), 0, ["unknown card; no driver found", BUILT, "Install an NVIDIA"]),
    Machine(
        "build-without-cuda",
        (89, 89),
        13000,
        ["sm_89; driver for CUDA 13.0", "This build has no CUDA kernels", "Put nvcc on", fix(89)],
        WITHOUT_CUDA,
    ),
    Machine(
        "full-card",
        (90, 90),
        13000,
        ["H100, sm_90", "Free the card"],
        {"cuda_device": (2, 13000, "H100", 90, "cudaErrorMemoryAllocation: out of memory")},
    ),
    Machine("two-different-cards", (90, 61), 13000, ["GPU 1 (Emulated sm_61", BUILT, fix(61)]),
]
machines = pytest.mark.parametrize("machine", MACHINES, ids=lambda machine: machine.name)


@pytest.fixture(params=[Torch("emulated"), Jax("emulated")], ids=repr)
def emulated(request, emulator):
    """For each test anew, since JAX decides when it compiles."""
    with request.param.active() as active, mock.patch.object(switches, "require_cuda", False):
        yield active


def check_values(backend):
    """Returns how many kernels were launched, and the warnings."""
    (case,), edges = cases("spmm-sum"), random_edges()
    inputs, launches = case.sample(edges), emulation.library.emulator_launches()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_allclose(backend.run(case.on(backend, edges), *inputs), case.expect(edges, *inputs))
    messages = [str(warning.message) for warning in caught if warning.category is RuntimeWarning]
    return emulation.library.emulator_launches() - launches, messages


@machines
def test_warns_once_and_takes_the_portable_form(emulated, machine):
    with machine.posed():
        launches, (message,) = check_values(emulated)
    assert launches == 0
    for fact in (*machine.says, "portable form", "XGNN_REQUIRE_CUDA=1"):
        assert fact in message


@machines
def test_the_switch_makes_it_an_error(emulated, machine, monkeypatch):
    monkeypatch.setattr(switches, "require_cuda", True)
    with machine.posed():
        for _ in range(2):
            with pytest.raises(RuntimeError, match="XGNN_REQUIRE_CUDA makes this") as raised:
                check_values(emulated)
            assert all(fact in str(raised.value) for fact in machine.says)


def test_a_good_card_beside_an_old_one(emulated, monkeypatch):
    """torch decides for each device. JAX lowers before it knows the device, so it decides once."""
    monkeypatch.setattr(lowering, "local_gpus", lambda: [0, 1])
    with emulation.posing((61, 90)):
        launches, messages = check_values(emulated)
    if emulated.framework == "torch":
        assert launches and not messages
    else:
        assert not launches and len(messages) == 1 and "GPU 0 (Emulated sm_61" in messages[0]


def test_a_card_newer_than_the_build_runs_the_kernels(emulated):
    with emulation.posing((130, 130), 14000):
        launches, messages = check_values(emulated)
    assert launches and not messages


def test_the_portable_switch_is_silent(emulated, monkeypatch):
    monkeypatch.setattr(switches, "portable", True)
    with emulation.posing((52, 52)):
        assert check_values(emulated) == (0, [])


def test_rocm_is_not_cuda(monkeypatch):
    monkeypatch.setattr(launch.torch.version, "hip", "7.0")
    assert not launch.has_kernels(launch.torch.device("cuda", 0))


@pytest.mark.skipif(sys.platform != "linux", reason="needs glibc's loader log")
def test_importing_touches_no_gpu():
    """The real library, whose runtime can reach a GPU only by loading the driver."""
    script = """if True:
        import os
        from xgnn import cli, ops
        from xgnn.kernels import cuda
        from xgnn.torch_bridge import _bridge
        from xgnn.xla_ffi import _handlers
        cuda.build()
        os.write(2, b"IMPORTED")
        cuda.device(0)
    """
    environment = {**os.environ, "LD_DEBUG": "files"}
    log = subprocess.run(
        [sys.executable, "-P", "-c", script], env=environment, capture_output=True, check=True
    ).stderr
    importing, asking = log.split(b"IMPORTED")
    assert b"libcuda.so" not in importing
    assert b"libcuda.so" in asking


@pytest.mark.slow
def test_importing_the_frameworks_asks_about_no_gpu():
    script = """if True:
        from xgnn.kernels import cuda
        cuda.device = None
        import jax._src.xla_bridge, torch
        from xgnn.torch_bridge import arrays
        from xgnn.xla_ffi import arrays
        assert not torch.cuda.is_initialized()
        assert not jax._src.xla_bridge.backends_are_initialized()
    """
    subprocess.run([sys.executable, "-P", "-c", script], check=True)


def test_versions_read_as_nvidia_writes_them():
    assert [cuda.version(number) for number in (12090, 13000)] == ["12.9", "13.0"]
