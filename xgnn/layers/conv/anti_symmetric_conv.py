import math
from typing import Any

from xgnn import ops
from xgnn.layers.conv.gcn_conv import GCNConv
from xgnn.layers.conv.inner import edges_for
from xgnn.layers.dense import activation, bias_part
from xgnn.spec import (
    Adj,
    Array,
    Buffer,
    Layer,
    Parameter,
    Parts,
    Shard,
    Uniform,
    called,
    check_single,
)
from xgnn.spec.options import Act, Network, Options, check_count


class AntiSymmetricConv(Layer):
    """Repeats x' = x + epsilon act((W - W^T - gamma I) x + phi(x, edges) + b).

    Gravina, Bacciu and Gallicchio 2023, "Anti-Symmetric DGN: a stable architecture for Deep Graph
    Networks".

    Called with x [nodes, in_channels], the edges, and any further arguments of `phi`, such as
    edge_weight. Returns [nodes, in_channels].

    Args:
        in_channels: the width of the input and the output.
        phi: a convolution that keeps the width; by default a `GCNConv` without a bias.
        num_iters: the number of steps, which share their weights.
        epsilon: the size of a step.
        gamma: the strength of the damping.
        act, act_kwargs: a name with its options, a function or a module.
        bias: whether to add b.
    """

    takes_batch = True

    in_channels: int
    phi: Network | None = None
    num_iters: int = 1
    epsilon: float = 0.1
    gamma: float = 0.1
    act: Act = "tanh"
    act_kwargs: Options = None
    bias: bool = True

    def __post_init__(self) -> None:
        check_count("in_channels", self.in_channels, 1)
        check_count("num_iters", self.num_iters)
        activation(self.act, self.act_kwargs)

    def parts(self) -> dict[str, object]:
        width = self.in_channels
        return {
            "W": Parameter((width, width), Uniform(1 / math.sqrt(width))),
            "bias": bias_part(width, self.bias),
            "eye": Buffer((width, width), 1.0, constant=True, diagonal=True),
            "act": activation(self.act, self.act_kwargs),
            "phi": GCNConv(width, width, bias=False) if self.phi is None else self.phi,
        }

    def forward(
        self, m: Parts, x: Array, edge_index: Adj | Shard, *args: Any, **kwargs: Any
    ) -> Array:
        check_single(self, x)
        x = ops.dense_features(x, self.in_channels)
        edges = edge_index if isinstance(edge_index, Shard) else edges_for(m.phi, edge_index, x)
        weight = m.W - m.W.T - self.gamma * ops.astype(m.eye, m.W.dtype)
        for _ in range(self.num_iters):
            sent = called(m.phi, x, edges, *args, **kwargs)
            sent = ops.dense_features(sent, self.in_channels, "the output of phi")
            x = x + self.epsilon * m.act(ops.node_linear(x, weight, m.bias) + sent)
        return x
