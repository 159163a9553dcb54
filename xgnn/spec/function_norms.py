"""Keeps padded edges out of the batch norms that a function given to `ops.propagate` calls.

A layer knows its parts, and a function has none. In torch a mode sees every batch norm as it is
called. JAX's libraries must be told which modules to mask, so those are found in the function.
"""

import sys
from contextlib import ExitStack
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

from xgnn.core.closures import held_by
from xgnn.ops import propagation
from xgnn.ops.frameworks import framework_of
from xgnn.ops.route import Route
from xgnn.spec.edge_norms import Step
from xgnn.spec.hosts import host_named, host_names, host_of, library_of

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

    def run(**given: object) -> Any:
        # In Linen a function may make its norm as it runs, and masking needs no list of modules.
        with ExitStack() as stack:
            for name in host_names():
                if library_of(name) in sys.modules:
                    stack.enter_context(host_named(name).masking([]))
            return function(**given)

    modules = held_by(function, host_of).values
    return with_norms(run, modules, route)


propagation.guards.append(_without_padded_edges)
