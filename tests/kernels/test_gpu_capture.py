"""Side streams, CUDA graphs and XLA command buffers, which the emulator cannot show.

These are collected only on a real GPU, or when `make gpu-check` rehearses on the CPU. There, a
replay is a second call and a stream is nothing, which finds typos and no more.
"""

import contextlib
import types

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from support.backends import DEVICES, ON_A_CARD, Jax, Torch, to_numpy
from support.cases import random_edges

from xgnn import Graph, ops
from xgnn.kernels import library

REAL = "cuda" in DEVICES
__test__ = ON_A_CARD
DEVICE = "cuda" if REAL else "cpu"
NODES = 50


def sample(seed):
    edges = random_edges(NODES, NODES, count=500, hub=300, seed=seed)
    x = np.random.default_rng(seed).normal(size=(NODES, 2, 8))
    return edges.edge_index, x.astype(np.float32)


def model(edge_index, x):
    """Every step is one of xgnn's kernels, the sort included, so any two runs agree bitwise."""
    graph = Graph.from_edge_index(edge_index, NODES)
    weights = ops.edge_softmax(graph, ops.sddmm(graph, x, x))
    return ops.spmm(graph, ops.spmm(graph, x, weights), reduce="max")


def torch_step(edge_index, x):
    x = x.detach().requires_grad_()
    result = model(edge_index, x)
    return [result.detach(), *torch.autograd.grad(result, x, result.detach())]


def assert_same(results, expected):
    for result, wanted in zip(to_numpy(results), to_numpy(expected), strict=True):
        assert_array_equal(result, wanted)


@pytest.fixture
def tensors():
    with Torch(DEVICE).active() as active:
        yield lambda *arrays: [active.array(x) for x in arrays]


@contextlib.contextmanager
def side_stream(delay=0):
    if not REAL:
        yield
        return
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        torch.cuda._sleep(delay)
        yield
    torch.cuda.synchronize()


def capture(function, *inputs):
    """The outputs, and a graph whose replay fills them from what the inputs hold by then."""
    with side_stream():
        outputs = function(*inputs)  # torch asks for a warm-up, and it loads the kernels
    if not REAL:
        return outputs, types.SimpleNamespace(
            replay=lambda: torch._foreach_copy_(outputs, function(*inputs))
        )
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = function(*inputs)
    return outputs, graph


def test_a_side_stream(tensors):
    """The input is late, so a kernel on any other stream would read zeros."""
    edge_index, x = tensors(*sample(0))
    graph, late = Graph.from_edge_index(edge_index, NODES), torch.zeros_like(x)
    expected = ops.spmm(graph, x)
    with side_stream(delay=200_000_000):
        result = ops.spmm(graph, late.copy_(x))
    assert_same([result], [expected])


def test_a_cuda_graph_replays_on_other_edges_and_values(tensors):
    inputs = tensors(*sample(0))
    outputs, graph = capture(torch_step, *inputs)
    for seed in (1, 2):
        fresh = tensors(*sample(seed))
        for held, new in zip(inputs, fresh, strict=True):
            held.copy_(new)
        graph.replay()
        assert_same(outputs, torch_step(*fresh))


def test_a_bad_index_is_nan_in_a_replay(tensors):
    x, index = tensors(np.array([1.0, 2.0, 4.0]), np.array([0, 0, 1]))
    outputs, graph = capture(lambda x, index: [ops.scatter(x, index, 0, 2)], x, index)
    index[1] = 2**32 if REAL else -1  # the CPU would raise
    graph.replay()
    assert_array_equal(to_numpy(outputs[0]), [np.nan] * 2 if REAL else [1, 4])


def jax_step(edge_index, x):
    result, pull = jax.vjp(lambda x: model(edge_index, x), x)
    return [result, *pull(result)]


def run_in_xla(**options):
    """The results of many calls, and how often XLA called a kernel's launch code for them."""

    def calls():
        return sum(library.runs().get(DEVICE, {}).values())

    with Jax(DEVICE).active():
        step, before = jax.jit(jax_step, compiler_options=options), calls()
        results = []
        for seed in range(3):
            inputs = jax.device_put(sample(seed))  # XLA captures again when an address changes
            for _ in range(10):
                results += to_numpy(step(*inputs))
        return results, calls() - before


def test_a_command_buffer_holds_a_call_with_nothing_to_do():
    edge_index, x = sample(0)
    with Jax(DEVICE).active():
        step = jax.jit(jax_step, compiler_options={"xla_gpu_graph_min_graph_size": 1})
        for _ in range(3):
            assert not np.any(to_numpy(step(edge_index[:, :0], x)))


def test_xla_command_buffers():
    expected, plain_calls = run_in_xla(xla_gpu_enable_command_buffer="")
    results, calls = run_in_xla(xla_gpu_graph_min_graph_size=1)
    assert_same(results, expected)
    assert plain_calls > 0
    assert calls < plain_calls or not REAL, "the values are right, but XLA replayed no capture"
