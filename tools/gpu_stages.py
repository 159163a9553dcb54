"""The stages of gpu_check.py: their order, their time limits and their commands."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from gpu_runner import Job

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build" / "gpu-check"
SITE = WORK / "site"
PYTHON = sys.executable
CORES = len(os.sched_getaffinity(0))

# Seconds, with the most valuable evidence first. Stages on one line share the card.
LIMITS = {
    ("build",): 140,
    ("training", "doctor", "capture"): 50,
    ("goals",): 100,
    ("tests", "sanitizers"): 115,
    ("hub",): 35,
    ("batch",): 40,
    ("messages",): 60,
}
FOR_CORES = 16  # on fewer, the limits grow in proportion
STAGES = [name for names in LIMITS for name in names]

BUILD_NEEDS = ("pip", "scikit_build_core", "nanobind", "jaxlib")
TEST_NEEDS = ("pytest", "hypothesis", "torch", "jax")
SOME_TESTS_NEED = ("flax", "optax", "torch_geometric", "networkx")
FRAMEWORKS = {"torch": ("torch",), "jax": ("jax", "flax", "optax")}
SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")
SANITIZED = (PYTHON, "tools/gpu_sanitized.py")

# The graph, the works and the contenders. torch.sparse is cuSPARSE, and jax.ops is plain XLA.
BENCHMARKS = {
    "goals": (
        "large",
        "spmm-sum spmm-max edge-softmax scatter graph-shuffled gcn gat",
        "xgnn-torch torch.sparse pyg xgnn-jax jax.ops embedding_bag pyg-csr",
    ),
    "hub": (
        "hub",
        "spmm-sum spmm-max edge-softmax graph-shuffled",
        "xgnn-torch torch.sparse pyg xgnn-jax",
    ),
    "batch": (
        "molecules",
        "spmm-sum graph-sorted gcn-raw gat-raw",
        "xgnn-torch pyg xgnn-jax torch.sparse",
    ),
}


class Setup(NamedTuple):
    device: str  # "cpu" in a rehearsal
    architectures: str
    free_memory: int  # MiB, of the first card
    narrowing: str  # of the tests, for pytest's -k


def absent(modules: tuple[str, ...], programs: tuple[str, ...] = ()) -> str:
    names = [name for name in modules if find_spec(name) is None]
    names += [name for name in programs if shutil.which(name) is None]
    return f"{', '.join(names)} not installed" if names else ""


def build(setup: Setup) -> Job:
    command = [PYTHON, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"]
    command += ["--target", str(SITE), f"--config-settings=build-dir={WORK / 'cmake'}", "."]
    environment = {
        "XGNN_CUDA": "ON" if setup.device == "cuda" else os.environ.get("XGNN_CUDA", "AUTO"),
        "XGNN_CUDA_ARCHS": setup.architectures,
        "CMAKE_BUILD_PARALLEL_LEVEL": os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(CORES)),
    }
    missing = absent(BUILD_NEEDS, ("cmake", "nvcc") if setup.device == "cuda" else ("cmake",))
    return Job("build", command, environment, missing)


def load(setup: Setup) -> Job:
    """Makes sure that the later stages use this build, and that it loads on the card."""
    script = f"import xgnn; assert xgnn.__file__.startswith({str(SITE)!r}), xgnn.__file__"
    if setup.device == "cuda":
        script += "; from xgnn.kernels import cuda; assert cuda.usable(0); print(cuda.device(0))"
    return Job("load", [PYTHON, "-c", script])


def _in_each_framework(stage: str, *command: str) -> list[Job]:
    """The framework's name is the command's last argument."""
    threads = {"OMP_NUM_THREADS": "2"}  # several of them run at once
    return [
        Job(f"{stage}: {name}", [PYTHON, "-m", *command, name], threads, absent(needs))
        for name, needs in FRAMEWORKS.items()
    ]


def _pytest(name: str, setup: Setup, *arguments: str) -> Job:
    command = [PYTHON, "-m", "pytest", "-q", "-rfE", "--tb=short", "-p", "no:cacheprovider"]
    command += ["-o", "pythonpath=tests"]  # with the root, it would import the bare source folder
    environment = {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "XGNN_TEST_DEVICES": setup.device,
        "OMP_NUM_THREADS": "1",
    }
    if setup.device == "cpu":
        environment["XGNN_REHEARSAL"] = "1"
    excuse = "ModuleNotFoundError" if absent(SOME_TESTS_NEED) else ""
    return Job(name, [*command, *arguments], environment, absent(TEST_NEEDS), excuse)


def _tests(setup: Setup) -> Job:
    chosen = f"(torch-{setup.device} or jax-{setup.device})"
    chosen += f" and ({setup.narrowing})" if setup.narrowing else ""
    arguments = ["--full", "-k", chosen, "-m", "not slow", "--continue-on-collection-errors"]
    if find_spec("xdist"):  # with one worker too, so that a crash loses one test and not the rest
        # Each worker holds both frameworks on the card, which takes up to about 2 GiB.
        workers = max(min(CORES * 3 // 4, setup.free_memory // 2048 - 3), 1)
        arguments += ["-p", "xdist.plugin", "-n", str(workers), "--dist", "worksteal"]
    return _pytest("tests", setup, *arguments)


def _sanitizer(tool: str, setup: Setup) -> Job:
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9", "--print-limit", "10"]
    command += ["--kernel-name", "kns=xgnn"]  # every kernel's mangled name holds its namespace
    command += ["--launch-timeout", "0", "--report-api-errors", "no"]
    command += ["--require-cuda-init", "yes" if setup.device == "cuda" else "no"]
    if tool == "initcheck":  # gpu_sanitized.py copies out what kernels outside the filter wrote
        command += ["--check-api-memory-access", "no"]
    return Job(
        f"sanitizers: {tool}",
        [*command, *SANITIZED],
        # With torch's cache, an overrun would land in a block that it holds, and look legal.
        {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1", "OMP_NUM_THREADS": "1"},
        absent(("torch",), ("compute-sanitizer",)),
        "Device not supported" if setup.device == "cuda" else "before first instrumented API",
        proof="All results are right",  # the tool can exit with 0 after a crash
    )


def _benchmarks(stage: str, setup: Setup) -> Job:
    (graph, works, contenders), folder = BENCHMARKS[stage], WORK / "benchmarks" / stage
    graph = "small" if setup.device == "cpu" and graph == "large" else graph
    command = [PYTHON, "-m", "benchmarks", "--device", setup.device, "--graph", graph]
    command += ["--work", *works.split(), "--contender", *contenders.split()]
    command += ["--budget", "0.2", "--timeout", "60", "--out", str(folder)]
    return Job(stage, command, benchmarks=folder)


def _messages(setup: Setup) -> Job:
    """One job, so that the frameworks take the card in turn. Compiling PyG would take minutes."""
    command = [PYTHON, "-m", "benchmarks.messages", "--device", setup.device]
    command += ["--skip-compiled-peer", *["--points", "2000"] * (setup.device == "cpu")]
    missing = absent(("torch", "torch_geometric", "jax", "flax", "scipy"))
    return Job("messages", command, missing=missing, prints_tables=True)


def jobs(stage: str, setup: Setup) -> list[Job]:
    """The commands of any stage after the build."""
    match stage:
        case "training":
            return _in_each_framework(stage, "benchmarks.training", setup.device)
        case "doctor":
            return _in_each_framework(stage, "xgnn", "doctor", "--framework")
        case "capture":
            return [_pytest(stage, setup, "-v", "tests/kernels/test_gpu_capture.py")]
        case "tests":
            return [_tests(setup)]
        case "messages":
            return [_messages(setup)]
        case "sanitizers":
            # Without a driver, the tool reads its flags and never starts the program.
            alone = [Job(f"{stage}: their program", SANITIZED)] * (setup.device == "cpu")
            return [*alone, *(_sanitizer(tool, setup) for tool in SANITIZERS)]
    return [_benchmarks(stage, setup)]
