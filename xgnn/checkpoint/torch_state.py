"""The state of `torch.optim`'s Adam, AdamW and SGD."""

import contextlib
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from xgnn.checkpoint.contents import SLOTS, Moments, Needs, Weights, ties_of
from xgnn.checkpoint.names import without_wrappers
from xgnn.ops.frameworks import framework_of
from xgnn.spec.arrays import as_numpy, as_tensor
from xgnn.spec.slots import Slots

if TYPE_CHECKING:
    from torch.optim import Optimizer

_CLASSES = {"Adam": "adam", "AdamW": "adam", "SGD": "sgd"}
# The keys of a group that say which weights it has and how a step runs on their device.
_LOCAL = ("params", "param_names", "foreach", "fused", "capturable", "differentiable")


def _encoded(value: object) -> Any:
    """A group's value as JSON. Of an object that only code could make, that keeps no more."""
    if value is None or isinstance(value, str):
        return value
    if framework_of(value) or isinstance(value, np.ndarray | np.generic):
        array = as_numpy(value)
        return (
            array.item() if not array.ndim else {"array": array.tolist(), "dtype": array.dtype.name}
        )
    if isinstance(value, int | float):
        return value
    if isinstance(value, list | tuple):
        members = [_encoded(member) for member in value]
        return members if isinstance(value, list) else {"tuple": members}
    if type(value) is dict or type(value) is OrderedDict:
        return {"dict": [[_encoded(key), _encoded(x)] for key, x in value.items()]}
    return {"object": None}


def _decoded(value: object) -> Any:
    match value:
        case list():
            return [_decoded(member) for member in value]
        case {"tuple": list(members)}:
            return tuple(map(_decoded, members))
        case {"dict": list(pairs)}:
            return {_decoded(key): _decoded(member) for key, member in pairs}
        case {"array": values, "dtype": str(dtype)}:
            return as_tensor(np.array(values, dtype))
        case dict():
            raise LookupError
    return value


def _settings(group: Mapping[str, object]) -> dict[str, Any]:
    """A stored group's entries, without those that are not data."""
    settings = {}
    for key, value in group.items():
        with contextlib.suppress(LookupError):
            settings[key] = tuple(_decoded(value)) if key == "betas" else _decoded(value)
    return settings


def _kind(group: Mapping[str, object]) -> str | None:
    """Others have the same slots, as RAdam, Muon and LARS do, but not the same settings."""
    if "amsgrad" in group:
        return "adam"
    return "sgd" if "dampening" in group and "eps" not in group else None


def moments_in(
    state: Mapping[int, Mapping[str, np.ndarray]],
    groups: Sequence[Mapping[str, Any]],
    names: Sequence[Sequence[str]],
    weights: Weights,
) -> Moments:
    """From the two halves of a `state_dict` with NumPy arrays, and the names in each group."""
    stored = {slot for entry in state.values() for slot in entry} - {"step"}
    if groups[0].keys() == {"params", "param_names"}:  # optax's, which has no settings
        kind: str | None = "sgd" if "momentum_buffer" in stored else "adam"
    else:
        kind = _kind(groups[0])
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
        {
            key: _encoded(list(value) if key == "betas" and type(value) is tuple else value)
            for key, value in group.items()
            if key != "param_names"
        }
        | {"params": list(members)}
        for group, members in zip(groups, names, strict=True)
    ]
    return moments


def _algorithm(optimizer: "Optimizer") -> str:
    for cls in type(optimizer).__mro__:
        if cls.__module__.startswith("torch.optim") and cls.__name__ in _CLASSES:
            return str(cls.__name__)
    raise TypeError(f"the optimizer is {type(optimizer).__name__}; expected Adam, AdamW or SGD")


def _names(optimizer: "Optimizer", slots: Slots) -> list[list[str]]:
    known = {id(tensor): name for name, tensor in reversed(slots.arrays.items())}
    groups = [[known.get(id(p)) for p in group["params"]] for group in optimizer.param_groups]
    if strays := sum(group.count(None) for group in groups):
        raise ValueError(f"{strays} of the optimizer's parameters are not the model's")
    return groups  # type: ignore[return-value]


def moments_of(optimizer: "Optimizer", slots: Slots, weights: Weights) -> Moments:
    algorithm, stored = _algorithm(optimizer), optimizer.state_dict()
    state = {
        key: {slot: as_numpy(value) for slot, value in entry.items() if value is not None}
        for key, entry in stored["state"].items()
    }
    moments = moments_in(state, stored["param_groups"], _names(optimizer, slots), weights)
    moments.algorithm = algorithm
    return moments


def _entry(moments: Moments, name: str, convert: Callable[[np.ndarray], object]) -> dict[str, Any]:
    step = moments.lagging.get(name, moments.step)
    entry = {
        slot: convert(values[name]) for slot, values in moments.slots.items() if name in values
    }
    if "exp_avg" not in entry:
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
        numbered.append(_settings(group) | {"params": places, "param_names": group["params"]})
    return {"state": {i: entry for i, entry in state.items() if entry}, "param_groups": numbered}


def needs(optimizer: "Optimizer", slots: Slots) -> Needs:
    kind, groups = _CLASSES[_algorithm(optimizer)], optimizer.param_groups
    if kind == "adam":
        kept = set(SLOTS[kind][: 2 + any(group["amsgrad"] for group in groups)])
    else:
        kept = set(SLOTS[kind][: any(group["momentum"] for group in groups)])
    return Needs(kind, True, kept, [name for group in _names(optimizer, slots) for name in group])


def _twins(
    optimizer: "Optimizer", slots: Slots, moments: Moments
) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each of the optimizer's groups with the stored one, if they pair off by their weights."""
    groups, names = moments.groups or [], _names(optimizer, slots)
    places = {name: place for place, group in enumerate(groups) for name in group["params"]}
    shared = [sorted({places[name] for name in members if name in places}) for members in names]
    if moments.algorithm not in (None, _algorithm(optimizer)):
        return []
    if sorted(shared) != [[place] for place in range(len(groups))]:
        return []
    return [(own, groups[i]) for own, (i,) in zip(optimizer.param_groups, shared, strict=True)]


def lost_settings(optimizer: "Optimizer", slots: Slots, moments: Moments) -> list[str]:
    """A line for each stored key that is not data, unless the optimizer has a value of its own."""
    return [
        f"optimizer: a parameter group had an object at {key!r}, which a checkpoint cannot hold; "
        "give this optimizer's groups that key first"
        for own, saved in _twins(optimizer, slots, moments)
        for key in sorted(saved.keys() - _settings(saved).keys() - own.keys())
    ]


def restore(optimizer: "Optimizer", slots: Slots, moments: Moments) -> None:
    """`load_state_dict` gives each value its parameter's dtype and device."""
    stored, names = optimizer.state_dict(), _names(optimizer, slots)
    stored["state"] = {
        key: entry
        for group, members in zip(stored["param_groups"], names, strict=True)
        for key, name in zip(group["params"], members, strict=True)
        if (entry := _entry(moments, name, lambda x: as_tensor(np.array(x, order="C"))))
    }
    # As in torch, every key comes too, since a scheduler may have changed or added it.
    twins = _twins(optimizer, slots, moments)
    for group, (_, saved) in zip(stored["param_groups"], twins, strict=False):
        for key, value in _settings(saved).items():
            if key not in _LOCAL and (value is not None or key not in optimizer.defaults):
                # A compiled step reads a rate that is a tensor, and schedulers write into it.
                is_scalar = framework_of(group.get(key)) and isinstance(value, int | float)
                group[key] = group[key].new_tensor(value) if is_scalar else value
    optimizer.load_state_dict(stored)
