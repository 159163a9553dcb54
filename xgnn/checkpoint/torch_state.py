"""The state of `torch.optim`'s Adam, AdamW and SGD."""

import contextlib
import itertools
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from xgnn.checkpoint.contents import Checkpoint, Moments, Weights, ties_of
from xgnn.checkpoint.names import without_wrappers
from xgnn.ops.frameworks import framework_of
from xgnn.spec.arrays import as_numpy, as_tensor
from xgnn.spec.slots import Slots

_SLOTS = {"adam": ("exp_avg", "exp_avg_sq", "max_exp_avg_sq"), "sgd": ("momentum_buffer",)}
_CLASSES = {"Adam": "adam", "AdamW": "adam", "SGD": "sgd"}
# The keys of a group that say which weights it has and how a step runs on their device.
_LOCAL = ("params", "param_names", "foreach", "fused", "capturable", "differentiable")


def _encoded(value: object) -> Any:
    """A value of a parameter group as JSON. An arbitrary object becomes a placeholder."""
    if framework_of(value) or isinstance(value, np.ndarray | np.generic):
        array = as_numpy(value)
        return {"array": array.tolist(), "dtype": array.dtype.name} if array.ndim else array.item()
    if value is None or isinstance(value, str | int | float):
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


def moments_in(
    state: Mapping[int, Mapping[str, object]],
    groups: Sequence[Mapping[str, Any]],
    names: Sequence[Sequence[str]],
    weights: Weights,
) -> Moments:
    """The `Moments` of a `state_dict`'s "state" and "param_groups", given each group's names."""
    stored = {slot for entry in state.values() for slot in entry} - {"step"}
    settings = groups[0].keys() - {"params", "param_names"}  # optax's state has none
    # Others have the same slots, as RAdam, Muon and LARS do, but not the same settings.
    is_sgd = "dampening" in settings and "eps" not in settings
    kind = "sgd" if is_sgd or "momentum_buffer" in stored else "adam"
    if (settings and not is_sgd and "amsgrad" not in settings) or stored - set(_SLOTS[kind]):
        raise ValueError(
            f"the optimizer keeps {sorted(stored)} and has the settings {sorted(settings)}; "
            "expected Adam, AdamW or SGD"
        )
    bare, described = {without_wrappers(name): name for name in weights}, []
    entries: dict[str, Mapping[str, object]] = {}
    for group, given in zip(groups, names, strict=True):
        members = [n if n in weights else bare.get(without_wrappers(n), n) for n in given]
        entries |= {n: state.get(key, {}) for n, key in zip(members, group["params"], strict=True)}
        kept = {k: list(x) if k == "betas" else x for k, x in group.items() if k != "param_names"}
        described.append({key: _encoded(x) for key, x in kept.items()} | {"params": members})
    moments, steps = Moments(kind, {}, None, groups=described), {}
    for name, entry in entries.items():
        steps[name] = int(as_numpy(entry.get("step", 0)))
        for slot in _SLOTS[kind]:
            if entry.get(slot) is not None:
                moments.slots.setdefault(slot, {})[name] = as_numpy(entry[slot])
    tables: list[dict[str, Any]] = [*moments.slots.values(), steps]
    ties = ties_of(weights)
    for values in tables:
        values |= {name: values[first] for name, first in ties.items() if first in values}
    if kind == "adam":
        moments.step = max(steps.values(), default=0)
        moments.lagging = {name: step for name, step in steps.items() if step < moments.step}
    return moments


def _entries(
    moments: Moments, names: Sequence[str], convert: Callable[[np.ndarray], object]
) -> dict[int, dict[str, object]]:
    """The "state" of a `state_dict` for these weights. A weight that took no step has no entry."""
    entries = {}
    for place, name in enumerate(names):
        entry = {slot: convert(x[name]) for slot, x in moments.slots.items() if name in x}
        if "exp_avg" in entry:
            step = moments.lagging.get(name, moments.step)
            entry = {"step": as_tensor(np.array(step, np.float32))} | entry if step else {}
        if entry:
            entries[place] = entry
    return entries


def state_dict(moments: Moments) -> dict[str, object]:
    """The state as `Optimizer.state_dict()` gives it. One from optax has names but no settings."""
    groups = moments.groups or [{"params": list({n: 0 for x in moments.slots.values() for n in x})}]
    places, names = itertools.count(), [name for group in groups for name in group["params"]]
    numbered = [
        _settings(g) | {"params": [next(places) for _ in g["params"]], "param_names": g["params"]}
        for g in groups
    ]
    return {"state": _entries(moments, names, as_tensor), "param_groups": numbered}


class TorchState:
    """A torch optimizer. It keeps `slots` for the `trained` weights, and follows `rule`."""

    def __init__(self, optimizer: Any, model: Slots) -> None:
        classes = [c.__name__ for c in type(optimizer).__mro__ if c.__module__.startswith("torch.")]
        self._algorithm = next(filter(_CLASSES.__contains__, classes), None)
        if self._algorithm is None:
            raise TypeError(
                f"the optimizer is {type(optimizer).__name__}; expected Adam, AdamW or SGD"
            )
        self._optimizer, self._model, self.groups = optimizer, model, optimizer.param_groups
        known = {id(tensor): name for name, tensor in reversed(model.arrays.items())}
        if strays := sum(id(p) not in known for group in self.groups for p in group["params"]):
            raise ValueError(f"{strays} of the optimizer's parameters are not the model's")
        self._names = [[known[id(p)] for p in group["params"]] for group in self.groups]
        self.rule, self.trained = _CLASSES[self._algorithm], list(itertools.chain(*self._names))
        # The last slot is kept only if a group asks for it.
        asked = any(
            group["amsgrad" if self.rule == "adam" else "momentum"] for group in self.groups
        )
        self.slots = set(_SLOTS[self.rule][: None if asked else -1])

    def moments(self, weights: Weights) -> Moments:
        own = self._optimizer.state_dict()
        moments = moments_in(own["state"], own["param_groups"], self._names, weights)
        moments.algorithm = self._algorithm
        return moments

    def _twins(self, moments: Moments) -> list[dict[str, Any]]:
        """The stored group with the same weights as each of the optimizer's; or else empty."""
        groups = moments.groups or []
        places = {name: place for place, group in enumerate(groups) for name in group["params"]}
        shared = [
            sorted({places[name] for name in names if name in places}) for names in self._names
        ]
        pair_off = sorted(shared) == [[place] for place in range(len(groups))]
        is_alike = pair_off and moments.algorithm in (None, self._algorithm)
        return [groups[place] for (place,) in shared] if is_alike else []

    def problems(self, moments: Moments, stored: Checkpoint) -> Iterator[str]:
        for own, saved in zip(self.groups, self._twins(moments), strict=False):
            for key in sorted(saved.keys() - _settings(saved).keys() - own.keys()):
                yield (
                    f"a parameter group had an object at {key!r}, which a checkpoint cannot hold; "
                    "give this optimizer's groups that key first"
                )
        in_order = list(filter(set(self.trained).__contains__, self._model.arrays))
        if stored.numbers_its_parameters and self.trained != in_order:
            yield (
                "the stored state has no names, and this optimizer does not list its parameters "
                "as model.parameters() does, so two orders fit. Use load_state_dict, which takes "
                "the optimizer's, or make the optimizer from model.parameters()"
            )

    def restore(self, moments: Moments) -> None:
        """`load_state_dict` gives each value its parameter's dtype and device."""
        new = self._optimizer.state_dict()
        new["state"] = _entries(moments, self.trained, lambda x: as_tensor(np.array(x, order="C")))
        # As in torch, every key comes too, since a scheduler may have changed or added it.
        for group, saved in zip(new["param_groups"], self._twins(moments), strict=False):
            for key, value in _settings(saved).items():
                if key not in _LOCAL and (value is not None or key not in self._optimizer.defaults):
                    # A compiled step reads a rate that is a tensor, and schedulers write into it.
                    is_scalar = framework_of(group.get(key)) and isinstance(value, int | float)
                    group[key] = group[key].new_tensor(value) if is_scalar else value
        self._optimizer.load_state_dict(new)
