"""The values of a heterogeneous graph, as the `forward` of a model for one type gets them."""

import operator
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

_BINARY = "add sub mul truediv floordiv mod pow matmul and or xor"
_OTHERS = "neg pos abs invert lt le gt ge eq ne setitem"


def _rebuilt(value: Any, is_leaf: Callable[[Any], bool], change: Callable[[Any], Any]) -> Any:
    """optree would do, but `torch.compile` cannot follow it, and a slice is no container to it."""
    if is_leaf(value):
        return change(value)
    if type(value) is tuple or type(value) is list:
        return type(value)([_rebuilt(x, is_leaf, change) for x in value])
    if type(value) is dict:
        return {key: _rebuilt(x, is_leaf, change) for key, x in value.items()}
    if type(value) is slice:
        return slice(*_rebuilt((value.start, value.stop, value.step), is_leaf, change))
    return value


def _each_typed(value: Any, change: Callable[[Any], Any]) -> Any:
    return _rebuilt(value, lambda x: isinstance(x, ByType), change)


def typed_in(value: object) -> list["ByType"]:
    found: list[ByType] = []
    _each_typed(value, lambda x: found.append(x))
    return found


class ByType:
    """An array for each type of node, or of edge, that acts as one array.

    Its operators, attributes and methods, and the functions of torch and of `xgnn.ops`, apply to
    each type by itself. The result has the types that all the operands have.
    """

    __array_ufunc__ = None  # so that NumPy leaves the operators to this class
    members: Mapping[Any, Any] = {}  # torch 2.11's compiler asks `bool` of a blank instance

    def __init__(self, members: Mapping[Any, Any]) -> None:
        self.members = members

    def apply(self, function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
        """`function` for each type, of arguments that hold this value and perhaps others."""
        typed = typed_in((args, kwargs))
        kinds = [kind for kind in self.members if all([kind in x.members for x in typed])]  # noqa: C419
        if not kinds and self.members:
            raise TypeError(
                f"values of the types {' and '.join(str(list(x.members)) for x in typed)} cannot "
                "be combined; nodes and edges meet only in a convolution"
            )
        results = {}
        for kind in kinds:
            own, named = _each_typed((args, kwargs), lambda x, kind=kind: x.members[kind])  # type: ignore[misc]
            results[kind] = function(*own, **named)
        return ByType(results)

    def agreed(self, function: Callable[[Any], Any]) -> Any:
        """For what Python needs as one value, such as the condition of an `if`."""
        found = [function(member) for member in self.members.values()]
        if any([value != found[0] for value in found]):  # noqa: C419
            raise ValueError(
                f"the types {list(self.members)} give {found} for {function.__name__}(), where "
                "forward needs one value; move that step into a module of its own"
            )
        return found[0]

    @classmethod
    def __torch_function__(
        cls, function: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        return typed_in((args, kwargs))[0].apply(function, *args, **kwargs or {})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self.apply(getattr, self, name)

    def __call__(self, *args: object, **kwargs: object) -> Any:
        return self.apply(lambda method, /, *a, **k: method(*a, **k), self, *args, **kwargs)

    def __getitem__(self, key: Any) -> Any:
        """A type gives its own array."""
        is_type = isinstance(key[0] if type(key) is tuple and key else key, str)
        return self.members[key] if is_type else self.apply(operator.getitem, self, key)

    def __iter__(self) -> Iterator[Any]:
        return iter([self[place] for place in range(len(self))])

    def __len__(self) -> int:
        return self.agreed(len)  # type: ignore[no-any-return]

    def __bool__(self) -> bool:
        return len(self.members) > 0 and self.agreed(bool)

    def __int__(self) -> int:
        return self.agreed(int)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"ByType({self.members})"


def _operator(name: str, is_reflected: bool) -> Callable[..., Any]:
    function = getattr(operator, f"__{name}__")

    def method(self: ByType, *others: object) -> Any:
        return self.apply(function, *((*others, self) if is_reflected else (self, *others)))

    return method


for _name in f"{_BINARY} {_OTHERS}".split():
    setattr(ByType, f"__{_name}__", _operator(_name, False))
for _name in _BINARY.split():
    setattr(ByType, f"__r{_name}__", _operator(_name, True))


def _as_typed(value: Any, kinds: Collection[object] | None = None) -> Any:
    def is_by_type(x: object) -> bool:
        return isinstance(x, Mapping) and (kinds is None or not x or any([k in kinds for k in x]))  # noqa: C419

    return _rebuilt(value, is_by_type, lambda members: ByType(members))


def _as_dicts(value: Any) -> Any:
    return _each_typed(value, lambda x: dict(x.members))


def on_dicts(function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
    """Calls a function that takes dicts by node or edge type, from a model under `to_hetero`.

    Under `to_hetero`, each value in `forward` stands for one array of every type. `function` gets
    such values as dicts, and the dicts that it returns become such values again. If no argument is
    such a value, this is a plain call.
    """
    if not typed_in((args, kwargs)):
        return function(*args, **kwargs)
    return _as_typed(function(*_as_dicts(args), **_as_dicts(kwargs)))


def on_types(
    kinds: Collection[object], function: Callable[..., Any], /, *args: object, **kwargs: object
) -> Any:
    """Calls a `forward` that was written for one type, with dicts by type as its arguments.

    Each dict whose keys are among `kinds` reaches `function` as one value that acts like an array,
    and computes for every type. Such values in the result become dicts again. This is the reverse
    of [`on_dicts`][xgnn.spec.on_dicts].
    """
    named = {name: _as_typed(value, kinds) for name, value in kwargs.items()}
    out = function(*_as_typed(args, kinds), **named)
    return out if typed_in((args, kwargs)) else _as_dicts(out)
