"""The base of a user's own convolution in Equinox."""

from typing import Any

import equinox as eqx
import jax

from xgnn.equinox.modules import module
from xgnn.layers.aggr import aggregator_for
from xgnn.spec import Layer
from xgnn.spec.options import Aggr, Options
from xgnn.spec.oriented import check_orientation
from xgnn.spec.passing import FrozenPassing


class MessagePassing(FrozenPassing, eqx.Module):
    """As `xgnn.torch.MessagePassing`. A subclass writes `__call__`, which calls `propagate`.

    `key` is for an aggregation that has weights. To mask the edges, replace `edge_mask` with a
    factor for each, by `eqx.tree_at` with `is_leaf=lambda x: x is None`.
    """

    aggr: str | None = eqx.field(static=True, default="sum", kw_only=True)
    flow: str = eqx.field(static=True, default="source_to_target", kw_only=True)
    node_dim: int = eqx.field(static=True, default=-2, kw_only=True)
    decomposed_layers: int = eqx.field(static=True, default=1, kw_only=True)
    aggr_module: Any = eqx.field(default=None, kw_only=True)
    edge_mask: jax.Array | None = eqx.field(default=None, kw_only=True)

    def __init__(
        self,
        aggr: Aggr | None = "sum",
        *,
        aggr_kwargs: Options = None,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        key: jax.Array | None = None,
    ) -> None:
        check_orientation(flow, node_dim, decomposed_layers)
        found = aggregator_for(aggr, aggr_kwargs)
        self.aggr = aggr if isinstance(aggr, str) else None
        self.aggr_module = module(found, key=key) if isinstance(found, Layer) else found
        self.flow, self.node_dim, self.decomposed_layers = flow, node_dim, decomposed_layers
        self.edge_mask = None

    def _aggregator(self) -> Any:
        """A subclass may give `aggr` another default, in place of calling `__init__`."""
        if self.aggr_module is not None:
            return self.aggr_module
        found = aggregator_for(self.aggr)
        return module(found) if isinstance(found, Layer) else found
