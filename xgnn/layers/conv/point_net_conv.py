from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.conv.products import on_each_edge
from xgnn.spec import Array, Edges, Features, Pair, Parts, convolution, single
from xgnn.spec.options import Aggr, Network


class PointNetConv(Propagating):
    r"""The set abstraction of PointNet++: a network on each neighbour and its relative position.

    Qi et al. 2017, "PointNet++".

    $$
    x'_i = g\left(\max_{j \to i} f([x_j, p_j - p_i])\right)
    $$

    Call it with `x` of shape `[nodes, features]` or None, the positions `pos` of shape
    `[nodes, axes]`, and the edges. For a bipartite graph, `pos` is a pair for the sources and the
    targets. The keyword `batch` gives each target's graph, or -1 for padding. The norms inside the
    networks get `batch` and `batch_size`. It returns a row for each target.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        local_nn: The network $f$, which takes `[edges, features + axes]`. None is the identity.
        global_nn: The network $g$, which takes each target's aggregate. None is the identity.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
    """

    takes_batch = True

    local_nn: Network | None = None
    global_nn: Network | None = None
    add_self_loops: bool = True
    _: KW_ONLY
    aggr: Aggr = "max"

    def parts(self) -> dict[str, object]:
        return {"local_nn": self.local_nn, "global_nn": self.global_nn}

    def message(
        self, m: Parts, x_j: Array | None, pos_i: Array, pos_j: Array, edges: Edges | None = None
    ) -> Array:
        rows = pos_j - pos_i if x_j is None else ops.concat([x_j, pos_j - pos_i])
        return rows if m.local_nn is None else on_each_edge(m.local_nn, rows, edges)

    @convolution("batch", nodes="pos")
    def forward(self, m: Parts, x: Features | None, pos: Pair, edges: Edges) -> Array:
        edges = edges.with_self_loops()[0] if self.add_self_loops else edges
        ops.dense_features(pos.target, ops.width(pos.source), "the targets' pos")
        source, target = Pair.of(x)
        if source is not None:
            source = edges.as_sources(ops.dense_features(single(self, source)))
        out = edges.propagate(x=(source, target), pos=pos)
        return out if m.global_nn is None else edges.per_target(m.global_nn, out)
