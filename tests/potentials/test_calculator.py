"""The ASE calculator, with a model of each host."""

import copy
import functools
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support.backends import optional, slow_among, to_numpy
from support.hosts import HOSTS, randomised
from support.potentials import CUTOFF, POTENTIALS

import xgnn
from xgnn import checkpoint, ops, potentials
from xgnn.data import from_ase

optional("ase")
from ase import build, units  # noqa: E402
from ase.calculators.calculator import PropertyNotImplementedError  # noqa: E402
from ase.md.verlet import VelocityVerlet  # noqa: E402
from ase.stress import voigt_6_to_full_3x3_stress  # noqa: E402


@functools.cache
def model():
    return randomised(xgnn.torch.module(POTENTIALS["SchNet"])).double()


def crystal():
    atoms = build.bulk("C", a=3.6).repeat((2, 1, 2))
    atoms.rattle(0.1)
    return atoms


def assert_fresh(atoms, tolerance=1e-9):
    """The results are those from a new list."""
    energy, forces, stress = to_numpy(potentials.predict(model(), from_ase(atoms, dtype=float)))
    assert_allclose(atoms.get_potential_energy(), energy[0], tolerance)
    assert_allclose(atoms.get_forces(), forces, tolerance, tolerance)
    assert_allclose(voigt_6_to_full_3x3_stress(atoms.get_stress()), stress[0], tolerance, tolerance)


@pytest.mark.parametrize("host", slow_among(HOSTS, *HOSTS[2:]), ids=repr)
def test_it_follows_every_change(host, tmp_path):
    checkpoint.save(model(), tmp_path / "saved")
    atoms, rng = crystal(), np.random.default_rng(0)
    atoms.calc = potentials.Calculator(checkpoint.rebuild(tmp_path / "saved", host.name), skin=0.6)
    for _ in range(12):
        atoms.positions += rng.normal(0, 0.08, (8, 3))
        assert_fresh(atoms)
    atoms.positions[0] += 7 * atoms.cell[1]
    assert_fresh(atoms)
    atoms.set_cell(atoms.cell * 0.8)  # the list outgrows its room
    assert_fresh(atoms)
    atoms.pbc, atoms.numbers[0] = [True, False, True], 1
    assert_fresh(atoms)
    del atoms[3]
    assert_fresh(atoms)


def springs(z, pos, batch, edge_index, shifts, cell, pbc):
    distance = ops.norm(ops.edge_vectors(pos, edge_index, shifts, cell))
    is_near = (distance < CUTOFF) & (edge_index[0] >= 0)
    return ops.where(is_near, (CUTOFF - distance) ** 3, 0).sum()


def test_dynamics_compile_once_and_keep_their_list(monkeypatch):
    traces, lists, search = [], [], ops.neighbor_list
    monkeypatch.setattr(ops, "neighbor_list", lambda *args: lists.append(1) or search(*args))

    def counted(*args, **named):
        traces.append(1)
        return springs(*args, **named)

    atoms = crystal()
    atoms.calc = potentials.Calculator(counted, CUTOFF, skin=0.3, framework="jax")
    start = atoms.get_total_energy()
    VelocityVerlet(atoms, 0.2 * units.fs).run(150)
    assert len(traces) == 1 and 1 < len(lists) < 30
    assert atoms.get_kinetic_energy() > 0.1 and abs(atoms.get_total_energy() - start) < 2e-3


def test_float32_keeps_the_references_digits_and_those_of_distant_atoms():
    single, atoms = copy.deepcopy(model()).float(), crystal()
    atoms.calc = potentials.Calculator(single)
    energy, forces = atoms.get_potential_energy(), atoms.get_forces()
    atoms.positions += np.arange(8)[:, None] * 10_000 * atoms.cell[0]
    atoms.calc = potentials.Calculator(single, reference={"6": -103_000.123456})
    assert_allclose(atoms.get_potential_energy() + 8 * 103_000.123456, energy, 0, 1e-4)
    assert_allclose(atoms.get_forces(), forces, 0, 1e-4)


@pytest.mark.parametrize("host", HOSTS[:2], ids=repr)
def test_later_training_does_not_reach_it(host):
    own, atoms = checkpoint.transfer(model(), host.build(model().spec)), crystal()
    atoms.calc = potentials.Calculator(own)
    randomised(own, 1)
    assert_fresh(atoms)
    assert host.name != "torch" or (own.training and own.lin1.weight.requires_grad)


def test_schnets_own_choice_of_neighbours_holds():
    own, atoms = (
        xgnn.torch.SchNet(8, 8, 1, cutoff=4.0, max_num_neighbors=2),
        build.molecule("CH3OH"),
    )
    atoms.rattle()
    with torch.inference_mode():
        atoms.calc = potentials.Calculator(own)
    data = from_ase(atoms)
    assert_allclose(atoms.get_potential_energy(), own(data.z, data.pos).item(), 1e-5)


def test_it_can_be_pickled_but_not_changed():
    atoms = crystal()
    atoms.calc = potentials.Calculator(checkpoint.transfer(model(), HOSTS[1].build(model().spec)))
    assert_fresh(pickle.loads(pickle.dumps(atoms)))
    with pytest.raises(AttributeError):
        atoms.calc.skin = 2.0
    with pytest.raises(TypeError, match="reference cannot be set"):
        atoms.calc.set(reference={6: 1.0})


def test_a_molecule_has_no_stress():
    atoms = build.molecule("CH4")
    atoms.calc = potentials.Calculator(springs, CUTOFF, framework="torch")
    assert abs(atoms.get_forces()).max() > 1
    with pytest.raises(PropertyNotImplementedError):
        atoms.get_stress()


@pytest.mark.parametrize("message", ["not finite", "singular"])
def test_a_fault_leaves_no_result(message):
    atoms = crystal()
    atoms.calc = potentials.Calculator(model())
    atoms.get_forces()
    if message == "singular":
        atoms.cell[2] = atoms.cell[0]
    else:
        atoms.positions[0, 0] = np.nan
    for _ in range(2):
        with pytest.raises(ValueError, match=message):
            atoms.get_forces()


MISTAKES = {
    "framework is None": lambda: potentials.Calculator(springs, CUTOFF),
    "pass cutoff=": lambda: potentials.Calculator(torch.nn.Linear(1, 1)),
    "would hide neighbours": lambda: potentials.Calculator(model(), 1.0),
    "skin is -1": lambda: potentials.Calculator(model(), skin=-1),
    r"module.bind\(variables\)": lambda: potentials.Calculator(xgnn.linen.PaiNN()),
    r"atomic numbers \[6\]": lambda: potentials.Calculator(model(), reference={1: 0}).get_forces(
        crystal()
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(ValueError, match=message):
        MISTAKES[message]()


@pytest.mark.jax_defaults
def test_as_users_run_jax():
    own = checkpoint.transfer(copy.deepcopy(model()).float(), HOSTS[1].build(model().spec))
    atoms = crystal()
    atoms.calc = potentials.Calculator(own)
    assert_fresh(atoms, 1e-4)
