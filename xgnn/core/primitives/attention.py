"""Attention over each target's edges, as one kernel and as the composition that defines it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import field

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import scratch
from xgnn.core.primitives.base import Fused, Output, Primitive
from xgnn.core.primitives.contract import EDGE, Contract, fill_padding, to_edges, to_targets
from xgnn.core.primitives.group import GroupBoth
from xgnn.core.primitives.softmax import Softmax

ADDITIVE, DYNAMIC, DOT = range(3)
INPUTS = ("key", "query", "value", "edge", "att")


def with_loops(xp: Namespace, graph: Graph, replace: bool = True) -> Graph:
    """The edges, followed by a loop for each target. `replace` makes stored self-loops padding."""
    source, target = graph.by_source.index, graph.by_target.index
    nodes = xp.arange(target, graph.num_targets)
    target = xp.concatenate([xp.where(source == target, -1, target) if replace else target, nodes])
    source = xp.concatenate([source, xp.where(nodes < graph.num_sources, nodes, -1)])
    sources, targets = xp.rows(source, graph.num_sources), xp.rows(source, graph.num_targets)
    return GroupBoth(source, sources, target, targets, graph.by_target.rowptr, True).build(xp)


def _scrambled(bits: Array) -> Array:
    """`scrambled` of xgnn/kernels/attention.h. torch has no uint32, so it wraps in int32."""
    bits = (bits ^ ((bits >> 16) & 0xFFFF)) * (0x85EBCA6B - 2**32)
    bits = (bits ^ ((bits >> 13) & 0x7FFFF)) * (0xC2B2AE35 - 2**32)
    return bits ^ ((bits >> 16) & 0xFFFF)


class Attention(Fused):
    """out[d] = sum over the edges e into d of  softmax(score)[e] * dropout[e] * message[e].

    For each head, with k = key[s(e)] + edge[e] and q = query[d(e)], the kinds are:

        kind       score                        message            key, query, edge
        ADDITIVE   leaky_relu(k + q)            value[s]           [rows, heads]
        DYNAMIC    <att, leaky_relu(k + q)>     key[s]             [rows, heads, width]
        DOT        slope * <k, q>               value[s] + edge    [rows, heads, width]

    `edge` is optional, and so is an additive `query`. With `loops`, the graph is `with_loops`, and
    `edge` has rows for those loops too. Dropout needs a `seed` of two int32. The second output is
    for the gradient kernel alone.
    """

    name = "attention"
    num_outputs = 2
    differentiable = INPUTS

    graph: Graph
    key: Array
    query: Array | None = None
    value: Array | None = None
    edge: Array | None = None
    att: Array | None = None
    seed: Array | None = None
    kind: int = ADDITIVE
    slope: float = 0.0
    dropout: float = 0.0
    loops: bool = False

    def outputs(self) -> list[Output]:
        values = _values(self)
        (_, heads, width), rows = values.shape, self.graph.num_targets
        return [Output((rows, heads, width), values.dtype), Output((rows, 2, heads), values.dtype)]

    def scratch_bytes(self) -> Size:
        """A thread that owns one feature keeps a sum, a peak and a total for it."""
        _, heads, width = (values := _values(self)).shape
        threads = heads * (width if self.kind == ADDITIVE else scratch.summed_width(width))
        return scratch.for_rows(self.graph.num_edges, 3 * threads, values)

    def composition(self, xp: Namespace) -> tuple[Array, Graph, Array, Array]:
        """The output; and the edges, with their weights before and after dropout."""
        graph = with_loops(xp, self.graph) if self.loops else self.graph
        edge = None if self.edge is None else fill_padding(xp, graph, self.edge, 0)
        if self.kind == DOT:
            scores = xp.run(Contract(graph, src=self.key, dst=self.query, out=EDGE, edge_axes=1))
            if edge is not None and self.query is not None:
                scores = scores + (to_edges(xp, graph, self.query) * edge).sum(-1)
            scores = scores * self.slope
        else:
            total = xp.run(Contract(graph, src=self.key, out=EDGE, edge_axes=self.key.ndim - 1))
            total = total if self.query is None else total + to_edges(xp, graph, self.query)
            total = total if edge is None else total + edge
            scores = xp.where(total > 0, total, total * self.slope)
            if self.kind == DYNAMIC:
                scores = (scores * self.att).sum(-1)
        weights = kept = xp.run(Softmax(graph, scores))
        if self.seed is not None:
            ids, heads = (xp.arange(weights, size) for size in weights.shape)
            of_edge = _scrambled(ids ^ self.seed[0]) ^ self.seed[1]
            bits = (_scrambled(heads * (0x9E3779B9 - 2**32) + of_edge[:, None]) >> 8) & 0xFFFFFF
            gain = 1 / (1 - self.dropout) if self.dropout < 1 else 0.0
            kept = xp.where(bits < math.floor(self.dropout * 2**24), 0, weights * gain)
        out = xp.run(Contract(graph, src=_values(self), edge=kept, edge_axes=1))
        if self.kind == DOT and edge is not None:
            out = out + to_targets(xp, graph, edge * kept[..., None])
        return out, graph, weights, kept

    def portable(self, xp: Namespace) -> tuple[Array, Array]:
        out = self.composition(xp)[0]
        return out, xp.full(out, self.outputs()[1].shape, 0, out.dtype)

    def vjp(
        self, xp: Namespace, outputs: Sequence[Array], cotangent: Array, names: Sequence[str]
    ) -> dict[str, Array]:
        call = AttentionGradient.assemble([*self.operands(), *outputs, cotangent, *self.options()])
        gradients = dict(zip(INPUTS, xp.run(call), strict=True))
        return {n: gradients[n].sum(0)[None] if n == "att" else gradients[n] for n in names}


class AttentionGradient(Primitive):
    """The gradient for each of `INPUTS`, or an empty array. That of `att` is a row per target."""

    name = "attention_gradient"
    num_outputs = len(INPUTS)

    graph: Graph
    key: Array
    query: Array | None = None
    value: Array | None = None
    edge: Array | None = None
    att: Array | None = None
    seed: Array | None = None
    out: Array = field(kw_only=True)
    statistics: Array = field(kw_only=True)
    cotangent: Array = field(kw_only=True)
    kind: int = ADDITIVE
    slope: float = 0.0
    dropout: float = 0.0
    loops: bool = False

    def outputs(self) -> list[Output]:
        dtype = _values(self).dtype
        likes = (
            self.key,
            self.query,
            self.value,
            self.edge,
            None if self.att is None else self.query,
        )
        return [Output((0,) if x is None else tuple(x.shape), dtype) for x in likes]

    def scratch_bytes(self) -> Size:
        """Two sums for each feature, which both passes keep in one place; and the summaries."""
        _, heads, width = (values := _values(self)).shape
        summaries = 3 * heads * self.graph.num_targets * scratch.value_bytes(values)
        sums = 2 * heads * scratch.summed_width(width)
        return scratch.for_rows(self.graph.num_edges, sums, values) + summaries

    def portable(self, xp: Namespace) -> tuple[Array, ...]:
        forward = Attention.assemble([*self.operands()[:-3], *self.options()])
        names = [name for name in INPUTS if getattr(self, name) is not None]

        def attend(*arrays: Array) -> Array:
            return forward.but(**dict(zip(names, arrays, strict=True))).composition(xp)[0]

        pull = xp.pullback(attend, *[getattr(self, name) for name in names])
        found = dict(zip(names, pull(self.cotangent), strict=True))
        if "att" in found:  # the first target takes all of it
            is_first = xp.arange(self.key, self.graph.num_targets)[:, None, None] == 0
            found["att"] = xp.where(is_first, found["att"], 0)
        return tuple(found.get(name, xp.full(self.key, (0,), 0, self.key.dtype)) for name in INPUTS)


def _values(call: Attention | AttentionGradient) -> Array:
    values = call.key if call.kind == DYNAMIC else call.value
    if values is None or values.ndim != 3:
        raise ValueError("attention needs values of shape [sources, heads, width]")
    return values
