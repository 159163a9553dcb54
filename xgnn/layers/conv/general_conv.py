import math
from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.conv.heads import head_dots
from xgnn.layers.dense import Identity, Linear, of_nodes
from xgnn.spec import (
    Array,
    Buffer,
    Edges,
    Graph,
    Pair,
    Parameter,
    Parts,
    Size,
    convolution,
    glorot,
    is_overridden,
    method,
)
from xgnn.spec.options import Aggr, Channels, channel_pair, check_choice, check_counts

_SLOPE = 0.2


class GeneralConv(Propagating):
    r"""A convolution whose options cover a space of designs, with or without attention.

    You, Ying and Leskovec 2020, "Design Space for Graph Neural Networks".

    Each head computes the messages $m_{ij}$ and their weights $\alpha_{ij}$:

    $$
    \begin{aligned}
    m_{ij} &= W x_j + W_t x_i + W_e e_{ji} \\
    x'_i &= W_{\text{self}} x_i + \operatorname{mean}_{\text{heads}} \operatorname{aggr}_{j \to i}
      \alpha_{ij} m_{ij}
    \end{aligned}
    $$

    Without attention $\alpha_{ij} = 1$. With attention,
    $\alpha_{ij} = \operatorname{softmax}_j \operatorname{LeakyReLU}(s_{ij})$ for the score $s_{ij}$
    that `attention_type` names.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_attr` of shape
    `[edges, in_edge_channels]`. For a bipartite graph, `x` is a pair for the sources and the
    targets, and `size` may give their numbers. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output, and of each head.
        in_edge_channels: The width of the edge features, if there are any.
        aggr: How to aggregate the messages: a name or an aggregation.
        skip_linear: Whether to learn $W_{\text{self}}$ even if the input is as wide as the output.
            Otherwise it is the identity in that case.
        directed_msg: Whether to leave out the term $W_t x_i$.
        heads: The number of heads.
        attention: Whether to weigh the messages by attention.
        attention_type: `"additive"` for $s_{ij} = \langle a, m_{ij} \rangle$. `"dot_product"` for
            $s_{ij} = \langle m_{ij}, m_{ji} \rangle / \sqrt{d}$, where $d$ is `out_channels`, and
            $m_{ji}$ is the same edge's message with its two ends swapped.
        l2_normalize: Whether to scale each row of the output to length 1.
        bias: Whether the linear maps have biases.
    """

    in_channels: Channels
    out_channels: int
    in_edge_channels: int | None = None
    aggr: Aggr = "add"
    skip_linear: bool = False
    directed_msg: bool = True
    heads: int = 1
    attention: bool = False
    attention_type: str = "additive"
    l2_normalize: bool = False
    bias: bool = True
    _: KW_ONLY
    node_dim: int = 0

    option_attributes = (("normalize_l2", "l2_normalize"),)

    def __post_init__(self) -> None:
        check_counts(self, "out_channels", "heads")
        check_choice("attention_type", self.attention_type, ("additive", "dot_product"))
        widths = set(channel_pair(self.in_channels)) - {-1}
        if self._scores_by("dot_product") and len(widths) > 1:
            raise ValueError(
                f"in_channels is {self.in_channels}, but attention_type='dot_product' swaps an "
                "edge's ends, so they need one width"
            )
        super().__post_init__()

    def _scores_by(self, attention_type: str) -> bool:
        return self.attention and self.attention_type == attention_type

    def parts(self) -> dict[str, object]:
        (source, target), out = channel_pair(self.in_channels), self.out_channels
        inner, edge = self.heads * out, self.in_edge_channels
        att = Parameter((1, self.heads, out), glorot(self.heads, out))
        scaler = Buffer((), math.sqrt(out), constant=True)
        maps_self = self.skip_linear or self.in_channels != out
        return {
            "att_msg": att if self._scores_by("additive") else None,
            "scaler": scaler if self._scores_by("dot_product") else None,
            "lin_msg": Linear(source, inner, self.bias),
            "lin_msg_i": None if self.directed_msg else Linear(target, inner, self.bias),
            "lin_self": Linear(target, out, self.bias) if maps_self else Identity(),
            "lin_edge": None if edge is None else Linear(edge, inner, self.bias),
        }

    def _split_heads(self, x: Array) -> Array:
        return x.reshape(x.shape[0], self.heads, self.out_channels)

    @method
    def message_basic(self, m: Parts, x_i: Array, x_j: Array, edge_attr: Array | None) -> Array:
        """Each edge's message before attention, as `[edges, heads * out_channels]`."""
        rows = m.lin_msg(x_j)
        rows = rows if m.lin_msg_i is None else rows + m.lin_msg_i(x_i)
        return rows if edge_attr is None else rows + m.lin_edge(edge_attr)

    def message(
        self,
        m: Parts,
        x_i: Array,
        x_j: Array,
        edge_index_i: Array,
        size_i: Size | None,
        edge_attr: Array | None,
        graph: Graph | None = None,
    ) -> Array:
        rows = self._split_heads(m.message_basic(x_i, x_j, edge_attr))
        if not self.attention:
            return rows
        if self.attention_type == "additive":
            scores = (rows * m.att_msg).sum(-1)
        else:
            scores = (rows * self._split_heads(m.message_basic(x_j, x_i, edge_attr))).sum(-1)
            scores = scores / m.scaler
        groups = edge_index_i if graph is None else graph
        return rows * ops.softmax(ops.leaky_relu(scores, _SLOPE), groups, None, size_i)[..., None]

    @convolution("edge_attr", "size", width="in_channels")
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        if edges.has_features and self.in_edge_channels is None:
            raise ValueError("edge_attr was given, but this GeneralConv has no in_edge_channels")
        edge, reduce = edges.any_features(self.in_edge_channels), edges.reduction
        is_of_source = edge is None and self.directed_msg and not self._scores_by("dot_product")
        if reduce is None or not is_of_source or is_overridden(m, GeneralConv.message_basic):
            out = edges.propagate(x=x, edge_attr=edge)
        else:
            sent, weights = of_nodes(m.lin_msg, x.source), None
            if self.attention:
                scores = ops.leaky_relu(ops.linear(sent, head_dots(m.att_msg)), _SLOPE)
                weights = ops.edge_softmax(edges.graph, ops.gather_src(edges.graph, scores))
            out = ops.spmm(edges.graph, self._split_heads(sent), weights, reduce)
            out = ops.promoted(out, m.att_msg)
        out = (out[:, 0] if self.heads == 1 else out.mean(1)) + of_nodes(m.lin_self, x.target)
        return ops.normalize(out) if self.l2_normalize else out
