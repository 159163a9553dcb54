"""SchNet against PyG's, PaiNN against its paper, and the functions of a distance."""

import math

import jax
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose
from support.backends import optional, to_numpy
from support.hosts import HOSTS, randomised
from support.potentials import CUTOFF, POTENTIALS, structures
from torch.testing import assert_close
from torch_geometric.nn.models import schnet
from torch_geometric.nn.models.dimenet import Envelope

import xgnn
from xgnn import checkpoint, layers, ops
from xgnn.checkpoint.models import weights_of

RNG = np.random.default_rng(0)
Z, POS = torch.tensor(RNG.integers(0, 9, 14)), torch.tensor(RNG.normal(0, 1.2, (14, 3))).float()
BATCH = torch.arange(14) // 5
SIZES = 8, 6, 2, 7, CUTOFF


@pytest.fixture(autouse=True)
def _pygs_search(monkeypatch):
    """From its definition, since PyG's needs an extension."""

    def nearest(pos, r, batch, max_num_neighbors):
        distance = torch.cdist(pos, pos).detach().fill_diagonal_(math.inf)
        distance[batch[:, None] != batch] = math.inf
        is_near = (distance < r) & (distance.argsort().argsort() < max_num_neighbors)
        return is_near.nonzero().T.flip(0)

    monkeypatch.setattr(schnet, "radius_graph", nearest)


def one_way(pos, batch):
    index = layers.radius_graph(pos, CUTOFF, batch)[:, ::2]
    return index, (pos[index[0]] - pos[index[1]]).norm(dim=1)


OPTIONS = {
    "plain": {},
    "scaled": {"mean": -2.7, "std": 0.3, "readout": "mean"},
    "references": {"atomref": torch.linspace(-9, 9, 100)[:, None], "mean": 1.0, "std": 2.0},
    "nearest": {"max_num_neighbors": 2},
    "own graph": {"interaction_graph": one_way},
    "dipole": {"dipole": True},
}


def pygs(**options):
    optional("ase")
    model = schnet.SchNet(*SIZES, **options)
    for weight in model.parameters():
        weight.data += torch.rand_like(weight) / 5
    return model


def trained_on_forces(model):
    pos = POS.clone().requires_grad_()
    energy = model(Z, pos, BATCH).float()
    (gradient,) = torch.autograd.grad(energy.sum(), pos, create_graph=True)
    weights = dict(model.named_parameters(remove_duplicate=False))
    found = torch.autograd.grad(gradient.sin().sum() + energy.sin().sum(), [*weights.values()])
    return energy, gradient, dict(zip(weights, found, strict=True))


@pytest.mark.parametrize("mode", ["auto", "always"])
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_schnet_is_pygs(options, mode):
    theirs, ours = pygs(**options), xgnn.torch.SchNet(*SIZES, **options)
    ours.load_state_dict(theirs.state_dict())
    with xgnn.fusion(mode):
        assert_close(trained_on_forces(ours), trained_on_forces(theirs), rtol=1e-4, atol=1e-4)
    # An optimizer's state goes by this order.
    assert [x.shape for x in ours.parameters()] == [x.shape for x in theirs.parameters()]


@pytest.mark.parametrize("host", HOSTS, ids=repr)
def test_pygs_checkpoint_loads_and_comes_back(host, tmp_path):
    options, inputs = OPTIONS["references"], (Z.numpy(), POS.numpy())
    theirs, spec = pygs(**options), layers.SchNet(*SIZES, **options)
    torch.save(theirs.state_dict(), tmp_path / "pyg.pt")
    model = checkpoint.load(host.build(spec, *inputs), tmp_path / "pyg.pt")
    assert_allclose(host.call(spec, model, *inputs), to_numpy(theirs(Z, POS)), 1e-5)
    back = checkpoint.transfer(model, pygs(**options))
    assert_close(back.state_dict(), theirs.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("spec", POTENTIALS.values(), ids=POTENTIALS)
def test_a_checkpoint_rebuilds_it(spec, tmp_path):
    model = randomised(xgnn.torch.module(spec))
    checkpoint.save(model, tmp_path / "saved")
    for host in HOSTS:
        again = checkpoint.rebuild(tmp_path / "saved", host.name)
        checkpoint.save(again, tmp_path / "again")
        back = checkpoint.rebuild(tmp_path / "again", "torch")
        assert back.spec == spec
        assert_close(back.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_schnets_first_weights_are_spread_as_pygs():
    ours, theirs = weights_of(xgnn.torch.SchNet()), weights_of(schnet.SchNet())
    assert ours.keys() == theirs.keys()
    for name, weight in ours.items():
        assert_allclose(weight.std(), theirs[name].std(), 0.25, err_msg=name)


def papers_painn(model, z, index, vectors):
    """Figure 2 of the paper, with a row for each edge."""
    (source, target), d = index, vectors.norm(dim=1, keepdim=True)
    basis = math.sqrt(2 / CUTOFF) * torch.sin(torch.arange(1, 6) * d * math.pi / CUTOFF) / d
    s, v = model.embedding.weight[z], torch.zeros(len(z), 3, 8, dtype=d.dtype)

    def network(steps, x):
        return getattr(steps, "2")(F.silu(getattr(steps, "0")(x)))

    for message, update in zip(model.messages, model.updates, strict=True):
        filters = message.filter(basis) * (torch.cos(math.pi * d / CUTOFF) + 1) / 2
        ss, vv, vs = (network(message.context, s)[source] * filters).chunk(3, 1)
        turned = torch.einsum("ef,ea->eaf", vs, vectors / d) + vv[:, None] * v[source]
        s, v = s.index_add(0, target, ss), v.index_add(0, target, turned)
        U, V = update.mix.weight.chunk(2)
        Uv, Vv = v @ U.T, v @ V.T
        length = (Vv.square().sum(1) + 1e-4).sqrt()
        ss, sv, vv = network(update.context, torch.cat([s, length], 1)).chunk(3, 1)
        s, v = s + ss + sv * (Uv * Vv).sum(1), v + vv[:, None] * Uv
    return network(model.output, s) + 0.25


@pytest.mark.parametrize("mode", ["never", "always"])
def test_painn_is_the_papers(mode):
    model, data = randomised(xgnn.torch.module(POTENTIALS["PaiNN"])).double(), structures(skin=0)
    data = data.to("cpu")
    vectors = ops.edge_vectors(data.pos, data.edge_index, data.shifts, data.cell, data.batch)
    expected = ops.scatter(papers_painn(model, data.z, data.edge_index, vectors), data.batch)
    with xgnn.fusion(mode):
        assert_close(model(data.z, data.pos, data.batch, cell=data.cell, pbc=data.pbc), expected)


@pytest.mark.parametrize("spec", [layers.SchNet(16, 16, 2), layers.PaiNN(16, 2)], ids=POTENTIALS)
def test_its_messages_fuse(spec, capsys):
    xgnn.plan(xgnn.torch.module(spec), Z, POS)
    assert capsys.readouterr().out.count("fused") == 2


def test_references_of_thousands_of_ev_keep_their_mev():
    """In float32, where a plain running sum of them is several meV out."""
    z, pos = (
        torch.tensor(RNG.choice([1, 6, 8], 24)),
        torch.tensor(RNG.normal(0, 3, (24, 3))).float(),
    )
    table = np.float32([0, -13.613122, 0, 0, 0, 0, -1029.8631, 0, -2042.6112])
    for make in (xgnn.torch.SchNet, xgnn.torch.PaiNN):
        plain, shifted = make(8, cutoff=3.0), make(8, cutoff=3.0, atomref=table)
        shifted.load_state_dict(plain.state_dict(), strict=False)
        exact = plain(z, pos).item() + table.astype(float)[z].sum()
        assert abs(shifted(z, pos).item() - exact) <= np.spacing(np.float32(-exact)) / 2 + 1e-5


DISTANCES = np.array([0, 0.3, 1.7, 2.499, 2.5, 2.6, 40.0])
_U, _ORDERS = np.minimum(DISTANCES / 2.5, 1), np.arange(1, 5) * np.pi / 2.5
RADIAL = [
    (layers.CosineCutoff(2.5), np.cos(np.pi * _U / 2) ** 2),
    (layers.PolynomialCutoff(2.5, 5), 1 - 21 * _U**5 + 35 * _U**6 - 15 * _U**7),
    (
        layers.BesselBasis(2.5, 4),
        0.8**0.5 * _ORDERS * np.sinc(np.outer(DISTANCES, _ORDERS / np.pi)),
    ),
    (layers.GaussianSmearing(1, 2, 3), np.exp(-2 * (DISTANCES[:, None] - [1, 1.5, 2]) ** 2)),
]


@pytest.mark.parametrize(("spec", "expected"), RADIAL, ids=[repr(spec) for spec, _ in RADIAL])
@pytest.mark.parametrize("host", HOSTS, ids=repr)
def test_a_function_of_the_distance(host, spec, expected):
    found = host.call(spec, host.build(spec, DISTANCES), DISTANCES)
    assert_allclose(found, expected, atol=1e-12)


def test_the_polynomial_is_dimenets():
    u = torch.linspace(0.1, 1.5, 15).double()
    assert_close(xgnn.torch.PolynomialCutoff(1.0, 6)(u), Envelope(5)(u) * u)


@pytest.mark.parametrize("spec", [layers.CosineCutoff(2.5), layers.PolynomialCutoff(2.5)], ids=repr)
def test_an_envelope_ends_flat_and_hides_no_nan(spec):
    envelope = xgnn.flax.module(spec)
    value, slope = jax.vmap(jax.value_and_grad(envelope))(np.array([2.5 - 1e-9, 2.5, 1e30, np.nan]))
    assert_allclose([value[:3], slope[:3]], 0, atol=1e-8)
    assert not value[1:3].any() and np.isnan(value[3])


INDEX = ops.neighbor_list(POS, CUTOFF)[0]
MISTAKES = {
    "cutoff is 0": lambda: layers.PaiNN(cutoff=0),
    "readout is 'max'": lambda: layers.SchNet(readout="max"),
    "atomref needs finite energies": lambda: layers.SchNet(atomref={"H": 1.0}),
    "atomic numbers below 100": lambda: layers.PaiNN(atomref=[0.0] * 101),
    r"z has shape \[13\]": lambda: xgnn.torch.PaiNN(4)(Z[1:], POS),
    "shifts are given, but no edge_index": lambda: xgnn.torch.PaiNN(4)(Z, POS, shifts=INDEX),
    "each pair of atoms both ways": lambda: xgnn.torch.SchNet(4)(Z, POS, edge_index=INDEX[:, 1:]),
    "z has an atomic number": lambda: xgnn.torch.PaiNN(4)(Z + 95, POS),
    "leave one of the two out": lambda: xgnn.torch.PaiNN(4)(Z, POS, edge_index=INDEX, capacity=99),
    "mean is 1.0 and std is None": lambda: xgnn.torch.SchNet(4, mean=1.0),
    "a way that takes none": lambda: xgnn.torch.SchNet(4, max_num_neighbors=3)(
        Z, POS, cell=torch.eye(3)
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises((ValueError, IndexError), match=message):
        MISTAKES[message]()
