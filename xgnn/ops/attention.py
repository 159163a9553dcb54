"""What the attention layers do between their linear maps and their output."""

from typing import Any, NamedTuple

from xgnn.core.arrays import Array
from xgnn.core.frameworks import namespace
from xgnn.core.graph import Graph
from xgnn.core.namespace import HALF_FLOATS, Namespace
from xgnn.core.primitives.attention import DOT, Attention
from xgnn.core.primitives.contract import fill_padding
from xgnn.ops.build import derived_index
from xgnn.ops.checks import check_rows, prepared
from xgnn.ops.messages import aggregate


class Attended(NamedTuple):
    out: Array  # [targets, heads, width]
    weights: tuple[Array, Array] | None  # edge_index, and [edges, heads]


def per_head_dot(att: Array) -> Array:
    """For `att` [1, heads, width], the weight of the linear map from features to each head's dot.

    A matrix product makes no temporary of the features' size, in either direction.
    """
    xp, _ = namespace(att=att)
    heads = xp.arange(att, att.shape[1])
    return xp.where((heads[:, None] == heads)[..., None], att, 0).reshape(att.shape[1], -1)


def edge_features(graph: Graph, edge_attr: Array, width: int, fill: Any, dtype: Any) -> Array:
    """`edge_attr` as [edges, features], followed by a row for each target's self-loop.

    A `width` of -1 takes any. `fill` is None for no loops, a number, a row of numbers, or a
    reduction of the target's edges. Without a `dtype`, they keep theirs.
    """
    xp, graph, edge_attr = prepared(graph, edge_attr=edge_attr)
    check_rows(xp, "edge_attr", edge_attr, graph, "edges")
    found = (*xp.shape(edge_attr), 1)[1]
    width = found if width == -1 else width
    if edge_attr.ndim > 2 or xp.differ(found, width):
        raise ValueError(
            f"edge_attr has shape {list(xp.shape(edge_attr))}, "
            f"but the layer takes {width} edge features"
        )
    dtype = edge_attr.dtype if dtype is None else dtype
    edge_attr = xp.cast(edge_attr[:, None] if edge_attr.ndim == 1 else edge_attr, dtype)
    edge_attr = fill_padding(xp, graph, edge_attr, 0)  # they reach the gradient of a linear map
    if fill is None:
        return edge_attr
    source, target, count = graph.by_source.index, graph.by_target.index, graph.num_targets
    if isinstance(fill, str):
        others = derived_index(xp, xp.where(source == target, -1, target), count)
        loops = aggregate(others, edge_attr, fill)
    elif isinstance(fill, tuple):
        loops = xp.concatenate([xp.full(source, (count, 1), value, dtype) for value in fill], 1)
    else:
        loops = xp.full(source, (count, width), fill, dtype)
    return xp.concatenate([edge_attr, loops])


def _listed(xp: Namespace, call: Attention, graph: Graph, weights: Array) -> tuple[Array, Array]:
    """The edges and their weights as PyG lists them: without the loops that were replaced."""
    ends = xp.concatenate([graph.by_source.index[:, None], graph.by_target.index[:, None]], 1)
    if call.loops:
        source, target = call.graph.by_source.index, call.graph.by_target.index
        has_loop = xp.arange(source, graph.num_targets) < graph.num_sources
        listed = xp.concatenate([(source != target) | (target < 0), has_loop])
        if not xp.has_fixed_shapes(listed):
            ends, weights = ends[listed], weights[listed]
    return xp.cast(xp.moveaxis(ends, 1, 0), xp.default_int()), weights


def attend(call: Attention, random: Any, with_weights: bool) -> Attended:
    """Runs `call` in at least float32. `random` is the live part, or None for no dropout."""
    xp, _ = namespace(key=call.key)
    seed = None
    if random is not None and call.dropout > 0:
        seed = xp.cast(random.uniform(xp.full(call.key, (2,), 0, "float32")) * 2**24, "int32")
    values = call.key if call.value is None else call.value
    dtype = values.dtype
    wide = "float32" if xp.dtype_name(values) in HALF_FLOATS else dtype
    arrays = [call.key, call.query, call.value, call.edge, call.att]
    key, query, value, edge, att = [None if x is None else xp.cast(x, wide) for x in arrays]
    call = Attention(call.graph, key, query, value, edge, att, seed, *call.options())  # type: ignore[arg-type]
    if not with_weights:
        return Attended(xp.cast(xp.run(call)[0], dtype), None)
    out, graph, weights, kept = call.composition(xp)
    shown = weights if call.kind == DOT else kept  # as PyG's layers do
    return Attended(xp.cast(out, dtype), _listed(xp, call, graph, xp.cast(shown, dtype)))
