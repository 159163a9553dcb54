"""Takes a checkpoint from a model, and fits one to a model: all of it, or nothing."""

import copy
import dataclasses
import difflib
import sys
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from xgnn.checkpoint import configuration, models, modules, optax_rules, optax_state, torch_state
from xgnn.checkpoint.contents import COUNTER, Checkpoint, Moments, Weights, is_float
from xgnn.checkpoint.layouts import ConversionWarning
from xgnn.checkpoint.names import Rename, owner_of
from xgnn.checkpoint.translation import Translation
from xgnn.core.arrays import Array
from xgnn.ops.frameworks import framework_of
from xgnn.spec.arrays import identity, is_abstract, is_instance, is_waiting
from xgnn.spec.slots import Slots, joined
from xgnn.spec.widths import stored_width, unknown_shapes

if TYPE_CHECKING:
    from torch.optim import Optimizer

_VARIABLES = "linen"  # the host that a file records for a dict with "params" or "batch_stats"
_ALL_THE_SAME = (
    "To take another layer's weights on purpose, go through a dict of them, which has no types: "
    "transfer(load(model.state_dict(), path), model)"
)


def _in_torch(optimizer: object) -> "TypeGuard[Optimizer]":
    return is_instance(optimizer, "torch.optim", "Optimizer")


def snapshot(
    model: object, optimizer: object, inputs: Sequence[object] | None, with_spec: bool = True
) -> Checkpoint:
    """Its arrays may share the model's memory."""
    weights, slots = models.weights_of(model), models.slots_of(model)
    members, moments = modules.modules_in(model, inputs), None
    if _in_torch(optimizer):
        moments = torch_state.moments_of(optimizer, slots, weights)
    elif optimizer is not None:
        moments = optax_state.moments_of(optimizer, weights)
    spec = configuration.of(members) if with_spec else None
    aliases, types = modules.aliases_in(model, members, slots.arrays), modules.described(members)
    host = models.host_of_model(model)
    origin = host.name if host else None if slots.buffers is None else _VARIABLES
    stored = Checkpoint(weights, origin, types, slots.buffers, aliases, spec, moments)
    lazy = dict.fromkeys([*slots.arrays, *modules.lazy_in(members)])
    stored.unshaped = [name for name in lazy if name not in weights]
    return stored


def _dtype_problem(name: str, old: Array, new: np.ndarray) -> Iterator[str]:
    if is_float(old.dtype) != is_float(new.dtype):
        yield f"{name}: dtype {new.dtype}, but the model has {old.dtype}"
    elif framework_of(old) == "jax" or is_abstract(old):
        kept = sys.modules["jax"].dtypes.canonicalize_dtype(new.dtype)
        if kept != new.dtype and (is_float(kept) or (new.astype(kept) != new).any()):
            yield f"{name}: dtype {new.dtype}, which JAX keeps only with jax_enable_x64"


def _with_flags(arrays: dict[str, Array], weights: Weights) -> Weights:
    """Zeros and ones are taken for a bool array. xgnn 0.1 kept a bool Buffer as floats in JAX."""
    flags = [
        n for n, x in arrays.items() if n in weights and "bool" in str(getattr(x, "dtype", ""))
    ]
    return weights | {
        n: weights[n].astype(bool) for n in flags if np.isin(weights[n], (0, 1)).all()
    }


def _nearest(name: str, arrays: Collection[str], extra: list[str]) -> list[str]:
    """The name likeliest meant. One in a module with as many arrays may be less alike."""
    own, stored = (
        Counter(owner_of(n) for n in names if not n.endswith(COUNTER)) for names in (arrays, extra)
    )
    alike = [other for other in extra if stored[owner_of(other)] == own[owner_of(name)]]
    return difflib.get_close_matches(name, alike, 1, 0.5) or difflib.get_close_matches(
        name, extra, 1
    )


def _mismatches(
    arrays: dict[str, Array], weights: Weights, as_stored: Mapping[str | None, str]
) -> Iterator[str]:
    """`as_stored` has the names in the file, which are those that `rename` takes."""
    extra, missing = [name for name in weights if name not in arrays], 0
    for name, old in arrays.items():
        if name not in weights:
            missing += 1
            near = _nearest(name, arrays, extra) if missing <= 100 else []  # it is slow
            yield f"missing: {name}" + (
                f" (there is {as_stored.get(near[0], near[0])})" if near else ""
            )
        elif is_waiting(old):
            continue
        elif tuple(old.shape) != weights[name].shape:
            yield f"{name}: shape {list(weights[name].shape)}, but the model has {list(old.shape)}"
        else:
            yield from _dtype_problem(name, old, weights[name])
    yield from (f"not in the model: {as_stored.get(name, name)}" for name in extra)
    if missing and extra:
        yield "If only the names differ, pass rename={the start of a stored name: the model's}"


def _hints(translation: Translation, weights: Weights) -> Iterator[str]:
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


def _resolved(
    model: object, slots: Slots, weights: Weights, *, on_a_copy: bool
) -> tuple[object, Slots]:
    """The model, after each layer that waits for a width has taken it from the weights."""
    found = {
        path: width
        for path, spec in models.waiting(model, slots).items()
        if (width := stored_width(spec, weights, path and f"{path}.")) is not None
    }
    if not found or not (host := models.host_of_model(model)):
        return model, slots
    model = host.with_widths(copy.deepcopy(model) if on_a_copy else model, found)
    return model, models.slots_of(model)


def _unshaped(model: object, slots: Slots, weights: Weights) -> Iterator[str]:
    for path, spec in models.waiting(model, slots).items():
        for inner, shape in unknown_shapes(spec).items():
            if (array := weights.get(name := joined(path, inner))) is not None:
                yield f"{name}: shape {list(array.shape)}, but the model has {list(shape)}"


def _without_unused(
    arrays: dict[str, Array], weights: Weights, unshaped: set[str]
) -> tuple[dict[str, Array], Weights]:
    """Both sides without the lazy layers that ran in neither. Linen holds nothing for those."""
    lazy = {owner_of(name) for name, array in arrays.items() if is_waiting(array)}
    absent = set(map(owner_of, unshaped)) - set(map(owner_of, arrays))
    return (
        {n: x for n, x in arrays.items() if n not in unshaped or owner_of(n) not in lazy},
        {n: x for n, x in weights.items() if owner_of(n) not in absent},
    )


def _is_damped(groups: Sequence[Mapping[str, object]] | None) -> bool:
    return any(group.get("dampening") and group.get("momentum") for group in groups or ())


def _moments_for(
    optimizer: object, stored: Checkpoint, translate: Translation, origin: str
) -> tuple[Moments, list[str]]:
    """The stored state under the target's names, with zeros where it has none; and the problems."""
    target = translate.target
    if _in_torch(optimizer):
        needs = torch_state.needs(optimizer, target)
    else:
        needs = optax_state.needs(optimizer, target.arrays)
    moments = stored.moments(lambda name: translate.pairing(name) in (target.buffers or ()))
    if moments is None:
        raise ValueError(f"{origin} holds no optimizer state; load it without an optimizer")
    if reason := optax_rules.mismatch(moments, needs):
        raise ValueError(f"{origin} {reason}")
    sides = moments.groups, optimizer.param_groups if _in_torch(optimizer) else None
    if None in sides and any(map(_is_damped, sides)):
        raise ValueError(
            "torch's SGD has dampening, which scales its momentum, and optax's has none; load "
            f"{origin} without the optimizer"
        )

    def filled(values: Weights, dtype: type | None = None) -> Weights:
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
    arrays = {slot: filled(moments.slots.get(slot, {})) for slot in needs.slots}
    kept = {identity(target.arrays[name]) for name in needs.trained if name in target.arrays}
    for name, old in target.arrays.items():
        if identity(old) not in kept and any(name in v and v[name].any() for v in arrays.values()):
            problems.append(f"optimizer: {name} has a state, but this optimizer does not train it")
    strays = [name for name in needs.trained if name not in target.arrays]
    problems += [f"optimizer: {name} is not in the model" for name in strays]
    lagging, groups = {}, None
    if "exp_avg" in arrays and (step := moments.step):  # a weight without a state took no step
        steps = numbered(dict.fromkeys(moments.slots.get("exp_avg", ()), step) | moments.lagging)
        lagging = {name: taken for name, taken in steps.items() if taken < step}
    if moments.groups is not None:
        places = numbered({n: i for i, g in enumerate(moments.groups, 1) for n in g["params"]})
        groups = [
            group | {"params": [name for name in places if places[name] == place]}
            for place, group in enumerate(moments.groups, 1)
        ]
    moments = dataclasses.replace(moments, slots=arrays, lagging=lagging, groups=groups)
    if _in_torch(optimizer):
        problems += torch_state.lost_settings(optimizer, target, moments)
        order = {name: place for place, name in enumerate(target.arrays)}
        if stored.numbers_its_parameters and needs.trained != sorted(
            needs.trained, key=order.__getitem__
        ):
            problems.append(
                "optimizer: the stored state has no names, and this optimizer does not list its "
                "parameters as model.parameters() does, so two orders fit. Use load_state_dict, "
                "which takes the optimizer's, or make the optimizer from model.parameters()"
            )
    else:
        problems += optax_state.lost_counts(optimizer, moments)
    return moments, problems


def fit(
    stored: Checkpoint,
    origin: str,
    model: object,
    optimizer: object,
    rename: Rename,
    inputs: Sequence[object] | None,
) -> Any:
    slots, types = models.slots_of(model), modules.described(modules.modules_in(model, inputs))
    translate = Translation(stored, slots, types, rename)
    weights, problems = translate(stored.weights)
    weights = translate.counters() | weights
    if other_layers := list(translate.other_layers()):
        problems = [*other_layers, _ALL_THE_SAME, *problems]
    if settings := list(translate.differences(fatal=True)):
        problems += [
            *settings,
            "Give the model the stored settings until it has loaded",
        ]
    # Widths are tried on a copy, so that a mismatch leaves them unknown.
    trial, tried = _resolved(model, slots, weights, on_a_copy=True)
    as_stored = {translate.pairing(name): name for name in stored.weights}
    arrays, weights = _without_unused(tried.arrays, weights, translate.unshaped())
    weights = _with_flags(arrays, weights)
    problems += _mismatches(arrays, weights, as_stored)
    problems += _unshaped(trial, tried, weights)
    if optimizer is not None and not problems:
        moments, problems = _moments_for(optimizer, stored, translate, origin)
    if problems:
        lines = [f"the weights of {origin} do not fit the model:", *problems]
        raise ValueError("\n  ".join(dict.fromkeys([*lines, *_hints(translate, weights)])))

    if differences := list(translate.differences(fatal=False)):
        lines = [f"the model's settings differ from those of {origin}:", *differences]
        warnings.warn("\n  ".join(lines), ConversionWarning, 3)

    slots = _resolved(model, slots, weights, on_a_copy=False)[1]
    model = slots.replace(weights)
    if _in_torch(optimizer):
        torch_state.restore(optimizer, slots, moments)
    elif optimizer is not None:
        state = optax_state.restored(optimizer, moments, slots.arrays)
        return model if state is None else (model, state)
    return model
