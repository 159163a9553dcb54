"""A spec's messages under PyG's protocol, for a module with hooks, a mask or steps of a user's."""

from collections.abc import Callable
from typing import Any

from xgnn.core.arrays import Array
from xgnn.core.graph import Adj, Graph
from xgnn.ops.route import Route, Sides, asked_by
from xgnn.ops.short_route import route_for
from xgnn.spec.edge_norms import Step
from xgnn.spec.layer import Layer, Parts
from xgnn.spec.passing import Passing, edge_updater, propagate
from xgnn.spec.watching import Watchable


def is_watched(m: object) -> bool:
    return isinstance(m, Watchable) and (bool(m.explain) or m._has_steps_to_run())


def check_unwatched(layer: Layer, m: Any, takes_mask: bool = False) -> None:
    """Raises if the module `m` has a hook, an overridden step or a mask that would be skipped.

    Call it in a convolution that does not send its messages through `edges.propagate`. Pass
    `takes_mask=True` if the convolution applies an explainer's mask itself.
    """
    if not is_watched(m) or any([isinstance(part, Watchable) for part in m.children()]):  # noqa: C419
        return  # one that holds convolutions leaves it to those
    name = type(layer).__name__
    if m._has_steps_to_run():
        raise NotImplementedError(
            f"{name} does not call edges.propagate, so a hook on its messages, or a message, "
            "aggregate or update of a subclass, would never run"
        )
    if not takes_mask:
        raise NotImplementedError(
            f"{name} calls neither edges.propagate nor edges.mask, so an explainer's mask would "
            "have no effect. To explain the other layers alone, set its explain to False"
        )


def on_edges(m: Any, step: Step, route: Route) -> Step:
    """A step of a spec, with the batch norms among its parts told of the padded edges."""
    guarded: Step = m._on_edges(step, route) if hasattr(m, "_on_edges") else step
    return guarded


def on_real_edges(m: Parts, graph: Graph, function: Step, **arrays: object) -> Any:
    """Runs `edge_update`, and keeps padded edges out of the batch norms among `m`'s parts."""
    route = route_for(graph, arrays, asked := asked_by(function))
    guarded = on_edges(m, function, route)
    return route.fused(lambda: guarded(**route.arguments(asked)), m)


class SpecSteps(Passing):
    """The steps of a user's spec. Its module cannot have them, as a part may be called `update`."""

    aggr, flow, decomposed_layers = None, "source_to_target", 1

    def __init__(
        self, module: object, step: object, aggregate: Callable[[Array], Array], node_dim: int
    ) -> None:
        self._module, self.node_dim = module, node_dim
        for name, own in (("message", step), ("edge_update", step), ("aggregate", aggregate)):
            setattr(self, name, own)

    def _on_edges(self, step: Step, route: Route) -> Step:
        return on_edges(self._module, step, route)

    def propagate(self, edge_index: Adj, size: Sides | None = None, **kwargs: Any) -> Any:
        return propagate(self._module, self, edge_index, size, kwargs)

    def edge_updater(self, edge_index: Adj, size: Sides | None = None, **kwargs: Any) -> Any:
        return edge_updater(self._module, self, edge_index, size, kwargs)
