from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Aggregating
from xgnn.spec import Array, Edges, Features, Pair, Parts, convolution, single
from xgnn.spec.options import Aggr, Network


class PointNetConv(Aggregating):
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

    @convolution("batch", nodes="pos")
    def forward(self, m: Parts, x: Features | None, pos: Pair, edges: Edges) -> Array:
        if self.add_self_loops:
            edges.graph = ops.with_self_loops(edges.graph)
        target = ops.dense_features(pos.target, ops.width(pos.source), "the targets' pos")
        messages = ops.gather_src(edges.graph, pos.source) - ops.gather_dst(edges.graph, target)
        if (source := Pair.of(x).source) is not None:
            source = edges.as_sources(ops.dense_features(single(self, source)))
            messages = ops.concat([ops.gather_src(edges.graph, source), messages])
        if m.local_nn is not None:
            messages = edges.per_edge(m.local_nn, messages)
        out = self.aggregate(m, edges, messages)
        return out if m.global_nn is None else edges.per_target(m.global_nn, out)
