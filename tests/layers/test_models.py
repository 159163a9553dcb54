"""What the layer table cannot show of the models: their other methods, native parts and errors."""

import copy
import pickle

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from flax import linen, nnx
from numpy.testing import assert_allclose, assert_array_equal
from support import layer_inputs as given
from support.hosts import HOSTS
from support.layer_table import ROWS
from support.matrices import random_pattern
from torch import nn
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.nn.models.lightgcn import BPRLoss

import xgnn
import xgnn.torch as gnn
from xgnn import checkpoint, layers, ops

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TORCH, NNX, LINEN, *_ = HOSTS
SIZES, PADDED = given.Sizes(30, False), given.Sizes(30, True)
X, EDGES = map(torch.tensor, ROWS[0].inputs())
ATTR, BATCH = torch.tensor(given.edges(2)(SIZES)), torch.tensor(given.batch(SIZES))
PADDED_EDGES = torch.tensor(given.edge_index()(PADDED))
CLASSES, KNOWN = torch.arange(9) % 3, torch.arange(9) % 4 > 0
SOFT = X[:, :3].softmax(1)


def twins(name, *args, **options):
    theirs = getattr(pyg, name)(*copy.deepcopy(args), **options)
    return checkpoint.transfer(theirs, getattr(gnn, name)(*args, **options)), theirs


def gradients(model, *outputs):
    return torch.autograd.grad(sum(y.sin().sum() for y in outputs), list(model.parameters()))


def stored_bytes(run):
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: sizes.append(x.nbytes) or x, lambda x: x
    ):
        run()
    return sum(sizes)


def test_edge_cnn_keeps_a_norm_module_out_of_its_networks():
    ours, theirs = twins("EdgeCNN", 5, 4, 2, norm=nn.LayerNorm(4))
    assert_close(ours(X, EDGES), theirs(X, EDGES))


@pytest.mark.parametrize("block", ["res+", "Res", "dense", "plain"])
def test_a_deep_layer_takes_native_parts(block):
    conv = pyg.GENConv(5, 5, edge_dim=2, norm="layer")
    ours, theirs = twins("DeepGCNLayer", conv, nn.LayerNorm(5), nn.ReLU(True), block, ckpt_grad=2)
    theirs.ckpt_grad = False  # with which PyG takes no keywords
    found, expected = (layer(X, EDGES, edge_attr=ATTR) for layer in (ours, theirs))
    assert_close([found, gradients(ours, found)], [expected, gradients(theirs, expected)])
    assert ours.conv is conv


def test_recomputing_in_torch_stores_less_and_changes_nothing():
    """With the same dropout both times, and each batch counted once, unlike in PyG."""
    plain = gnn.DeepGCNLayer(gnn.GINConv(gnn.MLP([5, 40, 5], dropout=0.5)))
    again = copy.deepcopy(plain)
    again.ckpt_grad, results = True, []
    for layer in (plain, again):
        torch.manual_seed(0)
        out = layer(X, EDGES)
        out.sum().backward(retain_graph=True)
        results.append([out, gradients(layer, out), copy.deepcopy(layer.state_dict())])
    assert_close(*results)
    assert stored_bytes(lambda: again(X, EDGES)) < stored_bytes(lambda: plain(X, EDGES)) / 10


@pytest.mark.parametrize("host", HOSTS[1:], ids=repr)
def test_recomputing_in_jax_carries_statistics_and_random_numbers(host):
    conv = layers.GINConv(layers.MLP([-1, 8, 5], dropout=[0.0, 0.5]))
    inputs, results = ROWS[0].inputs(), []
    for ckpt_grad in (False, True):
        spec = layers.DeepGCNLayer(conv, ckpt_grad=ckpt_grad)
        model = host.build(spec, *inputs)
        host.apply(spec, model, *inputs) if host is NNX else None  # gives it its width
        params, rest, bind = host.pure(spec, model, True)

        def total(params, rest, bind=bind):
            call, buffers = bind(params, rest)
            out = call(*inputs)
            return out.sum(), (out != inputs[0], buffers())

        step = jax.jit(jax.grad(total, has_aux=True)).trace(params, rest)
        assert ("remat" in str(step.jaxpr)) == ckpt_grad
        found, (is_kept, buffers) = step.lower().compile()(params, rest)
        assert 0 < is_kept.mean() < 1  # and the backward pass drops the same values:
        assert_allclose(host.named(found)["conv.nn.lins.1.bias"], 2 * is_kept.sum(0))
        results.append(host.named(buffers))
    assert results[1]["conv.nn.norms.0.module.num_batches_tracked"] == 1
    jax.tree.map(lambda a, b: assert_allclose(a, b, 1e-5, 1e-6), *results)


def test_recomputing_takes_modules_that_linen_has_bound():
    class Network(linen.Module):
        ckpt_grad: bool

        @linen.compact
        def __call__(self, x, edge_index):
            conv = xgnn.linen.GINConv(layers.MLP([5, 4, 5]))
            return xgnn.linen.DeepGCNLayer(conv, ckpt_grad=self.ckpt_grad)(x, edge_index)

    variables = jax.jit(Network(True).init)(jax.random.key(0), *ROWS[0].inputs())
    found = [
        jax.jit(lambda v, net=net: net.apply(v, *ROWS[0].inputs(), mutable=["batch_stats"]))(
            variables
        )
        for net in (Network(False), Network(True))
    ]
    jax.tree.map(lambda a, b: assert_allclose(a, b, 1e-5, 1e-6), *found)


class EdgeModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(14, 2, bias=False), nn.BatchNorm1d(2))

    def forward(self, source, target, edge_attr, u, batch):
        return self.net(torch.cat([source, target, edge_attr, u[batch]], 1))


def node_model(x, edge_index, edge_attr, u, batch):
    return ops.concat([x, ops.scatter(edge_attr, edge_index[1], 0, 9), u[batch]])


def global_model(x, edge_index, edge_attr, u, batch):
    return u + layers.global_mean_pool(x, batch, 3)[:, -2:] + edge_attr.sum(0)


def test_a_meta_layer_takes_native_models_and_keeps_padding_out_of_them():
    ours, theirs = twins("MetaLayer", EdgeModel(), node_model, global_model)
    u, attr = X[:3, :2], torch.tensor(given.edges(2)(PADDED))
    x, edge_attr, new_u = ours(X, PADDED_EDGES, attr, u, BATCH)
    expected = theirs(X, EDGES, ATTR, u, BATCH)
    assert_close((x, edge_attr[:30], new_u), expected)
    assert_close(gradients(ours, x, edge_attr), gradients(theirs, *expected[:2]))
    assert_close(ours.state_dict(), theirs.state_dict())
    assert not edge_attr[30:].any() and gnn.MetaLayer()(X, EDGES) == (X, None, None)


def test_attentive_fp_is_explained_as_pygs_and_takes_one_molecule():
    (ours, theirs), mask = twins("AttentiveFP", 5, 4, 2, 2, 2, 2), torch.randn(30)
    assert_close(ours(X, EDGES, ATTR, None), theirs(X, EDGES, ATTR, 0 * BATCH))
    for model in (ours, theirs):
        set_masks(model, mask, EDGES)
    assert_close(ours(X, EDGES, ATTR, BATCH), theirs(X, EDGES, ATTR, BATCH))


@pytest.mark.parametrize(
    ("y", "edges", "options"),
    [
        (CLASSES, EDGES, {"mask": KNOWN}),
        (CLASSES[:, None], EDGES, {"mask": torch.tensor([4, 0, 4, 8])}),
        (SOFT, EDGES, {"edge_weight": ATTR[:, 0], "post_step": torch.tanh, "mask": SOFT > 0.3}),
        (SOFT, random_pattern((9, 9), 25).csr(torch.linspace(0.5, 2, 25)), {}),
    ],
    ids=["classes", "indices", "weights", "matrix"],
)
def test_labels_spread_as_in_pyg(y, edges, options):
    ours, theirs = twins("LabelPropagation", 3, 0.8)
    ours.alpha = theirs.alpha = 0.6
    assert_close(ours(y, edges, **options), theirs(y, edges, **options))


class SparseTensor:
    """As much of torch_sparse's class as xgnn reads."""

    def __init__(self, values):
        self.values = values

    def coo(self):
        return EDGES[1], EDGES[0], self.values

    def sparse_sizes(self):
        return 9, 9


@pytest.mark.parametrize("values", [None, ATTR[:, 0] / 4], ids=["pattern", "values"])
def test_only_a_sparse_tensor_without_values_is_normalised(values):
    ours, theirs = twins("LabelPropagation", 2, 0.8)
    assert_close(ours(SOFT, SparseTensor(values)), theirs(SOFT, EDGES, edge_weight=values))


def test_classes_spread_under_jit_and_one_may_be_missing():
    model, y = xgnn.flax.LabelPropagation(2, 0.8), np.where(KNOWN, CLASSES, -1)
    found = jax.jit(lambda y, edges: model(y, edges, num_classes=3))(y, EDGES.numpy())
    assert_allclose(found, pyg.LabelPropagation(2, 0.8)(CLASSES, EDGES, KNOWN), 1e-5)
    with pytest.raises(Exception, match="num_classes"):
        jax.jit(model)(y, EDGES.numpy())


@pytest.mark.parametrize("autoscale", [True, False])
def test_correct_and_smooth_step_by_step(autoscale):
    ours, theirs = twins("CorrectAndSmooth", 3, 0.9, 2, 0.7, autoscale, 2.0)
    edges = torch.cat([EDGES, torch.tensor([[0], [8]])], 1)  # PyG's gradient needs it
    for y_true in (CLASSES[KNOWN, None], SOFT[KNOWN].flip(1)):
        inputs = (soft := SOFT.clone().requires_grad_()), y_true, KNOWN, edges
        found, expected = (model.correct(*inputs) for model in (ours, theirs))
        assert_close(found, expected)
        assert_close(*(torch.autograd.grad(y.sin().sum(), soft) for y in (found, expected)))
        assert_close(ours.smooth(*inputs), theirs.smooth(*inputs))
    twin = xgnn.flax.module(ours.spec)
    found = jax.jit(twin.correct)(*[x.detach().numpy() for x in inputs])
    assert_allclose(found, expected.detach(), 1e-5, 1e-6)


def test_predictions_without_error_stay_as_they_are():
    """PyG gives NaN."""
    perfect = ops.one_hot(CLASSES)
    found = gnn.CorrectAndSmooth(2, 0.9, 2, 0.7).correct(perfect, CLASSES[KNOWN], KNOWN, EDGES)
    assert_close(found, perfect)


PAIRS, LABELS = torch.tensor(given.edge_index(seed=1)(SIZES)), torch.arange(30) % 2
USERS, ITEMS = torch.tensor([4, 0, 2]), torch.tensor([8, 1, 6, 3])
LIGHT_GCN = {
    "embedding": lambda model: model.get_embedding(EDGES, ATTR[:, 0]),
    "links": lambda model: model.predict_link(EDGES, PAIRS),
    "chances": lambda model: model.predict_link(EDGES, PAIRS, prob=True),
    "matrix": lambda model: model(random_pattern((9, 9), 25).csr(torch.ones(25))),
    "best": lambda model: model.recommend(EDGES, k=2),
    "best among": lambda model: model.recommend(EDGES, None, USERS, ITEMS, 3),
    "link loss": lambda model: model.link_pred_loss(model(EDGES, PAIRS), LABELS),
    "weighed": lambda model: model.link_pred_loss(
        model(EDGES), LABELS, weight=ATTR[:, 1], pos_weight=torch.tensor(3.0), reduction="sum"
    ),
    "ranking loss": lambda model: model.recommendation_loss(*model(EDGES).chunk(2), ITEMS, 0.1),
}


@pytest.mark.parametrize("use", LIGHT_GCN)
def test_light_gcns_methods_are_pygs(use):
    pair = twins("LightGCN", 9, 4, 2)
    found, expected = map(LIGHT_GCN[use], pair)
    assert_close(found, expected)
    if expected.requires_grad:
        assert_close(*map(gradients, pair, (found, expected)))


def test_bpr_loss_is_pygs():
    for factor, inputs in ((0, ATTR.T), (0.3, (*ATTR.T, X)), (0.3, (ATTR[:, :1], 1 / ATTR, X))):
        assert_close(gnn.BPRLoss(factor)(*inputs), BPRLoss(factor)(*inputs))


def test_light_gcn_under_jit_leaves_padding_out():
    ours, theirs = twins("LightGCN", 9, 4, 2)
    twin = checkpoint.transfer(ours, xgnn.flax.module(ours.spec, rngs=nnx.Rngs(0)))

    @nnx.jit
    def run(model, edges, pairs, labels, users, items):
        scores, mask = model(edges, pairs), pairs[0] >= 0
        return (
            model.link_pred_loss(scores, labels, mask=mask),
            model.recommendation_loss(scores, 2 * scores, items, 0.1, mask=mask),
            model.recommend(edges, None, users, items, 5),
        )

    padded = [nn.functional.pad(x, (0, 1), value=-1) for x in (EDGES, PAIRS, LABELS, USERS, ITEMS)]
    *losses, best = run(twin, *[x.numpy() for x in padded])
    scores = theirs.requires_grad_(False)(EDGES, PAIRS)
    ranking = theirs.recommendation_loss(scores, 2 * scores, ITEMS, 0.1)
    assert_allclose(losses, [theirs.link_pred_loss(scores, LABELS), ranking], 1e-5)
    expected = theirs.recommend(EDGES, None, USERS, ITEMS, 4)
    assert_array_equal(best, nn.functional.pad(expected, (0, 1, 0, 1), value=-1))


RING = torch.stack([torch.arange(7), (torch.arange(7) + 1) % 7])


def test_node2vec_samples_windows_in_pygs_order():
    model = gnn.Node2Vec(RING, 4, 4, 3, 2, num_negative_samples=300, num_nodes=8)
    positives, negatives = model.sample([6, 7])
    assert positives.tolist() == [[6, 0, 1], [7, 7, 7]] * 2 + [[0, 1, 2], [7, 7, 7]] * 2
    assert negatives.shape == (2400, 3) and negatives[:1200, 0].tolist() == [6, 7] * 600
    assert_close(negatives[:1200, 1:], negatives[1200:, :2])
    assert_allclose(negatives[:1200, 1:].flatten().bincount(), [300] * 8, 0.25)


def test_node2vec_follows_torchs_seed_and_a_changed_option():
    model = gnn.Node2Vec(ops.to_undirected(RING), 4, 5, 5)
    drawn = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        drawn.append(torch.cat(pickle.loads(pickle.dumps(model)).sample(torch.arange(7))))
    assert drawn[0].equal(drawn[1]) and not drawn[0][:7].equal(drawn[2][:7])
    model.p = 1e-9
    assert (model.pos_sample(torch.arange(7))[:, ::2] == torch.arange(7)[:, None]).all()


@pytest.mark.parametrize("sparse", [False, True])
def test_node2vecs_loss_and_its_training_are_pygs(sparse):
    pair = twins("Node2Vec", RING, 3, 4, 3, num_nodes=12, sparse=sparse)
    loader = pair[0].loader(batch_size=2, num_workers=0)
    walks = [x[(x != 0).all(1)] for x in next(iter(loader))]  # so row 0 has no gradient
    padded = [nn.functional.pad(x, (0, 0, 0, 2), value=-1) for x in walks]
    for model, inputs in zip(pair, (padded, walks), strict=True):
        optimizer = (torch.optim.SparseAdam if sparse else torch.optim.Adam)(model.parameters())
        model.loss(*inputs).backward()
        optimizer.step()
    ours, theirs = (model.embedding.weight.grad for model in pair)
    assert_close(*[x.coalesce() if sparse else x for x in (ours, theirs)])
    assert_close(pair[0](), pair[1]())
    assert len(loader) == 6 and pair[0](KNOWN.repeat(2)[:12]).shape == (8, 3)
    z = pair[0]()
    assert pair[0].test(z[:9], CLASSES, z[3:], CLASSES, C=9) == pair[1].test(
        z[:9], CLASSES, z[3:], CLASSES, C=9
    )


def test_node2vec_without_negatives_has_the_loss_of_its_true_walks():
    model = gnn.Node2Vec(RING, 3, 2, 2, num_negative_samples=0)
    expected = nn.functional.softplus(-model(2) @ model(3))
    assert_close(model.loss(*model.sample([2])), expected)


def test_node2vec_in_jax_pads_its_last_batch_and_samples_under_jit(tmp_path):
    ours = gnn.Node2Vec(RING, 3, 3, 2)
    checkpoint.save(ours, tmp_path / "saved")
    twin = xgnn.flax.Node2Vec(RING.numpy(), 3, 3, 2, rngs=nnx.Rngs(0))
    twin = checkpoint.load(twin, tmp_path / "saved")
    first, last = twin.loader(batch_size=4)
    real = [torch.tensor(np.asarray(x[x[:, 0] >= 0])) for x in last]
    assert first[0].shape == last[0].shape == (8, 2) and len(real[0]) == len(real[1]) == 6
    found = nnx.jit(lambda model, walks: model.loss(*walks))(twin, last)
    assert_allclose(found, ours.loss(*real).detach(), 1e-5)
    walks, _ = nnx.jit(lambda model, nodes: model.sample(nodes))(twin, np.array([6, -1]))
    assert walks.tolist() == [[6, 0], [-1, -1], [0, 1], [-1, -1]]


def post(y_true, mask):
    return gnn.CorrectAndSmooth(1, 0.5, 1, 0.5)(SOFT, y_true, mask, EDGES)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: gnn.PNA(4, 4, 2), "needs the keywords aggregators"),
        (lambda: gnn.DeepGCNLayer(block="sum"), "block"),
        (lambda: gnn.DeepGCNLayer(gnn.GCNConv(5, 3))(X, EDGES), "5 features and conv gives 3"),
        (lambda: gnn.LabelPropagation(1, 0.5)(CLASSES, EDGES, KNOWN[:4]), "y has 9 rows"),
        (lambda: gnn.LabelPropagation(1, 0.5)(CLASSES, EDGES, num_classes=2), "y: index 2"),
        (lambda: post(CLASSES, KNOWN), "mask is true for 6 nodes; expected one for each row"),
        (lambda: post(CLASSES, USERS), "an index for each of the 9 rows of y_true"),
        (lambda: post(X[:3], USERS), "there are 3 classes"),
        (lambda: gnn.LightGCN(9, 2, 2, torch.ones(2)), "alpha has 2 numbers"),
        (lambda: gnn.LightGCN(9, 2, 1).recommend(EDGES, dst_index=ITEMS, k=5), "only 4 values"),
        (lambda: gnn.LightGCN(9, 2, 1).link_pred_loss(X[:, :1], X[:, 0]), "edge_label has shape"),
        (lambda: gnn.BPRLoss(0.1)(*ATTR.T), "needs the parameters"),
        (lambda: gnn.Node2Vec(RING, 2, 3, 4), "walk_length"),
        (lambda: gnn.Node2Vec(RING, 2, 3, 2, num_nodes=5), "edge_index has 5"),
        (lambda: gnn.Node2Vec(RING, 2, 3, 2).loss(RING.T, RING.T + 1), "neg_rw has 7"),
        (lambda: gnn.Embedding(3, 2, sparse=True)(USERS), "input has 4, which is outside"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_cause(use, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        use()


def test_recomputing_a_convolution_of_pygs_that_fills_its_cache():
    conv = pyg.SGConv(5, 5, cached=True)
    plain, recomputing = (gnn.DeepGCNLayer(copy.deepcopy(conv), ckpt_grad=c) for c in (False, True))
    for _ in range(2):
        x = X.clone().requires_grad_()
        found, expected = (
            torch.autograd.grad(layer(x, EDGES).square().sum(), [x, layer.conv.lin.weight])
            for layer in (recomputing, plain)
        )
        assert_close(found, expected)


def test_x_may_be_a_pair_or_none_where_only_the_parts_read_it():
    layer = gnn.DeepGCNLayer(gnn.SAGEConv(5, 3), block="plain")
    assert_close(layer((X, 2 * X), EDGES), layer.conv((X, 2 * X), EDGES))
    meta = gnn.MetaLayer(global_model=lambda x, edge_index, attr, u, batch: u + attr.sum(0))
    assert_close(meta(None, EDGES, ATTR, ATTR[:1])[2], ATTR[:1] + ATTR.sum(0))


def test_light_gcn_takes_masks_for_ids():
    ours, theirs = gnn.LightGCN(9, 4, 2), pyg.LightGCN(9, 4, 2)
    theirs.load_state_dict(ours.state_dict())
    mask, scores = torch.arange(9) % 3 == 1, (X[0], X[1])
    expected = theirs.recommend(EDGES, None, mask, (~mask).nonzero()[:, 0], 2)
    assert_close(ours.recommend(EDGES, None, mask, ~mask, 2), expected)
    losses = (model.recommendation_loss(*scores, mask, 0.1) for model in (ours, theirs))
    assert_close(*losses)


def test_a_copy_drops_no_attribute_of_a_users():
    conv = gnn.GCNConv(5, 3)
    conv._kept_edges = EDGES
    assert_close(copy.deepcopy(conv)._kept_edges, EDGES)
