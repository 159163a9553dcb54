"""Trains GraphSAGE by sampling, on a generated graph the size of ogbn-products.

Usage: python -m benchmarks.products [SCALE], where 1 is the full size. It needs 1 GB of disk.
"""

import resource
import sys
import tempfile
import time
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

import xgnn
from benchmarks import tables
from benchmarks.comparisons import Comparison
from xgnn.data import Data, NeighborLoader

NODES, PAIRS, WIDTH, CLASSES, TRAINING = 2_449_029, 61_859_140, 100, 47, 0.08
FANOUTS, SEEDS, HIDDEN = [15, 10, 5], 1024, 128


def generated(scale: float, folder: str) -> Data:
    """Degrees follow a power law. Most edges stay in their class, which features only hint at."""
    rng, nodes, pairs = np.random.default_rng(0), int(NODES * scale), int(PAIRS * scale)
    y = np.arange(nodes) % CLASSES
    index = np.empty((2, 2 * pairs), np.int32)
    for start in tqdm(range(0, pairs, 1 << 22), "Edges", disable=None):
        count = min(1 << 22, pairs - start)
        ends = (rng.random((2, count)) ** 2.5 * (nodes - CLASSES)).astype(np.int32)  # rank^-0.6
        ends[1] += (ends[0] - ends[1]) % CLASSES * (rng.random(count) < 0.8)
        index[:, 2 * start : 2 * (start + count)] = np.hstack([ends, ends[::-1]])
    centres = rng.normal(0, 0.1, (CLASSES, WIDTH)).astype(np.float32)
    with open(path := f"{folder}/x", "wb") as file:
        for own in tqdm(np.array_split(y, 32), "Features", disable=None):
            (rng.standard_normal((len(own), WIDTH), np.float32) + centres[own]).tofile(file)
    return Data(x=np.memmap(path, np.float32, "r", shape=(nodes, WIDTH)), edge_index=index, y=y)


def logits(convs: Any, batch: Data) -> Any:
    """Each layer needs one hop fewer than the one before."""
    x, nodes, edges = (
        batch.x,
        np.cumsum(batch.num_sampled_nodes),
        np.cumsum(batch.num_sampled_edges),
    )
    for hop, conv in zip(reversed(range(len(convs))), convs, strict=True):
        x = conv((x, x[: nodes[hop]]), batch.edge_index[:, : edges[hop]])
        x = x.relu() if hop else x
    return x


def epoch(scale: str = "1") -> Comparison:
    torch.manual_seed(0)
    widths = [WIDTH, HIDDEN, HIDDEN, CLASSES]
    convs = torch.nn.ModuleList(map(xgnn.torch.SAGEConv, widths[:-1], widths[1:]))
    optimizer = torch.optim.Adam(convs.parameters(), 0.003)
    with tempfile.TemporaryDirectory() as folder:
        data, start = generated(float(scale), folder), time.perf_counter()
        seeds = np.random.default_rng(1).random(data.num_nodes) < TRAINING
        loader = NeighborLoader(
            data, FANOUTS, seeds, batch_size=SEEDS, shuffle=True, framework="torch", seed=0
        )
        more = {"Sorting, s": time.perf_counter() - start}
        start, scores = time.perf_counter(), []
        for batch in (bar := tqdm(loader, "Training", unit="batch")):
            out, y = logits(convs, batch), batch.y[: batch.batch_size]
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(out, y).backward()
            optimizer.step()
            scores.append(float((out.argmax(1) == y).float().mean()))
            bar.set_postfix(accuracy=f"{scores[-1]:.0%}", refresh=False)
    more["Epoch, s"] = time.perf_counter() - start
    more["Peak of the process, GB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-9
    more["Accuracy on the last ten batches, %"] = 100 * float(np.mean(scores[-10:]))
    return Comparison("epoch", f"{data.num_nodes:,} nodes, {data.num_edges:,} edges", {}, more=more)


if __name__ == "__main__":
    sys.exit(tables.show([epoch(*sys.argv[1:])]))
