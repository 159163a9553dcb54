"""The mini-batches of the steps that get a fresh one at each call. They are made off the clock."""

from itertools import chain, islice, repeat
from typing import Any

from benchmarks.problem import Problem, Unsupported
from xgnn.data import Data, DataLoader, NeighborLoader, tu

GRAPHS, MOLECULE_BATCHES = 32, 100
SEEDS, FANOUTS, SAMPLED_BATCHES = 1024, [15, 10], 16


def _first(count: int, loader: Any) -> list[Data]:
    """From as many epochs as that takes."""
    return list(islice(chain.from_iterable(repeat(loader)), count))


def molecules(p: Problem, pad: bool = False) -> list[Data]:
    """Full batches of a TU data set, in a new order in each epoch."""
    file = p.edges.file
    if file is None or not file.name.endswith("_A.txt"):
        raise Unsupported("the graph is no set of molecules")
    dataset, unused = tu(file.parents[2], file.parents[1].name), {"edge_attr": None}
    loader = DataLoader(dataset, GRAPHS, True, kinds=unused, pad=pad, seed=0, drop_last=True)
    return _first(MOLECULE_BATCHES, loader)


def sampled(p: Problem, pad: bool = False) -> list[Data]:
    """Two hops round random seeds. Padded, they all have the sizes of the largest."""
    data = Data(x=p.x(), y=p.labels(), edge_index=p.edge_index())
    options = {"batch_size": min(SEEDS, p.num_nodes), "shuffle": True, "drop_last": True, "seed": 0}
    batches = _first(SAMPLED_BATCHES, NeighborLoader(data, FANOUTS, **options))
    if not pad:
        return batches
    capacity = max(b.num_nodes for b in batches), max(b.num_edges for b in batches)
    return _first(SAMPLED_BATCHES, NeighborLoader(data, FANOUTS, capacity=capacity, **options))
