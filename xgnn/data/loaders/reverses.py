"""Adds the reverse of each sampled edge, for `subgraph_type="bidirectional"`."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xgnn.core.record.store import EdgeType
from xgnn.data.fields.mirrors import mirrors_of, named_reverse
from xgnn.data.loaders.rows import Integers


class Reverse(NamedTuple):
    """Where the reverses of one type's edges are in the whole graph."""

    key: EdgeType
    ids: Integers


def _reverse_type(key: EdgeType, edges: Mapping[EdgeType, NDArray[np.integer]]) -> EdgeType | None:
    if key[0] == key[2] and named_reverse(key) not in edges:
        return key
    return next(iter(mirrors_of(key, edges)), None)


def matches(wanted: NDArray[np.integer], offered: NDArray[np.integer]) -> Integers:
    """For each wanted column, the index of an equal offered one, each used once; or else -1."""
    both, count = np.hstack([wanted, offered]), wanted.shape[1]
    order = np.lexsort(both)  # stable, so each run of equals has the wanted ones first
    runs = np.concatenate([[0], np.diff(both[:, order]).any(0).cumsum()])[: len(order)]
    places = np.flatnonzero(order < count)
    partners = places + np.bincount(runs[places])[runs[places]]
    is_found = np.append(runs, -1)[partners.clip(max=len(runs))] == runs[places]
    ids = np.full(count, -1)
    ids[order[places[is_found]]] = order[partners[is_found]] - count
    return ids


def reverses_of(
    edges: Mapping[EdgeType, NDArray[np.integer]], times: Mapping[Any, Integers]
) -> dict[EdgeType, Reverse]:
    """Finds each edge's reverse of the same time. Within one type, an edge can be its own."""
    found = {}
    for key, index in edges.items():
        if (other := _reverse_type(key, edges)) is not None:
            wanted, offered = index[::-1].astype(np.int64), edges[other].astype(np.int64)
            if key in times and other in times:
                wanted, offered = (
                    np.vstack([wanted, times[key]]),
                    np.vstack([offered, times[other]]),
                )
            ids = matches(wanted, offered)
            ids = np.where(ids < 0, np.arange(len(ids)), ids) if other == key else ids
            if (key in times) == (other in times) and (ids[(index >= 0).all(0)] >= 0).all():
                found[key] = Reverse(other, ids)
                continue
        warnings.warn(
            f"no type holds the reverses of {key}, so its edges stay one-way; "
            "transforms.ToUndirected adds such a type",
            stacklevel=2,
        )
    return found


def both_ways(
    drawn: Mapping[EdgeType, Integers], reverses: Mapping[EdgeType, Reverse]
) -> dict[EdgeType, Integers]:
    """The drawn edges and their reverses without repeats, as columns of (source, target, id)."""
    parts = {key: [edges] for key, edges in drawn.items()}
    for key, (other, ids) in reverses.items():
        source, target, own = drawn[key]
        parts[other].append(np.stack([target, source, ids[own]]))
    result = {}
    for key, members in parts.items():
        edges = np.hstack(members)
        edges = edges[:, np.lexsort(edges[[2, 0, 1]])]
        result[key] = np.ascontiguousarray(edges[:, np.diff(edges, prepend=-1).any(0)])
    return result
