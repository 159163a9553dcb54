"""Times converted models beside native ones and PyG's: `python -m benchmarks.converted`.

Each is a training step with Adam from a raw `edge_index`. The three take turns in one process.
"""

import copy
import sys
import time
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch_geometric.nn as pyg
from flax import nnx

import xgnn.flax
from benchmarks import agreement, arguments, batches, graphs, networks, processes, tables, turns
from benchmarks.comparisons import DISAGREES, Comparison
from benchmarks.contenders import batches_torch, in_jax, in_torch, xgnn_jax
from benchmarks.graphs import Values
from benchmarks.messages import flax_layers, torch_layers
from benchmarks.messages.cloud import Cloud
from benchmarks.messages.works import NEIGHBOURS, POINTS, WIDTH, WORKS
from benchmarks.problem import Problem, Trial
from xgnn import checkpoint

MOST_OVER_NATIVE, LEAST_GAT_SPEEDUP = 1.2, 3  # the goals
MODELS = {"GCN": {}, "GraphSAGE": {}, "GAT": {"heads": networks.HEADS}, "GIN": {}}
MESSAGES = ("egnn", "meshgraphnet", "schnet", "gine", "resgated", "edgeconv", "pna", "gen")
Batch = list[Values]  # a model's arguments, and then the labels


class Work(NamedTuple):
    name: str
    problem: Problem
    model: torch.nn.Module
    native: nnx.Module  # with the same weights
    batches: list[Batch]
    padded: list[Batch] | None = None  # for JAX, if the batches' sizes differ


def _on_graph(name: str, graph: str, p: Problem) -> Work:
    sizes = WIDTH, WIDTH, 2, networks.CLASSES
    model = getattr(pyg, name)(*sizes, **MODELS[name])
    native = getattr(xgnn.flax, name)(*sizes, **MODELS[name], rngs=nnx.Rngs(0))
    batch = [p.x(), p.edge_index(), p.labels()]
    return Work(f"{name}, {graph}", p, model, checkpoint.transfer(model, native), [batch])


def _on_molecules(p: Problem) -> Work:
    model = batches_torch.Classifier(pyg, pyg.global_add_pool, WIDTH)
    native = checkpoint.transfer(model, xgnn_jax.Classifier(WIDTH))
    plain, padded = (
        [[b.x, b.edge_index, b.batch, b.y] for b in batches.molecules(p, pad)]
        for pad in (False, True)
    )
    return Work("GIN, padded batches of MUTAG", p, model, native, plain, padded)


def _in_flax_names(model: torch.nn.Module, native: nnx.Module) -> dict[str, str]:
    """The benchmark's networks in Flax call their two maps `first` and `second`."""
    held = [name for name in ("net", "nn") if hasattr(model, name) and hasattr(native, name)]
    return {
        f"{n}.{place}": f"{n}.{own}" for n in held for place, own in ((0, "first"), (2, "second"))
    }


def _on_points(name: str, p: Problem, cloud: Cloud) -> Work:
    degrees, rngs = cloud.degree_histogram(), nnx.Rngs(0)
    if name in torch_layers.USERS:
        model, native = torch_layers.USERS[name](), flax_layers.USERS[name](rngs)
    else:
        model = torch_layers.BUILT_IN[name](pyg, torch.tensor(degrees))
        native = flax_layers.BUILT_IN[name](rngs, degrees.tolist())
    checkpoint.transfer(model, native, rename=_in_flax_names(model, native) or None)
    x, *third = cloud.features(WORKS[name]).values()
    labels = np.random.default_rng(0).integers(WIDTH, size=len(x))
    return Work(
        f"{WORKS[name].title}, points", p, model, native, [[x, cloud.edge_index, *third, labels]]
    )


def works(names: list[str], data: Path, points: int) -> Iterator[Work]:
    for name in names:
        graph = "cora" if name == "points" else name  # its problem only says the device
        if path := graphs.missing_file(graph, data):
            arguments.skip(name, path)
            continue
        p = Problem(graphs.load(graph, data, processes.BUILD), WIDTH, "cpu", True, "GCNConv")
        if name == "points":
            cloud = Cloud.random(points, NEIGHBOURS)
            yield from (_on_points(message, p, cloud) for message in MESSAGES)
        else:
            yield from (
                [_on_molecules(p)] if name == "mutag" else (_on_graph(m, name, p) for m in MODELS)
            )


def _in_jax(model: nnx.Module, work: Work) -> Trial:
    def loss_of(model: Callable[..., Any], *batch: Any) -> Any:
        return in_jax.cross_entropy(model(*batch[:-1]), batch[-1])

    return in_jax.train(
        model, loss_of, [[*map(in_jax.put, b)] for b in work.padded or work.batches]
    )


def _in_pyg(work: Work) -> Trial:
    model, turns = copy.deepcopy(work.model), cycle([[*map(torch.tensor, b)] for b in work.batches])

    def objective() -> torch.Tensor:
        *inputs, labels = next(turns)
        return torch.nn.functional.cross_entropy(model(*inputs), labels.long())

    return in_torch.train(work.problem, model, objective)


def compared(work: Work, rounds: int) -> Iterator[Comparison]:
    """The three models must agree in their first loss and gradients."""
    start = time.perf_counter()
    twin = xgnn.flax.from_torch(work.model, *work.batches[0][:-1])
    more = {"Converting, s": time.perf_counter() - start}
    trials = {"converted": _in_jax(twin, work), "native": _in_jax(work.native, work)}
    trials["PyG"] = _in_pyg(work)
    *found, expected = [agreement.step_digest(x.read(x.call())) for x in trials.values()]
    agrees = all(agreement.step_error(x, expected) <= agreement.TOLERANCE for x in found)
    costs = turns.costs({name: trial.call for name, trial in trials.items()}, rounds)
    ours, fault = {"converted": costs["converted"]}, DISAGREES * (not agrees)
    goals = {"time": LEAST_GAT_SPEEDUP} if work.name.startswith("GAT") else {}
    yield Comparison("converted", work.name, ours, "PyG", costs["PyG"], goals, more, fault)
    goals = {"time": 1 / MOST_OVER_NATIVE}
    yield Comparison("converted-and-native", work.name, ours, "native", costs["native"], goals)


def main(argv: list[str]) -> int:
    parser = arguments.parser("converted", __doc__, rounds=6, data=True)
    known = ["cora", "github", "large", "mutag", "points"]
    usual = [x for x in known if x != "large"]
    parser.add_argument(
        "--graph", nargs="+", choices=known, default=usual, help="default: all but large"
    )
    parser.add_argument("--only", default="", help="the rows whose names hold this text")
    parser.add_argument("--points", type=int, default=POINTS, help=f"default: {POINTS}")
    args = parser.parse_args(argv)
    torch.manual_seed(0)
    chosen = (work for work in works(args.graph, args.data, args.points) if args.only in work.name)
    return tables.show(found for work in chosen for found in compared(work, args.rounds))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
