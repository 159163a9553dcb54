"""Sums the reference energies of a structure's atoms, in float64."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

# An energy for each atomic number. The keys may be their digits, as JSON leaves them.
Reference: TypeAlias = Mapping[int, float] | Mapping[str, float]


def reference_energy(reference: Reference, numbers: NDArray[np.integer]) -> float:
    if not isinstance(reference, Mapping) or not all(str(key).isdigit() for key in reference):
        raise TypeError(f"reference is {reference!r}; expected an energy for each atomic number")
    table = {int(number): float(energy) for number, energy in reference.items()}
    elements, counts = np.unique(numbers, return_counts=True)
    if missing := sorted(set(elements.tolist()) - table.keys()):
        raise ValueError(f"reference has no energy for the atomic numbers {missing}")
    return float(counts @ np.array([table[number] for number in elements.tolist()]))
