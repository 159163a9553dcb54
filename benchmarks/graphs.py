"""The graphs. Each has its edges sorted by target, and then by source."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]


@dataclass(frozen=True)
class Edges:
    index: Values  # int64 [2, E]: sources, targets
    num_nodes: int
    types: Values | None = None  # of a knowledge graph's edges
    file: Path | None = None  # that may hold the nodes' features too

    @staticmethod
    def ordered(source: Values, target: Values, num_nodes: int, distinct: bool = False) -> "Edges":
        keys = np.sort(target.astype(np.int64) * num_nodes + source)
        if distinct:
            keys = keys[np.diff(keys, prepend=-1) > 0]
        return Edges(np.stack([keys % num_nodes, keys // num_nodes]), num_nodes)

    @property
    def num_edges(self) -> int:
        return self.index.shape[1]

    @cached_property
    def degree(self) -> Values:
        return np.bincount(self.index[1], minlength=self.num_nodes)

    @cached_property
    def rowptr(self) -> Values:
        return np.concatenate([[0], np.cumsum(self.degree)])

    @cached_property
    def with_loops(self) -> "Edges":
        """The graph with exactly one self-loop on each node."""
        others = self.index[:, self.index[0] != self.index[1]]
        loops = np.tile(np.arange(self.num_nodes), (2, 1))
        return Edges.ordered(*np.hstack([others, loops]), self.num_nodes)


def _symmetric(pairs: Values, num_nodes: int) -> Edges:
    return Edges.ordered(*np.hstack([pairs, pairs[::-1]]), num_nodes, distinct=True)


def _read(path: Path) -> Edges:
    if path.suffix == ".npz":
        arrays = np.load(path)
        pairs = arrays["edge_index"].astype(np.int64)
        if "edge_type" in arrays:
            order, types = np.lexsort(pairs), arrays["edge_type"].astype(np.int64)
            return Edges(pairs.take(order, 1), int(arrays["num_nodes"]), types[order])
    elif path.suffix == ".txt":  # of a TU data set, whose nodes count from 1
        pairs = np.loadtxt(path, np.int64, delimiter=",").T - 1
    else:
        pairs = np.loadtxt(path, np.int64, delimiter=",", skiprows=1).T
    return replace(_symmetric(pairs, int(pairs.max()) + 1), file=path)


def _power_law(num_nodes: int, num_pairs: int) -> Edges:
    """Both ends are drawn with probability proportional to rank^-0.6, under shuffled ids."""
    rng = np.random.default_rng(0)
    weight = np.arange(1, num_nodes + 1) ** -0.6
    ranks = rng.choice(num_nodes, (2, num_pairs), p=weight / weight.sum())
    return _symmetric(rng.permutation(num_nodes)[ranks], num_nodes)


def _hub(num_nodes: int, num_edges: int) -> Edges:
    """Sources repeat, so that the one long row takes the time and not the empty ones."""
    source = np.random.default_rng(0).integers(1, num_nodes, num_edges)
    return Edges.ordered(source, np.zeros_like(source), num_nodes)


def _uniform(num_nodes: int, num_pairs: int) -> Edges:
    return _symmetric(np.random.default_rng(0).integers(num_nodes, size=(2, num_pairs)), num_nodes)


def _segments(num_nodes: int, num_edges: int) -> Edges:
    """Edges repeat, so that a few nodes can receive many."""
    pairs = np.random.default_rng(0).integers(num_nodes, size=(2, num_edges))
    return Edges.ordered(*pairs, num_nodes)


def _molecules(num_nodes: int, atoms: int) -> Edges:
    """A batch of small graphs like MUTAG's: chains, in which bonds close rings of six."""
    nodes = np.arange(num_nodes)
    place = nodes % atoms
    chained = nodes[place > 0]
    closing = nodes[(place >= 5) & (np.random.default_rng(0).random(num_nodes) < 0.2)]
    return _symmetric(np.hstack([[chained - 1, chained], [closing - 5, closing]]), num_nodes)


# A file in the data folder, or a generator and its arguments.
GRAPHS: dict[str, str | tuple[Callable[[int, int], Edges], int, int]] = {
    "tiny": (_power_law, 200, 600),
    "cora": "cora.npz",
    "github": "edges/github.csv",
    "squirrel": "edges/squirrel.csv",
    "aifb": "aifb.npz",
    "mutag": "TU/MUTAG/raw/MUTAG_A.txt",
    "small": (_power_law, 10_000, 40_000),
    "uniform": (_uniform, 100_000, 300_000),
    "large": (_power_law, 170_000, 1_160_000),
    "huge": (_power_law, 1_700_000, 11_600_000),
    "hub": (_hub, 20_000, 1_000_000),
    "segments": (_segments, 32, 300_000),
    "molecules": (_molecules, 128 * 18, 18),
    "points": (_uniform, 100_000, 0),
}


def missing_file(name: str, data: Path) -> Path | None:
    origin = GRAPHS[name]
    return data / origin if isinstance(origin, str) and not (data / origin).is_file() else None


def load(name: str, data: Path, cache: Path) -> Edges:
    """Reads a real graph in place. A generated one is kept in `cache`."""
    origin = GRAPHS[name]
    if isinstance(origin, str):
        return _read(data / origin)
    generate, num_nodes, size = origin
    path = cache / f"{name}-{num_nodes}-{size}.npy"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.npy")
        np.save(partial, generate(num_nodes, size).index.astype(np.int32))
        partial.replace(path)
    return Edges(np.load(path).astype(np.int64), num_nodes)
