"""Messages through a matrix that is a B-spline in each edge's coordinates."""

import math
from collections.abc import Sequence

from xgnn.core.arrays import Array, Operand
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, widen
from xgnn.core.primitives.spoiled import voided
from xgnn.ops.build import from_ends
from xgnn.ops.capacity import Room
from xgnn.ops.checks import check_rows, prepared
from xgnn.ops.frameworks import fx_leaf
from xgnn.ops.messages import spmm

_SLACK = 1e-5  # for the rounding in a user's own scaling


def _in_domain(
    xp: Namespace, pseudo: Array, is_open: Sequence[bool], given: Sequence[Array]
) -> Array:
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
    return voided(xp, (count[0] > 0) | room.over, wide)


def _pieces(t: Array, degree: int) -> list[Array]:
    """The uniform B-splines that are not zero at t in [0, 1), by the recursion of de Boor."""
    values = [t * 0 + 1]
    for d in range(1, degree + 1):
        below = [0, *values, 0]
        values = [((t + d - k) * below[k] + (k + 1 - t) * below[k + 1]) / d for k in range(d + 1)]
    return values


def _basis(
    xp: Namespace, pseudo: Array, sizes: Sequence[int], is_open: Sequence[bool], degree: int
) -> tuple[Array, Array]:
    """For each edge, the (degree + 1)^dim products of splines, and their control points."""
    values: list[Operand] = [1]
    points: list[Operand] = [0]
    stride = 1
    for axis, size in enumerate(sizes):
        position = pseudo[:, axis] * (size - degree * is_open[axis])
        knot = xp.floor(xp.stop_gradient(position))
        values = [value * piece for piece in _pieces(position - knot, degree) for value in values]
        knot = xp.cast(knot, "int32")
        points = [p + (knot + k) % size * stride for k in range(degree + 1) for p in points]
        stride *= size
    return xp.stack(values, 1), xp.stack(points, 1)


@fx_leaf
def spline_messages(
    graph: Graph,
    x: Array,
    pseudo: Array,
    weight: Array,
    kernel_size: Sequence[int],
    is_open_spline: Sequence[bool],
    degree: int = 1,
    *,
    origin: Sequence[Array] = (),
) -> Array:
    r"""Computes the messages of `SplineConv`, and returns `[edges, out]`.

    The message of an edge $e$ from source $j$ is $x_j \, h(u_e)$. The matrix $h(u_e)$ is a B-spline
    in the edge's coordinates $u_e$.

    Args:
        graph: The edges, as a [`Graph`][xgnn.Graph].
        x: The features of the sources, `[sources, in]`.
        pseudo: The coordinates $u_e$, `[edges, axes]`, each from 0 to 1.
        weight: The matrix at each control point, `[control points, in, out]`.
        kernel_size: The number of control points along each axis.
        is_open_spline: For each axis, whether the spline has two ends. Otherwise it wraps round.
        degree: The degree of the polynomials.
        origin: Arrays that determine `graph` and `pseudo`, such as `Edges.origin`. The check of the
            coordinates waits for the device, so it runs only once for the same arrays.
    """
    xp, graph, x, pseudo, weight = prepared(graph, x=x, pseudo=pseudo, weight=weight)
    check_rows(xp, "x", x, graph, "sources")
    check_rows(xp, "pseudo", pseudo, graph, "edges")
    count, axes = math.prod(kernel_size), len(kernel_size)
    if pseudo.ndim != 2 or xp.differ(xp.shape(pseudo)[1], axes) or len(is_open_spline) != axes:
        found = f"pseudo has shape {list(xp.shape(pseudo))} and is_open_spline is {is_open_spline}"
        raise ValueError(f"{found}, but kernel_size has {axes} axes")
    if weight.ndim != 3 or xp.differ(xp.shape(weight)[0], count):
        raise ValueError(f"weight has shape {list(xp.shape(weight))}; expected [{count}, in, out]")
    pseudo = _in_domain(xp, pseudo, is_open_spline, origin or [pseudo])
    basis, points = _basis(xp, pseudo, kernel_size, is_open_spline, degree)
    # Each source is mapped by every control point's matrix, and an edge sums a few of those.
    mapped: Array = xp.einsum("ni,kio->nko", x, weight).reshape(-1, xp.shape(weight)[2])
    sender, edge = graph.by_source.index[:, None], xp.arange(x, graph.num_edges)[:, None]
    rows = xp.where(sender < 0, -1, sender * count + points).reshape(-1)
    edge = xp.broadcast_to(edge, points.shape).reshape(-1)
    terms = from_ends(xp, rows, edge, mapped.shape[0], graph.num_edges, graph, derived=True)
    return spmm(terms, mapped, xp.cast(basis, mapped.dtype).reshape(-1))
