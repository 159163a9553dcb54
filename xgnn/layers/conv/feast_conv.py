from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Linear, of_nodes, plus
from xgnn.spec import Array, Edges, Normal, Pair, Parameter, Parts, convolution
from xgnn.spec.options import Aggr, check_counts


class FeaStConv(Propagating):
    """x'_i = mean_j sum_h q_h W_h x_j + b, with q = softmax(U (x_j - x_i) + c) over the heads h.

    Verma, Boyer and Verbeek 2018, "FeaStNet: Feature-Steered Graph Convolutions for 3D Shape
    Analysis".

    Called with x [nodes, in_channels] or a pair for sources and targets, and the edges. Returns
    [targets, out_channels].

    Args:
        in_channels: the width of the input, or -1 to take it from the first one.
        out_channels: the width of the output.
        heads: the number of matrices W_h.
        add_self_loops: whether one self-loop for each node replaces any stored ones.
        bias: whether to add b.
    """

    in_channels: int
    out_channels: int
    heads: int = 1
    add_self_loops: bool = True
    bias: bool = True
    _: KW_ONLY
    aggr: Aggr = "mean"

    def parts(self) -> dict[str, object]:
        check_counts(self, "out_channels", "heads")
        return {
            "c": Parameter((self.heads,), Normal(0.1)),
            "bias": Parameter((self.out_channels,), Normal(0.1)) if self.bias else None,
            "lin": Linear(self.in_channels, self.heads * self.out_channels, False),
            "u": Linear(self.in_channels, self.heads, False),
        }

    def _shares(self, m: Parts, x_i: Array, x_j: Array) -> Array:
        """q. The difference comes before U, so that it keeps its digits far from the origin."""
        x_i = ops.dense_features(x_i, ops.width(x_j), "the targets' x")
        return ops.softmax(m.u(x_j - x_i) + m.c, dim=1)

    def _by_head(self, x: Array) -> Array:
        return x.reshape(x.shape[0], self.heads, self.out_channels)

    def message(self, m: Parts, x_i: Array, x_j: Array) -> Array:
        return (self._by_head(m.lin(x_j)) * self._shares(m, x_i, x_j)[..., None]).sum(1)

    @convolution(width="in_channels")
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        edges = edges.with_self_loops()[0] if self.add_self_loops else edges
        if not edges.is_linear:
            return plus(edges.propagate(x=x), m.bias)
        shares = ops.edge_update(edges.graph, lambda x_i, x_j: self._shares(m, x_i, x_j), x=x)
        sent = self._by_head(of_nodes(m.lin, x.source))
        return plus(ops.spmm(edges.graph, sent, shares, str(edges.reduction)).sum(1), m.bias)
