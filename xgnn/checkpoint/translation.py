"""From a checkpoint's names, types and layouts to those of the model that is to take it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from xgnn.checkpoint import kinds, layouts
from xgnn.checkpoint.contents import COUNTER, Checkpoint, Module, Weights
from xgnn.checkpoint.names import Pairing, Rename, ancestors, owner_of
from xgnn.ops.frameworks import framework_of
from xgnn.spec.arrays import as_numpy, identity, is_abstract, is_waiting
from xgnn.spec.slots import Slots, joined

_MOMENTUM = " (as torch counts it; Flax's is 1 minus that)"


class Translation:
    """From the source's names and layouts to the target's."""

    def __init__(
        self, stored: Checkpoint, target: Slots, types: Mapping[str, Module], rename: Rename
    ) -> None:
        self.stored, self.target, self.types = stored, target, types
        self.pairing = Pairing(stored.weights, stored.modules, target.arrays, types, rename)
        paired = {self.pairing(path): module for path, module in stored.modules.items()}
        self.stored_types = {path: module for path, module in paired.items() if path is not None}
        self.converted = {}  # the modules whose layouts may differ
        for path in sorted({*self.stored_types, *types}):
            known = {side[path].kind for side in (self.stored_types, types) if path in side}
            if len(known) == 1 and layouts.has_layouts(kind := known.pop()):
                self.converted[path] = types.get(path) or Module(kind, {})
        for name in target.arrays:  # only GATConv has this name, so a bare dict shows that type
            path, _, last = name.rpartition(".")
            if last == "att_src" and path not in types:
                self.converted[path] = Module("gnn.GATConv", {})

    def __call__(self, arrays: Weights, moments: bool = False) -> tuple[Weights, list[str]]:
        renamed: Weights = {}
        problems = []
        for name, array in arrays.items():
            new = self.pairing(name)
            if new is not None and renamed.setdefault(new, array) is not array:
                problems.append(f"{new}: {name} and another entry would both have this name")
        shapes = {
            name: None if is_waiting(x) else tuple(x.shape)
            for name, x in self.target.arrays.items()
        }
        renamed, refused = layouts.converted(renamed, self.converted, shapes, moments)
        return _with_ties(self.target.arrays, renamed, problems), problems + refused

    def counters(self) -> Weights:
        """A norm keeps its own count of batches if none is stored, as from Flax or an old torch."""
        found = {n: x for n, x in self.target.arrays.items() if n.rpartition(".")[2] == COUNTER}
        return {
            name: np.zeros(x.shape, x.dtype) if is_abstract(x) else as_numpy(x)
            for name, x in found.items()
        }

    def unshaped(self) -> set[str]:
        """The model's names for the weights of lazy layers that had not run in the source."""
        return {name for name in map(self.pairing, self.stored.unshaped) if name is not None}

    def other_layers(self) -> Iterator[str]:
        """A line for each layer that the source records as another."""
        renamed, filled, rearranged = self.pairing.renamed, set(), set()
        for name in self.stored.weights:
            for path in (*ancestors(owner_of(name)), ""):
                filled.add(path)
                new, inner = renamed(name), name.removeprefix(path).lstrip(".")
                if new is not None and new != joined(renamed(path) or "", inner):
                    rearranged.add(path)  # by `rename`, so its weights are not meant as a layer
        found = defaultdict(list)  # a wrapper and the layer in it may have one place
        for path, module in self.stored.modules.items():
            if path not in rearranged and (layers := kinds.layers_of(module, path in filled)):
                found[self.pairing(path)].append((layers, module))
        holders = {"", *(path for name in self.target.arrays for path in ancestors(name))}
        for path, module in self.types.items():
            own = kinds.layers_of(module, path in holders)
            alike = [own & layers and kinds.aggregate_alike(m, module) for layers, m in found[path]]
            if own and alike and not any(alike):
                was, here = kinds.shown(found[path][-1][1]), kinds.shown(module)
                yield f"{path or 'it'} is a {was}, but a {here} in the model"

    def differences(self, *, fatal: bool) -> Iterator[str]:
        """A line for each setting that differs, among the fatal ones or among the others.

        The frameworks' defaults differ, so a native layer's outputs would change without anyone
        having chosen that. A graph layer's settings, and a momentum, are the user's choice.
        """
        for path, module in self.types.items():
            stored = self.stored_types.get(path)
            if stored is None or stored.kind != module.kind:
                continue
            for name, value in module.settings.items():
                other = stored.settings.get(name, value)
                is_fatal = not module.kind.startswith("gnn.") and name != "momentum"
                if is_fatal == fatal and not _agree(name, other, value):
                    note = _MOMENTUM if name == "momentum" else ""
                    yield f"{path or 'the model'}: {name} is {other}, and here {value}{note}"


def _agree(name: str, a: Any, b: Any) -> bool:
    if name != "epsilon":
        return bool(a == b)
    # None is the dtype's own in torch's RMSNorm, which for float32 can be typed as 1.19e-7.
    a, b = (2**-23 if epsilon is None else epsilon for epsilon in (a, b))
    return math.isclose(a, b, rel_tol=0.01)


def _with_ties(arrays: Mapping[str, object], weights: Weights, problems: list[str]) -> Weights:
    """torch lists a tied weight under each of its names, and Flax under one."""
    used = {id(weights[name]) for name in arrays if name in weights}
    found = {name: x for name, x in weights.items() if name in arrays or id(x) not in used}
    by_identity = {identity(x): weights[name] for name, x in arrays.items() if name in weights}
    for name, x in arrays.items():
        if framework_of(x) == "torch" and identity(x) in by_identity:
            tied = by_identity[identity(x)]
            if found.setdefault(name, tied) is not tied and found[name].tobytes() != tied.tobytes():
                problems.append(
                    f"{name} is tied to another weight in the model, but the two differ"
                )
    return found
