"""The state of optax's Adam, AdamW and SGD, alone or in an `nnx.Optimizer`.

It is known by its fields, which a saved state has too. So chains, masks and schedules may wrap it.
"""

import sys
import warnings
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from xgnn.checkpoint.contents import Moments
from xgnn.checkpoint.layouts import ConversionWarning
from xgnn.checkpoint.models import COLLECTIONS, is_instance, like

Path = tuple[str, ...]
_FIELDS = {"mu": "exp_avg", "nu": "exp_avg_sq", "trace": "momentum_buffer"}
_COUNT, _SETTING = "count", "setting"


def _role(path: Path, names: Collection[str]) -> tuple[str, str]:
    """A leaf's slot and its weight's name; or what else it is."""
    for place, key in enumerate(path):
        if key in _FIELDS:
            inner = path[place + 1 :]
            is_wrapped = ".".join(inner) not in names and inner[:1] and inner[0] in COLLECTIONS
            return _FIELDS[key], ".".join(inner[1:] if is_wrapped else inner)
    if path[-1] == "count" or path == ("step",):
        return _COUNT, ""
    if "hyperparams" in path:
        return _SETTING, ""
    raise ValueError(f"the optimizer keeps {'.'.join(path)}; expected Adam, AdamW or SGD")


def _kind(slots: Collection[str]) -> str:
    if set(slots) not in ({"exp_avg", "exp_avg_sq"}, {"momentum_buffer"}, set()):
        fields = [field for field, slot in _FIELDS.items() if slot in slots]
        raise ValueError(f"the optimizer keeps {' and '.join(fields)}; expected Adam, AdamW or SGD")
    return "adam" if "exp_avg" in slots else "sgd"


def moments_in(leaves: Iterable[tuple[Path, Any]], names: Collection[str]) -> Moments:
    slots: dict[str, Any] = {}
    counts = []
    for path, value in leaves:
        slot, name = _role(path, names)
        if slot == _COUNT:
            counts.append(int(value))
        elif slot != _SETTING:
            if name in slots.setdefault(slot, {}):
                raise ValueError(f"the optimizer keeps two states for {name}; expected one")
            slots[slot][name] = np.asarray(value)
    return Moments(_kind(slots), slots, max(counts, default=None))


def _is_variable(value: Any) -> bool:
    return is_instance(value, "flax.nnx", "Variable")


def _flattened(optimizer: Any) -> tuple[list[tuple[Path, Any]], Any]:
    """NNX's variables are leaves."""
    if is_instance(optimizer, "flax.nnx", "Optimizer"):
        optimizer = {"opt_state": optimizer.opt_state, "step": optimizer.step}
    elif "jax" not in sys.modules or hasattr(optimizer, "init") or not _is_state(optimizer):
        raise TypeError(
            f"the optimizer has type {type(optimizer).__name__}; expected one of torch.optim, an "
            "nnx.Optimizer, or the state that an optax optimizer's init returns"
        )
    trees = sys.modules["jax"].tree_util
    leaves, structure = trees.tree_flatten_with_path(optimizer, _is_variable)
    spelled = [(tuple(trees.keystr([k], simple=True) for k in keys), x) for keys, x in leaves]
    return spelled, structure


def _is_state(value: Any) -> bool:
    return isinstance(value, tuple) or type(value).__module__.startswith("optax")


def _value(leaf: Any) -> Any:
    return leaf.get_value() if _is_variable(leaf) else leaf


def moments_of(optimizer: Any, names: Collection[str]) -> Moments:
    moments = moments_in([(path, _value(leaf)) for path, leaf in _flattened(optimizer)[0]], names)
    if strays := [name for slot in moments.slots.values() for name in slot if name not in names]:
        raise ValueError(f"the optimizer has a state for {strays[0]!r}, which is not in the model")
    return moments


def needs(optimizer: Any, names: Collection[str]) -> tuple[str, set[str], list[str]]:
    """The optimizer's kind, its slots, and the names of what it trains."""
    roles = [_role(path, names) for path, _ in _flattened(optimizer)[0]]
    slots = {slot for slot, _ in roles} - {_COUNT, _SETTING}
    return _kind(slots), slots, list({name: 0 for slot, name in roles if slot in slots})


def warn_of_counts(optimizer: Any, moments: Moments) -> None:
    counts = any(path[-1] == "count" for path, _ in _flattened(optimizer)[0])
    if moments.step is None and counts:
        message = "torch's SGD counts no steps, so the schedule's count stays as it is"
        warnings.warn(message, ConversionWarning, 4)
    if lagging := [name for name, step in moments.lagging.items() if step]:
        warnings.warn(
            f"{', '.join(lagging)} took fewer steps than the rest, and optax has one count for all",
            ConversionWarning,
            4,
        )


def restored(optimizer: Any, moments: Moments, names: Collection[str]) -> Any:
    """A new optax state; or None, after changing an `nnx.Optimizer` in place."""
    (leaves, structure), values = _flattened(optimizer), []
    for path, leaf in leaves:
        (slot, name), value = _role(path, names), _value(leaf)
        if slot == _COUNT and moments.step is not None:
            value = like(value, np.array(moments.step, value.dtype))
        elif slot not in (_COUNT, _SETTING):
            value = like(value, moments.slots[slot][name])
        if _is_variable(leaf):
            leaf.set_value(value)
        values.append(leaf if _is_variable(leaf) else value)
    return None if is_instance(optimizer, "flax.nnx", "Optimizer") else structure.unflatten(values)
