"""What a generated module holds beside arrays and layers, and edits of such trees."""

from collections.abc import Callable
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from xgnn.spec import Buffer
from xgnn.spec.buffers import dtype_for
from xgnn.spec.jax_host import first_value
from xgnn.spec.widths import Unshaped

Tree = TypeVar("Tree")
Node = TypeVar("Node")


class FixedArray(eqx.Module):
    """A constant `Buffer`, as Python numbers.

    Equinox's filters keep those from gradients and from weight decay, and it still serialises them.
    """

    values: tuple[float, ...]
    shape: tuple[int, ...] = eqx.field(static=True)
    dtype: str | None = eqx.field(static=True)  # None for the parameters' float

    def __init__(self, buffer: Buffer) -> None:
        first = first_value(buffer)
        self.values, self.shape = tuple(first.ravel().tolist()), first.shape
        self.dtype = dtype_for(buffer.value, buffer.dtype) and first.dtype.name

    def array(self, floats: jax.typing.DTypeLike | None = None) -> jax.Array:
        if not (self.dtype or floats) and len(self.values) == 1:
            return jnp.full(self.shape, self.values[0])  # weakly typed, so it widens no features
        return jnp.asarray(self.values, self.dtype or floats or "float32").reshape(self.shape)

    def holding(self, array: jax.Array | np.ndarray) -> "FixedArray":
        """A copy with these values."""
        return changed(self, values=tuple(array.ravel().tolist()))


class FixedMatrix(FixedArray):
    """A constant diagonal `Buffer`. Each number is a leaf of the tree, so zeros are left out."""

    places: tuple[int, ...] = eqx.field(static=True)

    def __init__(self, buffer: Buffer) -> None:
        super().__init__(buffer)
        self.values, self.places = _nonzero(first_value(buffer))

    def array(self, floats: jax.typing.DTypeLike | None = None) -> jax.Array:
        zeros = jnp.zeros(self.shape, self.dtype or floats or "float32")
        values = jnp.asarray(self.values, zeros.dtype)
        return zeros.ravel().at[np.array(self.places, int)].set(values).reshape(self.shape)

    def holding(self, array: jax.Array | np.ndarray) -> FixedArray:
        values, places = _nonzero(np.asarray(array))
        return changed(self, values=values, places=places)


def _nonzero(array: np.ndarray) -> tuple[tuple[float, ...], tuple[int, ...]]:
    places = np.flatnonzero(array)
    return tuple(array.ravel()[places].tolist()), tuple(places.tolist())


def fixed(buffer: Buffer) -> FixedArray:
    return FixedMatrix(buffer) if buffer.diagonal else FixedArray(buffer)


class UnknownWidth(Unshaped):
    """Stands in for a parameter until `with_widths` or a checkpoint gives its shape."""

    remedy = "use model = xgnn.equinox.with_widths(model, *inputs, key=key)"

    def __repr__(self) -> str:
        return "UnknownWidth()"


def changed(module: Tree, /, **fields: object) -> Tree:
    """A copy of the module with other values in some fields, which may be static."""
    copied = object.__new__(type(module))
    vars(copied).update(vars(module), **fields)
    return copied


def each(kind: type[Node], change: Callable[[Node], object], tree: Tree) -> Tree:
    """The tree with each outermost node of a type changed."""
    found: Tree = jax.tree.map(
        lambda x: change(x) if isinstance(x, kind) else x,
        tree,
        is_leaf=lambda x: isinstance(x, kind),
    )
    return found


def nodes(kind: type[Node], tree: object) -> list[Node]:
    """The outermost nodes of a type."""
    return [x for x in jax.tree.leaves(tree, lambda x: isinstance(x, kind)) if isinstance(x, kind)]


def first_state(model: object) -> eqx.nn.State | None:
    """The state that a model holds itself, unless `make_with_state` has taken it out."""
    indices: list[eqx.nn.StateIndex[Any]] = nodes(eqx.nn.StateIndex, model)
    is_whole = not any(
        isinstance(index.init, eqx.Module) and not jax.tree.leaves(index.init) for index in indices
    )
    return eqx.nn.State(model) if is_whole else None
