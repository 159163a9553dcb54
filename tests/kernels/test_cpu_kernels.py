"""The CPU kernels at each SIMD level and thread count, and among other threads and processes."""

import concurrent.futures
import os
import platform
import subprocess

import jax
import ml_dtypes
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import emulation
from support.backends import DEVICES, Jax, Torch, unavailable
from support.cases import cases, random_edges
from support.pairs import covering

from xgnn import Graph, ops
from xgnn.cli.reference import Edges
from xgnn.kernels import library

TORCH = Torch("cpu")
KERNELS = cases(
    "spmm-sum-heads",
    "spmm-mean",
    "spmm-max-heads",
    "spmm-sum-features",
    "aggregate-argmin",
    "sddmm",
    "gather_dst",
    "edge_softmax",
)


@pytest.mark.parametrize("case", KERNELS, ids=repr)
def test_every_width_at_every_level(level, case):
    edges = random_edges()
    operator = case.on(TORCH, edges)
    shapes = [(1, width) for width in range(1, 301)]
    shapes += [(heads, width) for heads in (3, 4, 8, 12, 16) for width in (2, 4, 8, 16, 32, 47)]
    types = [
        (np.float32, 2e-5),
        (np.float64, 1e-12),
        (np.float16, 5e-4),
        (ml_dtypes.bfloat16, 4e-3),
    ]
    for dtype, tolerance in types:
        for features in shapes if dtype == np.float32 else shapes[::11]:
            inputs = [x.astype(dtype) for x in case.sample(edges, features)]
            expected = case.expect(edges, *[x.astype(np.float64) for x in inputs])
            result = TORCH.run(operator, *inputs).astype(np.float64)
            assert_allclose(
                result, expected, tolerance, min(tolerance, 2e-5), err_msg=str(features)
            )


def test_an_unknown_level_is_refused():
    with pytest.raises(ValueError, match="no level 'mmx'; it runs"):
        library.set_cpu_level("mmx")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has several levels")
def test_no_symbol_leaks_from_a_higher_level():
    """The linker keeps one copy of a weak symbol, which every processor must be able to run."""

    def weak(level):
        objects = list(emulation.BUILD.glob(f"xgnn/kernels/CMakeFiles/xgnn_{level}.dir/*.o"))
        if not objects:
            unavailable("the object files are not at hand; run `make setup`")
        listing = subprocess.run(["nm", "-C", *objects], capture_output=True, text=True, check=True)
        return {line[19:] for line in listing.stdout.splitlines() if line[16:19] == " W "}

    levels = {"avx2", "avx512"}
    if os.environ.get("XGNN_QUICK_LEVELS") == "ON":  # unoptimised code inlines nothing
        levels &= {library.cpu_levels()[0]}
    for level in levels:
        assert weak(level)
        assert {name for name in weak(level) if f"xgnn::{level}::" not in name} <= weak("sse2")


def results(backend, case, edges, inputs, cotangent=None):
    """The bytes of the output and of the gradients, without the rows of padded edges."""
    operator = case.on(backend, edges)
    arrays = [backend.run(operator, *inputs)]
    if cotangent is not None:
        arrays += backend.vjp(operator, inputs, cotangent)
    return [(x[edges.live] if len(x) == len(edges.live) else x).tobytes() for x in arrays]


def problem(case, edges, scale):
    inputs = [x.astype(np.float32) for x in case.sample(edges, (4, 8))]
    inputs[0] *= np.float32(scale)
    shape = case.expect(edges, *inputs).shape
    cotangent = np.random.default_rng(3).normal(size=shape).astype(np.float32) * np.float32(scale)
    return inputs, cotangent if case.differentiable else None


REPEATABLE = KERNELS + cases(
    "scatter-sum",
    "aggregate-mean",
    "aggregate-min",
    "softmax",
    "attention-additive",
    "attention-dot-edges",
)
scales = pytest.mark.parametrize("scale", [1, 1e-40], ids=["normal", "subnormal"])


@scales
@pytest.mark.parametrize("case", REPEATABLE + cases("aggregate-std", "aggregate-mul"), ids=repr)
@covering(lambda case, scale: [case, scale])
def test_bitwise_equal_for_any_number_of_threads(set_threads, case, scale):
    edges = random_edges(900, 700, count=60_000, hub=5000)
    inputs, cotangent = problem(case, edges, scale)
    found = []
    for threads in (1, 2, 7):
        set_threads(threads)
        found.append(results(TORCH, case, edges, inputs, cotangent))
    assert found[0] == found[1] == found[2]


@scales
@pytest.mark.parametrize("device", [device for device in DEVICES if device != "portable"])
@pytest.mark.parametrize("case", REPEATABLE, ids=repr)
@covering(lambda case, device, scale: [case, (device, scale)])
def test_bitwise_equal_between_frameworks_and_paddings(case, device, scale):
    edges = random_edges(
        90,
        70,
        count=30_000 if device == "cpu" else 300,
        hub=1100 if device == "cpu" else 300,
        padding=0,
    )
    inputs, cotangent = problem(case, edges, scale)
    with Torch(device).active() as backend:
        expected = results(backend, case, edges, inputs, cotangent)
        assert any(expected[0])
        for count in (1, 777):
            places = np.random.default_rng(count).integers(len(edges.live), size=count)
            padded = Edges(np.insert(edges.edge_index, places, -1, 1), 90, 70)

            def pad(x, places=places):
                return (
                    x if x is None or len(x) != len(edges.live) else np.insert(x, places, np.nan, 0)
                )

            if case.differentiable:  # an arg counts the padded edges too
                assert (
                    results(backend, case, padded, [*map(pad, inputs)], pad(cotangent)) == expected
                )
    with Jax(device).active() as backend:
        assert results(backend, case, edges, inputs, cotangent) == expected


def test_the_callers_float_mode_is_restored():
    tiny, index = torch.tensor([1e-40, 1e-40]), torch.tensor([0, 0])
    assert torch.set_flush_denormal(True)
    try:
        total = ops.scatter(tiny, index)
        assert (tiny * 2).view(torch.int32).tolist() == [0, 0]
    finally:
        torch.set_flush_denormal(False)
    assert total == tiny.sum() > 0


class Propagated(torch.utils.data.Dataset):
    def __init__(self):
        self.edge_index = random_edges(2000, 2000, count=80_000).edge_index
        self.x = np.random.default_rng(0).normal(size=(8, 2000, 16)).astype(np.float32)

    def __len__(self):
        return len(self.x)

    def __getitem__(self, i, convert=torch.tensor):
        return ops.spmm(Graph.from_edge_index(convert(self.edge_index), 2000), convert(self.x[i]))


def test_python_threads_agree():
    data = Propagated()
    jobs = [(i, convert) for i in range(8) for convert in (torch.tensor, jax.numpy.asarray)] * 3
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda job: np.asarray(data.__getitem__(*job)), jobs, timeout=120))
    for (i, _), result in zip(jobs, found, strict=True):
        assert np.array_equal(result, data[i])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_dataloader_workers_agree_with_jax_loaded(set_threads):
    set_threads(2)
    data = Propagated()
    expected = [np.asarray(data.__getitem__(i, jax.numpy.asarray)) for i in range(8)]
    assert np.array_equal(data[0], expected[0])  # starts torch's threads before the fork
    loader = torch.utils.data.DataLoader(data, None, num_workers=2, timeout=120)
    assert np.array_equal([batch.numpy() for batch in loader], expected)


if os.environ.get("XGNN_TEST_LARGE"):  # needs about 10 GB

    @pytest.mark.parametrize("backend", [TORCH, Jax("cpu")], ids=repr)
    def test_past_two_to_the_31_elements(backend):
        count, width = 2**21 + 64, 1024
        index = np.stack([np.arange(count) % 3, np.arange(count)])
        graph = backend.graph(Edges(index, 3, count))
        x = (np.arange(3)[:, None] + np.arange(width) % 5).astype(np.float16)
        for spread in (ops.spmm, ops.gather_src):
            large = spread(graph, backend.array(x))
            assert large.shape[0] * large.shape[1] > 2**31
            assert np.array_equal(large[-3:], x[index[0, -3:]])
            # Only the last rows, which lie past 2^31, are read back.
            last = backend.array(np.where(index[1] >= count - 3, index[0], -1))
            assert np.array_equal(ops.scatter(large, last, dim_size=3, reduce="max"), x)
            del large
