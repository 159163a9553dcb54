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
from xgnn.torch_bridge import _bridge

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


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_plain_tensors_skip_the_dispatcher(torch_backend, mode, monkeypatch):
    edges, x = torch_backend.array(EDGES.numpy()), torch_backend.array(X.numpy()).requires_grad_()
    built = Graph.from_edge_index(edges, 4)
    monkeypatch.setattr(torch.ops.xgnn, "contract", None)
    with mode():
        out = ops.spmm(built, x)
    assert out[1].tolist() == (X[0] + X[3]).tolist()
    assert out.requires_grad == (mode is torch.enable_grad)
    if out.requires_grad:
        assert torch.autograd.grad(out.sum(), x)[0][:, 0].tolist() == [1, 1, 2, 1]


def test_the_bridge_reads_only_dense_tensors_on_one_device():
    odd = torch.frombuffer(bytearray(9), dtype=torch.float32, offset=1)
    assert _bridge.first_if_ready([None, X, EDGES, X[:1, :2], X[:0].T]) is X
    for other in (X.T, X[:, :2], X[:1].expand(2, 3), odd, X.to("meta"), X.to_sparse(), X.numpy()):
        assert _bridge.first_if_ready([X, other]) is None
    with pytest.raises(TypeError, match="array 1 is no dense array"):
        _bridge.run_on_cpu(
            "narrow", [EDGES[0]], [torch.empty(10, dtype=torch.int32)[::2]], [], True
        )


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
