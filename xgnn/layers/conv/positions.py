"""The positions and the normals that a convolution on points gets beside its features."""

from xgnn import ops
from xgnn.spec import Edges, Features, Pair


def at_both_ends(edges: Edges, name: str, values: Features, axes: int = -1) -> Pair:
    """Checks an argument such as `pos`, and returns it for the sources and for the targets.

    Each is a float array `[nodes, axes]`. Errors call the argument `name`.
    """
    source, target = Pair.of(values)
    for side in (source, target):
        if getattr(side, "ndim", 0) < 2:
            found = f"has shape {list(side.shape)}" if hasattr(side, "shape") else f"is {side!r}"
            raise ValueError(f"{name} {found}; expected [nodes, axes], or a pair of those")
    source = ops.dense_features(source, axes, name)
    return Pair(edges.as_sources(source), ops.dense_features(target, ops.width(source), name))
