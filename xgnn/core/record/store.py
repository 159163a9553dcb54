"""Fields by name, as PyG's programs read them: a graph's, or those of one of its types."""

from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

from xgnn.core.record.values import count_edges, first_rows, integers, shown, width

T = TypeVar("T")
EdgeType: TypeAlias = tuple[str, str, str]

# The fields that show a type of nodes, and how many there are.
OF_NODES = ("x", "pos", "batch", "n_id", "node_id", "train_mask", "val_mask", "test_mask")
# A sampled batch has one of each, which PyG's programs read from the type of its seeds.
_OF_THE_SEEDS = ("batch_size", "input_id", "seed_mask")


class derived(Generic[T]):  # named as `property` is
    """A property that gives way to a field of the same name, so that it hides no user's field."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, record: object, owner: type | None = None) -> T:
        return self if record is None else self.compute(record)  # type: ignore[return-value]

    if TYPE_CHECKING:  # setting it makes a field

        def __set__(self, record: object, value: T) -> None: ...


def full_edge_type(key: str | tuple[str, ...], known: Collection[EdgeType]) -> EdgeType | None:
    """The type that a relation alone, or its two ends alone, stand for; None if there is none."""
    if isinstance(key, tuple) and len(key) == 3:
        return key
    found = [full for full in known if key in (full[1], full[::2])]
    if len(found) > 1:
        raise KeyError(f"{key!r} may mean any of {found}; give all three parts")
    return found[0] if found else None


class Named:
    """What a `Data` and a `Store` share. A field that is None is absent."""

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields as a dict by name."""
        raise NotImplementedError

    def keys(self) -> list[str]:
        """Returns the names of the fields."""
        return list(self.to_dict())

    def items(self) -> list[tuple[str, Any]]:
        """Returns a pair of the name and the value for each field."""
        return list(self.to_dict().items())

    def get(self, name: str, default: object = None) -> Any:
        """Returns the value of a field, or `default` if the field is absent."""
        return self.to_dict().get(name, default)

    def __contains__(self, name: object) -> bool:
        return name in self.to_dict()


class Store(Named):
    """The fields of one type of nodes or edges: `data["paper"].x` is `data.x["paper"]`."""

    __slots__ = ("_data", "_key")
    _data: Any
    _key: str | EdgeType

    def __init__(self, data: object, key: str | EdgeType) -> None:
        object.__setattr__(self, "_data", data)
        object.__setattr__(self, "_key", key)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Store, (self._data, self._key)

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields of this type as a dict by name."""
        return {name: x for name in vars(self._data) if (x := self._field(name)) is not None}

    def _field(self, name: str) -> Any:
        whole = getattr(self._data, name, None)  # not `vars`, so that `from_torch` sees the read
        return whole.get(self._key) if type(whole) is dict else None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in ("_data", "_key"):
            raise AttributeError(name)
        found = self._field(name)
        if found is None and name in _OF_THE_SEEDS and type(self._data.get(name)) is not dict:
            found = self._data.get(name)
        if found is None:
            raise AttributeError(f"{self._key!r} has no field {name}, only {self.keys()}")
        return found

    def __setattr__(self, name: str, value: object) -> None:
        whole = vars(self._data).get(name)
        if whole is not None and type(whole) is not dict:
            raise ValueError(
                f"{name} is a field of the whole graph, so {self._key!r} cannot have one of that "
                "name; rename one of them"
            )
        # In a new dict, since a shallow copy of the graph shares the old one.
        by_type = (whole or {}) | {self._key: value}
        by_type = {key: x for key, x in by_type.items() if x is not None}
        if by_type or name == "edge_index":
            vars(self._data)[name] = by_type
        else:
            vars(self._data).pop(name, None)

    def __delattr__(self, name: str) -> None:
        if name in self:
            setattr(self, name, None)

    def __iter__(self) -> Iterator[str]:
        return iter(self.to_dict())

    def __getitem__(self, name: str) -> Any:
        return self.to_dict()[name]

    __setitem__, __delitem__ = __setattr__, __delattr__

    @property
    def num_nodes(self) -> int:
        """The number that was set, or the rows of a node field, or the largest index plus 1."""
        if isinstance(self._key, tuple):
            raise AttributeError
        if (given := self._field("num_nodes")) is not None:
            return given  # type: ignore[no-any-return]
        rows = first_rows(*map(self._field, (*OF_NODES, "y")))
        if rows is not None:
            return rows
        lasts = [
            int(ends.max(initial=-1))
            for key, index in self._data.edge_index.items()
            if self._key in key[::2]
            for end, ends in zip(key[::2], integers(index), strict=True)
            if end == self._key
        ]
        return max(lasts, default=-1) + 1

    @property
    def num_edges(self) -> int:
        """The number of edges."""
        return count_edges(self._field("edge_index"))

    @property
    def num_features(self) -> int:
        """The width of `x`, or for edges of `edge_attr`."""
        return width(self._field("x" if isinstance(self._key, str) else "edge_attr"))

    num_node_features = num_edge_features = num_features

    def __repr__(self) -> str:
        return f"Store({', '.join(f'{name}={shown(value)}' for name, value in self.items())})"
