import contextlib
import gc
import importlib.metadata
import os
from pathlib import Path

import pytest
from support import emulation  # before xgnn

JAX_DEFAULTS = bool(os.environ.get("XGNN_TEST_JAX_DEFAULTS"))  # as users run it

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # spinning threads would starve other workers
# This code generator compiles in half the time. XLA stops at a flag that it does not know.
if importlib.metadata.version("jaxlib").startswith("0.10.") and not JAX_DEFAULTS:
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")

import jax
import numpy as np
import torch
from hypothesis import settings
from support import mixed_devices, pairs
from support.backends import DEVICES, JAX, TORCH, Jax, Torch, real_graphs, slow_among, unavailable

from xgnn.kernels import library

if not JAX_DEFAULTS:
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_num_cpu_devices", 4)
    jax.config.update("jax_default_matmul_precision", "highest")
    # The tests' arrays are tiny, so compiling is what takes the time.
    jax.config.update("jax_disable_most_optimizations", True)
    jax.config.update("jax_traceback_in_locations_limit", 0)
# The workers and the backends share most of their small programs. The key is the lowered program.
jax.config.update("jax_compilation_cache_dir", str(Path(__file__).parents[1] / "build" / "xla"))
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
if emulation.library is not None:
    emulation.register_xla_targets()

gc.set_threshold(50_000)  # tracers make many small objects, and few cycles

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="leave out no case of any test")


def pytest_configure(config):
    for line in [
        "covering: the facts by which a test's cases are chosen",
        "full: runs only with --full",
        "jax_defaults: runs only in `make test-jax-defaults`, which configures nothing in JAX",
    ]:
        config.addinivalue_line("markers", line)


def _is_exempt(item):
    """Whether the case is a row of the layer table that this test cannot apply to."""
    row = item.callspec.params.get("row") if hasattr(item, "callspec") else None
    return item.originalname in getattr(row, "exempt", ())


@pytest.hookimpl(tryfirst=True)  # so that -m and -k do not change the choice
def pytest_collection_modifyitems(config, items):
    left_out = {x for x in items if bool(x.get_closest_marker("jax_defaults")) != JAX_DEFAULTS}
    left_out |= set(filter(_is_exempt, items))
    if not config.getoption("full"):
        left_out |= pairs.left_out([item for item in items if item not in left_out])
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish():
    """Each full collection of garbage would otherwise walk every object of both frameworks."""
    gc.freeze()


def pytest_runtest_setup(item):
    """A test draws the same numbers in every run, whichever tests its worker ran before."""
    # torch.manual_seed takes milliseconds where it has to put off the seeding of a GPU.
    (torch if "cuda" in DEVICES else torch.default_generator).manual_seed(0)
    if hasattr(item.module, "RNG"):
        # Another seed than the module's, so that a test does not redraw the module's constants.
        item.module.RNG.bit_generator.state = np.random.PCG64(1).state


def _table(backends):
    # These compile for each case, and torch's rows run the same kernels and formulas.
    slow = [row for row in JAX if row.device in ("emulated", "portable")]

    @pytest.fixture(params=slow_among(backends, *slow), ids=repr)
    def fixture(request):
        return request.param

    return fixture


@pytest.fixture(scope="module", autouse=True)
def _few_programs():
    """Each compiled program takes memory mappings, of which a process has a limited number."""
    yield
    jax.clear_caches()


@pytest.fixture(autouse=True)
def _active_backend(request):
    with contextlib.ExitStack() as stack:
        for name in {"backend", "torch_backend", "jax_backend"} & set(request.fixturenames):
            row = stack.enter_context(request.getfixturevalue(name).active())
            if repr(row) == "torch-emulated":
                stack.enter_context(mixed_devices.refused())
        yield


backend = _table(TORCH + JAX)
torch_backend = _table(TORCH)
jax_backend = _table(JAX)


@pytest.fixture(scope="session")
def shared_data():
    return real_graphs()


@pytest.fixture(params=library.cpu_levels())
def level(request):
    before = library.cpu_level()
    library.set_cpu_level(request.param)
    yield
    library.set_cpu_level(before)


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def emulator():
    if emulation.library is None:
        unavailable("the CUDA emulator is not loaded")
    return emulation


@pytest.fixture(params=[Torch("emulated"), Jax("emulated")], ids=repr)
def emulated(request):
    with request.param.active() as active:
        yield active


@pytest.fixture
def in_torch():
    with Torch("emulated").active():
        yield
