"""Counts what the CUDA kernels would cost a card, under the emulator. See docs/gpu-costs.md."""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path += [str(ROOT), str(ROOT / "tests")]

from support import cost, emulation  # before xgnn

# isort: split
import numpy as np
import torch

import xgnn
from benchmarks import graphs
from xgnn import Graph, layers, ops
from xgnn.core.primitives import Attention
from xgnn.ops.attention import attend

DATA = Path(os.environ.get("XGNN_DATA", ROOT.parent / "shared" / "data"))
GRAPHS = ("github", "hub", "mutag")


class Problem:
    """A graph with shuffled edges, built by the CPU. `batch` numbers the graphs in it."""

    def __init__(self, name: str) -> None:
        if name == "mutag":
            members = xgnn.data.tu(DATA / "TU", "MUTAG")
            merged = next(iter(xgnn.data.DataLoader(members, batch_size=128)))
            index, batch = np.asarray(merged.edge_index), np.asarray(merged.batch)
        else:
            edges = graphs.load(name, DATA, ROOT / "build" / "graphs")
            index, batch = edges.index, np.zeros(edges.num_nodes, np.int64)
        torch.manual_seed(0)
        self.nodes, self.edges = len(batch), index.shape[1]
        self.index = torch.tensor(index).long()[:, torch.randperm(self.edges)]
        self.batch = torch.tensor(batch).long()
        self.graph = Graph.from_edge_index(self.index, self.nodes)

    def spmm(self, reduce: str, width: int) -> Any:
        return ops.spmm(self.graph, torch.randn(self.nodes, width), reduce=reduce)

    def attention(self) -> None:
        """The attention of a GAT layer, forward and backward."""
        shapes = (self.nodes, 8), (self.nodes, 8), (self.nodes, 8, 8)
        arrays = [torch.randn(shape, requires_grad=True) for shape in shapes]
        call = Attention(self.graph, *arrays, slope=0.2, loops=True)
        attend(call, None, False).out.sum().backward()

    def square(self) -> Any:
        """A @ A for the first 20,000 edges. All of github's would give 300 million terms."""
        index = self.index[:, :20_000]
        values = torch.ones(index.shape[1])
        return ops.spspmm(index, values, index, values, *[self.nodes] * 3)


WORKS: dict[str, Callable[[Problem], Any]] = {
    "graph": lambda p: Graph.from_edge_index(p.index, p.nodes),
    "sum-1": partial(Problem.spmm, reduce="sum", width=1),
    "sum-7": partial(Problem.spmm, reduce="sum", width=7),
    "sum-16": partial(Problem.spmm, reduce="sum", width=16),
    "sum-64": partial(Problem.spmm, reduce="sum", width=64),
    "max-64": partial(Problem.spmm, reduce="max", width=64),
    "softmax-8": lambda p: ops.edge_softmax(p.graph, torch.randn(p.edges, 8)),
    "attention-8x8": Problem.attention,
    "pool-64": lambda p: layers.global_add_pool(torch.randn(p.nodes, 64), p.batch),
    "graclus": lambda p: layers.graclus(p.index, torch.rand(p.edges), p.nodes),
    "spspmm": Problem.square,
    "knn": lambda p: layers.knn_graph(torch.randn(p.nodes, 3), 8, p.batch),
    "fps": lambda p: layers.fps(torch.randn(p.nodes, 3), p.batch, 0.005, False),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", nargs="+", choices=WORKS, default=list(WORKS))
    parser.add_argument("--graph", nargs="+", choices=GRAPHS, default=GRAPHS)
    arguments = parser.parse_args()
    if emulation.library is None:
        sys.exit("the CUDA emulator is not built; run `make setup`")
    print("| Work | Graph | Launches | Chain | Warp steps | Idle lanes | Scratch, KiB | Used |")
    print("|---" * 8 + "|")
    for name in arguments.graph:
        problem = Problem(name)
        for work in arguments.work:
            with emulation.in_torch():
                found = cost.of(partial(WORKS[work], problem))
            print(
                f"| {work} | {name} | {found.launches} | {found.chain:,} | {found.warp_steps:,} "
                f"| {found.idle:.0%} | {found.scratch_given / 1024:,.0f} "
                f"| {found.scratch_used / 1024:,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
