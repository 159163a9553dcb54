"""Runs xgnn's own formula, on PyG's weights, for the PyG modules that fusion leaves slow.

A `forward` that adds self-loops does much of its work outside `propagate`. And a softmax that is
written with scatters takes three passes over the edges.
"""

from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor

from xgnn import counterparts, layers
from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.spec import Layer
from xgnn.torch_bridge.internals import has_hooks, is_intercepted

_SUBSTITUTED = layers.GCNConv, layers.GATConv, layers.GATv2Conv
_SOFTMAX = "torch_geometric.nn.aggr.basic.SoftmaxAggregation"
_FIXED, _LEARNT = layers.SoftmaxAggregation(), layers.SoftmaxAggregation(learn=True)


class _Parts:
    """PyG's layer as the `m` of xgnn's formula. The aggregation is a sum, so it has no module."""

    aggr_module = random = None

    def __init__(self, layer: object) -> None:
        self._layer = layer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._layer, name)


def spec_type_for(cls: type) -> type[Layer] | None:
    """The built-in layer that replaces this class of PyG's. A subclass is never replaced."""
    found = counterparts.spec_type_for(cls)
    return found if found in _SUBSTITUTED else None


def _has_usual_options(layer: Any) -> bool:
    """Whether the layer sums, with no active dropout and no cache.

    xgnn's formula would draw another mask than PyG's, and would not use PyG's cache.
    """
    if (layer.training and getattr(layer, "dropout", 0)) or getattr(layer, "cached", False):
        return False
    return bool(layer._kernel() == "sum")


def _is_dense(x: object) -> bool:
    return type(x) in (Tensor, torch.nn.Parameter) and cast(Tensor, x).layout == torch.strided


def substituted(layer: Any, cls: type, spec_type: type[Layer], *args: Any) -> Tensor | None:
    """The output for x, `edge_index` and any edge values; or None if PyG's code must run."""
    given = [*args[:2], *[x for x in args[2:3] if x is not None]]
    is_bare = len(args) >= 2 and all(x is None for x in args[3:]) and all(map(_is_dense, given))
    if is_intercepted() or not is_bare or not counterparts.takes(layer, *[*given, None][:3]):
        return None
    if not (counterparts.runs_as_published(layer, cls) and _has_usual_options(layer)):
        return None
    spec = counterparts.spec_with(spec_type, counterparts.options_of(layer, spec_type))
    out: Tensor | None = None if spec is None else spec.forward(_Parts(layer), *given)
    return out


def substitute_for(aggr: Any) -> Callable[[Any, Graph, Array], Array] | None:
    """The built-in `reduce` for PyG's `SoftmaxAggregation`, which takes that module as its `m`."""
    cls = type(aggr)
    if f"{cls.__module__}.{cls.__name__}" != _SOFTMAX or has_hooks(aggr):
        return None
    if aggr.channels != 1 or aggr.semi_grad or "forward" in aggr.__dict__:
        return None
    return (_LEARNT if aggr.learn else _FIXED).reduce
