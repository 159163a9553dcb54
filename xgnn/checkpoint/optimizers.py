"""Fits a stored state to an optimizer of either library."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from xgnn.checkpoint import optax_rules
from xgnn.checkpoint.contents import Moments, Weights
from xgnn.checkpoint.optax_state import OptaxState
from xgnn.checkpoint.torch_state import TorchState
from xgnn.checkpoint.translation import Translation
from xgnn.spec.arrays import identity, is_instance
from xgnn.spec.slots import Slots


def state_of(optimizer: object, slots: Slots) -> TorchState | OptaxState:
    is_torchs = is_instance(optimizer, "torch.optim", "Optimizer")
    return (TorchState if is_torchs else OptaxState)(optimizer, slots)


def moments_for(
    state: TorchState | OptaxState, translate: Translation, origin: str
) -> tuple[Moments, list[str]]:
    """The stored state under the target's names, with zeros where it has none; and the problems."""
    stored, weights, target = translate.stored, translate.stored.weights, translate.target
    moments = stored.moments(lambda name: translate.paired(name) in (target.buffers or ()))
    if moments is None:
        raise ValueError(f"{origin} holds no optimizer state; load it without an optimizer")
    if reason := optax_rules.mismatch(moments, state.rule, state.slots):
        raise ValueError(f"{origin} {reason}")
    is_damped = any(g.get("dampening") and g["momentum"] for g in moments.groups or state.groups)
    if is_damped and not (moments.groups and state.groups):
        raise ValueError(
            "torch's SGD has dampening, which scales its momentum, and optax's has none; load "
            f"{origin} without the optimizer"
        )
    if misfits := [
        f"optimizer: {slot} of {name} has shape {list(x.shape)}, unlike its weight"
        if name in weights
        else f"optimizer: {slot} of {name} has no stored weight"
        for slot, values in moments.slots.items()
        for name, x in values.items()
        if name not in weights or x.shape != weights[name].shape
    ]:
        return moments, misfits

    def filled(values: Weights, dtype: type | None = None) -> Weights:
        """With zeros under every other weight's name, so that whole modules are converted."""
        found = {id(x): values[n] for n, x in weights.items() if n in values}
        for x in weights.values():
            found.setdefault(id(x), np.broadcast_to(np.zeros((), dtype or x.dtype), x.shape))
        return translate({n: found[id(x)] for n, x in weights.items()}, True)[0]

    def numbered(numbers: Mapping[str, int]) -> dict[str, int]:
        """A number for each weight goes where that weight goes. The rest get 0."""
        shaped = {
            n: np.broadcast_to(numbers[n], x.shape) for n, x in weights.items() if n in numbers
        }
        return {name: int(x.flat[0]) for name, x in filled(shaped, int).items() if x.size}

    arrays = {slot: filled(moments.slots.get(slot, {})) for slot in state.slots}
    problems = [
        f"{name} is not in the model" for name in state.trained if name not in target.arrays
    ]
    kept = {identity(target.arrays[name]) for name in state.trained if name in target.arrays}
    for name, old in target.arrays.items():
        if identity(old) not in kept and any(name in v and v[name].any() for v in arrays.values()):
            problems.append(f"{name} has a state, but this optimizer does not train it")
    found = dataclasses.replace(moments, slots=arrays, lagging={})
    if "exp_avg" in arrays and (step := moments.step):  # a weight without a state took no step
        steps = numbered(dict.fromkeys(moments.slots.get("exp_avg", ()), step) | moments.lagging)
        found.lagging = {name: taken for name, taken in steps.items() if taken < step}
    if moments.groups is not None:
        places = numbered({n: i for i, g in enumerate(moments.groups, 1) for n in g["params"]})
        found.groups = [
            group | {"params": [name for name in places if places[name] == place]}
            for place, group in enumerate(moments.groups, 1)
        ]
    return found, [f"optimizer: {line}" for line in (*problems, *state.problems(found, stored))]
