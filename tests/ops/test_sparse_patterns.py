"""A sparse matrix's pattern is sorted once, and what is kept of it is never stale."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax.experimental.sparse import BCSR
from numpy.testing import assert_allclose, assert_array_equal
from support.matrices import JAX_FORMATS, TORCH_FORMATS, Pattern, random_pattern, random_values
from torch.testing import assert_close

import xgnn
from xgnn import ops
from xgnn.kernels import library

PATTERN = random_pattern((9, 5), 20)
WEIGHT = np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)
X = np.arange(10, dtype=np.float32).reshape(5, 2)


def as_adjacency(matrix):
    graph, values = ops.as_graph(matrix)
    return ops.spmm(graph, X, values)


# Each use of a matrix, with what its dense form gives.
USES = {
    "linear": (lambda matrix: ops.linear(matrix, WEIGHT), lambda dense: dense @ WEIGHT.T),
    "dense": (ops.dense_features, lambda dense: dense),
    "adjacency": (as_adjacency, lambda dense: dense @ X),
}
every_use = pytest.mark.parametrize(("use", "expected"), USES.values(), ids=USES)
every_torch_form = pytest.mark.parametrize("form", TORCH_FORMATS)


def sorts(kernel="group"):
    runs = [item for place in library.runs().values() for item in place.items()]
    return sum(count for name, count in runs if name.startswith(kernel))


def in_torch(form, pattern=PATTERN):
    return getattr(pattern, form)(torch.tensor(random_values(pattern)))


def arrays_of(matrix):
    """The offsets or rows, the other index, and the values; all share the matrix's memory."""
    if matrix.layout == torch.sparse_csr:
        return matrix.crow_indices(), matrix.col_indices(), matrix.values()
    if matrix.layout == torch.sparse_csc:
        return matrix.ccol_indices(), matrix.row_indices(), matrix.values()
    return *matrix._indices(), matrix._values()


def dense_of(matrix):
    """From the arrays alone, since torch's own conversions may trust an order that has changed."""
    major, minor, values = (array.numpy() for array in arrays_of(matrix))
    if matrix.layout != torch.sparse_coo:
        major = np.repeat(np.arange(len(major) - 1), np.diff(major))
    ends = (minor, major) if matrix.layout == torch.sparse_csc else (major, minor)
    return Pattern(*ends, matrix.shape).scipy(values).toarray()


@every_use
@every_torch_form
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_torch_sorts_a_pattern_once_whatever_dropout_leaves(use, expected, form, mode):
    matrix, dropout, before = in_torch(form), xgnn.torch.Dropout(0.5), sorts()
    with mode():
        for _ in range(3):
            dropped = dropout(matrix)
            assert_allclose(use(dropped), expected(dense_of(dropped)), 1e-5, 1e-5)
            del dropped
            gc.collect(0)
        assert_allclose(use(matrix), expected(dense_of(matrix)), 1e-5, 1e-5)
    assert sorts() - before == 1


@every_use
@every_torch_form
@pytest.mark.parametrize("part", range(3), ids=["major", "minor", "values"])
@pytest.mark.parametrize("view", [torch.Tensor.numpy, lambda x: x.data], ids=["numpy", "data"])
def test_a_write_that_torch_does_not_count_is_seen(use, expected, form, part, view):
    matrix = in_torch(form)
    first, array = use(matrix), view(arrays_of(matrix)[part])
    array[2] += -1 if array[2] > 0 else 1
    found = use(matrix)
    assert not torch.equal(found, first)
    assert_allclose(found, expected(dense_of(matrix)), 1e-5, 1e-5)


@every_use
@every_torch_form
@pytest.mark.parametrize("bad", [-1, 99, 2**32])
def test_an_index_that_turns_bad_is_refused(use, expected, form, bad):
    use(matrix := in_torch(form))
    index = arrays_of(matrix)[1].numpy()
    index[3] = index[3] + bad if bad > 99 else bad  # the same in its low 32 bits
    with pytest.raises(IndexError, match=str(index[3])):
        use(matrix)


def test_matrices_that_share_their_indices_keep_their_own_shapes():
    offsets, cols, values = arrays_of(in_torch("csr"))
    for width in (5, 7, 5):
        matrix = torch.sparse_csr_tensor(offsets, cols, values, (9, width), check_invariants=False)
        assert ops.as_graph(matrix)[0].num_sources == width
    rows = torch.sparse_csr_tensor(
        offsets, cols, torch.ones(20, 2), (9, 5, 2), check_invariants=False
    )
    assert ops.as_graph(rows)[1].shape == (20, 2)
    with pytest.raises(
        ValueError, match=r"shape \[9, 5, 2\]; expected 2 sparse axes and no others"
    ):
        ops.linear(rows, WEIGHT)


@every_torch_form
def test_a_kept_graph_goes_with_its_matrix(form):
    matrix = in_torch(form)
    kept = weakref.ref(ops.as_graph(matrix)[0].by_target.index)
    assert kept() is not None
    del matrix
    gc.collect()
    assert kept() is None


@every_torch_form
def test_gradients_are_right_on_a_kept_graph_and_after_inference(form):
    matrix, weight = in_torch(form), torch.tensor(WEIGHT, requires_grad=True)
    with torch.inference_mode():
        ops.linear(matrix, weight)
    dense = matrix.to_dense().requires_grad_()
    of_dense, of_weight = torch.autograd.grad((dense @ weight.T).sin().sum(), [dense, weight])
    matrix.requires_grad_()
    for _ in range(2):
        found = torch.autograd.grad(ops.linear(matrix, weight).sin().sum(), [matrix, weight])
        assert_close([found[0].to_dense(), found[1]], [of_dense * (dense != 0), of_weight])


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_duplicates_add_up_in_the_dense_form(form):
    matrix = in_torch(form, random_pattern((9, 5), 20, duplicates=4))
    for _ in range(2):
        assert_array_equal(ops.dense_features(matrix), dense_of(matrix))


@pytest.mark.parametrize("use", [USES["linear"], USES["adjacency"]], ids=["linear", "adjacency"])
@pytest.mark.parametrize("form", JAX_FORMATS)
def test_eager_jax_sorts_a_pattern_once(use, form):
    values, before = random_values(PATTERN), sorts()
    matrix = getattr(PATTERN, form)(values)
    (stored, *indices), structure = jax.tree.flatten(matrix)
    for scale in (1, 2):
        found = use[0](structure.unflatten([scale * stored, *indices]))
        assert_allclose(found, use[1](PATTERN.scipy(scale * values).toarray()), 1e-5, 1e-5)
    assert sorts() - before == 1


def test_eager_jax_tells_apart_matrices_that_share_their_columns():
    cols, values = jnp.array([0, 1, 2]), jnp.ones(3)
    for offsets in ([0, 1, 3], [0, 2, 3]):
        matrix = BCSR((values, cols, jnp.array(offsets)), shape=(2, 5))
        assert_allclose(ops.linear(matrix, WEIGHT), matrix.todense() @ WEIGHT.T, 1e-5, 1e-5)


def jitted_csr(backend, cols, offsets):
    def project(values, weight, cols, offsets):
        return ops.linear(BCSR((values, cols, offsets), shape=(3, 5)), weight)

    return lambda values, weight: jax.jit(project)(
        values, weight, *map(backend.array, (cols, offsets))
    )


@pytest.mark.parametrize("dtype", ["int32", "int8"])
def test_jit_sorts_a_csr_matrix_only_by_column(jax_backend, dtype):
    """Its padding holds NaN, and lies inside a row and after the last."""
    cols, offsets = np.array([4, 5, 0, -1, 4, 2], dtype), np.array([0, 3, 3, 5], dtype)
    values, real = np.array([1, np.nan, 2, np.nan, 3, np.nan], np.float32), [0, 2, 4]
    pattern = Pattern(np.array([0, 0, 2]), cols[real], (3, 5))
    dense, cotangent = pattern.scipy(values[real]).toarray(), WEIGHT[:, :3]
    before = sorts("group_both")
    project = jitted_csr(jax_backend, cols, offsets)
    assert_allclose(jax_backend.run(project, values, WEIGHT), dense @ WEIGHT.T, 1e-5, 1e-5)
    of_values, of_weight = jax_backend.vjp(project, [values, WEIGHT], cotangent)
    assert_allclose(of_values[real], (cotangent @ WEIGHT)[pattern[:2]], 1e-5, 1e-5)
    assert not of_values[[1, 3, 5]].any()
    assert_allclose(of_weight, cotangent.T @ dense, 1e-5, 1e-5)
    assert sorts("group_both") == before


@pytest.mark.parametrize(
    ("cols", "offsets", "error"), [([0, -3], [0, 1, 2, 2], "-3"), ([0, 1], [0, 2, 1, 2], "offset")]
)
def test_a_bad_csr_matrix_raises_under_jit_or_gives_nan(cols, offsets, error):
    matrix = BCSR((jnp.ones(2), jnp.array(cols), jnp.array(offsets)), shape=(3, 5))
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=error):
        jax.jit(lambda x: ops.linear(x, WEIGHT))(matrix).block_until_ready()
    with xgnn.portable():
        assert np.isnan(jax.jit(lambda x: ops.linear(x, WEIGHT))(matrix)).all()
