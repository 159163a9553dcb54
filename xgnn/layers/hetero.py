"""Layers over graphs with several types of nodes and edges, whose inputs are dicts by type."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

from xgnn.core.arrays import Array
from xgnn.core.options import check_choice, set_option
from xgnn.layers.activations import Identity
from xgnn.layers.combine import combine
from xgnn.spec import Buffer, Layer, Parameter, Random, Tied
from xgnn.spec.layer import checked_spec
from xgnn.spec.modules import copy_of, is_generated, spec_of, takes, takes_batch_after

EdgeType: TypeAlias = tuple[str, str, str]
Metadata: TypeAlias = tuple[Sequence[str], Sequence[EdgeType]]


def key_of(kind: str | EdgeType, joint: str = "__") -> str:
    """A type as the name of a part, spelled as in PyG."""
    return (kind if isinstance(kind, str) else joint.join(kind)).replace(".", "#")


def _checked_edge_type(kind: Any) -> EdgeType:
    if isinstance(kind, str) or len(kind) != 3 or not all(isinstance(s, str) for s in kind):
        raise ValueError(f"an edge type is {kind!r}; expected (source type, relation, target type)")
    return kind[0], kind[1], kind[2]


def checked_metadata(metadata: Any) -> Metadata:
    if not isinstance(metadata, tuple | list) or len(metadata) != 2:
        raise ValueError(f"metadata is {metadata!r}; expected (node types, edge types)")
    nodes, edges = tuple(metadata[0]), tuple(map(_checked_edge_type, metadata[1]))
    for kind in edges:
        if kind[0] not in nodes or kind[2] not in nodes:
            raise ValueError(
                f"edge type {kind} has an end that is not among the node types {nodes}"
            )
    for kinds in (nodes, edges):
        if len(set(map(key_of, kinds))) < len(kinds):
            raise ValueError(f"two of the types {kinds} would give their weights the same name")
    return nodes, edges


def check_types(name: str, values: Any, known: Collection[Any]) -> None:
    if not isinstance(values, Mapping):
        raise TypeError(f"{name} has type {type(values).__name__}; expected a dict by type")
    for kind in values:
        if kind not in known:
            raise ValueError(f"{name} has the type {kind!r}; expected one of {list(known)}")


def _check_loops(conv: Any, kind: EdgeType) -> None:
    if kind[0] != kind[2] and getattr(spec_of(conv) or conv, "add_self_loops", False):
        raise ValueError(f"edge type {kind} joins two node types, so it needs add_self_loops=False")


def _for_edges(value: Any, kind: EdgeType) -> Any:
    """One edge type's share of an argument: its own, its nodes', or a pair for its two ends."""
    if not isinstance(value, Mapping):
        return value
    source, _, target = kind
    if kind in value or source == target:
        return value[kind] if kind in value else value.get(source)
    return (value.get(source), value.get(target)) if source in value or target in value else None


def _convolved(
    convs: Mapping[EdgeType, Any], args: Sequence[Any], kwargs: Mapping[str, Any], aggr: str | None
) -> dict[str, Array]:
    """Runs each edge type that an argument has, and combines the results at each target type."""
    results: dict[str, list[Array]] = {}
    dicts = [value for value in (*args, *kwargs.values()) if isinstance(value, Mapping)]
    for kind, conv in convs.items():
        if not any([kind in value for value in dicts]):  # noqa: C419
            continue
        own = [_for_edges(value, kind) for value in args]
        if args and isinstance(args[0], Mapping) and kind not in args[0] and kind[0] not in args[0]:
            raise ValueError(
                f"node type {kind[0]!r} has no features for the edges {kind}. A layer returns "
                "only the types that edges reach, so add edges to it, such as reversed ones"
            )
        named = {name: _for_edges(value, kind) for name, value in kwargs.items()}
        for name in ("batch", "batch_size"):
            if isinstance(named.get(name), tuple):
                named[name] = named[name][1]  # it describes the rows of the output
        given = {name: value for name, value in named.items() if value is not None}
        results.setdefault(kind[2], []).append(conv(*own, **given))
    return {target: combine(outputs, aggr) for target, outputs in results.items()}


class HeteroConv(Layer):
    """A convolution for each edge type, with their results combined at each target type.

    It is called as the convolutions are, but each argument is a dict by node type or by edge type,
    and a keyword ends in `_dict`. Returns a dict by node type.

    Args:
        convs: a layer for each (source type, relation, target type).
        aggr: "sum", "mean", "min", "max" or "cat"; or None, to stack along axis 1.
    """

    convs: Mapping[EdgeType, Any]
    aggr: str | None = "sum"

    def __post_init__(self) -> None:
        check_choice("aggr", self.aggr, ("sum", "mean", "min", "max", "cat", None))
        for kind, conv in self.convs.items():
            _check_loops(conv, _checked_edge_type(kind))

    def parts(self) -> dict[str, Any]:
        return {"convs": {f"<{key_of(kind, '___')}>": conv for kind, conv in self.convs.items()}}

    def forward(self, m: Any, *args_dict: Any, **kwargs_dict: Any) -> dict[str, Array]:
        for name, value in (*[("an argument", x) for x in args_dict], *kwargs_dict.items()):
            if not isinstance(value, Mapping):
                raise TypeError(f"{name} has type {type(value).__name__}; expected a dict by type")
        for name in kwargs_dict:
            if not name.endswith("_dict"):
                raise ValueError(f"the keyword {name} must be called {name}_dict")
        convs = {kind: m.convs[f"<{key_of(kind, '___')}>"] for kind in self.convs}
        kwargs = {name.removesuffix("_dict"): value for name, value in kwargs_dict.items()}
        return _convolved(convs, args_dict, kwargs, self.aggr)


class PerEdgeType(Layer):
    """A copy of a convolution for each edge type."""

    conv: Any
    kinds: Sequence[EdgeType]
    aggr: str

    def __post_init__(self) -> None:
        for kind in self.kinds:
            _check_loops(self.conv, kind)
        set_option(self, "takes_batch", takes_batch_after(self.conv, 2))

    def parts(self) -> dict[str, Any]:
        return {key_of(kind): copy_of(self.conv) for kind in self.kinds}

    def forward(self, m: Any, *args: Any, **kwargs: Any) -> dict[str, Array]:
        for value in (*args, *kwargs.values()):
            if isinstance(value, Mapping):
                check_types("an argument", {k: 0 for k in value if type(k) is tuple}, self.kinds)
        convs = {kind: getattr(m, key_of(kind)) for kind in self.kinds}
        return _convolved(convs, args, kwargs, self.aggr)


def _for_nodes(value: Any, kind: str) -> Any:
    if type(value) in (tuple, list):
        return [_for_nodes(member, kind) for member in value]
    return value[kind] if isinstance(value, Mapping) else value


class PerNodeType(Layer):
    """A copy of a part for each node type."""

    part: Any
    kinds: Sequence[str]

    def __post_init__(self) -> None:
        set_option(self, "takes_batch", getattr(spec_of(self.part), "takes_batch", False))

    def parts(self) -> dict[str, Any]:
        return {key_of(kind): copy_of(self.part) for kind in self.kinds}

    def forward(self, m: Any, x: Any, *args: Any, **kwargs: Any) -> dict[str, Array]:
        present = x[-1] if type(x) in (tuple, list) else x
        check_types("x", present, self.kinds)
        return {
            kind: getattr(m, key_of(kind))(
                *_for_nodes((x, *args), kind),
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

    def parts(self) -> dict[str, Any]:
        return {
            name: _typed(part, self.metadata, self.aggr)
            for name, part in self.model.all_parts().items()
        }

    def forward(self, m: Any, *args: Any, **kwargs: Any) -> Any:
        return self.model.forward(m, *args, **kwargs)


def _takes_edges(part: Any) -> bool:
    if isinstance(part, list | tuple | Mapping):
        return any(map(_takes_edges, part.values() if isinstance(part, Mapping) else part))
    return takes(part, "edge_index")


def _typed(part: Any, metadata: Metadata, aggr: str) -> Any:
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


def to_hetero(module: Any, metadata: Metadata, aggr: str = "sum") -> Layer:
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
    return checked_spec(_typed(module, checked_metadata(metadata), aggr))
