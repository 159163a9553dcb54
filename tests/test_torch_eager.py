"""The shortcuts of eager torch give way wherever they could change a result."""

import gc
import weakref

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import xgnn
from xgnn import Graph, ops
from xgnn.kernels import library

EDGES = torch.tensor([[0, 1, 2, 2, 3], [1, 2, 0, 2, 1]])
X = torch.arange(12.0).reshape(4, 3)


def graph():
    return Graph.from_edge_index(EDGES, 4)


def test_modes_and_the_profiler_see_the_op():
    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.append(op)
            return op(*args, **kwargs or {})

    built, seen = graph(), []
    with Recorder():
        ops.spmm(built, X)
    assert torch.ops.xgnn.contract.default in seen
    with torch.profiler.profile() as profile:
        ops.spmm(built, X)
    assert "xgnn::contract" in {event.key for event in profile.key_averages()}


def test_a_lazy_negation_is_applied():
    negated = torch.complex(X, X).conj().imag
    assert negated.is_neg()
    assert_close(ops.spmm(graph(), negated), -ops.spmm(graph(), X))


def test_gcn_counts_the_degrees_once_for_each_graph():
    conv, built = xgnn.torch.GCNConv(3, 3), graph()
    first, before = conv(X, built), library.runs()["cpu"]["contract"]
    assert_close(conv(X, built), first)
    assert library.runs()["cpu"]["contract"] == before + 1

    alive = weakref.ref(built.by_target.col)
    del built, first
    gc.collect()
    assert alive() is None


def test_a_graph_that_is_overwritten_is_counted_again():
    conv, built = xgnn.torch.GCNConv(3, 3), graph()
    other = Graph.from_edge_index(torch.tensor([[0, 0, 0, 1, 3], [3, 3, 3, 3, 0]]), 4)
    conv(X, built)
    for old, new in zip(built, other, strict=True):
        for target, source in zip(old, new, strict=True):
            target.copy_(source)
    assert_close(conv(X, built), conv(X, other))


@pytest.mark.parametrize("mode", [torch.inference_mode, torch.no_grad])
def test_training_may_follow_inference(mode):
    conv, built = xgnn.torch.GCNConv(3, 2), graph()
    with mode():
        conv(X, built)
    gradients = [torch.autograd.grad(conv(X, e).sum(), conv.lin.weight) for e in (built, EDGES)]
    assert_close(*gradients)
