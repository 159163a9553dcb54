"""Structures of atoms for the tests, and ASE's neighbour list as their oracle."""

from typing import NamedTuple

import numpy as np

from support.backends import optional


class Structure(NamedTuple):
    pos: np.ndarray
    cell: np.ndarray
    pbc: np.ndarray

    def atoms(self, numbers=None):
        numbers = np.ones(len(self.pos), int) if numbers is None else numbers
        return optional("ase").Atoms(numbers, self.pos, cell=self.cell, pbc=self.pbc)


def random_structure(seed, count=None, size=None, pbc=None):
    """Triclinic, of either hand, with atoms up to two cells outside."""
    rng = np.random.default_rng(seed)
    size = rng.choice([1.5, 4, 9], 3) if size is None else np.full(3, size)
    turned = np.linalg.qr(rng.normal(size=(3, 3)))[0] * rng.choice([-1, 1])
    cell = size[:, None] * (np.eye(3) + rng.uniform(-0.35, 0.35, (3, 3))) @ turned
    pbc = rng.random(3) < 0.7 if pbc is None else np.broadcast_to(pbc, 3).copy()
    count = rng.integers(1, 25) if count is None else count
    return Structure(
        (rng.random((count, 3)) + rng.integers(-2, 3, (count, 3)) * pbc) @ cell, cell, pbc
    )


def in_order(source, target, shifts):
    order = np.lexsort((*shifts.T[::-1], source, target))
    return np.stack([source, target])[:, order], shifts[order]


def by_ase(structure, cutoff):
    """ASE's pairs and shifts, in xgnn's order."""
    optional("ase")
    from ase.neighborlist import neighbor_list

    target, source, shifts = neighbor_list("ijS", structure.atoms(), cutoff)
    return in_order(source, target, shifts)
