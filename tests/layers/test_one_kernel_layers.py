"""GCN, SAGE, GraphConv and GIN are one kernel each way, wherever nothing needs their steps."""

import contextlib
from collections import Counter

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import xgnn.torch as gnn
from xgnn import Graph
from xgnn.kernels import library

EDGES = torch.tensor([[0, 1, 2, 2, 3, 3, 5], [1, 2, 0, 2, 1, 4, 1]])
LAYERS = {
    "GCNConv": lambda lib, *widths: lib.GCNConv(*widths),
    "SAGEConv": lambda lib, *widths: lib.SAGEConv(*widths),
    "GraphConv": lambda lib, *widths: lib.GraphConv(*widths),
    "GINConv": lambda lib, *widths: lib.GINConv(lib.MLP([*widths, 3]), 0.3, train_eps=True),
}
every_layer = pytest.mark.parametrize("name", LAYERS)


def twins(name, *widths):
    ours, theirs = (LAYERS[name](lib, *widths).double() for lib in (gnn, pyg))
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def results(layer, x, edges):
    out = layer(x, edges)
    weights = [weight for _, weight in sorted(layer.named_parameters())]
    return out, *torch.autograd.grad(out.sin().sum(), [x, *weights])


@contextlib.contextmanager
def counting():
    runs, before = Counter(), Counter(library.runs().get("cpu", {}))
    yield runs
    runs.update(Counter(library.runs()["cpu"]) - before)


def features(width):
    return torch.randn(6, width, dtype=torch.float64, requires_grad=True)


@every_layer
@pytest.mark.parametrize("widths", [(3, 5), (4, 4), (5, 3)], ids=str)
def test_one_kernel_each_way_gives_pygs_results(name, widths):
    (ours, theirs), x, graph = (
        twins(name, *widths),
        features(widths[0]),
        Graph.from_edge_index(EDGES),
    )
    ours(x, graph)  # GCN counts the degrees once
    with counting() as runs:
        found = results(ours, x, graph)
    assert runs == {"convolve": 1, "convolve_gradient": 1}
    assert_close(found, results(theirs, x, EDGES))


@every_layer
def test_large_weights_are_left_to_the_framework(name):
    (ours, theirs), x = twins(name, 200, 200), features(200)
    with counting() as runs:
        assert_close(results(ours, x, EDGES), results(theirs, x, EDGES))
    assert "convolve" not in runs


@every_layer
def test_the_output_may_be_changed_in_place(name):
    (ours, theirs), x = twins(name, 4, 4), features(4)
    gradients = [torch.autograd.grad(layer(x, EDGES).relu_().sum(), x) for layer in (ours, theirs)]
    assert_close(*gradients)


@every_layer
def test_a_counter_of_operations_sees_the_products(name):
    with FlopCounterMode(display=False) as counter:
        twins(name, 4, 5)[0](features(4), EDGES)
    assert counter.get_total_flops() >= 2 * 6 * 4 * 5


@every_layer
def test_an_export_keeps_the_frameworks_products(name):
    """It may then run on a GPU, at any size."""
    exported = torch.export.export(twins(name, 4, 5)[0].eval(), (features(4), EDGES))
    assert "convolve" not in str(exported.graph) and "aten.linear" in str(exported.graph)


@pytest.mark.parametrize(("rows", "is_kernel"), [(6, True), (2**25 // 128**2 + 1, False)])
def test_a_gpu_takes_the_kernel_only_for_little_work(rows, is_kernel, monkeypatch):
    monkeypatch.setattr("xgnn.torch_bridge.arrays.is_on_cpu", lambda x: False)
    with counting() as runs:
        gnn.SAGEConv(128, 128)(torch.ones(rows, 128), EDGES)
    assert ("convolve" in runs) == is_kernel
