from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Features, Pair, Parts, Size
from xgnn.spec.options import Aggr, check_choice, check_counts


class GravNetConv(Propagating):
    r"""Convolution over each node's nearest neighbours in a learnt space.

    Qasim et al. 2019, "Learning Representations of Irregular Particle-Detector Geometry with
    Distance-Weighted Graph Networks".

    $$
    \begin{aligned}
    m_{ij} &= \exp\left(-10 \|s_i - s_j\|^2\right) h_j \\
    x'_i &= W_1 x_i + W_2 \left[\operatorname{mean}_j m_{ij}, \max_j m_{ij}\right] + b
    \end{aligned}
    $$

    where the position $s_i$ and the features $h_i$ are affine maps of $x_i$, and $j$ runs over the
    $k$ nodes nearest to $s_i$, including $i$ itself.

    Call it with `x` of shape `[nodes, in_channels]` and optionally `batch` of shape `[nodes]`, or
    with a pair of each for the sources and the targets. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        space_dimensions: The width of $s_i$.
        propagate_dimensions: The width of $h_i$.
        k: The number of neighbours. A smaller graph gives fewer.
        num_workers: Accepted for PyG's sake. It has no effect.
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
