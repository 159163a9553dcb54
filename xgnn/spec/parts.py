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
    """The source of an initialiser's arrays, which each host backs with its own random numbers."""

    def uniform(self, shape: tuple[int, ...]) -> Array:
        """Draws floats uniformly from 0 up to 1."""

    def normal(self, shape: tuple[int, ...]) -> Array:
        """Draws floats from a normal distribution with mean 0 and variance 1."""

    def full(self, shape: tuple[int, ...], value: float) -> Array:
        """Returns floats that all equal `value`."""


class Initialiser(Protocol):
    """What a `Parameter` draws its first value from."""

    def sample(self, host: Sampler, shape: tuple[int, ...]) -> Array:
        """Returns a first value of this shape, made from the arrays of `host`."""


@dataclass(frozen=True)
class Constant:
    """An initialiser that gives every element the same value.

    Args:
        value: The value of every element.
    """

    value: float = 0.0

    def sample(self, host: Sampler, shape: tuple[int, ...]) -> Array:
        """Returns an array of this shape that is filled with `value`."""
        return host.full(shape, self.value)


@dataclass(frozen=True)
class Uniform:
    """An initialiser that draws uniformly from `-bound` to `bound`.

    Args:
        bound: The largest absolute value.
    """

    bound: float

    def sample(self, host: Sampler, shape: tuple[int, ...]) -> Array:
        """Draws an array of this shape, with the random numbers of `host`."""
        return (2 * host.uniform(shape) - 1) * self.bound


@dataclass(frozen=True)
class Normal:
    """An initialiser that draws from a normal distribution with mean 0.

    Args:
        std: The standard deviation.
    """

    std: float = 1.0

    def sample(self, host: Sampler, shape: tuple[int, ...]) -> Array:
        """Draws an array of this shape, with the random numbers of `host`."""
        return host.normal(shape) * self.std


def glorot(fan_in: int, fan_out: int) -> Uniform:
    """Returns the uniform initialiser of Glorot and Bengio 2010.

    Its bound is `sqrt(6 / (fan_in + fan_out))`, for a matrix with those numbers of inputs and
    outputs.
    """
    return Uniform(math.sqrt(6 / max(fan_in + fan_out, 1)))


@dataclass(frozen=True)
class Parameter:
    """A part that is a trained array.

    Args:
        shape: The shape of the array. With a length of -1, the array is created only when `forward`
            calls `m.resolve_width`.
        init: The initialiser of its first value, such as [`Constant`][xgnn.spec.Constant] or
            [`glorot`][xgnn.spec.glorot].
    """

    shape: tuple[int, ...]
    init: Initialiser

    def sample(self, host: Sampler) -> Array:
        """Draws the parameter's first value, with the random numbers of `host`."""
        return self.init.sample(host, tuple(self.shape))


@dataclass(frozen=True)
class Buffer:
    """A part that is saved in checkpoints but not trained, such as a running mean.

    `m.store_buffer(name, value)` changes it. A value that the buffer's dtype would truncate is an
    error, so start at `0.0` and not at `0` to store floats.

    Args:
        shape: The shape of the array.
        value: The first value of every element. A tuple gives the values along the last axis, and a
            tuple of tuples gives rows.
        dtype: The name of a dtype. By default it follows `value`, in every host: bool, int32, or
            the float dtype of the parameters.
        constant: Whether the buffer never changes. Equinox then needs no state for it.
        init: An initialiser that draws the first value, in place of `value`. The buffer then holds
            floats, and cannot be `constant`.
        diagonal: Whether the buffer is a square matrix with `value` on its diagonal, and zeros
            elsewhere.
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
        """Returns `value` as a NumPy array that broadcasts to the buffer's shape."""
        value = np.asarray(self.value)
        return value * np.identity(self.shape[0], np.bool_) if self.diagonal else value

    def first(self, host: Sampler, filled: Callable[["Buffer"], Array]) -> Array:
        """Returns the first value for a host: a draw from `init`, or else `filled(self)`."""
        return filled(self) if self.init is None else self.init.sample(host, tuple(self.shape))


def scalar(value: float, trained: bool) -> Parameter | Buffer:
    """Declares one number, of shape `[1]`: a `Parameter` if `trained`, or a constant `Buffer`."""
    if trained:
        return Parameter((1,), Constant(value))
    return Buffer((1,), float(value), constant=True)


@dataclass(frozen=True)
class Tied:
    """A part that is another name for an earlier part, so that the two share their weights.

    Args:
        name: The name of an earlier part of the same layer, or a path into one, as in `"conv.nn"`.
    """

    name: str


@dataclass(frozen=True)
class Random:
    """A part that gives random numbers in `forward`, from the host's stream for dropout.

    Pass the live part to an operator such as [`dropout`][xgnn.ops.dropout], or call its
    `uniform(like)`. That returns float32 numbers from 0 up to 1, with the shape and the device of
    `like`.
    """


class Table(UserDict[Hashable, int]):
    """A part that is a dict, which eager calls fill and which lasts as long as the module.

    `WLConv` keeps its colours in one. Copies and pickles of the module have the entries,
    checkpoints do not, and `reset_parameters` empties the table. Linen keeps it among the
    variables, in the collection `"tables"`.
    """

    __hash__ = object.__hash__  # hosts hash what is no array

    def __repr__(self) -> str:
        return f"Table({len(self)} entries)"
