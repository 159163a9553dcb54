"""Reads and checks the arrays of a model: a host's, or a dict of them."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xgnn.checkpoint.contents import Weights
from xgnn.checkpoint.names import ancestors, owner_of
from xgnn.ops.frameworks import framework_of
from xgnn.spec import Layer
from xgnn.spec.arrays import as_numpy, identity, is_abstract, is_waiting
from xgnn.spec.hosts import Host, expected_models, host_of
from xgnn.spec.modules import spec_of
from xgnn.spec.slots import Slots, dict_slots
from xgnn.spec.widths import unknown_shapes, unresolved


def host_of_model(model: object) -> Host[Any] | None:
    """The host of a module, or of a tuple such as Equinox's (model, state)."""
    host = host_of(model[0] if type(model) is tuple and model else model)
    return host if host and host.accepts(model) else None


def modules_in(model: object, inputs: Sequence[object] | None = None) -> dict[str, object]:
    """Each module, or its spec, by its path. A dict of arrays has none."""
    host = host_of_model(model)
    return host.modules(model, inputs) if host else {}


def slots_of(model: object) -> Slots:
    if host := host_of_model(model):
        slots = host.slots(model)
    elif isinstance(model, Mapping):
        slots = dict_slots(model)
    else:
        raise TypeError(
            f"the model has type {type(model).__name__}; expected {expected_models()}; or a dict "
            "of arrays, such as a state dict or the variables that a Linen module's init returns"
        )
    for name, array in slots.arrays.items():
        if is_waiting(array) or is_abstract(array):
            continue
        if framework_of(array) is None and not isinstance(array, np.ndarray):
            raise TypeError(f"entry {name!r} has type {type(array).__name__}; expected an array")
        if getattr(array, "is_meta", False):
            raise TypeError(
                f"entry {name!r} is on the meta device; give it memory with model.to_empty(...)"
            )
        if framework_of(array) == "torch" and array.layout != sys.modules["torch"].strided:
            raise TypeError(
                f"entry {name!r} is {array.layout}; expected a dense tensor. To leave a buffer "
                "out, register it with persistent=False"
            )
    return slots


def waiting(model: object, slots: Slots) -> dict[str, Layer]:
    """The specs of the layers whose parameters have no shape yet, by path."""
    lazy = [owner_of(name) for name, array in slots.arrays.items() if is_waiting(array)]
    modules = modules_in(model) if lazy else {}
    specs = {path: spec_of(modules.get(path)) for path in lazy}
    return {path: spec for path, spec in specs.items() if spec and unknown_shapes(spec)}


def _check_has_run(model: object, slots: Slots) -> None:
    """Refuses a lazy model that was never called. Single lazy layers may stay uncalled."""
    lazy = [name for name, array in slots.arrays.items() if is_waiting(array)]
    owners = {owner_of(name) for name in slots.arrays}
    outer = {owner_of(path) for owner in owners for path in ancestors(owner)}
    if lazy and owners - outer <= set(map(owner_of, lazy)):
        if specs := waiting(model, slots):
            raise unresolved(next(iter(specs.values())), "saving it", slots.arrays[lazy[0]])
        raise ValueError(f"{lazy[0]} has no shape yet; call the model once before saving it")


def weights_of(model: object) -> Weights:
    return weights_in(model, slots_of(model))


def weights_in(model: object, slots: Slots) -> Weights:
    """The weights as NumPy arrays, except those of lazy layers that have no shape yet."""
    _check_has_run(model, slots)
    if abstract := [name for name, array in slots.arrays.items() if is_abstract(array)]:
        raise TypeError(f"entry {abstract[0]!r} is abstract, and has no values; load weights first")
    arrays = {name: array for name, array in slots.arrays.items() if not is_waiting(array)}
    converted = {identity(array): as_numpy(array) for array in arrays.values()}
    # In JAX, sharing memory means no tie: it reuses equal constants.
    return {
        name: converted[id(x)].view() if framework_of(x) == "jax" else converted[identity(x)]
        for name, x in arrays.items()
    }
