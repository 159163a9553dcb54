from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Linear, of_nodes
from xgnn.spec import Adj, Array, Edges, Features, Pair, Part, Parts, Shard, convolution
from xgnn.spec.options import Aggr, joined_width


class SignedConv(Propagating):
    """x' = [p', n'], from the mean P over a node's positive sources and N over its negative ones.

    In a network's first layer:

        p' = W_pos_l P(x) + W_pos_r x + b_pos
        n' = W_neg_l N(x) + W_neg_r x + b_neg

    In a later one, whose x is [p, n]:

        p' = W_pos_l [P(p), N(n)] + W_pos_r p + b_pos
        n' = W_neg_l [P(n), N(p)] + W_neg_r n + b_neg

    Derr, Ma and Tang 2018, "Signed Graph Convolutional Network".

    Called with x or a pair for sources and targets, the positive edges and the negative edges.
    Returns [targets, 2 * out_channels].

    Args:
        in_channels: the width of x in the first layer, and of p and of n in a later one; or -1.
        out_channels: the width of p' and of n'.
        first_aggr: whether this is the first layer.
        bias: whether to add b_pos and b_neg.
        aggr: a name, a list or an aggregation, in place of the mean.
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
