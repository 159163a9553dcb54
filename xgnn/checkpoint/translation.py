"""From a checkpoint's names, types and layouts to those of the model that is to take it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from xgnn.checkpoint import kinds, layouts
from xgnn.checkpoint.contents import Checkpoint, Module, Weights
from xgnn.checkpoint.names import Rename, holders, pairing, renamer
from xgnn.ops.frameworks import framework_of
from xgnn.spec.arrays import identity, is_waiting
from xgnn.spec.slots import Slots, joined


class Translation:
    """`paired` gives the target's name for a stored one, and a call converts arrays."""

    def __init__(
        self, stored: Checkpoint, target: Slots, types: Mapping[str, Module], rename: Rename
    ) -> None:
        self.stored, self.target, self.types = stored, target, types
        self._renamed = renamer(rename, stored.weights)
        self.paired = pairing(
            self._renamed, (stored.weights, stored.modules), (target.arrays, types)
        )
        self.shapes = {
            n: None if is_waiting(x) else tuple(x.shape) for n, x in target.arrays.items()
        }
        paired = {self.paired(path): module for path, module in stored.modules.items()}
        self.stored_types = {path: module for path, module in paired.items() if path is not None}
        # The modules whose layouts may differ. One side's type will do, unless the other's differs.
        self._converted = {
            path: types.get(path) or Module(module.kind, {})
            for path, module in {**self.stored_types, **types}.items()
            if module.kind in layouts.CONVERSIONS
            and self.stored_types.get(path, module).kind == module.kind
        }
        for name in target.arrays:  # only GATConv has this name, so a bare dict shows that type
            path, _, last = name.rpartition(".")
            if last == "att_src" and path not in types:
                self._converted[path] = Module("gnn.GATConv", {})

    def __call__(self, arrays: Weights, moments: bool = False) -> tuple[Weights, list[str]]:
        """The arrays as the target holds them, and a line for each problem."""
        found: Weights = {}
        problems = []
        for name, array in arrays.items():
            if (new := self.paired(name)) is not None and found.setdefault(new, array) is not array:
                problems.append(f"{new}: {name} and another entry would both have this name")
        found, refused = layouts.converted(found, self._converted, self.shapes, moments)

        # torch lists a tied weight under each of its names, and Flax under one.
        own = self.target.arrays
        used = {id(found[name]) for name in own if name in found}
        found = {name: x for name, x in found.items() if name in own or id(x) not in used}
        by_identity = {identity(x): found[name] for name, x in own.items() if name in found}
        for name, x in own.items():
            if framework_of(x) == "torch" and (tied := by_identity.get(identity(x))) is not None:
                given = found.setdefault(name, tied)
                if given is not tied and given.tobytes() != tied.tobytes():
                    refused.append(
                        f"{name} is tied to another weight in the model, but they differ"
                    )
        return found, problems + refused

    def other_layers(self) -> Iterator[str]:
        """A line for each of the model's layers that the checkpoint records as another type."""
        filled, rearranged = set(), set()
        for name in self.stored.weights:
            for path, inner in holders(name):
                filled.add(path)
                if self._renamed(name) not in (None, joined(self._renamed(path) or "", inner)):
                    rearranged.add(path)  # by `rename`, so its weights are not meant as a layer
        found = defaultdict(list)  # a wrapper and the layer in it may have one place
        for path, module in self.stored.modules.items():
            if path not in rearranged and (layers := kinds.layers_of(module, path in filled)):
                found[self.paired(path)].append((layers, module))
        with_weights = {path for name in self.target.arrays for path, _ in holders(name)}
        for path, module in self.types.items():
            own = kinds.layers_of(module, path in with_weights)
            alike = [own & layers and kinds.aggregate_alike(m, module) for layers, m in found[path]]
            if own and alike and not any(alike):
                was, here = kinds.shown(found[path][-1][1]), kinds.shown(module)
                yield f"{path or 'it'} is a {was}, but a {here} in the model"

    def other_settings(self, *, fatal: bool) -> list[str]:
        """A line for each setting that differs, among the fatal ones or among the others."""
        return [
            f"{path or 'the model'}: {line}"
            for path, module in self.types.items()
            if (stored := self.stored_types.get(path)) and stored.kind == module.kind
            for is_fatal, line in kinds.differences(stored, module)
            if is_fatal == fatal
        ]
