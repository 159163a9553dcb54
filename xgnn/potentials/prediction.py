"""The energy of a model, with the forces and the stress that follow from it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from xgnn.core.arrays import Array
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.all_pairs import cross
from xgnn.core.primitives.spoiled import voided
from xgnn.layers.models import Potential
from xgnn.ops.capacity import refused
from xgnn.ops.frameworks import converted, framework_of, jax_namespace, namespace, torch_namespace
from xgnn.ops.periodic import as_cells, refuse_singular
from xgnn.ops.pools import global_add_pool
from xgnn.spec.hosts import host_of

_KEYWORDS = ("pbc", "edge_index", "shifts")


class Prediction(NamedTuple):
    """The result of [`predict`][xgnn.potentials.predict], in the model's own units.

    With energies in eV and positions in Å, the forces are in eV/Å and the stress is in eV/Å³.

    Attributes:
        energy: The energy of each structure, `[structures]`.
        forces: The force on each atom, `[atoms, 3]`, with zeros for padding.
        stress: The stress of each structure, `[structures, 3, 3]`, with ASE's sign. It is 0 for a
            cell with no volume, and None if there is no cell.
    """

    energy: Any
    forces: Any
    stress: Any


def _place(model: Any, pos: object) -> tuple[Namespace, Array | None]:
    """The framework of the positions, or else of the model; and an array on its device."""
    if framework_of(pos):
        return namespace(pos=pos)
    if (host := host_of(model)) is None:
        raise TypeError(
            "pos is a NumPy array and the model is a plain function, so neither tells the "
            "framework; convert the data with data.to('cpu') or jax.device_put(data)"
        )
    if host.framework == "torch":
        return torch_namespace(), next(model.parameters(), None)
    return jax_namespace(), None


def cutoff_of(model: object) -> float | None:
    """The attribute `cutoff` of the model or of its spec, if that is a number."""
    found = getattr(model, "cutoff", getattr(getattr(model, "spec", None), "cutoff", None))
    return float(found) if isinstance(found, int | float) else None


def least_cutoff(model: Any) -> float:
    """How far a list must reach, for the model and for any potential that it wraps."""
    if (own := cutoff_of(model)) is not None:
        return own
    if hasattr(model, "named_modules"):  # torch.compile follows this, but not the search for a host
        members = list(model.modules())
    else:
        members = list(host.modules(model).values()) if (host := host_of(model)) else []
    specs = [getattr(member, "spec", member) for member in members]
    return max([0.0, *[cutoff_of(spec) or 0.0 for spec in specs if isinstance(spec, Potential)]])


def _fields(model: object, data: object) -> tuple[Namespace, dict[str, Any]]:
    """The fields that `predict` reads, in the model's framework. A missing one is None."""
    names = "z", "pos", "batch", "cell", "cutoff", *_KEYWORDS
    fields: dict[str, Any] = {name: getattr(data, name, None) for name in names}
    if missing := [name for name in ("z", "pos") if fields[name] is None]:
        raise ValueError(f"data has no {missing[0]}; xgnn.data.from_ase gives it for ASE's Atoms")
    if fields["shifts"] is None:
        fields["edge_index"] = fields["cutoff"] = None
    xp, like = _place(model, fields["pos"])
    fields = {n: xp.asarray(x, like) if isinstance(x, np.ndarray) else x for n, x in fields.items()}
    fields["pos"] = converted(xp, "pos", fields["pos"], like)
    return xp, fields


def _stress(
    xp: Namespace, of_atoms: Array, cells: Array, by_cell: Array, batch: Array | None, count: int
) -> Array:
    """A strain moves the atoms and the cell's vectors alike, so its gradient sums those of both."""
    virial = global_add_pool(of_atoms.reshape(-1, 9), batch, count).reshape(-1, 3, 3)
    virial = virial + (cells[..., :, None] * by_cell[..., None, :]).sum(-3)
    volume = abs((cells[:, 0] * cross(xp, cells[:, 1], cells[:, 2])).sum(1))[:, None, None]
    symmetric = (virial + xp.moveaxis(virial, 1, 2)) / 2
    return symmetric * xp.cast(volume > 0, volume.dtype) / xp.where(volume > 0, volume, 1)


def _voided(xp: Namespace, flags: list[Array | None], *results: Array | None) -> Prediction:
    for flag in flags:
        results = tuple([voided(xp, flag, x) for x in results])
    return Prediction(*results)


def predict(model: Callable[..., Any], data: Any, **options: object) -> Prediction:
    r"""Computes the energy, the forces and the stress of a structure, or of a batch of them.

    $$
    F_i = -\frac{\partial E}{\partial r_i}, \qquad
    \sigma = \frac{1}{V} \frac{\partial E}{\partial \varepsilon}
    $$

    where $r_i$ is the position of atom $i$, $V$ is the volume of the cell, and $\varepsilon$ is a
    strain. Returns a [`Prediction`][xgnn.potentials.Prediction].

    The results have gradients with respect to the weights, so a loss on them trains the model. When
    you do not train in torch, call it inside `torch.no_grad()`, which is faster. It runs under
    `jax.jit` and `torch.compile`.

    Args:
        model: `SchNet`, `PaiNN`, or a module or a function of your own. It is called as
            `model(z, pos, batch, **keywords)`, and returns the energy of each structure. The
            keywords are `cell`, `pbc`, `edge_index`, `shifts` and `batch_size`, as far as `data`
            has them. `batch_size` comes from `data.num_graphs`.
        data: A `Data`, xgnn's or PyG's, with at least `z` and `pos`, as from `from_ase` or a
            loader. An `edge_index` without `shifts` is not passed on, since it may hold a
            molecule's bonds and not a neighbour list.
        **options: More keywords for the model, such as `capacity`.
    """
    xp, fields = _fields(model, data)
    pos, batch = fields["pos"], fields["batch"]
    count: Any = options.get("batch_size", getattr(data, "num_graphs", None))
    count = 1 if batch is None else count
    arrays = {name: fields[name] for name in ("z", "batch", *_KEYWORDS) if fields[name] is not None}
    options |= {} if batch is None or count is None else {"batch_size": count}

    def energy(arrays: Mapping[str, Any], pos: Array, *cell: Array) -> Array:
        given = {name: arrays[name] for name in _KEYWORDS if name in arrays}
        given |= {"cell": cell[0]} if cell else {}
        out: Array = model(arrays["z"], pos, arrays.get("batch"), **given | options)
        if out.ndim > 2 or (out.ndim == 2 and xp.differ(xp.shape(out)[1], 1)):
            shape = list(xp.shape(out))
            raise ValueError(f"the model gave shape {shape}; expected an energy for each structure")
        out = out.reshape(-1)
        if count is not None and xp.differ(xp.shape(out)[0], count):
            raise ValueError(f"the model gave {xp.shape(out)[0]} energies, for {count} structures")
        return out

    flags = []
    if framework_of(reach := fields["cutoff"]):  # a padded structure has 0
        is_short = (reach > 0) & (reach < least_cutoff(model) * (1 - 1e-6))
        flags.append(refused(xp, is_short, "short lists"))
    if fields["cell"] is None:
        value, (by_pos,) = xp.value_and_gradients(energy, arrays, pos)
        return _voided(xp, flags, value, -by_pos, None)
    cells = as_cells(xp, fields["cell"], pos, batch is not None)
    if cells.ndim == 2 and batch is not None:  # each structure needs a gradient of its own
        count = xp.extent(batch, "num_graphs") if count is None else count
        cells = xp.broadcast_to(cells, (count, 3, 3))
    # No search will look at the cell of a stored list, but a built-in potential checks it itself.
    if fields["shifts"] is not None and not isinstance(getattr(model, "spec", None), Potential):
        flags.append(refuse_singular(xp, pos, cells, arrays.get("pbc", True), batch))
    value, (by_pos, by_cell) = xp.value_and_gradients(energy, arrays, pos, cells)
    of_atoms = pos[:, :, None] * by_pos[:, None, :]
    cells, by_cell = cells.reshape(-1, 3, 3), by_cell.reshape(-1, 3, 3)
    stress = _stress(xp, of_atoms, cells, by_cell, batch, value.shape[0])
    return _voided(xp, flags, value, -by_pos, stress)
