"""Runs built-in formulas on the weights of those of PyG's modules that recording leaves slow.

A `forward` that adds self-loops does much outside `propagate`, and a softmax that is spelt out in
scatters takes three passes.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor

from xgnn import layers
from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.spec import Layer
from xgnn.spec.passing import STEPS
from xgnn.spec.watching import HOOK_TABLES
from xgnn.torch_bridge.internals import has_hooks, is_intercepted

_SPECS: dict[str, type[Layer]] = {
    "torch_geometric.nn.conv.gcn_conv.GCNConv": layers.GCNConv,
    "torch_geometric.nn.conv.gat_conv.GATConv": layers.GATConv,
    "torch_geometric.nn.conv.gatv2_conv.GATv2Conv": layers.GATv2Conv,
}
_SOFTMAX = "torch_geometric.nn.aggr.basic.SoftmaxAggregation"
_FIXED, _LEARNT = layers.SoftmaxAggregation(), layers.SoftmaxAggregation(learn=True)


class _Parts:
    """The `m` of the formula. Its aggregation is the sum, which needs no module."""

    aggr_module = random = None

    def __init__(self, layer: object) -> None:
        self._layer = layer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._layer, name)


def spec_type_for(cls: type) -> type[Layer] | None:
    """The built-in layer that computes what this very class of PyG's does."""
    return _SPECS.get(f"{cls.__module__}.{cls.__qualname__}")


@functools.lru_cache(maxsize=256)
def _spec(spec_type: type[Layer], options: tuple[object, ...]) -> Layer | None:
    try:
        return spec_type(*options)
    except (TypeError, ValueError):  # options that only PyG takes
        return None


def _spec_of(layer: object, spec_type: Any) -> Layer | None:
    """With the options that the layer has now. Its `bias` is the parameter, and not the option."""
    named = {x.name: getattr(layer, x.name) for x in dataclasses.fields(spec_type) if not x.kw_only}
    options = tuple((named | {"bias": named["bias"] is not None}).values())
    is_simple = all(isinstance(x, int | float | str | tuple | None) for x in options)
    return _spec(spec_type, options) if is_simple else None


def _runs_only_pygs_code(layer: Any, cls: type) -> bool:
    if layer.explain or any(getattr(layer, table) for table in HOOK_TABLES):
        return False
    methods = [getattr(layer, name) for name in (*STEPS, "propagate", "edge_updater")]
    homes = [getattr(x, "__module__", None) or "" for x in (*methods, cls.forward)]  # type: ignore[attr-defined]
    return all(home.startswith(("torch_geometric.", "xgnn.")) for home in homes)


def _has_usual_options(layer: Any) -> bool:
    """Dropout would draw another mask than PyG's, and a cache would not be PyG's."""
    if (layer.training and getattr(layer, "dropout", 0)) or getattr(layer, "cached", False):
        return False
    is_oriented = layer.flow == "source_to_target" and layer.node_dim in (0, -2)
    return is_oriented and layer.decomposed_layers == 1 and layer._kernel() == "sum"


def _is_dense(x: object) -> bool:
    return type(x) in (Tensor, torch.nn.Parameter) and cast(Tensor, x).layout == torch.strided


def substituted(layer: Any, cls: type, spec_type: type[Layer], *args: Any) -> Tensor | None:
    """The output for x, `edge_index` and any edge values; or None if PyG's code must run."""
    given = [*args[:2], *[x for x in args[2:3] if x is not None]]
    is_bare = len(args) >= 2 and all(x is None for x in args[3:]) and all(map(_is_dense, given))
    if is_intercepted() or not is_bare or args[0].ndim != 2:
        return None
    # PyG passes over edge features that a layer has no weights for, and may do without any.
    if hasattr(layer, "edge_dim") and (layer.edge_dim is not None) != (len(given) == 3):
        return None
    for values in given[2:]:  # PyG broadcasts and promotes them
        is_row_each = values.shape[:1] == args[1].shape[1:]
        if not is_row_each or values.dtype != args[0].dtype:
            return None
    is_plain = _runs_only_pygs_code(layer, cls) and _has_usual_options(layer)
    spec = _spec_of(layer, spec_type) if is_plain else None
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
