from typing import cast

from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.dense import MLP, after_first_map, is_plain, plus
from xgnn.spec import Array, Edges, Pair, Part, Parts, convolution, is_untouched, scalar, spec_of
from xgnn.spec.options import Network


def _first_map(nn: Part) -> Part | None:
    """The plain `Linear` that a live network begins with, if the rest can run without it."""
    first = nn.lins[0] if type(spec_of(nn)) is MLP and is_untouched(nn) else nn
    return first if is_plain(first) else None


class GINConv(Summing):
    """x'_i = nn((1 + eps) x_i + sum_j x_j), over the sources j of i.

    Xu et al. 2019, "How Powerful are Graph Neural Networks?".

    Called with x [nodes, features] or a pair for sources and targets, the edges, and optionally
    size (sources, targets). batch gives each target's graph, or -1 for padding. It and batch_size
    go to the norms of an `nn` that is a spec. Sparse features stay sparse if `nn` is an `MLP` or a
    `Linear`, and the aggregation a sum or a mean.

    Args:
        nn: a spec such as `MLP`, a module of the host, or a function.
        eps: its value, or its first value.
        train_eps: whether eps is trained.
        aggr: a name, a list or an aggregation, in place of the sum.
    """

    takes_batch = True

    nn: Network
    eps: float = 0.0
    train_eps: bool = False

    def parts(self) -> dict[str, object]:
        return {"eps": scalar(self.eps, self.train_eps), "nn": self.nn}

    @convolution("size", "batch", features="sparse", needs_target=False, batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        nn = m.nn
        first = _first_map(nn) if edges.is_linear else None
        if first is not None and (out := self._first_output(m, x, edges, first)) is not None:
            if first is nn:
                return edges.per_target(lambda rows: rows, out)
            return cast(Array, after_first_map(spec_of(nn), nn, out, edges.batch, edges.batch_size))
        edges.x = x = x.dense()
        out = self.aggregate_sources(edges, x)
        if x.target is not None:
            out = out + (1 + m.eps) * ops.dense_features(x.target, ops.width(out), "the targets' x")
        return edges.per_target(nn, out)

    def _first_output(self, m: Parts, x: Pair, edges: Edges, first: Part) -> Array | None:
        """That of the `first` map of `nn`, if it gains from running with the sum or before it."""
        weight, bias, eps = first.weight, first.bias, m.eps
        out = edges.convolved(x, weight, bias, eps=eps) if edges.matrix_weight is None else None
        if out is not None or not any([side is not None and ops.is_sparse(side) for side in x]):  # noqa: C419
            return out
        out = self.aggregate_sources(edges, sent := ops.linear(x.source, weight))
        if x.target is not None:
            out = out + (1 + eps) * (sent if x.target is x.source else ops.linear(x.target, weight))
        return plus(out, bias)
