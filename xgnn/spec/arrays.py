"""Moves a model's weights and arguments among NumPy, torch and JAX."""

import sys
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import ml_dtypes
import numpy as np
import optree

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph, map_arrays
from xgnn.core.namespace import Namespace
from xgnn.core.record import Data
from xgnn.ops.frameworks import framework_of
from xgnn.ops.sparse import native
from xgnn.spec.widths import Unshaped

if TYPE_CHECKING:
    from torch import Tensor

Tree = TypeVar("Tree")
# The dtypes that NumPy lacks cross over as integers of their width.
_EXTENDED = {"bfloat16": "int16", "float8_e4m3fn": "int8", "float8_e5m2": "int8"}


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance`, for a class of a library that may not be imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_abstract(array: object) -> bool:
    """Whether it is only a shape and a dtype, as from `eval_shape`."""
    return is_instance(array, "jax", "ShapeDtypeStruct")


def is_waiting(array: object) -> bool:
    """Whether it stands in for a parameter whose shape is not known yet."""
    is_lazy = is_instance(array, "torch.nn.parameter", "UninitializedTensorMixin")
    return is_lazy or isinstance(array, Unshaped)


def identity(array: Any) -> object:
    """Equal for tied weights. A state dict holds a new view of a torch parameter for each name."""
    if framework_of(array) == "torch" and not is_waiting(array) and array.numel():
        return array.device, array.data_ptr(), array.shape, array.stride(), array.dtype
    return id(array)


def as_numpy(array: Any) -> np.ndarray:
    if framework_of(array) != "torch":
        found = np.asarray(array)  # in native byte order, which a dtype's name takes for granted
        return found.astype(found.dtype.newbyteorder("="), copy=False)
    name = str(array.dtype).removeprefix("torch.")
    if name in _EXTENDED:
        bits = array.detach().view(getattr(sys.modules["torch"], _EXTENDED[name]))
        return np.asarray(as_numpy(bits).view(getattr(ml_dtypes, name)))
    return np.asarray(array.numpy(force=True))


def as_tensor(array: np.ndarray, old: "Tensor | None" = None) -> "Tensor":
    """A tensor that is only to be read, or to replace `old`.

    It shares even a file's read-only pages, which `to_torch` copies because its result is writable.
    """
    import torch

    if old is not None and array.dtype == np.int32 and old.dtype == torch.int64:
        array = array.astype(np.int64)  # a counter that JAX narrowed
    array, name = np.require(array, requirements=["C", "A"]), array.dtype.name
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array.view(_EXTENDED.get(name, name))).view(getattr(torch, name))


def like(old: Any, array: np.ndarray) -> Any:
    """A copy of `array` in the framework and the place of `old`."""
    array = np.array(array, order="C")
    if is_abstract(old):
        place = old.sharding
        if is_instance(getattr(place, "mesh", None), "jax.sharding", "AbstractMesh"):
            place = None if place.mesh.empty else place.spec  # the mesh in use has the devices
        return sys.modules["jax"].device_put(array, place)
    if framework_of(old) == "jax":
        return sys.modules["jax"].device_put(array, old.sharding if old.committed else None)
    return as_tensor(array, old).to(old.device) if framework_of(old) else array


def mapped(change: Callable[..., object], arguments: Tree) -> Tree:
    """Applies `change` to each leaf in the containers and in any `Data`. A `Graph` is one leaf."""

    def changed(leaf: object) -> object:
        return Data(**mapped(change, dict(vars(leaf)))) if isinstance(leaf, Data) else change(leaf)

    tree: Any = arguments
    found: Any = optree.tree_map(changed, tree, is_leaf=lambda x: isinstance(x, (Graph, Data)))
    return found  # type: ignore[no-any-return]


def adopt(xp: Namespace, arguments: Tree, place: Array | None) -> Tree:
    """Converts NumPy arrays and SciPy matrices to the framework, on the device of `place`."""
    return mapped(
        lambda x: xp.asarray(x, place) if isinstance(x, np.ndarray) else native(xp, x, place),
        arguments,
    )


def in_framework(framework: str, xp: Namespace, arguments: Tree, place: Array | None) -> Tree:
    """`adopt`, which also converts the arrays of the other framework."""

    def released(value: object) -> object:
        if framework_of(value) in (None, framework):
            return value
        return map_arrays(as_numpy, value) if isinstance(value, Graph) else as_numpy(value)

    return adopt(xp, mapped(released, arguments), place)
