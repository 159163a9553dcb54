"""The pools, and the layers that find or reshape their own edges."""

import functools
import operator
from typing import NamedTuple

import numpy as np

from support import layer_inputs as given
from support.layer_table.rows import (
    MASK,
    POINTS,
    POOLED,
    WEIGHTED,
    Around,
    Make,
    Own,
    Pool,
    Row,
    Using,
    conv,
    mlp,
)
from xgnn import layers, ops
from xgnn.data import Data


def _sent(x, edge_index, values):
    """For each node, a sum that depends on its edges' sources and values, in any order."""
    return ops.scatter(values * (1 + edge_index[0, :, None] % 3), edge_index[1], 0, x.shape[0])


def _by_node(x, sent, *columns):
    return [ops.concat([x, sent, *(ops.astype(c, x.dtype)[:, None] for c in columns)])]


def _selected(x, edge_index, edge_attr, batch, perm, score):
    return _by_node(x, _sent(x, edge_index, edge_attr), score, perm, batch)


def _clustered(x, edge_index, *rest):
    """The weights, where there are any, come before `batch`; and the sizes needed come last."""
    weight = rest[0] if rest[0].dtype == x.dtype else None
    batch, perm = rest[:2] if weight is None else rest[1:3]
    weight = ops.ones_like(edge_index[0], x.dtype) if weight is None else weight
    return _by_node(x, _sent(x, edge_index, weight[:, None]), perm, batch)


def _contracted(x, edge_index, batch, old_edges, cluster, *rest):
    sent = _sent(x, edge_index, ops.ones_like(edge_index[0, :, None], x.dtype))
    members = ops.scatter(ops.arange(cluster.shape[0], like=x) ** 2, cluster, 0, x.shape[0])
    return _by_node(x, sent, members, rest[-1], batch)


def _weighted(x, edge_index, weight, *rest):
    return _selected(x, edge_index, weight[:, None], *rest)


class Named(Make):
    """A class or a function of either library, which is not called."""

    def __repr__(self):
        return self.name

    def build(self, library):
        return operator.attrgetter(self.name)(library)


class Matrix(NamedTuple):
    """As much of a `SparseTensor` as either `PANPooling` reads."""

    index: np.ndarray
    values: np.ndarray
    nodes: np.ndarray

    @staticmethod
    def of(sizes):
        nodes = sizes.pad(np.zeros(sizes.count(), bool), False, False)
        return Matrix(given.edge_index()(sizes), given.edges()(sizes), nodes)

    def coo(self):
        return self.index[1], self.index[0], self.values

    def sparse_sizes(self):
        return self.nodes.shape * 2

    def followed_by(self, other):
        shifted = other._replace(index=other.index + len(self.nodes))
        return Matrix(*map(np.hstack, zip(self, shifted, strict=True)))


def pool(name, *args, on, view=_selected, **options):
    return Pool(name, *args, inputs=given.conv(5) | on, view=view, **options)


GRAPHS = {"batch": given.batch, "batch_size": lambda sizes: sizes.graphs}
ROOM = GRAPHS | {"capacity": lambda sizes: (14, 250)}
MATRIX = {"x": given.nodes(5), "M": Matrix.of} | GRAPHS
NO_BFLOAT16 = {"test_autocast_gives_pygs_dtypes": "PyG's sparse product has no bfloat16"}
NO_ARRAY = {"test_a_layer_agrees": "a converted model is called with arrays, and M is none"}
TANH = "EdgePooling.compute_edge_score_tanh"
PSEUDO = {"edge_attr": lambda sizes: (given.edges(2)(sizes) - 0.2) / 1.3}
COARSENING = [
    pool("TopKPooling", 5, on=POOLED),
    pool("TopKPooling", 5, 3, multiplier=2.0, nonlinearity="sigmoid", on=POOLED),
    pool("TopKPooling", 2, None, 0.3, on=POOLED | {"attn": given.nodes(2, seed=1)}),
    pool("SAGPooling", 5, 0.6, on=POOLED),
    pool("SAGPooling", 5, min_score=0.2, on=POOLED),
    pool("ASAPooling", 5, on=ROOM, view=_clustered, exempt=NO_BFLOAT16),
    pool(
        "ASAPooling",
        *(5, 2, Named("GraphConv"), 0.5, 0.1, True),
        on=WEIGHTED | ROOM,
        view=_clustered,
        exempt=NO_BFLOAT16,
        random=True,
    ),
    pool("EdgePooling", 5, on=MASK, view=_contracted),
    pool("EdgePooling", 5, Named(TANH), 0.5, 1.5, on=MASK, view=_contracted, random=True),
    Pool(
        "PANPooling", 5, 0.6, None, 2.0, "sigmoid", inputs=MATRIX, view=_weighted, exempt=NO_ARRAY
    ),
    Pool("PANPooling", 5, min_score=0.2, inputs=MATRIX, view=_weighted, exempt=NO_ARRAY),
    conv(
        "GraphUNet",
        5,
        4,
        3,
        2,
        [0.8, 0.5],
        False,
        "tanh",
        capacity=[60, 30],
        on=WEIGHTED | given.BATCH,
        oracle=Make("GraphUNet", 5, 4, 3, 2, [0.8, 0.5], False, "tanh"),
    ),
    Row("DynamicEdgeConv", mlp(10, 3), 3, inputs=POINTS),
    Row("DynamicEdgeConv", mlp(10, 6, 3, norm="batch_norm"), 2, "mean", inputs=POINTS),
    conv("SplineConv", 5, 3, 2, 3, on=PSEUDO),
    conv("SplineConv", (5, 4), 3, 2, [4, 5], [False, True], 3, "max", bias=False, on=PSEUDO),
    conv("SplineConv", -1, 3, 2, 4, degree=2, aggr="add", root_weight=False, x=5, on=PSEUDO),
]
BY_GRAPH = [
    pool(
        "SAGPooling", 5, 0.6, layers.ChebConv, gnn_kwargs={"K": 3, "normalization": None}, on=POOLED
    )
]


def _read_out(x, edge_index, weight, batch, size):
    sent = ops.spmm(ops.as_graph(edge_index, x)[0], ops.sin(x), weight)
    return layers.global_add_pool(x + sent, batch, size)


def _asap(pool, x, edge_index, batch, size):
    weight, count = ops.ones_like(edge_index[0], x.dtype), x.shape[0]
    out = pool(x, edge_index, weight, batch, batch_size=size, capacity=(count, count * count))
    return _read_out(*out[:4], size)


def _there_and_back(pool, x, edge_index, batch, size):
    x, edge_index, _, info = pool(x, edge_index, batch)
    return pool.unpool(x + ops.spmm(ops.as_graph(edge_index, x)[0], ops.sin(x)), info)[0]


def _pan(pool, x, edge_index, batch, size):
    weight = ops.gather_src(ops.as_graph(edge_index, x)[0], x[:, 0])
    return _read_out(*pool(x, Matrix(edge_index, weight, batch), batch, batch_size=size)[:4], size)


def _over_neighbors(pool):
    return Around(lambda x, edge_index, *_: pool(Data(x=x, edge_index=edge_index)).x)


_traced = functools.partial(Own, inputs=given.conv(5) | given.BATCH)
TRACED = [
    _traced("ASAPooling", Using(_asap, layers.ASAPooling(3))),
    _traced("EdgePooling", Using(_there_and_back, layers.EdgePooling(3))),
    _traced("PANPooling", Using(_pan, layers.PANPooling(3))),
    _traced("max_pool_neighbor_x", _over_neighbors(layers.max_pool_neighbor_x)),
    _traced("avg_pool_neighbor_x", _over_neighbors(layers.avg_pool_neighbor_x)),
]
