"""Message passing as one function."""

from collections.abc import Callable
from typing import Any

from xgnn.core.arrays import Array
from xgnn.core.graph import Adj
from xgnn.ops.frameworks import fx_leaf
from xgnn.ops.reductions import reduction_named
from xgnn.ops.route import OF_THE_EDGES, Route, Sides, asked_by, origin_of
from xgnn.ops.short_route import route_for
from xgnn.ops.short_sums import short_ends

# Each wraps a function of the edges. `xgnn.spec`, which knows the libraries of modules, adds one
# that keeps padded edges out of their batch norms.
guards: list[Callable[[Callable[..., Any], Route], Callable[..., Any]]] = []


def _guarded(function: Callable[..., Any], route: Route) -> Callable[..., Any]:
    for guard in guards:
        function = guard(function, route)
    return function


@fx_leaf
def route_of(graph: Adj, names: list[str], size: Sides | None, /, **arrays: object) -> Route:
    """The `Route` of `propagate`. It is one node of an fx graph, which traces through `message`."""
    return route_for(graph, arrays, names, size)


def _under_fx(route: Route, asked: list[str], arrays: dict[str, object]) -> dict[str, Array]:
    """The route is a proxy there, and so is its dict of arguments, whose keys cannot be read."""
    found, known = route.arguments(asked), (*arrays, *OF_THE_EDGES, "graph")
    return {name: found[name] for name in asked if origin_of(name) in known}


def propagate(
    graph: Adj,
    message: Callable[..., Array],
    reduce: str = "sum",
    *,
    size: Sides | None = None,
    **arrays: object,
) -> Any:
    """Computes a message for each edge with your function, and reduces them at the targets.

    ```python
    def message(x_i, x_j, weight):
        return weight * (x_j - x_i)


    out = ops.propagate(graph, message, "max", x=x, weight=weight)
    ```

    Returns `[targets, ...]`. On a large graph the message is fused with the reduction, so that few
    or no arrays with a row for each edge are stored.

    Args:
        graph: The edges, in any form that [`as_graph`][xgnn.ops.as_graph] takes.
        message: A function that returns a row for each edge. Its arguments are filled by name.
            `x_j` and `x_i` are the rows of the array `x` at each edge's source and target, and any
            other array is passed as it is. It may also name `index`, `size_i`, `graph` and the
            other arguments that `MessagePassing` provides.
        reduce: The reduction, as in [`aggregate`][xgnn.ops.aggregate].
        size: The numbers of nodes as `(sources, targets)`, where no array gives them.
        **arrays: The arrays that `message` names. An array of the nodes may be a pair, for the
            sources and the targets.
    """
    reduce, asked = reduction_named(reduce), asked_by(message)
    route = route_of(graph, asked, size, **arrays)
    if isinstance(route, Route):
        return route.send(_guarded(message, route), asked, reduce)
    return route.aggregate(_guarded(message, route)(**_under_fx(route, asked, arrays)), reduce)


def edge_update(
    graph: Adj, function: Callable[..., Array], *, size: Sides | None = None, **arrays: object
) -> Any:
    """Computes a row for each edge with your function: `propagate` without the reduction.

    Returns `[edges, ...]`. On a large graph one fused pass computes it, and stores no intermediate
    result. The rows of padded edges mean nothing, and the operators over the graph ignore them.

    Args:
        graph: The edges, in any form that [`as_graph`][xgnn.ops.as_graph] takes.
        function: A function that returns a row for each edge. Its arguments are filled by name, as
            for the `message` of `propagate`.
        size: The numbers of nodes as `(sources, targets)`, where no array gives them.
        **arrays: The arrays that `function` names.
    """
    asked = asked_by(function)
    if size is None and sorted(arrays) == sorted(asked) and short_ends(graph):
        return function(**arrays)  # there is nothing to gather, to fill or to fuse
    route = route_of(graph, asked, size, **arrays)
    if isinstance(route, Route):
        guarded = _guarded(function, route)
        return route.fused(
            lambda: guarded(**route.arguments(asked)), fills_result=False, function=function
        )
    return _guarded(function, route)(**_under_fx(route, asked, arrays))
