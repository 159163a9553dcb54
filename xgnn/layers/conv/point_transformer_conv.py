from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.positions import at_both_ends
from xgnn.layers.conv.products import on_each_edge
from xgnn.layers.dense import Linear, of_nodes
from xgnn.spec import Array, Edges, Features, Pair, Parts, Size, convolution
from xgnn.spec.options import Channels, Network, channel_pair, check_counts


class PointTransformerConv(Summing):
    r"""Attention on a point cloud, with a separate weight for each channel.

    Zhao et al. 2021, "Point Transformer".

    $$
    \begin{aligned}
    \delta_{ij} &= f(p_i - p_j) \\
    \alpha_{ij} &= \operatorname{softmax}_j g(W_{\text{dst}} x_i - W_{\text{src}} x_j + \delta_{ij})
      \\
    x'_i &= \sum_{j \to i} \alpha_{ij} \odot (W x_j + \delta_{ij})
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the positions `pos` of shape `[nodes, 3]`, and
    the edges. For a bipartite graph, `x` and `pos` are pairs for the sources and the targets. The
    keyword `batch` gives each target's graph, or -1 for padding. The norms inside the networks get
    `batch` and `batch_size`. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        pos_nn: The network $f$, from each edge's offset to `[edges, out_channels]`. The default is
            an affine map of 3 axes.
        attn_nn: The network $g$, which maps the scores `[edges, out_channels]`. None is the
            identity.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
    """

    takes_batch = True

    in_channels: Channels
    out_channels: int
    pos_nn: Network | None = None
    attn_nn: Network | None = None
    add_self_loops: bool = True

    def parts(self) -> dict[str, object]:
        check_counts(self, "out_channels")
        (source, target), out = channel_pair(self.in_channels), self.out_channels
        return {
            "pos_nn": Linear(3, out) if self.pos_nn is None else self.pos_nn,
            "attn_nn": self.attn_nn,
            "lin": Linear(source, out, False),
            "lin_src": Linear(source, out, False),
            "lin_dst": Linear(target, out, False),
        }

    def message(
        self,
        m: Parts,
        x_j: Array,
        pos_i: Array,
        pos_j: Array,
        alpha_i: Array,
        alpha_j: Array,
        index: Array,
        ptr: Array | None,
        size_i: Size | None,
        edges: Edges | None = None,
    ) -> Array:
        """x_j is already W x_j, alpha_i is W_dst x_i, and alpha_j is W_src x_j."""
        encoded = on_each_edge(m.pos_nn, pos_i - pos_j, edges)
        scores = alpha_i - alpha_j + encoded
        scores = scores if m.attn_nn is None else on_each_edge(m.attn_nn, scores, edges)
        groups = index if edges is None else edges.graph
        return ops.softmax(scores, groups, None, size_i) * (x_j + encoded)

    @convolution("batch", width="in_channels")
    def forward(self, m: Parts, x: Pair, pos: Features, edges: Edges) -> Array:
        pos = at_both_ends(edges, "pos", pos)
        edges = edges.with_self_loops()[0] if self.add_self_loops else edges
        alpha = of_nodes(m.lin_src, x.source), of_nodes(m.lin_dst, x.target)
        return edges.propagate(x=(of_nodes(m.lin, x.source), x.target), pos=pos, alpha=alpha)
