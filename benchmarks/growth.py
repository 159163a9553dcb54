"""How time and memory grow at ten times the size, on inputs that tempt a quadratic cost.

Usage: python -m benchmarks.growth [WORD ...], for the cases whose names hold any of the words.
"""

import gzip
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas
import torch
import torch_geometric.utils
from scipy.spatial import cKDTree

import xgnn
from benchmarks import memory, tables
from benchmarks.comparisons import Comparison, Cost
from xgnn import layers, ops
from xgnn.data import Data, read_edge_list, read_node_table, read_npz

Job = Callable[[], Any]


class Jobs(NamedTuple):
    ours: Job
    peer: Job | None = None


class Case(NamedTuple):
    name: str
    size: int
    unit: str
    jobs: Callable[[int], Jobs]  # may write files in the current folder
    peer: str = ""


def _points(count: int, axes: int = 3) -> torch.Tensor:
    return torch.rand(count, axes, generator=torch.Generator().manual_seed(0))


def _wide_table(columns: int) -> Jobs:
    table = pandas.DataFrame(np.random.default_rng(0).random((100, columns)).round(4))
    table.add_prefix("f").rename_axis("id").to_csv("nodes.csv")
    edges = Data(edge_index=np.array([[0], [99]]), num_nodes=100)
    return Jobs(lambda: read_node_table("nodes.csv", edges).x, lambda: pandas.read_csv("nodes.csv"))


def _dense_radius(most: int, count: int) -> Jobs:
    x = _points(count)
    return Jobs(
        lambda: layers.radius_graph(x, 0.5, max_num_neighbors=most),
        lambda: cKDTree(x).query(x, most + 1, distance_upper_bound=0.5, workers=-1),
    )


def _one_crowd(count: int) -> Jobs:
    """A few points have a thousand neighbours, and the others have a few."""
    x, radius = _points(count), count ** (-1 / 3)
    x[:1000] *= radius / 2
    return Jobs(
        lambda: layers.radius_graph(x, radius),
        lambda: cKDTree(x).query_pairs(radius, output_type="ndarray"),
    )


def _large_k(k: int) -> Jobs:
    x = _points(1000)
    return Jobs(lambda: layers.knn_graph(x, k))


def _huge_id(name: str, largest: int) -> Jobs:
    index = torch.tensor([[0, 1, largest], [1, 0, 0]])
    return Jobs(*[partial(getattr(lib, name), index) for lib in (ops, torch_geometric.utils)])


def _chain_with_hub(count: int) -> Jobs:
    """The chain is matched from its heavy end, and the hub loses its favourite at each step."""
    chain = torch.arange(1, count)
    index = torch.cat([torch.stack([chain[:-1], chain[1:]]), torch.stack([chain * 0, chain])], 1)
    weight = torch.cat([chain[:-1] + count, chain]).double()
    return Jobs(lambda: layers.graclus(index, weight, count))


def _many_hops(hops: int) -> Jobs:
    index = torch.randint(10_000, (2, 100_000), generator=torch.Generator().manual_seed(0))
    return Jobs(lambda: ops.k_hop_subgraph(0, hops, index)[1])


def _refused(job: Job) -> Jobs:
    def refusal() -> None:
        with suppress(ValueError):
            job()
            raise AssertionError("the input was not refused")

    return Jobs(refusal)


def _outer_product(side: int) -> Jobs:
    column = torch.stack([torch.arange(side), torch.zeros(side, dtype=torch.int64)])
    return _refused(lambda: ops.spspmm(column, None, column.flip(0), None, side, 1, side))


def _all_pairs(count: int) -> Jobs:
    x = _points(count)
    return _refused(lambda: layers.radius_graph(x, 2.0))


def _broadcast(count: int) -> Jobs:
    src, index = torch.ones(1, dtype=torch.int8), torch.zeros(1, dtype=torch.int16)
    return _refused(lambda: ops.scatter(src.expand(count), index.expand(count)))


def _many_nodes(count: int) -> Jobs:
    np.savez("graph.npz", edge_index=[[0], [1]], num_nodes=count)
    return _refused(lambda: read_npz("graph.npz"))


def _packed(gigabytes: int) -> Jobs:
    Path("edges.csv.gz").write_bytes(gzip.compress(b"0,1\n" * (10**7 // 4)) * (100 * gigabytes))
    return _refused(lambda: read_edge_list("edges.csv.gz"))


CASES = [
    Case("`read_node_table`", 400, "columns", _wide_table, "pandas"),
    *[
        Case(
            f"Dense `radius_graph`, at most {k}", 6400, "points", partial(_dense_radius, k), "SciPy"
        )
        for k in (64, 65)
    ],
    Case("`radius_graph` with one crowd", 50_000, "points", _one_crowd, "SciPy"),
    Case("`knn_graph` of 1,000 points", 10_000, "as k", _large_k),
    *[
        Case(f"`{name}` of three edges", 10**8, "as an id", partial(_huge_id, name), "PyG")
        for name in ("coalesce", "to_undirected")
    ],
    Case("`graclus` on a rising chain with a hub", 100_000, "nodes", _chain_with_hub),
    Case("`k_hop_subgraph`", 10**6, "hops", _many_hops),
    Case("Refusing `spspmm` of a column and a row", 50_000, "entries", _outer_product),
    Case("Refusing `radius_graph` of all pairs", 50_000, "points", _all_pairs),
    Case("Refusing a broadcast view", 3 * 10**9, "entries", _broadcast),
    Case("Refusing an npz file", 10**12, "nodes", _many_nodes),
    Case("Refusing a gzip file", 10, "GB", _packed),
]
LONG = {
    "`fps`": (_points(500_000), lambda x: layers.fps(x, random_start=False)),
    "`knn_graph` in 64 dimensions": (_points(200_000, 64), lambda x: layers.knn_graph(x, 8)),
}


def measured(job: Job) -> tuple[float, float, float]:
    """The least of three times, in seconds; the peak above the inputs, and the result, in MB."""
    times = []
    for _ in range(3):
        result = None
        baseline, start = memory.reset_peak(), time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    peak = memory.peak_above(baseline) or 0
    return min(times), peak / 1e6, getattr(result, "nbytes", 0) / 1e6


def compared(case: Case) -> Comparison:
    """At the larger size."""
    earlier, earlier_peak, _ = measured(case.jobs(case.size).ours)
    jobs = case.jobs(10 * case.size)
    seconds, peak, result = measured(jobs.ours)
    theirs: Cost = {"time": measured(jobs.peer)[0]} if jobs.peer else {}
    more = {"Growth in time": seconds / earlier, "Peak MB at a tenth": round(earlier_peak, 1)}
    more |= {"Peak MB": round(peak, 1), "Result MB": round(result, 1)}
    work = f"{case.name}: {10 * case.size:,} {case.unit}"
    return Comparison("growth", work, {"xgnn": {"time": seconds}}, case.peer, theirs, more=more)


def seconds_to_stop(job: Job, after: float = 1.5) -> float:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
    timer, start = (
        threading.Timer(after, os.kill, [os.getpid(), signal.SIGINT]),
        time.perf_counter(),
    )
    timer.start()
    with suppress(KeyboardInterrupt):
        np.asarray(job())
        timer.cancel()
        raise AssertionError("the job ended by itself")
    return time.perf_counter() - start - after


def comparisons(words: list[str]) -> Iterator[Comparison]:
    def is_chosen(name: str) -> bool:
        return not words or any(word in name for word in words)

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield from (compared(case) for case in CASES if is_chosen(case.name))
    for name, (x, call) in LONG.items():
        if is_chosen(f"Ctrl-C {name}"):
            points = {"torch": x, "JAX": xgnn.to_jax(x)}
            waits = {way: {"time": seconds_to_stop(partial(call, points[way]))} for way in points}
            yield Comparison("interrupts", name, waits)


if __name__ == "__main__":
    sys.exit(tables.show(comparisons(sys.argv[1:])))
