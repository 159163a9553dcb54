"""Finds the formula of a torch function, by calling it on tensors that hold no values.

torch takes the call apart into operations of ATen, with autocast's casts among them, so one short
table serves every way to spell it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor

from xgnn.messages.recording import Recording
from xgnn.messages.rows import Rows, Unfusable
from xgnn.messages.torch_rules import RULES
from xgnn.torch_bridge import subclassing
from xgnn.torch_bridge.launch import dtype_of

_VIEWS = ("view", "_unsafe_view", "_reshape_alias")
# These read only the shape, the dtype and the device. `new_empty` is left out, since torch's
# dropouts of whole channels draw their noise into it, and a call may run more than once.
_MAKERS = ("new_zeros", "new_ones", "new_full", "zeros_like", "ones_like", "full_like")


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """The function of each member of nested lists, tuples and dicts."""
    if type(value) in (list, tuple) or (isinstance(value, tuple) and hasattr(value, "n_fields")):
        return type(value)([mapped(function, member) for member in value])
    if isinstance(value, list):  # fx has a list of its own
        return [mapped(function, member) for member in value]
    if isinstance(value, dict):
        return {name: mapped(function, member) for name, member in value.items()}
    return function(value)


def tensors_in(value: object) -> list[Tensor]:
    found: list[Tensor] = []
    mapped(lambda x: found.append(x) if isinstance(x, Tensor) else None, value)
    return found


def shape_of(on: Recording, rows: Rows) -> tuple[int, ...]:
    return on.graph.num_edges, *rows.shape


class Probe(Tensor):
    """A tensor with a formula and no values. It reports contiguous strides, whatever the real ones.

    Attributes:
        base: the probe that this one is a view of, or None.
        is_folded: whether its first axis merges the edges with other axes, as torch does around the
            product in a linear map.
        is_written: whether an operation in place has changed `rows`.
        is_permuted: whether the real tensor's axes might lie in memory in another order.
    """

    on: Recording
    rows: Rows
    base: "Probe | None"
    is_folded: bool
    is_written = is_permuted = False

    __torch_function__ = subclassing.no_torch_function

    @classmethod
    def of(
        cls, on: Recording, rows: Rows, base: "Probe | None" = None, folds: bool = False
    ) -> Self:
        shape = shape_of(on, rows)
        shape = (math.prod(shape[:-1]), shape[-1]) if folds else shape
        probe = subclassing.hollow(cls, shape, dtype_of(rows.dtype), on.graph.by_target.index)
        probe.on, probe.rows, probe.base, probe.is_folded = on, rows, base, folds
        return probe

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls,
        op: Any,
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        name, kwargs = op.overloadpacket.__name__, kwargs or {}
        tensors = tensors_in(args)
        probes = [x for x in tensors if isinstance(x, Probe)]
        if not probes or op.namespace != "aten" or "out" in kwargs:
            raise Unfusable
        first, on = probes[0], probes[0].on
        if any(x.device != first.device or x.layout != torch.strided for x in tensors):
            raise Unfusable
        if name in _MAKERS:
            like = torch.empty((), dtype=first.dtype, device=first.device).expand(first.shape)
            return op(like, *args[1:], **kwargs)
        is_write = name.endswith("_")
        if (rule := RULES.get(name.removesuffix("_"))) is None:
            if (parts := op.decompose(*args, **kwargs)) is NotImplemented:
                raise Unfusable
            return parts  # in inference mode, torch has not taken it apart

        folds = name in ("mm", "addmm") and first.is_folded
        if any(x.is_folded for x in probes) and not (folds or name in _VIEWS):
            raise Unfusable
        if name in ("mm", "addmm") and first.ndim != 2:
            raise Unfusable
        if name in _VIEWS and _is_fold(on, first.rows, args[1]):
            return Probe.of(on, first.rows, first.root, True)
        found = rule(on, *mapped(lambda x: x.rows if isinstance(x, Probe) else x, args), **kwargs)

        def result(rows: Rows | None) -> Tensor:
            if rows is None:  # what torch keeps for its own backward pass
                return torch.empty(0, device=first.device)
            out = Probe.of(on, rows, first.root if op.is_view else None, folds)
            out.is_permuted = name in ("permute", "transpose") or any(x.is_permuted for x in probes)
            return out

        if not is_write:
            return mapped(result, found)
        if args[0] is not first or first.base is not None or found.shape != first.rows.shape:
            raise Unfusable
        if found.dtype != first.rows.dtype:
            raise Unfusable
        first.rows, first.is_written = found, True
        return first

    @property
    def root(self) -> "Probe":
        return self if self.base is None else self.base


def _is_fold(on: Recording, rows: Rows, shape: Sequence[int]) -> bool:
    if rows.ndim < 3 or len(shape) != 2 or not on.xp.coincide(shape[1], rows.shape[-1]):
        return False
    return on.xp.coincide(shape[0], math.prod(shape_of(on, rows)[:-1]))
