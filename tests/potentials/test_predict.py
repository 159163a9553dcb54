"""Energies, forces and stresses of each potential, in each host."""

import functools

import jax
import numpy as np
import pytest
import torch
import torch_geometric.loader
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from support.backends import Jax, slow_among, to_numpy
from support.hosts import HOSTS, randomised
from support.pairs import covering
from support.potentials import POTENTIALS, structures

import xgnn
from xgnn import checkpoint, ops
from xgnn.data import Data, DataLoader, to_pyg
from xgnn.potentials import predict

every_potential = pytest.mark.parametrize("name", POTENTIALS)
TORCH = HOSTS[0]


@functools.cache
def in_torch(name):
    model = randomised(xgnn.torch.module(POTENTIALS[name])).double()
    for weight in model.parameters():
        weight.data *= 0.7
    return model


def changed(data, **fields):
    return Data(**vars(data) | fields)


def score(out, sin):
    return sin(out.energy[:3]).sum() + sin(out.forces[:18]).sum() + sin(out.stress[:3]).sum()


def trained(host, name, data, place="cpu", **options):
    """The prediction, and each weight's gradient of a loss on it."""
    spec = POTENTIALS[name]
    if host is TORCH:
        model = checkpoint.transfer(in_torch(name), xgnn.torch.module(spec)).to(place)
        out, weights = predict(model, data, **options), dict(model.named_parameters())
        found = torch.autograd.grad(
            score(out, torch.sin), [*weights.values()], materialize_grads=True
        )
        return to_numpy(out), dict(zip(weights, to_numpy(found), strict=True))
    if host.name != "linen":
        blank = host.build(spec)
    else:
        init = functools.partial(xgnn.linen.module(spec).init, jax.random.key(0), capacity=9)
        blank = jax.eval_shape(init, data.z, data.pos)
    params, rest, bind = host.pure(spec, checkpoint.transfer(in_torch(name), blank))

    def loss(params, rest, data):
        out = predict(bind(params, rest)[0], data, **options)
        return score(out, jax.numpy.sin), out

    gradients, out = jax.jit(jax.grad(loss, has_aux=True))(params, rest, data)
    return to_numpy(out), host.named(gradients)


@functools.cache
def expected_of(name):
    return trained(TORCH, name, structures())


def assert_expected(name, found):
    (out, gradients), (expected, by_name) = found, expected_of(name)
    for ours, theirs in zip(out, expected, strict=True):
        assert_allclose(ours[: len(theirs)], theirs, 1e-9, 1e-9)
        assert not ours[len(theirs) :].any()
    for key, gradient in by_name.items():
        assert_allclose(gradients[key], gradient, 1e-8, 1e-8, err_msg=key)


@every_potential
def test_forces_and_stress_are_the_energys_differences(name):
    model, data, step = in_torch(name), structures(), 1e-6
    (_, forces, stress), rng = expected_of(name)[0], np.random.default_rng(0)

    def slope(change):
        ends = [to_numpy(predict(model, change(h)).energy) for h in (step, -step)]
        return (ends[0] - ends[1]) / (2 * step)

    way = rng.normal(size=forces.shape)
    found = slope(lambda h: changed(data, pos=data.pos + h * way))
    assert_allclose(found, -np.bincount(data.batch, (forces * way).sum(1)), 0, 1e-7)
    assert abs(stress).max() > 1e-3
    for a, b in zip(*np.triu_indices(3), strict=True):
        strain = np.outer(np.eye(3)[a], np.eye(3)[b])
        found = slope(
            lambda h, e=strain: changed(
                data, pos=data.pos + h * data.pos @ e, cell=data.cell + h * data.cell @ e
            )
        )
        assert_allclose(stress[:, a, b], found / abs(np.linalg.det(data.cell)), 0, 1e-8)


@every_potential
@pytest.mark.parametrize("skin", [None, 0.0, 1.5])
@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("mode", ["auto", "always"])
def test_padding_and_a_skin_change_nothing(name, skin, padded, mode):
    options = {"capacity": 700} if padded and skin is None else {}
    with xgnn.fusion(mode):
        assert_expected(name, trained(TORCH, name, structures(skin=skin, padded=padded), **options))


@every_potential
@pytest.mark.parametrize("host", slow_among(HOSTS[1:], *HOSTS[2:]), ids=repr)
@pytest.mark.parametrize("skin", [None, 1.0])
@covering(lambda name, host, skin: [(name, skin), host])
def test_every_jax_host_agrees(name, host, skin):
    options = {"capacity": 700} if skin is None else {}
    with xgnn.fusion("always" if skin else "auto"):
        assert_expected(name, trained(host, name, structures(skin=skin, padded=True), **options))


@every_potential
def test_on_every_device(torch_backend, name):
    data = structures(padded=True)
    assert_expected(name, trained(TORCH, name, data, torch_backend.place, capacity=700))


@every_potential
def test_it_turns_with_the_atoms_and_ignores_their_images(name):
    data, (energy, forces, stress) = structures(), expected_of(name)[0]
    turn = -Rotation.random(random_state=0).as_matrix()
    images = np.random.default_rng(0).integers(-3, 4, (18, 3)) * data.pbc[data.batch]
    pos = data.pos + 0.7 + np.einsum("na,nab->nb", images, data.cell[data.batch])
    found = to_numpy(predict(in_torch(name), changed(data, pos=pos @ turn, cell=data.cell @ turn)))
    for ours, theirs in zip(found, (energy, forces @ turn, turn.T @ stress @ turn), strict=True):
        assert_allclose(ours, theirs, 1e-9, 1e-9)


def members(data):
    rows = [data.batch == k for k in range(3)]
    return [
        Data(z=data.z[own], pos=data.pos[own], cell=data.cell[k], pbc=data.pbc[k])
        for k, own in enumerate(rows)
    ]


@every_potential
def test_alone_and_from_either_loader(name):
    """The cells are [3, 3], which a loader joins along their rows."""
    alone, model = members(structures()), in_torch(name)
    found = [
        [np.concatenate(x) for x in zip(*[to_numpy(predict(model, x)) for x in alone], strict=True)]
    ]
    for loader in (
        DataLoader(alone, 3),
        torch_geometric.loader.DataLoader([*map(to_pyg, alone)], 3),
    ):
        found.append(to_numpy(predict(model, next(iter(loader)))))
    for out in found:
        for ours, theirs in zip(out, expected_of(name)[0], strict=True):
            assert_allclose(ours, theirs, 1e-9, 1e-9)


def test_structures_that_share_a_cell_have_a_stress_each():
    data = structures()
    shared = changed(data, cell=data.cell[0], pbc=None, num_graphs=None)
    each = changed(shared, cell=data.cell[[0, 0, 0]])
    assert_allclose(*[to_numpy(predict(in_torch("PaiNN"), x).stress) for x in (shared, each)])


@every_potential
def test_a_lone_atom_and_a_molecule_with_no_cell(name):
    out = predict(in_torch(name), Data(z=np.array([6]), pos=np.zeros((1, 3))))
    assert out.stress is None and out.energy.isfinite().all() and not out.forces.any()
    flat = changed(members(structures())[2], cell=np.zeros((3, 3)))
    assert not predict(in_torch(name), flat).stress.any()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients(mode):
    with mode():
        out = predict(in_torch("SchNet"), structures(skin=0.5).to("cpu"))
    assert not any(x.requires_grad for x in out)
    assert_allclose(out.forces, expected_of("SchNet")[0][1], 1e-9, 1e-9)


def test_the_hessian_is_symmetric():
    data = members(structures())[0].to("cpu")
    hessian = torch.func.jacrev(
        lambda pos: predict(in_torch("SchNet"), changed(data, pos=pos)).forces
    )
    eager = torch.autograd.functional.jacobian(
        lambda pos: predict(in_torch("SchNet"), changed(data, pos=pos)).forces, data.pos
    )
    assert eager.abs().max() > 1e-3
    torch.testing.assert_close(hessian(data.pos), eager.permute(2, 3, 0, 1))


@pytest.mark.slow
@every_potential
def test_it_compiles_as_one_graph(name):
    data = structures().to("cpu")
    out = torch.compile(predict, fullgraph=True, backend="aot_eager")(in_torch(name), data)
    weights = dict(in_torch(name).named_parameters())
    found = torch.autograd.grad(score(out, torch.sin), [*weights.values()], materialize_grads=True)
    assert_expected(name, (to_numpy(out), dict(zip(weights, to_numpy(found), strict=True))))


@pytest.mark.slow
@every_potential
def test_no_fault_gives_finite_forces_where_nothing_can_raise(name):
    model = checkpoint.transfer(in_torch(name), HOSTS[1].build(POTENTIALS[name]))
    data, lost = structures(), np.where(np.arange(18)[:, None] == 17, np.inf, 1)
    faults = {"cell": data.cell / 2}, {"pos": data.pos * lost}, {"cell": data.cell * [1, 1, 0]}
    with Jax("emulated").active():
        forces = jax.jit(lambda data: predict(model, data, capacity=170).forces)
        assert np.isfinite(forces(data)).all()
        for fault in faults:
            assert np.isnan(forces(changed(data, **fault))).all()


def test_bonds_are_no_neighbour_list():
    data = changed(structures(), edge_index=np.array([[0, 1], [1, 0]]))
    assert_expected("PaiNN", trained(TORCH, "PaiNN", data))


class Wrapper(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.charges = in_torch("PaiNN"), torch.nn.Embedding(9, 1)

    def forward(self, z, pos, batch, **named):
        return self.inner(z, pos * (1 + self.charges(z) / 99), batch, **named)


def test_a_wrapped_model():
    model, data = Wrapper(), structures(skin=1.0)
    with torch.inference_mode():
        found = predict(model, data)
    torch.testing.assert_close(found, predict(model, data))
    with pytest.raises(ValueError, match="made for a shorter cutoff"):
        predict(model, changed(data, cutoff=np.float32([2, 2, 2])))


@pytest.mark.parametrize("scale", [[1, 1, 0], [0, 0, 0], [1, np.nan, 1]], ids=str)
def test_a_stored_list_hides_no_singular_cell(scale):
    data = structures(skin=0.0, padded=True)
    data.cell[0] *= scale
    with pytest.raises(ValueError, match="the cell of 5 of the atoms is singular"):
        predict(in_torch("PaiNN"), data)

    def energy(model, data, pos):
        given = {name: getattr(data, name) for name in ("cell", "pbc", "edge_index", "shifts")}
        return model(data.z, pos, data.batch, batch_size=data.num_graphs, **given).sum()

    with pytest.raises(ValueError, match="the cell of 5 of the atoms is singular"):
        energy(in_torch("SchNet"), data, data.pos)
    with Jax("portable").active():
        model = HOSTS[1].build(POTENTIALS["SchNet"])
        gradient = jax.jit(lambda data: jax.grad(energy, 2)(model, data, data.pos))
        assert np.isnan(gradient(data)).all()
        forces = jax.jit(lambda data: predict(lambda z, pos, *_, **__: pos[:5, 0], data).forces)
        assert np.isnan(forces(data)).all()


@pytest.mark.parametrize("pbc", [True, np.ones((3, 3), bool)], ids=["shared", "each"])
def test_a_stored_list_with_one_cell_for_all(pbc):
    data, model = structures().to("cpu"), in_torch("PaiNN")
    given = {"cell": data.cell[0], "pbc": pbc}
    index, shifts = ops.neighbor_list(data.pos, model.cutoff, batch=data.batch, **given)
    call = functools.partial(model, data.z, data.pos, data.batch, **given)
    torch.testing.assert_close(call(edge_index=index, shifts=shifts), call())
    with pytest.raises(ValueError, match="the cell of 18 of the atoms is singular"):
        call(edge_index=index, shifts=shifts, cell=0 * data.cell[0])


def test_a_mistake_is_named():
    data = structures()
    with pytest.raises(ValueError, match="1 of the structures were made for a shorter cutoff"):
        predict(in_torch("PaiNN"), changed(structures(skin=0), cutoff=np.float32([2.5, 2, 0])))
    with pytest.raises(ValueError, match="data has no z"):
        predict(in_torch("SchNet"), Data(pos=data.pos))
    with pytest.raises(TypeError, match="neither tells the framework"):
        predict(lambda z, pos, batch, **_: pos.sum(), data)
    with pytest.raises(ValueError, match="gave 18 energies, for 3 structures"):
        predict(lambda z, pos, batch, **_: pos.sum(1), data.to("cpu"))
