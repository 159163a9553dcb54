"""Converts the weights of native layers, such as Linear, between torch's layout and Flax's.

This is not in the hosts, because a file must convert without the library that wrote it. A layer's
recorded type chooses the conversion, and its shapes never do. See also older_pyg.py.
"""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import partial

import numpy as np

from xgnn.checkpoint import older_pyg
from xgnn.checkpoint.contents import Checkpoint, Module, Shapes, Weights, untied
from xgnn.checkpoint.names import holders, with_names
from xgnn.checkpoint.older_pyg import Held, NoPlace
from xgnn.spec.buffers import COUNTER
from xgnn.spec.slots import joined

_GATES = "rzn"  # reset, update and new, in the order in which torch and NNX stack them


def _gru_to_torch(held: Held) -> None:
    if "dense_i.kernel" in held:
        kernels = [held.pop(f"dense_{side}.kernel") for side in "ih"]
        bias = held.pop("dense_i.bias")
        last = np.zeros_like(bias[: len(bias) // 3])
    else:
        kernels = [np.hstack([held.pop(f"{s}{gate}.kernel") for gate in _GATES]) for s in "ih"]
        bias, last = np.hstack([held.pop(f"i{gate}.bias") for gate in _GATES]), held.pop("hn.bias")
    # Two biases that are added have equal gradients, and so equal moments.
    shared = (bias if held.are_moments else np.zeros_like(bias))[: 2 * len(last)]
    held["bias_ih"], held["bias_hh"] = bias, held.pop("dense_h.bias", np.hstack([shared, last]))
    held["weight_ih"], held["weight_hh"] = (kernel.T for kernel in kernels)


def _gru_from_torch(held: Held) -> None:
    """Flax has one bias for each of the first two gates, where torch adds two."""
    kernels = {side: held.pop(f"weight_{side}h").T for side in "ih"}
    zeros = np.zeros(kernels["h"].shape[1], kernels["h"].dtype)
    bias, inner, cut = held.pop("bias_ih", zeros), held.pop("bias_hh", zeros), 2 * len(zeros) // 3
    if "dense_h.bias" in held.shapes:
        held["dense_h.bias"] = inner
    elif not held.are_moments:
        bias = np.hstack([bias[:cut] + inner[:cut], bias[cut:]])
        if "dense_i.kernel" in held.shapes and inner[cut:].any():
            raise NoPlace(
                "nnx.GRUCell has no place for the last third of bias_hh. Give it one with "
                "cell.dense_h = nnx.Linear(hidden, 3 * hidden, rngs=rngs)"
            )
    if "dense_i.kernel" in held.shapes:
        held |= {f"dense_{s}.kernel": x for s, x in kernels.items()} | {"dense_i.bias": bias}
        return
    held["hn.bias"] = inner[cut:]
    for name, x in {
        "i{}.kernel": kernels["i"],
        "h{}.kernel": kernels["h"],
        "i{}.bias": bias,
    }.items():
        held |= zip(map(name.format, _GATES), np.split(x, 3, -1), strict=True)


def _gru(held: Held) -> None:
    """Converts a GRU cell among the layouts of torch, NNX and Linen, always by way of torch's."""
    marks = {"weight_ih", "dense_i.kernel", "dense_h.bias"}
    if marks & held.keys() != marks & held.shapes.keys():
        if "weight_ih" not in held:
            _gru_to_torch(held)
        if "weight_ih" not in held.shapes:
            _gru_from_torch(held)


def _renamed(held: Held, **in_torch: str) -> None:
    """Converts between Flax's names and torch's, in the direction that the target needs.

    A kernel is `[*window, in, out]` in Flax, and `[out, in, *window]` in torch.
    """
    to_flax = not in_torch.keys().isdisjoint(held.shapes)
    if in_torch.keys().isdisjoint(held) != to_flax:
        return
    for flax, torch in in_torch.items():
        (name, new), ends = (flax, torch), ([-1, -2], [0, 1])
        if to_flax:
            (name, new), ends = (torch, flax), ends[::-1]
            held.pop(COUNTER, None)
        if name in held:
            array = held.pop(name)
            held[new] = np.moveaxis(array, *ends) if flax == "kernel" and array.ndim > 1 else array


_NATIVE: dict[str, Callable[[Held], None]] = {
    **dict.fromkeys(("Linear", "Conv"), partial(_renamed, kernel="weight")),
    **dict.fromkeys(("LayerNorm", "GroupNorm", "RMSNorm"), partial(_renamed, scale="weight")),
    "BatchNorm": partial(_renamed, scale="weight", mean="running_mean", var="running_var"),
    "Embedding": partial(_renamed, embedding="weight"),
    "GRUCell": _gru,
}
CONVERSIONS = _NATIVE | older_pyg.CONVERSIONS


def _within(names: Collection[str]) -> dict[str, dict[str, str]]:
    """For each module's path, a dict from its weights' relative names to their whole names."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        for path, inner in holders(name):
            found[path][inner] = name
    return found


def converted(
    arrays: Weights, modules: Mapping[str, Module], wanted: Shapes, moments: bool
) -> tuple[Weights, list[str]]:
    """The arrays in the layouts that `wanted` shows, and a line for each that has no place."""
    arrays, problems, targets, sources = dict(arrays), [], _within(wanted), _within(arrays)
    used: set[int] = set()
    kept, results = set(wanted), dict[object, tuple[Held, Weights]]()
    for path, (kind, settings) in sorted(modules.items()):  # a module before those in it
        old = {inner: arrays[name] for inner, name in sources[path].items() if name in arrays}
        if not old or not targets[path]:
            continue
        held = Held({inner: wanted[n] for inner, n in targets[path].items()}, settings, moments)
        held |= old
        try:
            CONVERSIONS[kind](held)
        except NoPlace as error:
            problems.append(f"{path or 'the model'}: {error}")
            continue
        except (KeyError, ValueError, IndexError):  # the caller lists what is missing or misshapen
            continue
        # Tied modules get the same results. Their sources are kept, so that no id is reused.
        key = kind, *targets[path], *((inner, id(array)) for inner, array in old.items())
        held = results.setdefault(key, (held, old))[0]
        used |= {id(arrays.pop(joined(path, inner))) for inner in old.keys() - held.keys()}
        kept |= {joined(path, inner) for inner in held.keys() - old.keys()}
        arrays |= {joined(path, inner): array for inner, array in held.items()}
    # Other names of a tied weight that was converted would still hold its old layout, so drop them.
    return {name: x for name, x in arrays.items() if name in kept or id(x) not in used}, problems


def in_torch_layout(stored: Checkpoint) -> Checkpoint:
    """The checkpoint as a torch model has it, as far as its modules' types are known."""
    if stored.host == "torch":
        return stored
    native = {path: module for path, module in stored.modules.items() if module.kind in _NATIVE}
    wanted = {joined(path, name): None for path in native for name in ("weight", "weight_ih")}
    aliases = sorted(stored.aliases.items(), key=lambda pair: -pair[0].count("."))
    sequences = [path for path, module in stored.modules.items() if module.kind == "Sequential"]

    def changed(arrays: Weights, moments: bool = False) -> Weights:
        arrays = converted(arrays, native, wanted, moments)[0]
        for alias, first in aliases:  # torch has a tied weight under each of its names
            for name in [name for name in arrays if f"{name}.".startswith(f"{first}.")]:
                arrays.setdefault(alias + name[len(first) :], arrays[name])
        return arrays

    def respelled(name: str) -> str:
        for path in sorted(sequences, reverse=True):
            name = re.sub(rf"^{re.escape(joined(path, 'layers'))}[._]", path and f"{path}.", name)
        return name

    if moments := stored.moments():
        slots = {slot: untied(changed(values, True)) for slot, values in moments.slots.items()}
        moments = dataclasses.replace(moments, slots=slots)
    buffers = list(changed({n: x for n, x in stored.weights.items() if stored.is_buffer(n)}))
    stored = dataclasses.replace(stored, weights=changed(stored.weights), buffers=buffers)
    stored.host, stored.aliases, stored.optimizer = "torch", {}, moments
    return with_names(stored, respelled)
