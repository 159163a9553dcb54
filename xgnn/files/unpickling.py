"""The base of the readers of pickles. It imports nothing, and a damaged file cannot crash it."""

import io
import pickle
from collections.abc import Callable
from typing import Any, ClassVar

_MOST_MEMBERS = 10_000_000  # of a tuple, with those of the tuples in it


class Stream(io.BytesIO):
    """Reports a short read, which the Python unpickler would take for a short value."""

    def read(self, size: int | None = -1, /) -> bytes:
        chunk = super().read(size)
        if size is not None and len(chunk) < size:
            raise EOFError
        return chunk

    def readline(self, size: int | None = -1, /) -> bytes:
        line = super().readline(size)
        if not line.endswith(b"\n"):
            raise EOFError
        return line


def _measured(load_tuple: Callable[..., None]) -> Callable[..., None]:
    """Limits nested tuples. Hashing a deep one overflows the C stack, or can take for ever."""

    def load(unpickler: "Unpickler") -> None:
        load_tuple(unpickler)
        made, known = unpickler.stack[-1], vars(unpickler).setdefault("tuples", {})
        inner = [known.get(id(item), (1, 0)) for item in made if isinstance(item, tuple)]
        depth = 1 + max((depth for depth, _ in inner), default=0)
        members = len(made) + sum(count for _, count in inner)
        if depth > unpickler.deepest_tuple or members > _MOST_MEMBERS:
            raise ValueError("it nests tuples deeper than such files do")
        known[id(made)] = depth, members

    return load


# The Python unpickler, because the C one allocates as much memory as a damaged memo index says.
class Unpickler(pickle._Unpickler):
    """A subclass's `find_class` gives a stand-in for each name that it accepts."""

    deepest_tuple: ClassVar[int]
    stack: list[Any]

    dispatch = pickle._Unpickler.dispatch.copy()
    # A bytearray is allocated before it is read, so a damaged length would exhaust memory too.
    dispatch[pickle.BYTEARRAY8[0]] = dispatch[pickle.BINBYTES8[0]]
    for _opcode in pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3:
        dispatch[_opcode] = _measured(dispatch[_opcode])

    def find_class(self, module: str, name: str) -> object:
        raise NotImplementedError

    def get_extension(self, code: int) -> None:
        raise ValueError("it refers to a class by number")  # those are cached, past `find_class`
