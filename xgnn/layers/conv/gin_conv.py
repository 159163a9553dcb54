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
    r"""The graph isomorphism operator: a network on the sum of a node and its neighbours.

    Xu et al. 2019, "How Powerful are Graph Neural Networks?".

    $$
    x'_i = \operatorname{nn}\left((1 + \epsilon) x_i + \sum_{j \to i} x_j\right)
    $$

    Call it with `x` of shape `[nodes, features]` and the edges. For a bipartite graph, `x` is a
    pair for the sources and the targets, and `size` may give their numbers. It returns a row for
    each target, as wide as the output of `nn`.

    The keyword `batch` gives each target's graph, or -1 for padding. If `nn` is a spec, its norms
    get `batch` and `batch_size`. Sparse features stay sparse if `nn` is an `MLP` or a `Linear`, and
    the aggregation is a sum or a mean.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        nn: The network: a spec such as `MLP`, a module of the host, or a function.
        eps: The value of $\epsilon$, or its first value if it is trained.
        train_eps: Whether to train $\epsilon$.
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
        """The output of `nn`'s first map, or None if running it with the sum gains nothing."""
        weight, bias, eps = first.weight, first.bias, m.eps
        out = edges.convolved(x, weight, bias, eps=eps) if edges.matrix_weight is None else None
        if out is not None or not any([side is not None and ops.is_sparse(side) for side in x]):  # noqa: C419
            return out
        out = self.aggregate_sources(edges, sent := ops.linear(x.source, weight))
        if x.target is not None:
            out = out + (1 + eps) * (sent if x.target is x.source else ops.linear(x.target, weight))
        return plus(out, bias)
