"""Checks of values, for a layer that must also run in a trace."""

from collections.abc import Callable
from typing import TypeVar

from xgnn.core.arrays import Array, ArrayT
from xgnn.core.graph import Graph
from xgnn.core.primitives.spoiled import any_set, voided
from xgnn.ops.frameworks import fx_leaf, namespace

T = TypeVar("T")


@fx_leaf
def refused_if(is_bad: Array, x: ArrayT, message: str) -> ArrayT:
    """Checks the values of an input, in a way that also works in a trace.

    Returns `x` if no entry of `is_bad` is true, and otherwise raises a `ValueError`. A trace cannot
    raise. There every float of `x` becomes NaN, and every index becomes -2, which is out of range.

    Args:
        is_bad: Booleans of any shape that are true where an input is wrong.
        x: The array to pass on.
        message: The text of the error.
    """
    xp, _ = namespace(is_bad=is_bad, x=x)
    if not xp.can_read(found := any_set(xp, is_bad)):
        return voided(xp, found, x)
    if found:
        raise ValueError(message)
    return x


def once_for_graph(graph: Graph, compute: Callable[[Graph], T]) -> T:
    """Returns `compute(graph)`, which eager calls run only once for as long as the graph lives.

    Use it for a check of the edges, which on a GPU has to wait for the device. The result must
    depend on the edges alone, and must not hold the graph's own arrays.
    """
    sources = graph.by_target.index, graph.by_source.index
    xp, _ = namespace(graph=sources[0])
    return xp.checked_once(sources, compute, lambda: compute(graph))
