import dataclasses
from typing import Self

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.conv.products import with_root
from xgnn.layers.dense import Linear, bias_part, plus
from xgnn.spec import Array, Edges, Pair, Parameter, Parts, convolution, glorot
from xgnn.spec.options import Aggr, Channels, channel_pair, check_counts


class GMMConv(Propagating):
    r"""Convolution with a mixture of Gaussians over each edge's pseudo-coordinates.

    Monti et al. 2017, "Geometric Deep Learning on Graphs and Manifolds using Mixture Model CNNs".

    $$
    \begin{aligned}
    w_k(e) &= \exp\left(-\sum_d \frac{(e_d - \mu_{kd})^2}{2 \sigma_{kd}^2}\right) \\
    x'_i &= W x_i + \operatorname{aggr}_{j \to i} \sum_k w_k(e_{ji}) G_k x_j + b
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and `edge_attr` of shape
    `[edges, dim]`. For a bipartite graph, `x` is a pair for the sources and the targets, and `size`
    may give their numbers. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        dim: The number of pseudo-coordinates of an edge.
        kernel_size: The number of Gaussians.
        separate_gaussians: Whether each pair of an input and an output channel has its own
            Gaussians.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        root_weight: Whether to add $W x_i$.
        bias: Whether to add $b$.
    """

    in_channels: Channels
    out_channels: int
    dim: int
    kernel_size: int
    separate_gaussians: bool = False
    aggr: Aggr = "mean"
    root_weight: bool = True
    bias: bool = True

    def parts(self) -> dict[str, object]:
        check_counts(self, "out_channels", "dim", "kernel_size")
        (source, target), out = channel_pair(self.in_channels), self.out_channels
        shape = (source, out) * self.separate_gaussians + (self.kernel_size, self.dim)
        g = source, out * self.kernel_size
        return {
            "g": Parameter(g, glorot(*g)),
            "mu": Parameter(shape, glorot(self.kernel_size, self.dim)),
            "sigma": Parameter(shape, glorot(self.kernel_size, self.dim)),
            "bias": bias_part(out, self.bias),
            "root": Linear(target, out, False, "glorot") if self.root_weight else None,
        }

    def with_width(self, width: int) -> Self:
        return dataclasses.replace(self, in_channels=(width, channel_pair(self.in_channels)[1]))

    def message(self, m: Parts, x_j: Array, edge_attr: Array) -> Array:
        """Without separate Gaussians, x_j is already x_j G."""
        if not self.separate_gaussians:
            return (self._by_kernel(x_j) * _gaussians(m, edge_attr[:, None])[..., None]).sum(1)
        weights = _gaussians(m, edge_attr[:, None, None, None])
        matrices = (weights * m.g.reshape(-1, self.out_channels, self.kernel_size)).sum(-1)
        return (x_j[..., None] * matrices).sum(1)

    def _by_kernel(self, x: Array) -> Array:
        return x.reshape(x.shape[0], self.kernel_size, self.out_channels)

    @convolution("edge_attr", "size", needs_target=False, width="in_channels")
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        edge = edges.features(self.dim)
        if channel_pair(self.in_channels)[0] == -1:
            m.resolve_width(ops.width(x.source))
        sent = x.source if self.separate_gaussians else x.source @ m.g
        if edges.is_linear and not self.separate_gaussians:
            weights = _gaussians(m, edge[:, None])
            out = ops.spmm(edges.graph, self._by_kernel(sent), weights, str(edges.reduction)).sum(1)
        else:
            out = edges.propagate(x=(sent, x.target), edge_attr=edge)
        return plus(with_root(out, m.root, x.target), m.bias)


def _gaussians(m: Parts, edge: Array) -> Array:
    return ops.exp((-0.5 * (edge - m.mu) ** 2 / (1e-15 + m.sigma**2)).sum(-1))
