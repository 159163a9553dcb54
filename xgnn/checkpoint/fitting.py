"""Takes a checkpoint from a model, and fits one to a model: all of it, or nothing."""

import copy
import dataclasses
import difflib
import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from xgnn.checkpoint import configuration, layouts, models, modules, optax_state, torch_state
from xgnn.checkpoint.contents import Checkpoint, Module, Moments, Weights, is_float
from xgnn.checkpoint.layouts import ConversionWarning
from xgnn.checkpoint.models import Slots, identity, is_instance
from xgnn.checkpoint.names import Pairing, Rename, joined
from xgnn.ops.frameworks import framework_of
from xgnn.spec.widths import stored_width, unknown_shapes

_MOMENTUM = " (as torch counts it; Flax's is 1 minus that)"


def _in_torch(optimizer: Any) -> bool:
    return is_instance(optimizer, "torch.optim", "Optimizer")


def snapshot(
    model: Any, optimizer: Any, inputs: Sequence[Any] | None, with_spec: bool = True
) -> Checkpoint:
    """Its arrays may share the model's memory."""
    weights, slots = models.weights_of(model), models.slots_of(model)
    members, moments = modules.modules_in(model, inputs), None
    if _in_torch(optimizer):
        moments = torch_state.moments_of(optimizer, slots, weights)
    elif optimizer is not None:
        moments = optax_state.moments_of(optimizer, weights)
    spec = configuration.of(members) if with_spec else None
    aliases = modules.aliases_in(model, members)
    types = modules.described(members)
    return Checkpoint(weights, slots.host, types, slots.buffers, aliases, spec, moments)


class _Translation:
    """From the source's names and layouts to the target's."""

    def __init__(
        self, stored: Checkpoint, target: Slots, types: Mapping[str, Module], rename: Rename
    ) -> None:
        self.target, self.types = target, types
        self.pairing = Pairing(stored.weights, stored.modules, target.arrays, types, rename)
        paired = {self.pairing(path): module for path, module in stored.modules.items()}
        self.stored_types = {path: module for path, module in paired.items() if path is not None}
        self.kinds = {}
        for path in sorted({*self.stored_types, *types}):
            known = {side[path].kind for side in (self.stored_types, types) if path in side}
            if len(known) == 1 and layouts.has_layouts(kind := known.pop()):
                self.kinds[path] = kind
        for name in target.arrays:  # only GATConv has this name, so a bare dict shows that type
            path, _, last = name.rpartition(".")
            if last == "att_src" and path not in types:
                self.kinds[path] = "gnn.GATConv"

    def __call__(self, arrays: Weights, moments: bool = False) -> tuple[Weights, list[str]]:
        renamed: Weights = {}
        problems = []
        for name, array in arrays.items():
            new = self.pairing(name)
            if new is not None and renamed.setdefault(new, array) is not array:
                problems.append(f"{new}: {name} and another entry would both have this name")
        renamed, refused = layouts.converted(renamed, self.kinds, self.target.arrays, moments)
        return _with_ties(self.target.arrays, renamed, problems), problems + refused

    def counters(self) -> Weights:
        """torch's BatchNorm keeps its own count of batches if none is stored, as from Flax."""
        paths = [path for path, kind in self.kinds.items() if kind == "BatchNorm"]
        names = [joined(path, layouts.COUNTER) for path in paths]
        return {n: models.as_numpy(self.target.arrays[n]) for n in names if n in self.target.arrays}

    def differences(self) -> Iterator[str]:
        for path, module in self.types.items():
            stored = self.stored_types.get(path)
            if stored is not None and stored.kind == module.kind:
                for name, value in module.settings.items():
                    if (other := stored.settings.get(name, value)) != value:
                        note = _MOMENTUM if name == "momentum" else ""
                        yield f"{path or 'the model'}: {name} is {other}, and here {value}{note}"


def _with_ties(arrays: dict[str, Any], weights: Weights, problems: list[str]) -> Weights:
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


def _dtype_problem(name: str, old: Any, new: Any) -> Iterator[str]:
    if is_float(old.dtype) != is_float(new.dtype):
        yield f"{name}: dtype {new.dtype}, but the model has {old.dtype}"
    elif framework_of(old) == "jax":
        kept = sys.modules["jax"].dtypes.canonicalize_dtype(new.dtype)
        if kept != new.dtype and (is_float(kept) or (new.astype(kept) != new).any()):
            yield f"{name}: dtype {new.dtype}, which JAX keeps only with jax_enable_x64"


def _nearest(name: str, arrays: dict[str, Any], extra: list[str]) -> list[str]:
    """The name likeliest meant. One in a module with as many arrays may be less alike."""

    def path(name: str) -> str:
        return name.rpartition(".")[0]

    own, stored = (
        Counter(path(n) for n in names if not n.endswith(layouts.COUNTER))
        for names in (arrays, extra)
    )
    alike = [other for other in extra if stored[path(other)] == own[path(name)]]
    return difflib.get_close_matches(name, alike, 1, 0.5) or difflib.get_close_matches(
        name, extra, 1
    )


def _mismatches(arrays: dict[str, Any], weights: Weights, as_stored: Any) -> Iterator[str]:
    """`as_stored` has the names in the file, which are those that `rename` takes."""
    extra, missing = [name for name in weights if name not in arrays], 0
    for name, old in arrays.items():
        if name not in weights:
            missing += 1
            near = _nearest(name, arrays, extra) if missing <= 100 else []  # it is slow
            yield f"missing: {name}" + (
                f" (there is {as_stored.get(near[0], near[0])})" if near else ""
            )
        elif models.is_waiting(old):
            continue
        elif tuple(old.shape) != weights[name].shape:
            yield f"{name}: shape {list(weights[name].shape)}, but the model has {list(old.shape)}"
        else:
            yield from _dtype_problem(name, old, weights[name])
    yield from (f"not in the model: {as_stored.get(name, name)}" for name in extra)
    if missing and extra:
        yield "If only the names differ, pass rename={the start of a stored name: the model's}"


def _hints(translation: _Translation, weights: Weights) -> Iterator[str]:
    for name in translation.target.arrays:
        path, _, last = name.rpartition(".")
        other = joined(path, {"kernel": "weight", "weight": "kernel"}.get(last, last))
        if name not in weights and other in weights:
            sides = translation.stored_types.get(path), translation.types.get(path)
            if all(sides):
                yield f"{path or 'it'} is a {sides[0].kind}, but a {sides[1].kind} in the model"  # type: ignore[union-attr]
            elif not any(sides):
                yield (
                    "Layouts are converted by the type of each module, which a dict does not show. "
                    "Pass the module; for Linen, module.bind(variables) with inputs=(...)"
                )
            return


def _resolved(model: Any, weights: Weights) -> Any:
    """The model, after each layer that waits for a width has taken it from the weights."""
    for prefix, layer in models.waiting(model):
        if (width := stored_width(layer.spec, weights, prefix)) is not None:
            layer.resolve_width(width)
    return model


def _unshaped(model: Any, weights: Weights) -> Iterator[str]:
    for prefix, layer in models.waiting(model):
        for name, shape in unknown_shapes(layer.spec).items():
            if (array := weights.get(prefix + name)) is not None:
                yield f"{prefix}{name}: shape {list(array.shape)}, but the model has {list(shape)}"


def _moments_for(
    optimizer: Any, stored: Checkpoint, translate: _Translation, origin: str
) -> tuple[Moments, list[str]]:
    """The stored state under the target's names, with zeros where it has none; and the problems."""
    target = translate.target
    if _in_torch(optimizer):
        kind, slots, trained = torch_state.needs(optimizer, target)
    else:
        kind, slots, trained = optax_state.needs(optimizer, target.arrays)
    moments = stored.moments(lambda name: translate.pairing(name) in (target.buffers or ()))
    if moments is None:
        raise ValueError(f"{origin} holds no optimizer state; load it without an optimizer")
    if moments.kind != kind or (moments.slots and moments.slots.keys() != slots):
        raise ValueError(
            f"{origin} has the state of {moments.kind}, with {sorted(moments.slots)}; but the "
            f"optimizer is {kind}, with {sorted(slots)}"
        )

    def filled(values: Mapping[str, Any], dtype: Any = None) -> Weights:
        """With zeros under every other weight's name, so that whole modules are converted."""
        found = {id(x): values[n] for n, x in stored.weights.items() if n in values}
        for x in stored.weights.values():
            found.setdefault(id(x), np.broadcast_to(np.zeros((), dtype or x.dtype), x.shape))
        return translate({n: found[id(x)] for n, x in stored.weights.items()}, True)[0]

    def numbered(numbers: Mapping[str, int]) -> dict[str, int]:
        """A number for each weight goes where that weight goes. The rest get 0."""
        weights = stored.weights
        shaped = {
            n: np.broadcast_to(numbers[n], x.shape) for n, x in weights.items() if n in numbers
        }
        return {name: int(x.flat[0]) for name, x in filled(shaped, int).items() if x.size}

    problems = [
        f"optimizer: {slot} of {name} has shape {list(x.shape)}, unlike its weight"
        if name in stored.weights
        else f"optimizer: {slot} of {name} has no stored weight"
        for slot, values in moments.slots.items()
        for name, x in values.items()
        if name not in stored.weights or x.shape != stored.weights[name].shape
    ]
    if problems:
        return moments, problems
    arrays = {slot: filled(moments.slots.get(slot, {})) for slot in slots}
    kept = {identity(target.arrays[name]) for name in trained if name in target.arrays}
    for name, old in target.arrays.items():
        if identity(old) not in kept and any(name in v and v[name].any() for v in arrays.values()):
            problems.append(f"optimizer: {name} has a state, but this optimizer does not train it")
    problems += [f"optimizer: {n} is not in the model" for n in trained if n not in target.arrays]
    lagging, groups = {}, None
    if kind == "adam" and (step := moments.step):  # a weight without a state has taken no step
        steps = numbered(dict.fromkeys(moments.slots.get("exp_avg", ()), step) | moments.lagging)
        lagging = {name: taken for name, taken in steps.items() if taken < step}
    if moments.groups is not None:
        places = numbered({n: i for i, g in enumerate(moments.groups, 1) for n in g["params"]})
        groups = [
            group | {"params": [name for name in places if places[name] == place]}
            for place, group in enumerate(moments.groups, 1)
        ]
    return dataclasses.replace(moments, slots=arrays, lagging=lagging, groups=groups), problems


def fit(
    stored: Checkpoint,
    origin: str,
    model: Any,
    optimizer: Any,
    rename: Rename,
    inputs: Sequence[Any] | None,
) -> Any:
    slots, types = models.slots_of(model), modules.described(modules.modules_in(model, inputs))
    translate = _Translation(stored, slots, types, rename)
    weights, problems = translate(stored.weights)
    weights = translate.counters() | weights
    # Widths are tried on a copy, so that a mismatch leaves them unknown.
    trial = _resolved(copy.deepcopy(model), weights) if models.waiting(model) else model
    as_stored = {translate.pairing(name): name for name in stored.weights}
    problems += _mismatches(models.slots_of(trial).arrays, weights, as_stored)
    problems += _unshaped(trial, weights)
    if optimizer is not None and not problems:
        moments, problems = _moments_for(optimizer, stored, translate, origin)
    if problems:
        lines = [f"the weights of {origin} do not fit the model:", *problems]
        raise ValueError("\n  ".join([*lines, *_hints(translate, weights)]))

    if differences := list(translate.differences()):
        lines = [f"the model's settings differ from those of {origin}:", *differences]
        warnings.warn("\n  ".join(lines), ConversionWarning, 3)
    if optimizer is not None and not _in_torch(optimizer):
        optax_state.warn_of_counts(optimizer, moments)

    slots = models.slots_of(_resolved(model, weights))
    model = slots.replace(weights)
    if _in_torch(optimizer):
        torch_state.restore(optimizer, slots, moments)
    elif optimizer is not None:
        state = optax_state.restored(optimizer, moments, slots.arrays)
        return model if state is None else (model, state)
    return model
