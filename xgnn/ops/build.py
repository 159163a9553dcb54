"""Makes a `Graph` from each form in which users hold their edges."""

from collections.abc import Callable
from typing import Any, TypeGuard, cast

from xgnn.core.arrays import Array, Features, Size, Sizes
from xgnn.core.graph import UNGROUPED, Adj, Graph, Grouping, Operators
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import Expand, Group, GroupBoth
from xgnn.ops.checks import as_index, as_rows, check_rows, count_of, graph_in, node_axis
from xgnn.ops.frameworks import (
    converted,
    framework_of,
    fx_leaf,
    is_dense,
    is_usual,
    namespace,
    to_torch,
    torch_namespace,
)
from xgnn.ops.shards import Shard
from xgnn.ops.sparse import (
    check_duplicates_kept,
    entries_of,
    holds_tensors,
    is_matrix_in,
    patterns_of,
)


def from_ends(
    xp: Namespace,
    source: Array,
    target: Array,
    sources: Size,
    targets: Size,
    origin: Graph | None = None,
    *,
    derived: bool = False,
) -> Graph:
    """The graph of these ends, which is spoiled if the graph that they come from, `origin`, is.

    Indices that are `derived` from checked ones are in range, so nothing waits to check them.
    """
    dtype = xp.promote_types(source.dtype, target.dtype)
    source, target = xp.cast(source, dtype), xp.cast(target, dtype)
    senders = as_rows(xp, "the number of sources", source, sources)
    receivers = as_rows(xp, "the number of targets", source, targets)
    inherited = None if origin is None else origin.by_target.rowptr
    return GroupBoth(source, senders, target, receivers, inherited, derived).build(xp)


def from_index(
    xp: Namespace, index: Array, size: Size | None, argument: str, *, derived: bool = False
) -> Graph:
    """The graph of a scatter, whose edges have targets but no sources."""
    rows = as_rows(xp, argument, index, xp.extent(index, argument) if size is None else size)
    row, rowptr, _, perm = xp.run(Group(index, rows, derived=derived))
    return Graph(UNGROUPED, Grouping(row, rowptr, None, perm))


def derived_index(xp: Namespace, index: Array, size: Size) -> Graph:
    """`from_index` for an index that xgnn made."""
    return from_index(xp, index, size, "size", derived=True)


def named_index(
    xp: Namespace, name: str, index: Array, size: Size | None, argument: str = ""
) -> Graph:
    """`from_index` for a user's argument, with errors that call it `name`."""
    index = as_index(xp, name, index, index)
    try:
        return from_index(xp, index, size, argument or name)
    except IndexError as error:
        raise IndexError(f"{name}: {error}") from None


def from_offsets(xp: Namespace, ptr: Array, count: Size, *, derived: bool = False) -> Graph:
    """The graph of a scatter whose `count` entries are already in order, with the offsets `ptr`."""
    row, rowptr = xp.run(Expand(ptr, xp.rows(ptr, count), derived))
    return Graph(UNGROUPED, Grouping(row, rowptr, None, None))


@fx_leaf
def from_edge_index(edge_index: Array, num_nodes: Sizes | None = None) -> Graph:
    xp, like = namespace(edge_index=edge_index, numpy_is_enough=True)
    edge_index = as_index(xp, "edge_index", edge_index, like, ndim=2)
    if num_nodes is None:
        num_nodes = xp.extent(edge_index, "num_nodes")
    if not isinstance(num_nodes, (tuple, list)):
        num_nodes = (num_nodes, num_nodes)
    if len(num_nodes) != 2:
        raise ValueError(f"num_nodes is {num_nodes}; expected one size, or (sources, targets)")
    source, target = edge_index[0], edge_index[1]
    sources = xp.extent(source, "num_nodes") if num_nodes[0] is None else num_nodes[0]
    targets = xp.extent(target, "num_nodes") if num_nodes[1] is None else num_nodes[1]
    return from_ends(xp, source, target, sources, targets)


@fx_leaf
def from_csr(rowptr: Array, col: Array, num_sources: Size | None = None) -> Graph:
    xp, like = namespace(rowptr=rowptr, col=col, numpy_is_enough=True)
    rowptr, col = as_index(xp, "rowptr", rowptr, like), as_index(xp, "col", col, like)
    targets = rowptr.shape[0] - 1
    sources = targets if num_sources is None else num_sources
    try:  # bad offsets spoil the graph too, so one wait checks both arrays
        rows = from_offsets(xp, rowptr, col.shape[0], derived=True)
        return from_ends(xp, col, rows.by_target.index, sources, targets, rows)
    except (IndexError, RuntimeError, ValueError):  # XLA changes the type of a CPU kernel's error
        from_offsets(xp, rowptr, col.shape[0])  # names the offset, if one is the cause
        raise


Operators.from_edge_index, Operators.from_csr = from_edge_index, from_csr
Operators.to_torch = to_torch


def shared_graph(
    xp: Namespace, given: object, index: Array, counts: Sizes | None, build: Callable[[], Graph]
) -> Graph:
    """`build()`, or the graph that an earlier layer was given for this `edge_index`.

    `index` is `given` as a plain array. Comparing it with a graph costs a fraction of a sort.
    """

    def fits(graph: Graph) -> bool:
        ends = xp.stack([graph.by_source.index, graph.by_target.index], 0)
        return xp.equal(xp.cast(ends, index.dtype), index)

    # Without sizes, or with ones that may change in place, the same values do not fix the graph.
    is_fixed = isinstance(counts, tuple) and type(counts[0]) is int and type(counts[1]) is int
    return xp.shared(given, counts, build, fits) if is_fixed else build()


def from_matrix(xp: Namespace, matrix: object, like: Array) -> tuple[Graph, Array | None]:
    """A sparse matrix's edges, from its columns to its rows, and its values or None.

    Eager calls share the graph of a pattern, whatever the values, as they do after a dropout.
    """

    def read() -> tuple[Graph, Array | None]:
        rows, cols, values, (height, width) = entries_of(xp, matrix, like)
        return from_ends(xp, cols, rows, width, height), values

    if xp.is_sparse(matrix):
        patterns = patterns_of(matrix)
        if (values := patterns.stored_values(matrix)) is not None:
            return patterns.shared_pattern(matrix, lambda: read()[0]), values
    return read()


def is_index(edge_index: object) -> TypeGuard[Array]:
    """Whether the edges are a dense array, which a `Graph` can stand for in every layer."""
    return is_usual(edge_index) or (framework_of(edge_index) is not None and is_dense(edge_index))


def as_pair(x: Features | None) -> tuple[Any, Any]:
    """The features of the sources and of the targets."""
    if not isinstance(x, (tuple, list)):
        return x, x
    if len(x) != 2:
        raise ValueError(f"x has {len(x)} members; expected an array or (x_source, x_target)")
    return x[0], x[1]


def _usual_graph(edges: Any, x: Any, node_dim: int) -> Graph | None:
    """In eager torch, the graph for one matrix of features, if a glance shows that all is well."""
    x = x[0] if isinstance(x, tuple) and len(x) == 2 and x[0] is x[1] else x
    if not is_usual(x) or x.ndim != 2 or node_dim not in (0, -2):
        return None
    count = x.shape[0]
    if type(edges) is Graph:
        sources, targets = edges.by_source.rowptr, edges.by_target.rowptr
        is_fit = is_usual(sources) and is_usual(targets)
        return edges if is_fit and sources.shape == targets.shape == (count + 1,) else None
    xp = torch_namespace()
    if not is_usual(edges) or edges.shape[:-1] != (2,) or xp.dtype_name(edges) != "int64":
        return None

    def build() -> Graph:
        (source, target), nodes = cast(Any, edges).unbind(), xp.rows(edges, count)
        return GroupBoth(source, nodes, target, nodes).build(xp)

    return shared_graph(xp, edges, edges, (count, count), build)


@fx_leaf
def as_graph(
    edge_index: Adj,
    x: Features | None = None,
    edge_weight: Array | None = None,
    size: tuple[Size | None, Size | None] | None = None,
    *,
    node_dim: int = 0,
) -> tuple[Graph, Array | None]:
    """Converts any form of adjacency to a [`Graph`][xgnn.Graph].

    Returns the graph and the values of its edges, which are None if there are none. Calls with the
    same `edge_index` array and the same sizes share one `Graph`, until the array is changed. If no
    argument belongs to torch or JAX, the graph holds NumPy arrays, and either framework takes it.

    The edges may come as:

    - a `Graph`;
    - integers `[2, edges]`, PyG's `EdgeIndex` included;
    - a transposed adjacency matrix `[targets, sources]`, which PyG calls `adj_t`: a torch CSR, CSC
      or COO tensor, a JAX BCSR or BCOO, a SciPy matrix, or an object like torch_sparse's
      `SparseTensor`. Duplicate entries stay separate edges, in their stored order. The matrix may
      store a row of features for each edge.

    Args:
        edge_index: The edges, in one of the forms above.
        x: The node features, or a pair for the sources and the targets. They give the numbers of
            nodes, or are checked against them. Either member of a pair may be None.
        edge_weight: The values of the edges, `[edges, ...]`, for a form that stores none.
        size: The numbers of nodes as `(sources, targets)`, where `x` does not give them. Either may
            be None.
        node_dim: The axis of the nodes in `x`.
    """
    if edge_weight is None and size is None and (usual := _usual_graph(edge_index, x, node_dim)):
        return usual, None
    if isinstance(edge_index, Shard):
        raise TypeError(
            "this layer takes no Shard; a forward written with xgnn.spec.convolution does. If it "
            "looks only one hop far, and not at its sources' degrees, you can also use "
            "shard.own(layer(shard.exchange(x), shard.graph))"
        )
    x_source, x_target = as_pair(x)
    if size is not None and (not isinstance(size, (tuple, list)) or len(size) != 2):
        raise ValueError(f"size is {size}; expected (sources, targets)")
    xp, like = namespace(
        edge_index=holds_tensors(edge_index),
        x=x_source,
        x_target=x_target,
        edge_weight=edge_weight,
        numpy_is_enough=True,
    )
    sizes: list[Size | None] = [None, None] if size is None else list(size)
    if isinstance(edge_index, Graph):
        graph = graph_in(xp, edge_index, like)
    elif is_matrix_in(xp, edge_index):
        graph, values = from_matrix(xp, edge_index, like)
        check_duplicates_kept(edge_index, graph.num_edges)
        if values is not None and edge_weight is not None:
            raise ValueError(
                "the adjacency matrix stores values, so edge values cannot be given too"
            )
        edge_weight = edge_weight if values is None else values
    else:
        stated = edge_index.sparse_size() if hasattr(edge_index, "sparse_size") else (None, None)
        for side, features in enumerate((x_source, x_target)):
            if sizes[side] is None:
                sizes[side] = stated[side] if features is None else _count(features, node_dim)
        # As in PyG, a side that nothing describes is as large as the other.
        sources = sizes[1] if sizes[0] is None else sizes[0]
        targets = sizes[0] if sizes[1] is None else sizes[1]
        index = as_index(xp, "edge_index", cast(Array, edge_index), like, ndim=2)
        counts = None if sources is None else (sources, targets)
        graph = shared_graph(xp, edge_index, index, counts, lambda: from_edge_index(index, counts))

    for side, (features, what) in enumerate(((x_source, "sources"), (x_target, "targets"))):
        if features is not None:
            check_rows(xp, "x", features, graph, what, node_dim)
        if size is not None and isinstance(given := size[side], int):
            count = count_of(xp, graph, what)
            if xp.differ(given, count):
                raise ValueError(f"size is {size}, but the graph has {count} {what}")
    if edge_weight is not None:
        edge_weight = converted(xp, "edge_weight", edge_weight, like)
        check_rows(xp, "edge_weight", edge_weight, graph, "edges")
    return graph, edge_weight


def _count(features: Array, node_dim: int) -> Size:
    if not getattr(features, "ndim", 0):
        raise TypeError(f"x is {features!r}; expected an array with a row for each node")
    return features.shape[node_axis("x", features, node_dim)]
