"""The methods of the autoencoders and of `DeepGraphInfomax`, which the layer table leaves out."""

import copy
import pickle

import jax
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from flax import nnx
from numpy.testing import assert_allclose
from support import layer_inputs as given
from support.hosts import HOSTS
from torch import nn
from torch.testing import assert_close

import xgnn
from xgnn import Layer, checkpoint, layers, ops

PLAIN, PADDED = given.Sizes(30, False), given.Sizes(30, True)
MAKERS = given.nodes(5), given.edge_index(), given.edge_index(seed=1), given.batch
X, EDGES, NEGATIVES, _ = (torch.tensor(make(PLAIN)) for make in MAKERS)
KEY = jax.random.key(0)


class Encoder(nn.Module):
    def __init__(self, is_variational=True):
        super().__init__()
        self.conv, self.is_variational = xgnn.torch.GCNConv(5, 6), is_variational

    def forward(self, x, edge_index):
        out = self.conv(x, edge_index)
        return out.chunk(2, 1) if self.is_variational else out[:, :3]


class Halves(Layer):
    def parts(self):
        return {"conv": layers.GCNConv(5, 6)}

    def forward(self, m, x, edge_index):
        return ops.split(m.conv(x, edge_index), 2)


class Distance(nn.Module):
    """A decoder that has only probabilities."""

    def forward(self, z, edge_index, sigmoid=True):
        return (-(z[edge_index[0]] - z[edge_index[1]]).square().sum(1) - 0.1).exp()


def twins(name, *args):
    theirs = getattr(pyg, name)(*copy.deepcopy(args))
    ours = getattr(xgnn.torch, name)(*args)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def assert_same_loss(ours, theirs, loss):
    found, expected = (
        [value := loss(model), *torch.autograd.grad(value, weights, materialize_grads=True)]
        for model, weights in ((x, list(x.parameters())) for x in (ours, theirs))
    )
    assert_close(found, expected)


@pytest.mark.parametrize("decoder", [None, Distance()], ids=["inner product", "own"])
@pytest.mark.parametrize("name", ["GAE", "VGAE", "ARGA", "ARGVA"])
def test_losses_and_scores_are_pygs(name, decoder):
    """In float64, since PyG's 1 - sigmoid loses digits in float32."""
    torch.manual_seed(0)
    discriminator = [nn.Linear(3, 1)] * name.startswith("ARG")
    ours, theirs = twins(name, Encoder("V" in name), *discriminator, decoder)
    ours, theirs, x = ours.double(), theirs.double(), X.double()

    def loss(model):
        z = model.eval().encode(x, EDGES)
        total = model.recon_loss(z, EDGES, NEGATIVES) + model.decode(z, EDGES).sum()
        total = total + model.kl_loss() + model.__logstd__.sum() if "V" in name else total
        return total + model.reg_loss(z) if discriminator else total

    assert_same_loss(ours, theirs, loss)
    z = ours.encode(x, EDGES).detach()
    padded = [given.edge_index(seed=seed)(PADDED) for seed in (0, 1)]
    assert_allclose(ours.test(z, *padded), theirs.test(z, EDGES, NEGATIVES))  # with ties
    assert_close(ours.recon_loss(z, *padded), theirs.recon_loss(z, EDGES, NEGATIVES))


def test_all_pairs_are_decoded():
    for sigmoid in (True, False):
        found, expected = (
            x.InnerProductDecoder().forward_all(X, sigmoid) for x in (xgnn.torch, pyg)
        )
        assert_close(found, expected)


def test_a_confident_mistake_keeps_its_gradient_and_its_rank():
    """In float32 the sigmoids of 25 and of 30 are both 1."""
    z, model = torch.tensor([[5.0], [5.0], [6.0]], requires_grad=True), xgnn.torch.GAE(ops.relu)
    higher, lower = torch.tensor([[0], [2]]), torch.tensor([[0], [1]])
    (loss := model.recon_loss(z, higher, lower)).backward()
    assert loss.item() == 25 and z.grad[1] == 5 and model.test(z, higher, lower) == (1, 1)


def test_no_edges_and_bad_inputs():
    model = xgnn.torch.VGAE(Encoder(False))
    assert model.recon_loss(X, EDGES[:, :0]) == 0 and model.kl_loss(X[:0], X[:0]) == 0
    with pytest.raises(ValueError, match="neg_edge_index has no edge"):
        model.test(X, EDGES, EDGES[:, :0])
    with pytest.raises(ValueError, match="the decoder gives NaN"):
        model.test(X * torch.nan, EDGES, NEGATIVES)
    with pytest.raises(TypeError, match=r"returned Tensor; expected a pair \(mu, logstd\)"):
        model.encode(X, EDGES)
    with pytest.raises(ValueError, match="has no mu from an earlier call"):
        model.kl_loss()
    with pytest.raises(ValueError, match="batch has 2 entries, but there are 9 nodes"):
        model.recon_loss(X, EDGES, batch=torch.zeros(2, dtype=int))
    with pytest.raises(IndexError, match=r"edge_index has 9, which is outside \[0, 9\)"):
        ops.negative_edges(EDGES + 2, 9)


def test_negative_edges_are_distinct_and_join_only_real_nodes():
    edges, batch = given.edge_index()(PADDED), np.roll(given.batch(PADDED), 1)
    edges = np.where(edges < 0, -1, edges + 1)  # now nodes 0 and 10 are the padding
    draw = jax.jit(lambda edges, batch, key: ops.negative_edges(edges, 11, batch, key=key))
    free = {(i, j) for i in range(1, 10) for j in range(1, 10) if i != j}
    free, seen = free - set(map(tuple, edges.T.tolist())), set()
    for seed in range(8):
        torch.manual_seed(seed)
        in_torch = ops.negative_edges(torch.tensor(edges), 11, batch)
        for drawn in (in_torch, draw(edges, batch, jax.random.key(seed))):
            pairs = list(map(tuple, drawn.T.tolist()))
            assert len(set(pairs[:30])) == 30 and pairs[30:] == [(-1, -1)] * 3
            seen |= set(pairs[:30])
    assert seen == free
    assert (ops.negative_edges(torch.tensor([[0, 1], [1, 0]]), 2) == -1).all()


def test_a_compiled_loss_draws_its_negatives_between_two_graphs():
    model, found = xgnn.torch.GAE(ops.relu), []
    for loss in (model.recon_loss, torch.compile(model.recon_loss, backend="eager")):
        torch.manual_seed(0)
        found.append([loss(X, EDGES), loss(X, EDGES)])
    assert_close(*found)
    assert found[1][0] != found[1][1]


def test_training_draws_z_and_the_discriminators_noise():
    torch.manual_seed(0)
    model = xgnn.torch.ARGVA(Encoder(), discriminator := nn.Linear(3, 1))
    z = model.reparametrize(mu := torch.full((20000, 3), 2.0, requires_grad=True), mu.detach() - 3)
    assert_allclose([z.mean().item(), z.std().item()], [2, np.exp(-1)], 0.02)
    loss = model.discriminator_loss(z)
    expected = pyg.ARGA(nn.Identity(), copy.deepcopy(discriminator))
    expected.discriminator = discriminator
    assert_close(loss, expected.discriminator_loss(z), atol=0.02, rtol=0)
    loss.backward()
    assert mu.grad is None and discriminator.weight.grad.any()


def test_a_subclass_written_for_pyg_works_and_an_encoder_keeps_its_weights():
    class Own(xgnn.torch.VGAE):
        def __init__(self, encoder):
            super().__init__(encoder)
            self.scale = nn.Parameter(torch.ones(1))

        def reset_parameters(self):
            nn.init.ones_(self.scale)

        def encode(self, x):
            self.__mu__, self.__logstd__ = self.scale * x, torch.zeros_like(x)
            return self.reparametrize(self.__mu__, self.__logstd__)

    before = copy.deepcopy(encoder := Encoder())
    (model := Own(encoder)).encode(X)
    assert_close(model.kl_loss(), X.square().sum(1).mean() / 2)
    assert_close(model.encoder.state_dict(), before.state_dict())
    (model := xgnn.torch.ARGVA(encoder, nn.Linear(3, 1))).encode(X, EDGES)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin.VGAE.encoder is twin.encoder and not hasattr(twin, "__mu__")


def in_jax(host, spec, source):
    """A model with the weights of `source`, as the function that calls one of its methods."""
    if host.name == "linen":
        module = xgnn.linen.module(spec)
        variables = jax.eval_shape(module.init, KEY, X.numpy(), EDGES.numpy())
        variables = checkpoint.transfer(source, variables)
        return lambda name, *args, **kwargs: module.apply(
            variables, *args, method=name, rngs={"dropout": KEY}, **kwargs
        )
    model = checkpoint.transfer(source, host.build(spec))
    if host.name == "equinox":
        return lambda name, *args, **kwargs: getattr(model, name)(*args, key=KEY, **kwargs)
    return lambda name, *args, **kwargs: getattr(nnx.clone(model), name)(*args, **kwargs)


@pytest.mark.parametrize("host", HOSTS[1:], ids=repr)
def test_under_jit_padding_is_in_no_loss(host):
    spec = layers.ARGVA(Halves(), layers.Linear(3, 1))
    call = in_jax(host, spec, expected := xgnn.torch.module(spec))

    @jax.jit
    def losses(x, edges, negatives, batch):
        mu, logstd = call("__call__", x, edges)
        z = call("reparametrize", mu, logstd)
        fixed = call("recon_loss", mu, edges, negatives), call("reg_loss", mu, batch=batch)
        fixed += (call("kl_loss", mu, logstd, batch=batch),)
        drawn = (
            call("recon_loss", z, edges, batch=batch),
            call("discriminator_loss", z, batch=batch),
        )
        return fixed, drawn

    x, *rest = (make(PADDED) for make in MAKERS)
    fixed, drawn = losses(x, *rest)
    z = expected.eval().encode(X, EDGES)
    wanted = expected.recon_loss(z, EDGES, NEGATIVES), expected.reg_loss(z), expected.kl_loss()
    assert_allclose(fixed, [loss.item() for loss in wanted], 1e-5)
    x[9:] *= -7
    assert np.isfinite(drawn).all() and losses(x, *rest)[1] == drawn


def test_nnx_trains_a_vgae_as_pyg_is_written():
    model = xgnn.flax.VGAE(Halves(), rngs=nnx.Rngs(0))

    @nnx.jit
    @nnx.value_and_grad
    def step(model, x, edges):
        return model.recon_loss(model.encode(x, edges), edges) + model.kl_loss()

    (first, gradients), (second, _) = (step(model, X.numpy(), EDGES.numpy()) for _ in range(2))
    assert first != second and all(np.abs(x).min() > 0 for x in jax.tree.leaves(gradients))


def _mean(z, *args, **kwargs):
    return ops.sigmoid(z.mean(0))


def test_infomax_is_pygs():
    torch.manual_seed(0)
    ours, theirs = twins("DeepGraphInfomax", 3, Encoder(False), _mean, lambda x, e: (x.flip(0), e))
    assert_same_loss(ours, theirs, lambda model: model.loss(*model(X, EDGES)))
    z, labels = X[:, :3], torch.arange(9) % 2
    assert_close(ours.discriminate(z, z[:2]), theirs.discriminate(z, z[:2]))
    padded = torch.tensor(given.nodes(5)(PADDED))[:, :3]
    found = ours.loss(padded, -padded, z[0], batch=given.batch(PADDED))
    assert_close(found, theirs.loss(z, -z, z[0]))
    arguments = X[:6], labels[:6], X, labels
    assert ours.test(*arguments, max_iter=50) == theirs.test(*arguments, max_iter=50)


def test_a_corruption_draws_under_jit_and_takes_keywords_in_any_order():
    def shuffled(x, edge_index, random):
        return x[ops.argsort(random.uniform(x[:, 0]))], edge_index

    model = xgnn.flax.DeepGraphInfomax(3, layers.GCNConv(5, 3), _mean, shuffled, rngs=nnx.Rngs(0))
    step = nnx.jit(lambda model, x, edges: model.loss(*model(edge_index=edges, x=x)))
    first, second = (step(model, X.numpy(), EDGES.numpy()) for _ in range(2))
    assert np.isfinite(first) and first != second


def test_a_decoder_of_your_own_gets_no_padding_when_negatives_run_out():
    class Decoder(nn.Module):
        def forward(self, z, edge_index, sigmoid=True):
            source, target = (z.index_select(0, end) for end in edge_index)
            return (source * target).sum(1).sigmoid()

    z, edges = torch.randn(3, 2), torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    expected = pyg.GAE(nn.Identity()).recon_loss(z, edges, torch.tensor([[0, 2], [2, 0]]))
    assert_close(xgnn.torch.GAE(nn.Identity(), Decoder()).recon_loss(z, edges), expected)


def test_a_corruption_may_be_a_built_in_function():
    model = xgnn.torch.DeepGraphInfomax(5, nn.Identity(), lambda z, x: z.mean(0), torch.zeros_like)
    assert_close(model(X)[1], 0 * X)
