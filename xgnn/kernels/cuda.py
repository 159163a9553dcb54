"""Whether a GPU can run the CUDA kernels, and what to do if it cannot."""

import functools
import warnings
from typing import NamedTuple

from xgnn.kernels import driver, library, switches

_REINSTALL = "pip install --force-reinstall --no-deps --no-cache-dir <xgnn's folder or git URL>"
_OLDEST_CARD = 50
_OLDEST_CARD_OF_CUDA_13 = 75
_OLDEST_TOOLKIT = 12000
# The errors of a card that is full or taken, which no other build would cure.
_BUSY = ("cudaErrorMemoryAllocation", "cudaErrorDevicesUnavailable")


class Build(NamedTuple):
    runtime: int  # 1000 * major + 10 * minor, or 0 in a build without CUDA
    architectures: str

    def __str__(self) -> str:
        if not self.runtime:
            return "no CUDA kernels"
        return f"CUDA {version(self.runtime)} kernels for {self.architectures}"


class Device(NamedTuple):
    num_devices: int
    driver: int  # the newest CUDA version that the driver runs, or 0 if unknown
    name: str
    capability: int
    problem: str  # why the kernels cannot run on it, or empty


def version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def build() -> Build:
    return Build(*library.cuda_build())


def device(ordinal: int) -> Device:
    found = Device(*library.cuda_device(ordinal))
    # A runtime that is absent, or newer than the driver, cannot even name the card.
    return found if found.name else Device(*driver.describe(ordinal), found.problem)


def remedy(built: Build, found: Device) -> str:
    """What makes the kernels run on this device."""
    archs = f"XGNN_CUDA_ARCHS={found.capability} " if found.capability else ""
    command = f"XGNN_CUDA=ON {archs}{_REINSTALL}"
    if not found.driver:
        install = "Install an NVIDIA driver; `nvidia-smi` should list the card."
        return install if built.runtime else f"{install} Then put nvcc on PATH and run: {command}"
    if any(error in found.problem for error in _BUSY):
        return "Free the card and start again; `nvidia-smi` lists the processes that hold it."
    if 0 < found.capability < _OLDEST_CARD:
        return "xgnn has no kernels for cards older than sm_50."
    if 0 < found.capability < _OLDEST_CARD_OF_CUDA_13:
        update = "Update the driver to one for CUDA 12. " if found.driver < _OLDEST_TOOLKIT else ""
        return f"{update}CUDA 13 cannot build for this card. Put nvcc 12 on PATH and run: {command}"
    if not built.runtime:
        return f"Put nvcc on PATH and run: {command}"
    if found.driver < _OLDEST_TOOLKIT:
        return f"Update the driver to one for CUDA {version(built.runtime)}."
    # A driver that refuses only the PTX would run machine code for the card.
    if found.driver < built.runtime and "UnsupportedPtxVersion" not in found.problem:
        return (
            f"Update the driver to one for CUDA {version(built.runtime)}, or put nvcc "
            f"{version(found.driver)} on PATH and run: {command}"
        )
    return f"Run: {command}"


def complaint(ordinal: int, found: Device) -> str:
    built = build()
    card = found.name or "unknown card"
    if found.capability:
        card += f", sm_{found.capability}"
    runs = f"driver for CUDA {version(found.driver)}" if found.driver else "no driver found"
    return (
        f"xgnn cannot run its kernels on GPU {ordinal} ({card}; {runs}): {found.problem}. "
        f"This build has {built}. {remedy(built, found)}"
    )


@functools.cache
def usable(ordinal: int) -> bool:
    """Whether the kernels run on a device. If not, warns once, or raises if required."""
    found = device(ordinal)
    if not found.problem:
        return True
    if switches.require_cuda:
        raise RuntimeError(f"{complaint(ordinal, found)}\n(XGNN_REQUIRE_CUDA makes this an error.)")
    warnings.warn(
        f"{complaint(ordinal, found)}\nUntil then xgnn uses its portable form, which is slower "
        "and not bitwise repeatable. XGNN_REQUIRE_CUDA=1 makes this an error.",
        RuntimeWarning,
        stacklevel=2,
    )
    return False
