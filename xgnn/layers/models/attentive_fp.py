from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv import GATConv, Summing
from xgnn.layers.dense import GRUCell, Linear, bias_part, dropped, is_matrix
from xgnn.spec import (
    Adj,
    Array,
    Edges,
    Graph,
    Layer,
    Parameter,
    Part,
    Parts,
    Random,
    Size,
    called,
    convolution,
    glorot,
    single,
)
from xgnn.spec.options import check_count, check_counts, check_probability


class GATEConv(Summing):
    r"""The first layer of `AttentiveFP`: attention that reads the edge features.

    $$
    \begin{aligned}
    s_{ij} &= \langle a_l, \operatorname{LeakyReLU}(W_1 [x_j, e_{ji}]) \rangle + \langle a_r, x_i
      \rangle \\
    x'_i &= \sum_{j \to i} \operatorname{softmax}_j\left(\operatorname{LeakyReLU}(s_{ij})\right) W_2
      x_j + b
    \end{aligned}
    $$
    """

    channels: int
    edge_dim: int
    dropout: float = 0.0
    _: KW_ONLY
    node_dim: int = 0

    def parts(self) -> dict[str, object]:
        width = self.channels
        return {
            "att_l": Parameter((1, width), glorot(1, width)),
            "att_r": Parameter((1, width), glorot(1, width)),
            "bias": bias_part(width, True),
            "lin1": Linear(width + self.edge_dim, width, False, "glorot"),
            "lin2": Linear(width, width, False, "glorot"),
            "random": Random() if self.dropout else None,
        }

    def edge_update(
        self,
        m: Parts,
        x_j: Array,
        x_i: Array,
        edge_attr: Array,
        index: Array,
        ptr: Array | None,
        size_i: Size | None,
        graph: Graph | None = None,
    ) -> Array:
        """The a_ij, [edges]."""
        sent = ops.leaky_relu(m.lin1(ops.concat([x_j, edge_attr])))
        scores = ops.leaky_relu(ops.linear(sent, m.att_l) + ops.linear(x_i, m.att_r))
        weights = ops.softmax(scores, index if graph is None else graph, None, size_i)
        return dropped(m, weights[:, 0], self.dropout)

    def message(self, m: Parts, x_j: Array, alpha: Array) -> Array:
        return alpha[:, None] * m.lin2(x_j)

    @convolution("edge_attr", pairs=False, width="channels")
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        ends = edges.as_sources(x), x
        alpha = edges.edge_updater(x=ends, edge_attr=edges.features(self.edge_dim))
        if edges.reduction == "sum" and is_matrix(m.lin2):
            return ops.spmm(edges.graph, m.lin2(ends[0]), alpha) + m.bias
        return edges.propagate(x=ends, alpha=alpha) + m.bias


class AttentiveFP(Layer):
    r"""Predicts properties of molecules, with attention among atoms and then over the molecule.

    Xiong et al. 2020, "Pushing the Boundaries of Molecular Representation for Drug Discovery with
    the Graph Attention Mechanism".

    First each atom attends to its neighbours, `num_layers` times. Then each molecule's state, which
    starts from the sum of its atoms, attends to its atoms `num_timesteps` times. After each
    attention, a GRU updates the state $h$ that attended:

    $$
    h' = \operatorname{ReLU}( \operatorname{GRU}( \operatorname{ELU}( \operatorname{attention}(h) ),
      h ) )
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, `edge_attr` of shape
    `[edges, edge_dim]`, and `batch` of shape `[nodes]`, or None for one molecule. Under `jax.jit`,
    pass `batch_size` with `batch`. It returns `[graphs, out_channels]`.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        hidden_channels: The width of the atoms' and the molecules' states.
        out_channels: The width of the output.
        edge_dim: The width of the bonds' features, which only the first layer reads.
        num_layers: How many times the atoms attend to their neighbours.
        num_timesteps: How many times a molecule attends to its atoms, always with the same weights.
        dropout: The probability that training drops a feature or an attention weight.
    """

    takes_batch = True

    in_channels: int
    hidden_channels: int
    out_channels: int
    edge_dim: int
    num_layers: int
    num_timesteps: int
    dropout: float = 0.0

    def __post_init__(self) -> None:
        check_counts(self, "hidden_channels", "out_channels", "edge_dim", "num_layers")
        check_count("num_timesteps", self.num_timesteps)
        check_probability("dropout", self.dropout)
        self.parts()

    def parts(self) -> dict[str, object]:
        width, more, gru = self.hidden_channels, self.num_layers - 1, GRUCell(self.hidden_channels)
        gat = GATConv(width, width, negative_slope=0.01, dropout=self.dropout, add_self_loops=False)
        return {
            "lin1": Linear(self.in_channels, width),
            "gate_conv": GATEConv(width, self.edge_dim, self.dropout),
            "gru": gru,
            "atom_convs": [gat] * more,
            "atom_grus": [gru] * more,
            "mol_conv": gat,
            "mol_gru": gru,
            "lin2": Linear(width, self.out_channels),
            "random": Random() if self.dropout else None,
        }

    def forward(
        self,
        m: Parts,
        x: Array,
        edge_index: Adj,
        edge_attr: Array | None,
        batch: Array | None,
        *,
        batch_size: Size | None = None,
    ) -> Array:
        def updated(gru: Part, attended: Array, state: Array) -> Array:
            return ops.relu(gru(dropped(m, ops.elu(attended), self.dropout), state))

        atoms = ops.leaky_relu(m.lin1(single(self, x)))
        bonds, edge_attr = ops.as_graph(edge_index, atoms, edge_attr)
        atoms = updated(m.gru, called(m.gate_conv, atoms, bonds, edge_attr), atoms)
        for conv, gru in zip(m.atom_convs, m.atom_grus, strict=True):
            atoms = updated(gru, called(conv, atoms, bonds), atoms)

        groups = ops.Members(atoms, batch, batch_size).graphs()
        molecules, owner = ops.relu(ops.aggregate(groups, atoms)), ops.targets(groups)
        links = ops.stack([ops.arange(atoms.shape[0], like=owner), owner])
        belongs = Graph.from_edge_index(links, (atoms.shape[0], groups.num_targets))
        for _ in range(self.num_timesteps):
            attended = called(m.mol_conv, (atoms, molecules), belongs)
            molecules = updated(m.mol_gru, attended, molecules)
        return m.lin2(dropped(m, molecules, self.dropout))
