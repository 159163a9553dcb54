from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Linear, of_nodes
from xgnn.spec import Adj, Array, Edges, Features, Pair, Part, Parts, Shard, convolution
from xgnn.spec.options import Aggr, joined_width


class SignedConv(Propagating):
    r"""Convolution on a graph with positive and negative edges.

    Derr, Ma and Tang 2018, "Signed Graph Convolutional Network".

    The output is the concatenation $[p', n']$ of a positive and a negative half. Let $P$ take the
    mean over a node's positive neighbours, and $N$ the mean over its negative ones. A network's
    first layer computes

    $$
    \begin{aligned}
    p' &= W_1 P(x) + W_2 x + b_p \\
    n' &= W_3 N(x) + W_4 x + b_n
    \end{aligned}
    $$

    A later layer, whose input is $x = [p, n]$, computes

    $$
    \begin{aligned}
    p' &= W_1 [P(p), N(n)] + W_2 p + b_p \\
    n' &= W_3 [P(n), N(p)] + W_4 n + b_n
    \end{aligned}
    $$

    Call it with `x`, the positive edges and the negative edges. `x` is `[nodes, in_channels]` in
    the first layer, and `[nodes, 2 * in_channels]` in a later one. For a bipartite graph, `x` is a
    pair for the sources and the targets. It returns `[targets, 2 * out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of $x$ in the first layer, and of each of $p$ and $n$ in a later one.
            A width of -1 is taken from the first input.
        out_channels: The width of each of $p'$ and $n'$.
        first_aggr: Whether this is the network's first layer.
        bias: Whether to add $b_p$ and $b_n$.
    """

    is_convolution = True

    in_channels: int
    out_channels: int
    first_aggr: bool
    bias: bool = True
    _: KW_ONLY
    aggr: Aggr = "mean"

    def parts(self) -> dict[str, object]:
        width = self.aggregated_width(self.in_channels)
        width = width if self.first_aggr else joined_width(width, width)
        left = Linear(width, self.out_channels, False)
        right = Linear(self.in_channels, self.out_channels, self.bias)
        return {"lin_pos_l": left, "lin_pos_r": right, "lin_neg_l": left, "lin_neg_r": right}

    @convolution(features="sparse", batched=True)
    def _first(self, m: Parts, x: Pair, edges: Edges, left: Part, right: Part) -> Array:
        return self.mapped(edges, x, left, right)

    @convolution(batched=True)
    def _of_halves(self, m: Parts, x: Pair, edges: Edges) -> list[Array]:
        """The aggregates of p and of n."""
        sides = zip(self._halves(x.source), self._halves(x.target), strict=True)
        return [self.aggregate_sources(edges, Pair(*half)) for half in sides]

    def _halves(self, x: Array) -> tuple[Array, ...]:
        return ops.split(ops.dense_features(x, joined_width(*[self.in_channels] * 2)), 2)

    def forward(
        self, m: Parts, x: Features, pos_edge_index: Adj | Shard, neg_edge_index: Adj | Shard
    ) -> Array:
        if self.first_aggr:
            p = self._first(m, x, pos_edge_index, m.lin_pos_l, m.lin_pos_r)
            n = self._first(m, x, neg_edge_index, m.lin_neg_l, m.lin_neg_r)
            return ops.concat([p, n])
        friends_p, friends_n = self._of_halves(m, x, pos_edge_index)
        foes_p, foes_n = self._of_halves(m, x, neg_edge_index)
        p, n = self._halves(Pair.of(x).target)
        p = of_nodes(m.lin_pos_l, ops.concat([friends_p, foes_n])) + m.lin_pos_r(p)
        n = of_nodes(m.lin_neg_l, ops.concat([friends_n, foes_p])) + m.lin_neg_r(n)
        return ops.concat([p, n])
