from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Features, Pair, Parts, Size
from xgnn.spec.options import Aggr, check_choice, check_counts


class GravNetConv(Propagating):
    """x'_i = W_1 x_i + W_2 [mean_j m_ij, max_j m_ij] + b, with m_ij = exp(-10 |s_i - s_j|^2) h_j.

    s and h are affine maps of x, and j runs over the k nodes whose s is nearest to s_i, i among
    them.

    Qasim et al. 2019, "Learning Representations of Irregular Particle-Detector Geometry with
    Distance-Weighted Graph Networks".

    Called with x [nodes, in_channels] and optionally batch, or a pair of each for sources and
    targets. Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or -1 to take it from the first one.
        out_channels: the width of the output.
        space_dimensions: the width of s.
        propagate_dimensions: the width of h.
        k: the most neighbours of a node.
        num_workers: it changes nothing.
    """

    is_convolution = True
    takes_batch = True

    in_channels: int
    out_channels: int
    space_dimensions: int
    propagate_dimensions: int
    k: int
    num_workers: int | None = None
    _: KW_ONLY
    aggr: Aggr = ("mean", "max")

    def parts(self) -> dict[str, object]:
        check_counts(self, "out_channels", "space_dimensions", "propagate_dimensions", "k")
        check_choice("flow", self.flow, ("source_to_target",))
        return {
            "lin_s": Linear(self.in_channels, self.space_dimensions),
            "lin_h": Linear(self.in_channels, self.propagate_dimensions),
            "lin_out1": Linear(self.in_channels, self.out_channels, False),
            "lin_out2": Linear(self.aggregated_width(self.propagate_dimensions), self.out_channels),
        }

    def forward(
        self,
        m: Parts,
        x: Features,
        batch: Features | None = None,
        *,
        batch_size: Size | None = None,
    ) -> Array:
        pair, batches = Pair.of(x).checked().dense(), Pair.of(batch)
        source = m.lin_s(pair.source)
        target = source if pair.target is pair.source else m.lin_s(pair.target)
        is_one_set = target is source and batches.target is batches.source
        graph = ops.nearest_graph(source, None if is_one_set else target, self.k, *batches)
        offset = ops.gather_src(graph, source) - ops.gather_dst(graph, target)
        weight = ops.exp(-10 * (offset * offset).sum(1))
        edges = Edges(self, m, graph, pair, batch=batches.target, batch_size=batch_size)
        out = edges.propagate(x=(m.lin_h(pair.source), None), edge_weight=weight)
        return m.lin_out1(pair.target) + m.lin_out2(out)
