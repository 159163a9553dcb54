"""Finds the built-in layer that computes what one of PyG's modules does, on the same weights."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from xgnn import layers
from xgnn.spec import Layer
from xgnn.spec.passing import STEPS
from xgnn.spec.watching import HOOK_TABLES

# The convolutions whose formulas are much faster than their steps, and hold only linear maps.
WHOLE: dict[str, type[Layer]] = {
    name: getattr(layers, name)
    for name in ("GCNConv", "GATConv", "GATv2Conv", "SAGEConv", "GraphConv", "TransformerConv")
}


def spec_type_for(cls: type) -> type[Layer] | None:
    """The built-in layer for one of PyG's classes, or None. A subclass has no counterpart."""
    return WHOLE.get(cls.__name__) if cls.__module__.startswith("torch_geometric.nn.conv") else None


def options_of(layer: Any, spec_type: Any) -> dict[str, Any]:
    """The module's current options. Its attribute `bias` is a parameter, so a flag replaces it."""
    names = [x.name for x in dataclasses.fields(spec_type) if not x.kw_only]
    maps = (getattr(layer, x) for x in ("lin_l", "lin_rel", "lin_key") if hasattr(layer, x))
    bias = (layer if hasattr(layer, "bias") else next(maps)).bias
    return {name: bias is not None if name == "bias" else getattr(layer, name) for name in names}


@functools.lru_cache(maxsize=256)
def _spec(spec_type: type[Layer], options: tuple[object, ...]) -> Layer | None:
    try:
        return spec_type(*options)
    except (TypeError, ValueError):  # options that only PyG takes
        return None


def spec_with(spec_type: Any, options: Mapping[str, object]) -> Layer | None:
    is_simple = all(isinstance(x, int | float | str | tuple | None) for x in options.values())
    return _spec(spec_type, tuple(options.values())) if is_simple else None


def runs_as_published(layer: Any, cls: Any) -> bool:
    """Whether the module runs no user's code, and sends in the default way."""
    if layer.explain or any(getattr(layer, table, None) for table in HOOK_TABLES):
        return False
    methods = [getattr(layer, name, None) for name in (*STEPS, "propagate", "edge_updater")]
    homes = [getattr(x, "__module__", None) or "" for x in (*filter(None, methods), cls.forward)]
    is_oriented = layer.flow == "source_to_target" and layer.node_dim in (0, -2)
    is_published = all(home.startswith(("torch_geometric.", "xgnn.")) for home in homes)
    return is_published and is_oriented and layer.decomposed_layers == 1


def takes(layer: Any, x: Any, edge_index: Any, values: Any) -> bool:
    """Whether the formula treats these features, and these values of the edges, as PyG does."""
    # PyG passes over edge features that a layer has no weights for, and may do without any.
    if hasattr(layer, "edge_dim") and (layer.edge_dim is None) != (values is None):
        return False
    if values is None:
        return bool(x.ndim == 2)
    # PyG broadcasts and promotes them.
    return bool(
        x.ndim == 2 and values.dtype == x.dtype and values.shape[:1] == edge_index.shape[1:]
    )
