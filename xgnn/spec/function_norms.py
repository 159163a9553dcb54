"""Keeps padded edges out of the batch norms that a function given to `ops.propagate` calls.

A layer knows its parts, and a function has none. In torch a mode sees every batch norm as it is
called. JAX's libraries must be told which modules to mask, so those are found in the function.
"""

from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

from xgnn.ops import propagation
from xgnn.ops.frameworks import framework_of
from xgnn.ops.route import Route
from xgnn.spec.edge_norms import Step
from xgnn.spec.hosts import host_named

_BUILT_IN = str(Path(__file__).parent.parent / "layers")


def _is_built_in(function: Step) -> bool:
    """A built-in layer that has a norm on its edges tells it of the padding itself."""
    own = function.__func__ if isinstance(function, MethodType) else function
    return isinstance(own, FunctionType) and own.__code__.co_filename.startswith(_BUILT_IN)


def _without_padded_edges(function: Step, route: Any) -> Step:
    if not isinstance(route, Route):  # it is a proxy
        return host_named("torch").checked_in_fx(function, route)
    if _is_built_in(function) or not route.is_padded():
        return function
    index = route.graph.by_target.index
    if framework_of(index) == "torch":
        return host_named("torch").masked(function, index)
    from xgnn.spec.jax_edge_norms import with_norms  # which imports JAX

    return with_norms(function, [function], route)


propagation.guards.append(_without_padded_edges)
