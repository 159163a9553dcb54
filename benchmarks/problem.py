"""What a contender is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from benchmarks import networks
from benchmarks.graphs import Edges, Values

NEIGHBOURS = 16  # of a kNN search
LATTICE = 2**13  # the points' side
_MOST_PRODUCTS = 50_000_000


def _uniform(seed: int, *shape: int) -> Values:
    """Mean 0 and variance 1. Normal values take several times as long to draw."""
    values = np.random.default_rng(seed).random(shape, np.float32)
    values -= 0.5
    values *= 12**0.5
    return values


@dataclass(frozen=True)
class Problem:
    """The inputs: the same in every process, and drawn only when asked for."""

    edges: Edges
    width: int
    device: str
    shuffled: bool = False  # whether `edge_index` is in a random order
    layer: str = ""  # for a step, PyG's name of its layers
    dropout: float = 0.0
    features: str = ""  # "dense" or "csr", for the graph's own in place of random ones

    @property
    def num_nodes(self) -> int:
        return self.edges.num_nodes

    def edge_index(self) -> Values:
        if not self.shuffled:
            return self.edges.index
        return self.edges.index.take(np.random.default_rng(0).permutation(self.edges.num_edges), 1)

    def x(self) -> Values:
        if self.features:
            file = self.edges.file
            if file is None or file.suffix != ".npz" or "x" not in np.load(file):
                raise Unsupported("the graph has no features")
            return np.load(file)["x"].astype(np.float32)
        return _uniform(1, self.num_nodes, self.width)

    def x_target(self) -> Values:
        return _uniform(2, self.num_nodes, self.width)

    def messages(self) -> Values:
        return _uniform(3, self.edges.num_edges, self.width)

    def scores(self) -> Values:
        return _uniform(4, self.edges.num_edges, networks.HEADS)

    def matrix(self) -> tuple[Values, Values]:
        """The index, sorted by row and then column, and the values of a matrix to square."""
        sent = np.bincount(self.edges.index[0], minlength=self.num_nodes)
        if sent @ self.edges.degree > _MOST_PRODUCTS:
            raise Unsupported("the square of this graph is too large")
        values = np.random.default_rng(6).uniform(1, 2, self.edges.num_edges)
        return self.edges.index[::-1].copy(), values.astype(np.float32)

    def points(self) -> Values:
        """One in a cube for each node. Whole coordinates make near distances exact in float32."""
        drawn = np.random.default_rng(7).integers(LATTICE, size=(self.num_nodes, 3))
        return drawn.astype(np.float32)

    def radius(self) -> float:
        """It holds 10 points on average. Its square is not whole, so no point lies on it."""
        return (int((10 / (4 / 3 * np.pi * self.num_nodes)) ** (2 / 3) * LATTICE**2) + 0.5) ** 0.5

    def labels(self) -> Values:
        return np.random.default_rng(5).integers(self.convs()[-1].out_channels, size=self.num_nodes)

    def edge_types(self) -> Values:
        if self.edges.types is None:
            raise Unsupported("the graph has no edge types")
        return self.edges.types

    def convs(self) -> list[networks.Conv]:
        if self.layer == "FastRGCNConv":
            return networks.relational(self.num_nodes, int(self.edge_types().max()) + 1, self.width)
        if self.features:
            return networks.network(self.layer, self.width, 0.0, self.x().shape[1], classes=7)
        return networks.network(self.layer, self.width, self.dropout)

    def layer_edges(self) -> Edges:
        """The edges with the self-loops that the step's layers add, to prepare a peer's graph."""
        return self.edges.with_loops if networks.KINDS[self.layer].adds_loops else self.edges


class Trial(NamedTuple):
    """A work, ready to time."""

    call: Callable[[], Any]  # allocates its outputs, and returns when the device has finished
    read: Callable[[Any], Any]  # turns the first call's result into NumPy, for the check
    counted_peak: Callable[[], int] | None = None  # one call's bytes, if the framework counts them


# What a contender can do, by `Work.task`.
Tasks = dict[str, Callable[[Problem], Trial]]


class Unsupported(Exception):
    """The contender cannot do this work here. The message says why."""
