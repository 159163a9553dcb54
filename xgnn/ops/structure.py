"""Reads a `Graph`, and makes one from another without checking its indices again."""

from collections.abc import Sequence

from xgnn.core.arrays import Array, Features, Size
from xgnn.core.graph import Adj, Graph
from xgnn.core.primitives.attention import with_loops
from xgnn.core.primitives.portable import offsets_of, rows_at
from xgnn.ops.build import as_graph, derived_index, from_ends, from_offsets, is_index, shared_graph
from xgnn.ops.checks import as_axis, as_index, count_of, prepared
from xgnn.ops.frameworks import fx_leaf, namespace
from xgnn.ops.indexed import grouped
from xgnn.ops.points import nearest_pairs


def sources(graph: Graph) -> Array:
    """Returns the source of each edge as int32 `[edges]`, with -1 for a padded edge."""
    return graph.by_source.index


def targets(graph: Graph) -> Array:
    """Returns the target of each edge as int32 `[edges]`, with -1 for a padded edge.

    For a grouping from [`group_rows`][xgnn.ops.group_rows], that is the group of each row.
    """
    return graph.by_target.index


def reverse(graph: Graph) -> Graph:
    """Returns the graph with every edge turned round. Nothing is sorted or copied."""
    return Graph(graph.by_target, graph.by_source)


def sorted_once(edge_index: Adj, x: Features, node_dim: int = 0) -> Adj:
    """Converts an `edge_index` to a `Graph`, so that several layers share one sort.

    `x` gives the numbers of nodes, along the axis `node_dim`. A sparse matrix is returned
    unchanged, since it holds values too.
    """
    return as_graph(edge_index, x, node_dim=node_dim)[0] if is_index(edge_index) else edge_index


@fx_leaf
def edge_index_of(graph: Graph) -> Array:
    """Converts a `Graph` back to integers `[2, edges]`.

    An eager layer that gets the result finds the same `Graph` again, and sorts nothing.
    """
    xp, graph = prepared(graph)
    index = xp.cast(xp.stack([sources(graph), targets(graph)], 0), xp.default_int())
    shared_graph(xp, index, index, (graph.num_sources, graph.num_targets), lambda: graph)
    return index


@fx_leaf
def with_self_loops(graph: Graph, replace: bool = True) -> Graph:
    """Returns the graph with a self-loop for each target, listed after the given edges.

    With `replace`, the self-loops that the graph has already become padding.
    """
    xp, graph = prepared(graph)
    return with_loops(xp, graph, replace)


@fx_leaf
def join_sources(graphs: Sequence[Graph]) -> Graph:
    """Joins graphs that have the same targets into one graph with all their edges.

    The sources are numbered one graph after another, so their features can be concatenated.
    """
    if len(graphs) == 1:
        return graphs[0]
    xp, _ = namespace(graph=graphs[0])
    shifted, count, size = [], 0, count_of(xp, graphs[0], "targets")
    for graph in graphs:
        if xp.differ(other := count_of(xp, graph, "targets"), size):
            raise ValueError(f"the graphs must share their targets, but have {size} and {other}")
        shifted.append(xp.where(sources(graph) < 0, sources(graph), sources(graph) + count))
        count = count + graph.num_sources
    target = xp.concatenate([targets(graph) for graph in graphs])
    source = xp.concatenate(shifted)
    return from_ends(xp, source, target, count, graphs[0].num_targets, derived=True)


@fx_leaf
def nearest_graph(
    x: Array, y: Array | None, k: int, batch_x: Array | None = None, batch_y: Array | None = None
) -> Graph:
    """Builds the `Graph` in which each point of `y` receives from its `k` nearest points of `x`.

    If `y` is None, the points of `x` receive, and each counts as its own neighbour. A missing
    neighbour is a padded edge. The other arguments are as in [`knn`][xgnn.layers.knn].
    """
    query, neighbor = nearest_pairs(x, y, k, batch_x, batch_y)
    sizes = x.shape[0], (x if y is None else y).shape[0]
    return from_ends(namespace(x=x)[0], neighbor, query, *sizes, derived=True)


@fx_leaf
def index_array(index: Array, name: str = "index") -> Array:
    """Checks that `index` is one axis of integers, and returns it. Errors call it `name`."""
    xp, like = namespace(**{name: index})
    return as_index(xp, name, index, like)


@fx_leaf
def group_rows(
    x: Array,
    index: Array | Graph | None = None,
    ptr: Array | None = None,
    dim_size: Size | None = None,
    dim: int = 0,
) -> tuple[Graph, Array]:
    """Groups the rows of an array once, so that several operators can share the grouping.

    Returns the grouping, and `x` with the axis `dim` moved first. A *grouping* is a `Graph` whose
    edges are the rows and whose targets are the groups. So [`aggregate`][xgnn.ops.aggregate]
    reduces each group, [`gather_dst`][xgnn.ops.gather_dst] gives each row its group's value, and
    [`edge_softmax`][xgnn.ops.edge_softmax] normalises each group. With neither `index` nor `ptr`,
    all rows form one group.

    Args:
        x: The values.
        index: The group of each row, with -1 for padding; or a grouping that exists already.
        ptr: The offsets of consecutive groups, `[groups + 1]`. If given, they replace `index`.
        dim_size: The number of groups. With integers as `index`, `jax.jit` requires it.
        dim: The axis of the rows in `x`.
    """
    if index is None and ptr is None:
        index = namespace(x=x)[0].full(x, (x.shape[as_axis("x", x, dim)],), 0, "int32")
        dim_size = 1 if dim_size is None else dim_size
    xp, groups, rows = grouped(x, dim, index, ptr, dim_size, "dim_size")
    if type(dim_size) is int and xp.differ(dim_size, count := count_of(xp, groups, "targets")):
        raise ValueError(f"dim_size is {dim_size}, but there are {count} groups")
    return groups, rows


@fx_leaf
def group_runs(counts: Array, num_rows: Size) -> Graph:
    """Makes a grouping, as `group_rows` does, from the sizes of consecutive groups.

    Args:
        counts: The number of rows in each group, as integers `[groups]`.
        num_rows: The number of rows. Any rows after the last group are padding.
    """
    xp, _ = namespace(counts=counts)
    return from_offsets(xp, offsets_of(xp, index_array(counts, "counts")), num_rows)


@fx_leaf
def group_edges(graph: Graph, groups: Graph) -> Graph:
    """Groups the edges of `graph` by the group that their target has in `groups`.

    For example, if `groups` has the nodes of a batch by graph, the result has the edges by graph.
    Both are groupings as from [`group_rows`][xgnn.ops.group_rows].
    """
    xp, graph = prepared(graph)
    of_edge = rows_at(xp, targets(groups), targets(graph), -1)
    return derived_index(xp, of_edge, groups.num_targets)
