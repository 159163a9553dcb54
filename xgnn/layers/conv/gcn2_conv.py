import math

from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.spec import Array, Edges, Parameter, Parts, convolution, glorot
from xgnn.spec.options import check_counts


class GCN2Conv(Summing):
    r"""Graph convolution for deep networks, with a connection back to the first features.

    Chen et al. 2020, "Simple and Deep Graph Convolutional Networks".

    $$
    X' = \left((1 - \alpha) S X + \alpha X_0\right) \left((1 - \beta) I + \beta W\right)
    $$

    where $S = D^{-1/2} (A + I) D^{-1/2}$ is the normalised adjacency matrix of `GCNConv`.

    Call it with `x` and the network's first features `x_0`, both `[nodes, channels]`, then the
    edges, and optionally `edge_weight` of shape `[edges]`. It returns `[nodes, channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        channels: The width of the input and of the output.
        alpha: The share $\alpha$ of the first features.
        theta: The $\theta$ in $\beta = \log(\theta / l + 1)$. Without `theta` and `layer`, $\beta$
            is 1.
        layer: The layer's place $l$ in the network, counted from 1.
        shared_weights: Whether one $W$ serves both $S X$ and $X_0$. Otherwise each has its own.
        cached: Whether eager torch keeps the sorted edges and their normalisation between calls
            with the same tensors.
        add_self_loops: Whether to add $I$ to $A$ before normalising.
        normalize: Whether to normalise. Otherwise $S$ is $A$ itself, with no self-loops added.
    """

    channels: int
    alpha: float
    theta: float | None = None
    layer: int | None = None
    shared_weights: bool = True
    cached: bool = False
    add_self_loops: bool = True
    normalize: bool = True

    def __post_init__(self) -> None:
        check_counts(self, "channels", "layer")
        if (self.theta is None) != (self.layer is None):
            raise ValueError("theta and layer must be given together")
        super().__post_init__()

    def parts(self) -> dict[str, object]:
        weight = Parameter((self.channels,) * 2, glorot(self.channels, self.channels))
        return {"weight1": weight, "weight2": None if self.shared_weights else weight}

    @convolution("edge_weight", pairs=False, batched=True, width="channels")
    def forward(self, m: Parts, x: Array, x_0: Array, edges: Edges) -> Array:
        x_0 = ops.dense_features(x_0, self.channels, "x_0")
        x_0 = x_0[: x.shape[0]] if x.ndim == 2 else x_0
        if x_0.ndim == x.ndim == 2 and not ops.may_have_rows(x_0, count := ops.static_shape(x)[0]):
            raise ValueError(
                f"x_0 has shape {list(ops.static_shape(x_0))}, but the graph has {count} targets"
            )
        x = (1 - self.alpha) * edges.adjacency(self.normalize, self.add_self_loops)(x)
        x_0 = self.alpha * x_0
        beta = 1 if self.theta is None or not self.layer else math.log(self.theta / self.layer + 1)
        mapped = (x + x_0) @ m.weight1 if m.weight2 is None else x @ m.weight1 + x_0 @ m.weight2
        return ops.rounded_like((1 - beta) * (x + x_0) + beta * mapped, mapped)
