"""Which optimizer states load into which optimizers, and with which settings."""

import jax
import numpy as np
import optax
import pytest
import torch
from flax import serialization
from numpy.testing import assert_allclose

import xgnn
from xgnn import checkpoint

pytestmark = pytest.mark.filterwarnings("error::xgnn.checkpoint.ConversionWarning")


def test_groups_without_names_are_not_guessed(tmp_path):
    model = xgnn.torch.GINConv(torch.nn.Linear(2, 2))  # its eps is a buffer
    for groups in ([list(model.parameters())], [[p] for p in model.parameters()]):
        adam = torch.optim.Adam([{"params": group} for group in groups])
        torch.save({"state_dict": model.state_dict(), "opt": adam.state_dict()}, tmp_path / "run")
        assert checkpoint.load(model, tmp_path / "run", adam if len(groups) == 1 else None) is model
    with pytest.raises(ValueError, match="2 groups, without their names"):
        checkpoint.load(model, tmp_path / "run", adam)


def pair():
    return torch.nn.Sequential(torch.nn.Linear(2, 2, False), torch.nn.Linear(2, 2, False))


def stepped(optimizer, steps=1):
    for _ in range(steps):
        for group in optimizer.param_groups:
            for parameter in group["params"]:
                parameter.grad = torch.ones_like(parameter) if parameter.requires_grad else None
        optimizer.step()
    return optimizer


def save_in_torch(model, optimizer, path):
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, path)


def test_settings_follow_their_weights():
    source, target = pair(), pair()
    first = torch.optim.Adam([{"params": source[i].weight, "lr": i + 1.0} for i in (0, 1)])
    second = torch.optim.Adam([{"params": target[i].weight} for i in (1, 0)])
    checkpoint.transfer(source, target, (first, second))
    assert [group["lr"] for group in second.param_groups] == [2, 1]
    checkpoint.transfer(source, target, (first, whole := torch.optim.Adam(target.parameters(), 5)))
    assert whole.param_groups[0]["lr"] == 5


def test_a_decay_keeps_its_meaning(tmp_path):
    source, target = pair(), pair()
    first = stepped(torch.optim.AdamW(source.parameters(), 0.1, weight_decay=0.5, maximize=True))
    save_in_torch(source, first, tmp_path / "run")
    checkpoint.load(target, tmp_path / "run", second := torch.optim.Adam(target.parameters()))
    stepped(first), stepped(second)
    torch.testing.assert_close(target.state_dict(), source.state_dict())


def test_a_weight_that_was_not_trained_starts_at_step_0():
    source, target = pair(), pair()
    first = stepped(torch.optim.Adam(source[0].parameters(), 0.1), 50)
    checkpoint.transfer(source, target, (first, second := torch.optim.Adam(target.parameters())))
    stepped(second)
    torch.testing.assert_close(target[1].weight, source[1].weight - 0.1)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bool])
def test_missed_steps_beside_a_mask(dtype):
    source, target = pair(), pair()
    for model in (source, target):
        model.register_buffer("mask", torch.ones(2, dtype=dtype))
    first = stepped(torch.optim.Adam(source.parameters()))
    source[1].requires_grad_(False)
    second = torch.optim.Adam(target.parameters())
    checkpoint.transfer(source, target, (stepped(first), second))
    assert [second.state[layer.weight]["step"] for layer in target] == [2, 1]


def test_an_older_sag_pooling_trains_on(tmp_path):
    source = torch.nn.ModuleDict({"gnn": xgnn.torch.GraphConv(2, 1)})
    save_in_torch(source, stepped(torch.optim.Adam(source.parameters(), 0.3)), tmp_path / "run")
    target = xgnn.torch.SAGPooling(2)
    checkpoint.load(target, tmp_path / "run", adam := torch.optim.Adam(target.parameters()))
    assert adam.param_groups[0]["lr"] == 0.3 and target.select.weight not in adam.state
    assert_allclose(adam.state[target.gnn.lin_rel.bias]["exp_avg"], [0.1], 1e-6)


def test_edits_to_a_torch_file_count(tmp_path):
    model, path = pair(), tmp_path / "run"
    checkpoint.save(
        model, path, adam := stepped(torch.optim.Adam(model.parameters())), format="torch"
    )
    stored = torch.load(path)
    stored["optimizer_state_dict"]["param_groups"][0]["lr"] = 0.25
    torch.save(stored, path)
    checkpoint.load(model, path, adam)
    assert adam.param_groups[0]["lr"] == 0.25


@pytest.mark.parametrize("name", ["Muon", "RAdam", "NAdam", "Adamax"])
def test_other_optimizers_with_the_same_slots_are_refused(tmp_path, name):
    model = pair()
    save_in_torch(model, stepped(getattr(torch.optim, name)(model.parameters())), tmp_path / "run")
    with pytest.raises(ValueError, match="expected Adam, AdamW or SGD"):
        checkpoint.load(model, tmp_path / "run", torch.optim.SGD(model.parameters(), 0.1, 0.9))


def test_a_damaged_state_is_refused(tmp_path):
    model, path = pair(), tmp_path / "run"
    save_in_torch(model, adam := stepped(torch.optim.Adam(model.parameters())), path)
    moment = adam.state[model[0].weight]["exp_avg"].numpy().tobytes()
    path.write_bytes(path.read_bytes().replace(moment, bytes(len(moment))))
    with pytest.raises(ValueError, match=r"run is not a checkpoint.*damaged"):
        checkpoint.load(model, path, adam)


def test_another_models_state_is_not_saved(tmp_path):
    params = {"w": np.ones(2, "f4")}
    with pytest.raises(ValueError, match=r"a state for 'gnn.w', which is not in the model"):
        checkpoint.save(params, tmp_path / "run", optax.adam(0.1).init({"gnn": params}))


PARAMS = {"w": np.linspace(-1, 1, 12, dtype="f4")}
RATE = optax.linear_schedule(0.1, 0.01, 5)
LIKE_ADAM = {
    "adamax": optax.adamax(0.1),
    "radam": optax.radam(0.1),
    "nadam": optax.adamw(0.1, nesterov=True),
    "yogi": optax.inject_hyperparams(optax.yogi)(RATE),
    "lamb": optax.chain(optax.clip(9), optax.masked(optax.lamb(0.1), {"w": True})),
    "belief": optax.adabelief(0.1),
    "novograd": optax.novograd(0.1),
    "stddev": optax.rmsprop(0.1, centered=True),
    "adopt": optax.contrib.adopt(0.1),
    "a rule of your own": optax.GradientTransformation(
        optax.scale_by_adam().init, lambda updates, state, params: (updates, state)
    ),
}
LIKE_SGD = {
    "trust_ratio.trace": optax.lars(0.1),
    "momentum after the learning rate": optax.chain(optax.scale(-0.1), optax.trace(0.9)),
    "sign": optax.sign_sgd(0.1),
}


def in_optax(transformation, scale=1.0):
    """The pair (transformation, state), after two steps."""
    state = transformation.init(PARAMS)
    for step in (1, 2):
        gradients = {"w": scale * np.cos(step * np.arange(12, dtype="f4")) ** 3}
        state = transformation.update(gradients, state, PARAMS)[1]
    return transformation, state


def in_torch(name="Adam", **settings):
    model = torch.nn.ParameterDict({"w": torch.tensor(PARAMS["w"])})
    return model, getattr(torch.optim, name)(model.parameters(), 0.1, **settings)


@pytest.mark.parametrize("name", LIKE_ADAM | LIKE_SGD)
def test_another_rule_passes_only_as_itself(tmp_path, name):
    other = in_optax((LIKE_ADAM | LIKE_SGD)[name])
    momentum = None if name == "sign" else 0.9
    model, usual = in_torch() if name in LIKE_ADAM else in_torch("SGD", momentum=momentum or 0)
    twin = in_optax(optax.adam(0.1) if name in LIKE_ADAM else optax.sgd(0.1, momentum))
    path = tmp_path / ("run.pt" if len(name) % 2 else "run.msgpack")
    checkpoint.save(PARAMS, path, other)
    for target, optimizer in [(model, usual), (PARAMS, twin), (PARAMS, twin[1])]:
        with pytest.raises(ValueError, match=f"has the state of {name},"):
            checkpoint.load(target, path, optimizer)
    for source, optimizer in [(model, stepped(usual)), (PARAMS, twin)]:
        with pytest.raises(ValueError, match=f"the optimizer is {name},"):
            checkpoint.transfer(source, PARAMS, (optimizer, other))
    if name != "novograd":  # it keeps one second moment for a whole weight
        _, state = checkpoint.load(PARAMS, path, (other[0], other[0].init(PARAMS)))
        steps = (other[0].update(PARAMS, s, PARAMS)[0]["w"] for s in (other[1], state))
        np.testing.assert_array_equal(*steps)


@pytest.mark.parametrize(
    "transformation",
    [
        optax.adamw(RATE, mask=lambda params: jax.tree.map(lambda _: True, params)),
        optax.named_chain(("clip", optax.clip_by_global_norm(1)), ("adam", optax.adam(0.1))),
        optax.chain(
            optax.masked(optax.adam(0.1), {"w": True}), optax.masked(optax.adam(1), {"w": False})
        ),
        optax.partition({"a": optax.adam(0.1), "b": optax.set_to_zero()}, {"w": "a"}),
        optax.inject_hyperparams(lambda rate: optax.chain(optax.clip(1), optax.adam(rate)))(RATE),
        optax.chain(optax.stateless(lambda g, _: g), optax.scale_by_adam(), optax.scale(-0.1)),
        optax.chain(optax.scale(0.5), optax.add_decayed_weights(0.1), optax.sgd(RATE, 0.9, True)),
    ],
)
def test_wrappers_leave_the_rule_what_it_is(transformation):
    source = in_optax(transformation)
    trace = optax.tree.get(source[1], "trace")
    for given in [source] if trace is None else [source, source[1]]:
        model, optimizer = in_torch() if trace is None else in_torch("SGD", momentum=0.9)
        checkpoint.transfer(PARAMS, model, (given, optimizer))
        assert optimizer.state[model["w"]]["exp_avg" if trace is None else "momentum_buffer"].all()


@pytest.mark.parametrize("rule", [optax.adam, optax.radam, optax.nadam, optax.yogi, optax.lamb])
def test_a_state_alone_never_passes_as_adams(tmp_path, rule):
    transformation, state = in_optax(rule(0.1))
    checkpoint.save(PARAMS, tmp_path / "run", state)
    for target, optimizer in [in_torch(), (PARAMS, in_optax(optax.adam(0.1)))]:
        with pytest.raises(ValueError, match="optax state without its transformation"):
            checkpoint.transfer(PARAMS, target, (state, optimizer))
        with pytest.raises(ValueError, match="optax state without its transformation"):
            checkpoint.load(target, tmp_path / "run", optimizer)
    _, loaded = checkpoint.load(PARAMS, tmp_path / "run", transformation.init(PARAMS))
    jax.tree.map(np.testing.assert_array_equal, loaded, state)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_a_state_alone_shows_what_it_can(tmp_path, scale):
    def stored(transformation):
        tree = {"params": PARAMS, "opt_state": in_optax(transformation, scale)[1]}
        (tmp_path / "run").write_bytes(serialization.to_bytes(tree))
        return tmp_path / "run"

    model, adam = in_torch()
    checkpoint.load(model, stored(optax.adam(0.1)), adam)
    assert adam.state[model["w"]]["step"] == 2
    for name, message in [("adamax", "look like Adamax's"), ("stddev", "state of stddev")]:
        with pytest.raises(ValueError, match=message):
            checkpoint.load(model, stored(LIKE_ADAM[name]), adam)
    _, state = checkpoint.load(PARAMS, stored(optax.adamax(0.1)), in_optax(optax.adamax(0.1)))
    assert_allclose(state[0].nu["w"][0], scale, 1e-4)
    with pytest.raises(ValueError, match="cannot be Adamax's"):
        checkpoint.load(PARAMS, stored(optax.adam(0.1, b2=1 - 1e-7)), in_optax(optax.adamax(0.1)))
    with pytest.raises(ValueError, match="state of belief"):
        checkpoint.transfer(PARAMS, model, (in_optax(optax.adabelief(0.1))[1], adam))


def test_optax_has_no_dampening():
    model, sgd = in_torch("SGD", momentum=0.9, dampening=0.9)
    sides = [(model, stepped(sgd)), (PARAMS, in_optax(optax.sgd(0.1, 0.9)))]
    for (source, first), (target, second) in (sides, sides[::-1]):
        with pytest.raises(ValueError, match="dampening"):
            checkpoint.transfer(source, target, (first, second))


@pytest.mark.parametrize("name", ["run.safetensors", "run.pt", "torch.save"])
def test_a_group_keeps_all_its_keys(tmp_path, name):
    (source, first), (target, second) = in_torch(), in_torch()
    torch.optim.lr_scheduler.OneCycleLR(first, 0.5, 10)
    own = {"name": "head", "span": (1, [2]), "by": {1: 0.5}, "none": None, "lr": np.float64(0.3)}
    first.param_groups[0] |= own | {"scales": torch.tensor([1.0, 2.0])}
    if name == "torch.save":
        save_in_torch(source, stepped(first), tmp_path / name)
    else:
        checkpoint.save(source, tmp_path / name, stepped(first))
    checkpoint.load(target, tmp_path / name, second)
    found, expected = (optimizer.state_dict()["param_groups"][0] for optimizer in (second, first))
    torch.testing.assert_close(found.pop("scales"), expected.pop("scales"))
    assert found == expected


def test_a_rate_that_is_a_tensor_stays_one():
    (source, first), (target, second) = in_torch(), in_torch()
    first.param_groups[0]["lr"], second.param_groups[0]["lr"] = torch.tensor(0.25), torch.ones(())
    checkpoint.transfer(source, target, (stepped(first), second))
    torch.testing.assert_close(second.param_groups[0]["lr"], torch.tensor(0.25))


def test_a_key_that_is_not_data_is_asked_for():
    (source, first), (target, second) = in_torch(), in_torch()
    first.param_groups[0]["schedule"] = abs
    with pytest.raises(ValueError, match="had an object at 'schedule'"):
        checkpoint.transfer(source, target, (first, second))
    second.param_groups[0]["schedule"] = round
    checkpoint.transfer(source, target, (first, second))
    assert second.param_groups[0]["schedule"] is round


def test_an_injected_rate_that_was_changed_comes_back(tmp_path):
    transformation, state = in_optax(optax.inject_hyperparams(optax.adam)(0.1))
    state.hyperparams["learning_rate"] = 0.25
    checkpoint.save(PARAMS, tmp_path / "run.pt", (transformation, state))
    _, found = checkpoint.load(PARAMS, tmp_path / "run.pt", transformation.init(PARAMS))
    assert found.hyperparams["learning_rate"] == 0.25


def test_an_order_without_names_is_not_guessed(tmp_path):
    model = pair()
    adam = stepped(torch.optim.Adam([model[1].weight, model[0].weight]))
    save_in_torch(model, adam, tmp_path / "run")
    with pytest.raises(ValueError, match="two orders fit"):
        checkpoint.load(model, tmp_path / "run", adam)
