"""Reading an edge list beside pandas, and sampling beside DGL.

Usage: python -m benchmarks.loading [reading] [sampling]
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import graphs
from xgnn.data import Data, NeighborLoader, read_edge_list

FANOUTS, SEEDS, BATCHES = [15, 10, 5], 1024, 40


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


if __name__ == "__main__":
    for job in sys.argv[1:] or ("reading", "sampling"):
        {"reading": reading, "sampling": sampling}[job]()
