"""Tells the classes among labels from the mark for no label."""

import numpy as np
from numpy.typing import NDArray


def classes_of(y: np.ndarray) -> NDArray[np.int64]:
    """Labels as classes from 0, with a negative number for "no label".

    A single negative value marks "no label". But the classes -1 and 1, or several negative values,
    are all real classes.
    """
    names, ranks = np.unique(y, return_inverse=True)
    if y.dtype.kind in "US":
        return ranks - int((np.char.str_len(names) == 0).sum())
    if names.tolist() == [-1, 1] or (names < 0).sum() > 1:
        return ranks
    return y.astype(float).clip(-1, 2**53).astype(np.int64)
