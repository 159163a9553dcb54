"""A small cache of what was computed from arrays, which keeps none of those arrays alive."""

import weakref
from collections.abc import Hashable
from typing import Any

# More than the edge types of a heterogeneous model, and far fewer than the graphs of a data set.
_MOST = 64


class Recent:
    """An entry goes when its source does, or when it is the oldest of too many."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[object, object]] = {}

    def get(self, source: object, label: Hashable) -> Any:
        """The value that was put, or None."""
        return self._entries.get((id(source), label), (None, None))[0]

    def put(self, source: object, label: Hashable, value: object) -> None:
        key, entries = (id(source), label), self._entries
        entries[key] = value, weakref.ref(source, lambda _: entries.pop(key, None))
        for oldest in list(entries)[:-_MOST]:
            entries.pop(oldest, None)
