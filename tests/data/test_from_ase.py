"""Structures of atoms, from ASE's files to a loader's batches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.atoms import Structure, by_ase
from support.backends import optional

from xgnn import ops
from xgnn.data import DataLoader, from_ase
from xgnn.potentials import fit_reference

optional("ase")
import ase.io  # noqa: E402
from ase import build  # noqa: E402
from ase.calculators.singlepoint import SinglePointCalculator  # noqa: E402

ENERGIES = {1: -13.6131217, 6: -1029.8631226, 8: -2042.6112359}
STRESS = np.array([[1.0, 6, 5], [6, 2, 4], [5, 4, 3]])


def assert_same_type_and_close(found, expected, *tolerances):
    """`assert_allclose` has no `strict` in the oldest NumPy."""
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert_allclose(found, expected, *tolerances)


def labelled(name, **more):
    atoms = build.molecule(name, vacuum=2.0, pbc=[True, False, True])
    energy = sum(ENERGIES[number] for number in atoms.numbers)
    atoms.calc = SinglePointCalculator(atoms, energy=energy, forces=-atoms.positions, **more)
    return atoms


@pytest.mark.parametrize("suffix", ["xyz", "xyz.gz", "traj", "db", "json"])
def test_a_file_gives_its_labels(suffix, tmp_path):
    atoms = labelled("CH3OH", stress=np.arange(1.0, 7), charges=np.arange(6.0), dipole=np.ones(3))
    ase.io.write(path := tmp_path / f"saved.{suffix}", atoms)
    data = from_ase(ase.io.read(path), keys={"q": "charges", "dipole": "dipole"})
    assert_array_equal(data.z, atoms.numbers, strict=True)
    assert_array_equal(data.pbc, [[True, False, True]], strict=True)
    assert_same_type_and_close(data.energy, np.array([atoms.get_potential_energy()]), 1e-15)
    expected = {"pos": atoms.positions, "forces": -atoms.positions, "cell": [atoms.cell.array]}
    expected |= {"stress": [STRESS], "q": np.arange(6), "dipole": [[1, 1, 1]]}
    for name, values in expected.items():
        assert_same_type_and_close(getattr(data, name), np.float32(values), 0, 1e-6)


def test_labels_under_other_names():
    atoms = build.molecule("H2O")
    atoms.info |= {"REF_energy": -2069.25, "REF_stress": STRESS.ravel(), "name": "water"}
    atoms.arrays["REF_forces"] = np.eye(3)
    assert not hasattr(from_ase(atoms), "energy")
    data = from_ase(atoms, keys={name: f"REF_{name}" for name in ("energy", "forces", "stress")})
    assert data.energy.tolist() == [-2069.25] and data.forces.tolist() == np.eye(3).tolist()
    assert data.stress.tolist() == [STRESS.tolist()]
    with pytest.raises(KeyError, match=r"no 'dft_energy' .*'REF_energy'"):
        from_ase(atoms, keys={"energy": "dft_energy"})
    with pytest.raises(ValueError, match="as the energy it needs 1 numbers"):
        from_ase(atoms, keys={"energy": "name"})
    with pytest.raises(TypeError, match=r"has type list; expected one ase\.Atoms"):
        from_ase([atoms])


def test_labels_of_other_positions_need_a_decision():
    atoms = labelled("H2O")
    atoms.info["energy"] = 5.0
    assert from_ase(atoms).energy[0] == atoms.get_potential_energy()
    del atoms.info["energy"]
    before = from_ase(atoms)
    atoms.translate(0.1)
    with pytest.raises(ValueError, match="positions changed after their energy was computed"):
        from_ase(atoms)
    assert not {"energy", "forces"} & vars(from_ase(atoms, stale="drop")).keys()
    kept = from_ase(atoms, stale="keep")
    assert_array_equal(kept.forces, before.forces)
    assert kept.energy == before.energy
    with pytest.raises(ValueError, match="stale is True"):
        from_ase(atoms, stale=True)
    atoms.info["energy"], atoms.arrays["forces"] = 5.0, np.eye(3)
    stored = from_ase(atoms, stale="drop")
    assert stored.energy.tolist() == [5.0] and stored.forces.tolist() == np.eye(3).tolist()


def test_references_are_fitted_and_taken_off_in_float64():
    frames = [labelled(name) for name in ("H2O", "CH4", "CO2", "C6H6")]
    reference = fit_reference(map(from_ase, frames))
    assert reference == pytest.approx(ENERGIES, abs=1e-9)
    frames[3].calc.results["energy"] += 1e-5
    assert_same_type_and_close(
        from_ase(frames[3], reference=reference).energy, np.float32([1e-5]), 1e-4
    )
    with pytest.raises(ValueError, match="structure 0 needs z and one finite energy"):
        fit_reference([from_ase(build.molecule("H2"))])


# Three atoms are as many as a cell has rows, and one as many as a structure has cells. Two atoms
# have as many edges as atoms.
@pytest.mark.parametrize(
    "names", [["H2O"] * 3, ["H"] * 3, ["H2"] * 3, ["CH4", "H", "CO2"]], ids=str
)
@pytest.mark.parametrize("pad", [False, True])
def test_a_batch_has_a_cell_for_each_structure(names, pad):
    frames = [labelled(name, stress=np.ones(6)) for name in names]
    frames[1].cell *= 1.1
    frames[1].calc.atoms = frames[1].copy()
    data = [from_ase(atoms, 2.0) for atoms in frames]
    (batch,) = DataLoader(data, 4, **{"buckets": [(16, 40)]} if pad else {})
    graphs, atoms, edges = 3 + pad, len(batch.batch), batch.edge_index.shape[1]
    shapes = {"cell": (graphs, 3, 3), "stress": (graphs, 3, 3), "pbc": (graphs, 3)}
    shapes |= {"energy": (graphs,), "forces": (atoms, 3), "z": (atoms,), "shifts": (edges, 3)}
    assert {name: getattr(batch, name).shape for name in shapes} == shapes
    assert_allclose(batch.cell[:3], [x.cell.array for x in frames], 1e-6)
    index, shifts = ops.neighbor_list(batch.pos, 2.0, batch.cell, batch.pbc, batch.batch)
    assert_array_equal(batch.edge_index[:, : len(shifts)], index)
    assert_array_equal(batch.shifts[: len(shifts)], shifts)


def test_the_real_files(shared_data):
    for name in ("ethanol", "silicon"):
        frames = ase.io.read(shared_data / "atoms" / f"{name}_test.xyz", ":25:6")
        for atoms in frames:
            data = from_ase(atoms, 5.0, dtype=float)
            index, shifts = by_ase(Structure(atoms.positions, atoms.cell.array, atoms.pbc), 5.0)
            assert_array_equal(data.edge_index, index)
            assert_array_equal(data.shifts, shifts)
        batch = next(iter(DataLoader([*map(from_ase, frames)], 5, framework="jax")))
        assert batch.energy.tolist() == [atoms.get_potential_energy() for atoms in frames]


def test_a_loader_of_atoms_names_the_converter():
    with pytest.raises(TypeError, match=r"type Atoms; .*from_ase"):
        DataLoader([ase.Atoms("H")], 1)
