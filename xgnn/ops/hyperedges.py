"""A hypergraph as the bipartite graph from its nodes to the hyperedges that they are in."""

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.ops.checks import as_index, prepared
from xgnn.ops.frameworks import fx_leaf, is_dense, namespace
from xgnn.ops.gcn import weighted_degree
from xgnn.ops.messages import gather_src
from xgnn.ops.reductions import as_norm


def num_hyperedges(hyperedge_index: Array | Graph, given: Size | None = None) -> Size:
    """The number that is `given`, or else a `Graph`'s targets or one more than the largest index.

    `hyperedge_index` is a `Graph`, or integers [2, memberships] with the nodes in row 0.
    """
    if isinstance(hyperedge_index, Graph):
        return hyperedge_index.num_targets if given is None else given
    if not is_dense(hyperedge_index):
        raise TypeError(
            f"hyperedge_index has type {type(hyperedge_index).__name__}; expected a Graph, or "
            "dense integers [2, memberships] with the nodes in row 0 and the hyperedges in row 1"
        )
    xp, like = namespace(hyperedge_index=hyperedge_index, numpy_is_enough=True)
    index = as_index(xp, "hyperedge_index", hyperedge_index, like, ndim=2)
    return (
        xp.extent(xp.where(index[0] == -1, -1, index[1]), "num_edges") if given is None else given
    )


@fx_leaf
def hyperedge_weights(graph: Graph, weight: Array) -> tuple[Array, Array]:
    """The weight of each membership, and 1 over each node's sum of them or 0 where that is 0.

    `graph` runs from the hyperedges to the nodes, and `weight` is [hyperedges].
    """
    xp, graph, weight = prepared(graph, hyperedge_weight=weight)
    each = gather_src(graph, weight)
    degree = weighted_degree(xp, graph, as_norm(xp, each, weight), signed=True)
    return each, xp.where(degree == 0, 0, 1 / xp.where(degree == 0, 1, degree))
