from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Linear, of_nodes, plus
from xgnn.spec import Array, Edges, Normal, Pair, Parameter, Parts, convolution
from xgnn.spec.options import Aggr, check_counts


class FeaStConv(Propagating):
    r"""Feature-steered convolution, in which each edge chooses a mix of several matrices.

    Verma, Boyer and Verbeek 2018, "FeaStNet: Feature-Steered Graph Convolutions for 3D Shape
    Analysis".

    $$
    \begin{aligned}
    q_{ij} &= \operatorname{softmax}\left(U (x_j - x_i) + c\right) \\
    x'_i &= \operatorname{mean}_{j \to i} \sum_h q_{ijh} W_h x_j + b
    \end{aligned}
    $$

    where the softmax is over the heads $h$.

    Call it with `x` of shape `[nodes, in_channels]` and the edges. For a bipartite graph, `x` is a
    pair for the sources and the targets. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        heads: The number of matrices $W_h$.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
        bias: Whether to add $b$.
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
        """The shares q. Subtracting before U keeps the digits of points far from the origin."""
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
