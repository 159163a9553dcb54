"""The edges for a convolution that a user put inside another layer."""

from xgnn import ops
from xgnn.spec import Adj, Array, Part, spec_of


def edges_for(conv: Part | None, edges: Adj, x: Array) -> Adj:
    """`edges` as a `Graph` if `conv` is one of xgnn's layers, so that they are sorted only once.

    A native module or a function may know no `Graph`, so it gets `edges` unchanged.
    """
    return edges if spec_of(conv) is None else ops.sorted_once(edges, x, -2)
