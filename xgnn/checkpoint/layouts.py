"""The layouts that a checkpoint may hold a native layer in: torch's and Flax's.

A file is converted without the library that wrote it, so they are no host's business. A host shows
its layers in one of them. See also older_pyg.py.

Each function takes one module's arrays by their inner names. A shape never decides a type.
"""

import dataclasses
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from xgnn.checkpoint import older_pyg
from xgnn.checkpoint.contents import COUNTER, Checkpoint, Module, NoPlace, Weights, untied
from xgnn.checkpoint.names import owner_of
from xgnn.spec.slots import joined


class ConversionWarning(UserWarning):
    """The weights fit, but the model was given other settings than they were saved with."""


_NORM = {"scale": "weight"}
_FLAX_TO_TORCH = {
    "Linear": {"kernel": "weight"},
    "Conv": {"kernel": "weight"},
    "Embedding": {"embedding": "weight"},
    "LayerNorm": _NORM,
    "GroupNorm": _NORM,
    "RMSNorm": _NORM,
    "BatchNorm": _NORM | {"mean": "running_mean", "var": "running_var"},
}
_GATES = "rzn"  # reset, update and new, in the order in which torch and NNX stack them


def _dialect(kind: str, names: Collection[str]) -> str:
    if kind == "GRUCell":
        return "torch" if "weight_ih" in names else "nnx" if "dense_i.kernel" in names else "linen"
    return "flax" if any(name in _FLAX_TO_TORCH[kind] for name in names) else "torch"


def _gru_to_torch(old: Weights, moments: bool) -> Weights:
    if _dialect("GRUCell", old) == "nnx":
        kernels = [old.pop(f"dense_{side}.kernel") for side in "ih"]
        bias, inner = old.pop("dense_i.bias"), old.pop("dense_h.bias", None)
        last = np.zeros_like(bias[: len(bias) // 3])
    else:
        kernels = [np.hstack([old.pop(f"{s}{gate}.kernel") for gate in _GATES]) for s in "ih"]
        bias, inner = np.hstack([old.pop(f"i{gate}.bias") for gate in _GATES]), None
        last = old.pop("hn.bias")
    if inner is None:  # two biases that are added have equal gradients, and so equal moments
        shared = bias[: 2 * len(last)]
        inner = np.hstack([shared if moments else np.zeros_like(shared), last])
    new = {"weight_ih": kernels[0].T, "weight_hh": kernels[1].T, "bias_ih": bias, "bias_hh": inner}
    return old | new


def _gru_from_torch(old: Weights, wanted: Collection[str], moments: bool) -> Weights:
    """Flax has one bias for each of the first two gates, where torch adds two."""
    kernels = {side: old.pop(f"weight_{side}h").T for side in "ih"}
    zeros = np.zeros(kernels["h"].shape[1], kernels["h"].dtype)
    bias, inner = old.pop("bias_ih", zeros), old.pop("bias_hh", zeros)
    if "dense_h.bias" in wanted:
        old["dense_h.bias"] = inner
    else:
        cut = 2 * len(bias) // 3
        bias = bias if moments else np.hstack([bias[:cut] + inner[:cut], bias[cut:]])
        if _dialect("GRUCell", wanted) == "linen":
            for side, kernel in kernels.items():
                gates = zip(_GATES, np.split(kernel, 3, 1), strict=True)
                old |= {f"{side}{gate}.kernel": part for gate, part in gates}
            gates = zip(_GATES, np.split(bias, 3), strict=True)
            return old | {f"i{gate}.bias": part for gate, part in gates} | {"hn.bias": inner[cut:]}
        if inner[cut:].any() and not moments:
            raise NoPlace(
                "nnx.GRUCell has no place for the last third of bias_hh. Give it one with "
                "cell.dense_h = nnx.Linear(hidden, 3 * hidden, rngs=rngs)"
            )
    return old | {f"dense_{s}.kernel": x for s, x in kernels.items()} | {"dense_i.bias": bias}


def _native(kind: str, old: Weights, wanted: Collection[str], moments: bool) -> Weights:
    """A kernel is [*window, in, out] in Flax, and [out, in, *window] in torch."""
    source, target = _dialect(kind, old), _dialect(kind, wanted)
    if source == target and (
        source != "nnx" or ("dense_h.bias" in old) == ("dense_h.bias" in wanted)
    ):
        return old
    if kind == "GRUCell":
        old = old if source == "torch" else _gru_to_torch(old, moments)
        return old if target == "torch" else _gru_from_torch(old, wanted, moments)
    for flax, torch in _FLAX_TO_TORCH[kind].items():
        name, new = (flax, torch) if target == "torch" else (torch, flax)
        if name in old:
            array = old.pop(name)
            if flax == "kernel" and array.ndim >= 2:
                ends = ([-1, -2], [0, 1]) if target == "torch" else ([0, 1], [-1, -2])
                array = np.moveaxis(array, *ends)
            old[new] = array
    if target == "flax":
        old.pop(COUNTER, None)
    return old


def _is_native(kind: str) -> bool:
    return kind in _FLAX_TO_TORCH or kind == "GRUCell"


def has_layouts(kind: str) -> bool:
    return _is_native(kind) or kind in older_pyg.CONVERSIONS


def _within(names: Collection[str], paths: Collection[str]) -> dict[str, list[str]]:
    """For each path, the inner names of the weights below it."""
    found: dict[str, list[str]] = {path: [] for path in paths}
    for name in names:
        for cut in [-1, *(match.start() for match in re.finditer(r"\.", name))]:
            if (path := name[: max(cut, 0)]) in found:
                found[path].append(name[cut + 1 :])
    return found


def converted(
    arrays: Weights,
    modules: Mapping[str, Module],
    wanted: Mapping[str, tuple[int, ...] | None],
    moments: bool,
) -> tuple[Weights, list[str]]:
    """The arrays in the layouts of the `wanted` names and shapes, and what has no place there."""
    arrays, problems = dict(arrays), []
    used: set[int] = set()
    made: set[str] = set()
    targets, sources = _within(wanted, modules), _within(arrays, modules)
    results: dict[Any, Any] = {}
    for path, (kind, settings) in modules.items():
        old = {n: arrays[joined(path, n)] for n in sources[path] if joined(path, n) in arrays}
        shapes = {name: wanted[joined(path, name)] for name in targets[path]}
        if not old or not shapes or (_is_native(kind) and old.keys() == shapes.keys()):
            continue
        # Tied modules get the same results. Their sources are kept, so that no id is reused.
        key = kind, *targets[path], *((name, id(array)) for name, array in old.items())
        try:
            if key not in results and _is_native(kind):
                results[key] = _native(kind, dict(old), shapes, moments), old
            elif key not in results:
                target = older_pyg.Target(shapes, settings, moments)
                results[key] = older_pyg.CONVERSIONS[kind](dict(old), target), old
        except NoPlace as error:
            problems.append(f"{path or 'the model'}: {error}")
            continue
        except (KeyError, ValueError, IndexError):  # the caller lists what is missing or misshapen
            continue
        if results[key][0].keys() == old.keys() and all(results[key][0][n] is old[n] for n in old):
            continue
        for name, array in old.items():
            del arrays[joined(path, name)]
            used |= {id(array)} if name not in results[key][0] else set()
        new = {joined(path, name): array for name, array in results[key][0].items()}
        arrays |= new
        made |= new.keys()
    # What is left of a tie to a converted weight goes.
    return {
        n: x for n, x in arrays.items() if n in wanted or n in made or id(x) not in used
    }, problems


def with_aliases(arrays: Weights, aliases: Mapping[str, str]) -> Weights:
    """With each tied weight under all of its names, as torch has it."""
    arrays = dict(arrays)
    for alias, first in sorted(aliases.items(), key=lambda pair: -pair[0].count(".")):
        for name, array in list(arrays.items()):
            if name == first or name.startswith(f"{first}."):
                arrays.setdefault(alias + name[len(first) :], array)
    return arrays


def in_torch_layout(checkpoint: Checkpoint) -> Checkpoint:
    """The checkpoint as a torch model has it, as far as its modules' types are known."""
    if checkpoint.host == "torch":
        return checkpoint
    modules: dict[str, Module] = checkpoint.modules
    cells = {path for path, module in modules.items() if module.kind == "GRUCell"}
    native = {
        path: module
        for path, module in modules.items()
        if _is_native(module.kind) and not (path and owner_of(path) in cells)
    }
    wanted = dict.fromkeys(joined(p, "weight_ih" if p in cells else "weight") for p in native)
    sequences = sorted((p for p, m in modules.items() if m.kind == "Sequential"), reverse=True)

    def respelled(name: str) -> str:
        for path in sequences:
            name = re.sub(rf"^{re.escape(joined(path, 'layers'))}[._]", path and f"{path}.", name)
        return name

    def changed(arrays: Weights, moments: bool) -> Weights:
        found = with_aliases(converted(arrays, native, wanted, moments)[0], checkpoint.aliases)
        return {respelled(name): array for name, array in found.items()}

    moments, weights = checkpoint.moments(), changed(checkpoint.weights, False)
    if moments is not None:
        slots = {slot: changed(values, True) for slot, values in moments.slots.items()}
        moments = dataclasses.replace(moments, slots={s: untied(v) for s, v in slots.items()})
    buffers = {name: x for name, x in checkpoint.weights.items() if checkpoint.is_buffer(name)}
    return dataclasses.replace(
        checkpoint,
        weights=weights,
        host="torch",
        modules={respelled(path): module for path, module in modules.items()},
        buffers=list(changed(buffers, False)),
        aliases={},
        unshaped=list(map(respelled, checkpoint.unshaped)),
        optimizer=moments,
    )
