"""`knn_interpolate`, `nearest`, and the clusterings under torch_cluster's names."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from numpy.testing import assert_allclose, assert_array_equal
from support import pyg_extensions

from xgnn import layers

pyg_extensions.install()
RNG = np.random.default_rng(0)
X, POS_X, POS_Y = (RNG.normal(size=shape).astype(np.float32) for shape in [(9, 4), (9, 3), (12, 3)])
POS_Y[0] = POS_X[1]
BATCH_X, BATCH_Y = np.repeat([0, 1], [7, 2]), np.repeat([0, 1], [8, 4])


def tensors(*arrays):
    return [torch.tensor(x) for x in arrays]


def padded(x, value):
    return np.concatenate([x, np.full_like(x[:2], value)])


@pytest.mark.parametrize("batches", [(), (BATCH_X, BATCH_Y)])
def test_interpolation_and_its_gradient_are_pygs(batches):
    x, pos_x, *rest = tensors(X, POS_X, POS_Y, *batches)
    found = []
    for library in (layers, pyg):
        out = library.knn_interpolate(x.requires_grad_(), pos_x.requires_grad_(), *rest)
        found.append([out, *torch.autograd.grad(out.sin().sum(), [x, pos_x], allow_unused=True)])
    torch.testing.assert_close(*found)


def test_padding_is_in_no_interpolation_under_jit():
    given = X, POS_X, POS_Y, BATCH_X, BATCH_Y
    more = [padded(x, np.nan if x.ndim == 2 else -1) for x in given]
    out, pullback = jax.vjp(lambda x: jax.jit(layers.knn_interpolate)(x, *more[1:]), more[0])
    assert_allclose(out, padded(layers.knn_interpolate(*tensors(*given)).numpy(), 0), 1e-5, 1e-6)
    assert_array_equal(pullback(jnp.ones_like(out))[0][-2:], 0)


def test_interpolation_in_half_precision_on_a_point_is_that_points_features():
    x, pos = (y.half() for y in tensors(X, POS_X))
    assert layers.knn_interpolate(x, pos, pos).equal(x)


def test_a_point_with_nothing_to_interpolate_gets_zeros():
    assert layers.knn_interpolate(*tensors(X[:0], POS_X[:0], POS_Y)).equal(torch.zeros(12, 4))


@pytest.mark.parametrize("convert", [torch.tensor, jnp.asarray])
def test_nearest_stays_in_each_graph(convert):
    squares = ((POS_X[:, None] - POS_Y) ** 2).sum(2)
    assert_array_equal(layers.nearest(convert(POS_X), convert(POS_Y)), squares.argmin(1))
    given = padded(POS_X, np.nan), POS_Y, padded(BATCH_X, -1), BATCH_Y
    expected = np.where(BATCH_X[:, None] == BATCH_Y, squares, np.inf).argmin(1)
    assert_array_equal(layers.nearest(*map(convert, given)), padded(expected, -1))


def test_points_that_have_no_answer_are_refused():
    alone = POS_X, POS_Y, BATCH_X, BATCH_Y * 0
    with pytest.raises(ValueError, match="has no point of y in its graph"):
        layers.nearest(*tensors(*alone))
    assert_array_equal(jax.jit(layers.nearest)(*alone), -2)
    x, pos, lost = tensors(X, POS_X, padded(POS_Y, np.inf))
    for call in (lambda: layers.nearest(pos, lost), lambda: layers.knn_interpolate(x, pos, lost)):
        with pytest.raises(ValueError, match="2 of the points have a coordinate that is not fin"):
            call()


@pytest.mark.parametrize("convert", [torch.tensor, jnp.asarray])
@pytest.mark.parametrize("kind", [np.float32, np.int64])
def test_a_grid_counts_its_first_axis_fastest(convert, kind):
    pos = convert(np.array([[1, 1], [13, 6], [6, 2], [2, 7]], kind))
    size, start, end = (convert(np.array(x, kind)) for x in ([4, 5], [0, 0], [19, 9]))
    assert layers.grid_cluster(pos, size).tolist() == [0, 7, 1, 4]
    assert layers.grid_cluster(pos[:, None], size, start, end).tolist() == [0, 8, 1, 5]
    assert layers.grid_cluster(pos[:, 0], size[:1]).tolist() == [0, 3, 1, 0]


@pytest.mark.parametrize("convert", [torch.tensor, jnp.asarray])
def test_graclus_takes_the_rows_apart(convert):
    row, col, weight = map(convert, ([0, 1, 1, 2], [1, 0, 2, 1], [1.0, 1.0, 2.0, 2.0]))
    assert layers.graclus_cluster(row, col, weight, 4).tolist() == [0, 1, 1, 3]
    with pytest.raises(ValueError, match="row has 4 edges, but col has 3"):
        layers.graclus_cluster(row, col[1:])
