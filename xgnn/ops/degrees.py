"""What a sum over a target's edges is multiplied by to give their mean."""

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.ops.checks import check_floats, check_rows, prepared
from xgnn.ops.frameworks import fx_leaf
from xgnn.ops.gcn import inverse, weighted_degree
from xgnn.ops.reductions import as_norm, in_degree


@fx_leaf
def inverse_degree(graph: Graph, weight: Array | None = None, *, like: Array) -> Array:
    """Returns 1 over each target's degree, `[targets]`, which turns a sum into a mean.

    The result is 0 for a target with no edges, or with only weights of 0. Weights that cancel to 0
    are an error.

    Args:
        graph: The edges, as a [`Graph`][xgnn.Graph].
        weight: The weights of the edges, `[edges]`, whose sum is then the degree.
        like: The features to be scaled. The result has their dtype, but at least 32 bits.
    """
    xp, graph, weight, like = prepared(graph, weight=weight, like=like)
    check_floats(xp, "like", like, "an inverse")
    if weight is None:
        degree = as_norm(xp, in_degree(graph), like)
    else:
        check_rows(xp, "weight", weight, graph, "edges")
        degree = weighted_degree(xp, graph, as_norm(xp, weight, like), signed=True)
    return inverse(xp, degree)
