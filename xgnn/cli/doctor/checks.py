"""The calls that `xgnn doctor` makes, and how their results are judged."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from xgnn import layers, ops
from xgnn.cli import reference
from xgnn.cli.doctor.devices import Device
from xgnn.cli.reference import Edges, Values, slope
from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.primitives import Affine, Convolve, Sweep
from xgnn.core.primitives.ensure import fails
from xgnn.core.program import EDGE, SOURCE, TARGET, Program, Sink, Term, apply, load
from xgnn.ops.frameworks import namespace


class Check(NamedTuple):
    """`run(graph, *inputs)` must equal `expect(edges, *inputs)`, and so must their gradients.

    Each input is spelled by its axes: sources, targets or edges, then heads, then features.
    """

    name: str
    inputs: tuple[str, ...]
    run: Callable[..., Array]
    expect: Callable[..., Values]


def _spmm(reduce: str, *inputs: str) -> Check:
    return Check(
        f"spmm {reduce}",
        inputs,
        lambda graph, *x: ops.spmm(graph, *x, reduce=reduce),  # type: ignore[misc]
        lambda edges, *x: edges.spmm(*x, reduce=reduce),
    )


def _segment(graph: Graph, x: Array) -> Array:
    return ops.segment(x[graph.by_target.perm], graph.by_target.rowptr)


def _attention(graph: Graph, key: Array, query: Array, value: Array) -> Array:
    return ops.attention(graph, query, key, value).out


def _expected_attention(edges: Edges, key: Values, query: Values, value: Values) -> Values:
    return edges.attention(edges.sddmm(key, query) / key.shape[2] ** 0.5, edges.gather_src(value))


def _product(graph: Graph, left: Array, right: Array) -> Array:
    """|A|^T |B| for two matrices [sources, targets], as one dense row.

    The hubs give an entry over 10,000 terms. If those cancelled, no float32 sum would pass.
    """
    left, right = abs(left), abs(right)
    source, target, size = ops.sources(graph), ops.targets(graph), graph.num_targets
    factors = ops.stack([target, source]), left, ops.stack([source, target]), right
    index, values, _ = ops.spspmm(*factors, size, graph.num_sources, size, capacity=size * size)
    cells = ops.where(index[0] < 0, -1, index[0] * size + index[1])
    dense: Array = ops.scatter(values, cells, 0, size * size)
    return dense


def _expected_product(edges: Edges, left: Values, right: Values) -> Values:
    shape = edges.num_sources, edges.num_targets
    a, b = (reference.dense(edges.edge_index, abs(x), shape) for x in (left, right))
    return np.ravel(a.T @ b)


def _nearest(graph: Graph, x: Array) -> Array:
    batch = graph.by_source.rowptr[1:] * 0
    return ops.lookup(x, layers.knn(x, x[:20] / 2, 3, batch, batch[:20])[1])


def _expected_nearest(edges: Edges, x: Values) -> Values:
    return np.asarray(x[reference.squared_distances(x[:20] / 2, x).argsort()[:, :3].ravel()])


def _all_in_order(graph: Graph, x: Array) -> Array:
    return ops.lookup(x, layers.radius(x, x[:1] / 2, 1e9, capacity=x.shape[0])[0][1, :3])


def _farthest(graph: Graph, x: Array) -> Array:
    return ops.lookup(x, layers.fps(x, None, 1 / 32, False, capacity=10)[0])


def _matched(graph: Graph, x: Array) -> Array:
    index = ops.stack([ops.sources(graph), ops.targets(graph)])
    return ops.lookup(x, layers.graclus(index, index[0] % 7, graph.num_sources))


def _expected_matched(edges: Edges, x: Values) -> Values:
    return x[reference.greedy_matching(edges, edges.source % 7, edges.num_sources)]


def _swept(graph: Graph, x: Array) -> Array:
    """Runs the sweep kernel on constants, since it has no derivative, and scales it by `x`."""
    xp, _ = namespace(x=x)
    nodes = xp.cast(xp.arange(x, graph.num_sources), "float32")[:, None]
    is_odd = graph.by_source.index[:, None] % 2 == 1
    wave = apply("sin", load(SOURCE, nodes, 1)) * load(EDGE, is_odd, 1)
    dtype = "float64" if xp.dtype_name(x) == "float64" else "float32"
    sink = Sink(TARGET, (Term("spread", [wave], x.shape[1]),), dtype)
    program, arrays = Program.of([sink], dtype)
    return xp.cast(xp.run(Sweep(graph, arrays, program))[0] * x, x.dtype)


def _expected_swept(edges: Edges, x: Values) -> Values:
    return edges.aggregate(np.sin(edges.source) * (edges.source % 2))[:, None] * x


def _mapped(graph: Graph, x: Array, weight: Array) -> Array:
    """Runs a linear map alone, and then a sum that is fused with the transposed map."""
    xp, wide = namespace(x=x)[0], ops.widen(weight) / 8
    narrow = xp.run(Affine(ops.widen(x), wide))
    out: Array = ops.rounded_like(xp.run(Convolve(graph, narrow, wide.T))[0], x)
    return out


def _expected_mapped(edges: Edges, x: Values, weight: Values) -> Values:
    return np.asarray(edges.spmm(x @ weight.T) @ weight / 64)


def _ensured(graph: Graph, x: Array) -> Array:
    first = graph.by_target.rowptr[0]
    has_failed = fails(namespace(x=x)[0], first == 0, "the offsets do not start at 0", first)
    return ops.where(has_failed, 0, x)


def _periodic(graph: Graph, x: Array) -> Array:
    """Atoms 1 apart in a ring, of which each meets the two beside it."""
    steps = ops.astype(ops.arange(x.shape[0], like=x), "float32")
    pos, cell = ops.stack([steps * 0, steps, steps * 0], 1), np.diag([9.0, x.shape[0], 9.0])
    edge_index, shifts, _ = ops.neighbor_list(pos, 1.5, cell, capacity=2 * x.shape[0])
    pairs = ops.as_graph(ops.half_list(edge_index, shifts)[0], x)[0]
    return ops.pair_spmm(pairs, x, ops.ones_like(x))


# Between them, the rows and their gradients run every primitive. A test sees to that.
CHECKS = (
    _spmm("mean", "shf", "eh"),
    _spmm("max", "shf", "e"),
    Check("sddmm", ("shf", "thf"), ops.sddmm, Edges.sddmm),
    Check("segment", ("ehf",), _segment, Edges.aggregate),
    Check("edge_softmax", ("eh",), ops.edge_softmax, Edges.edge_softmax),
    Check("attention", ("shf", "thf", "shf"), _attention, _expected_attention),
    Check("spspmm", ("e", "e"), _product, _expected_product),
    Check("knn", ("sf",), _nearest, _expected_nearest),
    Check("radius", ("sf",), _all_in_order, lambda edges, x: _expected_nearest(edges, x)[:3]),
    Check("fps", ("sf",), _farthest, lambda _, x: x[reference.farthest(x, 10)]),
    Check("graclus", ("sf",), _matched, _expected_matched),
    Check("sweep", ("tf",), _swept, _expected_swept),
    Check("linear maps", ("sf", "hf"), _mapped, _expected_mapped),
    Check("neighbor_list", ("tf",), _periodic, lambda _, x: np.roll(x, 1, 0) + np.roll(x, -1, 0)),
    Check("ensure", ("tf",), _ensured, lambda _, x: x),
)


class Precision(NamedTuple):
    dtype: Any
    features: int  # multiples of 16 bytes take a GPU's wide loads, and others do not
    tolerance: float


PRECISIONS = {
    "float32": Precision(np.float32, 12, 1e-4),
    "float64": Precision(np.float64, 3, 1e-6),  # the error of the oracle's differences
    "bfloat16": Precision(ml_dtypes.bfloat16, 8, 2**-6),
    "float16": Precision(np.float16, 5, 2**-9),
}
HEADS = 2
HUB = 2300  # more edges than any scheduler's chunk


def sample_edges() -> Edges:
    """Unsorted edges with a hub at each end, duplicates, padding and a target that gets none."""
    rng = np.random.default_rng(0)
    sources, targets = 300, 20
    source = rng.integers(sources, size=2 * HUB + 100)
    target = rng.integers(targets - 1, size=len(source))
    source[:HUB], target[HUB : 2 * HUB], source[-3:] = 1, 1, -1
    return Edges(rng.permutation(np.stack([source, target]), axis=1), sources, targets)


def mistake(check: Check, precision: Precision, edges: Edges, device: Device) -> str | None:
    """What the device gets wrong, if anything."""
    rng = np.random.default_rng(1)
    sizes = {"s": edges.num_sources, "t": edges.num_targets, "e": edges.live.size}
    sizes |= {"h": HEADS, "f": precision.features}

    def sample(shape: Sequence[int]) -> Values:
        return np.asarray(rng.normal(size=shape).astype(precision.dtype), np.float64)

    inputs = [sample([sizes[axis] for axis in axes]) for axes in check.inputs]
    expected = check.expect(edges, *inputs)
    cotangent = sample(expected.shape)
    dtype = np.dtype(precision.dtype).name
    result, *gradients = device.vjp(check.run, edges, inputs, cotangent, dtype)

    if result.shape != expected.shape:
        return f"the result has shape {list(result.shape)}; expected {list(expected.shape)}"
    close = np.isclose(result, expected, precision.tolerance, precision.tolerance)
    if not close.all():
        at = tuple(np.argwhere(~close)[0].tolist())
        return f"the result at {list(at)} is {result[at]:.6g}; expected {expected[at]:.6g}"
    for i, gradient in enumerate(gradients):
        directions = [rng.normal(size=x.shape) * (i == j) for j, x in enumerate(inputs)]
        slopes = slope(lambda *x: check.expect(edges, *x), inputs, directions)
        terms, wanted = gradient * directions[i], (slopes * cotangent).sum()
        error = abs(terms.sum() - wanted)
        if not (np.isfinite(error) and error <= precision.tolerance * np.linalg.norm(terms)):
            return f"the slope along input {i} is {terms.sum():.6g}; expected {wanted:.6g}"
    return None
