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
    r"""The message block of `PaiNN`, for scalar features $s$ and vector features $v$.

    $$
    \begin{aligned}
    [a_{ij}, b_{ij}, c_{ij}] &= \operatorname{context}(s_j) \odot
      \operatorname{filter}(\operatorname{basis}(d_{ij})) \, f(d_{ij}) \\
    s'_i &= s_i + \sum_{j \to i} a_{ij} \\
    v'_i &= v_i + \sum_{j \to i} \left(b_{ij} \odot v_j + c_{ij} \hat{r}_{ij}\right)
    \end{aligned}
    $$

    where $d_{ij}$ is the length of an edge, $\hat{r}_{ij}$ is its direction, and $f$ is the
    envelope.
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
    r"""The update block of `PaiNN`, which mixes each atom's scalar and vector features.

    $$
    \begin{aligned}
    [a, b, c] &= \operatorname{context}([s, \|V v\|]) \\
    s' &= s + a + b \odot \langle U v, V v \rangle \\
    v' &= v + c \odot U v
    \end{aligned}
    $$
    """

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
    r"""Predicts the energy of atomic structures, with vector features that rotate with the atoms.

    Schütt, Unke and Gastegger 2021, "Equivariant message passing for the prediction of tensorial
    properties and molecular spectra".

    Each atom has scalar features $s_i$ and vector features $v_i$. Each block sends messages between
    the atoms, and then mixes the two kinds of features within each atom:

    $$
    \begin{aligned}
    s'_i &= s_i + \sum_{j \to i} a_{ij} \\
    v'_i &= v_i + \sum_{j \to i} \left(b_{ij} \odot v_j + c_{ij} \hat{r}_{ij}\right) \\
    s''_i &= s'_i + a_i + b_i \odot \langle U v'_i, V v'_i \rangle \\
    v''_i &= v'_i + c_i \odot U v'_i
    \end{aligned}
    $$

    Here $\hat{r}_{ij}$ is the direction of an edge. Networks compute $a_{ij}$, $b_{ij}$ and
    $c_{ij}$ from $s_j$ and the edge's length, and $a_i$, $b_i$ and $c_i$ from $s'_i$ and
    $\|V v'_i\|$. The energy is the sum over the atoms of a network of $s_i$.

    Call it with the atomic numbers `z` of shape `[atoms]`, `pos` of shape `[atoms, 3]`, and
    optionally `batch`. It takes the same keywords as `SchNet`, such as `cell`, and returns
    `[structures, 1]`.

    Args:
        hidden_channels: The number of an atom's scalar features, and of its vector features.
        num_interactions: The number of blocks.
        num_radial: The number of Bessel functions that expand a distance.
        cutoff: The distance from which atoms do not interact.
        mean: A shift of each atom's energy.
        std: A factor for each atom's energy, which applies before the shift.
        atomref: An energy for each element, by atomic number, which is added to each atom and then
            trained. An element that it leaves out starts at 0.
        eps: What is added under the square root of a vector feature's length. Without it the energy
            has a cusp wherever such a vector passes through 0, and molecular dynamics drift.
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
