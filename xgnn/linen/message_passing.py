"""The base of a user's own convolution in Linen."""

from typing import Any

import jax
from flax import linen
from flax.linen import kw_only_dataclasses

from xgnn.layers.aggr import aggregator_for
from xgnn.linen.modules import Module
from xgnn.spec import Layer, is_generated, spec_of
from xgnn.spec.options import Aggr, Options
from xgnn.spec.oriented import check_orientation
from xgnn.spec.passing import FrozenPassing


def _keyword(default: object) -> Any:
    return kw_only_dataclasses.field(default=default, kw_only=True)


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
    def _aggregator(self) -> Any:
        found = aggregator_for(self.aggr, self.aggr_kwargs)
        if not isinstance(found, Layer) and not is_generated(found):
            return found
        assert self.scope is not None  # only a bound module computes
        scope: Any = self.scope.push("aggr_module", reuse=True)
        return Module(spec_of(found), parent=scope)
