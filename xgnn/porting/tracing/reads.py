"""Notes which fields of a `Data` a model asks for, whether the example has them or not."""

from collections.abc import Callable
from typing import Any

from xgnn.core.record import Data
from xgnn.porting.program import Path

EVERY_FIELD = "*"  # noted when the model goes through all that there are


def _noting(cls: Any, methods: tuple[str, ...], note: Callable[[object], None]) -> dict[str, Any]:
    def noted(method: str) -> Callable[..., Any]:
        def call(self: object, name: object, *rest: object) -> Any:
            note(name)
            return getattr(cls, method)(self, name, *rest)

        return call

    return {method: noted(method) for method in methods}


def watch(record: Any, path: Path, read: set[Path]) -> None:
    """Makes a record add each field that is read to `read`.

    It changes the record, so pass a copy.
    """

    def note(name: object) -> None:
        read.add((*path, EVERY_FIELD if name == "__dict__" else name))

    def listing(method: str) -> Callable[[dict[str, Any]], Any]:
        def call(self: dict[str, Any]) -> Any:
            note(EVERY_FIELD)
            return getattr(dict, method)(self)

        return call

    if isinstance(record, Data):
        members = _noting(type(record), ("__getattribute__",), note)
        record.__class__ = type(type(record).__name__, (type(record),), members)
        return
    members = _noting(dict, ("__getitem__", "__contains__", "get"), note)
    members |= {method: listing(method) for method in ("__iter__", "keys", "values", "items")}
    watched = type("dict", (dict,), members)
    for store in record.stores:  # all of PyG's ways to a field end in these
        store._mapping = watched(store._mapping)
