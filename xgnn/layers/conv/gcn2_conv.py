import math

from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.spec import Array, Edges, Parameter, Parts, convolution, glorot
from xgnn.spec.options import check_counts


class GCN2Conv(Summing):
    """X' = ((1 - alpha) S X + alpha X_0) ((1 - beta) I + beta W).

    Chen et al. 2020, "Simple and Deep Graph Convolutional Networks". S is the matrix of `GCNConv`,
    whose options `cached`, `add_self_loops` and `normalize` this shares.

    Called with x and x_0 [nodes, channels], the edges, and optionally edge_weight [edges].

    Args:
        channels: the width of the input and the output.
        alpha: the share of X_0.
        theta, layer: beta is log(theta / layer + 1), or 1 without them.
        shared_weights: whether one W serves both terms.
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
