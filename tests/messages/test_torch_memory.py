"""A fused message stores no row for each edge, and keeps nothing alive."""

import gc
import weakref

import pytest
import torch
from support.message_habits import HABITS
from support.message_layers import Sender, inputs
from support.message_programs import sweeps
from torch import nn
from torch.profiler import ProfilerActivity, profile

import xgnn
from xgnn import Graph, ops
from xgnn.messages import execution


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("name", HABITS)
def test_no_cycle_keeps_a_tensor(name, no_collector):
    """The graph of autograd holds the leaves, so they die only if all of it does."""

    def leaves(mode):
        layer, (x, edge_index, e) = Sender(HABITS[name]).double(), inputs()
        with xgnn.fusion(mode):
            layer(x * 1, edge_index, e * 1)
        return [weakref.ref(x), weakref.ref(e)]

    leaves("never")  # a first call may import, which leaves frames in cycles
    before = sweeps()
    assert [leaf() is None for leaf in leaves("always")] == [True, True]
    assert sweeps() > before


def largest_allocation(edges, reduce):
    x, net = torch.randn(50, 32, requires_grad=True), nn.Linear(64, 32)
    graph, norm = Graph.from_edge_index(torch.randint(50, (2, edges)), (50, 50)), nn.LayerNorm(32)

    def message(x_i, x_j):
        h = net(torch.cat([x_i, x_j - x_i], -1)).relu_()
        return norm(net(torch.cat([h, h * x_j], -1)))

    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as run:
        ops.propagate(graph, message, reduce, x=x).square().sum().backward()
    return max(event.self_cpu_memory_usage for event in run.events())


@pytest.mark.parametrize("reduce", ["sum", "max", "std"])
@pytest.mark.parametrize("is_blocked", [False, True], ids=["in the kernel", "in blocks"])
def test_the_largest_allocation_is_no_row_for_each_edge(reduce, is_blocked, monkeypatch):
    if is_blocked:
        monkeypatch.setitem(execution.LARGEST_MATRIX, "cpu", 0)
    monkeypatch.setitem(execution.SMALLEST_BLOCK, "cpu", 2000)
    with xgnn.fusion("always"):
        few, many = [largest_allocation(edges, reduce) for edges in (4000, 16000)]
    with xgnn.fusion("never"):
        assert largest_allocation(16000, reduce) >= 16000 * 64 * 4
    assert many - few < 12000 * 4
