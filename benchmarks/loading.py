"""Reading an edge list beside pandas, sampling beside DGL and by time, and `as_graph`."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import arguments, batches, graphs, processes, tables, turns
from benchmarks.comparisons import DISAGREES, Comparison
from benchmarks.networks import CLASSES, LEARNING_RATE
from benchmarks.problem import Problem
from xgnn.data import Data, NeighborLoader, read_edge_list

FANOUTS, SEEDS, BATCHES = [15, 10, 5], 1024, 40
STEPS = 10  # of one epoch of `training`


def reading(rounds: int, edges: int = 10_000_000) -> Iterator[Comparison]:
    import pandas

    index = np.random.default_rng(0).integers(edges // 10, size=(2, edges))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "edges.csv"
        path.write_text("source,target\n" + "".join(map("{},{}\n".format, *index.tolist())))
        fault = DISAGREES * (not (read_edge_list(path).edge_index == index).all())
        jobs = {"xgnn": partial(read_edge_list, path), "pandas": partial(pandas.read_csv, path)}
        costs = turns.costs(jobs, rounds)
    work = f"Reading {edges:,} edges from CSV"
    yield Comparison.of("loading", work, costs, goals={"time": 0.5}, fault=fault)


def _per_batch_and_edge(
    table: str, work: str, epochs: dict[str, Callable[[], int]], rounds: int, goal: float | None
) -> Iterator[Comparison]:
    """Each epoch has `BATCHES` batches, and returns the number of edges that it drew."""
    costs = turns.costs(epochs, rounds)
    shares = {
        "a batch": dict.fromkeys(epochs, BATCHES),
        "a million edges": {who: epoch() / 1e6 for who, epoch in epochs.items()},
    }
    for unit, share in shares.items():
        each = {who: {"time": cost["time"] / share[who]} for who, cost in costs.items()}
        yield Comparison.of(table, f"{work}, {unit}", each, goals={"time": goal})


def _edges_of(loader: Iterable[Data]) -> int:
    return sum(batch.num_edges for batch in loader)


def sampling(rounds: int) -> Iterator[Comparison]:
    """Structure only, with no prefetching. DGL lists its fan-outs from the last hop."""
    os.environ.setdefault("DGLBACKEND", "pytorch")
    import dgl
    import torch

    edges = graphs.load("large", Path(), processes.BUILD)
    seeds = np.random.default_rng(0).permutation(edges.num_nodes)[: SEEDS * BATCHES]
    data = Data(edge_index=edges.index, num_nodes=edges.num_nodes)
    loader = NeighborLoader(data, FANOUTS, seeds, batch_size=SEEDS, num_workers=0)
    graph = dgl.graph(tuple(torch.tensor(edges.index)), num_nodes=edges.num_nodes).formats("csc")
    sampler = dgl.dataloading.NeighborSampler(FANOUTS[::-1])

    def theirs() -> int:
        blocks = (sampler.sample_blocks(graph, own)[2] for own in torch.tensor(seeds).split(SEEDS))
        return sum(block.num_edges() for layers in blocks for block in layers)

    epochs = {"xgnn": partial(_edges_of, loader), "DGL": theirs}
    yield from _per_batch_and_edge("loading", "Sampling", epochs, rounds, 1.5)


def temporal(rounds: int) -> Iterator[Comparison]:
    """Structure only. Edges and seeds have random times."""
    edges, rng = graphs.load("large", Path(), processes.BUILD), np.random.default_rng(0)
    count = edges.index.shape[1]
    data = Data(edge_index=edges.index, num_nodes=edges.num_nodes, time=rng.permutation(count))
    data.weight, seeds = rng.random(count), rng.permutation(edges.num_nodes)[: SEEDS * BATCHES]
    timed = {"time_attr": "time", "input_time": rng.integers(count, size=len(seeds))}
    late = timed | {"input_time": timed["input_time"] // 10 + count * 9 // 10}
    ways: dict[str, dict[str, Any]] = {
        "Disjoint": {"disjoint": True},
        "By time": timed,
        'By time, `"last"`': timed | {"temporal_strategy": "last"},
        "By time, late seeds": late,
        "By weight": {"weight_attr": "weight"},
    }
    shared = {"batch_size": SEEDS, "num_workers": 0, "exclude_keys": ["time", "weight"]}
    loader = partial(NeighborLoader, data, FANOUTS, seeds, **shared)
    uniform = partial(_edges_of, loader())
    for name, how in ways.items():
        epochs = {"this way": partial(_edges_of, loader(**how)), "uniform": uniform}
        goal = 1 / 1.5 if "time_attr" in how else None
        yield from _per_batch_and_edge("ways-of-sampling", name, epochs, rounds, goal)


def degrees(rounds: int, edges: int = 2**22) -> Iterator[Comparison]:
    """Draws 10 edges by time into each seed, where all targets have one degree."""
    rng, jobs = np.random.default_rng(0), {}
    for degree in (2**14, 2**22, 2**6):
        index = np.stack([rng.integers(2**16, size=edges), np.arange(edges) // degree])
        data = Data(edge_index=index, num_nodes=2**16, time=rng.permutation(edges))
        seeds, times = rng.integers([[0], [edges // 2]], [[edges // degree], [edges]], (2, 2**18))
        how = {"time_attr": "time", "exclude_keys": ["time"], "num_workers": 0}
        loader = NeighborLoader(data, [10], seeds, times, batch_size=2**14, **how)
        jobs[f"degree {degree:,}"] = partial(_edges_of, loader)
    yield Comparison.of("degrees", "10 edges into each of 262,144 seeds", turns.costs(jobs, rounds))


def training(rounds: int) -> Iterator[Comparison]:
    """The `sampled` step in torch, on batches that were made beforehand and from a live loader."""
    import torch

    import xgnn.torch

    p = Problem(graphs.load("large", Path(), processes.BUILD), 64, "cpu", layer="SAGEConv")
    data = Data(x=p.x(), y=p.labels(), edge_index=p.edge_index())
    seeds = np.random.default_rng(0).permutation(p.num_nodes)[: batches.SEEDS * STEPS]
    model = xgnn.torch.GraphSAGE(p.width, p.width, 2, CLASSES)
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)

    def epoch(made: Iterable[Data]) -> None:
        for batch in made:
            edges = batch.edge_index  # a tensor's sort would be kept for the next epoch
            logits = model(batch.x, edges.detach() if torch.is_tensor(edges) else edges)
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(
                logits[: batches.SEEDS], batch.y[: batches.SEEDS]
            ).backward()
            optimizer.step()

    options = {"batch_size": batches.SEEDS, "framework": "torch", "seed": 0}
    loaders = {
        form: NeighborLoader(data, batches.FANOUTS, seeds, as_graph=form == "Graph", **options)
        for form in ("Graph", "edge_index")
    }
    for work, source in (("batches made beforehand", list), ("a live loader", lambda x: x)):
        jobs = {f"`{form}`": partial(epoch, source(loader)) for form, loader in loaders.items()}
        yield Comparison.of("sorted-batches", f"{STEPS} steps on {work}", turns.costs(jobs, rounds))


def main(argv: list[str]) -> int:
    parts = {part.__name__: part for part in (reading, sampling, temporal, degrees, training)}
    parser = arguments.parser("loading", __doc__, rounds=5)
    parser.add_argument("--only", nargs="+", choices=parts, default=[*parts], help="default: all")
    args = parser.parse_args(argv)
    return tables.show(found for name in args.only for found in parts[name](args.rounds))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
