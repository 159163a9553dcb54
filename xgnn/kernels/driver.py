"""Asks NVIDIA's driver about a card, for when the build has no CUDA runtime that can."""

import ctypes

_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR in cuda.h


def _load() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def describe(ordinal: int) -> tuple[int, int, str, int]:
    """The number of cards, the driver's CUDA version, and one card's name and capability.

    What is unknown is 0 or empty. No context is created.
    """
    version, count, card, major, minor = (ctypes.pointer(ctypes.c_int()) for _ in range(5))
    name = ctypes.create_string_buffer(256)
    if (libcuda := _load()) is not None:
        libcuda.cuDriverGetVersion(version)
        if not (
            libcuda.cuInit(0)
            or libcuda.cuDeviceGetCount(count)
            or libcuda.cuDeviceGet(card, ordinal)
        ):
            libcuda.cuDeviceGetName(name, len(name), card[0])
            libcuda.cuDeviceGetAttribute(major, _MAJOR, card[0])
            libcuda.cuDeviceGetAttribute(minor, _MINOR, card[0])
    return count[0], version[0], name.value.decode(errors="replace"), 10 * major[0] + minor[0]
