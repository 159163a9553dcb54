"""Converts ASE's structures, which is how files of atoms are read."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from xgnn.core.record import Data
from xgnn.core.references import Reference, reference_energy
from xgnn.ops.periodic import neighbor_list

if TYPE_CHECKING:
    import ase

_LABELS = ("energy", "forces", "stress")


def _are_labels(atoms: Any, key: str, stale: str) -> bool:
    """Whether the results of the atoms' calculator hold for the atoms as they are now."""
    if stale == "keep" or not (changes := atoms.calc.check_state(atoms)):
        return True
    # What xgnn's calculator remembers is a model's last prediction, and not a label.
    is_own = any(cls.__module__.startswith("xgnn.") for cls in type(atoms.calc).__mro__)
    if stale == "drop" or is_own:
        return False
    raise ValueError(
        f"the atoms' {', '.join(changes)} changed after their {key} was computed. Pass "
        "stale='keep' if the labels still hold, as after translate() or wrap(), or "
        "stale='drop' to leave them out"
    )


def _stored(atoms: Any, key: str, stale: str) -> NDArray[Any] | None:
    """The value called `key`, with a row for each atom or one for the structure; or None."""
    from ase.outputs import all_outputs

    results = getattr(atoms.calc, "results", {})
    if key in results and _are_labels(atoms, key, stale):
        is_of_atoms = "natoms" in getattr(all_outputs.get(key), "shapespec", ())
        return np.array(results[key]) if is_of_atoms else np.array(results[key])[None]
    if key in atoms.arrays:
        return np.array(atoms.arrays[key])
    return np.array(atoms.info[key])[None] if key in atoms.info else None


def _label(name: str, key: str, value: NDArray[Any], count: int) -> NDArray[np.float64]:
    from ase.stress import voigt_6_to_full_3x3_stress

    if name == "stress" and value.size == 6:
        value = voigt_6_to_full_3x3_stress(value.ravel())
    shape = {"energy": (1,), "forces": (count, 3), "stress": (1, 3, 3)}[name]
    if value.dtype.kind not in "iuf" or value.size != np.prod(shape):
        raise ValueError(
            f"{key} holds {value.size} values of {value.dtype}; as the {name} it needs "
            f"{np.prod(shape)} numbers"
        )
    return value.astype(np.float64).reshape(shape)


def from_ase(
    atoms: "ase.Atoms",
    cutoff: float | None = None,
    *,
    reference: Reference | None = None,
    keys: Mapping[str, str] | None = None,
    dtype: DTypeLike = np.float32,
    stale: Literal["raise", "keep", "drop"] = "raise",
) -> Data:
    """Converts an `ase.Atoms` to a graph, so that any file that `ase.io.read` opens can be used.

    The graph always has these fields:

    | Field | Shape |
    |---|---|
    | `z`, the atomic numbers | `[atoms]` |
    | `pos` | `[atoms, 3]` |
    | `cell` | `[1, 3, 3]` |
    | `pbc` | `[1, 3]` |

    It also has `energy` of shape `[1]`, `forces` of shape `[atoms, 3]` and `stress` of shape
    `[1, 3, 3]`, where the structure holds them. They come from the calculator's results, or else
    from `atoms.arrays` or `atoms.info`. No calculator is run. A `DataLoader` joins such graphs,
    with one cell for each structure.

    Args:
        atoms: The structure.
        cutoff: If given, the graph also gets the `edge_index` and the `shifts` that
            [`ops.neighbor_list`][xgnn.ops.neighbor_list] finds within this distance, and `cutoff`
            as a field of shape `[1]`.
        reference: The energy of each element, from `potentials.fit_reference`. The sum over the
            atoms is subtracted from `energy`.
        keys: A dict from a field's name to its name in the structure, such as
            `{"energy": "REF_energy"}`. It may also name fields of your own.
        dtype: The dtype of the floats. Without a `reference`, `energy` stays float64, since float32
            cannot resolve a meV in a total energy.
        stale: What to do with the calculator's results if the atoms have changed since they were
            computed. `"raise"` raises a `ValueError`, and `"drop"` leaves them out. `"keep"` takes
            them as they are, which is right after a translation, but not after a rotation. The
            old predictions of xgnn's own `Calculator` are left out without an error.
    """
    from ase import Atoms

    if not isinstance(atoms, Atoms):
        raise TypeError(f"atoms has type {type(atoms).__name__}; expected one ase.Atoms")
    if stale not in ("raise", "keep", "drop"):
        raise ValueError(f"stale is {stale!r}; expected 'raise', 'keep' or 'drop'")
    pos, cell = atoms.positions.astype(dtype), atoms.cell.array[None].astype(dtype)
    data = Data(z=atoms.numbers.astype(np.int64), pos=pos, cell=cell, pbc=atoms.pbc[None].copy())
    for name, key in (dict(zip(_LABELS, _LABELS, strict=True)) | dict(keys or {})).items():
        if (value := _stored(atoms, key, stale)) is None:
            if name in (keys or ()):
                known = sorted([*atoms.info, *atoms.arrays, *getattr(atoms.calc, "results", ())])
                raise KeyError(f"the atoms have no {key!r} for their positions; they have {known}")
            continue
        value = _label(name, key, value, len(atoms)) if name in _LABELS else value
        if name == "energy" and reference is not None:
            value = value - reference_energy(reference, atoms.numbers)
        is_narrowed = value.dtype.kind == "f" and (name != "energy" or reference is not None)
        setattr(data, name, value.astype(dtype) if is_narrowed else value)
    if cutoff is not None:
        data.edge_index, data.shifts = neighbor_list(data.pos, cutoff, data.cell, data.pbc)
        data.cutoff = np.array([cutoff], dtype)
    return data
