"""Times small calls in eager torch beside PyG's: `python -m benchmarks.small_calls`.

Each is a forward and a backward pass on one batch of MUTAG, so its time is mostly Python's. Every
call gets `edge_index` and `batch` as new tensors, so any sort is on the clock.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
import torch_geometric.nn
from torch import Tensor

import xgnn.torch
from benchmarks import arguments, batches, graphs, processes, tables, turns
from benchmarks.agreement import TOLERANCE
from benchmarks.comparisons import DISAGREES, Comparison
from benchmarks.problem import Problem
from xgnn import Graph, layers, ops

WIDTH = 64

Call = Callable[[Tensor, Tensor, Tensor], Tensor]  # of x, edge_index and batch
Side = tuple[Call, list[Tensor]]  # with its weights


def _modules(name: str, takes: str, *sizes: int, **options: str) -> list[Side]:
    """xgnn's module and PyG's, with the same weights. `takes` names the argument after x."""
    libraries = xgnn.torch, torch_geometric.nn
    ours, theirs = (getattr(library, name)(*sizes, **options) for library in libraries)
    ours.load_state_dict(theirs.state_dict())

    def side(module: torch.nn.Module) -> Side:
        calls: dict[str, Call] = {
            "": lambda x, edge_index, batch: module(x),
            "edge_index": lambda x, edge_index, batch: module(x, edge_index),
            "batch": lambda x, edge_index, batch: module(x, batch, batches.GRAPHS),
        }
        return calls[takes], [weight for _, weight in sorted(module.named_parameters())]

    return [side(ours), side(theirs)]


def _works(graph: Graph) -> dict[str, list[Side]]:
    def sorting_spmm(x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        return ops.spmm(Graph.from_edge_index(edge_index, len(x)), x)

    def pyg_spmm(x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        return torch_geometric.utils.scatter(
            x.index_select(0, edge_index[0]), edge_index[1], 0, len(x)
        )

    def pool(function: Callable[..., Tensor]) -> Side:
        return lambda x, edge_index, batch: function(x, batch, batches.GRAPHS), []

    return {
        "`spmm`": [(sorting_spmm, []), (pyg_spmm, [])],
        "`spmm` on a ready `Graph`": [(lambda x, *_: ops.spmm(graph, x), []), (pyg_spmm, [])],
        "`SAGEConv`": _modules("SAGEConv", "edge_index", WIDTH, WIDTH),
        "`GCNConv`": _modules("GCNConv", "edge_index", WIDTH, WIDTH),
        "`BatchNorm`": _modules("BatchNorm", "", WIDTH),
        "`LayerNorm` by graph": _modules("LayerNorm", "batch", WIDTH, mode="graph"),
        "`LayerNorm` by node": _modules("LayerNorm", "", WIDTH, mode="node"),
        "Mean pool": [pool(layers.global_mean_pool), pool(torch_geometric.nn.global_mean_pool)],
    }


def _passes(
    side: Side, x: Tensor, edge_index: Tensor, batch: Tensor, cotangent: Tensor
) -> list[Tensor]:
    """The output, and the gradients of x and of the weights."""
    call, weights = side
    out = call(x, edge_index.detach(), batch.detach())
    return [out, *torch.autograd.grad(out, [x, *weights], cotangent[: len(out)])]


def comparisons(folder: Path, rounds: int) -> Iterator[Comparison]:
    if path := graphs.missing_file("mutag", folder):
        return arguments.skip("the small calls", path)
    torch.manual_seed(0)
    problem = Problem(graphs.load("mutag", folder, processes.BUILD), WIDTH, "cpu")
    data = batches.molecules(problem)[0]
    edge_index, batch = torch.tensor(data.edge_index), torch.tensor(data.batch)
    x, cotangent = torch.randn(2, data.num_nodes, WIDTH)
    inputs = x.clone().requires_grad_(), edge_index, batch, cotangent
    for name, sides in _works(Graph.from_edge_index(edge_index, data.num_nodes)).items():
        ours, theirs = (partial(_passes, side, *inputs) for side in sides)
        agrees = all(
            (found - expected).norm() <= TOLERANCE * expected.norm()
            for found, expected in zip(ours(), theirs(), strict=True)
        )
        costs = turns.costs({"xgnn": ours, "PyG": theirs}, rounds)
        yield Comparison.of("small-calls", name, costs, fault=DISAGREES * (not agrees))


def main(argv: list[str]) -> int:
    args = arguments.parser("small_calls", __doc__, rounds=5, data=True).parse_args(argv)
    return tables.show(comparisons(args.data, args.rounds))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
