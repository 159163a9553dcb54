"""Puts a batch's fields in the framework that was asked for, and loses no value on the way."""

import copy
import functools
import sys
from collections.abc import Collection, Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph, map_arrays
from xgnn.core.record import Data, is_numeric
from xgnn.data.fields.values import (
    as_numpy,
    as_scipy,
    check_detached,
    dense,
    is_array,
    is_sparse,
    is_tensor,
    map_dicts,
)
from xgnn.ops.frameworks import jax_namespace, to_jax, to_torch

FRAMEWORKS = ("numpy", "torch", "jax")


class OnHost:
    """A field of a JAX batch that JAX cannot hold, such as text. It reads like its list or array.

    To JAX it is a pytree with no leaves, so a jitted step takes the batch and does not compile
    again. A batch that JAX rebuilds has an empty one, which says so when it is read.
    """

    def __init__(self, name: str, value: object = None) -> None:
        self._name, self._value = name, value

    @property
    def value(self) -> Any:
        if self._value is None:
            raise TypeError(
                f"{self._name} is no JAX array, and does not pass through jit, device_put or "
                "tree.map; read it from the batch that the loader gave"
            )
        return self._value

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, place: int | slice | NDArray[np.generic]) -> Any:
        return self.value[place]

    def __iter__(self) -> Iterator[Any]:
        yield from self.value

    def __eq__(self, other: object) -> Any:
        return self.value == other

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.value, dtype, copy=copy)

    def tolist(self) -> list[Any]:
        return list(self.value.tolist() if isinstance(self.value, np.ndarray) else self.value)

    def __repr__(self) -> str:
        return f"OnHost({self._name})"


@functools.cache
def _register_on_host() -> None:
    sys.modules["jax"].tree_util.register_pytree_node(
        OnHost, lambda field: ((), field._name), lambda name, _: OnHost(name)
    )


def _has_64_bits() -> bool:
    return bool(sys.modules["jax"].dtypes.canonicalize_dtype(np.int64) == np.int64)


def _in_jax(name: str, value: object, is_wide: bool) -> object:
    xp = jax_namespace()
    if isinstance(value, np.generic):
        value = np.asarray(value)
    # A file's ids are names, which may pass JAX's 32 bits.
    if not is_array(value) or name.startswith("node_ids") or (is_wide and not _has_64_bits()):
        _register_on_host()
        return value if isinstance(value, int | float) else OnHost(name, value)
    if is_tensor(array := dense(name, value)):
        return to_jax(array.cpu())
    if (
        array.dtype.kind in "fc"
        and sys.modules["jax"].dtypes.canonicalize_dtype(array.dtype) != array.dtype
    ):
        return array  # NumPy keeps the digits for whoever reads them, and jit takes it as well
    try:
        return xp.asarray(array)
    except IndexError as error:
        raise ValueError(
            f"{name} does not fit JAX: {error}; set jax_enable_x64, or leave it out with "
            f"kinds={{{name!r}: None}}"
        ) from None


def _delivered(name: str, framework: str, is_wide: bool, value: object) -> object:
    if isinstance(value, Graph):
        return map_arrays(lambda x: cast(Array, _delivered(name, framework, False, x)), value)
    if framework == "torch":
        return to_torch(value) if isinstance(value, np.ndarray) and is_numeric(value) else value
    check_detached(name, value, "pass framework='torch', or ")
    if framework == "jax":
        return _in_jax(name, value, is_wide)
    if not is_tensor(value):
        return value
    return as_scipy(name, value) if is_sparse(value) else as_numpy(value)


def in_framework(data: Data, framework: str, wide: Collection[str] = ()) -> Data:
    """A copy of the graph with arrays of `framework`.

    The `wide` fields exceed 32 bits in some batch, so for JAX without x64 they stay on the host in
    every batch.
    """
    if "jax" in sys.modules:
        jax_namespace()  # makes `Data` a pytree there, whatever its arrays
    result = copy.copy(data)
    for name, value in data:
        vars(result)[name] = map_dicts(
            functools.partial(_delivered, name, framework, name in wide), value
        )
    return result
