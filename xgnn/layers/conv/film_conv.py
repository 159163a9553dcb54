from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Linear, activation, of_nodes
from xgnn.spec import Array, Edges, Pair, Part, Parts, convolution, copy_of
from xgnn.spec.options import Act, Aggr, Channels, Network, channel_pair, check_counts


class FiLMConv(Propagating):
    r"""Convolution in which each target scales and shifts the messages that it receives.

    Brockschmidt 2020, "GNN-FiLM: Graph Neural Networks with Feature-wise Linear Modulation".

    $$
    \begin{aligned}
    [\beta_{ri}, \gamma_{ri}] &= g_r(x_i) \\
    x'_i &= \sum_r \operatorname{aggr}_{j \in N_r(i)} \operatorname{act}(\gamma_{ri} \odot W_r x_j +
      \beta_{ri})
    \end{aligned}
    $$

    where $N_r(i)$ holds the sources of the edges of type $r$ into $i$. The sum has one more
    relation, in which each node is its own only source.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, for several relations,
    `edge_type` of shape `[edges]`. For a bipartite graph, `x` is a pair for the sources and the
    targets. The keyword `batch` gives each target's graph, or -1 for padding. The norms inside the
    networks get `batch` and `batch_size`. It returns `[targets, out_channels]`.

    A hook or a subclass's step gets all the relations at once, between nodes that are numbered as
    in `ops.split_by_relation`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        num_relations: The number of edge types.
        nn: The network of which each $g_r$ is a copy. It must give `2 * out_channels` features. The
            default is a linear map.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        aggr: How to aggregate the messages of one relation: a name or an aggregation.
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
        """Each target's shift beta and scale gamma."""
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
            """One array in which each node's rows for all relations lie next to each other."""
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
