"""Both adapters provide the whole `Namespace`, with one meaning."""

import inspect

import jax
import numpy as np
import pytest
import scipy.special
import torch
from numpy.testing import assert_allclose

from xgnn import ops
from xgnn.core.namespace import Namespace
from xgnn.ops.frameworks import jax_namespace, to_numpy, torch_namespace

X = np.array([[-1.0, 0.5, 2.0], [3.0, 2.0, 0.25]])
MEMBERS = [name for name in vars(Namespace) if not name.startswith("_")]


@pytest.fixture(params=[torch_namespace, jax_namespace])
def xp(request):
    return request.param()


def test_an_adapter_has_every_member(xp):
    """A type checker cannot tell: the protocol is generic, and an adapter takes its own arrays."""
    for name in MEMBERS:
        function = getattr(xp, name)
        if inspect.isfunction(function) and function.__module__.startswith("xgnn"):
            wanted = inspect.signature(getattr(Namespace, name)).parameters
            if "args" not in wanted:  # an overloaded member has no signature
                inspect.signature(function).bind(*list(wanted)[1:])


FUNCTIONS = {
    "amin": (lambda xp, x: xp.amin(x, 1), X.min(1)),
    "cumsum": (lambda xp, x: xp.cumsum(x), X.cumsum(0)),
    "cumsum of flags": (lambda xp, x: xp.cumsum(x > 0, 1), (X > 0).cumsum(1)),
    "maximum": (lambda xp, x: xp.maximum(0.1, x), np.maximum(0.1, X)),
    "minimum": (lambda xp, x: xp.minimum(xp.cast(x, "int32"), 1.5), np.minimum(np.trunc(X), 1.5)),
    "split": (lambda xp, x: xp.split(x, [1, 0, 2], 1)[2], X[:, 1:]),
    "dense softmax": (lambda xp, x: ops.softmax(x, dim=-1), scipy.special.softmax(X, -1)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values(xp, name):
    function, expected = FUNCTIONS[name]
    assert_allclose(to_numpy(function(xp, xp.asarray(X))), expected, 1e-12)


def test_a_tie_with_a_number_shares_its_gradient():
    def total(xp):
        return lambda x: xp.maximum(x, 2).sum()

    expected = [[0, 0, 0.5], [1, 0.5, 0]]
    assert jax.grad(total(jax_namespace()))(X).tolist() == expected
    assert torch.func.grad(total(torch_namespace()))(torch.tensor(X)).tolist() == expected


def test_split_is_one_node_of_torchs_autograd():
    first, second = torch_namespace().split(torch.ones(3, 2, requires_grad=True), [1, 2], 0)
    assert first.grad_fn is second.grad_fn


def test_a_softmax_needs_groups_or_an_axis():
    with pytest.raises(ValueError, match="index or ptr, or a dim"):
        ops.softmax(torch.tensor(X))
    with pytest.raises(TypeError, match="softmax needs float32"):
        ops.softmax(torch.ones(3, dtype=torch.int64), dim=0)
