"""The convolution of MoNet."""

import dataclasses
from typing import Any, Self

from xgnn import ops
from xgnn.core.arrays import Array
from xgnn.core.options import Channels, channel_pair, check_counts
from xgnn.layers.basic import Linear
from xgnn.layers.conv.passing import Aggregating
from xgnn.layers.conv.projection import bias_part, plus, with_root
from xgnn.layers.inputs import dense_pair, featured_edges, width_of
from xgnn.ops.build import as_pair
from xgnn.spec import Parameter, glorot


class GMMConv(Aggregating):
    """x'_i = W x_i + aggr_j sum_k w_k(e_ji) x_j G_k + b, with Gaussians

        w_k(e) = exp(-sum_d (e_d - mu_kd)^2 / (2 sigma_kd^2)).

    Monti et al. 2017, "Geometric Deep Learning on Graphs and Manifolds using Mixture Model CNNs".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, edge_attr
    [edges, dim], and optionally size (sources, targets). Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        dim: the number of pseudo-coordinates of an edge.
        kernel_size: the number of Gaussians.
        separate_gaussians: whether each pair of input and output channels has its own.
        aggr: a name, a list or an aggregation.
        root_weight: whether to add W x_i.
        bias: whether to add b.
    """

    in_channels: Channels
    out_channels: int
    dim: int
    kernel_size: int
    separate_gaussians: bool = False
    aggr: Any = "mean"
    root_weight: bool = True
    bias: bool = True

    def parts(self) -> dict[str, Any]:
        check_counts(self, "out_channels", "dim", "kernel_size")
        (source, target), out = channel_pair(self.in_channels), self.out_channels
        shape = (source, out) * self.separate_gaussians + (self.kernel_size, self.dim)
        return {
            "g": Parameter(
                (source, out * self.kernel_size), glorot(source, out * self.kernel_size)
            ),
            "mu": Parameter(shape, glorot(self.kernel_size, self.dim)),
            "sigma": Parameter(shape, glorot(self.kernel_size, self.dim)),
            "bias": bias_part(out, self.bias),
            "root": Linear(target, out, False, "glorot") if self.root_weight else None,
        }

    def with_width(self, width: int) -> Self:
        return dataclasses.replace(self, in_channels=(width, as_pair(self.in_channels)[1]))

    def forward(
        self, m: Any, x: Any, edge_index: Any, edge_attr: Array = None, size: Any = None
    ) -> Array:
        x = source, target = dense_pair(x, as_pair(self.in_channels))
        graph, edge = featured_edges(self, edge_index, x, edge_attr, self.dim, size)
        if as_pair(self.in_channels)[0] == -1:
            m.resolve_width(width_of(source))
        edge = edge[:, None, None, None] if self.separate_gaussians else edge[:, None]
        weights = ops.exp((-0.5 * (edge - m.mu) ** 2 / (1e-15 + m.sigma**2)).sum(-1))
        if self.separate_gaussians:
            matrices = (weights * m.g.reshape(-1, self.out_channels, self.kernel_size)).sum(-1)
            out = self.aggregate(
                m, graph, (ops.gather_src(graph, source)[..., None] * matrices).sum(1)
            )
        else:
            mapped = (source @ m.g).reshape(source.shape[0], self.kernel_size, self.out_channels)
            if (reduce := self.reduction()) in ("sum", "mean"):
                out = ops.spmm(graph, mapped, weights, reduce).sum(1)
            else:
                messages = ops.gather_src(graph, mapped) * weights[..., None]
                out = self.aggregate(m, graph, messages.sum(1))
        return plus(with_root(out, m.root, target), m.bias)
