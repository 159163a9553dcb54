"""Nested dicts of arrays, as Flax's formats hold them."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.checkpoint import optax_state
from xgnn.checkpoint.contents import (
    OPTIMIZER_PREFIX,
    TIED_PREFIX,
    Checkpoint,
    Refusal,
    flattened,
    unflattened,
    untied,
    version_of,
)
from xgnn.checkpoint.formats import checksums
from xgnn.spec.slots import COLLECTIONS

Path = tuple[str, ...]
_OPTIMIZER = "xgnn_optimizer"
_OPTIMIZERS = ("opt_state", "optimizer", "optimizer_state")
_HOLDERS = ("model", "state", "train_state", "variables", "target", "model_state")


def as_bytes(metadata: Mapping[str, str]) -> NDArray[np.uint8]:
    """An array, so that the tree around it can still go through `jax.jit`."""
    return np.frombuffer(json.dumps(metadata).encode(), np.uint8)


def leaves(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Without NNX's boxes and random streams, and without what is None."""
    if isinstance(tree, list | tuple):
        tree = dict(enumerate(tree))
    if not isinstance(tree, Mapping):
        if tree is not None:
            yield path, tree
    elif tree.keys() != {"key", "count"}:
        for key, value in tree.items():
            is_box = len(tree) == 1 and key in ("value", "raw_value") and hasattr(value, "shape")
            yield from leaves(value, path if is_box and path else (*path, str(key)))


def nested(flat: Mapping[Path, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for (*outer, last), value in flat.items():
        level = tree
        for key in outer:
            level = level.setdefault(key, {})
        level[last] = value
    return tree


def own_tree(checkpoint: Checkpoint) -> tuple[dict[str, Any], dict[str, str]]:
    """Linen's variables, or for an NNX model its pure dict; and the metadata."""
    (arrays, metadata), flat = flattened(checkpoint), {}
    arrays = untied(arrays)
    for name, array in arrays.items():
        if name.startswith(OPTIMIZER_PREFIX):
            flat[_OPTIMIZER, *name.removeprefix(OPTIMIZER_PREFIX).split(".")] = array
        elif checkpoint.host == "flax":
            flat[*name.split("."),] = array
        else:
            flat[COLLECTIONS[checkpoint.is_buffer(name)], *name.split(".")] = array
    return nested(flat), checksums.added(arrays, metadata)


def from_own_tree(tree: Mapping[str, Any], metadata: Mapping[str, str]) -> Checkpoint:
    def plain(tree: Any, prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in tree.items():
            if isinstance(value, Mapping):
                yield from plain(value, f"{prefix}{key}.")
            else:
                yield f"{prefix}{key}", np.asarray(value)

    tree = dict(tree)
    arrays = dict(plain(tree.pop(_OPTIMIZER, {}), OPTIMIZER_PREFIX))
    for collection in [tree] if metadata.get("xgnn.host") == '"flax"' else tree.values():
        arrays |= plain(collection, "")
    version_of(metadata)
    checksums.check(arrays, metadata)
    ties = {k.removeprefix(TIED_PREFIX): v for k, v in metadata.items() if TIED_PREFIX in k}
    return unflattened(arrays | {name: arrays[first] for name, first in ties.items()}, metadata)


def _is_note(value: Any) -> bool:
    """Whether it is such a thing as a step count or a configuration, and holds no weights."""
    return all(np.ndim(leaf) == 0 for _, leaf in leaves(value))


def foreign(tree: Mapping[str, Any]) -> Checkpoint:
    """Linen's variables or params, NNX's state, or a training state that holds one of those."""
    tree, state, ignored = dict(tree), None, []
    while True:
        optimizer = next((key for key in _OPTIMIZERS if key in tree), None)
        state = state if optimizer is None else tree.pop(optimizer)
        held = [key for key in tree if not _is_note(tree[key])]
        is_holder = len(held) == 1 and held[0] in _HOLDERS and isinstance(tree[held[0]], Mapping)
        if not is_holder or not (optimizer or len(tree) > 1 or "params" in tree[held[0]]):
            break
        ignored += [key for key in tree if key not in held]
        tree = dict(tree[held[0]])

    flat, buffers = dict(leaves(tree)), None
    if isinstance(tree.get("params"), Mapping):
        is_variables = "step" not in tree and state is None
        kept = [
            key for key in tree if key in COLLECTIONS or (is_variables and not _is_note(tree[key]))
        ]
        ignored += [key for key in tree if key not in kept]
        flat, buffers = {}, []
        for path, value in leaves({key: tree[key] for key in kept}):
            collection = None
            while path[0] in COLLECTIONS and len(path) > 1:
                collection, path = path[0], path[1:]
            flat[path] = value
            buffers += [".".join(path)] * (collection != "params")
    weights = {".".join(path): np.asarray(value) for path, value in flat.items()}
    for name, array in weights.items():
        if array.dtype.kind in "OSU":
            raise Refusal(f"its entry {name!r} is not an array of numbers")
    if not weights:
        raise Refusal("it holds no arrays")
    checkpoint = Checkpoint(weights, buffers=buffers, ignored=ignored)
    if state is not None:
        checkpoint.optimizer = lambda _: optax_state.moments_in(leaves(state), weights)
    return checkpoint
