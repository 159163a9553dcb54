"""Reads (row, item) pairs of any framework."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.ops.checks import check_range
from xgnn.ops.frameworks import to_numpy


def read_index(name: str, value: object, bound: int = MAX_SIZE) -> NDArray[np.int64]:
    index = np.asarray(to_numpy(value))
    if index.size and index.dtype.kind not in "iu":
        raise TypeError(f"{name} has dtype {index.dtype}; expected integers")
    check_range(name, index, bound)
    return index.astype(np.int64)


def read_pairs(name: str, pairs: Any, rows: int, items: int = MAX_SIZE) -> NDArray[np.int64]:
    """Checks an array [2, pairs], or its two rows, and returns it. -1 in either row is padding."""
    pairs = [
        np.asarray(to_numpy(end))
        for end in (pairs if isinstance(pairs, tuple | list) else to_numpy(pairs))
    ]
    if len(pairs) != 2 or pairs[0].ndim != 1 or pairs[0].shape != pairs[1].shape:
        shapes = [list(end.shape) for end in pairs[:3]]
        raise ValueError(f"{name} has rows of shapes {shapes}; expected the shape [2, pairs]")
    return np.stack(
        [read_index(f"{name}[0]", pairs[0], rows), read_index(f"{name}[1]", pairs[1], items)]
    )
