"""The shortcuts of eager torch give way wherever they could change a result."""

import contextlib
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
    assert library.runs()["cpu"]["contract"] == before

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


def test_the_bridge_leaves_unusual_tensors_to_the_dispatcher():
    class Own(torch.Tensor):
        pass

    leaf = torch.nn.Parameter(X.clone())
    assert _bridge.needs_gradient([EDGES, None, X.T, X[:0]], 1) is False
    assert _bridge.needs_gradient([EDGES, X, leaf], 1) is True
    unusual = X.as_subclass(Own), X.to("meta"), X.to_sparse(), torch._neg_view(X), X.numpy()
    for other in (*unusual, torch._efficientzerotensor(3)):
        assert _bridge.needs_gradient([EDGES, leaf, other], 1) is None


def _patch_class(module, note, monkeypatch):
    forward = type(module).forward
    monkeypatch.setattr(type(module), "forward", lambda *given: note() or forward(*given))


WATCHERS = {
    "hook": lambda module, note, _: module.register_forward_hook(note),
    "pre-hook": lambda module, note, _: module.register_forward_pre_hook(note),
    "backward hook": lambda module, note, _: module.register_full_backward_hook(note),
    "global hook": lambda _, note, __: torch.nn.modules.module.register_module_forward_hook(note),
    "own forward": lambda module, note, _: setattr(module, "forward", lambda x: note() or 2 * x),
    "patched class": _patch_class,
    "compile": lambda module, note, _: module.compile(backend=lambda graph, _: note() or graph),
}


@pytest.mark.parametrize("watch", WATCHERS)
def test_a_module_is_called_as_torch_calls_it_once_anything_watches(watch, monkeypatch):
    module, seen, x = xgnn.torch.Linear(3, 2), [], X.clone().requires_grad_()
    module(x)
    handle = WATCHERS[watch](module, lambda *_: seen.append(watch), monkeypatch)
    with handle or contextlib.nullcontext():
        module(x).sum().backward()
    assert seen == [watch]
