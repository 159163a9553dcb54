"""Periodic neighbour lists, against ASE's."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support.atoms import Structure, by_ase, in_order, random_structure
from support.backends import Jax, Torch, to_numpy

from xgnn import layers, ops

CUBE = np.array(list(itertools.product(range(3), repeat=3)), float)
ALL = np.ones(3, bool)
SKEWED = np.array([[1, 0, 0], [7, 1, 0], [-3, 2, 1]]) @ np.diag([3.0, 3.3, 3.6])
STRUCTURES = {
    "triclinic": random_structure(0, 40, 7.0, True),
    "slab": random_structure(1, 30, 5.0, [True, False, True]),
    "wire": random_structure(2, 20, 2.0, [False, True, False]),
    "molecule": random_structure(3, 20, 6.0, False),
    "own images": random_structure(4, 1, 0.9, True),
    "ties at the cutoff": Structure(CUBE, 3 * np.eye(3), ALL),
    "skewed": random_structure(5, 4, 3.0, True)._replace(cell=SKEWED),
    "vacuum": Structure(CUBE - 1, 60 * np.eye(3), ALL),
    "no vector for an open axis": Structure(CUBE, np.diag([3.5, 0, 0]), np.arange(3) == 0),
    "empty": Structure(np.zeros((0, 3)), np.eye(3), ALL),
}


def assert_same(found, expected):
    for mine, theirs in zip(to_numpy(found), expected, strict=True):
        assert_array_equal(mine, theirs)


@pytest.mark.parametrize("structure", STRUCTURES.values(), ids=STRUCTURES)
def test_the_pairs_and_shifts_are_ases(backend, structure):
    index, shifts = by_ase(structure, 3.0)
    pos, cell, pbc = map(backend.array, structure)
    assert_same(ops.neighbor_list(pos, 3.0, cell, pbc), (index, shifts))

    def padded(pos, cell):
        return ops.neighbor_list(pos, 3.0, cell, structure.pbc.tolist(), None, len(shifts) + 3)

    more = np.pad(index, [(0, 0), (0, 3)], constant_values=-1), np.pad(shifts, [(0, 3), (0, 0)])
    assert_same(backend.run(padded, *structure[:2]), (*more, len(shifts)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_random_cells(level, dtype):
    for seed in range(60):
        pos, cell, pbc = random_structure(seed)
        structure, cutoff = Structure(pos.astype(dtype), cell.astype(dtype), pbc), 1.0 + seed % 4
        assert_same(
            ops.neighbor_list(structure.pos, cutoff, *structure[1:]), by_ase(structure, cutoff)
        )


def test_many_bins_and_threads(torch_backend):
    count = {"portable": 150, "emulated": 500}.get(torch_backend.device, 3000)
    structure = random_structure(7, count, (8 * count) ** (1 / 3), [True, True, False])
    pos, cell, pbc = map(torch_backend.array, structure)
    assert_same(ops.neighbor_list(pos, 2.5, cell, pbc), by_ase(structure, 2.5))


def test_a_batch_in_any_order_with_padding(backend):
    members = [random_structure(seed, 7, 3.0) for seed in range(4)]
    pos = np.concatenate([*(x.pos for x in members), np.full((2, 3), np.nan)])
    batch, order = np.append(np.arange(28) // 7, [-1, -1]), np.random.default_rng(0).permutation(30)
    # The last row is a loader's padding.
    cells = np.stack([*(x.cell for x in members), np.zeros((3, 3))])
    pbc = np.stack([*(x.pbc for x in members), ALL])
    lists = [by_ase(x, 3.0) for x in members]
    index = order.argsort()[np.hstack([index + 7 * k for k, (index, _) in enumerate(lists)])]
    expected = in_order(*index, np.vstack([shifts for _, shifts in lists]))

    def search(pos, cells, pbc, batch):
        found = ops.neighbor_list(pos, 3.0, cells, pbc, batch, index.shape[1])[:2]
        return *found, ops.edge_vectors(pos, *found, cells, batch)

    *found, vectors = backend.run(search, pos[order], cells, pbc, batch[order])
    assert_same(found, expected)
    (source, target), shifts = order[expected[0]], expected[1]
    moved = np.einsum("ea,eab->eb", shifts, cells[batch[target]])
    assert_allclose(vectors, pos[source] - pos[target] + moved, atol=1e-12)


def test_the_forms_of_cell_and_pbc():
    pos, cell, _ = structure = random_structure(0, 6, 3.0, True)
    twice, batch = np.vstack([pos, pos]), np.repeat([0, 1], 6)
    index, shifts = by_ase(structure, 3.0)
    expected = np.hstack([index, index + 6]), np.vstack([shifts, shifts])
    cells = cell, cell.tolist(), structure.atoms().cell, np.stack([cell] * 2), np.vstack([cell] * 2)
    for given, pbc in itertools.product(cells, (True, np.True_, (1, 1, 1), ALL, [ALL] * 2)):
        assert_same(ops.neighbor_list(twice, 3.0, given, pbc, batch), expected)
    assert_same(ops.neighbor_list(pos, 3.0), ops.neighbor_list(pos, 3.0, np.zeros((3, 3)), False))


def test_vacuum_takes_no_room():
    """A dense grid would have 10^21 bins."""
    pos = np.random.default_rng(0).uniform(0, 1e7, (20_000, 3))
    pos = np.vstack([pos, pos + 0.5])
    for cell in (None, 1e7 * np.eye(3)):
        source, target = ops.neighbor_list(pos, 1.0, cell)[0]
        assert_array_equal(target, np.arange(40_000))
        assert_array_equal(source, (target + 20_000) % 40_000)


@pytest.mark.parametrize("scale", [1e-30, 1e-12, 1.0, 1e15])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_radius_graph_in_cells_is_the_trees(scale, dtype, axes):
    """Also for lists that are sorted as a heap, and where coordinates dwarf the radius."""
    rng = np.random.default_rng(0)
    x = np.vstack([rng.integers(-9, 9, (900, axes)), rng.normal(size=(700, axes))]) * scale
    x, batch = torch.tensor(x.astype(dtype)), torch.tensor(rng.choice([-1, 0, 0, 0, 0, 5], 1600))
    for r, loop in itertools.product((0.0, 1e-25 * scale, 2 * scale), (False, True)):
        in_tree = layers.radius_graph(x, r, batch, loop, max_num_neighbors=2000)
        assert torch.equal(layers.radius_graph(x, r, batch, loop), in_tree)


def test_too_many_pairs_are_refused_before_they_are_counted():
    with pytest.raises(ValueError, match="more than 2,000,000,000 edges"):
        ops.neighbor_list(torch.zeros(2_000_000, 3), 1.0)


def moved(row, value):
    return np.where(np.arange(27)[:, None] == row, value, CUBE)


FAULTS = {
    "1 of the points have a coordinate that is not finite": (moved(3, np.nan), 9 * np.eye(3)),
    "not finite": (moved(3, np.inf), 9 * np.eye(3)),
    "1 of the atoms lie more than 1,000,000,000 cells": (moved(3, 1e12), 9 * np.eye(3)),
    "27 of the atoms is singular": (CUBE, np.array([[3, 0, 0], [0, 3, 0], [3, 3, 0.0]])),
    "set pbc to False": (CUBE, np.zeros((3, 3))),
    "is singular or not finite": (CUBE, np.diag([3, np.nan, 3])),
    "so thin that the cutoff spans": (CUBE, 1e-3 * np.eye(3)),
    "702 edges do not fit a capacity of 300": (CUBE, 3 * np.eye(3), 1.8, 300),
}


def forces(pos, cell, cutoff=1.1, capacity=400):
    def energy(pos):
        index, shifts, _ = ops.neighbor_list(pos, cutoff, cell, capacity=capacity)
        distance = ops.norm(ops.edge_vectors(pos, index, shifts, cell))
        return ops.where(distance < cutoff, distance, 0).sum()

    return (torch.func.grad if torch.is_tensor(pos) else jax.grad)(energy)(pos)


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_raises_or_leaves_no_force_finite(backend, message):
    pos, cell, *options = FAULTS[message]

    def run():
        return backend.run(lambda pos, cell: forces(pos, cell, *options), pos, cell)

    if backend.framework == "jax" and backend.device != "cpu":
        assert np.isnan(run()).all()
    else:
        with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match=message):
            run()


@pytest.mark.parametrize("message", list(FAULTS)[:-1])
def test_a_fault_raises_for_numpy_too(message):
    pos, cell = FAULTS[message]
    with pytest.raises(ValueError, match=message):
        ops.neighbor_list(pos, 1.1, cell)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_old_list_hides_no_lost_atom(value):
    """The lost atom has no edge."""
    pos, index = np.array([[0, 0, 0], [1, 0, 0], [value, 0, 0]]), np.array([[1, 0], [0, 1]])
    with pytest.raises(ValueError, match="not finite"):
        ops.edge_vectors(torch.tensor(pos), index)
    with Jax("portable").active():
        assert np.isnan(jax.jit(jax.grad(lambda x: ops.edge_vectors(x, index).sum()))(pos)).all()


POS, CELL = torch.tensor(CUBE), torch.eye(3) * 3
INDEX, SHIFTS = ops.neighbor_list(POS, 1.1, CELL)
TWO, BATCH = torch.stack([CELL] * 2), torch.arange(27) % 2
MISTAKES = {
    r"pos has shape \[27, 2\]": lambda: ops.neighbor_list(POS[:, :2], 1.0),
    "pos has dtype int64": lambda: ops.neighbor_list(POS.long(), 1.0),
    "cutoff is -1": lambda: ops.neighbor_list(POS, -1),
    "cutoff is nan": lambda: ops.neighbor_list(POS, np.nan),
    r"cell has shape \[3\]": lambda: ops.neighbor_list(POS, 1.0, torch.ones(3)),
    "cell is of 2 structures, but no batch": lambda: ops.neighbor_list(POS, 1.0, TWO),
    "but pbc of 3": lambda: ops.neighbor_list(POS, 1.0, TWO, torch.ones(3, 3).bool(), BATCH),
    "13 of the atoms in a structure": lambda: ops.neighbor_list(POS, 1.0, TWO[:1], batch=BATCH),
    r"pbc has shape \[2\]": lambda: ops.neighbor_list(POS, 1.0, CELL, [True, False]),
    "an axis repeats, but there": lambda: ops.neighbor_list(POS, 1.0, pbc=[True] * 3),
    "there is no cell": lambda: ops.neighbor_list(POS, 1.0, pbc=torch.tensor([0, 1, 0]).bool()),
    "expected integers": lambda: ops.edge_vectors(POS, INDEX, SHIFTS.float() @ CELL, CELL),
    "capacity is 0": lambda: ops.neighbor_list(POS, 1.0, capacity=0),
    "capacity is required.*from_ase": lambda: jax.jit(lambda x: ops.neighbor_list(x, 1.0))(CUBE),
    "54 of the edges have a shift, but no cell": lambda: ops.edge_vectors(POS, INDEX, SHIFTS),
    "a cell is given, but no shifts": lambda: ops.edge_vectors(POS, INDEX, cell=CELL),
    r"shifts has shape \[5, 3\]": lambda: ops.edge_vectors(POS, INDEX, SHIFTS[:5], CELL),
    "each pair of atoms both ways": lambda: ops.half_list(INDEX[:, 1:], SHIFTS[1:]),
    "both ways": lambda: ops.half_list(torch.tensor([[0, 1, 3, 2], [2, 3, 0, 1]])),
    "no atom with itself": lambda: ops.half_list(torch.tensor([[0, 0], [0, 0]])),
    "must hold each pair": lambda: ops.half_list(INDEX, SHIFTS.abs()),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises((ValueError, TypeError), match=message):
        MISTAKES[message]()


def test_half_a_list_has_each_pair_once(backend):
    index, shifts = by_ase(random_structure(0, 3, 2.0, True), 3.0)
    order = np.random.default_rng(0).permutation(len(shifts) + 3)
    padded = (
        np.hstack([index, [[-1, 1, -1], [2, -1, -1]]]),
        np.vstack([shifts, -np.ones((3, 3), int)]),
    )
    half, own = backend.run(ops.half_list, padded[0][:, order], padded[1][order])
    half, own = half[:, half[0] >= 0], own[half[0] >= 0]
    assert_same(in_order(*np.hstack([half, half[::-1]]), np.vstack([own, -own])), (index, shifts))


def test_the_vectors_have_second_derivatives():
    pos, cell, _ = random_structure(0, 4, 2.5, True)
    pos, cells = torch.tensor(pos), torch.tensor(np.stack([cell, 1.1 * cell]))
    batch = torch.tensor([0, 1, 0, 1])
    index, shifts, _ = ops.neighbor_list(pos, 2.0, cells, True, batch, 40)

    def lengths(pos, cells):
        return ops.norm(ops.edge_vectors(pos, index, shifts, cells, batch))

    assert shifts.any()
    assert torch.autograd.gradgradcheck(lengths, (pos.requires_grad_(), cells.requires_grad_()))


def test_under_scan_and_vmap():
    frames = [random_structure(0, 9, 3.0, True)._replace(pos=CUBE[k::3] * 0.9) for k in range(3)]
    positions, cell = jnp.stack([x.pos for x in frames]), frames[0].cell

    def search(pos):
        return ops.neighbor_list(pos, 2.0, cell, capacity=200)

    scanned = jax.lax.scan(lambda _, pos: (None, search(pos)), None, positions)[1]
    for index, shifts, needed in (scanned, jax.vmap(search)(positions)):
        for k, frame in enumerate(frames):
            assert_same((index[k, :, : needed[k]], shifts[k, : needed[k]]), by_ase(frame, 2.0))


@pytest.mark.slow
@pytest.mark.parametrize("capacity", [None, 4000])
def test_torch_compile_takes_any_size(capacity):
    def search(pos, cell):
        return ops.neighbor_list(pos, 2.0, cell, capacity=capacity)[:2]

    compiled = torch.compile(search, fullgraph=True, dynamic=True, backend="aot_eager")
    for count in (9, 14):
        given = [Torch("cpu").array(x) for x in random_structure(0, count, 3.0, True)[:2]]
        assert_same(compiled(*given), to_numpy(search(*given)))
