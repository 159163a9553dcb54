"""The product of two sparse matrices, against SciPy and dense NumPy."""

import jax
import numpy as np
import pytest
import scipy.sparse
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import to_numpy
from support.cases import random_edges

from xgnn import ops
from xgnn.cli import reference

M, K, N = 7, 5, 6
A, B = random_edges(M, K, 14).edge_index, random_edges(K, N, 9, seed=1).edge_index
VALUES = [np.random.default_rng(seed).normal(size=x.shape[1]) for seed, x in enumerate((A, B))]


def by_scipy(a, b, m, k, n):
    """The pattern comes from ones, since SciPy drops entries that cancel."""

    def matrix(index, values, shape):
        live = (index >= 0).all(0)
        return scipy.sparse.csr_array((values[live], tuple(index[:, live])), shape)

    ones = matrix(a[0], a[1] * 0 + 1, (m, k)) @ matrix(b[0], b[1] * 0 + 1, (k, n))
    ones.sort_indices()
    index = np.stack(ones.tocoo().coords)
    values = (matrix(*a, (m, k)) @ matrix(*b, (k, n)))[tuple(index)] if index.size else index[0]
    return index, values


def random_factors(m, k, n, entries):
    rng = np.random.default_rng(entries)
    return [
        (rng.integers([[rows], [cols]], size=(2, entries)), rng.normal(size=entries))
        for rows, cols in ((m, k), (k, n))
    ]


@pytest.mark.parametrize(
    ("m", "k", "n", "entries"),
    [(7, 5, 6, 20), (3, 2, 4, 0), (4, 3, 70, 400), (3, 3, 9000, 300), (3, 4, 600_000, 40)],
    ids=["small", "empty", "duplicates", "two-levels", "three-levels"],
)
def test_matches_scipy(backend, m, k, n, entries):
    a, b = random_factors(m, k, n, entries)
    index, values = by_scipy(a, b, m, k, n)
    exact = to_numpy(ops.spspmm(*map(backend.array, (*a, *b)), m, k, n))
    assert_array_equal(exact[0], index)
    assert_allclose(exact[1], values, 1e-12, 1e-12)

    size = len(values)
    padded = backend.run(lambda *x: ops.spspmm(*x, m, k, n, capacity=size + 3), *a, *b)
    assert_array_equal(padded[0], np.pad(index, [(0, 0), (0, 3)], constant_values=-1))
    assert_array_equal(padded[1], np.pad(exact[1], (0, 3)))
    assert padded[2] == size and padded[0].dtype == exact[0].dtype == np.int64


def dense_product(backend):
    a, b = backend.array(A), backend.array(B)

    def function(left, right):
        index, values, _ = ops.spspmm(a, left, b, right, M, K, N, capacity=M * N)
        return ops.scatter(values, index[0] * N * (index[0] > 0) + index[1], 0, M * N)

    return function


def expected(left, right):
    return np.ravel(reference.dense(A, left, (M, K)) @ reference.dense(B, right, (K, N)))


def test_gradients(backend):
    """Padded entries hold NaN, and get zeros."""
    values = [np.where((x >= 0).all(0), v, np.nan) for x, v in zip((A, B), VALUES, strict=True)]
    cotangent = np.random.default_rng(2).normal(size=M * N)
    found = backend.vjp(dense_product(backend), values, cotangent)
    for i, gradient in enumerate(found):
        units = np.eye(len(gradient))
        slopes = [
            expected(*[u if i == j else VALUES[j] for j in (0, 1)]) @ cotangent for u in units
        ]
        assert_allclose(gradient, slopes, 1e-12, 1e-12)


def test_higher_derivatives_in_torch(torch_backend):
    function = dense_product(torch_backend)
    inputs = [torch_backend.array(x).requires_grad_() for x in VALUES]
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


def test_higher_derivatives_and_vmap_in_jax(jax_backend):
    function = dense_product(jax_backend)
    mixed = jax.jit(jax.jacfwd(jax.grad(lambda *x: function(*x).sum()), 1))(*VALUES)
    live = (A >= 0).all(0)[:, None] & (B >= 0).all(0)
    assert_allclose(mixed, live & (A[1][:, None] == B[0]))


@pytest.mark.parametrize("dtype", ["float16", "int32", None])
def test_other_values(backend, dtype):
    index = backend.array(np.zeros((2, 70), np.int32))
    values = dtype and backend.array(np.ones(70, dtype))
    found = ops.spspmm(index, values, index, None, 1, 1, 1)
    assert found[0].tolist() == [[0], [0]] and found[0].dtype == index.dtype
    assert found[1] is None if dtype is None else to_numpy(found[1]) == np.array(4900, dtype)


def test_threads_change_no_bit(set_threads):
    a, b = random_factors(3000, 500, 3000, 20_000)
    arrays, results = [torch.tensor(x) for x in (*a, *b)], []
    for threads in (1, 3):
        set_threads(threads)
        results.append(to_numpy(ops.spspmm(*arrays, 3000, 500, 3000)))
    assert results[0][1].tobytes() == results[1][1].tobytes()
    assert_array_equal(results[1][0], by_scipy(a, b, 3000, 500, 3000)[0])


def test_a_large_matrix_is_never_dense():
    size = 3_000_000
    ring = torch.stack([torch.arange(size), (torch.arange(size) + 1) % size])
    assert torch.equal(ops.spspmm(ring, None, ring, None, size, size, size)[0][1], ring[1].roll(-1))


def test_a_product_past_the_limit_is_refused_before_it_is_counted():
    """Counting its 10^12 entries would take an hour. Duplicates make no product too large."""
    column = torch.stack([torch.arange(10**6), torch.zeros(10**6, dtype=torch.int64)])
    with pytest.raises(ValueError, match="more than 2,000,000,000 edges or entries"):
        ops.spspmm(column, None, column.flip(0), None, 10**6, 1, 10**6)
    left = torch.cat([column[:, :1], column[:, :50_000] + torch.tensor([[0], [1]])], 1)
    assert ops.spspmm(left, None, column * 0, None, 10**6, 2, 10**6)[0].tolist() == [[0], [0]]


def test_bad_input(backend):
    a, b, (left, right) = backend.array(A), backend.array(B), map(backend.array, VALUES)
    with pytest.raises(IndexError, match=r"indexB: column \d at position \d+ is outside \[0, 2\)"):
        ops.spspmm(a, left, b, right, M, K, 2)
    with pytest.raises(ValueError, match=r"valueA has shape \[12\], but indexA has 17 entries"):
        ops.spspmm(a, right, b, right, M, K, N)
