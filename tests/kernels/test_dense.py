"""The kernels of small linear maps, alone and around a sum, against NumPy."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import Jax, Torch
from support.cases import random_edges
from support.pairs import covering

from xgnn import ops
from xgnn.core.primitives import Affine, Convolve
from xgnn.kernels import library
from xgnn.ops.frameworks import namespace, torch_namespace

RNG = np.random.default_rng(0)
NODES = 53  # more than a tile, and no whole number of blocks
EDGES = random_edges(NODES, NODES, 200)


def run(call):
    out = namespace(x=call.x)[0].run(call)
    return out[0] if call.num_outputs > 1 else out


def normal(*shape, dtype=np.float32):
    return RNG.normal(size=shape).astype(dtype)


def assert_near(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        tolerance = 1e-13 if ours.dtype == np.float64 else 2e-6
        assert_allclose(ours, theirs, 0, tolerance * np.abs(theirs).max(initial=1))


def check_affine(backend, rows, inputs, outputs, dtype=np.float32):
    shapes = (rows, inputs), (outputs, inputs), (outputs,), (rows, outputs)
    *given, cotangent = arrays = [normal(*shape, dtype=dtype) for shape in shapes]
    x, weight, bias, g = (array.astype(np.float64) for array in arrays)

    def function(*arrays):
        return run(Affine(*arrays))

    found = backend.run(function, *given), *backend.vjp(function, given, cotangent)
    assert_near(found, [x @ weight.T + bias, g @ weight, g.T @ x, g.sum(0)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_shape_of_block_at_every_level(level, dtype):
    widths = [1, 2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47]
    for inputs, outputs in zip(widths, widths[5:] + widths[:5], strict=True):
        for rows in (1, 5, 6, NODES):
            check_affine(Torch("cpu"), rows, inputs, outputs, dtype)


@pytest.mark.parametrize("sizes", [(0, 3, 4), (5, 0, 4), (5, 3, 0), (7, 9, 7), (300, 13, 2)])
def test_a_map_on_every_device(backend, sizes):
    check_affine(backend, *sizes)


def test_the_most_shares_of_rows(torch_backend):
    check_affine(torch_backend, 64 * 144 + 1, 2, 3)


MATRICES = ["plain", "normalised", "mean", "eps"]


def matrix_and_options(kind):
    """A as a dense matrix, and the fields of `Convolve` that stand for it."""
    edges = EDGES.with_loops() if kind == "normalised" else EDGES
    dense = edges.spmm(np.eye(NODES))
    norm = RNG.uniform(1, 2, NODES).astype(np.float32)
    if kind == "normalised":
        return dense / norm / norm[:, None], {"src_norm": norm, "dst_norm": norm}
    return (dense / norm[:, None], {"dst_norm": norm}) if kind == "mean" else (dense, {})


@pytest.mark.parametrize("root", ["none", "x", "other"])
@pytest.mark.parametrize("widths", [(7, 9), (8, 8), (47, 4)], ids=str)
@pytest.mark.parametrize("kind", MATRICES)
@covering(
    lambda backend, kind, widths, root: [
        (backend, widths, root if backend.framework == "torch" else None),
        (backend, kind, widths if backend.framework == "torch" else None),
    ]
)
def test_a_convolution_and_its_gradients(backend, kind, widths, root):
    (inputs, outputs), graph = widths, backend.graph(EDGES)
    matrix, norms = matrix_and_options(kind)
    own = 5 if root == "other" else inputs
    shapes = {"x": (NODES, inputs), "weight": (outputs, inputs), "bias": (outputs,)}
    shapes |= {"root_weight": (outputs, own)} if root != "none" else {}
    shapes |= {"root": (NODES, own)} if root == "other" else {}
    shapes |= {"eps": (1,)} if kind == "eps" else {}
    given, cotangent = [normal(*shape) for shape in shapes.values()], normal(NODES, outputs)

    def function(*arrays):
        named = dict(zip(shapes, arrays, strict=True))
        constants = {name: backend.array(x) for name, x in norms.items()}
        return run(Convolve(graph, **named, **constants, loops=kind == "normalised"))

    def dense(x, weight, bias, root_weight=None, root=None, eps=-1):
        out = (torch.tensor(matrix) @ x + (1 + eps) * x) @ weight.T + bias
        return out if root_weight is None else out + (x if root is None else root) @ root_weight.T

    leaves = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in given]
    out = dense(**dict(zip(shapes, leaves, strict=True)))
    expected = [
        x.numpy(force=True)
        for x in (out, *torch.autograd.grad(out, leaves, torch.tensor(cotangent)))
    ]
    found = backend.run(function, *given), *backend.vjp(function, given, cotangent)
    assert_near(
        found[: len(expected) - (kind == "eps")], expected[: len(expected) - (kind == "eps")]
    )
    assert_allclose(found[-1], expected[-1], 1e-4, 1e-4)


@pytest.mark.parametrize("widths", [(3, 5), (4, 4), (5, 3)], ids=str)
def test_each_gradient_by_itself(torch_backend, widths):
    inputs, outputs = widths
    shapes = (NODES, inputs), (outputs, inputs), (NODES, 2), (outputs, 2), (outputs,)
    given, cotangent = [normal(*shape) for shape in shapes], normal(NODES, outputs)
    graph, arrays = torch_backend.graph(EDGES), [torch_backend.array(x) for x in given]
    together = torch_backend.vjp(lambda *x: run(Convolve(graph, *x)), given, cotangent)
    for at, expected in enumerate(together):

        def function(x, at=at):
            return run(Convolve(graph, *arrays[:at], x, *arrays[at + 1 :]))

        assert_array_equal(torch_backend.vjp(function, [given[at]], cotangent)[0], expected)


@pytest.mark.parametrize("widths", [(24, 40), (40, 24)], ids=str)
def test_the_bits_depend_on_no_threads_and_no_framework(set_threads, widths):
    edges, (inputs, outputs) = random_edges(12_000, 12_000, 30_000, hub=3000), widths
    given = (
        normal(12_000, inputs),
        normal(outputs, inputs),
        normal(outputs, inputs),
        normal(outputs),
    )
    cotangent, results = normal(12_000, outputs), []
    for backend, threads in [(Torch("cpu"), 1), (Torch("cpu"), 3), (Jax("cpu"), 1)]:
        set_threads(threads)
        graph = backend.graph(edges)

        def function(x, weight, root_weight, bias, graph=graph):
            return run(Convolve(graph, x, weight, None, root_weight, bias))

        results.append([backend.run(function, *given), *backend.vjp(function, given, cotangent)])
    for first, *others in zip(*results, strict=True):
        for other in others:
            assert_array_equal(first, other)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weight": (4, 2)}, "x has shape"),
        ({"bias": (3,)}, "bias has shape"),
        ({"root": (NODES, 3)}, "root needs root_weight"),
        ({"root_weight": (5, 3)}, "root_weight has shape"),
        ({"root_weight": (4, 2)}, "root has shape"),
        ({"src_norm": (NODES - 1,)}, "src_norm has shape"),
        ({"eps": (2,)}, "eps has shape"),
        ({"weight": (40_000, 3)}, "at most 32,768"),
    ],
)
def test_the_kernel_refuses_arrays_that_do_not_fit(changes, message):
    shapes = {"x": (NODES, 3), "weight": (4, 3)} | changes
    arrays = {name: torch.ones(shape) for name, shape in shapes.items()}
    with pytest.raises(ValueError, match=message):
        torch_namespace().run(Convolve(Torch("cpu").graph(EDGES), **arrays))


@pytest.mark.parametrize("backend_", [Torch("cpu"), Jax("cpu")], ids=repr)
@pytest.mark.parametrize(
    ("rows", "outputs", "dtype", "runs"),
    [
        (8192, 4, "float32", 1),
        (8191, 4, "float32", 0),
        (8192, 513, "float32", 0),
        (8192, 4, "float16", 0),
    ],
)
def test_node_linear_takes_the_kernel_for_a_small_map_of_many_rows(
    backend_, rows, outputs, dtype, runs
):
    x, weight = normal(rows, 64, dtype=dtype), normal(outputs, 64, dtype=dtype)
    before = library.runs().get("cpu", {}).get("affine", 0)
    found = backend_.run(ops.node_linear, x, weight)
    assert library.runs().get("cpu", {}).get("affine", 0) == before + runs
    assert_allclose(found, backend_.run(ops.linear, x, weight), 0, 2e-5)


def test_node_linear_names_a_wrong_width():
    with pytest.raises(ValueError, match="takes 3 input channels"):
        ops.node_linear(torch.ones(8192, 64), torch.ones(4, 3))
