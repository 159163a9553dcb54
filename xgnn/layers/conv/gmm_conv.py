import dataclasses
from typing import Self

from xgnn import ops
from xgnn.layers.conv.aggregating import Aggregating
from xgnn.layers.conv.products import with_root
from xgnn.layers.dense import Linear, bias_part, plus
from xgnn.spec import Array, Edges, Pair, Parameter, Parts, convolution, glorot
from xgnn.spec.options import Aggr, Channels, channel_pair, check_counts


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

    @convolution("edge_attr", "size", needs_target=False, width="in_channels")
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        graph, edge, out_channels = edges.graph, edges.features(self.dim), self.out_channels
        if channel_pair(self.in_channels)[0] == -1:
            m.resolve_width(ops.width(x.source))
        edge = edge[:, None, None, None] if self.separate_gaussians else edge[:, None]
        weights = ops.exp((-0.5 * (edge - m.mu) ** 2 / (1e-15 + m.sigma**2)).sum(-1))
        if self.separate_gaussians:
            matrices = (weights * m.g.reshape(-1, out_channels, self.kernel_size)).sum(-1)
            messages = ops.gather_src(graph, x.source)[..., None] * matrices
            out = self.aggregate(m, edges, messages.sum(1))
        else:
            mapped = (x.source @ m.g).reshape(x.source.shape[0], self.kernel_size, out_channels)
            if (reduce := self.reduction()) in ("sum", "mean"):
                out = ops.spmm(graph, mapped, weights, reduce).sum(1)
            else:
                messages = ops.gather_src(graph, mapped) * weights[..., None]
                out = self.aggregate(m, edges, messages.sum(1))
        return plus(with_root(out, m.root, x.target), m.bias)
