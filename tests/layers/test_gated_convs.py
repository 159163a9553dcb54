"""What the table cannot show of the convolutions in `layer_table/gated_convs.py`."""

import itertools

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from flax import nnx
from support import layer_inputs as given
from support.twins import EDGES, X, assert_near
from torch.nn import functional
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import set_masks

import xgnn
import xgnn.torch as gnn
from xgnn import Graph, checkpoint, layers, ops

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TYPES = torch.tensor(given.edge_types(given.Sizes(30, False)))
NEGATIVES = torch.tensor([[0, 3, 8, 5], [7, 7, 1, 2]])
PRODUCT = "multiplicative-self-attention"


def pair(name, *args, **options):
    """xgnn's layer and PyG's, with the same weights."""
    ours, theirs = (getattr(library, name)(*args, **options) for library in (gnn, pyg))
    for weight in ours.parameters():
        weight.data += 0.3 * torch.rand_like(weight)
    theirs.load_state_dict(ours.state_dict())
    return ours, theirs


def with_gradients(layer, out):
    weights = [weight for _, weight in sorted(layer.named_parameters())]
    return out, torch.autograd.grad(out.sin().sum(), weights, materialize_grads=True)


@pytest.mark.parametrize("mod", [None, "additive", "scaled", "f-additive", "f-scaled"])
def test_rgat_in_every_mode_with_many_relations(mod):
    """So many that each edge gets a row of its own, in tiles."""
    modes = {"num_bases": 2}, {"attention_mode": PRODUCT, "dim": 2, "num_blocks": 2}
    inputs = X[:, :4].double(), EDGES, TYPES * 5, torch.rand(30, 2).double(), None, True
    for mode, kind in itertools.product(modes, ["across-relation", "within-relation"]):
        options = {"mod": mod, "attention_mechanism": kind, "heads": 2, "edge_dim": 2}
        found = []
        for layer in pair("RGATConv", 4, 3, 20, **mode, **options):
            out, weights = layer.double()(*inputs)
            found.append([with_gradients(layer, out), weights])
        assert_close(*found)


@pytest.mark.parametrize("aggr", ["add", "max"])
def test_rgat_takes_ids_and_a_matrix_of_types(aggr):
    conv, ids = gnn.RGATConv(7, 3, 4, heads=2, aggr=aggr), torch.arange(9) % 7
    expected = conv(torch.eye(7)[ids], EDGES, TYPES)
    assert_near(conv(ids, EDGES, TYPES), expected)
    index, places = np.unique(EDGES, axis=1, return_index=True)
    index, types = torch.tensor(index), TYPES[places]
    assert_near(conv(ids, ops.to_adj_t(index, types, 9)), conv(ids, index, types))


@pytest.mark.parametrize(
    "make",
    [
        lambda: gnn.RGATConv(5, 3, 4, mod="f-scaled"),
        lambda: gnn.RGATConv(5, 3, 20, mod="additive", aggr="max"),
        lambda: gnn.FiLMConv(5, 3, 4),
    ],
)
def test_a_type_of_minus_one_is_padding(make):
    conv, is_real = make(), TYPES != 1
    expected = conv(X, EDGES[:, is_real], TYPES[is_real])
    assert_near(conv(X, EDGES, TYPES.where(is_real, -1)), expected)
    with pytest.raises(IndexError, match="edge_type"):
        conv(X, EDGES, TYPES + 30)


def test_rgat_starts_with_a_scale_that_is_the_degree():
    scaled = gnn.RGATConv(5, 3, 4, mod="scaled")
    by_degree = checkpoint.transfer(scaled, gnn.RGATConv(5, 3, 4, mod="f-scaled"))
    assert_near(scaled(X, EDGES, TYPES), by_degree(X, EDGES, TYPES))


def test_rgats_tiles_under_jit():
    conv = gnn.RGATConv(5, 3, 20, attention_mechanism="within-relation")
    twin = checkpoint.transfer(conv, xgnn.flax.module(conv.spec, rngs=nnx.Rngs(0)))
    index, types = np.pad(EDGES, [(0, 0), (0, 2)], constant_values=-1), np.pad(TYPES * 5, (0, 2))
    found = nnx.jit(lambda conv, *inputs: conv(*inputs))(twin, X.numpy(), index, types)
    assert_near(torch.tensor(np.asarray(found)), conv(X, EDGES, TYPES * 5))


def test_film_takes_a_mask_and_a_batch_of_signals():
    conv, is_kept = gnn.FiLMConv(5, 3, 4, aggr="sum"), torch.arange(30) % 3 > 0
    expected = torch.stack([conv(x, EDGES[:, is_kept], TYPES[is_kept]) for x in (X, -X)])
    set_masks(conv, is_kept.float(), EDGES, apply_sigmoid=False)
    assert_near(conv(torch.stack([X, -X]), EDGES, TYPES), expected)


def test_film_copies_a_native_network():
    conv = gnn.FiLMConv(5, 3, 2, torch.nn.Linear(5, 6))
    weights = [film.weight for film in (*conv.films, conv.film_skip)]
    assert not any(torch.equal(*two) for two in itertools.combinations(weights, 2))


def test_general_conv_takes_undirected_messages_between_two_widths():
    conv, target = gnn.GeneralConv((5, 2), 3, directed_msg=False), torch.randn(9, 2)
    messages = conv.lin_msg(X[EDGES[0]]) + conv.lin_msg_i(target[EDGES[1]])
    expected = conv.lin_self(target).index_add(0, EDGES[1], messages)
    assert_near(conv((X, target), EDGES), expected)


@pytest.mark.parametrize("is_hooked", [False, True])
def test_hyperedge_weights_follow_the_formula(is_hooked):
    conv, weight = gnn.HypergraphConv(5, 3), torch.rand(8) + 0.1
    if is_hooked:
        conv.register_message_forward_hook(lambda *_: None)
    incidence = torch.zeros(9, 8).index_put(tuple(EDGES), torch.ones(30), accumulate=True)
    back = functional.normalize(incidence * weight, 1, 1)
    expected = back @ functional.normalize(incidence.T, 1, 1) @ conv.lin(X)
    assert_near(conv(X, EDGES, weight), expected)
    assert_near(conv(X, Graph.from_edge_index(EDGES, (9, 8)), 3 * weight), expected)


def test_hypergraph_conv_counts_its_hyperedges_but_not_under_jit():
    ours, theirs = pair("HypergraphConv", 5, 3)
    index = EDGES * torch.tensor([[1], [3]])
    assert_near(ours(X, index), theirs(X, index))
    with pytest.raises(ValueError, match="num_edges is required"):
        jax.jit(xgnn.flax.HypergraphConv(5, 3, rngs=nnx.Rngs(0)))(X.numpy(), index.numpy())


def test_eg_conv_gives_the_last_nodes_their_loops_too():
    """PyG counts the nodes by the largest index, so an isolated last node gets only the bias."""
    ours, theirs = pair("EGConv", 5, 4, ["sum", "max"], 2)
    x = torch.cat([X, X[:1]])
    assert_near(ours(x, EDGES), theirs(x, torch.cat([EDGES, torch.tensor([[9], [9]])], 1)))


@pytest.mark.parametrize(
    ("name", "args", "x"),
    [("EGConv", (5, 4, ["symnorm", "max"], 2), X), ("DNAConv", (4, 2), torch.randn(9, 2, 4))],
)
def test_a_matrix_and_options_that_are_set_later(name, args, x):
    (ours, theirs), index = pair(name, *args), EDGES[:, EDGES[0] != EDGES[1]].unique(dim=1)
    assert_near(ours(x, ops.to_adj_t(index, num_nodes=9)), theirs(x, index))
    for layer in (ours, theirs):
        layer.cached, layer.add_self_loops = True, False
    assert_near(ours(x, EDGES), theirs(x, EDGES))


@pytest.mark.parametrize("kind", ["MX", "SD"])
def test_the_attention_loss_is_pygs(kind):
    (ours, theirs), found = pair("SuperGATConv", 5, 3, 2, attention_type=kind), []
    for layer in (ours, theirs):
        layer(X, EDGES, NEGATIVES)
        found.append(with_gradients(layer, layer.get_attention_loss()))
    assert_near(*found)
    z = torch.randn(2, 30, 2, 3)
    assert_near(*[layer.get_attention(EDGES[1], *z, 9) for layer in (ours, theirs)])
    assert ours.eval().get_attention_loss() == 0
    ours(X, EDGES)
    with pytest.raises(ValueError, match="use attention_loss"):
        ours.train().get_attention_loss()


def test_the_attention_loss_in_jax_leaves_padding_out():
    conv, sizes = gnn.SuperGATConv(5, 3, 2), given.Sizes(30, True)
    expected = conv.attention_loss(X, EDGES, NEGATIVES).item()
    x, index, batch = given.nodes(5)(sizes), given.edge_index()(sizes), given.batch(sizes)
    inputs = x, index, np.pad(NEGATIVES, [(0, 0), (0, 1)], constant_values=-1), batch
    key = jax.random.key(0)

    @nnx.jit
    def in_nnx(conv, *inputs):
        conv(*inputs)
        return conv.get_attention_loss()

    twin = checkpoint.transfer(conv, xgnn.flax.module(conv.spec, rngs=nnx.Rngs(0)))
    assert in_nnx(twin, *inputs) == pytest.approx(expected, 1e-5)
    twin = checkpoint.transfer(conv, xgnn.equinox.module(conv.spec, key=key))
    assert twin.attention_loss(*inputs, key=key) == pytest.approx(expected, 1e-5)
    twin = xgnn.linen.module(conv.spec)
    variables = checkpoint.transfer(conv, jax.eval_shape(twin.init, key, x, index))

    @jax.jit
    def in_linen(key, x, index, batch):
        rngs = {"dropout": key}
        return twin.apply(variables, x, index, batch=batch, rngs=rngs, method="attention_loss")

    drawn = [in_linen(jax.random.key(seed), x, index, batch) for seed in range(200)]
    same = [conv.attention_loss(X, EDGES, batch=batch[:9]).item() for _ in range(50)]
    assert np.ptp(drawn) > 0 and abs(np.mean(drawn) - np.mean(same)) < np.std(drawn)


def test_a_subclass_may_replace_the_attention_and_the_sampling():
    def made(base):
        class Mine(base):
            def get_attention(self, edge_index_i, x_i, x_j, num_nodes, return_logits=False):
                return super().get_attention(edge_index_i, -x_i, x_j, num_nodes, return_logits)

            def negative_sampling(self, edge_index, num_nodes, batch=None):
                return (edge_index + torch.tensor([[0], [2]])) % num_nodes

        return Mine(5, 3, 2)

    ours = made(gnn.SuperGATConv)
    theirs = checkpoint.transfer(ours, made(pyg.SuperGATConv))
    assert_near(*[(layer(X, EDGES), layer.get_attention_loss()) for layer in (ours, theirs)])


def test_drawn_pairs_are_new_and_spread_over_their_graphs():
    torch.manual_seed(0)
    conv = gnn.SuperGATConv(5, 3, neg_sample_ratio=3.0, edge_sample_ratio=0.5)
    batch = torch.tensor([0, 2, -1, 2]).repeat(50)
    graphs = [(batch == number).nonzero()[:, 0] for number in (0, 2)]
    index = torch.cat([nodes[torch.randint(len(nodes), (2, 200))] for nodes in graphs], 1)
    drawn = conv.negative_sampling(index, 200, batch)
    pairs, edges = ({frozenset(ends) for ends in x.T.tolist()} for x in (drawn, index))
    assert len(pairs) == drawn.shape[1] and not pairs & edges and (drawn[0] != drawn[1]).all()
    assert torch.equal(*batch[drawn]) and (batch[drawn] >= 0).all()
    assert len(drawn.unique()) >= 146  # of 150; uniform draws miss a quarter of a node on average
    assert (batch[drawn[0]].bincount() - torch.tensor([300, 0, 300])).abs().max() < 45
    assert abs(conv.positive_sampling(index).shape[1] - 200) < 40
    assert conv.negative_sampling(torch.tensor([[0], [1]]), 2).shape == (2, 0)
    assert conv.attention_loss(X[:0], EDGES[:, :0]) == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gnn.FiLMConv(5, 3, 2)(X, EDGES), "edge_type is missing"),
        (lambda: gnn.FiLMConv(5, 3, nn=layers.Linear(5, 2))(X, EDGES), "nn gives 2 features"),
        (lambda: gnn.GeneralConv(5, 3)(X, EDGES, torch.ones(30, 2)), "no in_edge_channels"),
        (
            lambda: gnn.GeneralConv((5, 4), 3, attention=True, attention_type="dot_product"),
            "they need one width",
        ),
        (lambda: gnn.HypergraphConv(5, 3, heads=2), "needs use_attention=True"),
        (lambda: gnn.HypergraphConv(5, 3, True)(X, EDGES), "hyperedge_attr is missing"),
        (lambda: gnn.HypergraphConv(5, 3)(X, EDGES, None, X), "hyperedge_attr was given"),
        (lambda: gnn.HypergraphConv(5, 3)(X, EDGES, X[:, 0], None, 8), r"\[9\]; expected \[8\]"),
        (lambda: gnn.HypergraphConv(5, 3)(X, torch.eye(9).to_sparse()), "no dense array"),
        (lambda: gnn.RGATConv(5, 3, 4, dim=2), "needs attention_mode"),
        (lambda: gnn.RGATConv(5, 3, 4, mod="scale"), "mod is 'scale'"),
        (lambda: gnn.RGATConv(5, 3, 4, num_blocks=2), "must divide in_channels"),
        (lambda: gnn.RGATConv(5, 3, 4)(X, EDGES, TYPES, torch.ones(30)), "has no edge_dim"),
        (lambda: gnn.RGATConv(4, 3, 4)(X, EDGES, TYPES), "takes 4"),
        (lambda: gnn.EGConv(5, 3), "must divide out_channels"),
        (lambda: gnn.EGConv(5, 8, ["median"]), "an aggregator is 'median'"),
        (lambda: gnn.EGConv(5, 8, aggr="max"), "has aggregators in its place"),
        (lambda: gnn.SuperGATConv(5, 3, edge_sample_ratio=0), "edge_sample_ratio is 0"),
        (lambda: gnn.DNAConv(5, 2), "heads is 2; it must divide"),
        (lambda: gnn.DNAConv(5)(X, EDGES), r"expected \[nodes, layers, channels\]"),
    ],
)
def test_misuse(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_what_needs_the_whole_graph_refuses_a_shard():
    shard = xgnn.distributed.Partition(EDGES.numpy(), 9, 1).shard(0)
    for call in (
        lambda: gnn.HypergraphConv(5, 3)(X, shard),
        lambda: gnn.SuperGATConv(5, 3).attention_loss(X, shard),
        lambda: gnn.SuperGATConv(5, 3)(X, shard, NEGATIVES),
    ):
        with pytest.raises(TypeError, match="takes no Shard"):
            call()


@pytest.mark.parametrize("attention", [False, True])
def test_general_conv_calls_message_basic_and_has_pygs_attribute(attention):
    def changed(library):
        class OfDifferences(library.GeneralConv):
            def message_basic(self, x_i, x_j, edge_attr):
                return super().message_basic(x_i, x_j - x_i, edge_attr)

        conv = OfDifferences(5, 3, heads=2, attention=attention)
        assert conv.normalize_l2 is False
        conv.normalize_l2 = True
        return conv

    ours, theirs = changed(gnn), changed(pyg)
    theirs.load_state_dict(ours.state_dict())
    assert_near(ours(X, EDGES), theirs(X, EDGES))
