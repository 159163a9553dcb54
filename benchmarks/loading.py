"""Reading an edge list beside pandas, sampling beside DGL and by time, and `as_graph`.

Usage: python -m benchmarks.loading [reading] [sampling] [temporal] [degrees] [training]
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import batches, graphs, processes
from benchmarks.networks import CLASSES, LEARNING_RATE
from benchmarks.problem import Problem
from xgnn.data import Data, NeighborLoader, read_edge_list

FANOUTS, SEEDS, BATCHES = [15, 10, 5], 1024, 40
STEPS = 10  # of one epoch of `training`


def _medians(jobs: dict[str, Callable[[], Any]], repeats: int = 5) -> dict[str, float]:
    """The jobs take turns, so that a busy moment costs them alike."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}


def reading(edges: int = 10_000_000) -> None:
    import pandas

    index = np.random.default_rng(0).integers(edges // 10, size=(2, edges))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "edges.csv"
        path.write_text("source,target\n" + "".join(map("{},{}\n".format, *index.tolist())))
        assert (read_edge_list(path).edge_index == index).all()
        found = _medians(
            {"xgnn": lambda: read_edge_list(path), "pandas": lambda: pandas.read_csv(path)}
        )
    ours, theirs = found.values()
    print(f"{edges:,} edges: xgnn {ours:.2f} s, pandas {theirs:.2f} s ({ours / theirs:.2f}x)")


def sampling(name: str = "large") -> None:
    """Structure only, with no prefetching. DGL lists its fan-outs from the last hop."""
    os.environ.setdefault("DGLBACKEND", "pytorch")
    import dgl
    import torch

    edges = graphs.load(name, Path(), Path("build/benchmarks/graphs"))
    seeds = np.random.default_rng(0).permutation(edges.num_nodes)[: SEEDS * BATCHES]
    data = Data(edge_index=edges.index, num_nodes=edges.num_nodes)
    loader = NeighborLoader(data, FANOUTS, seeds, batch_size=SEEDS, num_workers=0)
    graph = dgl.graph(tuple(torch.tensor(edges.index)), num_nodes=edges.num_nodes).formats("csc")
    sampler = dgl.dataloading.NeighborSampler(FANOUTS[::-1])

    def ours() -> int:
        return sum(batch.num_edges for batch in loader)

    def theirs() -> int:
        blocks = (sampler.sample_blocks(graph, own)[2] for own in torch.tensor(seeds).split(SEEDS))
        return sum(block.num_edges() for layers in blocks for block in layers)

    counts, found = (ours(), theirs()), _medians({"xgnn": ours, "DGL": theirs}, 3)
    for (who, seconds), count in zip(found.items(), counts, strict=True):
        print(f"{who}: {1e3 * seconds / BATCHES:.1f} ms and {count // BATCHES:,} edges a batch")
    ratio = found["DGL"] / found["xgnn"]
    print(f"{ratio:.1f}x DGL for a batch, and {ratio * counts[0] / counts[1]:.1f}x for an edge")


def _edges_of(loader: Iterable[Data]) -> int:
    return sum(batch.num_edges for batch in loader)


def _compared(loaders: dict[str, NeighborLoader]) -> None:
    """Each loader's time over the first's, for a batch and for an edge."""
    found = _medians({name: partial(_edges_of, loader) for name, loader in loaders.items()}, 7)
    counts = {name: _edges_of(loader) for name, loader in loaders.items()}
    first = next(iter(loaders))
    for name, seconds in found.items():
        ratio, batches = seconds / found[first], len(loaders[name])
        print(
            f"{name:<28}{1e3 * seconds / batches:7.2f} ms, {counts[name] // batches:9,} edges: "
            f"{ratio:.2f}x for a batch, {ratio * counts[first] / counts[name]:.2f}x for an edge"
        )


def temporal(name: str = "large") -> None:
    """Structure only. Edges and seeds have random times."""
    edges, rng = (
        graphs.load(name, Path(), Path("build/benchmarks/graphs")),
        np.random.default_rng(0),
    )
    count = edges.index.shape[1]
    data = Data(edge_index=edges.index, num_nodes=edges.num_nodes, time=rng.permutation(count))
    data.weight, seeds = rng.random(count), rng.permutation(edges.num_nodes)[: SEEDS * BATCHES]
    timed = {"time_attr": "time", "input_time": rng.integers(count, size=len(seeds))}
    late = timed | {"input_time": timed["input_time"] // 10 + count * 9 // 10}
    ways: dict[str, dict[str, Any]] = {
        "uniform": {},
        "uniform, disjoint": {"disjoint": True},
        "by time": timed,
        "by time, last": timed | {"temporal_strategy": "last"},
        "by time, in the last tenth": late,
        "by weight": {"weight_attr": "weight"},
    }
    shared = {"batch_size": SEEDS, "num_workers": 0, "exclude_keys": ["time", "weight"]}
    _compared({x: NeighborLoader(data, FANOUTS, seeds, **shared, **how) for x, how in ways.items()})


def degrees(edges: int = 2**22) -> None:
    """Draws 10 edges by time into each of 16,384 seeds, where all targets have one degree."""
    rng, loaders = np.random.default_rng(0), {}
    for degree in (2**6, 2**10, 2**14, 2**18, 2**22):
        index = np.stack([rng.integers(2**16, size=edges), np.arange(edges) // degree])
        data = Data(edge_index=index, num_nodes=2**16, time=rng.permutation(edges))
        seeds, times = rng.integers([[0], [edges // 2]], [[edges // degree], [edges]], (2, 2**18))
        how = {"time_attr": "time", "exclude_keys": ["time"], "num_workers": 0}
        loaders[f"degree {degree:,}"] = NeighborLoader(
            data, [10], seeds, times, batch_size=2**14, **how
        )
    _compared(loaders)


def training(name: str = "large") -> None:
    """The `sampled` step in torch, on batches that were made beforehand and from a live loader."""
    import torch

    import xgnn.torch

    p = Problem(graphs.load(name, Path(), processes.BUILD), 64, "cpu", layer="SAGEConv")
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

    options, jobs = {"batch_size": batches.SEEDS, "framework": "torch", "seed": 0}, {}
    for form in ("edge_index", "Graph"):
        loader = NeighborLoader(data, batches.FANOUTS, seeds, as_graph=form == "Graph", **options)
        jobs[f"{form}, made beforehand"] = partial(epoch, list(loader))
        jobs[f"{form}, with the loader"] = partial(epoch, loader)
    for job, seconds in sorted(_medians(jobs, 11).items(), key=lambda item: item[0].split()[1]):
        print(f"{job}: {1e3 * seconds / STEPS:.1f} ms a step")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (reading, sampling, temporal, degrees, training)}
    for name in sys.argv[1:] or jobs:
        jobs[name]()
