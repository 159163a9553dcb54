"""The rules that run on xgnn's kernels: gathers, reductions by an index, and xgnn's own ops."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xgnn import messages, ops
from xgnn.core.graph import Graph, graph_of
from xgnn.core.namespace import lift
from xgnn.core.primitives import PRIMITIVES, Convolve, Primitive
from xgnn.core.primitives.attention import Attention
from xgnn.core.primitives.base import GRAPH_OPERANDS
from xgnn.core.primitives.ensure import NUMBER
from xgnn.core.primitives.spoiled import BAD_INDEX
from xgnn.ops.build import from_ends, from_index
from xgnn.ops.messages import gather as gather_rows
from xgnn.ops.padding import with_stand_ins
from xgnn.ops.reductions import mean_norm
from xgnn.ops.small_maps import convolves
from xgnn.porting.running.elementwise import ensure_narrow
from xgnn.porting.running.padded import SPARE, Extent, Padded, full, resized, taken
from xgnn.porting.running.state import Site, xp

_INDICES = ("index", "other", "source", "target", "batch_x", "batch_y", "batch_index")
_OFFSETS = ("ptr", "rowptr", "picks", "left_rowptr", "right_rowptr")
_GROUPINGS = ("group", "group_both", "expand")


class Links(NamedTuple):
    """A graph, in which the padding of the edges' axis is -1."""

    graph: Graph
    edges: Extent

    def settled(self, rows: Any, spare: float = SPARE) -> Array:
        return Padded(rows, (self.edges, *map(full, rows.shape[1:]))).settled([0], spare)

    def gathered(self, rows: Array, spare: float = SPARE) -> Array:
        """Fills padded rows as `settled` does. A fused message reads none, and so skips this."""
        if self.edges.is_full:
            return rows
        index, fill = self.graph.by_target.index, functools.partial(self.settled, spare=spare)
        return cast(Array, messages.padded(index, rows, fill, repeats=True))


def _index(index: Padded, *sizes: Extent) -> Array:
    """The index, with -1 for padding.

    It is made to depend on the sizes, so that the error of a capacity comes before that of an
    index.
    """
    array = index.filled([0], -1)
    for size in sizes:
        array = array if size.is_full else jnp.where(size.count > 0, array, -1)
    return array


def _grouped(index: Padded, size: Extent) -> Links:
    return Links(from_index(xp, _index(index, size), size.capacity, "the size"), index.axes[0])


def check_ends(at: Site, end: Array, nodes: Extent) -> None:
    """Refuses an edge at a padded node. The kernels refuse only those beyond the padding."""
    if not nodes.is_full and nodes.scattered is None:
        last = jnp.max(jnp.where(end < nodes.capacity, end, -1), initial=-1)
        at.ensure(last < nodes.count, f"an edge has the end {NUMBER}, which is a padded node", last)


def links(
    at: Site, source: Padded | None, sources: Extent, target: Padded, targets: Extent
) -> Links:
    if source is None:
        return _grouped(target, targets)
    ends = resized(source.array, 0, target.array.shape[0]), _index(target, sources, targets)
    for end, nodes in zip(ends, (sources, targets), strict=True):
        check_ends(at, jnp.where(ends[1] >= 0, end, -1), nodes)
    return Links(from_ends(xp, *ends, sources.capacity, targets.capacity), target.axes[0])


def reversed_links(at: Site, graph: Links) -> Links:
    return Links(ops.reverse(graph.graph), graph.edges)


def given_links(at: Site, arrays: list[Padded | None]) -> Links:
    """The links of a graph that one of xgnn's own layers has built."""
    own = [_operand(n.rpartition("_")[2], x) for n, x in zip(GRAPH_OPERANDS, arrays, strict=True)]
    return Links(graph_of(own), next(x for x in arrays if x is not None).axes[0])


def wrap(at: Site, x: Padded, size: Any) -> Array:
    """Makes negative indices count from the start, since a gather would take -1 for padding."""
    return jnp.where(
        x.array < -size, jnp.minimum(x.array, BAD_INDEX), x.array + size * (x.array < 0)
    )


def gather(
    at: Site, x: Padded, index: Padded, graph: Links | None = None, end: str = "dst"
) -> Array:
    """The rows at an index. -1 gives zeros."""
    if not jnp.issubdtype(x.array.dtype, jnp.floating):  # with no gradient, nothing needs a sort
        places = index.filled([0], -1)
        is_bad = (places < -1) | (places >= x.axes[0].count)
        bad = jnp.max(jnp.where(is_bad, places, np.iinfo(places.dtype).min), initial=BAD_INDEX)
        at.ensure(~is_bad.any(), f"the index {NUMBER} is out of range", bad)
        places = index.settled([0])
        return jnp.where(lift(places, x.ndim) < 0, False, taken(x.array, places, 0))
    graph = graph or _grouped(index, x.axes[0])
    count = graph.graph.num_targets if end == "dst" else graph.graph.num_sources
    return graph.gathered(gather_rows(xp, graph.graph, resized(x.array, 0, count), end), at.spare)


def _per_edge(x: Padded, graph: Links) -> Array:
    return resized(x.array, 0, graph.edges.capacity)


def spmm(at: Site, graph: Links, x: Padded, how: str, weight: Padded | None = None) -> Array:
    """The reduction of the rows at the sources, or of those times a weight for each edge."""
    rows = resized(x.array, 0, graph.graph.num_sources)
    scale = None if weight is None else _per_edge(weight, graph)
    return at.settled(ops.spmm(graph.graph, rows, scale, how), 0)


def mapped_sum(
    at: Site, graph: Links, x: Padded, how: str, scale: Any, weight: Padded, bias: Padded | None
) -> Array:
    """`linear(spmm(x) + scale * x, weight, bias)`, less the terms in which something is None."""
    rows, own = resized(x.filled([1], 0), 0, graph.graph.num_sources), graph.graph
    scale, shift = (y.array if isinstance(y, Padded) else y for y in (scale, bias))
    eps = None if scale is None else jnp.asarray(scale - 1, rows.dtype).reshape(1)
    if convolves(xp, rows, weight.array, shift, eps=eps):
        norm = mean_norm(xp, own, rows) if how == "mean" else None
        out = xp.run(Convolve(own, rows, weight.array, bias=shift, dst_norm=norm, eps=eps))[0]
        return at.settled(out, 0)
    sums = ops.spmm(own, rows, None, how)
    sums = sums if scale is None else sums + scale * rows
    return at.settled(ops.linear(sums.astype(at.dtype), weight.array, shift), 0)


def reduce(
    at: Site,
    x: Padded,
    index: Padded,
    how: str,
    graph: Links | None = None,
    factors: tuple[Padded, Padded] | None = None,
) -> Array:
    """Reduces the rows that have the same index. `factors` are `spmm`'s for the same result."""
    graph = graph or _grouped(index, at.axes[0])
    if factors is not None and not messages.is_recorded():
        return spmm(at, graph, factors[0], how, factors[1])
    rows = _per_edge(x, graph)
    if how in ("sum", "mul"):
        ensure_narrow(at, lambda: ops.aggregate(graph.graph, rows.astype("float32"), how))
    rows = rows if rows.dtype.itemsize > 2 or "float" in rows.dtype.name else rows.astype("int32")
    return at.settled(ops.aggregate(graph.graph, rows, how), 0)


def softmax(at: Site, x: Padded, index: Padded, size: Extent, graph: Links | None = None) -> Array:
    graph = graph or _grouped(index, size)
    return graph.gathered(ops.edge_softmax(graph.graph, _per_edge(x, graph)))


def stand_ins(
    at: Site, x: Padded, index: Padded, spare: float, graph: Links | None = None
) -> Array:
    return with_stand_ins(x.array, graph.graph if graph else index.filled([0], -1), spare)


def _operand(name: str, x: Any) -> Any:
    if not isinstance(x, Padded):
        return x.graph if isinstance(x, Links) else x
    if name in _INDICES:
        return x.filled([0], -1)
    return x.settled([0]) if name in _OFFSETS else x.array


def _with_loops_last(edge: Padded, graph: Links) -> Array:
    """Attention's rows for the self-loops start after the capacity of the edges."""
    loops = jnp.arange(graph.graph.num_targets) + graph.edges.count
    own = resized(edge.array, 0, graph.edges.capacity)
    return lax.concatenate([own, taken(edge.array, loops, 0)], 0)


def _one_graph(args: dict[str, Any]) -> dict[str, Padded]:
    """Makes `batch` arguments that leave the padding out, for a search among points with none."""
    points = {name: args[name].axes[0] for name in ("x", "y") if args[name] is not None}
    if all(extent.is_full for extent in points.values()):
        return {}
    return {f"batch_{n}": Padded(jnp.zeros(x.capacity, "int32"), (x,)) for n, x in points.items()}


def _primitive(cls: type[Primitive]) -> Callable[..., list[Array]]:
    def rule(at: Site, **args: Any) -> list[Array]:
        args |= _one_graph(args) if args.get("batch_x", ...) is None else {}
        given = {name: _operand(name, x) for name, x in args.items()}
        if cls is Attention and args["loops"] and args["edge"] is not None:
            given["edge"] = _with_loops_last(args["edge"], args["graph"])
        if cls is Attention and at.state.next_key is None:
            given["dropout"], given["seed"] = 0.0, None
        found = xp.run(cls(**given))
        outputs = list(found) if cls.returns_tuple() else [found]
        if cls.name in _GROUPINGS:
            return outputs
        shapes = [at.state.axes(output.shape) for output in at.step.outputs]
        pairs = zip(outputs, shapes, strict=True)
        return [Padded(x, axes).settled(range(len(axes))) for x, axes in pairs]

    return rule


RULES: dict[str, Callable[..., Any]] = {
    "links": links,
    "reversed_links": reversed_links,
    "given_links": given_links,
    "wrap": wrap,
    "gather": gather,
    "reduce": reduce,
    "spmm": spmm,
    "mapped_sum": mapped_sum,
    "softmax": softmax,
    "stand_ins": stand_ins,
    **{f"xgnn.{cls.name}": _primitive(cls) for cls in PRIMITIVES if not cls.is_variadic},
}
