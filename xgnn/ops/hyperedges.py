"""A hypergraph as the bipartite graph from its nodes to the hyperedges that they are in."""

from typing import cast

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.ops.checks import as_index, prepared
from xgnn.ops.frameworks import fx_leaf, is_dense, namespace
from xgnn.ops.gcn import weighted_degree
from xgnn.ops.messages import gather_src
from xgnn.ops.reductions import as_norm


def num_hyperedges(
    hyperedge_index: Array | Graph,
    hyperedge_weight: Array | None = None,
    hyperedge_attr: Array | None = None,
    num_edges: Size | None = None,
) -> Size:
    """The number of hyperedges, on which the arguments must agree.

    If none of them has it, it is one more than the largest index, which `jax.jit` cannot know.

    Args:
        hyperedge_index: integers [2, memberships] with the nodes in row 0, or a `Graph` of them.
        hyperedge_weight: [hyperedges].
        hyperedge_attr: [hyperedges, features].
        num_edges: the number itself.
    """
    if isinstance(hyperedge_index, Graph):
        num_edges = hyperedge_index.num_targets if num_edges is None else num_edges
    elif not is_dense(hyperedge_index):
        raise TypeError(
            f"hyperedge_index has type {type(hyperedge_index).__name__} and is no dense array; "
            "expected a Graph, or integers [2, memberships] with the nodes in row 0"
        )
    named = ("hyperedge_weight", hyperedge_weight, 1), ("hyperedge_attr", hyperedge_attr, 2)
    for name, values, ndim in named:
        if values is None:
            continue
        xp, _ = namespace(**{name: values})
        known = num_edges if isinstance(num_edges, int) else None  # a trace may leave it open
        if values.ndim != ndim or (known is not None and xp.differ(xp.shape(values)[0], known)):
            expected = ["hyperedges" if known is None else known, "features"][:ndim]
            raise ValueError(
                f"{name} has shape {list(xp.shape(values))}; expected "
                f"[{', '.join(map(str, expected))}]"
            )
        num_edges = values.shape[0]
    if num_edges is not None:
        return num_edges
    xp, like = namespace(hyperedge_index=hyperedge_index, numpy_is_enough=True)
    index = as_index(xp, "hyperedge_index", cast(Array, hyperedge_index), like, ndim=2)
    return xp.extent(xp.where(index[0] == -1, -1, index[1]), "num_edges")


@fx_leaf
def hyperedge_weights(graph: Graph, weight: Array) -> tuple[Array, Array]:
    """The weight of each membership, and 1 over each node's sum of them or 0 where that is 0.

    `graph` runs from the hyperedges to the nodes, and `weight` is [hyperedges].
    """
    xp, graph, weight = prepared(graph, hyperedge_weight=weight)
    each = gather_src(graph, weight)
    degree = weighted_degree(xp, graph, as_norm(xp, each, weight), signed=True)
    return each, xp.where(degree == 0, 0, 1 / xp.where(degree == 0, 1, degree))
