"""The hooks on the steps of a convolution, and the edge mask of an explainer."""

import itertools
from collections.abc import Callable
from types import MappingProxyType
from typing import Any, Self, TypeAlias

from xgnn import ops
from xgnn.core.arrays import Array, Size
from xgnn.core.namespace import lift

Hook: TypeAlias = Callable[..., Any]

HOOKED = ("propagate", "message", "aggregate", "message_and_aggregate", "edge_update")
# The attributes that hold a layer's hooks, under the names that PyG's layers have for them.
HOOK_TABLES = tuple(f"_{step}_forward{when}_hooks" for step in HOOKED for when in ("_pre", ""))
_numbers = itertools.count()


class Hooks(dict[int, Hook]):
    """A layer's hooks by number. NNX hashes it, so a change must make a new one to be seen."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))


class Handle:
    """What registering a hook returns. `remove()`, or leaving a `with` block, removes the hook."""

    def __init__(self, layer: object, table: str, hook: Hook) -> None:
        hooks = getattr(layer, table)  # those of a pickle were numbered in another process
        self._layer, self._table = layer, table
        self.id = next(number for number in _numbers if number not in hooks)
        setattr(layer, table, Hooks({**hooks, self.id: hook}))

    def remove(self) -> None:
        hooks = getattr(self._layer, self._table)
        if left := {number: hook for number, hook in hooks.items() if number != self.id}:
            setattr(self._layer, self._table, Hooks(left))
        elif hooks:
            delattr(self._layer, self._table)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


class Watchable:
    """A layer whose steps take hooks, as in PyG.

    A pre-hook is called as `hook(layer, inputs)`, and may return new inputs. Any other hook is
    called as `hook(layer, inputs, output)`, and may return a new output. None changes nothing.
    """

    explain: bool | None = None

    def _edge_axis(self) -> int:
        return 0

    def _has_steps_to_run(self) -> bool:
        """Whether a hook, or a step that a user replaced, keeps a spec from a fused kernel."""
        return any([name in self.__dict__ for name in HOOK_TABLES])  # noqa: C419

    def _hooked(self, table: str, hook: Hook) -> Handle:
        return Handle(self, table, hook)

    def register_propagate_forward_pre_hook(self, hook: Hook) -> Handle:
        """Calls `hook(layer, inputs)` before `propagate`.

        `inputs` is `(edge_index, size, kwargs)`. The hook may return new inputs.
        """
        return self._hooked("_propagate_forward_pre_hooks", hook)

    def register_propagate_forward_hook(self, hook: Hook) -> Handle:
        """Calls `hook(layer, inputs, output)` after `propagate`.

        `inputs` is `(edge_index, size, kwargs)`. The hook may return a new output.
        """
        return self._hooked("_propagate_forward_hooks", hook)

    def register_message_forward_pre_hook(self, hook: Hook) -> Handle:
        """Calls `hook(layer, inputs)` before `message`.

        `inputs` is `(kwargs,)`. The hook may return new inputs.
        """
        return self._hooked("_message_forward_pre_hooks", hook)

    def register_message_forward_hook(self, hook: Hook) -> Handle:
        """Calls `hook(layer, inputs, output)` after `message`.

        `inputs` is `(kwargs,)`. The hook may return a new output.
        """
        return self._hooked("_message_forward_hooks", hook)

    def register_aggregate_forward_pre_hook(self, hook: Hook) -> Handle:
        """Calls `hook(layer, inputs)` before `aggregate`.

        `inputs` is `(kwargs,)`. The hook may return new inputs.
        """
        return self._hooked("_aggregate_forward_pre_hooks", hook)

    def register_aggregate_forward_hook(self, hook: Hook) -> Handle:
        """Calls `hook(layer, inputs, output)` after `aggregate`.

        `inputs` is `(kwargs,)`. The hook may return a new output.
        """
        return self._hooked("_aggregate_forward_hooks", hook)

    def register_message_and_aggregate_forward_pre_hook(self, hook: Hook) -> Handle:
        """Calls `hook(layer, inputs)` before `message_and_aggregate`.

        `inputs` is `(adj_t, kwargs)`. The hook may return new inputs.
        """
        return self._hooked("_message_and_aggregate_forward_pre_hooks", hook)

    def register_message_and_aggregate_forward_hook(self, hook: Hook) -> Handle:
        """Calls `hook(layer, inputs, output)` after `message_and_aggregate`.

        `inputs` is `(adj_t, kwargs)`. The hook may return a new output.
        """
        return self._hooked("_message_and_aggregate_forward_hooks", hook)

    def register_edge_update_forward_pre_hook(self, hook: Hook) -> Handle:
        """Calls `hook(layer, inputs)` before `edge_updater`.

        `inputs` is `(edge_index, size, kwargs)`. The hook may return new inputs.
        """
        return self._hooked("_edge_update_forward_pre_hooks", hook)

    def register_edge_update_forward_hook(self, hook: Hook) -> Handle:
        """Calls `hook(layer, inputs, output)` after `edge_updater`.

        `inputs` is `(edge_index, size, kwargs)`. The hook may return a new output.
        """
        return self._hooked("_edge_update_forward_hooks", hook)

    def explain_message(
        self, inputs: Array, dim_size: Size, edge_places: Array | None = None
    ) -> Array:
        """Scales each message by its edge's entry in an explainer's mask, while `explain` is set.

        A self-loop that the layer added has no entry in the mask, and is not scaled.

        Args:
            inputs: The messages.
            dim_size: The number of targets.
            edge_places: The position of each message in the list of the call's edges followed by
                the new self-loops. A built-in layer passes it if it has dropped some edges.
        """
        mask, axis = mask_of(self), self._edge_axis() % inputs.ndim
        count, known = ops.static_shape(inputs)[axis], ops.static_shape(mask)[0]
        if edge_places is not None or not ops.may_have_rows(mask, count):
            kept = getattr(self, "_loop_mask", None)
            if edge_places is None and count != known + dim_size and kept is not None:
                mask = mask[kept]  # the layer dropped the stored loops before it added its own
            mask = ops.concat([mask, ops.ones_like(mask, shape=(dim_size,))], 0)
            mask = mask if edge_places is None else ops.lookup(mask, edge_places, "edge_mask")
        if not ops.may_have_rows(mask, count):
            raise ValueError(
                f"the edge mask has {known} entries, but {type(self).__name__} sends {count} "
                f"messages to {dim_size} nodes; expected one for each edge, and perhaps each node"
            )
        return inputs * lift(mask, inputs.ndim - axis)


for _table in HOOK_TABLES:
    setattr(Watchable, _table, MappingProxyType({}))


def mask_of(layer: object) -> Array:
    """The explainer's mask: what PyG's `set_masks` left, which may be logits, or `edge_mask`."""
    mask: Array | None = getattr(layer, "_edge_mask", None)
    if mask is not None:
        return ops.sigmoid(mask) if getattr(layer, "_apply_sigmoid", True) else mask
    own: Array | None = getattr(layer, "edge_mask", None)
    if own is None:
        raise ValueError(f"explain is set on a {type(layer).__name__}, but it has no edge_mask")
    return own[...]  # the array of an `nnx.Param` too


def hooks_of(layer: object, step: str, when: str = "") -> list[Hook]:
    return list(getattr(layer, f"_{step}_forward{when}_hooks").values())


def is_hooked(layer: object, name: str) -> bool:
    return bool(hooks_of(layer, name, "_pre") or hooks_of(layer, name))


def before(layer: object, step: str, *inputs: Any) -> Any:
    """The inputs of a step, as the layer's pre-hooks leave them."""
    for hook in hooks_of(layer, step, "_pre"):
        if (result := hook(layer, inputs)) is not None:
            inputs = result if isinstance(result, tuple) else (result,)
    return inputs


def after(layer: object, step: str, inputs: tuple[object, ...], out: Any) -> Any:
    """The output of a step, as the layer's hooks leave it."""
    for hook in hooks_of(layer, step):
        if (result := hook(layer, inputs, out)) is not None:
            out = result
    return out
