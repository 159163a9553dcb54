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
    r"""Repeats a convolution in small steps that stay stable in a deep network.

    Gravina, Bacciu and Gallicchio 2023, "Anti-Symmetric DGN: a stable architecture for Deep Graph
    Networks".

    Each step computes

    $$
    x'_i = x_i + \epsilon \operatorname{act}\left((W - W^\top - \gamma I) x_i + \phi(X, A)_i +
      b\right)
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and any further arguments of `phi`,
    such as `edge_weight`. It returns `[nodes, in_channels]`.

    Args:
        in_channels: The width of the input and of the output.
        phi: The convolution $\phi$, which must keep the width. The default is a `GCNConv` without a
            bias.
        num_iters: The number of steps, which share their weights.
        epsilon: The step size $\epsilon$.
        gamma: The strength $\gamma$ of the damping.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        act_kwargs: The options of an activation that is given by name.
        bias: Whether to add $b$.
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
