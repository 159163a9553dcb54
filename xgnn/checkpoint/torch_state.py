"""The state of `torch.optim`'s Adam, AdamW and SGD."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from xgnn.checkpoint.contents import SLOTS, Moments, Weights, ties_of
from xgnn.checkpoint.models import Slots, as_numpy, as_tensor
from xgnn.checkpoint.names import without_wrappers

_CLASSES = {"Adam": "adam", "AdamW": "adam", "SGD": "sgd"}
_SETTINGS = (
    "lr",
    "initial_lr",
    "betas",
    "eps",
    "weight_decay",
    "decoupled_weight_decay",
    "momentum",
    "dampening",
    "nesterov",
    "maximize",
)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(member) for member in value]
    if hasattr(value, "item"):
        return value.item()
    return value if isinstance(value, numbers.Real | str) else None


def moments_in(
    state: Mapping[Any, Mapping[str, Any]],
    groups: Sequence[Mapping[str, Any]],
    names: Sequence[Sequence[str]],
    weights: Weights,
) -> Moments:
    """From the two halves of a `state_dict` with NumPy arrays, and the names in each group."""
    stored = {slot for entry in state.values() for slot in entry} - {"step"}
    if groups[0].keys() == {"params", "param_names"}:  # optax's, which has no settings
        kind: str | None = "sgd" if "momentum_buffer" in stored else "adam"
    else:  # others have the same slots, as RAdam and Muon do, but not these settings
        kind = "adam" if "amsgrad" in groups[0] else "sgd" if "dampening" in groups[0] else None
    if kind is None or stored - set(SLOTS[kind]):
        settings = sorted(groups[0].keys() - {"params", "param_names"})
        raise ValueError(
            f"the optimizer keeps {sorted(stored)} and has the settings {settings}; expected Adam, "
            "AdamW or SGD"
        )
    bare = {without_wrappers(name): name for name in weights}
    names = [[n if n in weights else bare.get(without_wrappers(n), n) for n in g] for g in names]
    moments, steps = Moments(kind, {}, None), {}
    for group, members in zip(groups, names, strict=True):
        for key, name in zip(group["params"], members, strict=True):
            entry = state.get(key, {})
            steps[name] = int(entry.get("step", 0))
            for slot in SLOTS[kind]:
                if entry.get(slot) is not None:
                    moments.slots.setdefault(slot, {})[name] = entry[slot]
    tables: list[dict[str, Any]] = [*moments.slots.values(), steps]
    for name, first in ties_of(weights).items():
        for values in tables:
            if first in values:
                values[name] = values[first]
    if kind == "adam":
        moments.step = max(steps.values(), default=0)
        moments.lagging = {name: step for name, step in steps.items() if step < moments.step}
    moments.groups = [
        {key: _plain(value) for key, value in group.items() if key != "param_names"}
        | {"params": list(members)}
        for group, members in zip(groups, names, strict=True)
    ]
    return moments


def _algorithm(optimizer: Any) -> str:
    for cls in type(optimizer).__mro__:
        if cls.__module__.startswith("torch.optim") and cls.__name__ in _CLASSES:
            return str(cls.__name__)
    raise TypeError(f"the optimizer is {type(optimizer).__name__}; expected Adam, AdamW or SGD")


def _names(optimizer: Any, slots: Slots) -> list[list[str]]:
    known = {id(tensor): name for name, tensor in reversed(slots.arrays.items())}
    groups = [[known.get(id(p)) for p in group["params"]] for group in optimizer.param_groups]
    if strays := sum(group.count(None) for group in groups):
        raise ValueError(f"{strays} of the optimizer's parameters are not the model's")
    return groups  # type: ignore[return-value]


def moments_of(optimizer: Any, slots: Slots, weights: Weights) -> Moments:
    algorithm, stored = _algorithm(optimizer), optimizer.state_dict()
    state = {
        key: {slot: as_numpy(value) for slot, value in entry.items() if value is not None}
        for key, entry in stored["state"].items()
    }
    moments = moments_in(state, stored["param_groups"], _names(optimizer, slots), weights)
    moments.algorithm = algorithm
    return moments


def _entry(moments: Moments, name: str, convert: Callable[[Any], Any]) -> dict[str, Any]:
    step = moments.lagging.get(name, moments.step)
    entry = {
        slot: convert(values[name]) for slot, values in moments.slots.items() if name in values
    }
    if moments.kind == "sgd" or not entry:
        return entry
    return {"step": as_tensor(np.array(step, np.float32))} | entry if step else {}


def state_dict(moments: Moments) -> dict[str, Any]:
    """As `Optimizer.state_dict()`. Without torch's groups it has names, but no settings."""
    groups = moments.groups
    state: dict[int, Any] = {}
    numbered: list[dict[str, Any]] = []
    if groups is None:
        groups = [{"params": list({name: 0 for slot in moments.slots.values() for name in slot})}]
    for group in groups:
        first = sum(len(earlier["params"]) for earlier in numbered)
        places = list(range(first, first + len(group["params"])))
        state |= {
            i: _entry(moments, n, as_tensor) for i, n in zip(places, group["params"], strict=True)
        }
        settings = {key: tuple(v) if key == "betas" else v for key, v in group.items()}
        numbered.append(settings | {"params": places, "param_names": group["params"]})
    return {"state": {i: entry for i, entry in state.items() if entry}, "param_groups": numbered}


def needs(optimizer: Any, slots: Slots) -> tuple[str, set[str], list[str]]:
    """The optimizer's kind, its slots, and the names of what it trains."""
    kind, groups = _CLASSES[_algorithm(optimizer)], optimizer.param_groups
    if kind == "adam":
        kept = set(SLOTS[kind][: 2 + any(group["amsgrad"] for group in groups)])
    else:
        kept = set(SLOTS[kind][: any(group["momentum"] for group in groups)])
    return kind, kept, [name for group in _names(optimizer, slots) for name in group]


def _twins(moments: Moments, names: Sequence[Sequence[str]]) -> list[dict[str, Any]]:
    """The stored group for each group of `names`, if they pair off by their weights."""
    groups = moments.groups or []
    places = {name: place for place, group in enumerate(groups) for name in group["params"]}
    shared = [sorted({places[name] for name in members if name in places}) for members in names]
    if sorted(shared) != [[place] for place in range(len(groups))]:
        return []
    return [groups[place] for (place,) in shared]


def restore(optimizer: Any, slots: Slots, moments: Moments) -> None:
    """`load_state_dict` gives each value its parameter's dtype and device."""
    stored, names = optimizer.state_dict(), _names(optimizer, slots)
    stored["state"] = {
        key: entry
        for group, members in zip(stored["param_groups"], names, strict=True)
        for key, name in zip(group["params"], members, strict=True)
        if (entry := _entry(moments, name, lambda x: as_tensor(np.array(x, order="C"))))
    }
    # As in torch, the settings come too, since a scheduler may have changed them.
    if moments.algorithm in (None, _algorithm(optimizer)):
        for group, saved in zip(stored["param_groups"], _twins(moments, names), strict=False):
            found = {key: saved[key] for key in _SETTINGS if saved.get(key) is not None}
            group |= {key: tuple(v) if key == "betas" else v for key, v in found.items()}
    optimizer.load_state_dict(stored)
