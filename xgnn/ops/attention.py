"""Attention over each target's edges, fused so that nothing is stored for an edge."""

import math
from typing import Literal, NamedTuple

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.namespace import HALF_FLOATS, Namespace
from xgnn.core.options import check_choice, check_probability
from xgnn.core.primitives.attention import ADDITIVE, DOT, DYNAMIC, Attention
from xgnn.ops.checks import check_floats, check_rows, count_of, prepared
from xgnn.ops.dense import LiveRandom
from xgnn.ops.frameworks import namespace

_KINDS = {"dot": DOT, "additive": ADDITIVE, "dynamic": DYNAMIC}


class Attended(NamedTuple):
    """The result of [`attention`][xgnn.ops.attention].

    Attributes:
        out: The weighted sum of each target's messages, `[targets, heads, width]`.
        weights: With `return_weights`, a pair of an `edge_index` and the attention weights
            `[edges, heads]`. Otherwise None.
    """

    out: Array
    weights: tuple[Array, Array] | None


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


def attend(call: Attention, random: LiveRandom | None, with_weights: bool) -> Attended:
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


def _check_operands(xp: Namespace, call: Attention, score: str) -> None:
    needed = {DOT: ("query", "value"), ADDITIVE: ("value",), DYNAMIC: ("query", "att")}[call.kind]
    for name in ("key", *needed):
        if getattr(call, name) is None:
            raise TypeError(f"{name} is None, but score={score!r} needs it")
    unused = "value" if call.kind == DYNAMIC else "att"
    if getattr(call, unused) is not None:
        raise TypeError(f"{unused} was given, but score={score!r} takes none")
    sent = "key" if call.kind == DYNAMIC else "value"
    check_floats(xp, sent, getattr(call, sent), "attention")
    shape = xp.shape(getattr(call, sent))
    if len(shape) != 3:
        raise ValueError(f"{sent} has shape {list(shape)}; expected [sources, heads, width]")
    check_rows(xp, sent, getattr(call, sent), call.graph, "sources")
    targets, edges = count_of(xp, call.graph, "targets"), count_of(xp, call.graph, "edges")
    rows = {"key": shape[0], "query": targets, "edge": edges + targets * int(call.loops), "att": 1}
    for name, count in rows.items():
        if getattr(call, name) is None:
            continue
        found = xp.shape(getattr(call, name))
        expected = count, *(shape[1:2] if call.kind == ADDITIVE else shape[1:])
        pairs = zip(found, expected, strict=False)
        if len(found) != len(expected) or any([xp.differ(a, b) for a, b in pairs]):  # noqa: C419
            raise ValueError(f"{name} has shape {list(found)}; expected {list(expected)}")


def attention(
    graph: Graph,
    query: Array | None,
    key: Array,
    value: Array | None = None,
    edge: Array | None = None,
    *,
    score: Literal["dot", "additive", "dynamic"] = "dot",
    att: Array | None = None,
    negative_slope: float = 0.2,
    self_loops: bool = False,
    dropout: float = 0.0,
    random: LiveRandom | None = None,
    return_weights: bool = False,
) -> Attended:
    r"""Sums each target's messages, weighted by a softmax of scores over its edges.

    For each target $i$ and each head, over the edges $e$ from a source $j$ to $i$:

    $$
    \mathrm{out}_i = \sum_e \operatorname{softmax}_e(s_e) \, m_e
    $$

    With `q = query[i]` and `k = key[j] + edge[e]`, the argument `score` chooses $s_e$ and $m_e$:

    | `score` | As in | Score $s_e$ | Message $m_e$ |
    |---|---|---|---|
    | `"dot"` | A transformer | `dot(q, k) / sqrt(width)` | `value[j] + edge[e]` |
    | `"additive"` | GAT | `leaky_relu(q + k)` | `value[j]` |
    | `"dynamic"` | GATv2 | `dot(att, leaky_relu(q + k))` | `key[j]` |

    One kernel does all of this, and stores nothing for an edge. It returns an
    [`Attended`][xgnn.ops.Attended], whose `out` is `[targets, heads, width]`.

    Args:
        graph: The edges, as a [`Graph`][xgnn.Graph].
        query: `[targets, heads, width]`. For `"additive"` it is `[targets, heads]`, or None.
        key: `[sources, heads, width]`. For `"additive"` it is `[sources, heads]`.
        value: `[sources, heads, width]`. For `"dynamic"` it must be None.
        edge: Optional features of the edges, `[edges, heads, width]`. For `"additive"` they are
            `[edges, heads]`.
        score: The kind of score, from the table above.
        att: The attention vector of `"dynamic"`, `[1, heads, width]`.
        negative_slope: The slope of the leaky ReLU below 0.
        self_loops: Whether to replace any stored self-loops by one loop for each target. `edge`
            then needs a row for each new loop too, after the rows of the edges.
        dropout: The probability that an attention weight is dropped. It applies only if `random` is
            given.
        random: A layer's [`Random`][xgnn.spec.Random] part in training, or None for no dropout.
        return_weights: Whether to return the attention weights too. That is slower, since they are
            then stored.
    """
    check_choice("score", score, _KINDS)
    check_probability("dropout", dropout)
    xp, graph, key, query, value, edge, att = prepared(
        graph, key=key, query=query, value=value, edge=edge, att=att
    )
    options = _KINDS[score], float(negative_slope), float(dropout), bool(self_loops)
    call = Attention(graph, key, query, value, edge, att, None, *options)
    _check_operands(xp, call, score)
    if call.kind == DOT:
        call.slope = 1 / math.sqrt(max(xp.shape(key)[2], 1))
    return attend(call, random, return_weights)
