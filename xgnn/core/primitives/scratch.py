"""Bounds on the scratch memory of the CUDA kernels, as formulas that symbolic sizes go through."""

import math
from collections.abc import Sequence

from xgnn.core.arrays import Array, Size

CHUNK = 256  # kChunk in xgnn/kernels/cuda/rows.h
SORT_TILE, DIGITS, MOST_SORT_BLOCKS = 4096, 256, 256  # as in xgnn/kernels/cuda/sort.h
MOST_SHARES, BLOCK_ROWS = 64, 6  # as in xgnn/kernels/dense.h
ALIGNMENT = 128  # room to align each of a kernel's few pieces


def value_bytes(like: Array) -> int:
    """The size of the values in which the kernels compute on this array."""
    return max(int(like.dtype.itemsize), 4)


def for_rows(num_edges: Size, values: Size, like: Array) -> Size:
    """For a row program whose state is so many values: one state for each window of edges."""
    return (num_edges // CHUNK + 1) * values * value_bytes(like) + ALIGNMENT


def for_arrays(like: Array, *shapes: Sequence[Size]) -> Size:
    """For arrays of these shapes."""
    return sum([math.prod(shape) for shape in shapes]) * value_bytes(like) + ALIGNMENT


def for_outer(like: Array, height: Size, width: Size) -> Size:
    """For a matrix that sums over rows: one for each share of those, in whole blocks."""
    return for_arrays(like, (MOST_SHARES, height + BLOCK_ROWS - 1, width))


def summed_width(width: Size) -> Size:
    """A head's width with its spare threads, if a program sums over it: `Layout` in lanes.h."""
    if type(width) is not int:
        return 2 * width
    return 1 << (width - 1).bit_length() if width < 128 else -(-width // 128) * 128


def for_sort(count: Size, rows: list[Size], has_col: bool) -> Size:
    """For a grouping of `count` edges into each of these numbers of rows.

    Each has its sorted keys, and a counter for each digit in each block. Keys of several digits
    need a second buffer of ids and of keys, and `col` serves for the keys.
    """
    one_digit = all(type(size) is int and size + 1 < DIGITS for size in rows)
    buffers = 1 if one_digit else 2 if has_col else 3
    blocks = count // SORT_TILE + 1
    blocks = min(blocks, MOST_SORT_BLOCKS) if type(blocks) is int else blocks
    return 4 * len(rows) * (buffers * count + DIGITS * blocks) + ALIGNMENT
