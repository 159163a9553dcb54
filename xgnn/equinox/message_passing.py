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
    """The base class for a convolution of your own in Equinox.

    It has the steps and options of [`xgnn.torch.MessagePassing`][xgnn.torch.MessagePassing]. A
    subclass writes `__call__`, which calls `propagate`. It may give the fields `aggr`, `flow`,
    `node_dim` and `decomposed_layers` other defaults.

    The field `edge_mask`, of shape `[edges]`, scales each edge's message, as an explainer does. Set
    it with `eqx.tree_at(lambda m: m.edge_mask, layer, mask, is_leaf=lambda x: x is None)`.

    ```python
    import equinox as eqx
    import jax
    import jax.numpy as jnp
    import xgnn


    class Difference(xgnn.equinox.MessagePassing):
        lin: eqx.nn.Linear

        def __init__(self, channels, key):
            super().__init__(aggr="max")
            self.lin = eqx.nn.Linear(2 * channels, channels, key=key)

        def __call__(self, x, edge_index):
            return self.propagate(edge_index, x=x)

        def message(self, x_i, x_j):
            return jax.vmap(self.lin)(jnp.concat([x_i, x_j - x_i], axis=-1))


    x, edge_index = jnp.ones((3, 16)), jnp.array([[0, 1, 2], [1, 2, 0]])
    assert Difference(16, jax.random.key(0))(x, edge_index).shape == (3, 16)
    ```

    Args:
        aggr: How the messages at a node are combined: a name such as `"sum"`, an aggregation, a
            list of these, or `None` for a subclass that writes its own `aggregate`. By default it
            is the class's default for that field, which is `"sum"`.
        aggr_kwargs: The options of an aggregation that is given by name.
        key: The random key for an aggregation that has weights.
        **fields: The values of `flow`, `node_dim`, `decomposed_layers`, `edge_mask` and a
            subclass's own fields.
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
        """Also for a subclass whose `__init__` does not call this class's."""
        if self.aggr_module is not None:
            return self.aggr_module
        found = aggregator_for(self.aggr)
        return module(found) if isinstance(found, Layer) else found
