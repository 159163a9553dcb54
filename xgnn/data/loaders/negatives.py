"""Draws the negative pairs of `LinkNeighborLoader`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xgnn.core.options import check_choice
from xgnn.core.pair_keys import is_symmetric, keys_of
from xgnn.core.record.store import EdgeType
from xgnn.data._sampler import Pool, negatives
from xgnn.data.loaders.attributes import relative_weights
from xgnn.data.loaders.rows import Integers
from xgnn.data.loaders.sampling import Sampler


@dataclass(frozen=True, eq=False)
class NegativeSampling:
    """Says how a `LinkNeighborLoader` draws pairs of nodes that are not linked.

    No negative pair is an edge of the graph or one of the given pairs. When sampling by time, edges
    that are later than every given pair do not count, so the future does not shape the negatives.

    Args:
        mode: `"binary"` draws both ends of a pair, and labels it 0. `"triplet"` keeps the source of
            each given pair, and draws other targets for it.
        amount: The number of negatives for each given pair. For triplets it must be a whole number.
        src_weight: A weight for each node, in proportion to which sources are drawn.
        dst_weight: A weight for each node, in proportion to which targets are drawn.
    """

    mode: str
    amount: float = 1
    src_weight: ArrayLike | None = None
    dst_weight: ArrayLike | None = None

    def __post_init__(self) -> None:
        check_choice("mode", self.mode, ("binary", "triplet"))
        if not 0 < self.amount < math.inf or (self.mode == "triplet" and self.amount % 1):
            raise ValueError(
                f"amount is {self.amount}; expected a number above 0, and a whole one for triplets"
            )
        if self.mode == "triplet" and self.src_weight is not None:
            raise ValueError("triplets keep their sources, so they take no src_weight")


def negative_sampling_of(given: Any, ratio: float | None) -> NegativeSampling | None:
    """From a mode, a dict or a tuple of arguments, or either library's `NegativeSampling`."""
    if ratio:
        if given is not None or not 0 < ratio < math.inf:
            raise ValueError(
                f"neg_sampling_ratio is {ratio}; expected a number from 0, and no neg_sampling"
            )
        return NegativeSampling("binary", ratio)
    if hasattr(given, "mode"):
        mode = getattr(given.mode, "value", given.mode)
        return NegativeSampling(mode, given.amount, given.src_weight, given.dst_weight)
    if isinstance(given, Mapping):
        return NegativeSampling(**given)
    return given and NegativeSampling(*(given if isinstance(given, tuple | list) else [given]))


class Candidates:
    """The nodes that one end of a negative pair may be, the oldest first."""

    def __init__(self, name: str, count: int, weights: object, times: Integers | None) -> None:
        self.nodes = np.arange(count) if times is None else np.argsort(times, kind="stable")
        self.sums = None
        if weights is not None:
            own = relative_weights(name, weights, count)[self.nodes]
            self.nodes, self.sums = self.nodes[own > 0], own[own > 0].cumsum()
        self.times = None if times is None else times[self.nodes]

    def pool(self, count: int, times: Integers | None) -> Pool:
        if self.times is None or times is None:
            return Pool(self.nodes, np.full(count, len(self.nodes)), self.sums)
        return Pool(self.nodes, self.times.searchsorted(times, "right"), self.sums)


class Negatives:
    """Draws pairs that are no edges, no given pairs and, if undirected, no reverses of given pairs.

    Edges that are later than every given pair are not avoided. Avoiding them would tell the model
    which links the future holds.
    """

    def __init__(
        self,
        how: NegativeSampling,
        sampler: Sampler,
        key: EdgeType,
        given: NDArray[np.integer],
        times: Integers | None,
    ) -> None:
        self.is_triplet, self.amount = how.mode == "triplet", how.amount
        self.width, edges = sampler.sizes[key[2]], sampler.edges[key]
        self.sources, self.targets = (
            Candidates(name, sampler.sizes[end], getattr(how, name), sampler.times.get(end))
            for name, end in zip(("src_weight", "dst_weight"), key[::2], strict=True)
        )
        known = edges
        if times is not None and times.size and key in sampler.times:
            known = edges[:, sampler.times[key] <= times.max()]
        self.barred = keys_of(known, self.width)
        if given is not known:
            if key[0] == key[2] and edges.size and is_symmetric(edges):
                given = np.hstack([given, given[::-1]])
            self.barred = np.sort(np.concatenate([self.barred, keys_of(given, self.width)]))

    def count(self, pairs: int) -> int:
        return math.ceil(pairs * self.amount)

    def draw(self, sources: Integers, times: Integers | None, rng: np.random.Generator) -> Integers:
        """A pair for each of `sources`, which only triplets keep. No node is after its time."""
        count, given = len(sources), Pool(sources, None, None)
        ends = given if self.is_triplet else self.sources.pool(count, times)
        pools = ends, self.targets.pool(count, times)
        pairs = negatives(*pools, self.barred, self.width, int(rng.integers(2**63)))
        if pairs[-1] >= 0:
            return pairs.reshape(2, count)
        failed = int(pairs.argmin())
        raise ValueError(
            "no negative pair can be drawn"
            + f" for the source {sources[failed]}" * self.is_triplet
            + ("" if times is None else f" at the time {times[failed]}")
            + ": of the pairs whose nodes exist and have a weight, all or nearly all are linked"
        )
