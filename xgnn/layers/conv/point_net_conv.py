from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.conv.products import on_each_edge
from xgnn.spec import Array, Edges, Features, Pair, Parts, convolution, single
from xgnn.spec.options import Aggr, Network


class PointNetConv(Propagating):
    """x'_i = global_nn(max_j local_nn([x_j, pos_j - pos_i])), over the sources j of i.

    Qi et al. 2017, "PointNet++".

    Called with x [nodes, features] or None, pos [nodes, axes] or a pair for sources and targets,
    and the edges. batch and batch_size are as in `GINConv`.

    Args:
        local_nn: maps each edge, if it is given.
        global_nn: maps each target, if it is given.
        add_self_loops: whether one self-loop for each node replaces any stored ones.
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
