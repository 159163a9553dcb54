"""Shows Equinox's layers in the layouts that checkpoints hold, and takes them back.

Most have torch's already. For each of the others, `_shown` gives its arrays by their stored names,
and `_taken` gives the layer with such arrays in it.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from xgnn.equinox.trees import FixedArray, changed
from xgnn.spec.arrays import is_abstract
from xgnn.spec.buffers import COUNTER

# Linen's GRUCell has the same parameters, with each gate's under a name of its own.
_GRU = {
    "weight_ih": ("ir.kernel", "iz.kernel", "in.kernel"),
    "weight_hh": ("hr.kernel", "hz.kernel", "hn.kernel"),
    "bias": ("ir.bias", "iz.bias", "in.bias"),
    "bias_n": ("hn.bias",),
}
_STATISTICS = ("running_mean", "running_var", COUNTER)
_INDICES = ("ema_first_time_index", "ema_state_index", "batch_counter", "batch_state_index")
_MANY_BATCHES = 10**6


def _flipped(name: str, array: jax.Array) -> jax.Array:
    return array.mT if name.startswith("weight") else array


def _bias_of_average(norm: eqx.nn.BatchNorm, count: jax.Array) -> jax.Array:
    """With mode="batch" the averages start at zero, and are divided by 1 - momentum^count."""
    return jnp.where(count == 0, 1, 1 - norm.momentum**count)[..., None]


def _statistics(norm: Any) -> tuple[jax.Array, ...]:
    if norm.mode == "ema":
        return *norm.ema_state_index.init, (~norm.ema_first_time_index.init).astype(int)
    count = norm.batch_counter.init
    return *(
        x / _bias_of_average(norm, count).astype(x.dtype) for x in norm.batch_state_index.init
    ), count


def _indices(norm: Any, mean: jax.Array, variance: jax.Array, count: jax.Array) -> dict[str, Any]:
    """The norm's state for these statistics.

    Flax stores no count of batches, so statistics that have moved get a large count.
    """
    has_moved = mean.any() or ((variance != 0) & (variance != 1)).any()
    # Weakly typed, as Equinox makes it. Otherwise the norm's output would be widened.
    count = jnp.full(count.shape, int(count.max()) or (_MANY_BATCHES if has_moved else 0))
    if norm.mode == "ema":
        values = {
            "ema_first_time_index": (count == 0).astype(bool),
            "ema_state_index": (mean, variance),
        }
    else:
        hidden = tuple(x * _bias_of_average(norm, count).astype(x.dtype) for x in (mean, variance))
        values = {"batch_counter": count, "batch_state_index": hidden}
    return {name: changed(getattr(norm, name), init=value) for name, value in values.items()}


def _shown(node: Any, floats: jax.typing.DTypeLike | None) -> object:
    if isinstance(node, FixedArray):
        return node.array(floats or "float32")
    if isinstance(node, eqx.nn.StateIndex):
        return node.init
    fields = dict(vars(node))
    if isinstance(node, eqx.nn.BatchNorm):
        return (
            fields
            | dict.fromkeys(_INDICES)
            | dict(zip(_STATISTICS, _statistics(node), strict=True))
        )
    if isinstance(node, eqx.nn.Conv):
        return fields | {"bias": fields["bias"].squeeze(range(-node.num_spatial_dims, 0))}
    for name, gates in _GRU.items():
        if eqx.is_array(fields[name]):  # an optimizer's mask may have left it out
            split = jnp.split(_flipped(name, fields.pop(name)), len(gates), -1)
            fields |= dict(zip(gates, split, strict=True))
    return fields


def _taken(node: Any, shown: Any) -> object:
    if isinstance(node, FixedArray):
        return node.holding(shown)
    if isinstance(node, eqx.nn.StateIndex):
        return changed(node, init=shown)
    fields = dict(shown)
    if isinstance(node, eqx.nn.BatchNorm):
        fields |= _indices(node, *[fields.pop(name) for name in _STATISTICS])
    elif isinstance(node, eqx.nn.Conv):
        fields["bias"] = jnp.expand_dims(fields["bias"], range(-node.num_spatial_dims, 0))
    else:
        for name in _GRU.keys() - fields.keys():
            gates = [fields.pop(gate) for gate in _GRU[name]]
            fields[name] = _flipped(name, jnp.concatenate(gates, -1))
    return changed(node, **fields)


def is_array(leaf: Any) -> bool:
    """Whether the leaf is an array that checkpoints hold. A random key is not."""
    is_held = eqx.is_array(leaf) or is_abstract(leaf)
    return is_held and not jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def is_buffer(node: object) -> bool:
    return isinstance(node, FixedArray | eqx.nn.StateIndex)


class View:
    """A tree as checkpoints see it: special layers as dicts of arrays, and buffers as values."""

    def __init__(self, tree: object, *, with_buffers: bool) -> None:
        self._tree, self._with_buffers = tree, with_buffers
        dtypes = (x.dtype for x in jax.tree.leaves(tree) if is_array(x))
        floats = next((dtype for dtype in dtypes if jnp.issubdtype(dtype, jnp.floating)), None)

        def shown(node: object) -> object:
            if not self._is_changed(node):
                return None if is_buffer(node) else node
            if any(map(is_abstract, jax.tree.leaves(node))):
                return eqx.filter_eval_shape(_shown, node, floats)
            return _shown(node, floats)

        self.shown = jax.tree.map(shown, tree, is_leaf=self._is_whole)

    def _is_changed(self, node: object) -> bool:
        if isinstance(node, eqx.nn.Conv):
            return is_array(node.bias)
        if isinstance(node, eqx.nn.GRUCell):
            return node.use_bias
        return self._with_buffers and (is_buffer(node) or isinstance(node, eqx.nn.BatchNorm))

    def _is_whole(self, node: object) -> bool:
        return is_buffer(node) or self._is_changed(node)

    def taken(self, shown: object) -> Any:
        """The original tree, with the arrays of a tree that is shaped like `self.shown`."""

        def taken(node: object, new: object) -> object:
            return _taken(node, new) if self._is_changed(node) else node if is_buffer(node) else new

        return jax.tree.map(taken, self._tree, shown, is_leaf=self._is_whole)
