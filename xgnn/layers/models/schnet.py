from collections.abc import Callable

from xgnn import ops
from xgnn.layers.dense import Chain, CosineCutoff, GaussianSmearing, ShiftedSoftplus, check_cutoff
from xgnn.layers.models.potential import (
    Atoms,
    Potential,
    References,
    by_element,
    dense_layer,
    element_embedding,
    reference_parts,
)
from xgnn.spec import Array, Buffer, Graph, Layer, Parts, Tied
from xgnn.spec.options import check_choice, check_counts, set_option


class CFConv(Layer):
    """x'_i = W_2 sum_j (W_1 x_j) * nn(basis_ij) envelope_ij, a continuous-filter convolution.

    With `both_ways`, each edge of the graph also stands for its reverse, which has the same filter.
    """

    channels: int
    num_gaussians: int
    num_filters: int

    def parts(self) -> dict[str, object]:
        width = self.num_filters
        steps = dense_layer(self.num_gaussians, width), ShiftedSoftplus(), dense_layer(width, width)
        return {
            "nn": Chain(steps),
            "lin1": dense_layer(self.channels, width, bias=False),
            "lin2": dense_layer(width, self.channels),
        }

    def forward(
        self, m: Parts, x: Array, graph: Graph, basis: Array, envelope: Array, both_ways: bool
    ) -> Array:
        filters = ops.edge_update(
            graph, lambda basis, envelope: m.nn(basis) * envelope, basis=basis, envelope=envelope
        )
        x = m.lin1(x)
        return m.lin2(
            ops.pair_spmm(graph, x, filters) if both_ways else ops.spmm(graph, x, filters)
        )


class InteractionBlock(Layer):
    """A `CFConv`, an activation and a linear map."""

    conv: CFConv

    def parts(self) -> dict[str, object]:
        lin = dense_layer(self.conv.channels, self.conv.channels)
        return {"conv": self.conv, "mlp": Tied("conv.nn"), "act": ShiftedSoftplus(), "lin": lin}

    def forward(
        self, m: Parts, x: Array, graph: Graph, basis: Array, envelope: Array, both_ways: bool
    ) -> Array:
        return m.lin(m.act(m.conv(x, graph, basis, envelope, both_ways)))


class SchNet(Potential):
    """The energy of each structure, from filters that are functions of the atoms' distances.

    Schütt et al. 2017, "SchNet: A continuous-filter convolutional neural network for modeling
    quantum interactions".

    Called with the atomic numbers z [atoms], pos [atoms, 3] and batch. It returns [structures, 1].
    It finds its neighbours with `ops.neighbor_list`, which gets the keywords cell, pbc and
    capacity, unless edge_index and shifts bring such a list. Under `jax.jit`, a batch needs
    batch_size.

    Args:
        hidden_channels: the width of an atom's features.
        num_filters: the width of a filter.
        num_interactions: the number of blocks.
        num_gaussians: the size of the basis of a distance.
        cutoff: the distance from which atoms do not interact.
        interaction_graph: a function of (pos, batch) that gives edges and their lengths, in place
            of any neighbour list. It is for molecules.
        max_num_neighbors: keeps only so many of the nearest, for molecules. The energy then jumps
            where two neighbours change places, so by default all are kept; PyG keeps any 32.
        readout: "add" or "mean", over the atoms.
        dipole: whether to give the length of the dipole moment instead. It needs ASE's masses.
        mean, std: if both are given, an atom's energy is scaled by `std` and shifted by `mean`.
        atomref: an energy for each element, by atomic number, which is added and then trained.
            That of an element which it leaves out starts at 0.
    """

    hidden_channels: int = 128
    num_filters: int = 128
    num_interactions: int = 6
    num_gaussians: int = 50
    cutoff: float = 10.0
    interaction_graph: Callable[..., tuple[Array, Array]] | None = None
    max_num_neighbors: int | None = None
    readout: str = "add"
    dipole: bool = False
    mean: float | None = None
    std: float | None = None
    atomref: References | None = None

    def __post_init__(self) -> None:
        check_counts(
            self, "hidden_channels", "num_filters", "num_interactions", "max_num_neighbors"
        )
        check_cutoff(self.cutoff)
        check_choice("readout", self.readout, ("add", "sum", "mean"))
        if (self.mean is None) != (self.std is None):
            raise ValueError(f"mean is {self.mean} and std is {self.std}; give both or neither")
        set_option(self, "atomref", None if self.atomref is None else by_element(self.atomref))
        for name, value in (("cutoff", self.cutoff), ("mean", self.mean), ("std", self.std)):
            set_option(self, name, None if value is None else float(value))

    def parts(self) -> dict[str, object]:
        width = self.hidden_channels
        block = InteractionBlock(CFConv(width, self.num_gaussians, self.num_filters))
        return {
            "atomic_mass": _atomic_masses() if self.dipole else None,
            "embedding": element_embedding(width),
            "interaction_graph": self.interaction_graph,
            "distance_expansion": GaussianSmearing(0.0, self.cutoff, self.num_gaussians),
            "envelope": CosineCutoff(self.cutoff),
            "interactions": [block] * self.num_interactions,
            "lin1": dense_layer(width, width // 2),
            "act": ShiftedSoftplus(),
            "lin2": dense_layer(width // 2, 1),
            **reference_parts(self.atomref),
        }

    def edges(self, m: Parts, atoms: Atoms) -> tuple[Graph, Array, bool]:
        """The graph, its edges' lengths, and whether each edge stands for both directions."""
        pos, most = atoms.pos, self.max_num_neighbors
        if m.interaction_graph is None and most is None:
            edge_index, shifts = ops.half_list(
                *atoms.neighbors(self.cutoff), check=atoms.edge_index is not None
            )
            graph = ops.as_graph(edge_index, pos)[0]
            return graph, ops.norm(atoms.vectors(graph, shifts)), True
        if atoms.cell is not None or atoms.pbc is not True:
            pos = ops.in_open_space(pos, atoms.pbc)
        if m.interaction_graph is None and most is not None:
            graph = ops.nearest_graph(pos, None, most + 1, atoms.batch)  # with each atom itself
            is_loop = ops.sources(graph) == ops.targets(graph)
            vectors = ops.edge_vectors(pos, graph, batch=atoms.batch)
            return graph, ops.where(is_loop, self.cutoff, ops.norm(vectors)), False
        batch = ops.zeros_like(atoms.z) if atoms.batch is None else atoms.batch
        found = m.interaction_graph(pos, batch)
        graph = ops.as_graph(found[0], pos)[0]
        return graph, ops.fill_padding(graph, found[1], self.cutoff), False

    def energy(self, m: Parts, atoms: Atoms) -> Array:
        graph, distance, both_ways = self.edges(m, atoms)
        basis, envelope = m.distance_expansion(distance), m.envelope(distance)[:, None]
        x = atoms.embedded(m.embedding)
        for block in m.interactions:
            x = x + block(x, graph, basis, envelope, both_ways)
        x = m.lin2(m.act(m.lin1(x)))
        if self.dipole:
            return _dipole_moment(x, ops.lookup(m.atomic_mass, atoms.z, "z")[:, None], atoms)
        if self.mean is None or self.std is None:
            return atoms.total(x, m.atomref, 0, self.readout)
        return atoms.total(x * self.std, m.atomref, self.mean, self.readout)


def _atomic_masses() -> Buffer:
    from ase.data import atomic_masses

    return Buffer(atomic_masses.shape, tuple(atomic_masses.tolist()), constant=True)


def _dipole_moment(charges: Array, masses: Array, atoms: Atoms) -> Array:
    """Its length, about each structure's centre of mass."""
    members = ops.Members(charges, atoms.batch, atoms.batch_size)
    pos, mass = members.masked(atoms.pos), members.mean(masses)
    centre = members.mean(masses * pos) / ops.where(mass == 0, 1, mass)
    moment = ops.aggregate(members.graphs(), charges * (pos - members.spread(centre)))
    return ops.norm(moment)[:, None]
