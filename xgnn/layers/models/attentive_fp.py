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
    """The first layer of `AttentiveFP`: x'_i = sum_j a_ij W_2 x_j + b, with

    a_ij = softmax_j leaky_relu(<att_l, leaky_relu(W_1 [x_j, e_ji])> + <att_r, x_i>).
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
    """A vector for each molecule. Atoms attend to their neighbours, and then it to its atoms.

    Xiong et al. 2020, "Pushing the Boundaries of Molecular Representation for Drug Discovery with
    the Graph Attention Mechanism". After each attention, a GRU updates the state that attended.

    Called with x [nodes, in_channels], the edges, edge_attr [edges, edge_dim], and batch [nodes] or
    None for one molecule. Returns [graphs, out_channels]. Under `jax.jit` a batch needs batch_size.

    Args:
        in_channels: the width of the atoms' features, or -1.
        hidden_channels: the width of the atoms' and the molecules' states.
        out_channels: the width of the output.
        edge_dim: the width of the bonds' features, which only the first layer reads.
        num_layers: how often the atoms attend to their neighbours.
        num_timesteps: how often a molecule attends to its atoms, each time with the same weights.
        dropout: the probability that training drops a feature or an attention weight.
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
