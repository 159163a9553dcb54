"""What a checkpoint holds, whatever its format. docs/checkpoint-format.md specifies it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from xgnn.files.machine import memory_bytes

# Tied weights are one array object under several names.
Weights = dict[str, NDArray[Any]]
Shapes = Mapping[str, tuple[int, ...] | None]  # None for a weight that waits for a width

# The `algorithm` of Adam's fields that came without their transformation, so may be any rule's.
STATE_ALONE = "an optax state alone"


class Refusal(ValueError):
    """A file that cannot be read, for a cause that is known."""


class Module(NamedTuple):
    """A module's type, and its settings in torch's terms."""

    kind: str
    settings: dict[str, Any]


@dataclass
class Moments:
    """An optimizer's state, in neither library's layout.

    A slot is one kind of array that is kept for each weight, such as `exp_avg`. A weight that is
    missing from a slot has zeros there.
    """

    kind: str  # the rule: "adam", "sgd", or the name of another of optax's
    slots: dict[str, Weights]
    step: int | None  # torch's SGD counts none
    lagging: dict[str, int] = field(default_factory=dict)  # the weights that took fewer steps
    groups: list[dict[str, Any]] | None = None  # torch's, with names for "params"
    algorithm: str | None = None  # torch's class, or "optax" for a transformation that was seen
    injected: dict[str, float] = field(default_factory=dict)  # `inject_hyperparams`'s, by path

    @property
    def shows_its_rule(self) -> bool:
        """Whether `kind` is known. If not, it is a guess from slots that several rules share."""
        return self.algorithm not in (None, STATE_ALONE) or self.groups is not None


@dataclass
class Checkpoint:
    """The weights of a file or a model, with all that is known about them."""

    weights: Weights
    host: str | None = None  # the library that it was saved from
    modules: dict[str, Module] = field(default_factory=dict)  # by path, as far as they are known
    buffers: list[str] | None = None  # the weights that are not trained, if that is known
    aliases: dict[str, str] = field(default_factory=dict)  # the paths that Flax does not store
    spec: Any = None  # see configuration.py
    # Another library's state is read only on demand, given a test for the names of buffers.
    optimizer: Moments | Callable[[Callable[[str], bool]], Moments] | None = None
    version: int | None = None  # None if xgnn did not write it
    ignored: list[str] = field(default_factory=list)  # entries beside the weights, such as epoch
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
    if size > (memory := memory_bytes()):
        raise Refusal(f"it declares {size:,} bytes, and this machine has {memory:,} of memory")


def ties_of(arrays: Weights) -> dict[str, str]:
    """For each later name of a tied weight, that weight's first name."""
    first: dict[int, str] = {}
    return {n: first[id(x)] for n, x in arrays.items() if first.setdefault(id(x), n) != n}


def untied(arrays: Weights) -> Weights:
    """Each weight once, under its first name."""
    ties = ties_of(arrays)
    return {name: array for name, array in arrays.items() if name not in ties}
