"""Finds the types of edges that hold another type's reverses."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from xgnn.core.pair_keys import keys_of, places_among
from xgnn.core.record.store import EdgeType


def named_reverse(key: EdgeType) -> EdgeType:
    """("b", "rev_r", "a") for ("a", "r", "b"), and the other way round."""
    source, relation, target = key
    plain = relation.removeprefix("rev_")
    return target, f"rev_{relation}" if plain == relation else plain, source


def _mostly_mirror(edges: NDArray[np.integer], others: NDArray[np.integer]) -> bool:
    width = int(max(edges[1].max(initial=0), others[0].max(initial=0))) + 1
    own, reverses = keys_of(edges, width), keys_of(others[::-1], width)
    return bool(2 * (places_among(own, reverses) >= 0).sum() > max(len(own), len(reverses)))


def mirrors_of(key: EdgeType, edges: Mapping[EdgeType, NDArray[np.integer]]) -> list[EdgeType]:
    """The edge types that hold the reverses of `key`: by name, and then by most of their edges."""
    opposite = [other for other in edges if other != key and other[::2] == key[::-2]]
    named = [other for other in opposite if other == named_reverse(key)]
    return named + [x for x in opposite if x not in named and _mostly_mirror(edges[key], edges[x])]
