from xgnn import ops
from xgnn.layers.dense import Linear, bias_part, dropped, plus
from xgnn.spec import Array, Layer, Parameter, Parts, Random, glorot
from xgnn.spec.options import check_counts, check_probability

# The score of a missing edge. It is finite, so that a row without edges has a softmax too.
_BARRED = -1e30


def _weights(
    graphs: ops.DenseGraphs, is_edge: Array, query: Array, key: Array, slope: float
) -> Array:
    """The a_ij as [graphs, heads, nodes, nodes], from the two dots [graphs, nodes, heads].

    leaky_relu(q + k) is (1 - slope) relu(q + k) + slope k + slope q, which takes fewer passes over
    the matrices, since the softmax ignores the last term.
    """
    linear = slope * key if graphs.mask is None else ops.where(graphs.mask, slope * key, _BARRED)
    query, key, linear = [
        ops.moveaxis(x, 2, 1) for x in (abs(1 - slope) * query, abs(1 - slope) * key, linear)
    ]
    bent = ops.relu(query[..., None] + key[:, :, None])
    scores = linear[:, :, None] + (bent if slope <= 1 else -bent)
    return ops.softmax(ops.where(is_edge[:, None], scores, _BARRED), dim=-1)


class DenseGATConv(Layer):
    """`GATConv` on dense matrices: x'_i = sum_j a_ij W x_j + b, with, for each head,

        a_ij = softmax_j leaky_relu(<att_src, W x_j> + <att_dst, W x_i>), where A_ij is not 0.

    Veličković et al. 2018, "Graph Attention Networks".

    Called with x, adj and optionally mask, as `DenseGCNConv` is. With add_loop, each node attends
    to itself too. Returns [graphs, nodes, heads * out_channels], or one head's width without
    `concat`. A node with nothing to attend to gets b.

    Args:
        in_channels: the width of the input.
        out_channels: the width of each head.
        heads: the number of heads.
        concat: whether the heads are joined; otherwise they are averaged.
        negative_slope: that of the leaky ReLU.
        dropout: the probability that training drops an a_ij.
        bias: whether to add b.
    """

    in_channels: int
    out_channels: int
    heads: int = 1
    concat: bool = True
    negative_slope: float = 0.2
    dropout: float = 0.0
    bias: bool = True

    def __post_init__(self) -> None:
        check_counts(self, "heads")
        check_probability("dropout", self.dropout)
        self.parts()

    def parts(self) -> dict[str, object]:
        heads, width = self.heads, self.out_channels
        att = Parameter((1, 1, heads, width), glorot(heads, width))
        return {
            "att_src": att,
            "att_dst": att,
            "bias": bias_part(heads * width if self.concat else width, self.bias),
            "lin": Linear(self.in_channels, heads * width, False, "glorot"),
            "random": Random(),
        }

    def forward(
        self, m: Parts, x: Array, adj: Array, mask: Array | None = None, add_loop: bool = True
    ) -> Array:
        graphs = ops.DenseGraphs(x, adj, mask, self.in_channels)
        is_edge = ops.astype(graphs.adj, "bool")
        is_edge = is_edge | graphs.diagonal(is_edge) if add_loop else is_edge
        value = m.lin(graphs.x)
        value = value.reshape(*value.shape[:2], self.heads, self.out_channels)
        key, query = [ops.widen((value * att).sum(-1)) for att in (m.att_src, m.att_dst)]

        weights = _weights(graphs, is_edge, query, key, self.negative_slope)
        weights = dropped(m, weights, self.dropout)
        out = ops.moveaxis(ops.rounded_like(weights, value) @ ops.moveaxis(value, 2, 1), 1, 2)
        joined = self.heads * self.out_channels
        out = out.reshape(*out.shape[:2], joined) if self.concat else out.mean(2)
        if not add_loop:
            out = ops.where(graphs.degrees(ops.astype(is_edge, key.dtype)) == 0, 0, out)
        return graphs.masked(plus(out, m.bias))
