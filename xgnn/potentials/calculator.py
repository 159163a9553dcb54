"""Serves a model of either framework to ASE."""

import copy
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from ase import Atoms
from ase.calculators import calculator
from ase.stress import full_3x3_to_voigt_6_stress
from numpy.typing import NDArray

from xgnn import ops
from xgnn.core.options import check_choice
from xgnn.core.record import Data
from xgnn.core.references import Reference, reference_energy
from xgnn.ops.frameworks import jax_namespace, to_numpy
from xgnn.potentials.prediction import Prediction, cutoff_of, least_cutoff, predict
from xgnn.spec.hosts import host_of

_HEADROOM = 1.25  # of a padded list, so that it seldom outgrows its compiled size


class _List(NamedTuple):
    """A neighbour list, for the positions plus `moves`, which bring each atom into the cell."""

    atoms: Atoms  # as they were
    moves: NDArray[np.float64]
    edge_index: NDArray[np.int64]
    shifts: NDArray[np.int32]

    @staticmethod
    def of(atoms: Atoms, reach: float) -> "_List":
        edge_index, shifts = ops.neighbor_list(atoms.positions, reach, atoms.cell.array, atoms.pbc)
        # An atom that has drifted far from the cell would lose its digits in float32.
        periodic = atoms.cell.array * atoms.pbc[:, None]
        wraps = (
            np.floor(atoms.positions @ np.linalg.pinv(periodic) + 1e-9).astype(np.int32) * atoms.pbc
        )
        shifts += wraps[edge_index[0]] - wraps[edge_index[1]]
        return _List(atoms, -wraps @ periodic, edge_index, shifts)

    def serves(self, atoms: Atoms, skin: float) -> bool:
        old = self.atoms
        if len(old) != len(atoms) or (old.cell != atoms.cell).any() or (old.pbc != atoms.pbc).any():
            return False
        return bool((np.square(atoms.positions - old.positions).sum(1) <= (skin / 2) ** 2).all())

    def padded(self, length: int) -> "_List":
        spare = length - len(self.shifts)
        edge_index = np.pad(self.edge_index, [(0, 0), (0, spare)], constant_values=-1)
        return self._replace(
            edge_index=edge_index, shifts=np.pad(self.shifts, [(0, spare), (0, 0)])
        )


def _in_torch(model: Any, data: Data) -> Prediction:
    import torch

    weights = model.parameters() if isinstance(model, torch.nn.Module) else ()
    like = next((x for x in weights if x.is_floating_point()), torch.empty(0))
    data = data.to(like.device)
    data.pos = data.pos.to(torch.promote_types(like.dtype, torch.float32))
    with torch.no_grad():
        return predict(model, data)


class _Compiled:
    """`predict` under `jax.jit`. A copy or a pickle compiles it again."""

    def __init__(self, model: Callable[..., Any]) -> None:
        import jax

        jax_namespace()  # makes `Data` a pytree
        self._model, self._predict = model, jax.jit(lambda data: predict(model, data))

    def __call__(self, data: Data) -> Prediction:
        found: Prediction = self._predict(data)
        return found

    def __reduce__(self) -> tuple[object, ...]:
        return _Compiled, (self._model,)


class Calculator(calculator.Calculator):
    """An ASE calculator that gets the energy, the forces and the stress from a model.

    ```python
    atoms.calc = Calculator(model)
    forces = atoms.get_forces()
    ```

    It keeps its neighbour list until an atom has moved by half the skin, or the cell has changed.
    For JAX the list is padded. The model is then compiled again only for another number of atoms,
    or if the list outgrows its padding.

    Args:
        model: A torch, Flax or Equinox module, or a function, that is called as in
            [`predict`][xgnn.potentials.predict]. A module is copied in evaluation mode, so later
            training does not change the calculator. Bind a Linen module to its variables first.
        cutoff: The distance up to which the model sees neighbours. By default it is the model's
            attribute `cutoff`.
        skin: How far past the cutoff the list reaches. The model must ignore the edges that are
            longer than its cutoff.
        reference: The energy of each element, from
            [`fit_reference`][xgnn.potentials.fit_reference]. These energies are added to the
            model's energy in float64.
        framework: `"torch"` or `"jax"`. Only a plain function needs it. Such a function gets arrays
            of the framework's default float dtype.
    """

    implemented_properties: ClassVar = ["energy", "free_energy", "forces", "stress"]  # type: ignore[misc]

    def __init__(
        self,
        model: Callable[..., Any],
        cutoff: float | None = None,
        skin: float = 0.5,
        reference: Reference | None = None,
        framework: str | None = None,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        if (host := host_of(model)) is not None:
            model, framework = host.frozen(model), framework or host.framework
        check_choice("framework", framework, (host.framework,) if host else ("torch", "jax"))
        if (cutoff := cutoff_of(model) if cutoff is None else cutoff) is None:
            raise ValueError("the model has no number as its attribute cutoff; pass cutoff=")
        if cutoff < (own := least_cutoff(model)):
            raise ValueError(
                f"cutoff is {cutoff}, which would hide neighbours within the model's {own}"
            )
        if not 0 <= skin < math.inf:
            raise ValueError(f"skin is {skin}; expected a distance, or 0")
        self._cutoff, self._reach = float(cutoff), float(cutoff + skin)
        self._reference = copy.copy(reference)
        self._pads = framework == "jax"
        self._predict = _Compiled(model) if self._pads else functools.partial(_in_torch, model)
        self._list: _List | None = None
        self._lengths: dict[int, int] = {}  # of the padded list, for each number of atoms

    @property
    def cutoff(self) -> float:
        """The distance up to which the model sees neighbours."""
        return self._cutoff

    @property
    def skin(self) -> float:
        """How far past the cutoff the neighbour list reaches."""
        return self._reach - self._cutoff

    @property
    def reference(self) -> Reference | None:
        """The energy of each element that is added to the model's energy, or None."""
        return self._reference

    def set(self, **options: object) -> dict[str, object]:
        """Raises a `TypeError` for any option, since setting one would have no effect."""
        if options:
            raise TypeError(f"{', '.join(options)} cannot be set; make a new Calculator")
        return {}

    def _list_for(self, atoms: Atoms) -> _List:
        if self._list is not None and self._list.serves(atoms, self.skin):
            return self._list
        self._list = _List.of(atoms.copy(), self._reach)
        if self._pads:
            if (needed := len(self._list.shifts)) > self._lengths.get(len(atoms), -1):
                self._lengths[len(atoms)] = int(needed * _HEADROOM) + 16
            self._list = self._list.padded(self._lengths[len(atoms)])
        return self._list

    def calculate(
        self,
        atoms: Atoms | None = None,
        properties: Sequence[str] = ("energy",),
        system_changes: Sequence[str] = tuple(calculator.all_changes),
    ) -> None:
        """Computes all properties of `atoms` into `self.results`. ASE calls it when it needs to."""
        super().calculate(atoms, properties, system_changes)  # type: ignore[no-untyped-call]
        self.results = {}
        own: Any = self.atoms
        base = 0.0 if self._reference is None else reference_energy(self._reference, own.numbers)
        _, moves, edge_index, shifts = self._list_for(own)
        data = Data(z=own.numbers, pos=own.positions + moves, cell=own.cell.array, pbc=own.pbc)
        data.edge_index, data.shifts = edge_index, shifts
        energy, forces, stress = (to_numpy(x).astype(np.float64) for x in self._predict(data))
        total = base + float(energy[0])
        self.results = {"energy": total, "free_energy": total, "forces": forces}
        if own.cell.volume > 0:
            self.results["stress"] = full_3x3_to_voigt_6_stress(stress[0])
