"""Keeps padded edges out of the batch norms that a function given to `ops.propagate` calls.

A layer knows its parts, and a function has none. In torch a mode sees every batch norm as it is
called. JAX's libraries must be told which modules to mask, so those are found in the function.
"""

import sys
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

from xgnn.core.closures import held_by
from xgnn.ops import propagation
from xgnn.ops.frameworks import framework_of, fx_leaf
from xgnn.ops.route import Route
from xgnn.spec.edge_norms import Step
from xgnn.spec.hosts import host_named, host_of

_BUILT_IN = str(Path(__file__).parent.parent / "layers")


def _is_built_in(function: Step) -> bool:
    """A built-in layer that has a norm on its edges tells it of the padding itself."""
    own = function.__func__ if isinstance(function, MethodType) else function
    return isinstance(own, FunctionType) and own.__code__.co_filename.startswith(_BUILT_IN)


@fx_leaf
def refuse_padding(out: object, route: Route, part: Any) -> object:
    """A node of an fx graph: `out`, or an error if a norm in `part` has counted padded edges."""
    from xgnn.spec.torch_edge_norms import norms_over_rows  # which imports torch

    if norms_over_rows(part) and route.is_padded():
        raise ValueError(
            f"under torch.fx, {type(part).__name__} in a function of the edges would count the "
            "padded edges; put it in the message of a MessagePassing, or leave out the padding"
        )
    return out


def _checked_in_fx(function: Step, route: Any) -> Step:
    """fx records each norm as a node of its own, which nothing can tell of the padding."""
    from xgnn.spec.torch_edge_norms import BATCH_NORMS, norms_over_rows

    tracer = route.tracer

    def run(**given: object) -> Any:
        start, out = len(tracer.graph.nodes), function(**given)
        for node in list(tracer.graph.nodes)[start:]:
            has_batch = len(node.all_input_nodes) > 1
            if node.op != "call_module" or has_batch:
                continue
            part = tracer.root.get_submodule(node.target)
            if norms_over_rows(part) or any(isinstance(x, BATCH_NORMS) for x in part.modules()):
                out = refuse_padding(out, route, part)
        return out

    return run


def _without_padded_edges(function: Step, route: Any) -> Step:
    if not isinstance(route, Route):  # it is a proxy
        return _checked_in_fx(function, route)
    if _is_built_in(function) or not route.is_padded():
        return function
    index = route.graph.by_target.index
    if framework_of(index) == "torch":
        from xgnn.spec.torch_edge_norms import masked  # which imports torch

        return masked(function, index)
    from xgnn.spec.jax_edge_norms import with_norms  # which imports JAX

    def run(**given: object) -> Any:
        # In Linen a function may make its norm as it runs, and masking needs no list of modules.
        with host_named("linen").masking([]):
            return function(**given)

    modules = held_by(function, host_of).values
    return with_norms(run if "flax.linen" in sys.modules else function, modules, route)


propagation.guards.append(_without_padded_edges)
