"""The types of nodes and edges in a heterogeneous graph, whose inputs are dicts by type."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeAlias

EdgeType: TypeAlias = tuple[str, str, str]
Metadata: TypeAlias = tuple[Sequence[str], Sequence[EdgeType]]


def key_of(kind: str | EdgeType, joint: str = "__") -> str:
    """A type as the name of a part, spelled as in PyG."""
    return (kind if isinstance(kind, str) else joint.join(kind)).replace(".", "#")


def checked_edge_type(kind: Sequence[str]) -> EdgeType:
    """An edge type as a tuple."""
    if isinstance(kind, str) or len(kind) != 3 or not all(isinstance(s, str) for s in kind):
        raise ValueError(f"an edge type is {kind!r}; expected (source type, relation, target type)")
    return kind[0], kind[1], kind[2]


def checked_metadata(metadata: Metadata) -> Metadata:
    """The node types and the edge types as tuples."""
    if not isinstance(metadata, tuple | list) or len(metadata) != 2:
        raise ValueError(f"metadata is {metadata!r}; expected (node types, edge types)")
    nodes, edges = tuple(metadata[0]), tuple(map(checked_edge_type, metadata[1]))
    for kind in edges:
        if kind[0] not in nodes or kind[2] not in nodes:
            raise ValueError(
                f"edge type {kind} has an end that is not among the node types {nodes}"
            )
    for kinds in (nodes, edges):
        if len(set(map(key_of, kinds))) < len(kinds):
            raise ValueError(f"two of the types {kinds} would give their weights the same name")
    return nodes, edges


def check_types(name: str, values: object, known: Collection[object]) -> None:
    """Raises unless the argument `name` is a dict whose keys are among the `known` types."""
    if not isinstance(values, Mapping):
        raise TypeError(f"{name} has type {type(values).__name__}; expected a dict by type")
    for kind in values:
        if kind not in known:
            raise ValueError(f"{name} has the type {kind!r}; expected one of {list(known)}")
