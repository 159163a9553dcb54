"""Bounds on the scratch memory of the CUDA kernels, as formulas that symbolic sizes go through."""

from xgnn.graph import Size

CHUNK = 128  # Device::kChunk in xgnn/kernels/cuda/device.h
SORT_TILE = 1024  # kSortTile in xgnn/kernels/cuda/sort.h
ALIGNMENT = 128  # room to align each of a kernel's few pieces


def for_rows(num_edges: Size, heads: Size, width: Size, packs: int = 1) -> Size:
    """For a row program whose state is `packs` values for each feature.

    A value takes at most 8 bytes, and rounding up to whole lane groups at most doubles a head.
    """
    return (num_edges // CHUNK + 1) * heads * (width + 4) * 16 * packs + ALIGNMENT


def for_sort(count: Size) -> Size:
    """Three buffers of keys, and 256 counters for each tile and for the totals."""
    return 4 * (3 * count + 256 * (count // SORT_TILE + 2)) + ALIGNMENT
