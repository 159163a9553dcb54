from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.positions import at_both_ends
from xgnn.layers.conv.products import on_each_edge
from xgnn.layers.dense import Linear, of_nodes
from xgnn.spec import Array, Edges, Features, Pair, Parts, Size, convolution
from xgnn.spec.options import Channels, Network, channel_pair, check_counts


class PointTransformerConv(Summing):
    """x'_i = sum_j a_ij (W x_j + d_ij), over the sources j of i, with a weight for each channel:

        a_ij = softmax_j attn_nn(W_dst x_i - W_src x_j + d_ij),  d_ij = pos_nn(pos_i - pos_j).

    Zhao et al. 2021, "Point Transformer".

    Called with x [nodes, in_channels], pos [nodes, 3], and the edges; or with a pair for sources
    and targets in place of each array. Returns [targets, out_channels]. batch and batch_size are as
    in `GINConv`.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        pos_nn: maps an offset to [edges, out_channels]. By default it is a linear map of 3 axes.
        attn_nn: maps each edge's scores, [edges, out_channels], if it is given.
        add_self_loops: whether one self-loop for each node replaces any stored ones.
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
