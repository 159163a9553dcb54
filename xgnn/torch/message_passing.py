"""The base of a user's own convolution in torch."""

import importlib.util
from collections.abc import Callable
from typing import Any, NoReturn, cast

from torch import nn

from xgnn.core.arrays import Array
from xgnn.core.graph import Adj
from xgnn.layers.aggr import aggregation
from xgnn.messages import is_recorded
from xgnn.ops.route import Asked, Route, Sides
from xgnn.spec import Layer, kernel_named
from xgnn.spec.options import Aggr, Options
from xgnn.spec.oriented import check_orientation
from xgnn.spec.passing import Passing
from xgnn.torch.edge_norms import training_norms, without_padded_edges
from xgnn.torch.modules import module, reset
from xgnn.torch.pyg import KnownToPyG, pygs_kernel
from xgnn.torch.substitutes import substitute_for
from xgnn.torch.tracing import TRACED, Method, fx_tracer, recorded
from xgnn.torch_bridge.internals import has_hooks


def _aggregator(aggr: Aggr, options: Options) -> Any:
    """xgnn's aggregation; or PyG's, for a name or an option that only an installed PyG has."""
    try:
        found = aggregation(aggr, options)
    except (TypeError, ValueError) as ours:
        if importlib.util.find_spec("torch_geometric") is None:
            raise
        resolvers = importlib.import_module("torch_geometric.nn.resolver")
        try:
            return resolvers.aggregation_resolver(aggr, **options or {})
        except ValueError:
            raise ours from None
    return module(found) if isinstance(found, Layer) else found


_TRACED_STEPS = (f"{TRACED}propagate", f"{TRACED}edge_updater")


class TorchSteps(Passing):
    """The protocol for a torch module, whose `aggr_module` may be PyG's."""

    def propagate(self, edge_index: Adj, size: Sides | None = None, **kwargs: Any) -> Any:
        if (tracer := fx_tracer((edge_index,), kwargs)) is not None:
            return recorded(tracer, self, (edge_index, size), kwargs, "propagate")  # type: ignore[arg-type]
        return Passing.propagate(self, edge_index, size, **kwargs)

    def edge_updater(self, edge_index: Adj, size: Sides | None = None, **kwargs: Any) -> Any:
        if (tracer := fx_tracer((edge_index,), kwargs)) is not None:
            return recorded(tracer, self, (edge_index, size), kwargs, "edge_updater")  # type: ignore[arg-type]
        return Passing.edge_updater(self, edge_index, size, **kwargs)

    propagate.__doc__, edge_updater.__doc__ = (
        Passing.propagate.__doc__,
        Passing.edge_updater.__doc__,
    )

    # A layer written for PyG may branch on the type of x, which a proxy would get wrong.
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (tracer := fx_tracer(args, kwargs)) is not None:
            return recorded(tracer, self, args, kwargs)  # type: ignore[arg-type]
        return super().__call__(*args, **kwargs)  # type: ignore[misc]

    def __getattr__(self, name: str) -> Any:
        if name in _TRACED_STEPS:
            return Method(self, name.removeprefix(TRACED))  # type: ignore[arg-type]
        return super().__getattr__(name)  # type: ignore[misc]

    def __prepare_scriptable__(self) -> NoReturn:
        raise TypeError(
            f"torch.jit.script cannot take {type(self).__name__} on xgnn; use torch.jit.trace, "
            "torch.export or torch.compile"
        )

    def _trips_on_padding(self, asked: Asked) -> bool:
        """PyG's functions refuse an index of -1, and torch's batch norms count every row."""
        if "edges" in asked:  # a built-in layer's message, which knows padding
            return False
        has_index = any([name in asked for name in ("index", "edge_index_i", "edge_index_j")])  # noqa: C419
        return has_index or bool(training_norms(cast(nn.Module, self)))

    def _on_edges(self, step: Callable[..., Any], route: Route) -> Callable[..., Any]:
        return without_padded_edges(cast(nn.Module, self), step, route)

    def _by_aggregator(self, route: Route, messages: Array) -> Any:
        aggr, is_by_rows = self._aggregator(), self.node_dim in (0, -messages.ndim)
        if is_recorded() and is_by_rows and (formula := substitute_for(aggr)) is not None:
            return formula(aggr, route.graph, messages)
        return Passing._by_aggregator(self, route, messages)

    def _kernel(self) -> str | None:
        aggr = self._aggregator()
        if isinstance(aggr, nn.Module) and (name := pygs_kernel(aggr)) is not None:
            return None if has_hooks(aggr) else name
        return Passing._kernel(self)


class MessagePassing(TorchSteps, KnownToPyG):
    """The base of a layer x'_i = update(aggr_j message(x_i, x_j, e_ji)), as PyG's class is.

    A subclass writes `forward`, which calls `propagate`, and the steps that it needs.

    Args:
        aggr: a name, a list, an aggregation of xgnn's or PyG's, or None with an own `aggregate`.
        aggr_kwargs: the options of a named aggregation.
        flow: "target_to_source" makes row 1 of `edge_index` send. A pair stays (sources, targets).
        node_dim: the axis of the nodes, and of the edges.
        decomposed_layers: the messages are made for this many slices of the features in turn, which
            saves memory, and is right only if each feature is treated by itself.
    """

    _made_with: tuple[object, str] | None = None  # `aggr`, and the class of `aggr_module`

    def __init__(
        self,
        aggr: Aggr | None = "sum",
        *,
        aggr_kwargs: Options = None,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
    ) -> None:
        super().__init__()
        check_orientation(flow, node_dim, decomposed_layers)
        if isinstance(aggr, list | tuple):
            self.aggr = [str(member) for member in aggr]
        else:
            self.aggr = None if aggr is None else str(aggr)
        self.aggr_module = None if aggr is None else _aggregator(aggr, aggr_kwargs)
        self.flow, self.node_dim, self.decomposed_layers = flow, node_dim, decomposed_layers
        self.fuse = self._fuses()
        self._made_with = self.aggr, type(self.aggr_module).__name__

    def _kernel(self) -> str | None:
        kernel, made_with = TorchSteps._kernel(self), self._made_with
        if made_with is None or self.aggr == made_with[0]:
            return kernel
        is_same_module = type(self.aggr_module).__name__ == made_with[1]
        is_stale = is_same_module and self.aggr_module is not None
        if is_stale and kernel_named(self.aggr) not in (None, kernel):
            raise ValueError(
                f"aggr was set to {self.aggr!r}, but {type(self).__name__} was made with "
                f"{made_with[0]!r} and would still use it; pass aggr to MessagePassing's "
                "__init__, or set aggr_module too"
            )
        return kernel

    def reset_parameters(self) -> None:
        """Resets the aggregation. A subclass adds its own weights."""
        if isinstance(self.aggr_module, nn.Module):
            reset(self.aggr_module)

    def jittable(self, typing: str | None = None) -> "MessagePassing":
        """The layer itself. `torch.jit.trace` takes it, and `torch.jit.script` does not."""
        return self
