"""Turns a model for one type of nodes and edges into one for several."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from xgnn.layers.conv import Metadata, PerEdgeType, check_types, checked_metadata, key_of
from xgnn.layers.dense import Identity
from xgnn.spec import (
    Array,
    Buffer,
    Layer,
    Parameter,
    Parts,
    Random,
    Tied,
    copy_of,
    is_generated,
    spec_of,
    takes,
)
from xgnn.spec.options import Network, check_choice, set_option


def _for_nodes(value: object, kind: str) -> object:
    if isinstance(value, (tuple, list)) and not hasattr(value, "_fields"):
        return [_for_nodes(member, kind) for member in value]
    return value[kind] if isinstance(value, Mapping) else value


class PerNodeType(Layer):
    """A copy of a part for each node type."""

    part: Network
    kinds: Sequence[str]

    def __post_init__(self) -> None:
        set_option(self, "takes_batch", getattr(spec_of(self.part), "takes_batch", False))

    def parts(self) -> dict[str, object]:
        return {key_of(kind): copy_of(self.part) for kind in self.kinds}

    def forward(self, m: Parts, x: Any, *args: object, **kwargs: object) -> dict[str, Array]:
        present = x[-1] if type(x) in (tuple, list) else x
        check_types("x", present, self.kinds)
        return {
            kind: getattr(m, key_of(kind))(
                *[_for_nodes(value, kind) for value in (x, *args)],
                **{name: _for_nodes(value, kind) for name, value in kwargs.items()},
            )
            for kind in present
        }


class Hetero(Layer):
    """A model whose own `forward` runs on dicts, since each of its parts does."""

    model: Layer
    metadata: Metadata
    aggr: str

    def __post_init__(self) -> None:
        set_option(self, "takes_batch", self.model.takes_batch)
        self.parts()

    def parts(self) -> dict[str, object]:
        return {
            name: _typed(part, self.metadata, self.aggr)
            for name, part in self.model.all_parts().items()
        }

    def forward(self, m: Parts, *args: object, **kwargs: object) -> Any:
        return self.model.forward(m, *args, **kwargs)


def _takes_edges(part: object) -> bool:
    if isinstance(part, list | tuple | Mapping):
        return any(map(_takes_edges, part.values() if isinstance(part, Mapping) else part))
    return takes(part, "edge_index")


def _typed(part: Any, metadata: Metadata, aggr: str) -> object:
    if part is None or isinstance(part, Tied | Identity):
        return part
    if isinstance(part, list | tuple):
        return [_typed(member, metadata, aggr) for member in part]
    if isinstance(part, Mapping):
        return {key: _typed(member, metadata, aggr) for key, member in part.items()}
    if isinstance(part, Parameter | Buffer | Random):
        raise ValueError(f"to_hetero needs a model whose parts are all layers, not {part}")
    spec = spec_of(part)
    if spec is not None and (spec.composite or _takes_edges(spec.all_parts())):
        if spec is not part and not is_generated(part):
            raise TypeError(
                f"{type(part).__name__} subclasses a generated module, but to_hetero would run "
                "only its spec; write the model as a spec"
            )
        return Hetero(spec, metadata, aggr)
    if _takes_edges(part):
        return PerEdgeType(part, metadata[1], aggr)
    return PerNodeType(part, metadata[0])


def to_hetero(module: Network, metadata: Metadata, aggr: str = "sum") -> Layer:
    """The spec of a model for a graph with several types of nodes and edges.

    Each convolution is copied for each edge type and each other part for each node type, under
    PyG's names. The model is then called with dicts by type, and returns one by node type. Its
    `forward` may only call its parts, as those of the built-in models do.

    Args:
        module: a spec, or a module generated from one. Only its options are read, and not its
            weights, hooks or any part that was replaced.
        metadata: the node types, and the edge types as (source type, relation, target type).
        aggr: how the edge types at one target combine: "sum", "mean", "max", "min" or "mul".
    """
    check_choice("aggr", aggr, ("sum", "mean", "max", "min", "mul"))
    if spec_of(module) is None:
        raise TypeError(
            f"module has type {type(module).__name__}; to_hetero takes a spec or a module "
            "generated from one. In a native module, use HeteroConv"
        )
    return cast(Layer, _typed(module, checked_metadata(metadata), aggr))
