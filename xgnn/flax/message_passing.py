"""The base of a user's own convolution in NNX."""

from typing import Any

from flax import nnx

from xgnn.flax.modules import module
from xgnn.layers.aggr import aggregator_for
from xgnn.spec import Layer
from xgnn.spec.options import Aggr, Options
from xgnn.spec.oriented import check_orientation
from xgnn.spec.passing import JaxPassing


class MessagePassing(JaxPassing, nnx.Module):
    """As `xgnn.torch.MessagePassing`. A subclass writes `__call__`, which calls `propagate`.

    `rngs` is for an aggregation that has weights. To mask the edges, set `edge_mask` to a factor
    for each.
    """

    def __init__(
        self,
        aggr: Aggr | None = "sum",
        *,
        aggr_kwargs: Options = None,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        rngs: nnx.Rngs | None = None,
    ) -> None:
        check_orientation(flow, node_dim, decomposed_layers)
        found: Any = aggregator_for(aggr, aggr_kwargs)
        self.aggr = aggr if isinstance(aggr, str) else None
        self.aggr_module = nnx.data(module(found, rngs=rngs) if isinstance(found, Layer) else found)
        self.flow, self.node_dim, self.decomposed_layers = flow, node_dim, decomposed_layers
        self.edge_mask = nnx.data(None)
