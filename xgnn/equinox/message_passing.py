"""The base of a user's own convolution in Equinox."""

import dataclasses
from types import EllipsisType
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

    `flow`, `node_dim` and `decomposed_layers` are keywords, as are a subclass's own fields. It may
    give them and `aggr` other defaults. `key` is for an aggregation that has weights. To mask the
    edges, replace `edge_mask` with a factor for each, by `eqx.tree_at` with an `is_leaf` for None.
    """

    aggr: str | None = eqx.field(static=True, default="sum", kw_only=True)
    flow: str = eqx.field(static=True, default="source_to_target", kw_only=True)
    node_dim: int = eqx.field(static=True, default=-2, kw_only=True)
    decomposed_layers: int = eqx.field(static=True, default=1, kw_only=True)
    aggr_module: Any = eqx.field(default=None, kw_only=True)
    edge_mask: jax.Array | None = eqx.field(default=None, kw_only=True)

    def __init__(
        self,
        aggr: Aggr | EllipsisType | None = ...,
        *,
        aggr_kwargs: Options = None,
        key: jax.Array | None = None,
        **fields: Any,
    ) -> None:
        if unknown := set(fields) - {field.name for field in dataclasses.fields(self)}:
            raise TypeError(f"{type(self).__name__} has no field {min(unknown)!r}")
        aggr = self.aggr if aggr is ... else aggr
        found = aggregator_for(aggr, aggr_kwargs)
        self.aggr = aggr if isinstance(aggr, str) else None
        self.aggr_module = module(found, key=key) if isinstance(found, Layer) else found
        for name in ("flow", "node_dim", "decomposed_layers", "edge_mask", *fields):
            setattr(self, name, fields[name] if name in fields else getattr(self, name))
        check_orientation(self.flow, self.node_dim, self.decomposed_layers)

    def _aggregator(self) -> Any:
        """A subclass's own `__init__` need not call this class's."""
        if self.aggr_module is not None:
            return self.aggr_module
        found = aggregator_for(self.aggr)
        return module(found) if isinstance(found, Layer) else found
