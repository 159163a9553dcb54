"""`xgnn.torch.inits` against PyG's."""

import inspect

import pytest
import scipy.stats
import torch
from torch import nn
from torch.testing import assert_close
from torch_geometric.nn import inits as pygs

from xgnn.torch import inits

CALLS = {
    "uniform": lambda fill, x: fill(7, x),
    "kaiming_uniform": lambda fill, x: fill(x, 7, 0.5),
    "glorot": lambda fill, x: fill(x),
    "glorot_orthogonal": lambda fill, x: fill(x, 2.0),
    "normal": lambda fill, x: fill(x, 3.0, 0.5),
    "constant": lambda fill, x: fill(x, 0.1),
    "zeros": lambda fill, x: fill(x),
    "ones": lambda fill, x: fill(x),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_distribution_is_pygs(name):
    ours, theirs = getattr(inits, name), getattr(pygs, name)
    assert list(inspect.signature(ours).parameters) == list(inspect.signature(theirs).parameters)
    module = nn.Sequential(nn.Linear(150, 50, False, dtype=torch.float64))
    weight = nn.Parameter(torch.empty(50, 150, dtype=torch.float64))
    CALLS[name](ours, module), CALLS[name](ours, None), CALLS[name](theirs, weight)
    found, expected = (x.detach().flatten() for x in (module[0].weight, weight))
    assert scipy.stats.ks_2samp(found, expected).pvalue > 1e-3
    assert_close(found.std(), expected.std(), rtol=0.03, atol=0)


def test_glorot_orthogonal_has_orthogonal_rows():
    inits.glorot_orthogonal(weight := torch.empty(4, 9), 2.0)
    products = weight @ weight.T
    assert_close(products, products[0, 0] * torch.eye(4))


def test_reset_reaches_the_modules_inside():
    network = nn.Sequential(nn.ReLU(), nn.Sequential(nn.Linear(3, 3)))
    inits.zeros(network)
    inits.reset(network), inits.reset(None)
    assert network[1][0].weight.all()


def test_misuse():
    with pytest.raises(ValueError, match=r"shape \[3\]; glorot needs at least two axes"):
        inits.glorot(torch.ones(3))
    with pytest.raises(TypeError, match="value has type list"):
        inits.zeros([torch.ones(3)])


def test_lazy_tensors_are_skipped():
    model = torch.nn.Sequential(torch.nn.LazyLinear(3), torch.nn.Linear(3, 1))
    inits.ones(model)
    inits.uniform(3, model[0].weight)
    assert model[0].has_uninitialized_params()
    assert model[1].weight.tolist() == [[1, 1, 1]]
