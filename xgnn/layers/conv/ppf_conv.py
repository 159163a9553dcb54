from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.conv.positions import at_both_ends
from xgnn.layers.conv.products import on_each_edge
from xgnn.spec import Array, Edges, Features, Pair, Parts, convolution, single
from xgnn.spec.options import Aggr, Network


class PPFConv(Propagating):
    """x'_i = global_nn(max_j local_nn([x_j, f_ij])), over the sources j of i, with the features

        f_ij = [|d|, angle(n_i, d), angle(n_j, d), angle(n_i, n_j)],  d = pos_j - pos_i,

    which no rotation changes. An angle with a vector of no length is 0.

    Deng, Birdal and Ilic 2018, "PPFNet: Global Context Aware Local Features for Robust 3D Point
    Matching".

    Called with x [nodes, features] or None, pos [nodes, 3], the normals n [nodes, 3], and the
    edges; or with a pair for sources and targets in place of each array. batch and batch_size are
    as in `GINConv`.

    Args:
        local_nn: maps each edge, [edges, features + 4], if it is given.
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
        self,
        m: Parts,
        x_j: Array | None,
        pos_i: Array,
        pos_j: Array,
        normal_i: Array,
        normal_j: Array,
        edges: Edges | None = None,
    ) -> Array:
        offset = pos_j - pos_i
        angles = _angle(normal_i, offset), _angle(normal_j, offset), _angle(normal_i, normal_j)
        rows = ops.stack([ops.norm(offset), *angles], 1)
        rows = rows if x_j is None else ops.concat([x_j, rows])
        return rows if m.local_nn is None else on_each_edge(m.local_nn, rows, edges)

    @convolution("batch", nodes="pos")
    def forward(
        self, m: Parts, x: Features | None, pos: Pair, normal: Features, edges: Edges
    ) -> Array:
        pos = Pair(*[ops.dense_features(side, 3, "pos") for side in pos])
        normal = at_both_ends(edges, "normal", normal, 3)
        source, target = Pair.of(x)
        if source is not None:
            source = edges.as_sources(ops.dense_features(single(self, source)))
        edges = edges.with_self_loops()[0] if self.add_self_loops else edges
        out = edges.propagate(x=(source, target), pos=pos, normal=normal)
        return out if m.global_nn is None else edges.per_target(m.global_nn, out)


def _angle(a: Array, b: Array) -> Array:
    """From its sine and its cosine, since the cosine alone loses the digits of a small angle."""
    (ax, ay, az), (bx, by, bz) = ops.split(a, 3), ops.split(b, 3)
    cross = ops.concat([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])
    return ops.atan2(ops.norm(cross), (a * b).sum(1))
