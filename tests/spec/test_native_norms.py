"""A library's own batch norm inside a convolution takes its statistics from the real nodes."""

import jax
import numpy as np
import pytest
import torch
from flax import linen, nnx
from numpy.testing import assert_allclose

import xgnn

X = np.random.default_rng(0).normal(size=(8, 3)).astype(np.float32)
EDGES = np.array([[0, 1, 2, 3, -1], [1, 2, 0, 4, -1]])
BATCH = np.array([0, 0, 0, 1, 1, -1, -1, -1])
SUMS = X[:5] + np.eye(5)[EDGES[1, :4]].T @ X[EDGES[0, :4]]
NORMALISED = (SUMS - SUMS.mean(0)) / np.sqrt(SUMS.var(0) + 1e-5)


def assert_normalised(out, running_mean):
    assert_allclose(out[:5], NORMALISED, 1e-4, 1e-5)
    assert_allclose(running_mean, 0.5 * SUMS.mean(0), 1e-5, 1e-6)


@pytest.mark.parametrize("is_compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("is_nested", [False, True])
def test_in_torch(is_nested, is_compiled):
    norm = torch.nn.BatchNorm1d(3, momentum=0.5)
    conv = xgnn.torch.GINConv(torch.nn.Sequential(norm) if is_nested else norm)
    call = torch.compile(conv, backend="aot_eager", fullgraph=True) if is_compiled else conv
    x = torch.tensor(X, requires_grad=True)
    out = call(x, torch.tensor(EDGES), batch=torch.tensor(BATCH), batch_size=2)
    assert_normalised(out.detach(), norm.running_mean)
    out[:2].sum().backward()
    assert x.grad[:5].any() and not x.grad[5:].any()


@pytest.mark.parametrize("transform", [lambda f: f, nnx.jit], ids=["eager", "jit"])
def test_in_nnx(transform):
    norm = nnx.BatchNorm(3, momentum=0.5, rngs=nnx.Rngs(0))
    conv = xgnn.flax.GINConv(nnx.Sequential(norm))
    out = transform(lambda f, batch: f(X, EDGES, batch=batch, batch_size=2))(conv, BATCH)
    assert_normalised(out, norm.mean[...])


def test_in_linen():
    conv = xgnn.linen.GINConv(linen.BatchNorm(False, momentum=0.5))
    variables = conv.init(jax.random.key(0), X, EDGES)
    out, changed = conv.apply(variables, X, EDGES, batch=BATCH, mutable=["batch_stats"])
    assert_normalised(out, changed["batch_stats"]["nn"]["mean"])


def test_equinoxs_takes_no_mask_and_so_refuses_padding():
    eqx = pytest.importorskip("equinox")

    def make():
        return xgnn.equinox.GINConv(eqx.nn.BatchNorm(3, "rows", momentum=0.5, mode="batch"))

    conv, state = eqx.nn.make_with_state(make)()
    out, _ = conv(X[:5], EDGES, state=state, batch=BATCH[:5])
    assert_allclose(out, NORMALISED, 1e-4, 1e-5)
    conv, state = eqx.nn.make_with_state(make)()
    with pytest.raises(ValueError, match="would count the padded edges or nodes"):
        conv(X, EDGES, state=state, batch=BATCH)


@pytest.mark.slow
def test_in_a_converted_model():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = xgnn.torch.GINConv(torch.nn.Sequential(torch.nn.BatchNorm1d(3)))

        def forward(self, x, edge_index, batch):
            return self.conv(x, edge_index, batch=batch, batch_size=2)

    example = map(torch.tensor, (X[:5], EDGES[:, :4], BATCH[:5]))
    twin = xgnn.flax.from_torch(Model(), *example)
    assert_allclose(twin(X, EDGES, BATCH)[:5], NORMALISED, 1e-4, 1e-5)
