"""Builds xgnn for the card at hand, tests and times it there, and writes one report.

It needs no network and installs nothing outside build/gpu-check.
"""

import argparse
import importlib.metadata
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from gpu_stages import FAILED, INCOMPLETE, PASSED, Result, Runner, Stage

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build" / "gpu-check"
SITE = WORK / "site"
PYTHON = sys.executable
CORES = len(os.sched_getaffinity(0))

# The limits are for this many cores, and grow in proportion on fewer.
TOTAL_SECONDS, FOR_CORES = 540, 16

BUILD_NEEDS = ("pip", "scikit_build_core", "nanobind", "jaxlib")
TEST_NEEDS = ("pytest", "hypothesis", "torch", "jax")
OPTIONAL = ("flax", "optax", "torch_geometric", "networkx", "xdist")
SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")

# torch.sparse is cuSPARSE, and jax.ops is segment_sum.
CONTENDERS = ("xgnn-torch", "xgnn-jax", "torch.sparse", "pyg", "jax.ops")
BENCHMARKS = {
    "operators": ("spmm-sum", "spmm-max", "sddmm", "edge-softmax"),
    "attention": ("gat",),
}

# An editable install hooks the import system, and would win over the fresh build.
SITECUSTOMIZE = """import sys
sys.meta_path[:] = [f for f in sys.meta_path if "xgnn" not in type(f).__module__]
"""


def absent(modules: tuple[str, ...], programs: tuple[str, ...] = ()) -> str:
    names = [name for name in modules if find_spec(name) is None]
    names += [name for name in programs if shutil.which(name) is None]
    return f"{', '.join(names)} not installed" if names else ""


def output_of(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=15).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""


def cards() -> list[tuple[str, int]]:
    """Each card's architecture and free MiB. Unified memory shows as N/A."""
    table = output_of("nvidia-smi", "--query-gpu=compute_cap,memory.free", "--format=csv,noheader")
    rows = re.findall(r"^(\d+)\.(\d), (\d*)", table, re.M)
    return [(major + minor, int(free or 8192)) for major, minor, free in rows]


def describe_machine() -> Result:
    installed = {
        d.name.lower().replace("_", "-"): d.version for d in importlib.metadata.distributions()
    }
    shown = r"torch(-geometric)?|jax(lib|-cuda.*)?|flax|numpy|nanobind|scikit-build-core|pytest"
    lines = [
        f"Python {platform.python_version()} on {platform.platform()}, {CORES} cores",
        ", ".join(f"{n} {v}" for n, v in sorted(installed.items()) if re.fullmatch(shown, n)),
        output_of("git", "-C", str(ROOT), "describe", "--always", "--dirty") or "unknown commit",
        output_of("nvcc", "--version"),
        output_of("nvidia-smi") or "nvidia-smi shows no card",
    ]
    programs = ("nvcc", "cmake", "ninja", "compute-sanitizer")
    note = absent(BUILD_NEEDS + TEST_NEEDS + OPTIONAL, programs)
    return Result("machine", INCOMPLETE if note else PASSED, 0, note, "\n".join(lines))


def build_stage(architectures: str, rehearsal: bool) -> Stage:
    command = [PYTHON, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"]
    command += ["--target", str(SITE), f"--config-settings=build-dir={WORK / 'cmake'}", "."]
    environment = {
        "XGNN_CUDA": "AUTO" if rehearsal else "ON",
        "XGNN_CUDA_ARCHS": architectures,
        "CMAKE_BUILD_PARALLEL_LEVEL": os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(CORES)),
    }
    missing = absent(BUILD_NEEDS, ("cmake",) if rehearsal else ("cmake", "nvcc"))
    return Stage("build", command, 180, environment, missing)


def import_stage(rehearsal: bool) -> Stage:
    """Makes sure that the later stages use this build, and that it loads on the card."""
    script = f"import xgnn; assert xgnn.__file__.startswith({str(SITE)!r}), xgnn.__file__"
    if not rehearsal:
        script += "; from xgnn.kernels import cuda; assert cuda.usable(0); print(cuda.device(0))"
    return Stage("import", [PYTHON, "-c", script], 30)


def check_stages(device: str, workers: int, narrowing: str) -> list[Stage]:
    """They share the card, since none of them is timed."""
    pytest = [PYTHON, "-m", "pytest", "-q", "-rfE", "--tb=short", "-p", "no:cacheprovider"]
    pytest += ["-o", "pythonpath=tests"]  # with the root, it would import the bare source folder
    capture = "tests/test_gpu_capture.py"
    chosen = f"(torch-{device} or jax-{device})" + (f" and ({narrowing})" if narrowing else "")
    tables = [*pytest, "-k", chosen, f"--ignore={capture}", "--continue-on-collection-errors"]
    tables += ["--ignore=tests/test_graph_network.py"]  # it needs jraph, and has no device's rows
    if find_spec("xdist"):  # with one worker too, so that a crash loses one test and not the rest
        tables += ["-n", str(max(workers, 1)), "--dist", "worksteal"]
    testing = {"XGNN_TEST_DEVICES": device, "OMP_NUM_THREADS": "1"}
    if device == "cpu":
        testing["XGNN_REHEARSAL"] = "1"
    excuse = "ModuleNotFoundError" if absent(OPTIONAL[:-1]) else ""
    doctor = [PYTHON, "-m", "xgnn", "doctor"]
    stages = [
        Stage("test tables", tables, 210, testing, absent(TEST_NEEDS), excuse),
        Stage("doctor", doctor, 120),
        Stage("capture", [*pytest, "-v", capture], 120, testing, absent(TEST_NEEDS)),
    ]
    for tool in SANITIZERS:
        command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9"]
        command += ["--launch-timeout", "0", "--report-api-errors", "no", "--print-limit", "10"]
        command += ["--require-cuda-init", "yes" if device == "cuda" else "no"]
        stages.append(
            Stage(
                f"sanitizer: {tool}",
                [*command, *doctor, "--framework", "torch"],
                150,
                # Or an overrun would land in a block that torch has cached, and look legal.
                {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
                absent(("torch",), ("compute-sanitizer",)),
                "Device not supported" if device == "cuda" else "before first instrumented API",
                proof="All results are right",  # the tool can exit with 0 after a crash
            )
        )
    return stages


def benchmark_stage(name: str, device: str) -> Stage:
    command = [PYTHON, "-m", "benchmarks", "--device", device, "--work", *BENCHMARKS[name]]
    command += ["--graph", "large" if device == "cuda" else "tiny", "--contender", *CONTENDERS]
    command += ["--budget", "0.2", "--timeout", "60", "--out", str(WORK / "benchmarks" / name)]
    return Stage(f"benchmarks: {name}", command, 110, appendix=Path(command[-1]) / "report.md")


def run_stages(runner: Runner, rehearsal: bool, narrowing: str) -> None:
    runner.record(describe_machine())
    found, device = [("90", 1 << 20)] if rehearsal else cards(), "cpu" if rehearsal else "cuda"
    if not found:
        note = "nvidia-smi lists none; to rehearse on the CPU, run: make gpu-check ARGS=--rehearse"
        runner.record(Result("card", FAILED, note=note))
        return
    architectures = ",".join(sorted({architecture for architecture, _ in found}))
    if runner.run([build_stage(architectures, rehearsal)])[0].outcome != PASSED:
        runner.record(Result("all other stages", FAILED, note="not run: nothing was built"))
        return
    if find_spec("xgnn"):
        (SITE / "sitecustomize.py").write_text(SITECUSTOMIZE)
    for name in ("CI", "XGNN_PORTABLE", "XGNN_CHECK_INDICES", "JAX_PLATFORMS"):
        runner.environment.pop(name, None)
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    runner.environment |= {
        "PATH": os.pathsep.join([str(SITE / "bin"), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join([str(SITE), str(ROOT), *filter(None, inherited)]),
        "PYTHONSAFEPATH": "1",  # keeps the source folder from shadowing the build
        "PYTHONUNBUFFERED": "1",
        "XGNN_BUILD": str(WORK / "cmake"),
        "XGNN_REQUIRE_CUDA": "0" if rehearsal else "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    if runner.run([import_stage(rehearsal)])[0].outcome != PASSED:
        return
    # Each worker holds both frameworks on the card, which takes up to about 2 GiB.
    workers = min(CORES * 3 // 4, found[0][1] // 2048 - 3)
    runner.run(check_stages(device, workers, narrowing), at_once=max(CORES // 2, 1))
    runner.run([benchmark_stage(name, device) for name in BENCHMARKS])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="run the same stages on the CPU")
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="narrows the test tables")
    arguments = parser.parse_args()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    folders = [sysconfig.get_path("scripts"), os.environ["PATH"], str(toolkit)]
    os.environ["PATH"] = os.pathsep.join(folders)
    report = Path(os.environ.get("XGNN_REPORT") or ROOT / "build").resolve()
    if report.is_dir() or not report.suffix:
        report /= "gpu-check.md"
    report.parent.mkdir(parents=True, exist_ok=True)
    for stale in (SITE, WORK / "benchmarks"):
        shutil.rmtree(stale, ignore_errors=True)

    title = (
        "A rehearsal on the CPU: nothing here ran on a GPU" if arguments.rehearse else "GPU check"
    )
    runner = Runner(title, report, ROOT, TOTAL_SECONDS, scale=max(FOR_CORES / CORES, 1))
    try:
        run_stages(runner, arguments.rehearse, arguments.k)
    except KeyboardInterrupt:
        runner.record(Result("all other stages", FAILED, note="interrupted"))
    print(f"{'FAILED' if runner.failed else 'Nothing failed'}. The report is {report}")
    return int(runner.failed)


if __name__ == "__main__":
    sys.exit(main())
