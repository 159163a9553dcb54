"""What the interatomic potentials share: their call, and the sum of the atoms' energies."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from xgnn import ops
from xgnn.layers.dense import Embedding, Linear, Named
from xgnn.spec import Array, Buffer, Graph, Layer, Parameter, Part, Parts, Periodic, Sampler, Size

# The energy of each element's atom, by atomic number.
References: TypeAlias = Mapping[int, float] | Sequence[float] | Array
_ELEMENTS = 100


def dense_layer(in_channels: int, out_channels: int, bias: bool = True) -> Linear:
    """A `Linear` whose weights start from Glorot's distribution, and whose bias starts at 0."""
    return Linear(in_channels, out_channels, bias, "glorot", "zeros")


def element_embedding(channels: int) -> Embedding:
    """An `Embedding` of the atomic numbers below 100. The row for 0, a dummy atom, stays zeros."""
    return Embedding(_ELEMENTS, channels, padding_idx=0)


def by_element(given: References) -> tuple[float, ...]:
    """Checks an `atomref` option, and returns a plain number for each atomic number."""
    listed = given.tolist() if hasattr(given, "tolist") else given
    table = dict(listed if isinstance(listed, Mapping) else enumerate(np.ravel(listed)))
    table = {int(key) if str(key).isdigit() else key: x for key, x in table.items()}  # as from JSON
    if not table.keys() <= set(range(_ELEMENTS)) or not all(map(math.isfinite, table.values())):
        raise ValueError(f"atomref needs finite energies, for atomic numbers below {_ELEMENTS}")
    return tuple(float(table.get(number, 0)) for number in range(_ELEMENTS))


@dataclass(frozen=True)
class _Column:
    values: tuple[float, ...]

    def sample(self, host: Sampler, shape: tuple[int, ...]) -> Array:
        runs = itertools.groupby(self.values)
        return ops.concat([host.full((len(list(run)), 1), value) for value, run in runs], 0)


def reference_parts(atomref: References | None) -> dict[str, object]:
    """The trained table `atomref`, and its first values, under PyG's names."""
    if atomref is None:
        return {"atomref": None}
    values, shape = by_element(atomref), (_ELEMENTS, 1)
    first: Any = tuple((value,) for value in values)
    return {
        "initial_atomref": Buffer(shape, first, constant=True),
        "atomref": Named({"weight": Parameter(shape, _Column(values))}),
    }


class Atoms(NamedTuple):
    """The arguments of a call of a `Potential`."""

    z: Array
    pos: Array
    batch: Array | None
    cell: Array | None
    pbc: Periodic
    edge_index: Array | None
    shifts: Array | None
    batch_size: Size | None
    capacity: Size | None

    def neighbors(self, cutoff: float) -> tuple[Array, Array | None]:
        """The call's neighbour list as `(edge_index, shifts)`, or a new one if it has none."""
        if self.edge_index is not None:
            return self.edge_index, self.shifts
        found = ops.neighbor_list(self.pos, cutoff, self.cell, self.pbc, self.batch, self.capacity)
        return found[0], None if self.cell is None else found[1]

    def embedded(self, embedding: Part) -> Array:
        """Each atom's row of an `element_embedding`."""
        try:
            return embedding(self.z)
        except IndexError as error:
            raise IndexError(f"z has an atomic number that the model lacks: {error}") from None

    def vectors(self, graph: Graph, shifts: Array | None) -> Array:
        """The vector of each edge, from its target to its source."""
        return ops.edge_vectors(self.pos, graph, shifts, self.cell, self.batch)

    def _pooled(self, x: Array, readout: str) -> Array:
        if self.batch is None and readout != "mean":
            return x.sum(0)[None]
        return ops.aggregate(ops.Members(x, self.batch, self.batch_size).graphs(), x, readout)

    def total(self, energies: Array, atomref: Part | None, mean: float, readout: str) -> Array:
        """Reduces the atoms' energies `[atoms, 1]` over each structure, with their offsets added.

        The offsets are `mean` and each element's `atomref`. They can be far larger than the
        energies, so their integer parts are summed separately, which is exact. The total is then
        rounded only once.
        """
        energies = ops.widen(energies)
        if atomref is None and mean == 0:
            return self._pooled(energies, readout)
        whole, rest = ops.full_like(energies, math.floor(mean)), energies + mean % 1
        if atomref is not None:
            own = ops.lookup(atomref.weight, self.z, "z")
            floor = ops.floor(ops.stop_gradient(own))
            whole, rest = whole + floor, rest + (own - floor)
        both = self._pooled(ops.concat([whole, rest]), readout)
        return both[:, :1] + both[:, 1:]


class Potential(Layer):
    """The base of a model whose energy is a sum over the atoms. A subclass writes `energy`."""

    takes_batch = True

    def energy(self, m: Parts, atoms: Atoms) -> Array:
        """Computes the energy of each structure, as `[structures, 1]`."""
        raise NotImplementedError(f"{type(self).__name__} has no energy method")

    def forward(
        self,
        m: Parts,
        z: Array,
        pos: Array,
        batch: Array | None = None,
        *,
        cell: Array | None = None,
        pbc: Periodic = True,
        edge_index: Array | None = None,
        shifts: Array | None = None,
        batch_size: Size | None = None,
        capacity: Size | None = None,
    ) -> Array:
        if z.ndim != 1 or not ops.may_have_rows(pos, ops.static_shape(z)[0]):
            shapes = f"{list(ops.static_shape(z))} and pos {list(ops.static_shape(pos))}"
            raise ValueError(f"z has shape {shapes}; expected [atoms] and [atoms, 3]")
        if edge_index is None and shifts is not None:
            raise ValueError("shifts are given, but no edge_index")
        if edge_index is not None and capacity is not None:
            raise ValueError(
                "capacity is for building a neighbour list, but edge_index brings one, which would "
                "not follow the atoms; leave one of the two out"
            )
        if edge_index is not None and cell is not None:  # no search will look at the cell
            pos = ops.in_cells(pos, cell, pbc, batch)
        given = cell, pbc, edge_index, shifts, batch_size, capacity
        return self.energy(m, Atoms(z, pos, batch, *given))
