"""Changes the behaviour of one module, by giving it a subclass of its own class."""

from collections.abc import Callable
from typing import Any, ClassVar, SupportsIndex


class Derived:
    """The base of such a subclass. No import can find it, so its pickle says how to remake it."""

    _derived_from: ClassVar[type]
    _derive: ClassVar[Callable[[type], type]]

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        cls: Any = type(self)
        return blank_derived, (cls._derive, cls._derived_from), self.__getstate__()


def subclass(
    derive: Callable[[type], type], cls: type, bases: tuple[type, ...], **members: object
) -> type:
    """Makes the result of `derive(cls)`, with the name and the docstring of `cls`."""
    members |= {name: getattr(cls, name) for name in ("__module__", "__qualname__", "__doc__")}
    members |= {"_derived_from": cls, "_derive": staticmethod(derive)}
    return type(cls.__name__, (Derived, *bases), members)


def blank_derived(derive: Callable[[type], type], cls: type) -> object:
    """A module with nothing in it yet. A pickle calls this, and then fills the module."""
    return object.__new__(derive(cls))
