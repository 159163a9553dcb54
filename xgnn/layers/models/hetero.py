"""Turns a model for one type of nodes and edges into one for several."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from xgnn.layers.conv import EdgeType, Metadata, PerEdgeType, check_types, checked_metadata, key_of
from xgnn.layers.dense import Identity, combine
from xgnn.spec import (
    Buffer,
    Layer,
    Parameter,
    Parts,
    Random,
    Tied,
    copy_of,
    edge_parts,
    is_generated,
    on_dicts,
    on_types,
    spec_of,
    takes,
)
from xgnn.spec.options import Network, check_choice, set_option


def _for_nodes(value: object, kind: str | EdgeType) -> object:
    if isinstance(value, (tuple, list)) and not hasattr(value, "_fields"):
        return [_for_nodes(member, kind) for member in value]
    return value[kind] if isinstance(value, Mapping) else value


class PerNodeType(Layer):
    """A copy of a part for each node type, or for each edge type if it maps edge features.

    With an `aggr`, the results of all types are merged into one.
    """

    part: Network
    kinds: Sequence[str | EdgeType]
    aggr: str | None = None

    def __post_init__(self) -> None:
        set_option(self, "takes_batch", getattr(spec_of(self.part), "takes_batch", False))

    def stands_for(self) -> object:
        return self.part

    def parts(self) -> dict[str, object]:
        return {key_of(kind): copy_of(self.part) for kind in self.kinds}

    def forward(self, m: Parts, *args: object, **kwargs: object) -> Any:
        return on_dicts(self._on_dicts, m, *args, **kwargs)

    def _on_dicts(self, m: Parts, /, *args: object, **kwargs: object) -> Any:
        x: Any = (*args, *kwargs.values(), None)[0]
        present = x[-1] if type(x) in (tuple, list) else x
        if isinstance(present, Mapping) and {type(k) for k in present} - {type(self.kinds[0])}:
            raise ValueError(
                f"a {type(self.part).__name__} was copied for the types {list(self.kinds)}, but "
                f"got {list(present)}. to_hetero tells nodes from edges by the names of forward's "
                "arguments, up to its first branch on a value"
            )
        check_types("x", present, self.kinds)
        results = {
            kind: getattr(m, key_of(kind))(
                *[_for_nodes(value, kind) for value in args],
                **{name: _for_nodes(value, kind) for name, value in kwargs.items()},
            )
            for kind in present
        }
        return results if self.aggr is None else combine(list(results.values()), self.aggr)


class Hetero(Layer):
    """A model whose own `forward` runs on the values of all types at once."""

    model: Layer
    metadata: Metadata
    aggr: str

    def __post_init__(self) -> None:
        set_option(self, "takes_batch", self.model.takes_batch)
        set_option(self, "_on_edges", edge_parts(self.model))

    def stands_for(self) -> object:
        return self.model

    def option(self, name: str) -> object:
        return getattr(self, name) if hasattr(self, name) else self.model.option(name)

    def parts(self) -> dict[str, object]:
        def typed(path: str, part: object) -> object:
            if isinstance(part, list | tuple):
                return [typed(f"{path}.{place}", member) for place, member in enumerate(part)]
            if isinstance(part, Mapping):
                return {key: typed(f"{path}.{key}", member) for key, member in part.items()}
            return _typed(part, self.metadata, self.aggr, path in getattr(self, "_on_edges", ()))

        return {name: typed(name, part) for name, part in self.model.all_parts().items()}

    def forward(self, m: Parts, *args: object, **kwargs: object) -> Any:
        if self.model.composite:
            return on_dicts(self.model.forward, m, *args, **kwargs)
        kinds = *self.metadata[0], *self.metadata[1]
        return on_types(kinds, self.model.forward, m, *args, **kwargs)


def _takes_edges(part: object) -> bool:
    if isinstance(part, list | tuple | Mapping):
        return any(map(_takes_edges, part.values() if isinstance(part, Mapping) else part))
    return takes(part, "edge_index")


def _typed(part: Any, metadata: Metadata, aggr: str, is_on_edges: bool = False) -> object:
    """The part with a copy for each type. Arrays and random numbers are shared by all types."""
    if part is None or isinstance(part, Tied | Identity | Parameter | Buffer | Random):
        return part
    spec = spec_of(part)
    holds_convs = spec is not None and not spec.is_convolution and _takes_edges(spec.all_parts())
    if holds_convs or (spec is not None and spec.composite and not is_on_edges):
        if spec is not part and not is_generated(part):
            raise TypeError(
                f"{type(part).__name__} subclasses a generated module, but this would run only its "
                "spec; write the model as a spec, or use xgnn.torch.to_hetero"
            )
        return Hetero(spec, metadata, aggr)
    if _takes_edges(part):
        return PerEdgeType(part, metadata[1], aggr)
    return PerNodeType(part, metadata[is_on_edges])


def check_merge(aggr: str) -> None:
    """Raises unless `to_hetero` can merge the types in this way."""
    check_choice("aggr", aggr, ("sum", "mean", "max", "min", "mul"))


def to_hetero(module: Network, metadata: Metadata, aggr: str = "sum") -> Layer:
    """Turns a model for one type of nodes and edges into a spec for several types.

    Each convolution is copied for each edge type, and each other part is copied for each type of
    the values that it gets. The copies have PyG's names. Parameters that the model holds itself are
    shared by all types.

    Call the new model with a dict by type in place of each argument. The model's own `forward` then
    runs on all types at once: operators, methods and the functions of `xgnn.ops` apply to each type
    by itself.

    Args:
        module: A spec, or a module that was generated from one. Only its options are read, and not
            its weights, its hooks or any part that was replaced.
        metadata: The node types, and the edge types as `(source type, relation, target type)`.
        aggr: How to combine the edge types that reach one node type: `"sum"`, `"mean"`, `"max"`,
            `"min"` or `"mul"`.
    """
    check_merge(aggr)
    if spec_of(module) is None:
        raise TypeError(
            f"module has type {type(module).__name__}; to_hetero takes a spec or a module "
            "generated from one. xgnn.torch.to_hetero takes any; in a JAX module, use HeteroConv"
        )
    typed = cast(Layer, _typed(module, checked_metadata(metadata), aggr))
    typed.all_parts()  # a convolution that cannot join two types raises here
    return typed
