"""What building a `Graph` costs on a GPU, and the CUDA sort at the ends of its tiles."""

import contextlib
import gc
from unittest import mock

import jax
import numpy as np
import pytest
import torch
from flax import nnx
from numpy.testing import assert_array_equal
from support import cost, emulation
from support.backends import Jax, Torch, to_numpy
from support.layer_table import ROWS

import xgnn
from xgnn import Graph, layers, ops
from xgnn.core.primitives import Group
from xgnn.core.primitives.bounds import Bounds
from xgnn.ops.dense import lookup
from xgnn.xla_ffi import eager as jax_eager

TORCH, JAX = Torch("emulated"), Jax("emulated")


def waits(backend, work):
    """How often `work` reads a value back. The slow check must not run at all."""
    array = type(backend.array(np.zeros(1)))
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(Bounds, "violations", side_effect=AssertionError))
        reads = [
            stack.enter_context(mock.patch.object(array, name, _counted(getattr(array, name))))
            for name in ("__int__", "__bool__", "__index__", "item", "tolist")
        ]
        work()
    return sum(read.calls for read in reads)


def _counted(method):
    def read(*arguments):
        read.calls += 1
        return method(*arguments)

    read.calls = 0
    return read


EDGES = np.array([[0, 1, 2, 3, 3, -1], [1, 0, 3, 2, 3, 2]])
PTR, X = np.array([0, 2, 2, 5, 6]), np.linspace(0, 1, 12, dtype="f").reshape(6, 2)
BUILDS = {
    "from_edge_index": lambda e, p, x: Graph.from_edge_index(e, 4),
    "from_csr": lambda e, p, x: Graph.from_csr(p, e[0]),
    "scatter": lambda e, p, x: ops.scatter(x, e[0], 0, 4),
    "segment": lambda e, p, x: ops.segment(x, p),
    "lookup": lambda e, p, x: lookup(x, e, "ids"),
    "coalesce": lambda e, p, x: ops.coalesce(e, x, 4),
    "narrow": lambda e, p, x: layers.knn_graph(x, 2, e[0]),
    "fit": lambda e, p, x: layers.knn_graph(x, 2, capacity=12),
}


@pytest.mark.parametrize("name", BUILDS)
def test_a_check_waits_once(emulated, name):
    arrays = [emulated.array(x) for x in (EDGES, PTR, X)]
    checks = 2 if name in ("narrow", "fit") else 1  # a search also checks that points are finite
    assert waits(emulated, lambda: BUILDS[name](*arrays)) == checks


@pytest.mark.parametrize("name", ["from_edge_index", "from_csr", "scatter", "segment"])
def test_no_kernel_of_torchs_checks_an_index(in_torch, name):
    arrays = torch.tensor(EDGES).int(), torch.tensor(PTR), torch.tensor(X)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        BUILDS[name](*arrays)
    ran = {event.name.removeprefix("aten::") for event in profile.events() if "aten" in event.name}
    views = {"select", "as_strided", "alias", "_fw_primal", "_unpack_dual"}
    assert ran - views - {"empty", "new_empty", "promote_types"} == {"item", "_local_scalar_dense"}


@pytest.mark.parametrize("ptr", [[0, 3, 2], [0, 1, 9]])
@pytest.mark.parametrize("col", [[0, 1, 0], [-1, -1, -1], []], ids=["edges", "padding", "none"])
def test_the_one_check_of_a_csr_graph_names_a_bad_offset(backend, ptr, col):
    with pytest.raises(IndexError, match=r"offset \d at position \d is outside"):
        Graph.from_csr(backend.array(np.array(ptr)), backend.array(np.array(col, int)))


def test_the_constants_of_a_trace_are_checked_as_it_is_made(jax_backend):
    index = jax_backend.array(np.array([0, 7]))
    with pytest.raises(IndexError, match="index 7 at position 1"):
        jax.jit(lambda x: ops.scatter(x, index, 0, 2)).trace(np.ones(2))


def _takes_only_a_graph(row):
    indices = [x for x in jax.tree.leaves(row.named()) if getattr(x, "dtype", None) == np.int64]
    return "edge_index" in row.given and len(indices) == 1 and not row.is_pool


@pytest.mark.parametrize("row", list(filter(_takes_only_a_graph, ROWS)), ids=repr)
def test_a_layer_does_not_wait_again_for_a_graph(row):
    model, named = xgnn.torch.module(row.spec).eval(), row.tensors()
    nodes = next(named[name] for name in ("pos", "x", "y", "z") if name in named)
    named["edge_index"] = ops.as_graph(named["edge_index"], nodes)[0]
    with TORCH.active():
        model(**named)
        assert waits(TORCH, lambda: model(**named)) == 0


def test_relations_wait_only_for_their_types(in_torch):
    graph, types = Graph.from_edge_index(torch.tensor(EDGES), 6), torch.tensor(EDGES[1])
    for options in ({}, {"num_bases": 2}):
        conv = xgnn.torch.RGCNConv(2, 2, 4, **options)
        assert waits(TORCH, lambda conv=conv: conv(torch.tensor(X), graph, types)) == 1


def test_a_spline_checks_each_array_of_coordinates_once(emulated):
    if emulated.framework == "torch":
        conv = xgnn.torch.SplineConv(2, 2, 2, 3)
    else:
        conv = xgnn.flax.SplineConv(2, 2, 2, 3, rngs=nnx.Rngs(0))
    pseudo = X.copy()
    pseudo[5] = 7  # of the padded edge
    x, pseudo, edges = (emulated.array(array) for array in (X, pseudo, EDGES))
    graph = Graph.from_edge_index(edges, 6)
    assert [waits(emulated, lambda: conv(x, graph, pseudo)) for _ in range(2)] == [1, 0]
    # The second call shares the first one's graph. torch waits to compare the edges with it.
    later = int(emulated.framework == "torch")
    assert [waits(emulated, lambda: conv(x, edges, pseudo)) for _ in range(2)] == [2, later]
    for _ in range(2):
        with pytest.raises(ValueError, match=r"edge_attr is outside \[0, 1\]"):
            conv(x, abs(edges), pseudo)
    if emulated.framework == "torch":
        assert conv(x, graph, pseudo).isfinite().all()
        pseudo.data[0] = 2  # which leaves its version as it was
        assert conv(x, graph, pseudo).isnan().any()
        with pytest.raises(ValueError, match=r"edge_attr is outside \[0, 1\]"):
            conv(x, graph, pseudo.add_(1))
    else:
        kept, pseudo = len(jax_eager._passed), None
        gc.collect()
        assert len(jax_eager._passed) == kept - 2


def shuffled(count, sources, targets, dtype=np.int64):
    """With padding, and a target that a third of the edges reach."""
    rng = np.random.default_rng(count)
    edges = np.stack([rng.integers(-1, size, count) for size in (sources, targets)])
    edges[1, rng.random(count) < 0.3] = targets - 1
    return torch.tensor(edges.astype(dtype))


# One block up to 8192 edges, and tiles of 4096. Keys have one more digit from 255 and 65535 rows.
SIZES = [
    (1, 1, 1, 2),
    (257, 254, 3, 2),
    (5000, 255, 2300, 2),
    (8192, 2, 65535, 2),
    (8193, 254, 1, 3),
    (12288, 300, 65534, 5),
    (20000, 70000, 9, 7),
]


@pytest.mark.parametrize(("count", "sources", "targets", "launches"), SIZES)
def test_the_cuda_sort_is_the_cpus(emulator, count, sources, targets, launches):
    edges, built = shuffled(count, sources, targets, np.int32 if count % 2 else np.int64), []

    def build():
        built.append(to_numpy(Graph.from_edge_index(edges, (sources, targets))))

    build()
    with TORCH.active():
        found = cost.of(build)
    assert found.launches == launches
    assert found.scratch_given <= found.scratch_used + 2 * 1024 * (count // 4096 + 1) + 128
    for expected, result in zip(*map(jax.tree.leaves, built), strict=True):
        assert_array_equal(result, expected)


@pytest.mark.slow
def test_a_block_sorts_several_tiles(emulator):
    index, rows = shuffled(256 * 4096 + 5, 1, 3)[1], torch.empty(3, 0)
    expected = torch.ops.xgnn.group(index, rows, None, None)
    with TORCH.active():
        torch.testing.assert_close(torch.ops.xgnn.group(index, rows, None, None), expected)


@pytest.mark.parametrize("at", [0, 8999])
def test_a_bad_index_among_many_is_found(in_torch, at):
    edges = shuffled(9000, 300, 300)
    edges[:, at] = torch.tensor([0, 300])
    with pytest.raises(IndexError, match=rf"target 300 at position {at} is outside \[0, 300\)"):
        Graph.from_edge_index(edges, 300)


@pytest.mark.parametrize("count", [0, 1, 1023, 8193])
def test_a_sort_fits_the_scratch_that_released_exports_give_it(in_torch, count):
    released = 4 * (3 * count + 256 * (count // 1024 + 2)) + 128
    with mock.patch.object(Group, "scratch_bytes", lambda self: released), emulation.misaligned():
        index = shuffled(count, 1, 65534)[1]
        assert ops.degree(index, 65534).sum() == (index >= 0).sum()
