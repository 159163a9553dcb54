"""The CPU chooses among several walks over the edges. Each must give the contract's results."""

import ml_dtypes
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import Torch
from support.cases import cases, random_edges

from xgnn import Graph, ops
from xgnn.cli.reference import Edges
from xgnn.core.primitives import Group
from xgnn.ops.frameworks import namespace

TORCH = Torch("cpu")
CHUNK = 1024


def sum_in_chunks(x, index, size):
    """The contract: chunks from a segment's start, each summed in order, and merged in order."""
    out = np.zeros((size, *x.shape[1:]), np.float32)
    for segment in range(size):
        rows = x[index == segment].astype(np.float32)
        for start in range(0, len(rows), CHUNK):
            out[segment] += np.cumsum(rows[start : start + CHUNK], 0)[-1]
    return out.astype(x.dtype)


def few_segments(name, rng):
    if name == "whole chunks":
        return rng.permutation(np.repeat(np.arange(6), 16 * CHUNK))
    if name == "uneven":  # with padding, a rare segment and an empty one
        return rng.choice([-1, 0, 1, 2, 3, 5], 150_000, p=[0.1, 0.5, 0.3, 0.08, 0.015, 0.005])
    index = rng.integers(6, size=150_000)
    if name == "drifting":  # segments that begin late and end early
        return np.clip(np.arange(len(index)) // 30_000 + index - 3, 0, 5)
    return np.sort(index) if name == "sorted" else index


@pytest.mark.parametrize(
    ("width", "dtype"),
    [
        (1, np.float32),
        (16, np.float32),
        (47, np.float32),
        (70, np.float32),
        (5, ml_dtypes.bfloat16),
    ],
)
@pytest.mark.parametrize("name", ["even", "uneven", "whole chunks", "drifting", "sorted"])
def test_a_scatter_into_few_segments_has_the_contracts_bits(set_threads, name, width, dtype):
    rng = np.random.default_rng(0)
    index = few_segments(name, rng)
    x = rng.normal(size=(len(index), width)).astype(dtype)
    x[index == -1] = np.nan
    expected = sum_in_chunks(x, index, 6)
    for threads in (1, 2, 7):
        set_threads(threads)
        found = TORCH.run(lambda x, index: ops.scatter(x, index, 0, 6), x, index)
        assert found.tobytes() == expected.tobytes()


@pytest.mark.parametrize("value", [6, -2])
def test_a_corrupt_index_of_few_segments_raises(value):
    index = torch.tensor(few_segments("even", np.random.default_rng(0)))
    graph = Graph.from_edge_index(torch.stack([index, index]), 6)
    graph.by_target.index[100_000] = value
    with pytest.raises(IndexError, match=rf"index\[100000\] is {value}"):
        ops.aggregate(graph, torch.ones(len(index)))


@pytest.mark.parametrize(
    "case", cases("spmm-sum-heads", "sddmm", "edge_softmax", "attention-additive"), ids=repr
)
def test_a_hub_has_the_same_bits_in_one_task_or_in_many(set_threads, case):
    """The threads decide who sums the hub's chunks, and the padding how softmax writes them."""
    edges = random_edges(900, 700, count=150_000, hub=30_000, padding=0)
    inputs = [x.astype(np.float32) for x in case.sample(edges, (4, 8))]
    count, extra = len(edges.live), 400_000
    padded = Edges(np.pad(edges.edge_index, [(0, 0), (0, extra)], constant_values=-1), 900, 700)
    longer = [np.concatenate([x, x[[0] * extra]]) if len(x) == count else x for x in inputs]
    set_threads(1)
    expected = TORCH.run(case.on(TORCH, edges), *inputs)
    assert_allclose(expected, case.expect(edges, *[x.astype(float) for x in inputs]), 1e-4, 1e-3)
    set_threads(7)
    assert_array_equal(TORCH.run(case.on(TORCH, edges), *inputs), expected)
    found = TORCH.run(case.on(TORCH, padded), *longer)
    assert_array_equal(found[: len(expected)], expected)
    assert not found[len(expected) :].any()


@pytest.mark.parametrize("value", [28, -2, 2**31 - 1])
@pytest.mark.parametrize("field", ["rowptr", "col", "perm"])
def test_dot_products_row_by_row_refuse_a_corrupt_graph(field, value):
    graph = TORCH.graph(random_edges())
    getattr(graph.by_target, field)[2] = value
    with pytest.raises(IndexError, match=rf"by_target.{field}\[2\] is {value}, outside"):
        ops.sddmm(graph, torch.ones(7, 3), torch.ones(5, 3))


def test_softmax_zeroes_the_entries_on_both_sides_of_the_offsets():
    found = ops.softmax(torch.ones(9, 3), ptr=torch.tensor([2, 4, 4, 8]))
    assert_array_equal(found.T, [[0, 0, 0.5, 0.5, 0.25, 0.25, 0.25, 0.25, 0]] * 3)


@pytest.mark.parametrize("width", [1, 8, 47])
@pytest.mark.parametrize("step", [0.5, 7.9, 8.1, 100, -7.9])
def test_softmax_of_scores_that_leave_the_first_behind(step, width):
    """The peak moves only when a score is well above it, in any of the lanes."""
    scores = (np.arange(40)[:, None] * step * np.linspace(1, -1, width)).astype(np.float32)
    scores = torch.tensor(scores)
    found = ops.softmax(scores, torch.zeros(40, dtype=torch.long))
    assert_allclose(found, scores.double().softmax(0), 1e-5, 1e-30)


@pytest.mark.parametrize("reduce", ["max", "min"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("width", [1, 3, 16, 47, 55, 70])
def test_a_nan_in_any_lane_reaches_only_its_own(width, dtype, reduce):
    x = torch.randn(width, 3, width).to(dtype)
    lane = torch.arange(width)
    x[lane, lane % 3, lane] = torch.nan
    edges = torch.arange(3 * width)
    graph = Graph.from_edge_index(torch.stack([edges, edges // 3]), (3 * width, width))
    found = ops.spmm(graph, x.flatten(0, 1), reduce=reduce)
    assert_array_equal(found.double(), getattr(x.double(), f"a{reduce}")(1))


@pytest.mark.parametrize("rows", [5, 300, 50_000])
@pytest.mark.parametrize("count", [CHUNK, 4 * CHUNK, 70_001])
@pytest.mark.parametrize("change", ["none", "padded tail", "padded middle", "one descent"])
def test_an_index_that_is_sorted_or_nearly(set_threads, change, count, rows):
    set_threads(2)
    index = np.sort(np.random.default_rng(0).integers(1, rows - 1, count))
    if change == "padded tail":
        index[-1500:] = -1
    if change == "padded middle":
        index[CHUNK - 1] = -1
    if change == "one descent":  # between two runs, which are checked apart
        index = np.roll(index, CHUNK)
    call = Group(torch.tensor(index), torch.empty(rows, 0, dtype=torch.int32))
    _, rowptr, _, perm = namespace(index=call.index)[0].run(call)
    keys = np.where(index < 0, rows, index)
    assert_array_equal(perm, np.argsort(keys, kind="stable"))
    assert_array_equal(rowptr, np.searchsorted(np.sort(keys), np.arange(rows + 1)))
