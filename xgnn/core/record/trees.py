"""`Data` as a pytree."""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Any, TypeAlias, TypeGuard

from xgnn.core.record.data import Data, in_order

# Each field's name, with its value if that is no array.
Static: TypeAlias = tuple[tuple[str, float | str | None], ...]


def flatten(data: Data) -> tuple[list[object], Static]:
    """The arrays, and everything else."""
    static = [(n, x if isinstance(x, int | float | str) else None) for n, x in in_order(data)]
    return [vars(data)[name] for name, value in static if value is None], tuple(static)


def unflatten(static: Static, arrays: Iterable[object]) -> Data:
    data, given = Data(), iter(arrays)
    vars(data).update({name: next(given) if value is None else value for name, value in static})
    return data


def _is_mixed(value: object) -> TypeGuard[dict[object, object]]:
    """Whether it is a dict by types of both nodes and edges, whose keys JAX cannot sort."""
    return isinstance(value, dict) and len({isinstance(key, tuple) for key in value}) > 1


def flatten_for_jax(data: Data) -> tuple[list[object], Static]:
    arrays, static = flatten(data)
    return [
        OrderedDict(sorted(x.items(), key=lambda item: repr(item[0]))) if _is_mixed(x) else x
        for x in arrays
    ], static


def unflatten_for_jax(static: Static, arrays: Iterable[Any]) -> Data:
    return unflatten(static, [dict(x) if _is_mixed(x) else x for x in arrays])
