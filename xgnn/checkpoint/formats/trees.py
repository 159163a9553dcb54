"""Nested dicts of arrays, as Flax's formats hold them."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import optree
from numpy.typing import NDArray

from xgnn.checkpoint import optax_state
from xgnn.checkpoint.contents import Checkpoint, Refusal, untied
from xgnn.checkpoint.formats.flat import OPTIMIZER_PREFIX, flattened, unflattened, with_checksums
from xgnn.spec.slots import COLLECTIONS

Path = tuple[str, ...]
Tree = dict[str, Any]  # as a file has it
METADATA = ("xgnn", "metadata")
_OPTIMIZER = "xgnn_optimizer"
_BOXES = ("value", "raw_value")
_OPTIMIZERS = ("opt_state", "optimizer", "optimizer_state")
_HOLDERS = ("model", "state", "train_state", "variables", "target", "model_state")


def as_bytes(metadata: Mapping[str, str]) -> NDArray[np.uint8]:
    """The metadata as an array, so that a tree that holds it can still go through `jax.jit`."""
    return np.frombuffer(json.dumps(metadata).encode(), np.uint8)


def flat(tree: Any, is_leaf: Callable[[object], bool] | None = None) -> dict[Path, Any]:
    with optree.dict_insertion_ordered(True, namespace=__name__):
        paths, values, _ = optree.tree_flatten_with_path(tree, is_leaf, namespace=__name__)
    return {tuple(map(str, path)): value for path, value in zip(paths, values, strict=True)}


def _leaves(tree: object) -> Iterator[tuple[Path, Any]]:
    """Each path and array, without NNX's random streams and the `{"value": ...}` around arrays."""

    def is_stream(node: object) -> bool:
        return isinstance(node, dict) and node.keys() == {"key", "count"}

    def is_box(node: object) -> bool:
        inside = [*node.items()] if isinstance(node, dict) and node is not tree else []
        return len(inside) == 1 and inside[0][0] in _BOXES and hasattr(inside[0][1], "shape")

    for path, leaf in flat(tree, lambda node: is_stream(node) or is_box(node)).items():
        if not is_stream(leaf):
            yield path, next(iter(leaf.values())) if is_box(leaf) else leaf


def nested(leaves: Mapping[Path, object]) -> Tree:
    tree: Tree = {}
    for (*outer, last), value in leaves.items():
        level = tree
        for key in outer:
            level = level.setdefault(key, {})
        level[last] = value
    return tree


def own_arrays(checkpoint: Checkpoint) -> tuple[dict[Path, NDArray[Any]], dict[str, str]]:
    """The arrays by their paths in Linen's variables or NNX's pure dict, and the metadata."""
    (arrays, metadata), found = flattened(checkpoint), {}
    arrays = untied(arrays)
    for name, array in arrays.items():
        if name.startswith(OPTIMIZER_PREFIX):
            found[_OPTIMIZER, *name.removeprefix(OPTIMIZER_PREFIX).split(".")] = array
        elif checkpoint.host == "flax":
            found[*name.split("."),] = array
        else:
            found[COLLECTIONS[checkpoint.is_buffer(name)], *name.split(".")] = array
    return found, with_checksums(arrays, metadata)


def from_own_arrays(found: Mapping[Path, object], metadata: Mapping[str, str]) -> Checkpoint:
    arrays, has_collections = {}, metadata.get("xgnn.host") != '"flax"'
    for path, array in found.items():
        prefix = OPTIMIZER_PREFIX if path[0] == _OPTIMIZER else ""
        keys = path[1:] if prefix or has_collections else path
        arrays[prefix + ".".join(keys)] = np.asarray(array)
    return unflattened(arrays, metadata, is_tree=True)


def _is_note(value: object) -> bool:
    """Whether an entry holds no weights, as a step count or a configuration does."""
    return all(np.ndim(leaf) == 0 for _, leaf in _leaves(value))


def foreign(tree: Tree) -> Checkpoint:
    """Reads another library's tree: Linen's variables or params, an NNX state or a TrainState."""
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

    found, buffers = dict(_leaves(tree)), None
    if isinstance(tree.get("params"), Mapping):
        is_variables = "step" not in tree and state is None
        kept = [
            key for key in tree if key in COLLECTIONS or (is_variables and not _is_note(tree[key]))
        ]
        ignored += [key for key in tree if key not in kept]
        found, buffers = {}, []
        for path, value in _leaves({key: tree[key] for key in kept}):
            collection = None
            while path[0] in COLLECTIONS and len(path) > 1:
                collection, path = path[0], path[1:]
            found[path] = value
            buffers += [".".join(path)] * (collection != "params")
    weights = {".".join(path): np.asarray(value) for path, value in found.items()}
    for name, array in weights.items():
        if array.dtype.kind in "OSU":
            raise Refusal(f"its entry {name!r} is not an array of numbers")
    if not weights:
        raise Refusal("it holds no arrays")
    checkpoint = Checkpoint(weights, buffers=buffers, ignored=ignored)
    if state is not None:
        checkpoint.optimizer = lambda _: optax_state.moments_in(_leaves(state), weights)
    return checkpoint
