"""Dicts with a value for each type of nodes or of edges."""

from collections.abc import Collection, Mapping
from typing import TypeAlias

EdgeType: TypeAlias = tuple[str, str, str]


def key_of(kind: str | EdgeType, joint: str = "__") -> str:
    """A type as the name of a part, spelled as in PyG."""
    return (kind if isinstance(kind, str) else joint.join(kind)).replace(".", "#")


def check_types(name: str, values: object, known: Collection[object]) -> None:
    """Raises unless the argument `name` is a dict whose keys are among the `known` types."""
    if not isinstance(values, Mapping):
        raise TypeError(f"{name} has type {type(values).__name__}; expected a dict by type")
    for kind in values:
        if kind not in known:
            raise ValueError(f"{name} has the type {kind!r}; expected one of {list(known)}")
