"""A hypergraph as the bipartite graph from its nodes to the hyperedges that they are in."""

from typing import cast

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.ops.checks import as_index, prepared
from xgnn.ops.frameworks import fx_leaf, is_dense, namespace
from xgnn.ops.gcn import inverse, weighted_degree
from xgnn.ops.messages import gather_src
from xgnn.ops.reductions import as_norm


def num_hyperedges(
    hyperedge_index: Array | Graph,
    hyperedge_weight: Array | None = None,
    hyperedge_attr: Array | None = None,
    num_edges: Size | None = None,
) -> Size:
    """Finds the number of hyperedges, and checks that the arguments agree on it.

    If no argument gives the number, it is the largest index plus 1, which `jax.jit` cannot know.

    Args:
        hyperedge_index: Integers `[2, memberships]` with the nodes in row 0 and the hyperedges in
            row 1, or a `Graph` of them.
        hyperedge_weight: The weights of the hyperedges, `[hyperedges]`.
        hyperedge_attr: The features of the hyperedges, `[hyperedges, features]`.
        num_edges: The number of hyperedges, if it is known.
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
    """Spreads the weights of hyperedges over their members, and computes the nodes' degrees.

    Returns the weight of each membership, `[memberships]`, and 1 over each node's sum of those
    weights, `[nodes]`. The second result is 0 where the sum is 0.

    Args:
        graph: The memberships, as edges from the hyperedges to the nodes.
        weight: The weights of the hyperedges, `[hyperedges]`.
    """
    xp, graph, weight = prepared(graph, hyperedge_weight=weight)
    each = gather_src(graph, weight)
    degree = weighted_degree(xp, graph, as_norm(xp, each, weight), signed=True)
    return each, inverse(xp, degree)
