"""Caches, buffers, ties, and the native modules among a layer's parts."""

import copy
import functools
import gc
import weakref

import jax
import numpy as np
import pytest
import torch
import torch_geometric.data
import torch_geometric.nn
from flax import linen, nnx
from numpy.testing import assert_allclose
from support import layer_inputs
from support.backends import to_numpy, torchscript
from support.hosts import HOSTS
from support.layer_inputs import Sizes
from support.layer_table import ROWS

import xgnn
from xgnn import checkpoint, layers, ops
from xgnn.checkpoint.models import weights_of
from xgnn.kernels import library

every_host = pytest.mark.parametrize("host", HOSTS, ids=repr)
TORCH, NNX, LINEN, *_ = HOSTS
X, EDGES = INPUTS = ROWS[0].inputs()
TENSORS = torch.tensor(X), torch.tensor(EDGES)
ATTR, TYPES = (make(Sizes(30, False)) for make in (layer_inputs.edges(2), layer_inputs.edge_types))
KEY = jax.random.key(0)


@pytest.mark.parametrize("name", ["GCNConv", "SGConv"])
def test_a_cache_saves_work_and_is_never_stale(name):
    cached, plain = (getattr(xgnn.torch, name)(5, 8, cached=flag) for flag in (True, False))
    plain.load_state_dict(cached.state_dict())
    x, index, weight = inputs = [torch.tensor(values) for values in (X, EDGES, ATTR[:, 0])]
    cached(*inputs).sum().backward()
    before = library.runs()["cpu"]
    cached(*inputs)
    ran = {kernel: count - before[kernel] for kernel, count in library.runs()["cpu"].items()}
    assert (ran["group_both"], ran["contract"]) == (0, name == "GCNConv")

    for change in (lambda: x.add_(1), lambda: index[0].copy_(index[0].flip(0)), weight.sqrt_):
        change()
        torch.testing.assert_close(cached(*inputs), plain(*inputs))
    for _ in range(2):
        gradients = [
            torch.autograd.grad(f(x, index, weight.requires_grad_()).sum(), weight)
            for f in (cached, plain)
        ]
        torch.testing.assert_close(*gradients)
    traced = torchscript().trace(cached, (x, index))
    torch.testing.assert_close(traced(x, index[:, :9]), plain(x, index[:, :9]))


def test_a_cache_keeps_no_input_alive():
    conv, inputs = xgnn.torch.SGConv(5, 3, cached=True), [x.clone() for x in TENSORS]
    conv(*inputs)
    references = [weakref.ref(x) for x in inputs]
    del inputs
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_batch_reaches_the_norms_of_a_sequential_and_those_of_pyg():
    batch = layer_inputs.batch(Sizes(30, True))
    conv = xgnn.torch.GINConv(layers.Sequential("x", [layers.Linear(5, 4), layers.BatchNorm(4)]))
    padded = conv(ROWS[0].named(padded=True)["x"], EDGES, batch=batch)
    torch.testing.assert_close(padded[:9], conv(*INPUTS))

    ours, theirs = (
        nn.MLP([5, 4, 3], norm=torch_geometric.nn.GraphNorm(4))
        for nn in (xgnn.torch, torch_geometric.nn)
    )
    inputs = TENSORS[0], torch.tensor(batch[:9])
    torch.testing.assert_close(checkpoint.transfer(theirs, ours)(*inputs), theirs(*inputs))


def test_deterministic_passes_through_native_containers():
    conv = xgnn.flax.GINConv(nnx.Sequential(xgnn.flax.Dropout(0.9, rngs=nnx.Rngs(0))))
    assert conv(*INPUTS, deterministic=True).all() and not conv(*INPUTS).all()
    conv = xgnn.linen.GINConv(linen.Sequential([xgnn.linen.Dropout(0.9)]))
    apply = functools.partial(conv.apply, conv.init(KEY, *INPUTS), *INPUTS, rngs={"dropout": KEY})
    assert apply(deterministic=True).all() and not apply().all()


def test_linen_keeps_subclasses_and_ties():
    class Zeros(xgnn.linen.Linear):
        def __call__(self, x):
            return 0 * super().__call__(x)

    assert not xgnn.linen.GINConv(Zeros(5, 5)).init_with_output(KEY, *INPUTS)[0].any()
    for step in (xgnn.linen.MLP([5, 5]), linen.Dense(5)):
        model = xgnn.linen.Sequential("x", [step, step])
        assert set(jax.jit(type(model).init, static_argnums=0)(model, KEY, X)["params"]) == {
            "module_0"
        }


def test_reset_parameters_follows_a_parts_own():
    class Silent(torch.nn.Sequential):
        def reset_parameters(self):
            self[0].weight.data.zero_()

    conv = xgnn.torch.GINConv(Silent(torch.nn.Linear(5, 5)))
    conv.reset_parameters()
    assert not conv.nn[0].weight.any()

    model = NNX.build(layers.MLP([5, 4, 3]))
    fresh = weights_of(model)
    model(X), model.reset_parameters(nnx.Rngs(1))
    changed = {name for name, x in weights_of(model).items() if (x != fresh[name]).any()}
    assert changed == {name for name in fresh if name.startswith("lins")}


def test_running_statistics_follow_each_hosts_habits():
    spec, expected = layers.BatchNorm(5, momentum=0.5), X.mean(0) * 0.75
    module, step = NNX.build(spec), nnx.jit(lambda module: module(X))
    step(module), step(module), module(X, deterministic=True)
    assert_allclose(module.module.running_mean[...], expected, 1e-5)
    assert (
        checkpoint.transfer(module, TORCH.build(spec)).module.num_batches_tracked.dtype
        == torch.int64
    )

    module = xgnn.linen.BatchNorm(5, momentum=0.5)
    variables = module.init({"params": KEY, "dropout": KEY}, X)
    for _ in range(2):
        variables |= module.apply(variables, X, mutable=["batch_stats"])[1]
    assert_allclose(variables["batch_stats"]["module"]["running_mean"], expected, 1e-5)
    with pytest.raises(ValueError, match=r"mutable=\['batch_stats'\]"):
        module.apply(variables, X, deterministic=False)


def test_native_networks_in_each_host():
    network = torch.nn.Sequential(torch.nn.Linear(5, 4), torch.nn.ReLU(), torch.nn.Linear(4, 3))
    oracle = torch_geometric.nn.GINEConv(copy.deepcopy(network), edge_dim=2)
    conv = xgnn.torch.GINEConv(network, edge_dim=2)
    conv.load_state_dict(oracle.state_dict())
    torch.testing.assert_close(conv(X, EDGES, ATTR), oracle(*TENSORS, torch.tensor(ATTR)))

    sums = X + np.eye(9)[EDGES[1]].T @ X[EDGES[0]]
    dense = nnx.Linear(5, 3, rngs=nnx.Rngs(0))
    conv = xgnn.flax.GINConv(nnx.Sequential(dense, nnx.relu))
    assert_allclose(nnx.jit(lambda f: f(*INPUTS))(conv), nnx.relu(dense(sums)), 1e-5, 1e-5)
    assert set(weights_of(nnx.to_pure_dict(nnx.grad(lambda f: f(*INPUTS).sum())(conv)))) == {
        "nn.layers.0.kernel",
        "nn.layers.0.bias",
    }

    class Compact(linen.Module):
        @linen.compact
        def __call__(self, x, edge_index):
            return xgnn.linen.GINConv(linen.Dense(3, name="nn"))(x, edge_index)

    for conv in (
        xgnn.linen.GINConv(linen.Dense(3)),
        xgnn.linen.module(layers.GINConv(linen.Dense(3))),
        Compact(),
    ):
        variables = conv.init(KEY, *INPUTS)
        assert set(variables["params"]) == {"nn"}
        assert_allclose(
            conv.apply(variables, *INPUTS), sums @ variables["params"]["nn"]["kernel"], 1e-5, 1e-5
        )
    with pytest.raises(TypeError, match=r"is a torch\.nn module, but the layer is made for flax"):
        xgnn.flax.GINConv(network)


@every_host
def test_generated_modules_are_parts_under_the_same_names(host):
    def made(name, *args, **named):
        return host.layer(name)(*args, **named, **host.options())

    def network(make):
        conv = make("GINConv", make("MLP", [5, 4, 4]), aggr=make("SoftmaxAggregation", learn=True))
        return make("Sequential", "x, edge_index", [(conv, "x, edge_index -> x"), ops.relu])

    source = xgnn.torch.module(network(lambda name, *a, **k: getattr(layers, name)(*a, **k))).eval()
    model = network(made)
    if host is LINEN:
        out = model.apply(checkpoint.transfer(source, model.init(KEY, *INPUTS)), *INPUTS)
    else:
        out = host.call(None, checkpoint.transfer(source, model), *INPUTS)
    assert_allclose(out, to_numpy(source(*INPUTS)), 1e-5, 1e-5)
