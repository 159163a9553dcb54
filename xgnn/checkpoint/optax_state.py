"""Reads and restores optax's state: in an `nnx.Optimizer`, with its transformation, or alone.

Arrays are recognised by their field names, such as `mu`, which a saved state keeps too. So chains,
masks and schedules may wrap the optimizer. The fields do not show which update rule uses them;
optax_rules.py finds that.
"""

import sys
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from xgnn.checkpoint import optax_rules
from xgnn.checkpoint.contents import STATE_ALONE, Checkpoint, Moments, Weights
from xgnn.spec.arrays import is_abstract, is_instance, like
from xgnn.spec.hosts import host_of
from xgnn.spec.slots import COLLECTIONS, Slots

Path = tuple[str, ...]
_FIELDS = {"mu": "exp_avg", "nu": "exp_avg_sq", "trace": "momentum_buffer"}
_COUNT, _SETTING = "count", "setting"
_OPTAX = "optax"


def _role(path: Path, names: Collection[str]) -> tuple[str, str]:
    """What a leaf is: (slot, weight's name), (_COUNT, "") or (_SETTING, the setting's path)."""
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


def _named(node: object) -> Slots | None:
    """The arrays of a module inside the state, as Equinox has them. None for any other node."""
    host = host_of(node)
    return host.moments(node) if host else None


def _is_whole(node: object) -> bool:
    return _is_variable(node) or _named(node) is not None


class OptaxState:
    """An optax optimizer. It keeps `slots` for the `trained` weights, and `rule` may be unknown."""

    groups = ()

    def __init__(self, optimizer: Any, model: Slots) -> None:
        transformation, state = None, optimizer
        self._is_in_place = is_instance(optimizer, "flax.nnx", "Optimizer")
        if self._is_in_place:
            transformation = optimizer.tx
            state = OrderedDict(opt_state=optimizer.opt_state, step=optimizer.step)
        elif type(optimizer) is tuple and len(optimizer) == 2 and hasattr(optimizer[0], "init"):
            transformation, state = optimizer
        is_optaxs = isinstance(state, tuple | OrderedDict) or "optax" in type(state).__module__
        if "jax" not in sys.modules or not is_optaxs or hasattr(state, "init"):
            raise TypeError(
                f"the optimizer has type {type(state).__name__}; expected one of torch.optim, an "
                "nnx.Optimizer, or the state that an optax optimizer's init returns, best as the "
                "pair (optimizer, state)"
            )
        # A module becomes a dict of its arrays by name, and NNX's variables are leaves.
        trees = sys.modules["jax"].tree_util
        plain = trees.tree_map(
            lambda x: s.arrays if (s := _named(x)) else x, state, is_leaf=_is_whole
        )
        leaves, self._structure = trees.tree_flatten_with_path(plain, _is_variable)
        self._leaves = {
            tuple(trees.keystr([k], simple=True) for k in keys): x for keys, x in leaves
        }
        self._values = {p: x.get_value() if _is_variable(x) else x for p, x in self._leaves.items()}
        self._state, self._roles = state, {path: _role(path, model.arrays) for path in self._leaves}
        self._injected = {p: x for p, x in self._values.items() if p[-2:-1] == ("hyperparams",)}
        if abstract := [path for path, x in self._injected.items() if is_abstract(x)]:
            raise TypeError(
                f"the optimizer's {'.'.join(abstract[0])} is abstract, and a checkpoint may lack "
                "it; make the optimizer without eval_shape"
            )
        self.slots = {slot for slot, _ in self._roles.values()} - {_COUNT, _SETTING}
        self.trained = list({name: 0 for slot, name in self._roles.values() if slot in self.slots})
        _kind(self.slots)  # refuses other fields
        self.rule = optax_rules.of_state(state)
        if transformation is not None:
            settings = {path[-1]: x for path, x in self._injected.items()}
            self.rule = optax_rules.of_transformation(transformation, settings, bool(self.slots))

    def moments(self, weights: Weights) -> Moments:
        if strays := [name for name in self.trained if name not in weights]:
            raise ValueError(
                f"the optimizer has a state for {strays[0]!r}, which is not in the model"
            )
        moments = moments_in(self._values.items(), weights)
        if self.rule is not None:
            moments.kind, moments.algorithm = self.rule, _OPTAX
        elif moments.kind == "adam":
            moments.algorithm = STATE_ALONE
        return moments

    def problems(self, moments: Moments, stored: Checkpoint) -> Iterator[str]:
        """Lines for step counts that do not fit: optax has one, torch's Adam many, its SGD none."""
        idle = {(*path[:-2], "count") for path in self._injected}  # those drive nothing
        counts = [x for path, x in self._values.items() if path[-1] == "count" and path not in idle]
        if moments.step is None and any(is_abstract(count) or count == 0 for count in counts):
            yield (
                "torch's SGD counts no steps, so the schedule would start again. Set every count "
                "in the optax state to the steps taken, and load again"
            )
        if lagging := [name for name, step in moments.lagging.items() if step]:
            yield (
                f"{', '.join(lagging)} took fewer steps than the rest, and optax has one count for "
                "all, so their next steps would be wrong. Load the weights alone"
            )

    def restore(self, moments: Moments) -> object:
        """A new optax state; or None, after changing an `nnx.Optimizer` in place."""
        leaves = []
        for path, leaf in self._leaves.items():
            (slot, name), value = self._roles[path], self._values[path]
            if slot == _COUNT and (moments.step is not None or is_abstract(value)):
                value = like(value, np.array(moments.step or 0, value.dtype))
            elif slot == _SETTING and name in moments.injected:  # a loop may have changed it
                value = like(value, np.full_like(value, moments.injected[name]))
            elif slot in self.slots:
                value = like(value, moments.slots[slot][name])
            if _is_variable(leaf):
                leaf.set_value(value)
            leaves.append(leaf if _is_variable(leaf) else value)
        if self._is_in_place:
            return None
        return sys.modules["jax"].tree.map(
            lambda old, new: slots.replace(new) if (slots := _named(old)) else new,
            self._state,
            self._structure.unflatten(leaves),
            is_leaf=_is_whole,
        )
