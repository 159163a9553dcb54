"""The CUDA scheduler of row programs: each way to cut a row, and to deal out its features."""

import ml_dtypes
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import cost, emulation
from support.backends import TORCH_GPUS, Torch
from support.cases import ATTENTION, cases, random_edges

from xgnn import ops
from xgnn.cli.reference import Edges

CPU = Torch("cpu")
PROGRAMS = cases(
    "spmm-sum", "spmm-sum-heads", "spmm-max", "aggregate-argmin", "edge_softmax", "attention-dot"
)


@pytest.fixture(params=TORCH_GPUS, ids=repr)
def gpu(request):
    with request.param.active() as active:
        yield active


def rows_of(lengths, sources=9):
    """Unsorted edges, so many of them into each target."""
    rng = np.random.default_rng(0)
    target = rng.permutation(np.repeat(np.arange(len(lengths)), lengths))
    return Edges(np.stack([rng.integers(sources, size=len(target)), target]), sources, len(lengths))


def check(gpu, case, edges, features, dtype=np.float32, tolerance=2e-5):
    inputs = [(x / 2).astype(dtype) for x in case.sample(edges, features)]
    expected = case.expect(edges, *[x.astype(np.float64) for x in inputs])
    result = gpu.run(case.on(gpu, edges), *inputs).astype(np.float64)
    assert_allclose(result, expected, tolerance, tolerance, err_msg=str(features))


@pytest.mark.parametrize("case", PROGRAMS, ids=repr)
def test_rows_that_end_beside_every_cut(gpu, case):
    """Those of a batch, a piece, a chunk and a run of chunks; in several rounds of a wide row."""
    lengths = [0, 1, 3, 4, 5, 15, 16, 17, 0, 33, 255, 256, 257, 512, 513, 9 * 256, 9 * 256 + 1, 2]
    check(gpu, case, rows_of(lengths), (1, 3), np.float64, 1e-11)
    check(gpu, case, rows_of(lengths[:13]), (2, 64))


def test_a_hub_whose_runs_grow(gpu):
    for length in (64 * 256 + 1, 600 * 256):
        edges = rows_of([3, length, 20])
        values = np.arange(edges.num_sources) ** 2
        result = gpu.run(lambda x, edges=edges: ops.spmm(gpu.graph(edges), x), values)
        assert result.tolist() == edges.spmm(values).tolist()


# Vectors or single features; with spare threads or none; in one tile of a row or several; and with
# heads that a warp holds, or that are wider.
FEATURES = [(1, 1), (1, 4), (3, 7), (3, 8), (5, 12), (1, 47), (3, 40), (1, 128), (2, 132), (1, 264)]


@pytest.mark.parametrize("case", [*PROGRAMS[:5], *cases("sddmm", "gather_src")], ids=repr)
def test_every_layout_of_features(gpu, case):
    edges = random_edges(hub=6)
    for features in FEATURES:
        check(gpu, case, edges, features)
    for features in FEATURES[3::3]:
        check(gpu, case, edges, features, np.float16, 5e-4)
        check(gpu, case, edges, features, ml_dtypes.bfloat16, 4e-3)


@pytest.mark.parametrize("case", ATTENTION, ids=repr)
def test_attention_and_its_gradients_in_every_layout(gpu, case):
    """float64, whose gradients the table of operators checks, has only single features."""
    edges = random_edges(hub=6)
    operator = case.on(gpu, edges)
    for features in FEATURES[2::2]:
        check(gpu, case, edges, features)
        inputs = [x / 2 for x in case.sample(edges, features)]
        cotangent = case.expect(edges, *inputs)
        found = gpu.vjp(operator, [*map(np.float32, inputs)], np.float32(cotangent))
        for gradient, expected in zip(found, gpu.vjp(operator, inputs, cotangent), strict=True):
            assert_allclose(gradient, expected, 1e-4, 1e-4, err_msg=str(features))


@pytest.mark.parametrize("width", [1, 8, 128])
def test_a_sum_depends_on_its_row_alone(gpu, width):
    """Its neighbours and the width decide which group takes each piece, and in which round."""
    column = np.random.default_rng(1).normal(size=(700, 1)).astype(np.float32)

    def last_sum(before, width):
        index = np.repeat(np.arange(len(before) + 1), [*before, len(column)])
        values = np.concatenate([np.ones((sum(before), 1), np.float32), column]).repeat(width, 1)
        return gpu.run(lambda x, i: ops.scatter(x, i, 0, len(before) + 1), values, index)[-1, -1]

    assert last_sum([], 1) == last_sum([40, 0, 19, 3], width) == last_sum([1] * 11, width)


def cost_of_sum(lengths, width):
    edges = rows_of(lengths)
    graph, x = CPU.graph(edges), torch.ones(edges.num_sources, width)
    with emulation.in_torch():
        return cost.of(lambda: ops.spmm(graph, x))


def test_a_block_shares_the_work_of_a_hub(emulator):
    """One lane would take 256 steps for each of two chunks, and 255 to merge the rest."""
    assert cost_of_sum([256 * 256], 1).chain < 256


def test_a_few_long_rows_leave_few_lanes_idle(emulator):
    """With a lane for each row, each of 8 warps would take 400 steps for its one long row."""
    assert cost_of_sum([*[4] * 31, 200] * 8, 1).warp_steps < 8 * 400 / 4


@pytest.mark.parametrize("width", [1, 7, 64])
def test_scratch_is_what_the_kernel_uses(emulator, width):
    found = cost_of_sum([40 * 256 - 1], width)
    assert found.scratch_given - found.scratch_used <= 128
