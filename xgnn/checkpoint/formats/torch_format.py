"""The files of `torch.save`. Reading them needs no torch; writing them does."""

import dataclasses
import json
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import optree

from xgnn.checkpoint import torch_state
from xgnn.checkpoint.contents import Checkpoint, Moments, Refusal, untied
from xgnn.checkpoint.formats.flat import TIED_PREFIX, flattened, unflattened
from xgnn.checkpoint.formats.torch_pickle import Entries, Opaque, TorchFile, is_lazy, is_tensor
from xgnn.checkpoint.layouts import in_torch_layout
from xgnn.files.pickled_numpy import PickledArray
from xgnn.spec.arrays import as_tensor

_MODELS = ("state_dict", "model_state_dict", "model", "model_state", "net", "module", "weights")
_BY_NAME = "optimizer_state_by_name"  # not for `load_state_dict`, which goes by position


def _holds_weights(value: object) -> bool:
    if not isinstance(value, dict) or not value or _is_optimizer(value):
        return False
    return all(isinstance(k, str) for k in value) and any(map(is_tensor, value.values()))


def _is_optimizer(value: object) -> bool:
    return isinstance(value, dict) and {"state", "param_groups"} <= value.keys()


def _name_of(value: object) -> str:
    return value.name if isinstance(value, Opaque) else type(value).__name__


def _refuse_module(path: Path, value: object, key: str | None) -> None:
    state = value.attributes if isinstance(value, Opaque) else None
    if isinstance(state, dict) and "_modules" in state:
        where = "" if key is None else f"[{key!r}]"
        raise Refusal(
            "it is a whole pickled module, and loading that would run code. If you trust it, save "
            f"its weights where its class is defined:\n  torch.save(torch.load({str(path)!r}, "
            f"map_location='cpu', weights_only=False){where}.state_dict(), 'weights.pt')"
        )


def _state_dict(path: Path, root: object) -> tuple[dict[str, Any], list[str]]:
    """The weights, and the paths of the other entries."""
    _refuse_module(path, root, None)
    if not isinstance(root, dict) or (isinstance(root, Opaque) and not root):
        raise Refusal(f"it holds a {_name_of(root)}; expected a state dict, or a dict that has one")
    for key in _MODELS:
        _refuse_module(path, root.get(key), key)
        if isinstance(root.get(key), dict) and root[key]:
            entries, inner = _state_dict(path, root[key])
            return entries, [*(str(k) for k in root if k != key), *(f"{key}.{k}" for k in inner)]
    found = [key for key, value in root.items() if _holds_weights(value)]
    others = [str(key) for key in root if key not in found]
    if len(found) == 1:
        return root[found[0]], others
    if found:  # `rename` chooses among them
        return {f"{key}.{name}": x for key in found for name, x in root[key].items()}, others
    for key, value in root.items():
        _refuse_module(path, value, key)
    return root, []


def _optimizers(entry: object) -> list[Any]:
    return list(filter(_is_optimizer, entry if isinstance(entry, list) else [entry]))


def _names_in_order(groups: list[dict[str, list[str]]], parameters: list[str]) -> list[list[str]]:
    """The parameters' names in each group. Unnamed ones are in `model.parameters()`'s order."""
    if all("param_names" in group for group in groups):
        return [group["param_names"] for group in groups]
    if len(groups) != 1 or len(groups[0]["params"]) != len(parameters):
        raise ValueError(
            f"the optimizer's state has {sum(len(group['params']) for group in groups)} parameters "
            f"in {len(groups)} groups, without their names, and the model has {len(parameters)}. "
            "Load both in torch, and save them with xgnn.checkpoint.save(model, path, optimizer)"
        )
    return [parameters]


def read(path: Path) -> Checkpoint:
    file = TorchFile(path)
    entries, others = _state_dict(path, file.root)
    lazy = [str(name) for name, value in entries.items() if is_lazy(value)]
    for name, value in entries.items():
        if not is_tensor(value) and not is_lazy(value):
            raise Refusal(
                f"its entry {name!r} comes from {_name_of(value)}; expected a dense tensor"
            )
    weights = {str(name): file.array(x) for name, x in entries.items() if is_tensor(x)}
    notes = entries.attributes if isinstance(entries, Entries) else None
    notes = json.loads(notes.get("_xgnn", "{}")) if isinstance(notes, dict) else {}
    checkpoint = unflattened(weights, notes)
    checkpoint.unshaped += lazy
    states = [state for entry in file.root.values() for state in _optimizers(entry)]
    checkpoint.host, own = "torch", checkpoint.optimizer
    taken = [str(key) for key, value in file.root.items() if _optimizers(value)]
    checkpoint.ignored = [key for key in others if key not in taken]

    def loaded(value: Any) -> Any:
        value = dict(value) if type(value) is Entries else value  # optree knows no subclass
        if type(value) in (list, tuple, dict):
            return optree.tree_map(loaded, value)
        if isinstance(value, PickledArray) and value.holds():
            return value.array()
        return file.array(value) if is_tensor(value) else value

    def moments(is_buffer: Callable[[str], bool]) -> Moments:
        if len(states) > 1:
            raise ValueError(f"there are {len(states)} optimizers; load them with torch")
        groups, state = loaded([states[0]["param_groups"], states[0]["state"]])
        trained = {*lazy, *(name for name in untied(weights) if not is_buffer(name))}
        names = _names_in_order(groups, [name for name in entries if name in trained])
        found = torch_state.moments_in(state, groups, names, weights)
        if not isinstance(own, Moments):
            return found
        if own.groups is None:  # torch's layout has no place for all of optax's state
            return dataclasses.replace(own, slots=found.slots)
        return dataclasses.replace(found, algorithm=own.algorithm)  # it may have been edited

    checkpoint.optimizer = moments if states else None
    checkpoint.numbers_its_parameters = any(
        "param_names" not in group for state in states for group in state["param_groups"]
    )
    return checkpoint


def write(checkpoint: Checkpoint, path: Path) -> None:
    import torch
    from torch.utils.serialization import config

    checkpoint = in_torch_layout(checkpoint)
    tensors = {id(array): as_tensor(array) for array in untied(checkpoint.weights).values()}
    state = OrderedDict((name, tensors[id(array)]) for name, array in checkpoint.weights.items())
    # An attribute, as torch's own `_metadata` is, so that `load_state_dict` finds no extra key.
    metadata = {k: v for k, v in flattened(checkpoint)[1].items() if TIED_PREFIX not in k}
    state._xgnn = json.dumps(metadata)  # type: ignore[attr-defined]
    root: object = state
    if (moments := checkpoint.moments()) is not None:
        key = _BY_NAME if moments.groups is None else "optimizer_state_dict"
        root = {"model_state_dict": state, key: torch_state.state_dict(moments)}
    with path.open("wb") as file, config.patch("save.compute_crc32", True):  # type: ignore[attr-defined]
        torch.save(root, file)
