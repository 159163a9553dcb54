"""A spec's methods beside `forward`, the values that a call keeps for them, and their loaders."""

import copy
import pickle

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from flax import linen, nnx

import xgnn
from xgnn import Layer, ops
from xgnn.spec import Buffer, Constant, Parameter, Random, index_loader, method

HOSTS = ["torch", "flax", "linen", "equinox"]
X, KEY = np.arange(1, 4, dtype=np.float32), jax.random.key(0)


class Scaled(Layer):
    def parts(self):
        return {"scale": Parameter((), Constant(2.0)), "random": Random()}

    def forward(self, m, x):
        m.keep_value("out", out := m.encode(x))
        return out

    @method
    def encode(self, m, x, shift=0.0):
        """Scales."""
        return m.scale * x + shift

    @method
    def loss(self, m, x):
        return m(x).sum() + m.encode(x).sum()

    @method
    def penalty(self, m):
        return m.kept_value("out", "use loss").sum()

    @method
    def thinned(self, m, x):
        return ops.dropout(x, 0.5, m.random) if m.training else x


class Owner(Layer):
    inner: object

    def parts(self):
        return {"inner": self.inner}

    def forward(self, m, x):
        return m.inner(x) + m.inner.penalty()

    @method
    def thinned(self, m, x):
        return m.inner.thinned(x)


class Counting(Layer):
    def parts(self):
        return {"count": Buffer((), 0)}

    @method
    def tick(self, m):
        m.store_buffer("count", m.count + 1)
        return m.count


def class_of(host):
    return getattr(xgnn, host).modules.module_class(Scaled)


def made(host, maker, *args):
    """A module in training mode; in Linen a bound one."""
    seeds = {"flax": {"rngs": nnx.Rngs(0)}, "equinox": {"key": KEY}}.get(host, {})
    model = maker(*args, **seeds)
    return model.bind(model.init(KEY, X), rngs={"dropout": KEY}) if host == "linen" else model


@pytest.mark.parametrize("host", HOSTS)
def test_a_method_is_on_the_module_on_m_and_on_a_live_part(host):
    module = getattr(xgnn, host).module
    for model in (made(host, module, Scaled()), made(host, class_of(host))):
        assert model.encode(X, shift=1.0).tolist() == [3, 5, 7]
        assert model.loss(X).tolist() == 24
    assert class_of(host).encode.__doc__ == "Scales."
    assert made(host, module, Owner(Scaled()))(X).tolist() == [14, 16, 18]


@pytest.mark.parametrize("host", HOSTS)
def test_a_subclass_of_the_module_overrides_a_method_and_the_call(host):
    class Shifted(class_of(host)):
        def encode(self, x):
            return super().encode(x, 1.0)

    class Negated(class_of(host)):
        def __call__(self, x):
            return -super().__call__(x)

    assert made(host, Shifted)(X).tolist() == [3, 5, 7]
    assert made(host, Shifted).loss(X).tolist() == 30
    assert made(host, Negated).loss(X).tolist() == 0


def test_a_subclass_of_the_spec_overrides_a_method_without_the_decorator():
    class Squared(Scaled):
        def encode(self, m, x):
            return super().encode(m, x) ** 2

    assert xgnn.torch.module(Squared()).encode(X).tolist() == [4, 16, 36]


def test_a_method_follows_each_hosts_mode_and_random_numbers():
    ones, spec = np.ones(64, np.float32), Owner(Scaled())
    in_torch, in_nnx = xgnn.torch.module(spec), made("flax", xgnn.flax.module, spec)
    in_linen, variables = made("linen", xgnn.linen.module, spec).unbind()

    class Own(class_of("equinox")): ...

    in_equinox = xgnn.equinox.module(Owner(Own(key=KEY)))
    training = [
        in_torch.thinned(ones),
        in_nnx.thinned(ones),
        in_linen.apply(variables, ones, method="thinned", rngs={"dropout": KEY}),
        in_equinox.thinned(ones, key=KEY),
    ]
    assert [set(out.tolist()) for out in training] == [{0, 2}] * 4
    evaluation = [
        in_torch.eval().thinned(ones),
        in_nnx.thinned(ones, deterministic=True),
        in_linen.apply(variables, ones, method=in_linen.thinned),
        in_equinox.thinned(ones, inference=True),
    ]
    assert [set(out.tolist()) for out in evaluation] == [{1}] * 4
    with pytest.raises(ValueError, match="method='thinned'"):
        in_linen.thinned(ones)


def test_a_method_takes_and_returns_equinoxs_state():
    model, state = eqx.nn.make_with_state(xgnn.equinox.module)(Counting())
    _, state = model.tick(state=state)
    assert model.tick(state)[0] == 2
    with pytest.raises(ValueError, match="make_with_state"):
        model.tick()


def test_a_linen_module_calls_the_methods_of_its_child_again_and_again():
    class Model(linen.Module):
        @linen.compact
        def __call__(self, x):
            child = class_of("linen")()
            return child.encode(child(child.encode(x)))

    out, variables = Model().init_with_output(KEY, X)
    assert out.tolist() == [8, 16, 24] and len(jax.tree.leaves(variables)) == 1


@pytest.mark.parametrize("host", ["torch", "flax"])
def test_a_kept_value_lasts_but_is_in_no_checkpoint(host):
    model = made(host, class_of(host))
    with pytest.raises(ValueError, match=r"Scaled has no out from an earlier call.*; use loss"):
        model.penalty()
    model(X), model(X[:2])
    assert model.penalty().tolist() == 6
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin.loss(X).tolist() == 24
    assert list(xgnn.spec.hosts.host_named(host).slots(model).arrays) == ["scale"]
    assert model.penalty().tolist() == 6


@pytest.mark.parametrize("host", ["linen", "equinox"])
def test_a_module_that_cannot_change_names_the_pure_route(host):
    (model := made(host, class_of(host)))(X)
    with pytest.raises(ValueError, match="keeps nothing between calls; use loss"):
        model.penalty()


def test_a_kept_value_passes_through_nnxs_transforms_and_leaks_no_tracer():
    model = made("flax", class_of("flax"))
    step = nnx.jit(nnx.grad(lambda model, x: model(x).sum() + model.penalty()))
    with jax.checking_leaks():
        for x in (X, 2 * X):
            assert step(model, x)["scale"][...] == 2 * x.sum()
            assert model.penalty() == 2 * x.sum()
        assert jax.jit(lambda x: model(x))(X).tolist() == [2, 4, 6]
    with pytest.raises(ValueError, match="does not get the module as an argument"):
        model.penalty()  # not the value of the call before
    assert step(model, X)["scale"][...] == 12


def test_torchs_tracers_follow_methods_and_kept_values():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = class_of("torch")()

        def forward(self, x):
            return self.inner.encode(self.inner(x)) + self.inner.penalty()

    model, x = Model(), torch.tensor(X)
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    for traced in (compiled, torch.fx.symbolic_trace(model)):
        assert traced(x).tolist() == [16, 20, 24] and traced(2 * x).tolist() == [32, 40, 48]
    assert torch.export.export(model.inner, (x,)).module()(x).tolist() == [2, 4, 6]
    assert model.inner.penalty().tolist() == 24


def test_a_method_may_not_have_the_name_of_a_part_or_of_the_hosts_own():
    class Training(Layer):
        @method
        def train(self, m): ...

    class Hiding(Scaled):
        def parts(self):
            return {"encode": ops.relu}

    with pytest.raises(TypeError, match="'train' of Training has a name that the modules of"):
        xgnn.torch.module(Training())
    with pytest.raises(ValueError, match="has the name of one of its methods"):
        xgnn.torch.module(Hiding())


def test_an_index_loader_is_torchs_own_or_pads_for_jit():
    in_torch = index_loader(torch.zeros(1), 5, torch.Tensor.tolist, batch_size=3)
    assert isinstance(in_torch, torch.utils.data.DataLoader)
    assert list(in_torch) == [[0, 1, 2], [3, 4]]
    in_jax = index_loader(jnp.zeros(1), 50, lambda ids: ids, batch_size=16, shuffle=True, seed=0)
    first, second = (jnp.stack(list(in_jax)).ravel().tolist() for _ in range(2))
    assert len(in_jax) == 4 and first != second and sorted(first) == [-1] * 14 + list(range(50))
    assert len(list(index_loader(X, 5, len, batch_size=3, drop_last=True))) == 1
    with pytest.raises(TypeError, match="outside torch a loader has no num_workers"):
        index_loader(X, 5, len, num_workers=2)
