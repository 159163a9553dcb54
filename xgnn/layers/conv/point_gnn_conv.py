from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.conv.positions import at_both_ends
from xgnn.layers.conv.products import on_each_edge
from xgnn.spec import Array, Edges, Features, Pair, Parts, convolution
from xgnn.spec.options import Aggr, Network


class PointGNNConv(Propagating):
    """x'_i = x_i + mlp_g(max_j mlp_f([pos_j - pos_i + mlp_h(x_i), x_j])), over the sources j of i.

    Shi and Rajkumar 2020, "Point-GNN: Graph Neural Network for 3D Object Detection in a Point
    Cloud".

    Called with x [nodes, features], pos [nodes, axes], and the edges; or with a pair for sources
    and targets in place of each array. Returns the shape of the targets' x. batch and batch_size
    are as in `GINConv`.

    Args:
        mlp_h: maps each edge's x_i to a shift of the target's position, [edges, axes].
        mlp_f: maps each edge, [edges, axes + features].
        mlp_g: maps each target's aggregate to [targets, features].
    """

    takes_batch = True

    mlp_h: Network
    mlp_f: Network
    mlp_g: Network
    _: KW_ONLY
    aggr: Aggr = "max"

    def parts(self) -> dict[str, object]:
        return {"mlp_h": self.mlp_h, "mlp_f": self.mlp_f, "mlp_g": self.mlp_g}

    def message(
        self,
        m: Parts,
        pos_j: Array,
        pos_i: Array,
        x_i: Array,
        x_j: Array,
        edges: Edges | None = None,
    ) -> Array:
        offset = pos_j - pos_i + on_each_edge(m.mlp_h, x_i, edges)
        return on_each_edge(m.mlp_f, ops.concat([offset, x_j]), edges)

    @convolution("batch", batched=True)
    def forward(self, m: Parts, x: Pair, pos: Features, edges: Edges) -> Array:
        out = edges.propagate(x=x, pos=at_both_ends(edges, "pos", pos))
        return x.target + edges.per_target(m.mlp_g, out)
