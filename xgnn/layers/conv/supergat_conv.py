import math

from xgnn import ops
from xgnn.layers.conv.heads import MultiHead, head_dots
from xgnn.layers.dense import Linear, bias_part, of_nodes, plus
from xgnn.spec import (
    Adj,
    Array,
    Edges,
    Graph,
    Parameter,
    Parts,
    Random,
    Size,
    convolution,
    glorot,
    is_overridden,
    method,
    single,
)
from xgnn.spec.options import check_choice


class SuperGATConv(MultiHead):
    r"""Graph attention with a second loss, which trains the attention to predict the edges.

    Kim and Oh 2021, "How to Find Your Friendly Neighborhood: Graph Attention Design with
    Self-Supervision".

    With $z_i = W x_i$, each head of width $d$ computes one of two scores, and then the output:

    $$
    \begin{aligned}
    s^{\text{MX}}_{ij} &= \left(\langle a_l, z_j \rangle + \langle a_r, z_i \rangle\right)
      \sigma(\langle z_i, z_j \rangle) \\
    s^{\text{SD}}_{ij} &= \langle z_i, z_j \rangle / \sqrt{d} \\
    x'_i &= \sum_{j \to i} \operatorname{softmax}_j\left(\operatorname{LeakyReLU}(s_{ij})\right) z_j
      + b
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]` and the edges. It returns
    `[nodes, heads * out_channels]`, or `[nodes, out_channels]` with `concat=False`.

    The second loss trains $\langle z_i, z_j \rangle$ to tell edges from other pairs of nodes. In
    torch and NNX, add `get_attention_loss()` to your loss after a call. In any host, you can add
    `attention_loss(x, edge_index)` instead. Two optional arguments of the call are for that loss.
    `neg_edge_index`, of shape `[2, pairs]`, replaces the randomly drawn pairs. `batch` keeps the
    drawn pairs within their graphs and away from padded nodes.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of each head.
        heads: The number of attention heads.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
        bias: Whether to add $b$.
        attention_type: Which score to use: `"MX"` or `"SD"`.
        neg_sample_ratio: How many other pairs the loss takes for each edge that it takes.
        edge_sample_ratio: The probability that the loss takes an edge.
        is_undirected: Accepted for PyG's sake. No drawn pair is an edge in either direction,
            whatever it says.
    """

    in_channels: int
    out_channels: int
    heads: int = 1
    concat: bool = True
    negative_slope: float = 0.2
    dropout: float = 0.0
    add_self_loops: bool = True
    bias: bool = True
    attention_type: str = "MX"
    neg_sample_ratio: float = 0.5
    edge_sample_ratio: float = 1.0
    is_undirected: bool = False

    def __post_init__(self) -> None:
        check_choice("attention_type", self.attention_type, ("MX", "SD"))
        if not 0 < self.neg_sample_ratio < math.inf:
            raise ValueError(f"neg_sample_ratio is {self.neg_sample_ratio}; expected more than 0")
        if not 0 < self.edge_sample_ratio <= 1:
            raise ValueError(
                f"edge_sample_ratio is {self.edge_sample_ratio}; expected it in (0, 1]"
            )
        super().__post_init__()

    def parts(self) -> dict[str, object]:
        att = Parameter((1, self.heads, self.out_channels), glorot(self.heads, self.out_channels))
        return {
            **dict.fromkeys(("att_l", "att_r"), att if self.attention_type == "MX" else None),
            "bias": bias_part(self.out_width(), self.bias),
            "lin": Linear(self.in_channels, self.heads * self.out_channels, False, "glorot"),
            "random": Random(),
        }

    def _logits(self, dots: Array) -> Array:
        return dots if self.attention_type == "MX" else dots / math.sqrt(self.out_channels)

    @method
    def get_attention(
        self,
        m: Parts,
        edge_index_i: Array,
        x_i: Array,
        x_j: Array,
        num_nodes: Size | None,
        return_logits: bool = False,
    ) -> Array:
        """The attention weights `[edges, heads]`, from the mapped features at both ends.

        With `return_logits=True` it gives the logits that the edges exist instead.
        """
        scores = self._logits((x_i * x_j).sum(-1))
        if return_logits:
            return scores
        if self.attention_type == "MX":
            scores = (x_j * m.att_l + x_i * m.att_r).sum(-1) * ops.sigmoid(scores)
        scores = ops.leaky_relu(scores, self.negative_slope)
        return ops.softmax(scores, edge_index_i, None, num_nodes)

    def message(
        self, m: Parts, edge_index_i: Array, x_i: Array, x_j: Array, size_i: Size | None
    ) -> Array:
        return self.dropped(m, m.get_attention(edge_index_i, x_i, x_j, size_i))[..., None] * x_j

    def _fused(self, m: Parts, graph: Graph, sources: Array, z: Array, reduce: str) -> Array:
        """The aggregated messages, computed with no row of features for each edge."""
        sent = self.split_heads(sources)
        scores = self._logits(ops.sddmm(graph, sent, self.split_heads(z)))
        if self.attention_type == "MX":
            of_source = ops.gather_src(graph, ops.linear(sources, head_dots(m.att_l)))
            of_target = ops.gather_dst(graph, ops.linear(z, head_dots(m.att_r)))
            scores = (of_source + of_target) * ops.sigmoid(scores)
        weights = ops.edge_softmax(graph, ops.leaky_relu(scores, self.negative_slope))
        return ops.promoted(ops.spmm(graph, sent, self.dropped(m, weights), reduce), m.att_l)

    @convolution(features="sparse", pairs=False)
    def forward(
        self,
        m: Parts,
        x: Array,
        edges: Edges,
        neg_edge_index: Array | None = None,
        batch: Array | None = None,
    ) -> Array:
        if edges.shard is not None and neg_edge_index is not None:
            raise TypeError("neg_edge_index was given, but the attention loss takes no Shard")
        z = of_nodes(m.lin, x)
        sources = edges.as_sources(z)
        edges = edges.with_self_loops()[0] if self.add_self_loops else edges
        if m.training and edges.shard is None:
            m.keep_value("input", (z, ops.edge_index_of(edges.graph), neg_edge_index, batch))
        else:
            m.keep_value("input", None)
        reduce = edges.reduction
        if reduce is None or is_overridden(m, SuperGATConv.get_attention):
            out = edges.propagate(x=(self.split_heads(sources), self.split_heads(z)))
        else:
            out = self._fused(m, edges.graph, sources, z, reduce)
        return plus(self.join_heads(out), m.bias)

    @method
    def positive_sampling(self, m: Parts, edge_index: Array) -> Array:
        """Draws the edges that the attention loss takes. In a trace, the others become padding."""
        dropped = 1 - self.edge_sample_ratio
        return ops.dropout_edge(edge_index, dropped, training=m.training, key=m.random)[0]

    @method
    def negative_sampling(
        self, m: Parts, edge_index: Array, num_nodes: Size, batch: Array | None = None
    ) -> Array:
        """Draws pairs that are not edges, with `ops.random_non_edges`. A trace pads them."""
        graph = ops.as_graph(edge_index, size=(num_nodes, num_nodes))[0]
        ratio = self.neg_sample_ratio * self.edge_sample_ratio
        return _without_padding(ops.random_non_edges(graph, ratio, m.random, batch))

    def _loss(
        self, m: Parts, z: Array, edge_index: Array, negatives: Array | None, batch: Array | None
    ) -> Array:
        if (graphs := ops.Members(z, batch).index) is not None:  # padded nodes have loops too
            edge_index = ops.where(ops.lookup(graphs, edge_index[1]) < 0, -1, edge_index)
        edge_index = _without_padding(edge_index)
        positives = m.positive_sampling(edge_index)
        if negatives is None:
            negatives = m.negative_sampling(edge_index, z.shape[0], batch)
        losses, counts, z = [], [], self.split_heads(z)
        for pairs, sign in ((positives, -1), (negatives, 1)):
            graph = ops.as_graph(pairs, z)[0]
            if is_overridden(m, SuperGATConv.get_attention):
                ends = ops.gather_dst(graph, z), ops.gather_src(graph, z)
                logits = m.get_attention(pairs[1], *ends, z.shape[0], return_logits=True)
            else:
                logits = self._logits(ops.sddmm(graph, z, z))
            entropy = ops.softplus(sign * ops.widen(logits).mean(1))
            losses.append(ops.fill_padding(graph, entropy, 0).sum())
            counts.append((ops.targets(graph) != -1).sum())
        return (losses[0] + losses[1]) / ops.clip(counts[0] + counts[1], 1)

    @method
    def get_attention_loss(self, m: Parts) -> Array:
        """The `attention_loss` of the last call's arguments in training, and 0 in evaluation."""
        if not m.training:
            return ops.zeros_like(m.lin.weight, shape=())
        instead = "call it in training on a whole graph, or use attention_loss(x, edge_index)"
        return self._loss(m, *m.kept_value("input", instead))

    @method
    def attention_loss(
        self,
        m: Parts,
        x: Array,
        edge_index: Adj,
        neg_edge_index: Array | None = None,
        batch: Array | None = None,
    ) -> Array:
        """The cross-entropy of telling edges from other pairs, by the heads' mean logit.

        Each call draws its pairs afresh, so Linen needs a `dropout` key, and Equinox a `key`.
        """
        graph = ops.as_graph(edge_index, single(self, x))[0]
        graph = ops.reverse(graph) if self.flow == "target_to_source" else graph
        listed = ops.edge_index_of(ops.with_self_loops(graph) if self.add_self_loops else graph)
        return self._loss(m, of_nodes(m.lin, x), listed, neg_edge_index, batch)


def _without_padding(edge_index: Array) -> Array:
    """Eagerly, the real edges alone, as a subclass that was written for PyG expects them."""
    real = ops.real_rows(edge_index[1])
    return edge_index if real is None else edge_index[:, real]
