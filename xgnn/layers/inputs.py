"""Reads and checks the inputs that many layers share."""

from typing import Any

from xgnn import ops
from xgnn.core.arrays import Array, Size
from xgnn.core.frameworks import namespace
from xgnn.core.graph import Graph
from xgnn.core.namespace import FLOATS
from xgnn.ops.attention import edge_features
from xgnn.ops.batches import checked_batch
from xgnn.ops.build import as_pair, is_index
from xgnn.ops.checks import as_index, check_rows
from xgnn.ops.dense import densified
from xgnn.ops.padding import with_stand_ins
from xgnn.ops.sparse import is_sparse_tensor
from xgnn.spec.modules import spec_of, takes_batch_after


def feature_pair(x: Any, needs_target: bool = False) -> tuple[Any, Any]:
    """The sources' features, and the targets' or None."""
    source, target = as_pair(x)
    if needs_target and target is None:
        raise ValueError("x is (x_source, None), but this layer needs the targets' features too")
    for features in (source,) if target is None else (source, target):
        if not hasattr(features, "ndim"):
            raise TypeError(f"x has type {type(features).__name__}; expected an array")
        if features.ndim != 2:
            raise ValueError(
                f"x has shape {list(features.shape)}; expected [nodes, features]. "
                "For a batch of signals on one graph, use vmap"
            )
    return source, target


def single(layer: Any, x: Any) -> Array:
    """The features, for a layer whose sources are its targets."""
    if isinstance(x, (tuple, list)):
        raise TypeError(
            f"x is a pair, but {type(layer).__name__} takes no bipartite graph; use SAGEConv"
        )
    return feature_pair(x)[0]


def dense(x: Array, width: int = -1, name: str = "x") -> Array:
    """Features as dense floats, checked against a width unless that is -1. None stays None."""
    if x is None:
        return None
    xp, _ = namespace(**{name: x})
    x = densified(xp, x, x)
    if width != -1 and xp.differ(xp.shape(x)[-1], width):
        raise ValueError(
            f"{name} has shape {list(xp.shape(x))}, but the layer takes {width} input channels"
        )
    if xp.dtype_name(x) in FLOATS:
        return x
    return xp.as_input_of(x, xp.full(x, (), 0, xp.default_float()))


def dense_pair(
    x: Any, widths: tuple[int, int] = (-1, -1), needs_target: bool = False
) -> tuple[Array, Array]:
    source, target = feature_pair(x, needs_target)
    return dense(source, widths[0]), dense(target, widths[1])


def width_of(x: Array) -> int:
    """The length of the last axis, which no trace lets vary."""
    return int(namespace(x=x)[0].shape(x)[-1])


def edge_weights(weight: Array) -> Array:
    if weight is not None and weight.ndim == 2 and namespace(w=weight)[0].shape(weight)[1] == 1:
        return weight[:, 0]
    if weight is not None and weight.ndim != 1:
        raise ValueError(f"edge_weight has shape {list(weight.shape)}; expected one for each edge")
    return weight


def cached_graph(edge_index: Any, x: Array) -> Any:
    """The `Graph` of an earlier call with this very `edge_index`, where one may be kept."""
    if not is_index(edge_index):
        return edge_index
    xp, _ = namespace(edge_index=edge_index, x=x)
    label = "graph", xp.shape(x)[0]
    return xp.remembered([edge_index], label, lambda: ops.as_graph(edge_index, x)[0])


def matrix_edges(layer: Any, edge_index: Any, x: Any, size: Any) -> tuple[Graph, Array]:
    """For a layer with no `edge_weight`.

    As in PyG, a sparse matrix's values count where the layer is an SpMM, except a `SparseTensor`'s.
    """
    graph, weight = ops.as_graph(edge_index, x, size=size)
    counts = layer.reduction() in ("sum", "mean", "max", "min") and not is_sparse_tensor(edge_index)
    return graph, weight if counts else None


def edges_and_features(
    layer: Any,
    edge_index: Any,
    x: Any,
    edge_attr: Array,
    width: int | None,
    size: Any = None,
    dtype: Any = None,
    fill: Any = None,
) -> tuple[Graph, Array]:
    """The graph, and the edge features [edges, width] with zeros for padding, or None.

    They are those given, or else an adjacency matrix's values. A `width` of -1 takes any, and None
    takes none. `dtype` and `fill` are as in `edge_features`.
    """
    graph, stored = ops.as_graph(edge_index, x, size=size)
    if width is None and edge_attr is not None:
        reason = "has no edge_dim" if hasattr(layer, "edge_dim") else "takes none"
        raise ValueError(f"edge_attr was given, but this {type(layer).__name__} {reason}")
    edge_attr = stored if edge_attr is None else edge_attr
    if width is None or edge_attr is None:
        return graph, None
    return graph, edge_features(graph, edge_attr, width, fill, dtype)


def featured_edges(
    layer: Any, edge_index: Any, x: Any, edge_attr: Array, width: int | None, size: Any = None
) -> tuple[Graph, Array]:
    """The same in the dtype of `x`, for a layer that needs the features if it has a `width`."""
    dtype = as_pair(x)[0].dtype
    graph, edge = edges_and_features(layer, edge_index, x, edge_attr, width, size, dtype)
    if width is not None and edge is None:
        raise ValueError(f"edge_attr is missing; this {type(layer).__name__} needs edge features")
    return graph, edge


def with_batch(part: Any, x: Array, batch: Array, batch_size: Size, *more: Any) -> Array:
    """`part(x, *more)`, with the batch passed down if the part takes one."""
    if batch is None or not getattr(spec_of(part), "takes_batch", False):
        return part(x, *more)
    if more and not takes_batch_after(part, 1 + len(more)):
        return part(x, *more)
    return part(x, *more, batch=batch, batch_size=batch_size)


def per_row(part: Any, x: Array, batch: Array, batch_size: Size) -> Array:
    """`part(x)` for a user's network, where `batch` gives each row's graph, or -1 for padding.

    Its norms see each graph by itself, and a padded row reaches none of its gradients.
    """
    if batch is not None and not getattr(spec_of(part), "is_finite_on_padding", False):
        x = with_stand_ins(x, checked_batch(namespace(x=x)[0], x, batch))
    return with_batch(part, x, batch, batch_size)


def per_edge(part: Any, graph: Graph, x: Array, batch: Array, batch_size: Size) -> Array:
    """The same for a row for each edge, with the `batch` of the targets or None for one graph."""
    xp, like = namespace(x=x, batch=batch)
    if batch is not None:
        batch = as_index(xp, "batch", batch, like)
        check_rows(xp, "batch", batch, graph, "targets")
        return per_row(part, x, ops.gather_dst(graph, batch + 1) - 1, batch_size)
    index = graph.by_target.index
    of_edge = xp.remembered([index], "one graph", lambda: -xp.cast(index < 0, "int32"))
    return per_row(part, x, of_edge, 1)
