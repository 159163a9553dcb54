"""The energy of each element's atom, which is taken from a structure's energy in float64."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from xgnn.ops.frameworks import to_numpy


def fit_reference(structures: Iterable[Any]) -> dict[int, float]:
    """Fits an energy for each element, so that a model has to learn only what is left.

    It solves a least-squares problem in float64, in which a structure's energy is the sum of its
    atoms' energies. If the compositions allow many best fits, as the frames of one molecule do, it
    takes the fit with the smallest norm. Returns a dict from atomic number to energy.

    Args:
        structures: `Data` objects with `z` and `energy`, as from `from_ase`.
    """
    numbers, energies = [], []
    for place, structure in enumerate(structures):
        energy = np.ravel(to_numpy(getattr(structure, "energy", ())))
        if energy.size != 1 or not np.isfinite(energy[0]) or not hasattr(structure, "z"):
            raise ValueError(f"structure {place} needs z and one finite energy, as from from_ase")
        numbers.append(to_numpy(structure.z))
        energies.append(float(energy[0]))
    if not numbers:
        raise ValueError("there are no structures to fit")
    elements = np.unique(np.concatenate(numbers))
    counts = np.array([(z[:, None] == elements).sum(0) for z in numbers], np.float64)
    fitted = np.linalg.lstsq(counts, energies, rcond=None)[0]
    return dict(zip(elements.tolist(), fitted.tolist(), strict=True))
