"""Sets of node pairs on the host, as ascending numbers: source * width + target."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]


def keys_of(edges: NDArray[np.integer], width: int) -> Integers:
    """The sorted keys of the distinct edges, without the padded ones."""
    source, target = edges.astype(np.int64, copy=False)
    keys = np.sort((source * width + target)[(source >= 0) & (target >= 0)])
    return keys[np.diff(keys, prepend=-1) > 0]


def places_among(keys: Integers, ascending: Integers) -> Integers:
    """Each key's place, or -1. A search in the keys' own order would miss the cache each time."""
    order, places = np.argsort(keys), np.empty(len(keys), np.int64)
    places[order] = ascending.searchsorted(keys[order])
    is_there = ascending.take(places, mode="clip") == keys if len(ascending) else False
    return np.where(is_there, places, -1)


def is_symmetric(edges: NDArray[np.integer]) -> bool:
    """Whether each edge has its reverse."""
    width = int(edges.max(initial=0)) + 1
    return np.array_equal(keys_of(edges, width), keys_of(edges[::-1], width))
