"""A function as a part must not hide weights from the optimizer."""

import functools

import equinox as eqx
import jax
import numpy as np
import pytest
import torch
from flax import nnx
from support.backends import optional

import xgnn
from xgnn import layers
from xgnn.core.closures import held_by
from xgnn.spec import Function

X, EDGES = np.arange(6, dtype=np.float32).reshape(3, 2), np.array([[0, 1], [1, 2]])
HOSTS = {
    "torch": (lambda: torch.nn.Linear(4, 2), xgnn.torch.module),
    "flax": (lambda: nnx.Linear(4, 2, rngs=nnx.Rngs(0)), xgnn.flax.module),
    "equinox": (lambda: xgnn.equinox.Linear(4, 2, key=jax.random.key(0)), xgnn.equinox.module),
}
WRAPPERS = {
    "closure": lambda net: lambda x: net(x),
    "default": lambda net: lambda x, net=net: net(x),
    "partial": lambda net: functools.partial(lambda net, x: net(x), net),
    "method": lambda net: net.__call__ if isinstance(net, nnx.Module) else lambda x: net(x),
    "global": lambda net: eval("lambda x: net(x)", {"net": net}),
}
refused = functools.partial(pytest.raises, TypeError, match="would not be trained")


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("host", HOSTS)
def test_hidden_weights_need_the_users_say(host, wrapper):
    linear, build = HOSTS[host]
    function = WRAPPERS[wrapper](linear())
    with refused():
        build(layers.EdgeConv(function))
    assert build(layers.EdgeConv(Function(function)))(X, EDGES).shape == (3, 2)


def test_jraphs_wrapper_is_refused():
    wrapped = optional("jraph").concatenated_args(HOSTS["flax"][0]())
    with refused():
        xgnn.flax.GraphNetwork(wrapped, None)


def test_torch_takes_frozen_weights_and_those_of_the_model():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.lin = lin = torch.nn.Linear(4, 2)
            self.first = xgnn.torch.EdgeConv(lambda x: lin(x))
            self.second = xgnn.torch.EdgeConv(lambda x: self.lin(x))

    model = Model()
    model.second(model.first(X, EDGES), EDGES).sum().backward()
    assert model.lin.weight.grad.any()
    with refused():
        model.first.nn = lambda x: model.lin(x)
    model.requires_grad_(False)
    assert xgnn.torch.EdgeConv(lambda x: model.lin(x))(X, EDGES).shape == (3, 2)


def test_in_nnx_a_closure_is_trained_only_if_the_call_makes_it():
    class Model(nnx.Module):
        def __init__(self, wrap=None):
            self.lin, self.scale = HOSTS["flax"][0](), 2
            self.plain = xgnn.flax.EdgeConv(lambda x: self.scale * x)
            self.conv = wrap and xgnn.flax.EdgeConv(wrap(lambda x: self.lin(x)))

        def __call__(self):
            return (self.conv or xgnn.flax.EdgeConv(lambda x: self.lin(x)))(X, EDGES).sum()

    def is_trained(model):
        assert np.isfinite(model())
        return bool(nnx.grad(Model.__call__)(model)["lin"]["kernel"][...].any())

    assert is_trained(Model()) and not is_trained(Model(Function))
    with refused():
        Model(lambda function: function)


def test_in_equinox_a_call_may_make_the_closure():
    class Model(eqx.Module):
        lin: eqx.nn.Linear

        def __call__(self):
            return xgnn.equinox.EdgeConv(lambda x: jax.vmap(self.lin)(x))(X, EDGES).sum()

    model = Model(eqx.nn.Linear(4, 2, key=jax.random.key(0)))
    assert np.isfinite(model()) and eqx.filter_grad(lambda m: m())(model).lin.weight.any()


def test_an_attribute_is_no_global_variable():
    function = eval("lambda x: x / x.norm()", {"norm": torch.nn.LayerNorm(4)})
    assert xgnn.torch.EdgeConv(function)(X, EDGES).shape == (3, 4)


def test_the_error_says_to_assign_the_module_first():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            lin = torch.nn.Linear(4, 2)
            self.conv = xgnn.torch.EdgeConv(lambda x: lin(x))
            self.lin = lin

    with pytest.raises(TypeError, match="assign it to self before"):
        Model()


def test_a_long_list_is_searched_for_modules_but_a_data_set_is_not():
    graphs, asked = [xgnn.data.Data(x=X) for _ in range(5000)], []
    modules = [torch.nn.ReLU() for _ in range(100)]

    def is_module(value):
        asked.append(value)
        return isinstance(value, torch.nn.Module)

    assert len(held_by(lambda: (graphs, modules), is_module).values) == 100
    assert len(asked) < 200
