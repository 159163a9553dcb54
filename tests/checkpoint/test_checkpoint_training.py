"""Training goes on in the other framework as if it had never moved."""

import copy

import jax
import numpy as np
import optax
import pytest
import torch
from flax import nnx, serialization
from flax.training.train_state import TrainState
from numpy.testing import assert_allclose
from support.mixed_models import INPUTS, TARGET, InLinen, InNnx, in_linen, trained

from xgnn import checkpoint

pytestmark = pytest.mark.filterwarnings("error::xgnn.checkpoint.ConversionWarning")
OPTIMIZERS = {
    "adam": (lambda p: torch.optim.Adam(p, 0.01), optax.adam(0.01)),
    "adamw": (
        lambda p: torch.optim.AdamW(p, 0.01, weight_decay=0.1),
        optax.chain(optax.clip(1e9), optax.inject_hyperparams(optax.adamw)(0.01, weight_decay=0.1)),
    ),
    "sgd": (lambda p: torch.optim.SGD(p, 0.05, 0.9), optax.sgd(0.05, 0.9)),
}


class TorchRun:
    """BatchNorm does not train, or the bias before it would have only noise for a gradient."""

    def __init__(self, name, frozen=False):
        self.model = trained().eval()
        if frozen:  # Linen's GRU has one bias where torch's trains two
            self.model.gru.requires_grad_(False)
        self.optimizer = OPTIMIZERS[name][0](self.model.parameters())

    def step(self):
        self.optimizer.zero_grad()
        loss = ((self.model(*map(torch.tensor, INPUTS)) - torch.tensor(TARGET)) ** 2).mean()
        loss.backward()
        self.optimizer.step()
        return loss.item()

    def take(self, result):
        assert result is self.model


@nnx.jit
def _nnx_step(model, optimizer):
    loss, gradients = nnx.value_and_grad(lambda m: ((m(*INPUTS) - TARGET) ** 2).mean())(model)
    optimizer.update(model, gradients)
    return loss


class NnxRun(TorchRun):
    def __init__(self, name):
        self.model = checkpoint.transfer(trained(), InNnx())
        self.model.eval()
        self.optimizer = nnx.Optimizer(self.model, OPTIMIZERS[name][1], wrt=nnx.Param)

    def step(self):
        return float(_nnx_step(self.model, self.optimizer))


class LinenRun:
    def __init__(self, name):
        self.model = checkpoint.transfer(trained(), in_linen().unbind()[1])
        labels = {key: "frozen" if key == "gru" else "trained" for key in self.model["params"]}
        tx = optax.partition(
            {"trained": OPTIMIZERS[name][1], "frozen": optax.set_to_zero()}, labels
        )
        self.tx, self.optimizer = tx, tx.init(self.model["params"])

        @jax.jit
        def step(variables, state):
            def objective(params):
                out = InLinen().apply(variables | {"params": params}, *INPUTS)
                return ((out - TARGET) ** 2).mean()

            loss, gradients = jax.value_and_grad(objective)(variables["params"])
            updates, state = tx.update(gradients, state, variables["params"])
            params = optax.apply_updates(variables["params"], updates)
            return loss, variables | {"params": params}, state

        self._step = step

    def step(self):
        loss, self.model, self.optimizer = self._step(self.model, self.optimizer)
        return float(loss)

    def take(self, result):
        self.model, self.optimizer = result


def losses(run, steps=20):
    return [run.step() for _ in range(steps)]


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("in_jax", [NnxRun, LinenRun])
@pytest.mark.slow
def test_training_goes_on_either_way(tmp_path, name, in_jax):
    frozen = in_jax is LinenRun
    expected = losses(TorchRun(name, frozen), 40)
    assert expected[-1] < expected[0] / 1.5
    formats = {
        "adam": ("safetensors", "torch"),
        "adamw": ("msgpack", "npz"),
        "sgd": ("torch", "orbax"),
    }
    for order, format in zip((1, -1), formats[name], strict=True):
        first, second = (TorchRun(name, frozen), in_jax(name))[::order]
        found = losses(first)
        saved = (first.tx, first.optimizer) if type(first) is LinenRun else first.optimizer
        checkpoint.save(first.model, tmp_path / format, saved, format=format)
        second.take(checkpoint.load(second.model, tmp_path / format, second.optimizer))
        found += losses(second)
        print(name, type(first).__name__, "first:", np.abs(np.subtract(found, expected)).max())
        assert_allclose(found, expected, 0, 1e-4)


@pytest.mark.parametrize("named", [False, True])
def test_torchs_own_training_checkpoint(tmp_path, named):
    source, target = TorchRun("adam"), NnxRun("adam")
    if named:
        first, *rest = reversed(list(source.model.named_parameters()))
        source.optimizer = torch.optim.Adam([{"params": [first]}, {"params": rest}], 0.01)
    losses(source, 5)
    entries = {"model": source.model.state_dict(), "optimizer": source.optimizer.state_dict()}
    torch.save(entries | {"epoch": 5}, tmp_path / "run.pt")
    checkpoint.load(target.model, tmp_path / "run.pt", target.optimizer)
    assert target.optimizer.step[...] == 5
    assert_allclose(losses(target, 5), losses(source, 5), 0, 1e-5)


def test_flaxs_own_training_checkpoint(tmp_path):
    source, target = LinenRun("adam"), TorchRun("adam", frozen=True)
    losses(source, 5)

    class State(TrainState):
        batch_stats: dict

    state = State(
        5, None, source.model["params"], None, source.optimizer, source.model["batch_stats"]
    )
    (tmp_path / "run").write_bytes(serialization.to_bytes(state))
    checkpoint.load(target.model, tmp_path / "run", target.optimizer)
    assert_allclose(losses(target, 5), losses(source, 5), 0, 1e-5)


def test_a_torch_file_resumes_without_xgnn_and_keeps_the_settings(tmp_path):
    source, ours, theirs = (TorchRun("adamw") for _ in range(3))
    losses(source, 3)
    source.optimizer.param_groups[0]["lr"] = 0.003
    checkpoint.save(source.model, tmp_path / "run", source.optimizer, format="torch")
    stored = torch.load(tmp_path / "run")
    theirs.model.load_state_dict(stored["model_state_dict"])
    theirs.optimizer.load_state_dict(stored["optimizer_state_dict"])
    checkpoint.transfer(source.model, ours.model, (source.optimizer, ours.optimizer))
    assert losses(source, 3) == losses(ours, 3) == losses(theirs, 3)


def test_a_weight_that_missed_steps():
    source, target, in_jax = TorchRun("adam"), TorchRun("adam"), NnxRun("adam")
    source.step()
    source.model.window.requires_grad_(False)
    source.step()
    checkpoint.transfer(source.model, target.model, (source.optimizer, target.optimizer))
    steps = [
        target.optimizer.state[layer.weight]["step"]
        for layer in (target.model.window, target.model.embed)
    ]
    assert steps == [1, 2]
    with pytest.raises(ValueError, match=r"window.kernel.* took fewer steps"):
        checkpoint.transfer(source.model, in_jax.model, (source.optimizer, in_jax.optimizer))


@pytest.mark.parametrize("sgd", [optax.sgd, optax.inject_hyperparams(optax.sgd)])
def test_a_schedule_never_starts_again(sgd):
    model = torch.nn.Linear(2, 2)
    source, weights = torch.optim.SGD(model.parameters(), 0.1, 0.9), model.state_dict()
    model(torch.ones(2)).sum().backward()
    source.step()
    params = {name: x.numpy() for name, x in weights.items()}

    def moved(tx, count=0):
        state = jax.tree.map(lambda x: x + count * (x.dtype == "int32"), tx.init(params))
        return checkpoint.transfer(model, params, (source, (tx, state)))[1]

    moved(sgd(0.1, 0.9))
    scheduled = sgd(optax.linear_schedule(0.1, 0, 9), 0.9)
    with pytest.raises(ValueError, match="the schedule would start again"):
        moved(scheduled)
    state = moved(scheduled, count=1)
    assert {int(x) for x in jax.tree.leaves(state) if x.dtype == "int32"} == {1}


def test_what_does_not_fit_changes_nothing(tmp_path):
    source, target = TorchRun("adam"), TorchRun("adam")
    source.step()
    before, parameters = copy.deepcopy(target.model.state_dict()), list(target.model.parameters())
    for optimizer, message in [
        (torch.optim.SGD(parameters, 0.1, 0.9), "has the state of adam.*the optimizer is sgd"),
        (torch.optim.Adam(parameters, amsgrad=True), "max_exp_avg_sq"),
        (torch.optim.RMSprop(parameters), "is RMSprop; expected Adam, AdamW or SGD"),
        (torch.optim.Adam(parameters[1:]), "embed.weight has a state, but"),
        (source.optimizer, "parameters are not the model's"),
        (optax.adam(0.1), "the state that an optax optimizer's init returns"),
        (optax.rmsprop(0.1).init({"w": np.zeros(1)}), "keeps nu; expected Adam"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            checkpoint.transfer(source.model, target.model, (source.optimizer, optimizer))
    checkpoint.save(source.model, tmp_path / "weights")
    with pytest.raises(ValueError, match="holds no optimizer state"):
        checkpoint.load(target.model, tmp_path / "weights", target.optimizer)
    torch.testing.assert_close(target.model.state_dict(), before)
