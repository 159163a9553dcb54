from collections.abc import Mapping

from xgnn import ops
from xgnn.layers.conv.types import Metadata, check_ends, check_typed_heads, checked_metadata
from xgnn.layers.dense import EdgeType, Linear, Named, key_of
from xgnn.spec import (
    Adj,
    Array,
    Constant,
    Graph,
    Layer,
    Parameter,
    Parts,
    Uniform,
    check_unwatched,
    single,
)
from xgnn.spec.options import set_option

_Incoming = list[tuple[Graph, Array, Array]]  # the edges of each type, their keys and their values


def _attended(query: Array, incoming: _Incoming) -> Array:
    """One softmax over the edges of all types, each of which has its own copy of its sources."""
    if not incoming:
        return ops.zeros_like(query)
    graph = ops.join_sources([graph for graph, _, _ in incoming])
    key = ops.concat([key for _, key, _ in incoming], 0)
    return ops.attention(graph, query, key, ops.concat([value for _, _, value in incoming], 0)).out


class HGTConv(Layer):
    r"""The heterogeneous graph transformer, with weights for each node type and each edge type.

    Hu et al. 2020, "Heterogeneous Graph Transformer".

    For an edge of type $r$, each head of width $d$ computes

    $$
    \begin{aligned}
    \alpha_{ij} &= \operatorname{softmax}_j \left(p_r \langle Q x_i, W^K_r K x_j \rangle /
      \sqrt{d}\right) \\
    x'_i &= g \, O \operatorname{GELU}\left(\sum_{j \to i} \alpha_{ij} W^V_r V x_j\right) + (1 - g)
      x_i
    \end{aligned}
    $$

    One softmax covers all edges into $i$, whatever their types. Each node type has its own affine
    maps $Q$, $K$, $V$ and $O$, and its own learnt gate $g$ between 0 and 1. If $x_i$ is not as wide
    as the output, $g$ is 1.

    Call it with `x_dict`, which maps each node type to `[nodes, in_channels]`, and
    `edge_index_dict`, which maps each `(source type, relation, target type)` to its edges. It
    returns a dict of `[nodes, out_channels]` for the node types that are targets.

    Args:
        in_channels: The width of the input, or a dict of widths by node type. A width of -1 is
            taken from the first input.
        out_channels: The width of the output, which `heads` must divide.
        metadata: The node types and the edge types, as a pair of lists.
        heads: The number of attention heads.
    """

    is_convolution = True

    in_channels: int | Mapping[str, int]
    out_channels: int
    metadata: Metadata
    heads: int = 1

    def __post_init__(self) -> None:
        set_option(self, "metadata", checked_metadata(self.metadata))
        check_typed_heads(self.in_channels, self.out_channels, self.metadata, self.heads)
        self.parts()

    def parts(self) -> dict[str, object]:
        (nodes, edges), out, given = self.metadata, self.out_channels, self.in_channels
        widths = given if isinstance(given, Mapping) else dict.fromkeys(nodes, given)
        width = out // self.heads
        matrices = Parameter((self.heads * len(edges), width, width), Uniform(width**-0.5))
        prior = Parameter((1, self.heads), Constant(1))
        return {
            "kqv_lin": Named({"lins": {key_of(t): Linear(widths[t], 3 * out) for t in nodes}}),
            "out_lin": Named({"lins": {key_of(t): Linear(out, out) for t in nodes}}),
            "k_rel": Named({"weight": matrices}),
            "v_rel": Named({"weight": matrices}),
            "skip": Named({key_of(t): Parameter((1,), Constant(1)) for t in sorted(nodes)}),
            "p_rel": Named({key_of(t): prior for t in sorted(edges)}),
        }

    def forward(
        self, m: Parts, x_dict: Mapping[str, Array], edge_index_dict: Mapping[EdgeType, Adj]
    ) -> dict[str, Array]:
        check_unwatched(self, m)
        check_ends(self.metadata, x_dict, edge_index_dict)
        edges, shape = self.metadata[1], (3, self.heads, self.out_channels // self.heads)
        kqv = {
            t: m.kqv_lin.lins[key_of(t)](single(self, x)).reshape(x.shape[0], *shape)
            for t, x in x_dict.items()
        }
        incoming: dict[str, _Incoming] = {t[2]: [] for t in edges if t[2] in x_dict}
        for number, edge_type in enumerate(edges):
            if edge_type not in edge_index_dict:
                continue
            source, _, target = edge_type
            graph, _ = ops.as_graph(edge_index_dict[edge_type], (kqv[source], kqv[target]))
            own, prior = slice(number, None, len(edges)), getattr(m.p_rel, key_of(edge_type))
            scaled = m.k_rel.weight[own] * prior[0, :, None, None]
            key = ops.einsum("nhi,hio->nho", kqv[source][:, 0], scaled)
            value = ops.einsum("nhi,hio->nho", kqv[source][:, 2], m.v_rel.weight[own])
            incoming[target].append((graph, key, value))

        outputs = {}
        for target, messages in incoming.items():
            x, out = x_dict[target], _attended(kqv[target][:, 1], messages)
            out = ops.gelu(out.reshape(x.shape[0], self.out_channels))
            out = m.out_lin.lins[key_of(target)](out)
            if ops.width(x) == self.out_channels:
                gate = ops.sigmoid(getattr(m.skip, key_of(target)))
                out = gate * out + (1 - gate) * ops.dense_features(x)
            outputs[target] = out
        return outputs
