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
    r"""The continuous-filter convolution of `SchNet`.

    $$
    x'_i = W_2 \sum_{j \to i} W_1 x_j \odot \operatorname{nn}(\operatorname{basis}(d_{ij})) \,
      f(d_{ij}) + b
    $$

    where $d_{ij}$ is the length of an edge, and $f$ is the envelope. With `both_ways`, each edge of
    the graph also stands for its reverse, which has the same filter.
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
    r"""Predicts the energy of atomic structures, with filters that are functions of distance.

    Schütt et al. 2017, "SchNet: A continuous-filter convolutional neural network for modeling
    quantum interactions".

    Each atom starts from an embedding of its element, and each interaction block computes

    $$
    x'_i = x_i + g\left(\sum_{j \to i} W x_j \odot \operatorname{filter}(d_{ij}) \, f(d_{ij})\right)
    $$

    where $d_{ij}$ is the distance between two atoms, $f$ is a `CosineCutoff`, and $g$ is a small
    network. A last network gives each atom's energy, and `readout` reduces those over each
    structure.

    Call it with the atomic numbers `z` of shape `[atoms]`, `pos` of shape `[atoms, 3]`, and
    optionally `batch`. Under `jax.jit`, pass `batch_size` with `batch`. It returns
    `[structures, 1]`.

    It finds the neighbours with `ops.neighbor_list`, which gets the keywords `cell`, `pbc` and
    `capacity`. To reuse a neighbour list of your own, pass it as `edge_index` and `shifts`.

    Args:
        hidden_channels: The width of an atom's features.
        num_filters: The width of a filter.
        num_interactions: The number of interaction blocks.
        num_gaussians: The number of Gaussians that expand a distance.
        cutoff: The distance from which atoms do not interact.
        interaction_graph: A function of `(pos, batch)` that gives the edges and their lengths, in
            place of any neighbour list. It is for molecules, with no periodic cell.
        max_num_neighbors: If given, each atom of a molecule keeps only this many nearest
            neighbours. The energy then jumps where two neighbours change places, so the default
            keeps all. PyG keeps any 32.
        readout: `"add"` or `"mean"`, over the atoms of a structure.
        dipole: Whether to return the length of the dipole moment in place of the energy. It needs
            ASE, for the atomic masses.
        mean: A shift of each atom's energy. It must be given together with `std`.
        std: A factor for each atom's energy, which applies before the shift.
        atomref: An energy for each element, by atomic number, which is added to each atom and then
            trained. An element that it leaves out starts at 0.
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
