from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.conv.positions import at_both_ends
from xgnn.layers.conv.products import on_each_edge
from xgnn.spec import Array, Edges, Features, Pair, Parts, convolution, single
from xgnn.spec.options import Aggr, Network


class PPFConv(Propagating):
    r"""Convolution on a point cloud, with features of point pairs that no rotation changes.

    Deng, Birdal and Ilic 2018, "PPFNet: Global Context Aware Local Features for Robust 3D Point
    Matching".

    $$
    \begin{aligned}
    d &= p_j - p_i \\
    q_{ij} &= \left[\|d\|, \angle(n_i, d), \angle(n_j, d), \angle(n_i, n_j)\right] \\
    x'_i &= g\left(\max_{j \to i} f([x_j, q_{ij}])\right)
    \end{aligned}
    $$

    where $n_i$ is the normal at point $i$. An angle with a vector of length 0 is 0.

    Call it with `x` of shape `[nodes, features]` or None, the positions `pos` and the normals
    `normal`, both `[nodes, 3]`, and the edges. For a bipartite graph, each array is a pair for the
    sources and the targets. The keyword `batch` gives each target's graph, or -1 for padding. The
    norms inside the networks get `batch` and `batch_size`. It returns a row for each target.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        local_nn: The network $f$, which takes `[edges, features + 4]`. None is the identity.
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
