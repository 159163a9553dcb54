"""GCN, SAGE, GraphConv and GIN are one kernel each way, wherever nothing needs their steps."""

import contextlib
from collections import Counter

import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint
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


WITHOUT_ROOT = {
    "GCNConv": lambda: gnn.GCNConv(4, 4),
    "SAGEConv": lambda: gnn.SAGEConv(4, 4, root_weight=False),
    "GINConv": lambda: gnn.GINConv(gnn.MLP([4, 4, 4], act="tanh"), 0.3),
}


@pytest.mark.parametrize("name", WITHOUT_ROOT)
def test_a_residual_may_be_added_in_place(name):
    layer, leaf = WITHOUT_ROOT[name]().double(), features(4)

    def in_place(leaf):
        x = leaf * 1
        x += layer(x, EDGES)
        return x

    expected = torch.autograd.grad((leaf + layer(leaf, EDGES)).sin().sum(), leaf)
    assert_close(torch.autograd.grad(in_place(leaf).sin().sum(), leaf), expected)
    assert torch.autograd.gradgradcheck(in_place, [leaf])


@pytest.mark.parametrize("widths", [(3, 5), (5, 3)], ids=str)
@pytest.mark.parametrize(
    ("name", "targets"), [*[(name, None) for name in LAYERS], ("SAGEConv", 5), ("GINConv", 5)]
)
def test_second_derivatives_are_pygs(name, widths, targets):
    x, own, found = features(widths[0]), features(widths[0]), []
    for layer in twins(name, *widths):
        weights = [weight for _, weight in sorted(layer.named_parameters())]
        out = layer((x, own[:targets]) if targets else x, EDGES)
        first = torch.autograd.grad(out.sin().sum(), [x, *weights], create_graph=True)
        loss = sum(gradient.square().sum() for gradient in first) + out.sum()
        found.append(torch.autograd.grad(loss, [x, own, *weights], materialize_grads=True))
    assert_close(*found)


class Passing(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return op(*args, **kwargs or {})


@pytest.mark.parametrize("watched", ["forward", "backward"])
@pytest.mark.parametrize("watcher", [torch.profiler.profile, Passing])
def test_checkpointing_with_one_pass_watched(watcher, watched):
    model, norm = gnn.GIN(4, 4, 2, norm="batch_norm").double(), gnn.LayerNorm(4).double()
    x, batch = features(4), torch.tensor([0, 0, 0, 1, 1, 1])

    def function(x):
        return gnn.global_mean_pool(norm(model(x, EDGES), batch), batch).sin().sum()

    with watcher() if watched == "forward" else contextlib.nullcontext():
        loss = checkpoint(function, x, use_reentrant=False)
    with watcher() if watched == "backward" else contextlib.nullcontext():
        loss.backward()
    assert_close(x.grad, torch.autograd.grad(function(x), x)[0])
