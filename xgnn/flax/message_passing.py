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
    """The base class for a convolution of your own in NNX.

    It has the steps and options of [`xgnn.torch.MessagePassing`][xgnn.torch.MessagePassing]. A
    subclass writes `__call__`, which calls `propagate`. To scale each edge's message, as an
    explainer does, set the attribute `edge_mask` to an array of shape `[edges]`.

    ```python
    import jax.numpy as jnp
    import xgnn
    from flax import nnx


    class Difference(xgnn.flax.MessagePassing):
        def __init__(self, channels, rngs):
            super().__init__(aggr="max")
            self.lin = nnx.Linear(2 * channels, channels, rngs=rngs)

        def __call__(self, x, edge_index):
            return self.propagate(edge_index, x=x)

        def message(self, x_i, x_j):
            return self.lin(jnp.concat([x_i, x_j - x_i], axis=-1))


    x, edge_index = jnp.ones((3, 16)), jnp.array([[0, 1, 2], [1, 2, 0]])
    assert Difference(16, nnx.Rngs(0))(x, edge_index).shape == (3, 16)
    ```

    Args:
        aggr: How the messages at a node are combined: a name such as `"sum"`, an aggregation, a
            list of these, or `None` for a subclass that writes its own `aggregate`.
        aggr_kwargs: The options of an aggregation that is given by name.
        flow: `"source_to_target"`, or `"target_to_source"` to make row 1 of `edge_index` send.
        node_dim: The axis of the features that runs over the nodes.
        decomposed_layers: The number of slices of the features for which the messages are computed
            in turn.
        rngs: The random numbers for an aggregation that has weights.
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
