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
    """Each edge's source as int32, or -1 for a padded edge."""
    return graph.by_source.index


def targets(graph: Graph) -> Array:
    """Each edge's target as int32, or -1 for a padded edge. Of a grouping, each row's group."""
    return graph.by_target.index


def reverse(graph: Graph) -> Graph:
    """The same edges, each turned round. Nothing is sorted or copied."""
    return Graph(graph.by_target, graph.by_source)


def sorted_once(edge_index: Adj, x: Features, node_dim: int = 0) -> Adj:
    """A `Graph` in place of an `edge_index`, for several layers to share.

    A sparse matrix stays as it is, since it holds values too.
    """
    return as_graph(edge_index, x, node_dim=node_dim)[0] if is_index(edge_index) else edge_index


@fx_leaf
def edge_index_of(graph: Graph) -> Array:
    """The reverse: integers [2, edges], which eager layers then find the graph by, with no sort."""
    xp, graph = prepared(graph)
    index = xp.cast(xp.stack([sources(graph), targets(graph)], 0), xp.default_int())
    shared_graph(xp, index, index, (graph.num_sources, graph.num_targets), lambda: graph)
    return index


@fx_leaf
def with_self_loops(graph: Graph, replace: bool = True) -> Graph:
    """The edges, and then a loop for each target. With `replace`, stored loops become padding."""
    xp, graph = prepared(graph)
    return with_loops(xp, graph, replace)


@fx_leaf
def join_sources(graphs: Sequence[Graph]) -> Graph:
    """The edges of graphs that share their targets. The sources of each follow the one before's."""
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
    """`knn` as a `Graph` of k edges into each point of `y`, or of `x` itself, with padding."""
    query, neighbor = nearest_pairs(x, y, k, batch_x, batch_y)
    sizes = x.shape[0], (x if y is None else y).shape[0]
    return from_ends(namespace(x=x)[0], neighbor, query, *sizes, derived=True)


@fx_leaf
def index_array(index: Array, name: str = "index") -> Array:
    """`index`, checked to be one axis of integers. Errors call it `name`."""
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
    """The groups of `scatter` or `segment`, and `x` with the axis `dim` first.

    The groups are a `Graph` whose edges are the rows and whose targets are the groups, for
    `aggregate`, `gather_dst` and `edge_softmax`. With neither `index` nor `ptr`, there is one.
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
    """The same for groups of these sizes, one after another. Any rows after them are padding."""
    xp, _ = namespace(counts=counts)
    return from_offsets(xp, offsets_of(xp, index_array(counts, "counts")), num_rows)


@fx_leaf
def group_edges(graph: Graph, groups: Graph) -> Graph:
    """The same for a graph's edges, each of which goes to its target's group among `groups`."""
    xp, graph = prepared(graph)
    of_edge = rows_at(xp, targets(groups), targets(graph), -1)
    return derived_index(xp, of_edge, groups.num_targets)
