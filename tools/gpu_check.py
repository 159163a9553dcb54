"""Builds xgnn for the card at hand, tests and times it there, and writes one report.

It needs no network and installs nothing outside build/gpu-check.
"""

import argparse
import hashlib
import importlib.metadata
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path

import gpu_stages as stages
from gpu_report import FAILED, INCOMPLETE, PASSED, Report, Result
from gpu_runner import GRACE, Runner
from gpu_stages import CORES, FOR_CORES, LIMITS, ROOT, SITE, STAGES, WORK, Setup

STAMP, SAVED = SITE / "built-from", WORK / "results.json"

# An editable install hooks the import system, and would win over the fresh build.
SITECUSTOMIZE = """import sys
sys.meta_path[:] = [f for f in sys.meta_path if "xgnn" not in type(f).__module__]
"""


def output_of(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=15).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""


def on_the_cards(narrowing: str) -> Setup | None:
    """None if there is no card. A card with unified memory shows N/A as its free MiB."""
    table = output_of("nvidia-smi", "--query-gpu=compute_cap,memory.free", "--format=csv,noheader")
    cards = re.findall(r"^(\d+)\.(\d), (\d*)", table, re.M)
    architectures = ",".join(sorted({major + minor for major, minor, _ in cards}))
    return Setup("cuda", architectures, int(cards[0][2] or 8192), narrowing) if cards else None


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
    modules = (*stages.BUILD_NEEDS, *stages.TEST_NEEDS, *stages.SOME_TESTS_NEED, "xdist")
    note = stages.absent(modules, ("nvcc", "cmake", "ninja", "compute-sanitizer"))
    return Result("machine", INCOMPLETE if note else PASSED, 0, note, "\n".join(lines))


def fingerprint(setup: Setup) -> str:
    """A hash of the build's inputs. It reads contents, since copying a file changes its date."""
    digest = hashlib.sha256(f"{sys.executable} {setup.device} {setup.architectures}".encode())
    sources = [x for name in ("xgnn", "xla_ffi", "torch_bridge") for x in (ROOT / name).rglob("*")]
    for path in sorted([*sources, ROOT / "CMakeLists.txt", ROOT / "pyproject.toml"]):
        if path.is_file() and path.suffix != ".pyc":
            digest.update(bytes(path.relative_to(ROOT)) + path.read_bytes())
    return digest.hexdigest()


def deadlines(chosen: Collection[str], scale: float) -> dict[tuple[str, ...], float]:
    """Seconds from the start. A stage may use all the time that later stages do not reserve."""
    found, end = {}, sum(LIMITS.values())
    for names, limit in reversed(LIMITS.items()):
        if names := tuple(name for name in names if name in chosen):
            found[names], end = end * scale, end - limit
    return dict(reversed(found.items()))


def build(runner: Runner, setup: Setup, deadline: float) -> bool:
    shutil.rmtree(SITE, ignore_errors=True)
    sources = fingerprint(setup)
    if built := runner.run([stages.build(setup)], deadline):
        STAMP.write_text(sources)
    return built


def use_the_build(runner: Runner, setup: Setup) -> None:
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
        "XGNN_REQUIRE_CUDA": str(int(setup.device == "cuda")),
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }


def run_stages(report: Report, setup: Setup, chosen: list[str], is_built: bool) -> None:
    runner, start = Runner(report, ROOT), time.monotonic()
    ends = deadlines(["build", *chosen], scale=max(FOR_CORES / CORES, 1))
    built_by = start + ends.pop(("build",))
    if not is_built and not build(runner, setup, built_by - GRACE):  # the rest is for loading
        report.record(Result("all other stages", FAILED, note="not run: nothing was built"))
        return
    use_the_build(runner, setup)
    if not runner.run([stages.load(setup)], built_by):
        return
    shutil.rmtree(WORK / "benchmarks", ignore_errors=True)
    for names, end in ends.items():
        jobs = [job for name in names for job in stages.jobs(name, setup)]
        runner.run(jobs, start + end, at_once=max(CORES // 2, 1))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help=f"any of {', '.join(STAGES)}; default: all")
    add("--rehearse", action="store_true", help="run the same stages on the CPU")
    add("-k", default="", metavar="EXPRESSION", help="narrows the tests")
    arguments = parser.parse_args()
    if unknown := set(arguments.stages) - set(STAGES):
        parser.error(f"there is no stage {min(unknown)!r}; expected any of {', '.join(STAGES)}")
    return arguments


def main() -> int:
    arguments = parse()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    folders = [sysconfig.get_path("scripts"), os.environ["PATH"], str(toolkit)]
    os.environ["PATH"] = os.pathsep.join(folders)
    path = Path(os.environ.get("XGNN_REPORT") or ROOT / "build").resolve()
    if path.is_dir() or not path.suffix:
        path /= "gpu-check.md"

    if arguments.rehearse:
        title = "A rehearsal on the CPU: nothing here ran on a GPU"
        setup = Setup("cpu", "90", 1 << 20, arguments.k)
    else:
        title, setup = "GPU check", on_the_cards(arguments.k)
    chosen = arguments.stages or STAGES
    reusable = setup is not None and "build" not in chosen and STAMP.exists()
    is_built = reusable and STAMP.read_text() == fingerprint(setup)
    if not is_built:
        SAVED.unlink(missing_ok=True)  # its results are those of another build
    report = Report(title, path, SAVED)
    report.record(describe_machine())
    try:
        if setup:
            run_stages(report, setup, chosen, is_built)
        else:
            note = "nvidia-smi lists none; to rehearse on the CPU: make gpu-check ARGS=--rehearse"
            report.record(Result("card", FAILED, note=note))
    except KeyboardInterrupt:
        report.record(Result("all other stages", FAILED, note="interrupted"))
    print(f"{'FAILED' if report.failed else 'Nothing failed'}. The report is {path}")
    return int(report.failed)


if __name__ == "__main__":
    sys.exit(main())
