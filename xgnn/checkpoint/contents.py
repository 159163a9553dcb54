"""What a checkpoint holds, whatever its format. docs/checkpoint-format.md specifies it."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Tied weights are one array object under several names.
Weights = dict[str, NDArray[Any]]

NEWEST_VERSION = 2
VERSION_KEY = "xgnn.format_version"
TIED_PREFIX = "xgnn.tied."  # followed by a name; the value is the first name of the same weight
OPTIMIZER_PREFIX = "xgnn.optimizer."  # followed by a slot, a dot, and the weight's name

COUNTER = "num_batches_tracked"  # torch's BatchNorm has it, and Flax's does not

# The `algorithm` of Adam's fields that came without their transformation, so may be any rule's.
STATE_ALONE = "an optax state alone"

# The slots of each kind of optimizer, under torch's names.
SLOTS = {"adam": ("exp_avg", "exp_avg_sq", "max_exp_avg_sq"), "sgd": ("momentum_buffer",)}


class Refusal(ValueError):
    """A file that cannot be read, for a cause that is known."""


class NoPlace(ValueError):
    """A value that the target's layer cannot hold."""


class Module(NamedTuple):
    """A module's type, and its settings in torch's terms."""

    kind: str
    settings: dict[str, Any]


@dataclass
class Moments:
    """An optimizer's state. A weight that a slot lacks has zeros there."""

    kind: str  # the rule: "adam", "sgd", or the name of another of optax's
    slots: dict[str, Weights]
    step: int | None  # torch's SGD counts none
    lagging: dict[str, int] = field(default_factory=dict)  # the weights that took fewer steps
    groups: list[dict[str, Any]] | None = None  # torch's, with names for "params"
    algorithm: str | None = None  # torch's class, or "optax" for a transformation that was seen
    injected: dict[str, float] = field(default_factory=dict)  # `inject_hyperparams`'s, by path

    @property
    def shows_its_rule(self) -> bool:
        """If not, `kind` only says whose fields the state has. Several rules keep the same."""
        return self.algorithm not in (None, STATE_ALONE) or self.groups is not None


class Needs(NamedTuple):
    """What an optimizer takes from a stored state."""

    kind: str
    shows_its_rule: bool
    slots: set[str]
    trained: list[str]  # the names of its weights


@dataclass
class Checkpoint:
    weights: Weights
    host: str | None = None  # "torch", "flax" or "linen"
    modules: dict[str, Module] = field(default_factory=dict)  # by path, as far as they are known
    buffers: list[str] | None = None  # the weights that are not trained, if that is known
    aliases: dict[str, str] = field(default_factory=dict)  # the paths that Flax does not store
    spec: Any = None  # see configuration.py
    # Another library's state is read only on demand, given a test for the names of buffers.
    optimizer: Moments | Callable[[Callable[[str], bool]], Moments] | None = None
    version: int | None = None  # None if xgnn did not write it
    ignored: list[str] = field(default_factory=list)  # the other entries of such a file
    unshaped: list[str] = field(default_factory=list)  # left out, as their lazy layers never ran
    numbers_its_parameters: bool = False  # torch's own optimizer, whose order is only assumed

    def is_buffer(self, name: str) -> bool:
        if self.buffers is not None:
            return name in self.buffers
        is_statistic = name.rpartition(".")[2] in ("running_mean", "running_var")
        return is_statistic or not is_float(self.weights[name].dtype)

    def moments(self, is_buffer: Callable[[str], bool] = lambda name: False) -> Moments | None:
        if not callable(self.optimizer):
            return self.optimizer
        return self.optimizer(lambda name: self.is_buffer(name) or is_buffer(name))


def is_float(dtype: object) -> bool:
    return "float" in str(dtype)


def check_fits_in_memory(size: int) -> None:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if size > memory:
        raise Refusal(f"it declares {size:,} bytes, and this machine has {memory:,} of memory")


def ties_of(arrays: Weights) -> dict[str, str]:
    first: dict[int, str] = {}
    return {n: first[id(x)] for n, x in arrays.items() if first.setdefault(id(x), n) != n}


def untied(arrays: Weights) -> Weights:
    """Each weight once, under its first name."""
    ties = ties_of(arrays)
    return {name: array for name, array in arrays.items() if name not in ties}


def in_native_order(array: NDArray[np.generic]) -> NDArray[Any]:
    """A dtype's name, which is all that torch and msgpack are told, leaves out the byte order."""
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def flattened(checkpoint: Checkpoint) -> tuple[Weights, dict[str, str]]:
    """All the arrays, and the rest as text. The version is the oldest that reads it rightly."""
    arrays, moments = dict(checkpoint.weights), checkpoint.moments()
    described = {
        "host": checkpoint.host,
        "modules": checkpoint.modules,
        "buffers": checkpoint.buffers,
        "aliases": checkpoint.aliases,
        "spec": checkpoint.spec,
        "unshaped": checkpoint.unshaped or None,
    }
    if moments is not None:
        for slot, values in moments.slots.items():
            arrays |= {f"{OPTIMIZER_PREFIX}{slot}.{name}": x for name, x in values.items()}
        fields = {k: v for k, v in vars(moments).items() if k != "slots"}
        # A key of its own, since xgnn 0.1 ignores a key that it does not know, but not a field.
        described |= {"injected": fields.pop("injected"), "optimizer": fields}
    encoder = json.JSONEncoder(default=lambda scalar: scalar.item())  # a setting may be NumPy's
    metadata = {f"xgnn.{k}": encoder.encode(v) for k, v in described.items() if v not in (None, {})}
    metadata |= {TIED_PREFIX + name: first for name, first in ties_of(arrays).items()}
    return arrays, {VERSION_KEY: "1" if moments is None else str(NEWEST_VERSION)} | metadata


def version_of(metadata: Mapping[str, str]) -> int | None:
    version = metadata.get(VERSION_KEY)
    if version not in (None, *map(str, range(1, NEWEST_VERSION + 1))):
        raise Refusal(
            f"it has checkpoint format version {version!r}, and this xgnn reads versions up to "
            f"{NEWEST_VERSION}; upgrade xgnn"
        )
    return None if version is None else int(version)


def unflattened(arrays: Weights, metadata: Mapping[str, str]) -> Checkpoint:
    def entry(key: str, kind: type, default: object = None) -> Any:
        value = json.loads(metadata.get(f"xgnn.{key}", "null"))
        if value is not None and not isinstance(value, kind):
            raise Refusal(f"its xgnn.{key} is damaged")
        return default if value is None else value

    version, arrays = version_of(metadata), dict(arrays)
    for key, first in metadata.items():
        name = key.removeprefix(TIED_PREFIX)
        # In safetensors both names are stored, so one that is gone was removed on purpose.
        if name != key and first in arrays and name in arrays:
            arrays[name] = arrays[first]
    moments = None
    if (described := entry("optimizer", dict)) is not None:
        moments = Moments(slots={}, injected=entry("injected", dict, {}), **described)
        for key in [key for key in arrays if key.startswith(OPTIMIZER_PREFIX)]:
            slot, _, name = key.removeprefix(OPTIMIZER_PREFIX).partition(".")
            moments.slots.setdefault(slot, {})[name] = arrays.pop(key)
    return Checkpoint(
        arrays,
        entry("host", str),
        {path: Module(str(m[0]), dict(m[1])) for path, m in entry("modules", dict, {}).items()},
        entry("buffers", list),
        entry("aliases", dict, {}),
        entry("spec", dict),
        moments,
        version,
        unshaped=entry("unshaped", list, []),
    )
