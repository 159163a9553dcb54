"""Takes a checkpoint from a model, and fits one to a model: all of it, or nothing."""

import difflib
import sys
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from xgnn.checkpoint import configuration, kinds, models, optimizers
from xgnn.checkpoint.contents import Checkpoint, Shapes, Weights, is_float
from xgnn.checkpoint.names import Rename, owner_of
from xgnn.checkpoint.translation import Translation
from xgnn.core.arrays import Array
from xgnn.ops.frameworks import framework_of
from xgnn.spec import Buffer, Parameter, Tied
from xgnn.spec.arrays import as_numpy, is_abstract, is_waiting
from xgnn.spec.buffers import COUNTER
from xgnn.spec.modules import parts_in, spec_of
from xgnn.spec.slots import joined
from xgnn.spec.widths import Unshaped, stored_width, unknown_shapes

_VARIABLES = "linen"  # the host that a file records for a dict with "params" or "batch_stats"
_ALL_THE_SAME = (
    "To take another layer's weights on purpose, go through a dict of them, which has no types: "
    "transfer(load(model.state_dict(), path), model)"
)


class ConversionWarning(UserWarning):
    """Warns that the weights fit, but that the model's settings differ from the stored ones.

    An example is a `GCNConv` that was saved with `normalize=True` and loaded into one with
    `normalize=False`. The model keeps its own settings.
    """


def snapshot(model: object, optimizer: object, inputs: Sequence[object] | None) -> Checkpoint:
    """A checkpoint of the model as it is now. Its arrays may share the model's memory."""
    slots = models.slots_of(model)
    weights = models.weights_in(model, slots)
    host, modules = models.host_of_model(model), models.modules_in(model, inputs)
    origin = host.name if host else None if slots.buffers is None else _VARIABLES
    aliases, names = host.aliases(model) if host else {}, dict.fromkeys(slots.arrays)
    for path, module in modules.items():  # a spec also knows the parts that its host does not list
        if spec := spec_of(module):
            waits = unknown_shapes(spec)
            for name, part in parts_in(spec, path):
                if isinstance(part, Tied) and name not in modules and name not in slots.arrays:
                    aliases[name] = joined(path, part.name)
                elif isinstance(part, Parameter | Buffer) and waits:
                    names[name] = None
    stored = Checkpoint(weights, origin, kinds.described(modules), slots.buffers, aliases)
    stored.spec, stored.unshaped = configuration.of(modules), [n for n in names if n not in weights]
    if optimizer is not None:
        stored.optimizer = optimizers.state_of(optimizer, slots).moments(weights)
    return stored


def _completed(translate: Translation, weights: Weights) -> tuple[dict[str, Array], Weights]:
    """The model's arrays to fill, and the stored weights with defaults for what they may lack."""
    own, weights = translate.target.arrays, dict(weights)
    for name, old in own.items():
        if name.rpartition(".")[2] == COUNTER and name not in weights:
            # A norm keeps its own count of batches if none is stored, as from Flax or an old torch.
            weights[name] = np.zeros(old.shape, old.dtype) if is_abstract(old) else as_numpy(old)
        is_flag = name in weights and "bool" in str(getattr(old, "dtype", ""))
        if is_flag and np.isin(weights[name], (0, 1)).all():
            weights[name] = weights[name].astype(bool)  # xgnn 0.1 stored those as floats from JAX
    # Lazy layers that ran on neither side are left out. Linen holds nothing for those.
    unshaped = set(filter(None, map(translate.paired, translate.stored.unshaped)))
    lazy = {owner_of(name) for name, array in own.items() if is_waiting(array)}
    absent = set(map(owner_of, unshaped)) - set(map(owner_of, own))
    return (
        {n: x for n, x in own.items() if n not in unshaped or owner_of(n) not in lazy},
        {n: x for n, x in weights.items() if owner_of(n) not in absent},
    )


def _dtype_problem(name: str, old: Array, new: np.ndarray) -> Iterator[str]:
    held = getattr(old, "dtype", "float32")  # a parameter that waits for a width may have none
    if is_float(held) != is_float(new.dtype):
        yield f"{name}: dtype {new.dtype}, but the model has {held}"
    elif framework_of(old) == "jax" or is_abstract(old) or isinstance(old, Unshaped):
        kept = sys.modules["jax"].dtypes.canonicalize_dtype(new.dtype)
        if kept != new.dtype and (is_float(kept) or (new.astype(kept) != new).any()):
            yield f"{name}: dtype {new.dtype}, which JAX keeps only with jax_enable_x64"


def _nearest(name: str, arrays: Collection[str], extra: list[str]) -> list[str]:
    """The stored name, if any, that was most likely meant by a missing one.

    A name may be less alike if its module has as many arrays as the model's module.
    """
    own, stored = (
        Counter(owner_of(n) for n in names if not n.endswith(COUNTER)) for names in (arrays, extra)
    )
    alike = [other for other in extra if stored[owner_of(other)] == own[owner_of(name)]]
    closest = difflib.get_close_matches
    return closest(name, alike, 1, 0.5) or closest(name, extra, 1)


def _mismatches(
    translate: Translation, arrays: dict[str, Array], shapes: Shapes, weights: Weights
) -> Iterator[str]:
    as_stored = {translate.paired(name): name for name in translate.stored.weights}  # for `rename`
    extra, missing = (
        [n for n in weights if n not in arrays],
        [n for n in arrays if n not in weights],
    )
    for count, name in enumerate(missing):
        near = _nearest(name, arrays, extra) if count < 100 else []  # it is slow
        yield f"missing: {name}" + "".join(f" (there is {as_stored.get(n, n)})" for n in near)
    for name in filter(weights.__contains__, arrays):
        if (shape := shapes[name]) is not None and shape != weights[name].shape:
            yield f"{name}: shape {list(weights[name].shape)}, but the model has {list(shape)}"
        else:
            yield from _dtype_problem(name, arrays[name], weights[name])
    yield from (f"not in the model: {as_stored.get(name, name)}" for name in extra)
    if missing and extra:
        yield "If only the names differ, pass rename={the start of a stored name: the model's}"
    for path, _, last in (name.rpartition(".") for name in missing):
        if joined(path, {"kernel": "weight", "weight": "kernel"}.get(last, last)) in weights:
            was, here = translate.stored_types.get(path), translate.types.get(path)
            if was and here:
                yield f"{path or 'it'} is a {was.kind}, but a {here.kind} in the model"
            elif not (was or here):
                yield (
                    "Layouts are converted by the type of each module, which a dict does not show. "
                    "Pass the module; for Linen, module.bind(variables) with inputs=(...)"
                )


def fit(
    stored: Checkpoint,
    origin: str,
    model: object,
    optimizer: object,
    rename: Rename,
    inputs: Sequence[object] | None,
) -> Any:
    """Loads `stored` into the model and the optimizer. `origin` names the source in errors."""
    slots, types = models.slots_of(model), kinds.described(models.modules_in(model, inputs))
    translate = Translation(stored, slots, types, rename)
    weights, problems = translate(stored.weights)
    arrays, weights = _completed(translate, weights)
    if other_layers := list(translate.other_layers()):
        problems = [*other_layers, _ALL_THE_SAME, *problems]
    if settings := translate.other_settings(fatal=True):
        problems += [*settings, "Give the model the stored settings until it has loaded"]
    widths, shapes = {}, dict(translate.shapes)
    for path, spec in models.waiting(model, slots).items():  # they wait until all is known to fit
        if (width := stored_width(spec, weights, path and f"{path}.")) is not None:
            widths[path], spec = width, spec.with_width(width)
        shapes |= {n: tuple(p.shape) for n, p in parts_in(spec, path) if isinstance(p, Parameter)}
    problems += _mismatches(translate, arrays, shapes, weights)
    state = None if optimizer is None or problems else optimizers.state_of(optimizer, slots)
    if state:
        moments, problems = optimizers.moments_for(state, translate, origin)
    if problems:
        lines = [f"the weights of {origin} do not fit the model:", *problems]
        raise ValueError("\n  ".join(dict.fromkeys(lines)))
    if settings := translate.other_settings(fatal=False):
        lines = [f"the model's settings differ from those of {origin}:", *settings]
        warnings.warn("\n  ".join(lines), ConversionWarning, 3)

    if widths and (host := models.host_of_model(model)):
        slots = host.slots(host.with_widths(model, widths))
    model = slots.replace(weights)
    new_state = state.restore(moments) if state else None
    return model if new_state is None else (model, new_state)
