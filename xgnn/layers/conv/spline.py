"""The convolution of SplineCNN."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Self

from xgnn import ops
from xgnn.core.arrays import Array
from xgnn.core.frameworks import namespace
from xgnn.core.namespace import Namespace, widen
from xgnn.core.options import (
    Channels,
    channel_pair,
    check_choice,
    check_count,
    check_counts,
    repeated,
)
from xgnn.core.primitives.spoiled import voided
from xgnn.layers.basic import Linear
from xgnn.layers.conv.passing import Aggregating
from xgnn.layers.conv.projection import bias_part, plus, with_root
from xgnn.layers.inputs import dense_pair, featured_edges, width_of
from xgnn.ops.build import as_pair, from_ends, is_index
from xgnn.ops.capacity import Room
from xgnn.spec import Buffer, Parameter, Uniform

_SLACK = 1e-5  # for the rounding in a user's own scaling


def _in_domain(xp: Namespace, pseudo: Array, is_open: list[bool], given: list[Array]) -> Array:
    """The coordinates, refused if one is past an open spline's end, where it would wrap round.

    Raising waits for the device, so it is tried once for the arrays `given`, which fix `pseudo`.
    A later change that the framework does not see, as through a NumPy view, gives NaN.
    """
    wide = widen(xp, pseudo)
    ended = [wide[:, axis] for axis, has_ends in enumerate(is_open) if has_ends]
    if not ended:
        return wide
    outside = abs(xp.stack(ended, 1) - 0.5) > 0.5 + _SLACK
    count = xp.cast(outside, "int32").sum().reshape(1)
    label = "coordinates", pseudo.dtype, *is_open
    room: Room = xp.checked_once(given, label, lambda: Room.checked(xp, count, 0, "coordinates"))
    # Using `room.over` keeps `jax.jit` from dropping the check that raises.
    return voided(xp, room.over | (count[0] > 0), wide)


def _pieces(t: Array, degree: int) -> list[Array]:
    """The uniform B-splines that are not zero at t in [0, 1), by the recursion of de Boor."""
    values = [t * 0 + 1]
    for d in range(1, degree + 1):
        below = [0, *values, 0]
        values = [((t + d - k) * below[k] + (k + 1 - t) * below[k + 1]) / d for k in range(d + 1)]
    return values


def _basis(
    xp: Namespace, pseudo: Array, sizes: list[int], is_open: list[bool], degree: int
) -> tuple[Array, Array]:
    """For each edge, the (degree + 1)^dim products of splines, and their control points."""
    values, points, stride = [1], [0], 1
    for axis, size in enumerate(sizes):
        position = pseudo[:, axis] * (size - degree * is_open[axis])
        knot = xp.floor(xp.stop_gradient(position))
        values = [value * piece for piece in _pieces(position - knot, degree) for value in values]
        knot = xp.cast(knot, "int32")
        points = [p + (knot + k) % size * stride for k in range(degree + 1) for p in points]
        stride *= size
    return xp.stack(values, 1), xp.stack(points, 1)


class SplineConv(Aggregating):
    """x'_i = W x_i + aggr_j x_j h(e_ji) + b, where the matrix h is a B-spline in e_ji.

    Fey et al. 2018, "SplineCNN: Fast Geometric Deep Learning with Continuous B-Spline Kernels".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, edge_attr
    [edges, dim] within [0, 1], and optionally size (sources, targets). Returns [targets,
    out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        dim: the number of pseudo-coordinates of an edge.
        kernel_size: the number of control points along each of them.
        is_open_spline: for each, whether its ends are apart; otherwise it wraps round.
        degree: 1, 2 or 3.
        aggr: a name, a list or an aggregation.
        root_weight: whether to add W x_i.
        bias: whether to add b.
    """

    in_channels: Channels
    out_channels: int
    dim: int
    kernel_size: int | Sequence[int]
    is_open_spline: bool | Sequence[bool] = True
    degree: int = 1
    aggr: Any = "mean"
    root_weight: bool = True
    bias: bool = True

    def _axes(self) -> tuple[list[int], list[bool]]:
        is_open = repeated("is_open_spline", self.is_open_spline, self.dim)
        return repeated("kernel_size", self.kernel_size, self.dim), is_open

    def parts(self) -> dict[str, Any]:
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
            "kernel_size": Buffer((self.dim,), tuple(sizes), "int64"),
            "is_open_spline": Buffer((self.dim,), tuple(map(int, is_open)), "uint8"),
            "lin": Linear(target, self.out_channels, False) if self.root_weight else None,
        }

    def with_width(self, width: int) -> Self:
        return dataclasses.replace(self, in_channels=(width, as_pair(self.in_channels)[1]))

    def forward(
        self, m: Any, x: Any, edge_index: Any, edge_attr: Array = None, size: Any = None
    ) -> Array:
        x = source, target = dense_pair(x, as_pair(self.in_channels))
        graph, pseudo = featured_edges(self, edge_index, x, edge_attr, self.dim, size)
        if as_pair(self.in_channels)[0] == -1:
            m.resolve_width(width_of(source))
        xp, (sizes, is_open) = namespace(x=source)[0], self._axes()
        # A padded edge's coordinates do not count, so the edges are part of what is checked.
        edges = edge_index if is_index(edge_index) else graph.by_target.index
        given = [pseudo if edge_attr is None else edge_attr, edges]
        pseudo, count = _in_domain(xp, pseudo, is_open, given), math.prod(sizes)
        basis, points = _basis(xp, pseudo, sizes, is_open, self.degree)
        # Each source is mapped by every control point's matrix, and an edge sums a few of those.
        mapped = xp.einsum("ni,kio->nko", source, m.weight).reshape(-1, self.out_channels)
        sender, edge = graph.by_source.index[:, None], xp.arange(source, graph.num_edges)[:, None]
        rows = xp.where(sender < 0, -1, sender * count + points).reshape(-1)
        edge = xp.broadcast_to(edge, points.shape).reshape(-1)
        terms = from_ends(xp, rows, edge, mapped.shape[0], graph.num_edges, graph, derived=True)
        messages = ops.spmm(terms, mapped, xp.cast(basis, mapped.dtype).reshape(-1))
        out = self.aggregate(m, graph, messages)
        return plus(with_root(out, m.lin, target), m.bias)
