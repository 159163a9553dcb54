import dataclasses
import math
from collections.abc import Sequence
from typing import Self

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.conv.products import with_root
from xgnn.layers.dense import Linear, bias_part, plus
from xgnn.spec import Array, Buffer, Edges, Pair, Parameter, Parts, Uniform, convolution
from xgnn.spec.options import (
    Aggr,
    Channels,
    channel_pair,
    check_choice,
    check_count,
    check_counts,
    repeated,
)


class SplineConv(Propagating):
    r"""Convolution whose kernel is a B-spline over each edge's pseudo-coordinates.

    Fey et al. 2018, "SplineCNN: Fast Geometric Deep Learning with Continuous B-Spline Kernels".

    $$
    x'_i = W x_i + \operatorname{aggr}_{j \to i} h(e_{ji})^\top x_j + b
    $$

    where $h$ is a B-spline whose control points are learnt matrices of shape
    `[in_channels, out_channels]`.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and `edge_attr` of shape
    `[edges, dim]`, with values from 0 to 1. For a bipartite graph, `x` is a pair for the sources
    and the targets, and `size` may give their numbers. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        dim: The number of pseudo-coordinates of an edge.
        kernel_size: The number of control points along each coordinate: one number, or a list.
        is_open_spline: Whether the spline is open along a coordinate: one value, or a list. A
            closed spline wraps round, as suits an angle.
        degree: The degree of the spline: 1, 2 or 3.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        root_weight: Whether to add $W x_i$.
        bias: Whether to add $b$.
    """

    in_channels: Channels
    out_channels: int
    dim: int
    kernel_size: int | Sequence[int]
    is_open_spline: bool | Sequence[bool] = True
    degree: int = 1
    aggr: Aggr = "mean"
    root_weight: bool = True
    bias: bool = True

    def _axes(self) -> tuple[list[int], list[bool]]:
        is_open = repeated("is_open_spline", self.is_open_spline, self.dim)
        return repeated("kernel_size", self.kernel_size, self.dim), is_open

    def parts(self) -> dict[str, object]:
        check_counts(self, "out_channels", "dim")
        check_choice("degree", self.degree, (1, 2, 3))
        (source, target), (sizes, is_open) = channel_pair(self.in_channels), self._axes()
        for size in sizes:
            check_count("kernel_size", size, 1)
        shape = math.prod(sizes), source, self.out_channels
        return {
            "weight": Parameter(shape, Uniform(1 / math.sqrt(max(shape[0] * source, 1)))),
            "bias": bias_part(self.out_channels, self.bias),
            # Only for PyG's checkpoints, which hold these two options.
            "kernel_size": Buffer((self.dim,), tuple(sizes), "int64", constant=True),
            "is_open_spline": Buffer((self.dim,), tuple(map(int, is_open)), "uint8", constant=True),
            "lin": Linear(target, self.out_channels, False) if self.root_weight else None,
        }

    def with_width(self, width: int) -> Self:
        return dataclasses.replace(self, in_channels=(width, channel_pair(self.in_channels)[1]))

    def message(self, m: Parts, x_j: Array, edge_attr: Array) -> Array:
        rows = ops.arange(x_j.shape[0], like=x_j)
        each = ops.as_graph(ops.stack([rows, rows]), x_j)[0]  # the edges, as nodes of their own
        return ops.spline_messages(each, x_j, edge_attr, m.weight, *self._axes(), self.degree)

    @convolution("edge_attr", "size", needs_target=False, width="in_channels")
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        pseudo = edges.features(self.dim)
        if channel_pair(self.in_channels)[0] == -1:
            m.resolve_width(ops.width(x.source))
        if edges.reduction:  # each source is mapped once, and not for each of its edges
            operands = edges.graph, x.source, pseudo, m.weight, *self._axes(), self.degree
            out = edges.aggregate(ops.spline_messages(*operands, origin=edges.origin))
        else:
            out = edges.propagate(x=x, edge_attr=pseudo)
        return plus(with_root(out, m.lin, x.target), m.bias)
