"""Built-in layers on unusual and on bad inputs."""

import jax
import numpy as np
import pytest
import torch
import torch_geometric.data
import torch_geometric.nn
from flax import nnx
from numpy.testing import assert_allclose
from support import layer_inputs
from support.hosts import HOSTS
from support.layer_inputs import Sizes
from support.layer_table import ROWS

import xgnn
from xgnn import checkpoint, layers, ops
from xgnn.data import Data

every_host = pytest.mark.parametrize("host", HOSTS, ids=repr)
TORCH, NNX, LINEN, *_ = HOSTS
X, EDGES = INPUTS = ROWS[0].inputs()
TENSORS = torch.tensor(X), torch.tensor(EDGES)
ATTR, TYPES = (make(Sizes(30, False)) for make in (layer_inputs.edges(2), layer_inputs.edge_types))


@pytest.mark.parametrize("aggr", ["mean", "var", "softmax", ["mean", "max"]], ids=str)
def test_stored_values_count_where_they_do_in_pyg(aggr):
    adjacency = (torch.tensor(X @ X.T).relu() * (1 - torch.eye(9))).to_sparse_csr()
    oracle = torch_geometric.nn.SAGEConv(5, 3, aggr)
    conv = checkpoint.transfer(oracle, xgnn.torch.SAGEConv(5, 3, aggr))
    torch.testing.assert_close(conv(X, adjacency), oracle(TENSORS[0], adjacency))


def test_batch_norm_of_a_single_node():
    with pytest.raises(ValueError, match="more than one row"):
        xgnn.torch.BatchNorm(5)(X[:1])
    ours, theirs = (
        nn.BatchNorm(5, allow_single_element=True) for nn in (xgnn.torch, torch_geometric.nn)
    )
    torch.testing.assert_close(ours(X[:1]), theirs(TENSORS[0][:1]))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("name", ["LayerNorm", "GraphNorm", "InstanceNorm", "BatchNorm"])
def test_norms_without_a_batch(name):
    ours, theirs = (getattr(nn, name)(5, eps=0.1) for nn in (xgnn.torch, torch_geometric.nn))
    # Without a batch, PyG's LayerNorm adds eps to the standard deviation.
    one_graph = [torch.zeros(9, dtype=torch.long)] * (name == "LayerNorm")
    torch.testing.assert_close(ours(X), theirs(TENSORS[0], *one_graph))


def test_a_new_sag_pool_keeps_the_nodes_that_score_highest():
    for seed in range(6):
        pool = TORCH.build(layers.SAGPooling(5, 4), seed=seed)
        assert pool(*TENSORS)[4].tolist() == pool.gnn(*TENSORS)[:, 0].topk(4).indices.tolist()


def test_scores_that_tanh_rounds_to_one_keep_their_order():
    pool = xgnn.torch.TopKPooling(1, 2)
    pool.load_state_dict({"select.weight": torch.ones(1, 1)})
    assert pool(torch.arange(20.0, 29)[:, None], EDGES)[4].tolist() == [8, 7]


def test_a_ratio_of_one_is_a_share_if_it_is_a_float():
    scores = torch.tensor([1.0, 3, 2])
    assert [layers.topk(scores, ratio, None).tolist() for ratio in (1, 1.0)] == [[1], [1, 2, 0]]
    with pytest.raises(ValueError, match=r"ratio is 1\.5"):
        layers.topk(scores, 1.5, None)


def test_a_bad_degree_is_nan_where_nothing_can_raise():
    index, weight = np.array([[0, 1, 2, 3], [1, 0, 3, 2]]), np.float32([-1, -1, -0.5, -0.5])
    found = jax.jit(lambda index, weight: ops.gcn_norm(index, weight, 4)[1])(index, weight)
    assert_allclose(found, [np.nan] * 2 + [-1] * 2 + [np.nan] * 2 + [2] * 2, 1e-6)


def test_a_random_walk_may_have_negative_degrees():
    ours, theirs = (nn.ChebConv(5, 3, 3, "rw") for nn in (xgnn.torch, torch_geometric.nn))
    inputs = *TENSORS, -torch.tensor(ATTR[:, 0])
    torch.testing.assert_close(checkpoint.transfer(theirs, ours)(*inputs), theirs(*inputs))


def test_integer_features_do_not_round_the_weights():
    conv, x = NNX.build(layers.ChebConv(5, 3, 2)), (X * 3).astype(np.int32)
    run = nnx.jit(lambda conv, x: conv(x, EDGES, ATTR[:, 0]))
    assert_allclose(run(conv, x), run(conv, x.astype(np.float32)), 1e-5, 1e-5)


@every_host
def test_the_degree_histogram_is_pygs_and_leaves_out_padding(host):
    graphs = [
        torch_geometric.data.Data(edge_index=TENSORS[1][:, :count], num_nodes=9)
        for count in (4, 30, 0)
    ]
    expected = torch_geometric.nn.PNAConv.get_degree_histogram(graphs).tolist()
    assert host.layer("PNAConv").get_degree_histogram(graphs).tolist() == expected

    padded = Data(edge_index=np.array([[0, 1, -1], [1, 1, -1]]), batch=np.array([0, 0, -1]))
    assert host.layer("PNAConv").get_degree_histogram([padded]).tolist() == [1, 0, 1]


def test_a_graph_is_an_index_and_so_are_offsets():
    x, index = torch.tensor(ATTR), torch.tensor(np.sort(EDGES[1]))
    ptr, aggr = torch.searchsorted(index, torch.arange(10)), xgnn.torch.SoftmaxAggregation(2.0)
    graph = xgnn.Graph.from_edge_index(torch.stack([index, index]), 9)
    for out in (aggr(x, ptr=ptr), aggr(x, graph), aggr(x.T, index, dim_size=9, dim=1).T):
        torch.testing.assert_close(out, aggr(x, index, dim_size=9))
    torch.testing.assert_close(aggr(x), aggr(x, index * 0))


@pytest.mark.parametrize("blocks", [None, 2])
def test_relations_that_span_many_tiles(blocks):
    rng = np.random.default_rng(0)
    x, index = torch.randn(300, 6), torch.tensor(rng.integers(300, size=(2, 3000)))
    types = torch.tensor(rng.choice(7, 3000, p=[0.6, 0, 0.01, 0.2, 0.19, 0, 0]))
    oracle = torch_geometric.nn.RGCNConv(6, 4, 7, num_blocks=blocks)
    conv = checkpoint.transfer(oracle, xgnn.torch.RGCNConv(6, 4, 7, num_blocks=blocks))
    torch.testing.assert_close(conv(x, index, types), oracle(x, index, types))


@every_host
@pytest.mark.parametrize(
    ("spec", "inputs", "error", "message"),
    [
        (layers.RGCNConv(5, 3, 3), (*INPUTS, TYPES), IndexError, r"edge_type: index 3 .*\[0, 3\)"),
        (layers.RGCNConv(5, 3, 4), INPUTS, ValueError, "edge_type is missing"),
        (layers.RGCNConv(5, 3, 4), (*INPUTS, TYPES * 1.0), TypeError, "edge_type has dtype float"),
        (layers.RGCNConv(4, 3, 4, 2), (*INPUTS, TYPES), ValueError, "takes 4 input channels"),
        (layers.RGCNConv(8, 3, 4), (np.arange(9), EDGES, TYPES), IndexError, "x: index 8"),
        (layers.RGCNConv(5, 3, 4), (None, EDGES, TYPES), IndexError, r"outside \[0, 5\)"),
        (layers.Embedding(8, 3), (np.arange(9),), IndexError, "input: index 8"),
        (layers.GINEConv(abs), (*INPUTS, ATTR), ValueError, "takes 5 edge features"),
        (layers.NNConv(5, 3, abs), (*INPUTS, ATTR), ValueError, r"expected 5 \* 3"),
        (layers.CGConv(5), (*INPUTS, ATTR), ValueError, "this CGConv takes none"),
        (layers.GMMConv(5, 3, 2, 2), INPUTS, ValueError, "edge_attr is missing"),
        (layers.GatedGraphConv(4, 1), INPUTS, ValueError, "at most 4"),
        (layers.GraphSAGE(5, 3, 1), (*INPUTS, ATTR[:, 0]), ValueError, "edge_weight was given"),
        (layers.GraphNorm(5), (X, np.zeros(3, int)), ValueError, "batch has 3 entries"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_cause(host, spec, inputs, error, message):
    with pytest.raises(error, match=message):
        host.call(spec, host.build(spec, *inputs), *inputs)
