"""The layers on dense adjacency matrices, and `PANConv`, whose oracle is written with them."""

import functools

import numpy as np
import torch
import torch_geometric.nn

from support import layer_inputs as given
from support.layer_table.rows import Around, Make, Own, Row, Using, mlp
from xgnn import layers, ops

NODES = 6


def _x(sizes):
    real = np.random.default_rng(0).normal(size=(sizes.graphs, NODES, 5))
    return sizes.pad(real.astype(np.float32), 50, -3)


def _adj(sizes):
    """Directed and weighted, with some self-loops. The last row sums to less than 1."""
    rng, shape = np.random.default_rng(1), (sizes.graphs, NODES, NODES)
    real = rng.uniform(0.2, 1.5, shape) * (rng.random(shape) < 0.5)
    real[:, :, 0], real[:, -1, 1:] = 0.4, 0
    return sizes.pad(real.astype(np.float32), 7, 0)


def _mask(sizes):
    """Whole graphs are the padding here. test_dense_layers.py pads the nodes of each."""
    return sizes.pad(np.ones((sizes.graphs, NODES), bool), False, False)


GRAPHS = {"x": _x, "adj": _adj, "mask": _mask}
NO_LOOP = GRAPHS | {"add_loop": lambda sizes: False}


def _with_losses(*results):
    arrays, losses = [[y for y in results if bool(y.ndim) is wanted] for wanted in (True, False)]
    return [*arrays, ops.stack(losses)[None]]


def transition_matrix(weight, edge_index, count):
    """PAN's M from its definition, as a dense matrix."""
    adj = torch.zeros(count, count).index_put(tuple(edge_index.flip(0)), torch.tensor(1.0), True)
    powers = torch.stack([adj.matrix_power(n) for n in range(len(weight))])
    scale = (powers.sum(0) > 0).sum(1) ** -0.5
    return scale[:, None] * (weight.cumprod(0)[:, None, None] * powers).sum(0) * scale


class DefinedPANConv(torch_geometric.nn.PANConv):
    """With PyG's weights, but not its forward pass, which needs torch_sparse."""

    def forward(self, x, edge_index):
        matrix = transition_matrix(self.weight, edge_index, len(x))
        return self.lin(matrix @ x), matrix


class RowMaxConv(torch_geometric.nn.DenseGraphConv):
    """PyG's "max" reads the columns of `adj`, where its other aggregations read the rows."""

    def forward(self, x, adj, mask=None):
        return super().forward(x, adj.mT, mask)


class Corrected(Make):
    """The same call for xgnn, but for PyG a call of this subclass of its layer."""

    def __init__(self, subclass, *args):
        super().__init__(subclass.__base__.__name__, *args)
        self.subclass = subclass

    def build(self, library):
        return super().build(library) if library is layers else self.subclass(*self.args)


MEANS = {"test_a_graph_gets_the_same_output_alone_and_in_a_batch": "its losses are of the batch"}
DENSE = [
    Row("DenseGCNConv", 5, 3, True, inputs=GRAPHS),
    Row("DenseGCNConv", -1, 3, bias=False, inputs=NO_LOOP),
    Row("DenseSAGEConv", 5, 3, True, inputs=GRAPHS),
    Row("DenseGraphConv", 5, 3, "mean", inputs=GRAPHS),
    Row(
        "DenseGraphConv",
        5,
        3,
        "max",
        False,
        inputs=GRAPHS,
        oracle=Corrected(RowMaxConv, 5, 3, "max", False),
    ),
    Row("DenseGINConv", mlp(5, 4, 3), 0.3, True, inputs=GRAPHS),
    Row("DenseGINConv", Make("Linear", 5, 3), inputs=NO_LOOP),
    Row("DenseGATConv", 5, 3, 2, inputs=GRAPHS),
    Row("DenseGATConv", 5, 3, 2, False, 1.5, 0.5, False, inputs=NO_LOOP, random=True),
    Row("DMoNPooling", [5, 4], 3, 0.5, inputs=GRAPHS, random=True, view=_with_losses, exempt=MEANS),
    Row(
        "PANConv",
        *(5, 3, 2),
        inputs=given.conv(5) | {"capacity": lambda sizes: 250},
        oracle=Corrected(DefinedPANConv, 5, 3, 2),
        view=lambda out, *matrix: [out],
        exempt={
            "test_outputs_gradients_and_statistics_are_the_whole_graphs": "M spans the devices",
            "test_in_shard_map": "M spans the devices",
            "test_a_layer_agrees": "without a batch, M has the loops of padded nodes too",
            "test_autocast_gives_pygs_dtypes": "PyG's needs torch_sparse",
            "test_a_layer_does_not_wait_again_for_a_graph": "each call makes a new graph",
        },
    ),
]


def _densely(x, edge_index, batch, size):
    """In torch, which is given no size, the numbers of graphs and nodes both come from values."""
    graph, most = ops.as_graph(edge_index, x)[0], None if size is None else x.shape[0]
    inner = ops.where(ops.gather_src(graph, batch) == ops.gather_dst(graph, batch), edge_index, -1)
    dense, mask = ops.to_dense_batch(x, batch, 0.0, most, size)
    return dense, ops.to_dense_adj(inner, batch, None, dense.shape[1], dense.shape[0]), mask


def _summed(conv, *inputs):
    return ops.sin(conv(*_densely(*inputs))).sum(1)


def _by_graph(x, adj, *losses):
    return (x.mean(1) + ops.sin(adj).mean(1)) * (1 + sum(losses))


def _diff_pool(*inputs):
    x, adj, mask = _densely(*inputs)
    out, pooled, link, entropy = layers.dense_diff_pool(x, adj, x, mask)
    return _by_graph(out, pooled, link, entropy) / 9


def _mincut_pool(*inputs):
    x, adj, mask = _densely(*inputs)
    return _by_graph(*layers.dense_mincut_pool(x, adj, x, mask))


def _dmon(pool, *inputs):
    return _by_graph(*pool(*_densely(*inputs))[1:])


def _pan(conv, x, edge_index, batch, size):
    out, matrix, _ = conv(x, edge_index, capacity=x.shape[0] * x.shape[0])
    graph, values = ops.as_graph(matrix, out)
    return ops.spmm(graph, out, values)


_traced = functools.partial(Own, inputs=given.conv(5) | given.BATCH)
_CONVS = layers.DenseGCNConv(3, 4), layers.DenseSAGEConv(3, 4), layers.DenseGraphConv(3, 4, "max")
_CONVS += layers.DenseGINConv(layers.MLP([3, 4, 4])), layers.DenseGATConv(3, 4, 2)
TRACED = [
    *(_traced(type(conv).__name__, Using(_summed, conv)) for conv in _CONVS),
    _traced("dense_diff_pool", Around(_diff_pool)),
    _traced("dense_mincut_pool", Around(_mincut_pool)),
    _traced("DMoNPooling", Using(_dmon, layers.DMoNPooling(3, 3))),
    _traced("PANConv", Using(_pan, layers.PANConv(3, 3, 2))),
]
