"""The edges of one propagation, and the arguments that its steps ask for by name.

Every way to pass messages goes through a `Route`: `ops.propagate`, the specs, each host's
`MessagePassing`, and PyG's layers under `accelerate`. `Route.send` has a message whole, from its
gathers to its reduction, wherever no hook or step of a user's comes between them.
"""

import inspect
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from types import FunctionType, MethodType
from typing import Any, TypeAlias, TypeVar, cast

from xgnn import messages as engine
from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Adj, Graph
from xgnn.core.namespace import along, lift
from xgnn.ops.build import as_graph, from_ends
from xgnn.ops.checks import as_index, check_rows, graph_in, node_axis
from xgnn.ops.edge_rows import EDGE_VALUES, edge_axis, filled, may_be_table
from xgnn.ops.frameworks import converted, framework_of, is_dense, namespace
from xgnn.ops.messages import gather, reduce_named, spmm
from xgnn.ops.padding import may_be_padded, real_rows, with_stand_ins
from xgnn.ops.shards import Shard
from xgnn.ops.sparse import holds_tensors, is_matrix, is_sparse_tensor, native
from xgnn.ops.structure import edge_index_of, reverse

T = TypeVar("T")
Asked: TypeAlias = list[str]  # the names of a step's arguments
Sides: TypeAlias = Sequence[Size | None]

SOURCE, TARGET = 0, 1
# What the edges themselves give. Any other name that ends in _i or _j is gathered.
OF_THE_EDGES = (
    *("index", "ptr", "dim_size", "size", "size_i", "size_j"),
    *("edge_index", "edge_index_i", "edge_index_j", "adj_t"),
)
_OF_SOURCES = ("size", "size_j", "edge_index", "edge_index_j", "graph")
_RESULT = "the result of message"


def asked_by(step: Callable[..., object], skip: int = 0) -> Asked:
    """The arguments of a step that are filled by name: all but its first `skip`."""
    function = step.__func__ if isinstance(step, MethodType) else step
    if not isinstance(function, FunctionType) or hasattr(function, "__wrapped__"):
        parameters = list(inspect.signature(step).parameters.values())[skip:]
        return [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    # `torch.compile` cannot take the signature of a lambda, and eagerly this is ten times as fast.
    code = function.__code__
    start = min(skip + isinstance(step, MethodType), code.co_argcount)
    return list(code.co_varnames[start : code.co_argcount + code.co_kwonlyargcount])


def origin_of(name: str) -> str:
    """The array that an argument comes from: "x" for `x_j`, and for most the name itself."""
    return name[:-2] if name[-2:] in ("_i", "_j") and name not in OF_THE_EDGES else name


def _by_parts(function: Callable[[Array], Array], x: Any) -> Array:
    """A linear function of real arrays, on a complex one too."""
    if "complex" not in str(x.dtype):
        return function(x)
    return function(x.real) + function(x.imag) * 1j


class Route:
    """Sorts the edges, with the numbers of nodes that the gathered arrays have.

    Args:
        edges: in any form that `as_graph` takes.
        arrays: what the steps may ask for. An array of the nodes may be a pair.
        names: all that the steps do ask for.
        size: the numbers of nodes in the two rows of an `edge_index`.
        node_dim: the axis of the nodes, and of the edges.
        is_reversed: whether row 1 of an `edge_index` sends.
        by_rows: whether a pair is in the order of those rows, and not (sources, targets).
    """

    _stored: Array | None  # the values of a sparse matrix

    def __init__(
        self,
        edges: Adj,
        arrays: Mapping[str, Any],
        names: Collection[str],
        size: Sides | None = None,
        node_dim: int = 0,
        is_reversed: bool = False,
        by_rows: bool = False,
    ) -> None:
        if size is not None and (not isinstance(size, (tuple, list)) or len(size) != 2):
            raise ValueError(f"size is {size}; expected two numbers of nodes, or None")
        self.edges, self.arrays, self.node_dim = edges, arrays, node_dim
        self.needs_stand_ins = True  # false for a message that is finite on a row of zeros
        self._is_reversed, self._swaps_pairs = is_reversed, is_reversed and by_rows
        self._of_nodes = {origin_of(name) for name in names if origin_of(name) != name}
        self._stored = None
        self._prepare(names, size)

    def _prepare(self, names: Collection[str], size: Sides | None) -> None:
        """Finds the framework of the arrays, and sorts the edges."""
        edges, arrays = self.edges, self.arrays
        named = {name: x for name, x in self._node_arrays() if framework_of(x)}
        others = {} if named else {name: x for name, x in arrays.items() if framework_of(x)}
        self.xp, self._like = namespace(**{"edge_index": holds_tensors(edges)} | named | others)
        if isinstance(edges, Graph) and size is None:
            graph = graph_in(self.xp, edges, self._like)
        elif isinstance(edges, (Graph, Shard)) or is_matrix(edges):
            sides = None if size is None else (size[0], size[1])
            graph, self._stored = as_graph(self._own(edges), size=sides)
        else:
            graph = self._sorted(names, self._turned(size or (None, None)))
        self.graph = reverse(graph) if self._is_reversed else graph

    def _turned(self, two: Sequence[Any]) -> list[Any]:
        """From the order of the rows of `edge_index` to (sources, targets), or back."""
        return [two[1], two[0]] if self._is_reversed else [two[0], two[1]]

    def _own(self, edges: Adj) -> Adj:
        """The edges in the framework of the arrays, if they are NumPy's or SciPy's."""
        if isinstance(edges, Graph):
            return graph_in(self.xp, edges, self._like)
        if is_dense(edges) and framework_of(edges) is None:
            return self.xp.asarray(edges, self._like)
        return cast(Adj, native(self.xp, edges, self._like))

    def _pair(self, name: str) -> Sequence[Any]:
        """An array of the nodes, as (the sources', the targets')."""
        value = self.arrays.get(name)
        if not isinstance(value, (tuple, list)):
            return value, value
        if len(value) != 2:
            raise ValueError(f"{name} has {len(value)} members; expected an array or a pair")
        return (value[1], value[0]) if self._swaps_pairs else value

    def _node_arrays(self) -> list[tuple[str, Any]]:
        return [(name, x) for name in sorted(self._of_nodes) for x in self._pair(name)]

    def _sorted(self, names: Collection[str], sizes: list[Size | None]) -> Graph:
        """The graph of an `edge_index`. A single array gives a size only where it is gathered."""
        for name in names:
            if (origin := origin_of(name)) != name:
                is_pair = isinstance(self.arrays.get(origin), (tuple, list))
                for side in (SOURCE, TARGET) if is_pair else (int(name[-1] == "i"),):
                    if sizes[side] is None and is_dense(x := self._pair(origin)[side]):
                        sizes[side] = x.shape[node_axis(origin, x, self.node_dim)]
        xp, edges = self.xp, cast(Any, self._own(self.edges))
        if hasattr(edges, "sparse_size"):  # PyG's EdgeIndex
            own = self._turned(edges.sparse_size())
            sizes = [own[side] if sizes[side] is None else sizes[side] for side in (SOURCE, TARGET)]
        sources, targets = sizes
        if sources is None:
            index = as_index(xp, "edge_index", edges, self._like, ndim=2)
            sending, receiving = self._turned(index)
            if targets is None:
                sources, targets = xp.extent(sending, "size"), xp.extent(receiving, "size")
            elif xp.can_read(sending):  # there may be more of them than targets
                sources = max(xp.extent(sending, "size"), targets)
            elif not any([name in names for name in _OF_SOURCES]):  # noqa: C419
                # A trace cannot count them, and no step reads them, so one stands for them all.
                ends = self._turned([xp.where(sending < 0, sending, 0), receiving])
                edges, sources = xp.stack(ends, 0), 1
            else:
                sources = targets
        first, second = self._turned([sources, sources if targets is None else targets])
        return as_graph(edges, size=(first, second))[0]

    def is_padded(self) -> bool:
        """False only if no edge is padding."""
        return may_be_padded(self.xp, self.graph.by_target.index)

    def _has_rows_to_fill(self) -> bool:
        return self.needs_stand_ins and self.is_padded()

    def gather(self, name: str, x: Any, side: int) -> Any:
        """The rows of `x` at one end of each edge. Those of a padded edge repeat a real edge's."""
        if framework_of(x) is None and not is_dense(x):  # None, or anything else that is no array
            return x
        xp, graph = self.xp, self.graph
        x = converted(xp, name, x, self._like)
        check_rows(xp, name, x, graph, "targets" if side == TARGET else "sources", self.node_dim)
        axis = node_axis(name, x, self.node_dim)

        def gathered(x: Array) -> Array:
            rows = gather(xp, graph, x, "dst" if side == TARGET else "src")
            if not self._has_rows_to_fill():
                return rows
            # The two ends differ, so that an edge has a length even if all are padded.
            return with_stand_ins(rows, graph, 0.5 if side == TARGET else 1)

        return along(xp, axis, lambda rows: _by_parts(gathered, rows), x)

    def _of_edges(self, name: str, x: Any) -> Any:
        if name in self._of_nodes or framework_of(x) is None or not self._has_rows_to_fill():
            return x
        axis = edge_axis(self.xp, self.graph, x, self.node_dim)
        return x if axis is None else filled(self.xp, self.graph, name, x, axis)

    def without_padding(self, names: Collection[str]) -> "tuple[Route, Array] | None":
        """For code that knows no -1: the real edges with their rows, and where those were.

        None if there is no padding; in a trace; and if an argument's rows may not be the edges'.
        """
        xp, graph = self.xp, self.graph
        if (real := real_rows(graph)) is None:
            return None
        own = [n for n in names if origin_of(n) == n and n not in (*OF_THE_EDGES, *self._of_nodes)]
        given = {n: self.argument(n, per_edge=False) for n in own if n != "graph" and self.has(n)}
        has_ids = any(is_dense(x) and "int" in xp.dtype_name(x) for x in given.values())
        for name, x in given.items():
            if isinstance(x, tuple | list | dict):
                return None
            if (axis := edge_axis(xp, graph, x, self.node_dim)) is not None:
                is_looked_up = has_ids and name not in EDGE_VALUES and "int" not in xp.dtype_name(x)
                if is_looked_up or may_be_table(xp, graph, name, x, axis):
                    return None
                given[name] = x[(*[slice(None)] * axis, real)]
        source, target = graph.by_source.index[real], graph.by_target.index[real]
        graph = from_ends(xp, source, target, graph.num_sources, graph.num_targets, derived=True)
        edges, arrays = reverse(graph) if self._is_reversed else graph, {**self.arrays, **given}
        options = self.node_dim, self._is_reversed, self._swaps_pairs
        return Route(edges, arrays, names, None, *options), real

    def zeroed(self, messages: Any) -> Any:
        """With zeros in the padded rows, which a user's `aggregate` may add to the last node."""
        if type(messages) in (tuple, list):
            return type(messages)([self.zeroed(member) for member in messages])
        if not self._has_rows_to_fill():
            return messages
        xp, graph = self.xp, self.graph
        if (axis := edge_axis(xp, graph, messages, self.node_dim)) is None:
            return messages
        is_padded = lift(graph.by_target.index == -1, messages.ndim - axis)

        def filled(rows: Array) -> Array:
            return xp.cast(xp.where(is_padded, 0, rows), rows.dtype)

        return filled(messages) if axis else engine.padded(graph.by_target.index, messages, filled)

    def _is_sorted(self) -> bool:
        """Whether the edges came in the order of their targets, as PyG's `ptr` promises."""
        edges: Any = self.edges
        if not is_matrix(edges):  # it may be PyG's EdgeIndex
            order = "is_sorted_by_row" if self._is_reversed else "is_sorted_by_col"
            return not isinstance(edges, Graph) and getattr(edges, order, False)
        return is_sparse_tensor(edges) or str(getattr(edges, "layout", "")) == "torch.sparse_csr"

    def _of_the_edges(self, name: str) -> object:
        xp, graph = self.xp, self.graph
        if name in ("index", "edge_index_i", "edge_index_j"):
            end = "source" if name == "edge_index_j" else "target"
            index = xp.cast(graph[end == "target"].index, xp.default_int())
            engine.note_index(graph, end, index)
            return index
        if name == "ptr":
            return xp.cast(graph.by_target.rowptr, xp.default_int()) if self._is_sorted() else None
        if name == "adj_t":
            return self.edges if is_matrix(self.edges) else None
        if name == "edge_index":
            if isinstance(self.edges, Graph):
                return edge_index_of(self.edges)
            return None if is_matrix(self.edges) else self.edges
        if name == "size":
            return self._turned([graph.num_sources, graph.num_targets])
        return graph.num_sources if name == "size_j" else graph.num_targets

    def has(self, name: str) -> bool:
        is_stored = name in EDGE_VALUES and is_matrix(self.edges)
        return origin_of(name) in self.arrays or name in (*OF_THE_EDGES, "graph") or is_stored

    def argument(self, name: str, *, per_edge: bool = True) -> Any:
        """What a step gets under this name. Without `per_edge`, padded rows stay as they are."""
        if name in OF_THE_EDGES:
            return self._of_the_edges(name)
        if (origin := origin_of(name)) != name:
            side = TARGET if name[-1] == "i" else SOURCE
            return self.gather(origin, self._pair(origin)[side], side)
        if name == "graph" and name not in self.arrays:
            return self.graph
        value = self.arrays.get(name)
        if value is None and name in EDGE_VALUES and self._stored is not None:
            # A number for each edge is a weight or a type, and not features.
            value = None if name == "edge_attr" and self._stored.ndim == 1 else self._stored
        return self._of_edges(name, value) if per_edge else value

    def arguments(self, asked: Asked, *, per_edge: bool = True) -> dict[str, Any]:
        """The asked arguments that this route has, by name."""
        return {name: self.argument(name, per_edge=per_edge) for name in asked if self.has(name)}

    def check_messages(self, messages: object) -> None:
        if not is_dense(messages):
            raise TypeError(
                f"message returned {type(messages).__name__}; expected an array with a row for "
                "each edge, unless the layer has an aggregate of its own"
            )
        check_rows(self.xp, _RESULT, messages, self.graph, "edges", self.node_dim)

    def _reduced(
        self, name: str, x: Array, reduce: str, function: Callable[[Array], Array]
    ) -> Array:
        """Applies a reduction of rows along the axis `node_dim`."""
        x, axis = converted(self.xp, name, x, self._like), node_axis(name, x, self.node_dim)
        if reduce not in ("sum", "mean"):
            return along(self.xp, axis, function, x)
        return along(self.xp, axis, lambda rows: _by_parts(function, rows), x)

    def aggregate(self, messages: Array, reduce: str) -> Array:
        """`ops.aggregate`, along the axis `node_dim`."""
        self.check_messages(messages)
        xp, graph = self.xp, self.graph
        return self._reduced(
            _RESULT, messages, reduce, lambda rows: reduce_named(xp, graph, _RESULT, rows, reduce)
        )

    def _widest_row(self) -> int:
        """The number of values in the widest row of an array of the nodes or of the edges."""
        widest = 1
        for value in self.arrays.values():
            for x in value if isinstance(value, (tuple, list)) else (value,):
                if hasattr(x, "ndim") and type(width := math.prod(x.shape[1:])) is int:
                    widest = max(widest, width)
        return widest

    def fused(
        self,
        steps: Callable[[], T],
        layer: object = None,
        fills_result: bool = True,
        function: object = None,
    ) -> T:
        """`steps()`, which gather and reduce over these edges, storing as few rows as it can.

        The steps are those of `layer`, or call `function`. The weights tell the rows' width.
        """
        graph, width = self.graph, self._widest_row()
        if not engine.is_worthwhile(graph, width, layer, function):
            return steps()
        fill = (lambda rows: with_stand_ins(rows, graph)) if self.is_padded() else None
        return engine.fused(graph, fill, steps, width, fills_result)

    def announce(self, layer: object, kind: str, text: str) -> None:
        """Tells `xgnn.plan` of a message that is not recorded."""
        if not engine.is_idle():
            engine.announce(self.graph, layer, kind, text)

    def messages(self, message: Callable[..., T], asked: Asked) -> T:
        """Calls `message` with the arguments that it asks for."""
        return engine.settled(lambda: message(**self.arguments(asked)))

    def send(self, message: Callable[..., Array], asked: Asked, reduce: str) -> Array:
        """Reduces the messages. Nothing else sees their rows, so they may be fused."""
        return self.fused(
            lambda: self.aggregate(self.messages(message, asked), reduce), function=message
        )

    def send_sources(self, reduce: str) -> Array:
        """`send` for the message `x_j`, which a kernel never stores."""
        if not is_dense(x := self._pair("x")[SOURCE]):
            raise TypeError(
                f"the default message is x_j, but x is {type(x).__name__}; pass propagate an array "
                "as x=, or define message"
            )
        check_rows(self.xp, "x", x, self.graph, "sources", self.node_dim)
        return self._reduced("x", x, reduce, lambda rows: spmm(self.graph, rows, None, reduce))
