"""Checks of the operators' arguments. None of them records a size in a trace."""

from collections.abc import Callable
from typing import Any, cast

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.core.graph import Graph, map_arrays
from xgnn.core.namespace import FLOATS, Namespace
from xgnn.ops.frameworks import converted, framework_of, namespace

INTEGERS = ("int32", "int64", "int8", "int16", "uint8", "uint16")
_LARGEST_WIDENED, _BLOCKS = 1 << 20, 8


def prepared(graph: Graph, **arrays: Any) -> tuple[Namespace, Graph, *tuple[Any, ...]]:
    """The namespace, then the graph and the arrays in its framework. An array may be None."""
    if not isinstance(graph, Graph):
        raise TypeError(
            f"graph has type {type(graph).__name__}; expected a Graph. Build one with "
            "Graph.from_edge_index, or from a sparse matrix with ops.as_graph"
        )
    xp, like = namespace(graph=graph, **arrays)
    dense = [None if x is None else converted(xp, name, x, like) for name, x in arrays.items()]
    return xp, graph_in(xp, graph, like), *dense


def graph_in(xp: Namespace, graph: Graph, like: Array) -> Graph:
    """The graph, converted if it was built from NumPy."""
    return graph if framework_of(graph) else map_arrays(lambda x: xp.asarray(x, like), graph)


def count_of(xp: Namespace, graph: Graph, what: str) -> Size:
    """The number of the graph's "sources", "targets" or "edges"."""
    if what == "edges":
        return xp.shape(graph.by_target.index)[0]
    return xp.shape((graph.by_source if what == "sources" else graph.by_target).rowptr)[0] - 1


def node_axis(name: str, x: Array, node_dim: int) -> int:
    if not -x.ndim <= node_dim < x.ndim:
        raise ValueError(f"node_dim is {node_dim}, but {name} has shape {list(x.shape)}")
    return node_dim % x.ndim


def check_rows(
    xp: Namespace, name: str, x: Array | None, graph: Graph, what: str, node_dim: int = 0
) -> None:
    if x is None:
        raise TypeError(f"{name} is None; expected an array with a row for each of the {what}")
    count = count_of(xp, graph, what)
    if x.ndim == 0 or xp.differ(xp.shape(x)[node_dim and node_axis(name, x, node_dim)], count):
        raise ValueError(f"{name} has shape {list(xp.shape(x))}, but the graph has {count} {what}")


def check_floats(xp: Namespace, name: str, x: Array, purpose: str) -> None:
    if xp.dtype_name(x) not in FLOATS:
        raise TypeError(f"{name} has dtype {xp.dtype_name(x)}; {purpose} needs {', '.join(FLOATS)}")


def as_kernel_type(xp: Namespace, name: str, x: ArrayT, *, allow_bool: bool = False) -> ArrayT:
    """`x` in a dtype that the kernels take: small integers are computed as int32."""
    dtype = xp.dtype_name(x)
    if dtype in FLOATS or dtype in ("int32", "int64"):
        return x
    if dtype in INTEGERS or (allow_bool and dtype == "bool"):
        return xp.cast(x, "int32")
    raise TypeError(f"{name} has dtype {dtype}; expected one of {', '.join(FLOATS + INTEGERS)}")


def in_kernel_type(
    xp: Namespace,
    name: str,
    x: ArrayT,
    function: Callable[[Array], Array],
    *,
    allow_bool: bool = False,
) -> ArrayT:
    """`function(as_kernel_type(x))`, for a function that treats each feature by itself.

    A large array of small integers goes through in blocks of features, so that its wider copy never
    exists whole.
    """
    is_large = x.dtype.itemsize < 4 and x.ndim > 1 and xp.known_size(x) > _LARGEST_WIDENED
    if not is_large or xp.dtype_name(x) in FLOATS:
        return cast(ArrayT, function(as_kernel_type(xp, name, x, allow_bool=allow_bool)))
    features = x.reshape(x.shape[0], -1)
    step = -(-features.shape[1] // _BLOCKS)
    blocks = [
        function(as_kernel_type(xp, name, features[:, start : start + step], allow_bool=allow_bool))
        for start in range(0, features.shape[1], step)
    ]
    return cast(ArrayT, xp.concatenate(blocks, 1).reshape(blocks[0].shape[0], *x.shape[1:]))


def as_index(xp: Namespace, name: str, value: ArrayT, like: Array, ndim: int = 1) -> ArrayT:
    index = converted(xp, name, value, like)
    if xp.dtype_name(index) not in INTEGERS:
        raise TypeError(f"{name} has dtype {xp.dtype_name(index)}; expected int32 or int64")
    if index.ndim != ndim or (ndim == 2 and xp.differ(xp.shape(index)[0], 2)):
        expected = "[2, edges]" if ndim == 2 else "one axis"
        raise ValueError(f"{name} has shape {list(xp.shape(index))}; expected {expected}")
    return as_kernel_type(xp, name, index)


def check_range(name: str, index: Array, count: Size) -> None:
    """Raises for an entry that is neither below `count` nor -1. Python must be able to read it."""
    if (outside := (index < -1) | (index >= count)).any():
        raise IndexError(f"{name} has {int(index[outside][0])}, which is outside [0, {count})")


def check_one_each(name: str, weight: Array | None) -> None:
    if weight is not None and weight.ndim != 1:
        raise ValueError(f"{name} has shape {list(weight.shape)}; expected one for each edge")


def check_rate(p: float) -> None:
    """Unlike `check_probability`, it also takes an array that holds one number."""
    if not 0 <= p <= 1:
        raise ValueError(f"p is {p!r}; expected a probability between 0 and 1")


def as_rows(xp: Namespace, name: str, like: Array, size: Size | None) -> Array:
    """A size as the length of an empty array, which no tracer freezes."""
    if size is None or isinstance(size, (bool, float, str, tuple, list)):
        raise TypeError(f"{name} is {size!r}; expected an integer")
    if isinstance(size, int) and size < 0:
        raise ValueError(f"{name} is {size}; it cannot be negative")
    return xp.rows(like, size)


def as_axis(name: str, x: Array, dim: int, argument: str = "dim") -> int:
    if not -x.ndim <= dim < x.ndim:
        raise ValueError(f"{argument} is {dim}, but {name} has {x.ndim} axes")
    return int(dim % x.ndim)


def check_flow(flow: str) -> None:
    """Raises a `ValueError` unless `flow` is `"source_to_target"` or `"target_to_source"`."""
    if flow not in ("source_to_target", "target_to_source"):
        raise ValueError(f"flow is {flow!r}; expected 'source_to_target' or 'target_to_source'")
