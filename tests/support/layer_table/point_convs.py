"""The convolutions on points and meshes."""

import numpy as np

from support import layer_inputs as given
from support.layer_table.rows import ATTR, MASK, NO_X, POINTS, Around, Own, Row, conv, mlp
from support.layer_table.without_twins import by_graph, singular
from xgnn import layers, ops

POS, NORMAL = {"pos": given.nodes(3, 1)}, {"normal": given.nodes(3, 2)}
POS_PAIR = {"pos": given.nodes((3, 3))}


def _normal_pair(sizes):
    return given.nodes(3, 2)(sizes), given.nodes(3, 3, given.TARGETS)(sizes)


def _mesh(sizes):
    """Four sources in a row for each target, but none for the last ones."""
    count = sizes.count()
    target = np.arange(min(sizes.edges // 4, count - 1)).repeat(4)
    index = np.stack([(target + np.resize([2, 1, 7, 4], len(target))) % count, target])
    return np.concatenate([index, [[-1, 2, -1], [1, -1, -1]]], 1) if sizes.padded else index


def _two_graphs(sizes):
    """Each has four points or more."""
    return sizes.pad(np.minimum(np.arange(sizes.count()) // 4, 1), -1, -1)


def _near(sizes):
    """So near each other that no weight of `GravNetConv` vanishes."""
    return given.nodes(5)(sizes) / 4


def _normed(*widths):
    return mlp(*widths, norm="batch_norm")


CONVS = [
    conv("PointTransformerConv", 5, 3, _normed(3, 4, 3), mlp(3, 4, 3), on=POS | MASK),
    conv("PointTransformerConv", (-1, -1), 3, add_self_loops=False, x=(5, 4), on=POS_PAIR),
    conv("FeaStConv", 5, 3, 2),
    conv("FeaStConv", -1, 3, 2, False, False, aggr="max", x=(5, 5)),
    conv("PPFConv", _normed(9, 6, 4), mlp(4, 3), x=5, on=POS | NORMAL | MASK),
    conv("PPFConv", add_self_loops=False, x=(5, 4), on=NO_X | POS_PAIR | {"normal": _normal_pair}),
    conv("PointGNNConv", _normed(5, 4, 3), mlp(8, 4), _normed(4, 4, 5), x=5, on=POS | MASK),
    conv("PDNConv", 5, 3, 2, 4, on=ATTR),
    conv("PDNConv", 3, 5, 2, 4, False, True, False),
    conv("PDNConv", 3, 5, 2, 4, normalize=False, aggr="max", on=ATTR),
    conv("MeshCNNConv", 5, 3, on={"edge_index": _mesh}),
]
# These find their own edges.
COARSENING = [
    Row("GravNetConv", 5, 3, 2, 4, 3, inputs=POINTS | {"x": _near}),
    Row("XConv", 5, 8, 3, 2, inputs=POINTS | POS),
    Row("XConv", 0, 2, 3, 2, 3, 2, False, inputs=NO_X | POS | {"batch": _two_graphs}),
]
SINGULAR = [
    Own("PPFConv", layers.PPFConv(singular(9, 4, 3)), given.conv(5) | POS | NORMAL | MASK),
    Own(
        "MeshCNNConv",
        layers.MeshCNNConv(5, 3, [singular(5, 4, 3)] * 5),
        given.conv(5) | {"edge_index": _mesh} | MASK,
    ),
]
BY_GRAPH = [
    conv("PointGNNConv", by_graph(5, 4, 3), by_graph(8, 4, 4), by_graph(4, 4, 5), x=5, on=POS),
]


def _scaled_by(index):
    def function(x, edge_index, batch, size):
        return layers.global_add_pool(x * (index(x, edge_index, batch) % 3)[:, None], batch, size)

    return function


def _walk_ends(x, edge_index, batch):
    start = ops.where(batch < 0, -1, ops.arange(x.shape[0], like=batch))
    return layers.random_walk(edge_index[0], edge_index[1], start, 2, 0.5, seed=0)[:, -1]


_FUNCTIONS = {
    "knn_interpolate": lambda x, _, b, n: layers.global_add_pool(
        layers.knn_interpolate(ops.sin(x), x, -x, b, b, 2), b, n
    ),
    "nearest": _scaled_by(lambda x, _, b: layers.nearest(x, -x, b, b)),
    "grid_cluster": _scaled_by(lambda x, *_: layers.grid_cluster(x, 1.0, -3.0, 3.0)),
    "graclus_cluster": _scaled_by(
        lambda x, e, _: layers.graclus_cluster(e[0], e[1], None, x.shape[0])
    ),
    "random_walk": _scaled_by(_walk_ends),
}
TRACED = [Own(name, Around(f), given.conv(5) | given.BATCH) for name, f in _FUNCTIONS.items()]
