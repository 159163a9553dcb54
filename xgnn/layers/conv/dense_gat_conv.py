from xgnn import ops
from xgnn.layers.dense import Linear, bias_part, dropped, plus
from xgnn.spec import Array, Layer, Parameter, Parts, Random, glorot
from xgnn.spec.options import check_counts, check_probability

# The score of a missing edge. It is finite, so that a row without edges has a softmax too.
_BARRED = -1e30


def _weights(
    graphs: ops.DenseGraphs, is_edge: Array, query: Array, key: Array, slope: float
) -> Array:
    """The weights [graphs, heads, nodes, nodes], from the score terms [graphs, nodes, heads].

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
    r"""Graph attention on a batch of dense adjacency matrices.

    Veličković et al. 2018, "Graph Attention Networks".

    Each head computes

    $$
    \begin{aligned}
    \alpha_{ij} &= \operatorname{softmax}_j \operatorname{LeakyReLU}\left(\langle a_{\text{src}}, W
      x_j \rangle + \langle a_{\text{dst}}, W x_i \rangle\right) \\
    x'_i &= \sum_j \alpha_{ij} W x_j + b
    \end{aligned}
    $$

    where $j$ runs over the nodes with $A_{ij} \neq 0$. A node with no such $j$ gets $b$.

    Call it with `x` of shape `[graphs, nodes, in_channels]`, `adj` of shape
    `[graphs, nodes, nodes]`, and optionally `mask` of shape `[graphs, nodes]`, which is false for
    padding. Row $i$ of `adj` holds the edges into node $i$. Unless the call has `add_loop=False`,
    each node attends to itself too. It returns `[graphs, nodes, heads * out_channels]`, or
    `[graphs, nodes, out_channels]` with `concat=False`.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of each head.
        heads: The number of attention heads.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight.
        bias: Whether to add $b$.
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
