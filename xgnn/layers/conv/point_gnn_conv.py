from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.conv.positions import at_both_ends
from xgnn.layers.conv.products import on_each_edge
from xgnn.spec import Array, Edges, Features, Pair, Parts, convolution
from xgnn.spec.options import Aggr, Network


class PointGNNConv(Propagating):
    r"""Convolution on a point cloud, in which each point learns a shift of its own position.

    Shi and Rajkumar 2020, "Point-GNN: Graph Neural Network for 3D Object Detection in a Point
    Cloud".

    $$
    x'_i = x_i + g\left(\max_{j \to i} f\left([p_j - p_i + h(x_i), x_j]\right)\right)
    $$

    Call it with `x` of shape `[nodes, features]`, the positions `pos` of shape `[nodes, axes]`, and
    the edges. For a bipartite graph, `x` and `pos` are pairs for the sources and the targets. The
    keyword `batch` gives each target's graph, or -1 for padding. The norms inside the networks get
    `batch` and `batch_size`. It returns `[targets, features]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        mlp_h: The network $h$, from `[edges, features]` to `[edges, axes]`.
        mlp_f: The network $f$, which takes `[edges, axes + features]`.
        mlp_g: The network $g$, from each target's aggregate to `[targets, features]`.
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
