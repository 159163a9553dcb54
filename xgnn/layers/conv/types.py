"""The types of nodes and edges in a heterogeneous graph, whose inputs are dicts by type."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeAlias

from xgnn.layers.dense import EdgeType as EdgeType, check_types as check_types, key_of as key_of
from xgnn.spec.options import check_count

Metadata: TypeAlias = tuple[Sequence[str], Sequence[EdgeType]]


def checked_edge_type(kind: Sequence[str]) -> EdgeType:
    """Checks that an edge type is three strings, and returns it as a tuple."""
    if isinstance(kind, str) or len(kind) != 3 or not all(isinstance(s, str) for s in kind):
        raise ValueError(f"an edge type is {kind!r}; expected (source type, relation, target type)")
    return kind[0], kind[1], kind[2]


def checked_metadata(metadata: Metadata) -> Metadata:
    """Checks the node types and the edge types, and returns both as tuples."""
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


def check_typed_heads(
    in_channels: int | Mapping[str, int], out_channels: int, metadata: Metadata, heads: int
) -> None:
    """Raises unless each node type has a width, and `heads` divides `out_channels`."""
    check_count("out_channels", out_channels, 1)
    check_count("heads", heads, 1)
    if out_channels % heads:
        raise ValueError(f"out_channels is {out_channels}, which heads does not divide")
    if isinstance(in_channels, Mapping) and set(in_channels) != set(metadata[0]):
        raise ValueError(f"in_channels needs a width for each of {metadata[0]}")


def check_ends(
    metadata: Metadata, x_dict: Collection[str], edge_index_dict: Collection[EdgeType]
) -> None:
    """Raises unless both dicts have only known types, and both ends of each edge type have x."""
    check_types("x_dict", x_dict, metadata[0])
    check_types("edge_index_dict", edge_index_dict, metadata[1])
    for kind in edge_index_dict:
        if kind[0] not in x_dict or kind[2] not in x_dict:
            raise ValueError(f"there are edges of type {kind}, but x_dict lacks one end")
