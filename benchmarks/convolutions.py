"""Times the less common convolutions beside PyG's: `python -m benchmarks.convolutions`.

Each is a forward and a backward pass in eager torch, in training, with the same weights in both
libraries. Every call gets the edges as a new tensor, so any sort is on the clock.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any
from unittest import mock

import numpy as np
import torch
import torch_geometric.nn
import torch_geometric.typing
from scipy.spatial import KDTree
from torch import Tensor, nn

import xgnn.torch
from benchmarks import arguments, graphs, memory, processes, tables, turns
from benchmarks.agreement import TOLERANCE
from benchmarks.comparisons import DISAGREES, Comparison

WIDTH, EDGE_WIDTH, TYPES = 64, 8, 4
DENSE_NODES = 8192  # the dense layers get the graph among so many first nodes
RELATIONS = [("node", f"relation{number}", "node") for number in range(2)]


@dataclass(frozen=True)
class Work:
    make: Callable[[ModuleType], nn.Module]  # from the library that has the layers
    inputs: str = "x edge_index"


def _layer(name: str, *args: object, inputs: str = "x edge_index", **options: object) -> Work:
    return Work(lambda library: getattr(library, name)(*args, **options), inputs)


def _network(*widths: int) -> nn.Module:
    return nn.Sequential(nn.Linear(widths[0], WIDTH), nn.ReLU(), nn.Linear(WIDTH, widths[1]))


W = WIDTH
_TYPED, _POINTS, _DENSE = "x edge_index edge_type", "x pos edge_index", "first_x adj"
WORKS = {
    "AGNNConv": _layer("AGNNConv"),
    "AntiSymmetricConv": _layer("AntiSymmetricConv", W, num_iters=2),
    "ClusterGCNConv": _layer("ClusterGCNConv", W, W, 0.5),
    "DenseGATConv": _layer("DenseGATConv", W, W, inputs=_DENSE),
    "DenseGCNConv": _layer("DenseGCNConv", W, W, inputs=_DENSE),
    "DenseGINConv": Work(lambda library: library.DenseGINConv(_network(W, W)), _DENSE),
    "DenseGraphConv": _layer("DenseGraphConv", W, W, inputs=_DENSE),
    "DenseSAGEConv": _layer("DenseSAGEConv", W, W, inputs=_DENSE),
    "DirGNNConv": Work(lambda library: library.DirGNNConv(library.SAGEConv(W, W))),
    "DNAConv": _layer("DNAConv", W, 4, 4, inputs="history edge_index"),
    "EGConv": _layer("EGConv", W, W),
    "EGConv, three aggregators": _layer("EGConv", W, W, ["symnorm", "max", "std"]),
    "FAConv": _layer("FAConv", W, inputs="x x edge_index"),
    "FeaStConv": _layer("FeaStConv", W, W, 4),
    "FiLMConv": _layer("FiLMConv", W, W, TYPES, inputs=_TYPED),
    "GeneralConv": _layer("GeneralConv", W, W),
    "GeneralConv, attention": _layer(
        "GeneralConv", W, W, EDGE_WIDTH, heads=2, attention=True, inputs="x edge_index edge_attr"
    ),
    "GPSConv": Work(lambda library: library.GPSConv(W, library.GCNConv(W, W), 4)),
    "GPSConv, Performer": Work(
        lambda library: library.GPSConv(W, library.GCNConv(W, W), 4, attn_type="performer")
    ),
    "GravNetConv": _layer("GravNetConv", W, W, 3, W, 16, inputs="x"),
    "HANConv": _layer("HANConv", W, W, (["node"], RELATIONS), 4, inputs="x_dict edge_index_dict"),
    "HEATConv": _layer(
        "HEATConv",
        *(W, W, TYPES, TYPES, EDGE_WIDTH, EDGE_WIDTH, EDGE_WIDTH),
        inputs="x edge_index node_type edge_type edge_attr",
    ),
    "HypergraphConv": _layer("HypergraphConv", W, W),
    "LEConv": _layer("LEConv", W, W),
    "MeshCNNConv": _layer("MeshCNNConv", W, W, inputs="x four_neighbours"),
    "MFConv": _layer("MFConv", W, W),
    "MixHopConv": _layer("MixHopConv", W, W),
    "PDNConv": _layer("PDNConv", W, W, EDGE_WIDTH, 16, inputs="x edge_index edge_attr"),
    "PointGNNConv": Work(
        lambda library: library.PointGNNConv(_network(W, 3), _network(W + 3, W), _network(W, W)),
        _POINTS,
    ),
    "PointTransformerConv": _layer("PointTransformerConv", W, W, inputs=_POINTS),
    "PPFConv": Work(lambda library: library.PPFConv(_network(W + 4, W)), "x pos normal edge_index"),
    "RGATConv": _layer("RGATConv", W, 16, TYPES, inputs=_TYPED),  # PyG keeps a matrix for each edge
    "SignedConv": _layer("SignedConv", W, W, True, inputs="x even_edges odd_edges"),
    "SimpleConv": _layer("SimpleConv"),
    "SSGConv": _layer("SSGConv", W, W, 0.1, 2),
    "SuperGATConv": _layer("SuperGATConv", W, 16, 4),
    "WLConv": _layer("WLConv", inputs="node_type edge_index"),
    "WLConvContinuous": _layer("WLConvContinuous"),
    "XConv": _layer("XConv", W, W, 3, 8, inputs="x pos"),
}


def _inputs(edges: graphs.Edges) -> Callable[[], dict[str, Any]]:
    """The function that gives every input by name, each as a tensor that no layer has seen."""
    nodes, index = edges.num_nodes, torch.tensor(edges.index)
    ring = (torch.arange(nodes)[:, None] + torch.tensor([1, 2, -1, -2])) % nodes
    first = min(nodes, DENSE_NODES)
    source, target = index[:, (index < first).all(0)]
    fixed = {
        "first_x": torch.randn(first, WIDTH),
        "adj": torch.zeros(first, first).index_put_((target, source), torch.ones(())),
        "x": torch.randn(nodes, WIDTH),
        "history": torch.randn(nodes, 2, WIDTH),
        "pos": torch.rand(nodes, 3),
        "normal": nn.functional.normalize(torch.randn(nodes, 3)),
        "node_type": torch.randint(TYPES, (nodes,)),
        "edge_index": index,
        "edge_type": torch.randint(TYPES, (edges.num_edges,)),
        "edge_attr": torch.randn(edges.num_edges, EDGE_WIDTH),
        "even_edges": index[:, ::2].contiguous(),
        "odd_edges": index[:, 1::2].contiguous(),
        "four_neighbours": torch.stack([ring.flatten(), torch.arange(4 * nodes) // 4]),
    }

    def fresh() -> dict[str, Any]:
        features = "x", "first_x", "history"
        new = {key: x.detach().requires_grad_(key in features) for key, x in fixed.items()}
        typed = dict(zip(RELATIONS, (new["even_edges"], new["odd_edges"]), strict=True))
        return new | {"x_dict": {"node": new["x"]}, "edge_index_dict": typed}

    return fresh


@contextmanager
def _neighbours_for_pyg() -> Iterator[None]:
    """PyG needs a compiled extension to find neighbours. It gets SciPy's KD-tree, on one graph."""

    def knn(x: Tensor, y: Tensor, ptr_x: object, ptr_y: object, k: int, *_: object) -> Tensor:
        found = KDTree(x.detach()).query(y.detach(), k, workers=torch.get_num_threads())[1]
        return torch.tensor(np.stack([np.arange(found.size) // k, found.ravel()]))

    with (
        mock.patch.object(torch_geometric.typing, "WITH_KNN", True),
        mock.patch.object(torch.ops.pyg, "knn", knn, create=True),
    ):
        yield


def _passes(layer: nn.Module, names: str, fresh: Callable[[], dict[str, Any]]) -> Tensor:
    inputs = fresh()
    out = layer(*[inputs[name] for name in names.split()])
    out = out["node"] if isinstance(out, dict) else out
    if layer.training and out.requires_grad:
        layer.zero_grad()
        has_loss = hasattr(layer, "get_attention_loss")  # SuperGATConv
        (out.square().mean() + (layer.get_attention_loss() if has_loss else 0)).backward()
    return out.detach()


def _compared(name: str, fresh: Callable[[], dict[str, Any]], rounds: int) -> Comparison:
    """The outputs are compared in evaluation mode, where no layer draws random numbers."""
    work = WORKS[name]
    layers = {"xgnn": work.make(xgnn.torch), "PyG": work.make(torch_geometric.nn)}
    layers["PyG"].load_state_dict(layers["xgnn"].state_dict())
    found, expected = (_passes(x.eval(), work.inputs, fresh).float() for x in layers.values())
    agrees = (found - expected).norm() <= TOLERANCE * expected.norm()
    jobs = {who: partial(_passes, x.train(), work.inputs, fresh) for who, x in layers.items()}
    costs = turns.costs(jobs, rounds, weigh=True)
    title = "`{}`{}{}".format(*name.partition(","))
    fault = DISAGREES * (not agrees)
    return Comparison.of("convolutions", title, costs, goals={"time": 1}, fault=fault)


def main(argv: list[str]) -> int:
    parser = arguments.parser("convolutions", __doc__, rounds=3, data=True)
    parser.add_argument("layers", nargs="*", help="the classes to time (default: all)")
    parser.add_argument("--graph", choices=graphs.GRAPHS, default="github")
    args = parser.parse_args(argv)
    if unknown := set(args.layers) - set(WORKS):
        parser.error(f"there is no work for {sorted(unknown)}; expected some of {list(WORKS)}")
    if path := graphs.missing_file(args.graph, args.data):
        arguments.skip("the convolutions", path)
        return 0
    torch.manual_seed(0)
    memory.settle_allocator()
    fresh = _inputs(graphs.load(args.graph, args.data, processes.BUILD))
    names = [x for x in WORKS if not args.layers or {x, x.partition(",")[0]} & set(args.layers)]
    with _neighbours_for_pyg():
        return tables.show(_compared(name, fresh, args.rounds) for name in names)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
