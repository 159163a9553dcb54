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
    """The base class for a convolution of your own in Linen.

    It has the steps and options of [`xgnn.torch.MessagePassing`][xgnn.torch.MessagePassing]. A
    subclass writes `__call__`, which calls `propagate`. The options are keyword-only fields, and a
    subclass may give them other defaults.

    ```python
    import jax
    import jax.numpy as jnp
    import xgnn
    from flax import linen


    class Difference(xgnn.linen.MessagePassing):
        channels: int
        aggr: str = "max"

        def setup(self):
            self.lin = linen.Dense(self.channels)

        def __call__(self, x, edge_index):
            return self.propagate(edge_index, x=x)

        def message(self, x_i, x_j):
            return self.lin(jnp.concat([x_i, x_j - x_i], axis=-1))


    x, edge_index = jnp.ones((3, 16)), jnp.array([[0, 1, 2], [1, 2, 0]])
    out, variables = Difference(16).init_with_output(jax.random.key(0), x, edge_index)
    assert out.shape == (3, 16)
    ```

    Attributes:
        aggr: How the messages at a node are combined: a name such as `"sum"`, an aggregation, a
            list of these, or `None` for a subclass that writes its own `aggregate`.
        aggr_kwargs: The options of an aggregation that is given by name.
        flow: `"source_to_target"`, or `"target_to_source"` to make row 1 of `edge_index` send.
        node_dim: The axis of the features that runs over the nodes.
        decomposed_layers: The number of slices of the features for which the messages are computed
            in turn.
        edge_mask: A factor for each edge's message, of shape `[edges]`, as an explainer uses. Set
            it with `module.clone(edge_mask=mask)`.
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
