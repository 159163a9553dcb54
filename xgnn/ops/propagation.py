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
    """For each target, reduces the messages of its edges: [targets, ...].

        ops.propagate(graph, lambda x_i, x_j, weight: weight * (x_j - x_i), "max", x=x, weight=w)

    Args:
        graph: the edges, in any form that `as_graph` takes.
        message: gives a row for each edge. It gets its arguments by name: `x_j` and `x_i` are the
            rows of an array `x` at each edge's source and target, and any other array comes as it
            is. The edges give `index`, `size_i`, `graph` and the other names of `MessagePassing`.
        reduce: as in `aggregate`.
        size: (sources, targets), for what the arrays leave open.
        **arrays: an array of the nodes may be a pair, for sources and targets.
    """
    reduce, asked = reduction_named(reduce), asked_by(message)
    route = route_of(graph, asked, size, **arrays)
    if isinstance(route, Route):
        return route.send(_guarded(message, route), asked, reduce)
    return route.aggregate(message(**_under_fx(route, asked, arrays)), reduce)


def edge_update(
    graph: Adj, function: Callable[..., Array], *, size: Sides | None = None, **arrays: object
) -> Any:
    """The rows that `function` gives for the edges: `propagate` without its reduction.

    On a large graph they come from one fused pass, which stores none of the steps on the way.
    The rows of padded edges mean nothing; the operators over the graph leave them out.
    """
    asked = asked_by(function)
    if size is None and sorted(arrays) == sorted(asked) and short_ends(graph):
        return function(**arrays)  # there is nothing to gather, to fill or to fuse
    route = route_of(graph, asked, size, **arrays)
    if isinstance(route, Route):
        guarded = _guarded(function, route)
        return route.fused(lambda: guarded(**route.arguments(asked)), fills_result=False)
    return function(**_under_fx(route, asked, arrays))
