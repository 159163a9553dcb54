"""What a call may cost: long kernels stop when they are interrupted, and copies stay small."""

import gc
import signal
import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from support.backends import Jax, Torch, to_numpy
from support.pairs import covering

from xgnn import Graph, layers, ops
from xgnn.core.primitives.points import Neighbors
from xgnn.torch.scatter import scatter_sum
from xgnn.xla_ffi import arrays as jax_arrays

RNG = np.random.default_rng(0)


class Interrupted(BaseException):
    pass


@pytest.fixture
def impatient():
    """Raises from a signal handler that has run three times within one native call.

    So the first two times, a handler that raises nothing has let that call go on.
    """
    places = []

    def handler(_, frame):
        places.append((frame, frame.f_lasti))
        if places[-3:] == places[-1:] * 3:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise Interrupted

    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous)


def _repeated_product(array):
    index = array(np.zeros((2, 200_000), np.int32))
    index = index + array(np.outer([1, 0], np.arange(200_000, dtype=np.int32)))
    return ops.spspmm(index, None, index * 0, None, 200_000, 1, 1)


# Each would take about a minute. In the batch, the calling thread may get the small graph.
LONG = {
    "fps": lambda array: layers.fps(array(RNG.random((200_000, 3))), random_start=False),
    "fps-batch": lambda array: layers.fps(
        array(RNG.random((200_000, 3))), array(np.arange(200_000).clip(0, 1)), random_start=False
    ),
    "knn_graph": lambda array: layers.knn_graph(array(RNG.random((60_000, 64))), 2),
    "spspmm": _repeated_product,
}


@pytest.mark.parametrize("call", LONG.values(), ids=LONG)
@pytest.mark.parametrize("host", [Torch("cpu"), Jax("cpu")], ids=repr)
@covering(lambda host, call: [host, call])
def test_a_signal_stops_a_long_kernel(host, call, impatient):
    with pytest.raises(Interrupted):
        to_numpy(call(host.array))
    assert layers.knn_graph(host.array(np.arange(2.0)), 1).tolist() == [[1, 0], [0, 1]]


def test_one_thread_is_stopped_too(set_threads, impatient):
    set_threads(1)
    with pytest.raises(Interrupted):
        LONG["knn_graph"](torch.tensor)


@pytest.mark.parametrize("enabled", [True, False])
def test_garbage_collection_does_not_swallow_the_interruption(enabled, impatient):
    before = gc.get_threshold()
    gc.set_threshold(int(enabled), 10**9)  # at every other allocation
    (gc.enable if enabled else gc.disable)()
    try:
        with pytest.raises(Interrupted):
            to_numpy(LONG["knn_graph"](jnp.asarray))
        assert gc.isenabled() == enabled
    finally:
        gc.set_threshold(*before)
        gc.enable()


def test_a_long_kernel_stays_on_the_calling_thread_of_a_busy_device():
    """XLA's other threads get no signals, and leave the caller a result that is not ready."""
    search = Neighbors(jnp.asarray(RNG.random((2000, 64))), jnp.zeros((2, 0)))
    square = jnp.ones((1000, 1000))
    for _ in range(3):  # the first turn compiles
        queued = square @ square
        found, _ = jax_arrays.run(search)
        assert found.is_ready()
        assert queued.is_ready()


DAEMON = """
import threading, time, torch, xgnn
x = torch.rand(300_000, 3)
xgnn.layers.fps(x[:9])
threading.Thread(target=xgnn.layers.fps, args=[x], daemon=True).start()
time.sleep(0.3)
"""


@pytest.mark.slow
def test_python_may_exit_while_another_thread_is_in_a_kernel(tmp_path):
    subprocess.run([sys.executable, "-c", DAEMON], check=True, cwd=tmp_path)


INDEX = torch.arange(9000) % 90
NARROW = {
    "scatter": lambda x: ops.scatter(x, INDEX, dim_size=90),
    "argmax": lambda x: ops.scatter(x, INDEX, dim_size=90, reduce="argmax"),
    "torch_scatter": lambda x: scatter_sum(x, INDEX, 0, dim_size=90),
    "gather": lambda x: ops.gather_src(Graph.from_edge_index(INDEX.expand(2, -1), 9000), x),
    "spmm": lambda x: ops.spmm(Graph.from_edge_index(INDEX.expand(2, -1), 9000), x),
}


@pytest.mark.parametrize("call", NARROW.values(), ids=NARROW)
def test_small_integers_are_not_widened_whole(call):
    x = torch.randint(-128, 128, (9000, 3, 47), dtype=torch.int8)
    with torch.profiler.profile(profile_memory=True) as profile:
        found = call(x)
    assert max(event.cpu_memory_usage for event in profile.events()) <= x.nbytes
    assert_array_equal(found, call(x.int()).to(found.dtype))
    assert found.dtype == call(x[..., :1]).dtype
