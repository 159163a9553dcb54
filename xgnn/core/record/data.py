"""`Data`, with the interface that PyG's programs use."""

import copy
import numbers
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import optree

from xgnn.core.graph import Graph, Operators, map_arrays
from xgnn.core.record.cuts import Cuts, graphs_of
from xgnn.core.record.store import OF_NODES, EdgeType, Named, Store, derived, full_edge_type
from xgnn.core.record.structure import Structure
from xgnn.core.record.values import (
    count_edges,
    first_rows,
    is_jax_array,
    is_numeric,
    is_tensor,
    shown,
    width,
)

Key: TypeAlias = str | tuple[str, ...]  # of a field or of a type
_IDS = ("n_id", "node_id", "node_ids")  # the fields that have an id for each node
PADDING_MASKS = ("node_mask", "edge_mask", "graph_mask")


class Data(Named, Structure):
    """A graph, or a batch of graphs, as arrays under PyG's names.

    It takes any field by keyword. The fields listed below are None unless they are given. It is a
    pytree in both torch and JAX, in which Python numbers and strings are static.

    In a heterogeneous graph, each field is a dict by the type of node or edge.

    | Expression | Gives |
    |---|---|
    | `data.x` or `data["x"]` | A field |
    | `data.x_dict` | A field of a heterogeneous graph, as a dict by type |
    | `data["paper"]` | The fields of one type of node or edge |
    | `batch[0]` | One graph of a batch |

    Attributes:
        x: The node features, `[nodes, features]`.
        edge_index: The edges, `[2, edges]`, with the sources in row 0 and the targets in row 1.
        y: The labels, of the nodes or of the graph.
        train_mask: Booleans `[nodes]` that are true for the training nodes.
        val_mask: Booleans `[nodes]` that are true for the validation nodes.
        test_mask: Booleans `[nodes]` that are true for the test nodes.
        edge_attr: The edge features, `[edges, ...]`.
        edge_weight: The weights of the edges, `[edges]`.
        pos: The positions of the nodes, `[nodes, axes]`.
        batch: The graph of each node, `[nodes]`, with -1 for padding.
        node_ids: The id that each node had in its file, `[nodes]`, if that is not its index.
    """

    __slots__ = ("__dict__", "__weakref__", "_cuts")  # the cuts of a batch are no field
    _cuts: tuple[Any, ...]

    def __init__(
        self,
        x: object = None,
        edge_index: object = None,
        edge_attr: object = None,
        y: object = None,
        pos: object = None,
        **values: object,
    ) -> None:
        given = {"x": x, "edge_index": edge_index, "edge_attr": edge_attr, "y": y, "pos": pos}
        vars(self).update({name: x for name, x in (given | values).items() if x is not None})

    if TYPE_CHECKING:  # a field may hold either framework's array, NumPy's, a dict, or None

        def __setattr__(self, name: str, value: object) -> None: ...

    else:
        x = edge_index = y = train_mask = val_mask = test_mask = None
        edge_attr = edge_weight = pos = batch = node_ids = None

    def __getattr__(self, name: str) -> Any:
        field = name.removesuffix("_dict")
        if field != name and not name.startswith("_") and isinstance(self.edge_index, dict):
            if field == "num_nodes":
                return {key: Store(self, key).num_nodes for key in self.node_types}
            if type(by_type := getattr(self, field, None)) is dict:
                return dict(by_type)
        if not name.startswith("_") and hasattr(type(self), name):
            return object.__getattribute__(self, name)  # a property, which raises its own message
        hint = ""
        if name in PADDING_MASKS:
            hint = '; only a padded batch has it, as from xgnn.data.DataLoader(framework="jax")'
        raise AttributeError(f"the graph has no field or method {name}{hint}")

    def __getstate__(self) -> object:
        return object.__getstate__(self)  # pickle's oldest protocols ask for it beside slots

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields as a dict by name."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self.items())

    def __call__(self, *names: str) -> Iterator[tuple[str, Any]]:
        """The name and the value of each of these fields that is there."""
        return ((name, self.get(name)) for name in names or self.keys() if name in self)

    def _type(self, key: Key) -> str | EdgeType | None:
        """The type of nodes or edges that a key names; None if it names a field."""
        known = self.edge_index
        if not isinstance(known, dict):
            if isinstance(key, str):
                return None
            raise KeyError(f"{key!r} is no field; for several types, start from HeteroData()")
        if isinstance(key, str) and key in self.node_types:
            return key
        # A field that some types have, such as "category", leaves its name free for a type.
        value = vars(self).get(key) if isinstance(key, str) else None
        if value is not None and (type(value) is not dict or hasattr(Data, str(key))):
            return None
        found = full_edge_type(key, known) or key
        if isinstance(found, tuple):
            return found if len(found) == 3 else (found[0], "to", found[-1])
        return found

    def __getitem__(self, key: Key | int | slice) -> Any:
        if isinstance(key, slice):
            return self._graphs(range(self._joined().num_graphs)[key])
        if isinstance(key, int | numbers.Integral):
            return self._graphs([range(self._joined().num_graphs)[key]])[0]
        found = self._type(key)
        return self.to_dict()[str(key)] if found is None else Store(self, found)

    def __len__(self) -> int:
        if "num_graphs" not in vars(self):
            raise TypeError("only a batch of graphs has a length; see num_nodes or keys()")
        return self._joined().num_graphs if hasattr(self, "_cuts") else int(self.num_graphs)

    def __bool__(self) -> bool:
        return True

    def __setitem__(self, key: Key, value: object) -> None:
        found = self._type(key)
        if found is None or (isinstance(found, str) and found not in self.node_types):
            setattr(self, str(key), value)
        else:
            raise TypeError(f"{found!r} is a type; set one of its fields, as in data[type].x = x")

    def __delitem__(self, key: Key) -> None:
        if (found := self._type(key)) is None:
            vars(self).pop(str(key), None)
        else:
            for name in Store(self, found).to_dict():
                del Store(self, found)[name]

    @derived
    def node_types(self) -> list[str]:
        """The types of nodes of a heterogeneous graph."""
        ends = [end for edge in self.edge_types for end in edge[::2]]
        counted = [vars(self).get(name) for name in (*OF_NODES, "num_nodes")]
        return [*dict.fromkeys([*(k for x in counted if type(x) is dict for k in x), *ends])]

    @derived
    def edge_types(self) -> list[EdgeType]:
        """The types of edges of a heterogeneous graph."""
        if not isinstance(self.edge_index, dict):
            raise AttributeError("the graph has only one type of nodes, and one of edges")
        return list(self.edge_index)

    def metadata(self) -> tuple[list[str], list[EdgeType]]:
        """Returns the node types and the edge types, as `to_hetero` takes them."""
        return self.node_types, self.edge_types

    def _count_nodes(self) -> int:
        """The number of nodes.

        Unless it was set, it is the number of rows in `x`, `pos`, `batch` or a field of ids such as
        `n_id`. Without any of them it is the largest index plus 1, so set it if the last nodes may
        have no edges.
        """
        if "num_nodes" in vars(self):  # reached from a subclass's property, through super()
            return vars(self)["num_nodes"]  # type: ignore[no-any-return]
        if isinstance(self.edge_index, dict):
            raise AttributeError(
                "a heterogeneous graph has a number of nodes for each type, in num_nodes_dict"
            )
        if (rows := first_rows(self.x, self.pos, self.batch)) is not None:
            return rows
        if isinstance(self.edge_index, Graph):
            return int(self.edge_index.num_targets)
        if (rows := first_rows(*[getattr(self, name, None) for name in _IDS])) is not None:
            return rows
        return int(self.edge_index.max()) + 1 if self.num_edges else 0

    # Dynamo in torch 2.11 would recurse for ever on a `property` that reads its own field.
    num_nodes = derived(_count_nodes)

    @property
    def num_edges(self) -> int:
        """The number of directed edges: an undirected edge counts twice."""
        given = self.edge_index
        return sum(map(count_edges, given.values() if isinstance(given, dict) else [given]))

    @property
    def num_features(self) -> int:
        """The length of the last axis of `x`, or 0 if there is no `x`."""
        if isinstance(self.x, dict):
            raise AttributeError("a heterogeneous graph has a number of features for each type")
        return width(self.x)

    @derived
    def num_node_features(self) -> int | dict[str, int]:
        """The width of `x`, by type if there are several."""
        if isinstance(self.edge_index, dict):
            return {key: Store(self, key).num_features for key in self.node_types}
        return self.num_features

    @derived
    def num_edge_features(self) -> int | dict[EdgeType, int]:
        """The width of `edge_attr`, by type if there are several."""
        if isinstance(self.edge_index, dict):
            return {key: Store(self, key).num_features for key in self.edge_types}
        return width(self.edge_attr)

    @property
    def num_classes(self) -> int:
        """The number of classes.

        Unless it was set, it is the largest label plus 1. If `y` has several columns, as one-hot
        and multi-label targets do, it is the number of columns.
        """
        if "num_classes" in vars(self):
            return vars(self)["num_classes"]  # type: ignore[no-any-return]
        if getattr(self.y, "ndim", 0) > 1 and self.y.shape[-1] > 1:
            return int(self.y.shape[-1])
        return int(self.y.max()) + 1 if self.y is not None and len(self.y) else 0

    @num_classes.setter
    def num_classes(self, count: int) -> None:
        vars(self)["num_classes"] = count

    def _changed(self, change: Callable[[Any], object], names: Collection[str] = ()) -> Self:
        """A copy, with each value changed in the named fields, or else in all."""
        fields: Any = {name: x for name, x in vars(self).items() if not names or name in names}
        result = copy.copy(self)
        vars(result).update(optree.tree_map(change, fields, is_leaf=_is_whole))
        return result

    def to(self, device: object, *fields: str | bool, non_blocking: bool = False) -> Self:
        """Returns the graph with its arrays as torch tensors on a device.

        In JAX, use `jax.device_put(data)`.

        Args:
            device: The torch device.
            *fields: The names of the fields to move. By default all are moved.
            non_blocking: Whether the copies may be asynchronous. As in torch, it may also be passed
                by position.
        """
        import torch

        if isinstance(device, torch.dtype | torch.Tensor):  # torch would cast the indices too
            raise TypeError(f"device has type {type(device).__name__}; cast each field by itself")
        non_blocking = non_blocking or True in fields

        def moved(value: Any) -> Any:
            if is_numeric(value) or is_jax_array(value):
                value = Operators.to_torch(value)
            return value.to(device, non_blocking=non_blocking) if hasattr(value, "to") else value

        return self._changed(moved, [name for name in fields if isinstance(name, str)])

    def cpu(self) -> Self:
        """The same as `to("cpu")`."""
        return self.to("cpu")

    def cuda(self, device: object = "cuda", non_blocking: bool = False) -> Self:
        """The same as `to("cuda")`."""
        return self.to(device, non_blocking=non_blocking)

    def clone(self) -> Self:
        """Returns a copy that shares no array. Gradients flow through the copies of tensors."""
        return self._changed(lambda x: x.clone() if is_tensor(x) else copy.deepcopy(x))

    def detach(self) -> Self:
        """Returns the graph with its tensors cut off from their gradients."""
        return self._changed(lambda x: x.detach() if is_tensor(x) else x)

    def pin_memory(self) -> Self:
        """Returns the graph with its tensors in page-locked memory, which a GPU reads faster."""

        def pinned(value: Any) -> Any:
            if isinstance(value, Graph):
                return map_arrays(pinned, value)
            return value.pin_memory() if is_tensor(value) and value.is_cpu else value

        return self._changed(pinned)

    def _joined(self) -> Cuts:
        if not hasattr(self, "_cuts"):
            raise TypeError(
                "only a batch of whole graphs can be taken apart, as DataLoader or "
                "Batch.from_data_list gave it, and not after jit or tree.map has rebuilt it"
            )
        return Cuts(*self._cuts)

    def _graphs(self, wanted: Sequence[int]) -> list["Data"]:
        cuts = self._joined()
        graphs = [Data(**fields) for fields in graphs_of(vars(self), cuts, wanted)]
        for graph, place in zip(graphs, wanted, strict=True):
            if isinstance(self.edge_index, dict) and graph.edge_index is None:
                graph.edge_index = {}
            for key, counts in cuts.counts.items():
                if isinstance(key, str):
                    nodes: Data | Store = Store(graph, key) if key else graph
                    if first_rows(nodes.get("x"), nodes.get("pos")) != counts[place]:
                        nodes["num_nodes"] = counts[place]
        return graphs if cuts.subclass is None else [_as_a(cuts.subclass, x) for x in graphs]

    def to_data_list(self) -> list["Data"]:
        """Splits a batch into its graphs, without the padding.

        Fields that were added to the batch later are split too.
        """
        return self._graphs(range(self._joined().num_graphs))

    def __inc__(self, key: str, value: Any, store: Store | None = None, **_: object) -> Any:
        """Returns what this graph adds to the field `key` of the later graphs in a batch.

        It is the number of nodes for `face` and for a name that contains "index", and otherwise 0.
        A subclass may override it, as in PyG.
        """
        if not _lists_nodes(key):
            return 0
        if isinstance(store, Store) and isinstance(ends := store._key, tuple):
            return [[Store(self, end).num_nodes] for end in ends[::2]]
        return (store if isinstance(store, Store) else self).num_nodes

    def __cat_dim__(self, key: str, value: Any, *_: object, **__: object) -> int | None:
        """Returns the axis along which a batch joins the field `key`, or None for a new axis.

        It is the last axis for `face` and for a name that contains "index", and otherwise the
        first. A subclass may override it, as in PyG.
        """
        return -1 if _lists_nodes(key) else 0

    def __repr__(self) -> str:
        fields = (f"{name}={shown(value)}" for name, value in in_order(self))
        return f"{type(self).__name__}({', '.join(fields)})"


def _as_a(cls: type, graph: Data) -> Any:
    """As a subclass of either library's `Data`, whose own `__init__` may take anything."""
    base: Any = next(x for x in cls.__mro__ if x is Data or x.__module__.startswith("torch_geo"))
    result: Any = object.__new__(cls)
    if base is not Data and isinstance(graph.edge_index, dict):
        by_type = {key: graph[key].to_dict() for types in graph.metadata() for key in types}
        base.__init__(result, by_type, **{n: x for n, x in graph if type(x) is not dict})
    else:
        base.__init__(result, **graph.to_dict())
    return result


def _lists_nodes(name: str) -> bool:
    return "index" in name or name == "face"


def _is_whole(value: object) -> bool:
    """Only plain containers are looked into. A `Graph` or a user's class has its own `to`."""
    return type(value) not in (dict, list, tuple)


_FIRST = ("x", "edge_index", "y", "train_mask", "val_mask", "test_mask")


def in_order(data: Data) -> list[tuple[str, object]]:
    names = [*_FIRST, *sorted(name for name in vars(data) if name not in _FIRST)]
    return [(name, vars(data)[name]) for name in names if vars(data).get(name) is not None]
