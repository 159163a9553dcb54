from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Linear, activation, of_nodes
from xgnn.spec import Array, Edges, Pair, Part, Parts, convolution, copy_of
from xgnn.spec.options import Act, Aggr, Channels, Network, channel_pair, check_counts


class FiLMConv(Propagating):
    """x'_i = sum_r aggr_j act(gamma_ri W_r x_j + beta_ri), where [beta_ri, gamma_ri] = g_r(x_i).

    Brockschmidt 2020, "GNN-FiLM: Graph Neural Networks with Feature-wise Linear Modulation".

    j runs over the sources of i in relation r. In one more relation, i is its own only source.

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and, for
    several relations, edge_type as in `RGCNConv`. batch and batch_size are as in `GINConv`. Returns
    [targets, out_channels]. A hook or a subclass's step gets all the relations at once, between
    nodes that are numbered as in `ops.split_by_relation`.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        num_relations: the number of edge types.
        nn: each g_r is a copy of it, and gives 2 * out_channels features. By default it is linear.
        act: a name, a function, a module or None.
        aggr: a name or an aggregation.
    """

    takes_batch = True

    in_channels: Channels
    out_channels: int
    num_relations: int = 1
    nn: Network | None = None
    act: Act = "relu"
    aggr: Aggr = "mean"

    def parts(self) -> dict[str, object]:
        check_counts(self, "out_channels", "num_relations")
        (source, target), out = channel_pair(self.in_channels), self.out_channels

        def film(bias: bool) -> object:
            return Linear(target, 2 * out, bias) if self.nn is None else copy_of(self.nn)

        return {
            "act": activation(self.act),
            "lins": [Linear(source, out, False)] * self.num_relations,
            "films": [film(bias=True) for _ in range(self.num_relations)],
            "lin_skip": Linear(target, out, False),
            "film_skip": film(bias=False),
        }

    def message(self, m: Parts, x_j: Array, beta_i: Array, gamma_i: Array) -> Array:
        return m.act(gamma_i * x_j + beta_i)

    def _modulation(self, film: Part, edges: Edges) -> tuple[Array, ...]:
        """beta and gamma."""
        both = edges.per_target(film, edges.x.target)
        if ops.width(both) != 2 * self.out_channels:
            raise ValueError(
                f"nn gives {ops.width(both)} features; expected {2 * self.out_channels}, which is "
                "2 * out_channels"
            )
        return ops.split(both, 2)

    @convolution("batch", width="in_channels", batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges, edge_type: Array | None = None) -> Array:
        count, axis = self.num_relations, self.node_dim % x.source.ndim

        def joined(of_relations: list[Array]) -> Array:
            """With the copies of each node one after another."""
            first = of_relations[0]
            shape = *first.shape[:axis], first.shape[axis] * count, *first.shape[axis + 1 :]
            return first if count == 1 else ops.stack(of_relations, axis + 1).reshape(shape)

        beta, gamma = self._modulation(m.film_skip, edges)
        own = m.act(gamma * of_nodes(m.lin_skip, x.target) + beta)
        films = [self._modulation(film, edges) for film in m.films]
        if count > 1 or edge_type is not None:
            relations = ops.group_relations(edges.graph, edge_type, count, edges.stored)
            edges = edges.over(ops.split_by_relation(edges.graph, relations))
        out = edges.propagate(
            x=joined([of_nodes(lin, x.source) for lin in m.lins]),
            beta=joined([beta for beta, _ in films]),
            gamma=joined([gamma for _, gamma in films]),
        )
        shape = *own.shape[: axis + 1], count, *out.shape[axis + 1 :]
        return own + (out if count == 1 else out.reshape(shape).sum(axis + 1))
