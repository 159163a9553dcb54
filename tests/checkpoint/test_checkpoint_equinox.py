"""Whole Equinox models, with native layers and optax's state, to and from the other hosts."""

import jax
import numpy as np
import optax
import pytest
import torch
from numpy.testing import assert_allclose
from support.backends import optional
from support.mixed_models import INPUTS, MAKERS, TARGET, InTorch, trained

import xgnn
from xgnn import checkpoint
from xgnn.checkpoint.models import weights_of

pytestmark = pytest.mark.filterwarnings("error::xgnn.checkpoint.ConversionWarning")
eqx = optional("equinox")
KEY = jax.random.key(0)


class InEquinox(eqx.Module):
    """The model of `mixed_models`."""

    embed: eqx.nn.Embedding
    gru: eqx.nn.GRUCell
    convs: list
    norms: dict
    window: eqx.nn.Conv1d
    head: eqx.nn.Sequential
    again: eqx.nn.Linear

    def __init__(self, mode="batch", eps=1e-5):
        nn, gnn = eqx.nn, xgnn.equinox
        self.embed, self.gru = nn.Embedding(4, 4, key=KEY), nn.GRUCell(4, 4, key=KEY)
        self.convs = [gnn.GCNConv(4, 4, key=KEY), gnn.GATv2Conv(4, 4, share_weights=True, key=KEY)]
        batch = nn.BatchNorm(4, "nodes", momentum=0.9, mode=mode)
        self.norms = {"batch": batch, "layer": nn.LayerNorm(4, eps)}
        self.window, self.again = nn.Conv1d(4, 4, 3, padding=1, key=KEY), nn.Linear(4, 4, key=KEY)
        self.head = nn.Sequential([self.again, nn.Lambda(jax.numpy.tanh), self.again])

    def __call__(self, ids, edge_index, state):
        x = self.convs[0](jax.vmap(self.embed)(ids), edge_index)
        x, state = jax.vmap(self.norms["batch"], (0, None), (0, None), "nodes")(x, state)
        x = jax.vmap(self.gru)(jax.vmap(self.norms["layer"])(self.convs[1](x, edge_index)), x)
        x = jax.vmap(self.head)(self.window(x.T).T)
        return jax.vmap(self.again)(jax.vmap(self.again)(x)), state


def in_equinox(*options, **named):
    return eqx.nn.make_with_state(InEquinox)(*options, **named)


@pytest.mark.parametrize(
    ("other", "mode", "format"),
    [("torch", "batch", "torch"), ("nnx", "batch", "msgpack"), ("linen", "ema", "safetensors")],
)
@pytest.mark.slow
def test_native_layers_go_both_ways(tmp_path, other, mode, format):
    original, path = trained(), tmp_path / "model"
    ours = checkpoint.transfer(
        checkpoint.transfer(original, MAKERS[other]()), in_equinox(mode), inputs=INPUTS
    )
    assert checkpoint.verify(original, ours, *INPUTS)
    checkpoint.save(ours, path, format=format)
    back = checkpoint.load(MAKERS[other](), path)
    found = weights_of(checkpoint.transfer(back, InTorch(), inputs=INPUTS))
    for name, weight in weights_of(original).items():  # the GRU adds two of the biases up
        if "tracked" not in name and "gru.bias" not in name:
            assert_allclose(found[name], weight, 2e-7 * ("running" in name), err_msg=name)
    assert checkpoint.verify(original, checkpoint.load(InTorch(), path), *INPUTS)


@pytest.mark.parametrize("weight", ["convs.1.att", "norms.batch.running_var", "head.2.bias"])
def test_verify_names_the_first_layer_even_under_vmap(weight):
    ours = checkpoint.transfer(original := trained(), in_equinox())
    original.state_dict()[weight].add_(0.5)
    assert checkpoint.verify(original, ours, *INPUTS).layer == weight.rpartition(".")[0]
    assert not ours[0].convs[0].inference and type(ours[0].gru) is eqx.nn.GRUCell


def test_other_settings_and_other_layers_are_refused():
    with pytest.raises(ValueError, match=r"layer: epsilon is 1e-05, and here 0\.1"):
        checkpoint.transfer(InTorch(), in_equinox(eps=0.1))
    for theirs, ours, message in [
        (torch.nn.GroupNorm(2, 4), eqx.nn.GroupNorm(1, 4), "groups is 2, and here 1"),
        (torch.nn.Conv1d(2, 2, 3), eqx.nn.Conv1d(2, 2, 3, 2, key=KEY), r"stride is \[1\]"),
        (
            torch.nn.ConvTranspose1d(2, 2, 3, bias=False),
            eqx.nn.ConvTranspose1d(2, 2, 3, use_bias=False, key=KEY),
            "ConvTranspose1d, but a other.ConvTranspose in",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            checkpoint.transfer(theirs, ours)


def test_an_abstract_model_is_filled():
    source = checkpoint.transfer(trained(), in_equinox())
    found = checkpoint.transfer(source, eqx.filter_eval_shape(in_equinox))
    assert jax.tree.structure(found) == jax.tree.structure(source)
    jax.tree.map(
        lambda a, b: assert_allclose(a, b, 2e-7), *eqx.filter((found, source), eqx.is_array)
    )


@pytest.mark.parametrize("mode", ["batch", "ema"])
def test_statistics_without_a_count_go_on(mode):
    stored = {"running_mean": np.float32([2]), "running_var": np.float32([3])}
    make = eqx.nn.make_with_state(eqx.nn.BatchNorm)
    norm, state = checkpoint.transfer(stored, make(1, "i", 1e-5, False, 0.75, mode=mode))
    state = jax.vmap(norm, (0, None), (0, None), "i")(np.float32([[6], [6]]), state)[1]
    assert weights_of((norm, state))["running_mean"] == 3


def test_rebuild_gives_a_model_that_holds_its_state(tmp_path):
    source, x = xgnn.torch.MLP([4, 4, 2]), torch.randn(9, 4)
    source(x)
    checkpoint.save(source, tmp_path / "model")
    pair = eqx.nn.make_with_state(checkpoint.rebuild)(tmp_path / "model", "equinox")
    assert checkpoint.verify(source, pair, x)
    checkpoint.save(pair, tmp_path / "again")
    torch.testing.assert_close(
        checkpoint.rebuild(tmp_path / "again", "torch").state_dict(), source.state_dict()
    )


def test_training_goes_on_either_way(tmp_path):
    """The GRU's second bias does not train in torch, since Equinox adds it to the first."""

    def in_torch():
        model = trained().eval()
        model.gru.bias_hh.register_hook(lambda gradient: gradient * (torch.arange(12) >= 8))
        return model, torch.optim.Adam(model.parameters(), 0.01)

    def torch_losses(model, adam, steps):
        for _ in range(steps):
            adam.zero_grad()
            loss = ((model(*map(torch.tensor, INPUTS)) - torch.tensor(TARGET)) ** 2).mean()
            loss.backward()
            adam.step()
            yield loss.item()

    @eqx.filter_jit
    def step(model, state, moments):
        gradient = eqx.filter_value_and_grad(
            lambda m: ((m(*INPUTS, state)[0] - TARGET) ** 2).mean()
        )
        loss, gradients = gradient(model)
        updates, moments = tx.update(gradients, moments)
        return eqx.apply_updates(model, updates), moments, loss

    expected, tx = list(torch_losses(*in_torch(), 15)), optax.adam(0.01)
    found = list(torch_losses(*(first := in_torch()), 5))
    pair = eqx.nn.inference_mode(in_equinox())
    moments = tx.init(eqx.filter(pair[0], eqx.is_inexact_array))
    (model, state), moments = checkpoint.transfer(first[0], pair, (first[1], (tx, moments)))
    for _ in range(5):
        model, moments, loss = step(model, state, moments)
        found.append(loss)
    checkpoint.save((model, state), tmp_path / "run", (tx, moments))
    last, adam = in_torch()
    checkpoint.load(last, tmp_path / "run", adam)
    adam.state[last.gru.bias_hh]["exp_avg"][:8] = 0
    assert_allclose([*found, *torch_losses(last, adam, 5)], expected, 0, 1e-5)
