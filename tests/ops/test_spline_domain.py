"""Coordinates past the ends of an open spline."""

import jax
import numpy as np
import pytest
import torch
from flax import nnx
from numpy.testing import assert_allclose
from support.backends import Jax, to_numpy

import xgnn

RNG = np.random.default_rng(0)
NODES = 12
EDGES = RNG.integers(NODES - 1, size=(2, 22))
ATTR, X = RNG.normal(size=(22, 2)), RNG.normal(size=(NODES, 3))


def splined(framework):
    """A layer as a function of its edges' coordinates, of which the first wraps round."""
    options = {"rngs": nnx.Rngs(0)} if framework == "flax" else {}
    conv = getattr(xgnn, framework).SplineConv(3, 2, 2, 4, [False, True], **options)
    array = jax.numpy.asarray if framework == "flax" else torch.tensor
    return lambda pseudo: conv(array(X.astype("f")), array(EDGES), pseudo), array


@pytest.mark.parametrize("framework", ["torch", "flax"])
def test_an_open_spline_refuses_coordinates_past_its_ends(framework):
    call, array = splined(framework)
    pseudo = np.linspace(0, 1, 44, dtype="f").reshape(22, 2)
    expected = to_numpy(call(array(pseudo)))
    for harmless in ([-3, 0], [0, 1e-6]):
        assert_allclose(to_numpy(call(array(pseudo + np.float32(harmless)))), expected, 0, 1e-5)
    pseudo[[2, 5, 7], 1] = -0.01, 1.01, np.inf
    with pytest.raises(ValueError, match=r"edge_attr is outside \[0, 1\].* in 3 of its values"):
        call(array(pseudo))


@pytest.mark.parametrize("device", ["emulated", "portable"])
def test_coordinates_past_a_splines_ends_give_nan_where_nothing_can_raise(device):
    (call, array), pseudo = splined("flax"), np.full((22, 2), 0.5, "f")
    pseudo[4, 1] = 2
    with Jax(device).active():
        assert np.isnan(jax.jit(call)(array(pseudo))[EDGES[1]]).all()
        with pytest.raises(ValueError, match=r"edge_attr is outside \[0, 1\].* in 1 of its values"):
            call(array(pseudo))
