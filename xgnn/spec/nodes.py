"""The node features of a call: one array, or one for the sources and one for the targets."""

from typing import NamedTuple

from xgnn.core.arrays import Array, Features
from xgnn.ops.build import as_pair
from xgnn.ops.dense import dense_features
from xgnn.spec.layer import Layer


def check_matrix(x: object, batched: bool = False) -> None:
    if not hasattr(x, "ndim") or not hasattr(x, "shape"):
        raise TypeError(f"x has type {type(x).__name__}; expected an array")
    if x.ndim < 2 if batched else x.ndim != 2:
        raise ValueError(
            f"x has shape {list(x.shape)}; expected [nodes, features]. "
            "For a batch of signals on one graph, use vmap"
        )


def check_single(layer: Layer, x: object) -> None:
    """Raises a `TypeError` if `x` is a pair, for a layer that takes no bipartite graph."""
    if isinstance(x, (tuple, list)):
        raise TypeError(
            f"x is a pair, but {type(layer).__name__} takes no bipartite graph; use SAGEConv"
        )


def single(layer: Layer, x: Array) -> Array:
    """Checks that `x` is one array `[nodes, features]` and not a pair, and returns it."""
    check_single(layer, x)
    check_matrix(x)
    return x


class Pair(NamedTuple):
    """The node features of a convolution's two sides.

    Unless the graph is bipartite, both sides are the same array.

    Attributes:
        source: The features of the nodes that send.
        target: The features of the nodes that receive. It is None if the call gave
            `(x_source, None)`.
    """

    source: Array
    target: Array

    @staticmethod
    def of(x: Features | None) -> "Pair":
        """Makes a pair from one array, or from a tuple or a list of two. No shape is checked."""
        return Pair(*as_pair(x))

    def checked(self, needs_target: bool = True, batched: bool = False) -> "Pair":
        """Checks that each side is `[nodes, features]`, and returns the pair.

        Args:
            needs_target: Whether a `target` of None is an error.
            batched: Whether a side may have more than two axes.
        """
        if needs_target and self.target is None:
            raise ValueError(
                "x is (x_source, None), but this layer needs the targets' features too"
            )
        check_matrix(self.source, batched)
        if self.target is not None:
            check_matrix(self.target, batched)
        return self

    def dense(self, widths: tuple[int, int] = (-1, -1)) -> "Pair":
        """Applies `dense_features` to each side that is not None, with that side's width."""
        source, target = self
        is_one = source is target and widths[0] == widths[1]
        source = source if source is None else dense_features(source, widths[0])
        if is_one:
            return Pair(source, source)
        return Pair(source, target if target is None else dense_features(target, widths[1]))
