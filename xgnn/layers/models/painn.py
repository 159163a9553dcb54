from collections.abc import Mapping
from typing import Any

from xgnn import ops
from xgnn.layers.dense import Activation, BesselBasis, Chain, CosineCutoff, check_cutoff
from xgnn.layers.models.potential import (
    Atoms,
    Potential,
    References,
    by_element,
    dense_layer,
    element_embedding,
    reference_parts,
)
from xgnn.spec import Array, Graph, Layer, Parts
from xgnn.spec.options import check_counts, set_option


def _network(first: int, hidden: int, last: int) -> Chain:
    return Chain((dense_layer(first, hidden), Activation("silu"), dense_layer(hidden, last)))


class PaiNNMessage(Layer):
    """s'_i = s_i + sum_j a_ij and v'_i = v_i + sum_j (b_ij v_j + c_ij direction_ij),

    where [a, b, c] = context(s_j) * filter(basis_ij) envelope_ij.
    """

    channels: int
    num_radial: int

    def parts(self) -> dict[str, object]:
        width = self.channels
        return {
            "context": _network(width, width, 3 * width),
            "filter": dense_layer(self.num_radial, 3 * width),
        }

    def forward(
        self, m: Parts, s: Array, v: Array, graph: Graph, edges: Mapping[str, Any]
    ) -> tuple[Array, Array]:
        """`edges` has each edge's basis, envelope and direction."""

        def message(
            context_j: Array, v_j: Array, basis: Array, envelope: Array, direction: Array
        ) -> Array:
            a, b, c = ops.split((context_j * m.filter(basis) * envelope)[:, None], 3)
            return ops.concat([a, b * v_j + c * direction[:, :, None]], 1)

        change = ops.propagate(graph, message, context=m.context(s), v=v, **edges)
        return s + change[:, 0], v + change[:, 1:]


class PaiNNUpdate(Layer):
    """s' = s + a + b <U v, V v> and v' = v + c U v, where [a, b, c] = context([s, |V v|])."""

    channels: int
    eps: float

    def parts(self) -> dict[str, object]:
        width = self.channels
        return {
            "mix": dense_layer(width, 2 * width, bias=False),
            "context": _network(2 * width, width, 3 * width),
        }

    def forward(self, m: Parts, s: Array, v: Array) -> tuple[Array, Array]:
        left, right = ops.split(m.mix(v), 2)
        length = ops.sqrt((right * right).sum(1) + self.eps)
        a, b, c = ops.split(m.context(ops.concat([s, length])), 3)
        return s + a + b * (left * right).sum(1), v + c[:, None] * left


class PaiNN(Potential):
    """The energy of each structure, from scalar and vector features that turn with the atoms.

    Schütt, Unke and Gastegger 2021, "Equivariant message passing for the prediction of tensorial
    properties and molecular spectra".

    It is called as `SchNet` is, and returns [structures, 1].

    Args:
        hidden_channels: the number of an atom's scalar features, and of its vectors.
        num_interactions: the number of blocks, each a message and an update.
        num_radial: the size of the basis of a distance.
        cutoff: the distance from which atoms do not interact.
        mean, std: an atom's energy is scaled by `std` and shifted by `mean`.
        atomref: an energy for each element, by atomic number, which is added and then trained.
            That of an element which it leaves out starts at 0.
        eps: is added under the root of a vector feature's length. Without it the energy has a cusp
            wherever one passes through 0, and molecular dynamics drift.
    """

    hidden_channels: int = 128
    num_interactions: int = 3
    num_radial: int = 20
    cutoff: float = 5.0
    mean: float = 0.0
    std: float = 1.0
    atomref: References | None = None
    eps: float = 1e-4

    def __post_init__(self) -> None:
        check_counts(self, "hidden_channels", "num_interactions")
        check_cutoff(self.cutoff)
        if not self.eps > 0:
            raise ValueError(f"eps is {self.eps}; expected a positive number")
        set_option(self, "atomref", None if self.atomref is None else by_element(self.atomref))
        for name in ("cutoff", "mean", "std"):
            set_option(self, name, float(getattr(self, name)))

    def parts(self) -> dict[str, object]:
        width, depth = self.hidden_channels, self.num_interactions
        return {
            "embedding": element_embedding(width),
            "basis": BesselBasis(self.cutoff, self.num_radial),
            "envelope": CosineCutoff(self.cutoff),
            "messages": [PaiNNMessage(width, self.num_radial)] * depth,
            "updates": [PaiNNUpdate(width, self.eps)] * depth,
            "output": _network(width, width // 2, 1),
            **reference_parts(self.atomref),
        }

    def energy(self, m: Parts, atoms: Atoms) -> Array:
        edge_index, shifts = atoms.neighbors(self.cutoff)
        graph = ops.as_graph(edge_index, atoms.pos)[0]
        s = atoms.embedded(m.embedding)
        vectors = atoms.vectors(graph, shifts) + ops.zeros_like(s, shape=(1,))  # as wide as `s`
        distance = ops.norm(vectors)
        geometry = {
            "basis": m.basis(distance),
            "envelope": m.envelope(distance)[:, None],
            "direction": vectors / ops.where(distance == 0, 1, distance)[:, None],
        }
        v = ops.zeros_like(s, shape=(s.shape[0], 3, self.hidden_channels))
        for message, update in zip(m.messages, m.updates, strict=True):
            sent = message(s, v, graph, geometry)
            updated = update(sent[0], sent[1])
            s, v = updated[0], updated[1]
        return atoms.total(m.output(s) * self.std, m.atomref, self.mean, "add")
