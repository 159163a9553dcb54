"""What transforms ask of a graph, alike for either library and for one type or several."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.record import Data
from xgnn.core.record.store import EdgeType
from xgnn.data.fields.kinds import Declarations
from xgnn.data.fields.stores import EDGE, NODE, Type, as_given, field_of
from xgnn.data.fields.survey import Survey
from xgnn.data.fields.values import is_array, is_sparse, map_dicts
from xgnn.data.loaders.joining import checked_index
from xgnn.ops.build import named_index
from xgnn.ops.frameworks import converted, framework_of, namespace, to_numpy
from xgnn.ops.messages import gather
from xgnn.ops.reductions import reduce_edges


def is_typed(data: object) -> bool:
    return not as_given(data)[1]


def is_periodic(data: object) -> bool:
    """Whether edges may cross the walls of a `cell`, as the `shifts` of `neighbor_list` say."""
    return all(getattr(data, name, None) is not None for name in ("shifts", "cell"))


def node_types(data: Any) -> list[str]:
    return list(data.node_types) if is_typed(data) else [NODE]


def edge_types(data: Any) -> list[EdgeType]:
    keys = data.edge_types if is_typed(data) else [EDGE]
    return [key for key in keys if "edge_index" in store_of(data, key)]


def store_of(data: Any, key: Type) -> Any:
    """The object that has the fields of one node or edge type as its attributes."""
    return data if key in (None, NODE, EDGE) else data[key]


def count_of(data: object, key: str) -> int:
    return int(store_of(data, key).num_nodes or 0)


def require(transform: object, data: Any, field: str) -> Any:
    """A field of a graph that has one type of nodes and one of edges."""
    if is_typed(data):
        raise TypeError(f"{type(transform).__name__} takes a graph with only one type of nodes")
    if (value := getattr(data, field, None)) is None:
        raise ValueError(f"{type(transform).__name__} needs data with {field}")
    return value


def namespace_of(data: object) -> tuple[Namespace, Array]:
    """The framework of a graph's arrays, and one of them."""
    stores = as_given(data)[0].values()
    arrays = {name: x for store in stores for name, x in store.items() if framework_of(x)}
    dense = {name: x for name, x in arrays.items() if not is_sparse(x)}
    return namespace(**dict(list((dense or arrays).items())[:1]), numpy_is_enough=True)


def beside(data: object, value: Any, name: str = "the result") -> Any:
    """`value` in the same framework as the graph's arrays, and on their device."""
    xp, like = namespace_of(data)
    return converted(xp, name, value, like)


def edges_of(data: object, key: EdgeType = EDGE) -> Any:
    """The edges as an `edge_index` array, in the framework of the graph's arrays."""
    edges, xp = store_of(data, key).edge_index, namespace_of(data)[0]
    if isinstance(edges, Graph):
        edges = xp.cast(xp.stack([beside(data, x.index) for x in edges], 0), xp.default_int())
    return beside(data, edges, "edge_index")


def edges_on_host(data: object, key: EdgeType = EDGE) -> NDArray[np.int64]:
    bounds = [[count_of(data, end)] for end in key[::2]]
    edges = np.asarray(to_numpy(store_of(data, key).edge_index))
    if (edges < -1).any():
        raise IndexError(f"edge_index has {edges.min()}; only -1 is padding")
    return checked_index("edge_index", "node_index", edges, bounds)


def real_nodes(store: Any, count: int) -> NDArray[np.bool_]:
    """The mask of the nodes that are not padding."""
    if (batch := getattr(store, "batch", None)) is not None:
        return np.asarray(to_numpy(batch) >= 0)
    return np.asarray(to_numpy(getattr(store, "node_mask", np.ones(count, bool))), bool)


def _outline(value: Any) -> object:
    """Zeros in the value's shape, so that nothing is read from a device or a trace."""
    if isinstance(value, Graph):
        return np.broadcast_to(0, (2, value.num_edges))
    if not is_array(value) or is_sparse(value):
        return value
    return np.broadcast_to(0 if "int" in str(value.dtype) else 0.0, tuple(value.shape))


def edge_fields(data: object, kinds: Declarations | None) -> dict[EdgeType, list[str]]:
    """For each type of edges, the fields that have a row for each, as the loaders decide it."""
    outline = Data(edge_index={} if is_typed(data) else None)
    for key, store in as_given(data)[0].items():
        for name, value in store.items():
            store_of(outline, key)[name] = map_dicts(_outline, value)
    for key in node_types(data):
        store_of(outline, key).num_nodes = count_of(data, key)
    survey = Survey(kinds)
    survey.add(*survey.read(outline))
    found: dict[EdgeType, dict[str, None]] = {key: {} for key in edge_types(data)}
    for (_, name), rule in survey.rules().items():
        if rule.kind in ("edge_index", "adjacency"):
            raise ValueError(f"{name} would keep the edges that are changed; delete it first")
        if rule.kind == "edge" and isinstance(rule.owner, tuple) and rule.owner in found:
            found[rule.owner][field_of(name)] = None
    return {key: list(names) for key, names in found.items()}


def side_by_side(xp: Namespace, old: Array, new: Array, for_integers: object) -> Array:
    """The columns of `old` and then of `new`. Old floats keep their dtype.

    Old integers would round the new columns away, so then both get the dtype `for_integers`.
    """
    dtype = old.dtype if "float" in xp.dtype_name(old) else for_integers
    columns = old if old.ndim > 1 else old[:, None], new
    return xp.concatenate([xp.cast(column, dtype) for column in columns], 1)


def append_to_x(data: Any, key: str, features: Array, keeps_old: bool = True) -> None:
    """Appends columns to `x`, or replaces it. Padded nodes get zeros."""
    store, xp = store_of(data, key), namespace_of(data)[0]
    if (mask := getattr(store, "node_mask", None)) is not None:
        features = xp.where(beside(data, mask)[:, None], features, 0)
    if keeps_old and "x" in store:
        features = side_by_side(xp, beside(data, store.x, "x"), features, features.dtype)
    store.x = features


def largest_in_own_graph(xp: Namespace, values: Array, batch: Array, graphs: object) -> Array:
    """For each node, the largest of `values` [nodes, 1] in its graph of the batch."""
    # Under jit only shapes are known, and a graph is taken to have a node.
    count: Any = values.shape[0] if graphs is None else graphs
    groups = named_index(xp, "batch", converted(xp, "batch", batch, values), count)
    return gather(xp, groups, reduce_edges(xp, groups, values, "max"), "dst")
