"""The kinds that a field may have, and the checks of them. docs/loaders.md has the rules."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xgnn.data.fields.stores import NODE, Field, Type, field_of, types_beside
from xgnn.data.fields.values import is_array

Declarations = Mapping[str, str | Mapping[Type, str | None] | None]
INDICES = ("node_index", "edge_index")
OWN_EDGES = "own edges"  # the kind of an `edge_index` that a subclass renumbers


def has_numbers(value: object) -> bool:
    return is_array(value) or isinstance(value, int | float | complex | np.number | np.bool_)


def length_of(value: object, axis: int = 0) -> int:
    """The number of rows that a value adds to a batch. A plain number adds one."""
    if isinstance(value, list | tuple):
        return len(value)
    return int(shape[axis]) if (shape := getattr(value, "shape", ())) else 1


def targets_of(kind: str, key: Type) -> tuple[Type, ...]:
    """The types that an index refers to: one for each of its rows, or one for all."""
    if kind == "edge_index":
        return (types_beside(key)["edge"],)
    return tuple(dict.fromkeys(key[::2])) if isinstance(key, tuple) else (key,)


def numbers_groups(value: NDArray[np.integer]) -> bool:
    """Whether it counts up from 0 in steps of 0 or 1, as `batch` does."""
    values = np.ravel(value)
    return not values[:1].any() and bool(np.isin(np.diff(values), (0, 1)).all())


class Rule(NamedTuple):
    """What was decided about a field."""

    kind: str  # as in `kinds=`, where an index field's name means a row for each of its entries
    owner: Type = None  # the nodes or edges that it has a row for, if that is known
    longest: int = 1  # its most rows in any graph
    is_guess: bool = False  # it rests on values, which later graphs have to bear out
    is_single: bool = False  # Python's floats, which have no dtype, and all fit float32

    @property
    def axis(self) -> int:
        return -1 if self.kind in (*INDICES, OWN_EDGES) else 0


def names_in(argument: str, names: Collection[str] | None) -> list[str]:
    if isinstance(names, str):
        raise TypeError(f"{argument} is {names!r}; expected a list of names")
    return list(names or ())


def without(kinds: Declarations | None, exclude_keys: Collection[str] | None) -> Declarations:
    if not isinstance(kinds, Mapping | None):
        raise TypeError(f"kinds is {kinds!r}; expected a dict, such as {{'charge': 'node'}}")
    return {**(kinds or {}), **dict.fromkeys(names_in("exclude_keys", exclude_keys))}


def check_same_fields(odd: set[Field]) -> None:
    if odd:
        name = min(name for _, name in odd)
        raise ValueError(
            f"only some of the graphs have {name}; give it to all, or pass kinds={{{name!r}: None}}"
        )


def check_rows(name: str, found: int, expected: int, what: str) -> None:
    if found != expected:
        raise ValueError(
            f"{name} has {found} rows; expected a row for each of {expected} {what}. If it is of "
            f"something else, say so, as in kinds={{{name!r}: 'graph'}}"
        )


def check_free(stores: Mapping[Type, Collection[str]], key: Type, *names: str) -> None:
    """Refuses to write over a user's field called one of `names`. A `key` of None checks all."""
    homes = stores if key is None else [key, None, *[NODE] * (len(types_beside(key)) > 1)]
    if taken := {field_of(own) for home in homes for own in stores.get(home, ())} & {*names}:
        name = min(taken)
        raise ValueError(
            f"the graph has a field {name}, and the loader makes one of that name; rename it, or "
            f"leave it out with kinds={{{name!r}: None}}"
        )
