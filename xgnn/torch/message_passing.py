"""The base of a user's own convolution in torch."""

import importlib.util
from collections.abc import Callable
from typing import Any, NoReturn, cast

from torch import nn

from xgnn.core.arrays import Array
from xgnn.core.graph import Adj
from xgnn.layers.aggr.multi import aggregation, class_named
from xgnn.messages import is_recorded
from xgnn.ops.route import Asked, Route, Sides
from xgnn.spec import Layer, kernel_named
from xgnn.spec.options import Aggr, Options
from xgnn.spec.oriented import check_orientation
from xgnn.spec.passing import Passing
from xgnn.torch.edge_norms import without_padded_edges
from xgnn.torch.modules import module, reset
from xgnn.torch.pyg import KnownToPyG, pygs_kernel
from xgnn.torch.row_norms import norms_over_rows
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
    """PyG's protocol for a torch module, whose `aggr_module` may be one of PyG's aggregations."""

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
        """PyG's functions refuse an index of -1, and other libraries' norms count every row."""
        if "edges" in asked:  # a built-in layer's message, which knows padding
            return False
        has_index = any([name in asked for name in ("index", "edge_index_i", "edge_index_j")])  # noqa: C419
        return has_index or bool(norms_over_rows(cast(nn.Module, self)))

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
    r"""The base class for a convolution of your own, with the interface of PyG's `MessagePassing`.

    $$
    x'_i = \text{update}\left(\bigoplus_{j \to i} \text{message}(x_i, x_j, e_{ji})\right)
    $$

    where $\bigoplus$ is the aggregation `aggr` over the edges that end at node $i$.

    A subclass writes `forward`, which calls `propagate`. It overrides the steps that it needs:
    `message`, `aggregate`, `update` or `edge_update`. Each step asks for its arguments by name. For
    example, `x_j` is the keyword `x` of `propagate` at each edge's source, and `x_i` is `x` at each
    edge's target. On a large graph the message is fused, so no row is stored for each edge.

    ```python
    import torch
    import xgnn


    class Difference(xgnn.torch.MessagePassing):
        def __init__(self, channels):
            super().__init__(aggr="max")
            self.lin = torch.nn.Linear(2 * channels, channels)

        def forward(self, x, edge_index):
            return self.propagate(edge_index, x=x)

        def message(self, x_i, x_j):
            return self.lin(torch.cat([x_i, x_j - x_i], -1))


    x, edge_index = torch.randn(3, 16), torch.tensor([[0, 1, 2], [1, 2, 0]])
    assert Difference(16)(x, edge_index).shape == (3, 16)
    ```

    Args:
        aggr: How the messages at a node are combined. It is a name such as `"sum"`, `"mean"` or
            `"max"`; an aggregation of xgnn's or PyG's; a list of these; or `None` for a subclass
            that writes its own `aggregate`.
        aggr_kwargs: The options of an aggregation that is given by name.
        flow: With `"source_to_target"`, row 0 of `edge_index` sends to row 1. With
            `"target_to_source"`, row 1 sends to row 0. A pair of features is `(senders, receivers)`
            in both cases.
        node_dim: The axis of the features that runs over the nodes. The messages have the edges
            along the same axis.
        decomposed_layers: The number of slices into which the features are cut. The messages are
            computed for one slice at a time, which saves memory. Use more than 1 only if the
            message treats each feature by itself.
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
        is_stale = self.aggr_module is not None and type(self.aggr_module).__name__ == made_with[1]
        # A layer's own `aggregate` may build what a name like "softmax" means from the default.
        is_meant = self._is_default("aggregate") or kernel_named(self.aggr) is not None
        if isinstance(self.aggr, list | tuple):
            is_another = [str(member) for member in self.aggr] != made_with[0]
        else:
            is_another = class_named(self.aggr) not in (None, made_with[1])
        if is_stale and is_meant and is_another:
            raise ValueError(
                f"aggr was set to {self.aggr!r}, but {type(self).__name__} was made with "
                f"{made_with[0]!r} and would still use it; pass aggr to MessagePassing's "
                "__init__, or set aggr_module too"
            )
        return kernel

    def reset_parameters(self) -> None:
        """Resets the weights of the aggregation. A subclass extends this to reset its own."""
        if isinstance(self.aggr_module, nn.Module):
            reset(self.aggr_module)

    def jittable(self, typing: str | None = None) -> "MessagePassing":
        """Returns the layer itself, for code written for older versions of PyG.

        `torch.jit.trace` takes the layer as it is. `torch.jit.script` does not take it.
        """
        return self
