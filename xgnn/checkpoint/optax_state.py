"""The state of optax's optimizers: in an `nnx.Optimizer`, beside its transformation, or alone.

Its arrays are known by their fields, which a saved state has too. So chains, masks and schedules
may wrap it. The fields do not show the rule that they serve; optax_rules.py finds that.
"""

import sys
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from xgnn.checkpoint import optax_rules
from xgnn.checkpoint.contents import STATE_ALONE, Moments, Needs
from xgnn.spec.arrays import is_abstract, is_instance, like
from xgnn.spec.hosts import host_of
from xgnn.spec.slots import COLLECTIONS, Slots

Path = tuple[str, ...]
_FIELDS = {"mu": "exp_avg", "nu": "exp_avg_sq", "trace": "momentum_buffer"}
_COUNT, _SETTING = "count", "setting"
_OPTAX = "optax"


def _role(path: Path, names: Collection[str]) -> tuple[str, str]:
    """A leaf's slot and its weight's name; or what else it is, and a setting's path."""
    for place, key in enumerate(path):
        if key in _FIELDS:
            inner = path[place + 1 :]
            is_wrapped = ".".join(inner) not in names and inner[:1] and inner[0] in COLLECTIONS
            return _FIELDS[key], ".".join(inner[1:] if is_wrapped else inner)
    if path[-1] == "count" or path == ("step",):
        return _COUNT, ""
    if "hyperparams" in path:
        return _SETTING, ".".join(path).removeprefix("opt_state.")  # as NNX has it
    raise ValueError(f"the optimizer keeps {'.'.join(path)}; expected Adam, AdamW or SGD")


def _kind(slots: Collection[str]) -> str:
    if set(slots) not in ({"exp_avg", "exp_avg_sq"}, {"momentum_buffer"}, set()):
        fields = [field for field, slot in _FIELDS.items() if slot in slots]
        raise ValueError(f"the optimizer keeps {' and '.join(fields)}; expected Adam, AdamW or SGD")
    return "adam" if "exp_avg" in slots else "sgd"


def moments_in(leaves: Iterable[tuple[Path, Any]], names: Collection[str]) -> Moments:
    slots: dict[str, Any] = {}
    counts: dict[Path, int] = {}
    injected: dict[str, float] = {}
    holders = set()  # of Adam's fields
    for path, value in leaves:
        slot, name = _role(path, names)
        if slot == "exp_avg":
            holders.add(path[: path.index("mu")])
        if slot == _COUNT:
            counts[path] = int(value)
        elif slot == _SETTING and np.ndim(value) == 0:
            injected[name] = float(value)
        elif slot != _SETTING:
            if name in slots.setdefault(slot, {}):
                raise ValueError(f"the optimizer keeps two states for {name}; expected one")
            slots[slot][name] = np.asarray(value)
    moments = Moments(_kind(slots), slots, max(counts.values(), default=None), injected=injected)
    if moments.kind == "adam" and not any((*path, "count") in counts for path in holders):
        moments.kind, moments.algorithm = optax_rules.CENTRED_RMSPROP, _OPTAX  # it counts no steps
    return moments


def _is_variable(value: object) -> bool:
    return is_instance(value, "flax.nnx", "Variable")


def _is_state(value: object) -> bool:
    is_optaxs = isinstance(value, tuple | OrderedDict) or type(value).__module__.startswith("optax")
    return is_optaxs and not hasattr(value, "init")


def _parts(optimizer: Any) -> tuple[Any, Any]:
    """The transformation, or None; and the state."""
    if is_instance(optimizer, "flax.nnx", "Optimizer"):
        return optimizer.tx, {"opt_state": optimizer.opt_state, "step": optimizer.step}
    is_pair = type(optimizer) is tuple and len(optimizer) == 2 and hasattr(optimizer[0], "init")
    transformation, state = optimizer if is_pair else (None, optimizer)
    if "jax" not in sys.modules or not _is_state(state):
        raise TypeError(
            f"the optimizer has type {type(state).__name__}; expected one of torch.optim, an "
            "nnx.Optimizer, or the state that an optax optimizer's init returns, best as the pair "
            "(optimizer, state)"
        )
    return transformation, state


def _named(node: object) -> Slots | None:
    """The arrays of a module that is in the state, where the module is the tree of parameters."""
    host = host_of(node)
    return host.moments(node) if host else None


def _is_whole(node: object) -> bool:
    return _is_variable(node) or _named(node) is not None


def _flattened(optimizer: object) -> tuple[list[tuple[Path, Any]], Any]:
    """A module is a dict of its arrays by name. NNX's variables are leaves."""
    state, trees = _parts(optimizer)[1], sys.modules["jax"].tree_util
    state = trees.tree_map(lambda x: s.arrays if (s := _named(x)) else x, state, is_leaf=_is_whole)
    leaves, structure = trees.tree_flatten_with_path(state, _is_variable)
    spelled = [(tuple(trees.keystr([k], simple=True) for k in keys), x) for keys, x in leaves]
    return spelled, structure


def _rule(optimizer: object, slots: Collection[str]) -> str | None:
    transformation, state = _parts(optimizer)
    if transformation is None:
        return optax_rules.of_state(state)
    leaves = _flattened(optimizer)[0]
    injected = {path[-1]: _value(x) for path, x in leaves if path[-2:-1] == ("hyperparams",)}
    return optax_rules.of_transformation(transformation, injected, bool(slots))


def _value(leaf: Any) -> Any:
    return leaf.get_value() if _is_variable(leaf) else leaf


def moments_of(optimizer: object, names: Collection[str]) -> Moments:
    moments = moments_in([(path, _value(leaf)) for path, leaf in _flattened(optimizer)[0]], names)
    if strays := [name for slot in moments.slots.values() for name in slot if name not in names]:
        raise ValueError(f"the optimizer has a state for {strays[0]!r}, which is not in the model")
    if (rule := _rule(optimizer, moments.slots)) is not None:
        moments.kind, moments.algorithm = rule, _OPTAX
    elif moments.kind == "adam":
        moments.algorithm = STATE_ALONE
    return moments


def needs(optimizer: object, names: Collection[str]) -> Needs:
    leaves = _flattened(optimizer)[0]
    roles = [_role(path, names) for path, _ in leaves]
    for (path, leaf), (slot, _) in zip(leaves, roles, strict=True):
        if slot == _SETTING and is_abstract(_value(leaf)):
            raise TypeError(
                f"the optimizer's {'.'.join(path)} is abstract, and a checkpoint may lack it; make "
                "the optimizer without eval_shape"
            )
    slots = {slot for slot, _ in roles} - {_COUNT, _SETTING}
    kind, rule = _kind(slots), _rule(optimizer, slots)
    trained = list({name: 0 for slot, name in roles if slot in slots})
    return Needs(rule or kind, rule is not None, slots, trained)


def lost_counts(optimizer: object, moments: Moments) -> Iterator[str]:
    """optax has one count of steps, where torch has one for each weight, or for SGD none."""
    leaves = _flattened(optimizer)[0]
    # The count beside the settings of `inject_hyperparams` drives nothing.
    idle = {(*path[:-2], "count") for path, _ in leaves if path[-2:-1] == ("hyperparams",)}
    counts = [_value(leaf) for path, leaf in leaves if path[-1] == "count" and path not in idle]
    if moments.step is None and any(is_abstract(count) or count == 0 for count in counts):
        yield (
            "optimizer: torch's SGD counts no steps, so the schedule would start again. Set "
            "every count in the optax state to the steps taken, and load again"
        )
    if lagging := [name for name, step in moments.lagging.items() if step]:
        yield (
            f"optimizer: {', '.join(lagging)} took fewer steps than the rest, and optax has one "
            "count for all, so their next steps would be wrong. Load the weights alone"
        )


def restored(optimizer: object, moments: Moments, names: Collection[str]) -> Any:
    """A new optax state; or None, after changing an `nnx.Optimizer` in place."""
    (leaves, structure), values = _flattened(optimizer), []
    for path, leaf in leaves:
        (slot, name), value = _role(path, names), _value(leaf)
        if slot == _COUNT and (moments.step is not None or is_abstract(value)):
            value = like(value, np.array(moments.step or 0, value.dtype))
        elif slot == _SETTING and name in moments.injected:  # a loop may have changed it
            value = like(value, np.full_like(value, moments.injected[name]))
        elif slot not in (_COUNT, _SETTING):
            value = like(value, moments.slots[slot][name])
        if _is_variable(leaf):
            leaf.set_value(value)
        values.append(leaf if _is_variable(leaf) else value)
    if is_instance(optimizer, "flax.nnx", "Optimizer"):
        return None
    return sys.modules["jax"].tree.map(
        lambda old, new: slots.replace(new) if (slots := _named(old)) else new,
        _parts(optimizer)[1],
        structure.unflatten(values),
        is_leaf=_is_whole,
    )
