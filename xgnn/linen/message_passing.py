"""The base of a user's own convolution in Linen."""

import inspect
from collections.abc import Callable
from typing import Any

import jax
from flax import linen
from flax.linen import kw_only_dataclasses
from flax.linen.module import Args, InterceptorContext, Kwargs

from xgnn.layers.aggr import aggregator_for
from xgnn.linen.modules import Module
from xgnn.ops.route import Route
from xgnn.spec import Layer, is_generated, spec_of
from xgnn.spec.edge_norms import Step
from xgnn.spec.jax_edge_norms import flax_mask, with_norms
from xgnn.spec.options import Aggr, Options
from xgnn.spec.oriented import check_orientation
from xgnn.spec.passing import FrozenPassing

_NORMALISE = inspect.unwrap(linen.BatchNorm.__call__)


def _keyword(default: object) -> Any:
    return kw_only_dataclasses.field(default=default, kw_only=True)


def _masking(
    method: Callable[..., Any], args: Args, kwargs: Kwargs, context: InterceptorContext
) -> Any:
    """Leaves the padded edges out of the statistics of each batch norm that is called."""
    norm, function = context.module, getattr(context.orig_method, "func", method)
    # A subclass's own `__call__` may take no mask. Its call of `super()` comes here too.
    if not isinstance(norm, linen.BatchNorm) or inspect.unwrap(function) is not _NORMALISE:
        return method(*args, **kwargs)

    def masked(x: Any, use_running_average: bool | None = None, *, mask: Any = None) -> Any:
        if not (norm.use_running_average or use_running_average):
            mask = flax_mask(x, norm.axis, mask)
        return method(x, use_running_average, mask=mask)

    return masked(*args, **kwargs)


class MessagePassing(FrozenPassing, linen.Module):
    """As `xgnn.torch.MessagePassing`. A subclass writes `__call__`, which calls `propagate`.

    The options are fields, which follow a subclass's own; it may give them other defaults. To mask
    the edges, `clone` it with a factor for each as `edge_mask`.
    """

    aggr: Aggr | None = _keyword("sum")
    aggr_kwargs: Options = _keyword(None)
    flow: str = _keyword("source_to_target")
    node_dim: int = _keyword(-2)
    decomposed_layers: int = _keyword(1)
    edge_mask: jax.Array | None = _keyword(None)

    def __post_init__(self) -> None:
        check_orientation(self.flow, self.node_dim, self.decomposed_layers)
        aggregator_for(self.aggr, self.aggr_kwargs)  # a bad option raises here
        super().__post_init__()

    @linen.nowrap
    def _on_edges(self, step: Step, route: Route) -> Step:
        def aware(**given: object) -> Any:
            with linen.intercept_methods(_masking):
                return step(**given)

        return with_norms(step, aware, route)

    @linen.nowrap
    def _aggregator(self) -> Any:
        found = aggregator_for(self.aggr, self.aggr_kwargs)
        if not isinstance(found, Layer) and not is_generated(found):
            return found
        assert self.scope is not None  # only a bound module computes
        scope: Any = self.scope.push("aggr_module", reuse=True)
        return Module(spec_of(found), parent=scope)
