"""The energy of each element's atom, which is taken from a structure's energy in float64."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from xgnn.ops.frameworks import to_numpy


def fit_reference(structures: Iterable[Any]) -> dict[int, float]:
    """The energy for each atomic number whose sums fit the structures' best, by least squares.

    A structure is a `Data` with `z` and `energy`, as from `from_ase`. If the compositions leave the
    fit open, as those of a single molecule do, it is the smallest of the best.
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
