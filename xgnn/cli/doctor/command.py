"""Describe the installation, and check every kernel on every device.

Each kernel's results and gradients are compared with a plain NumPy version.
The exit status is 1 if any check fails.
"""

import argparse
import importlib.metadata
import importlib.util
import os
import platform
import sys
import warnings

import xgnn
from xgnn.cli.doctor.checks import CHECKS, PRECISIONS, mistake, sample_edges
from xgnn.cli.doctor.devices import FRAMEWORKS, Device
from xgnn.files.machine import core_count
from xgnn.kernels import cuda, library, switches

_PACKAGES = ("numpy", "torch", "jax", "jaxlib", "flax", "equinox")
_SWITCHES = ("XGNN_PORTABLE", "XGNN_REQUIRE_CUDA", "XGNN_CHECK_INDICES", "XGNN_CPU_LEVEL")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--framework",
        choices=FRAMEWORKS,
        help="the framework to check (default: all that are installed)",
    )


def _version(package: str) -> str:
    try:
        return f"{package} {importlib.metadata.version(package)}"
    except importlib.metadata.PackageNotFoundError:
        return f"no {package}"


def _describe_machine() -> None:
    cores = core_count()
    print(f"xgnn {xgnn.__version__} on Python {platform.python_version()}, {platform.platform()}")
    print(f"Packages: {', '.join(map(_version, _PACKAGES))}")
    print(f"CPU: level {library.cpu_level()} of {', '.join(library.cpu_levels())}; {cores} cores")
    print(f"Build: {cuda.build()}")
    if chosen := [f"{name}={os.environ[name]}" for name in _SWITCHES if name in os.environ]:
        print(f"Switches: {' '.join(chosen)}")
    first = cuda.device(0)
    driver = f"for CUDA {cuda.version(first.driver)}" if first.driver else "none found"
    print(f"NVIDIA driver: {driver}; {first.num_devices} GPUs")
    for ordinal in range(first.num_devices):
        found = cuda.device(ordinal)
        problem = cuda.complaint(ordinal, found) if found.problem else "the kernels load"
        print(f"GPU {ordinal}: {found.name}, sm_{found.capability}: {problem}")


def _kernel_runs() -> int:
    return sum(sum(counts.values()) for counts in library.runs().values())


def _why_portable(device: Device) -> str:
    if switches.portable:
        return "XGNN_PORTABLE is set"
    if device.gpu is None:
        return "xgnn has no kernels for this kind of device"
    if problem := cuda.device(device.gpu).problem:
        return problem
    return "the kernels do not load on another of this process's GPUs"


def _check_device(device: Device) -> bool:
    edges, runs, failures = sample_edges(), _kernel_runs(), []
    dtypes = [name for name in PRECISIONS if name != "float64" or device.has_float64]
    for check in CHECKS:
        for dtype in dtypes:
            try:
                failure = mistake(check, PRECISIONS[dtype], edges, device)
            except Exception as error:  # a broken device may raise anything, and others may work
                failure = f"{type(error).__name__}: {error}"
            if failure:
                failures.append(f"FAILED {check.name} in {dtype}: {failure}")
    total = len(CHECKS) * len(dtypes)
    summary = f"{device.name}: {total - len(failures)} of {total} checks passed"
    if _kernel_runs() > runs:
        summary += " on the native kernels"
    elif len(failures) < total:
        summary += f", but it fell back to the portable form: {_why_portable(device)}"
    print(f"  {summary}", *failures, sep="\n    ", flush=True)
    return not failures


def _check_framework(name: str) -> bool:
    try:
        devices = FRAMEWORKS[name]()
    except Exception as error:
        print(f"{name}: FAILED to start: {type(error).__name__}: {error}")
        return False
    threads = sys.modules["torch"].get_num_threads() if name == "torch" else "XLA's"
    print(f"{name}, on {threads} threads:", flush=True)
    if cuda.device(0).num_devices and all(device.gpu is None for device in devices):
        print(f"  {name} sees no GPU; is it a build for CUDA?")
    return all([_check_device(device) for device in devices])  # noqa: C419


def run(arguments: argparse.Namespace) -> int:
    _describe_machine()
    wanted = [arguments.framework] if arguments.framework else list(FRAMEWORKS)
    names = [name for name in wanted if importlib.util.find_spec(name)]
    if not names:
        raise ImportError(f"the checks need {' or '.join(wanted)}; run: pip install {wanted[0]}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "xgnn cannot run its kernels")  # it was printed above
        passed = [_check_framework(name) for name in names]
    print("All results are right." if all(passed) else "Some checks FAILED.")
    return 0 if all(passed) else 1
