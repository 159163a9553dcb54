"""Parameters, initialisers and randomness, as data that each host makes its own."""

import math
from collections import UserDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from xgnn.core.arrays import Array
from xgnn.spec.buffers import Values, dtype_for


class Sampler(Protocol):
    """A host's float arrays, from its own random numbers."""

    def uniform(self, shape: tuple[int, ...]) -> Array: ...  # on [0, 1)
    def normal(self, shape: tuple[int, ...]) -> Array: ...
    def full(self, shape: tuple[int, ...], value: float) -> Array: ...


class Initialiser(Protocol):
    """What a `Parameter` draws its first value from."""

    def sample(self, host: Sampler, shape: tuple[int, ...]) -> Array: ...


@dataclass(frozen=True)
class Constant:
    """An initialiser that gives every element one value."""

    value: float = 0.0

    def sample(self, host: Sampler, shape: tuple[int, ...]) -> Array:
        return host.full(shape, self.value)


@dataclass(frozen=True)
class Uniform:
    """An initialiser that is uniform on [-bound, bound)."""

    bound: float

    def sample(self, host: Sampler, shape: tuple[int, ...]) -> Array:
        return (2 * host.uniform(shape) - 1) * self.bound


@dataclass(frozen=True)
class Normal:
    """An initialiser that is normal, with mean 0."""

    std: float = 1.0

    def sample(self, host: Sampler, shape: tuple[int, ...]) -> Array:
        return host.normal(shape) * self.std


def glorot(fan_in: int, fan_out: int) -> Uniform:
    """The initialiser of Glorot and Bengio (2010)."""
    return Uniform(math.sqrt(6 / max(fan_in + fan_out, 1)))


@dataclass(frozen=True)
class Parameter:
    """A trained array. A length of -1 waits for `m.resolve_width`."""

    shape: tuple[int, ...]
    init: Initialiser

    def sample(self, host: Sampler) -> Array:
        return self.init.sample(host, tuple(self.shape))


@dataclass(frozen=True)
class Buffer:
    """An array that is saved but not trained. `m.store_buffer(name, value)` changes it.

    It starts full of `value`, which may be a tuple along the last axis, or a tuple of such rows.
    Unless `dtype` names one, it is bool, int32 or the parameters' float in every host, as the value
    is. A value that the dtype would truncate is refused, so start at 0.0 to store floats.

    `constant=True` promises that it is never stored to, so Equinox needs no state for it. With
    an initialiser `init`, it starts at floats that are drawn from that, and cannot be constant.
    A square `diagonal` one has `value` only on its diagonal, and zeros elsewhere.
    """

    shape: tuple[int, ...]
    value: Values
    dtype: str | None = None
    constant: bool = False
    init: Initialiser | None = None
    diagonal: bool = False

    def __post_init__(self) -> None:
        is_float = dtype_for(self.value, self.dtype) is None
        if self.init is not None and (self.constant or not is_float):
            raise ValueError(
                "a Buffer with an init needs a float value, no dtype, and not constant"
            )
        if self.diagonal and (len(self.shape) != 2 or self.shape[0] != self.shape[1]):
            raise ValueError(f"shape is {self.shape}, but a diagonal Buffer must be square")

    def numbers(self) -> np.ndarray:
        """`value`, as an array that broadcasts to the buffer's shape."""
        value = np.asarray(self.value)
        return value * np.identity(self.shape[0], np.bool_) if self.diagonal else value

    def first(self, host: Sampler, filled: Callable[["Buffer"], Array]) -> Array:
        """Its first value: a draw, or the host's array that is `filled` with `value`."""
        return filled(self) if self.init is None else self.init.sample(host, tuple(self.shape))


def scalar(value: float, trained: bool) -> Parameter | Buffer:
    """A constant that an option may turn into a parameter."""
    if trained:
        return Parameter((1,), Constant(value))
    return Buffer((1,), float(value), constant=True)


@dataclass(frozen=True)
class Tied:
    """Another name for an earlier part of the same layer, or for one inside it, as in "conv.nn"."""

    name: str


@dataclass(frozen=True)
class Random:
    """Random numbers for training, from the host's dropout stream.

    The live part has `uniform(like)`: float32 on [0, 1), with the shape and device of `like`.
    """


class Table(UserDict[Hashable, int]):
    """A dict that eager calls fill, and that lasts as long as the module. It is its own live part.

    Copies and pickles have its entries, checkpoints do not, and `reset_parameters` empties it.
    Linen keeps it among the variables, in the collection "tables".
    """

    __hash__ = object.__hash__  # hosts hash what is no array

    def __repr__(self) -> str:
        return f"Table({len(self)} entries)"
