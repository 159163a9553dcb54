"""Leaves out the hops of a sampled batch that can no longer reach its seeds."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from xgnn import ops
from xgnn.layers.conv import EdgeType
from xgnn.spec import Graph

# How many nodes or edges each hop added; or that, for each type.
Hops: TypeAlias = Sequence[int] | Mapping[str, Sequence[int]] | Mapping[EdgeType, Sequence[int]]


def _first(value: Any, hops: Any, layer: int, name: str, is_index: bool) -> Any:
    if value is None:
        return None
    if isinstance(value, Mapping):
        return {kind: _first(x, hops[kind], layer, name, is_index) for kind, x in value.items()}
    value = ops.edge_index_of(value) if isinstance(value, Graph) else value
    if not hasattr(value, "ndim") or ops.is_sparse(value):
        raise TypeError(f"{name} needs dense arrays, and got a {type(value).__name__}")
    counts = hops.tolist() if hasattr(hops, "tolist") else list(hops)
    if layer > len(counts):
        raise ValueError(f"{name} has {len(counts)} entries, too few for layer {layer}")
    if layer > 0:
        kept = sum(counts[:-layer])
        return value[:, :kept] if is_index else value[:kept]
    if type(found := ops.static_shape(value)[int(is_index)]) is int and sum(counts) > found:
        raise ValueError(f"{name} adds up to {sum(counts)}, but there are only {found}")
    return value


def trimmed(
    layer: int, hops: Hops | None, what: Literal["nodes", "edges"], *values: object
) -> list[Any]:
    """Cuts the rows of the last `layer` hops off each of `values`.

    With `what="edges"`, the first of `values` is the `edge_index`, which loses columns.
    """
    name = f"num_sampled_{what}_per_hop"
    if hops is None:
        raise ValueError(f"{name} is missing; trimming needs the counts of both nodes and edges")
    return [
        _first(value, hops, layer, name, what == "edges" and place == 0)
        for place, value in enumerate(values)
    ]
