from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any

from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.heads import head_dots
from xgnn.layers.conv.types import Metadata, check_ends, check_typed_heads, checked_metadata
from xgnn.layers.dense import EdgeType, Linear, Named, check_types, dropped, key_of, of_nodes
from xgnn.spec import (
    Adj,
    Array,
    Edges,
    Pair,
    Parameter,
    Parts,
    Random,
    Size,
    convolution,
    glorot,
    single,
)
from xgnn.spec.options import check_probability, set_option


class HANConv(Summing):
    r"""Attention for a heterogeneous graph: first over each edge type's edges, then over the types.

    Wang et al. 2019, "Heterogeneous Graph Attention Network".

    With $h_i$ a linear map of $x_i$ for each node type, and $r$ an edge type that reaches $i$,

    $$
    \begin{aligned}
    \alpha_{rij} &= \operatorname{softmax}_j \operatorname{LeakyReLU}\left(\langle a^{\text{src}}_r,
      h_j \rangle + \langle a^{\text{dst}}_r, h_i \rangle\right) \\
    z_{ri} &= \operatorname{ReLU}\left(\sum_{j \in N_r(i)} \alpha_{rij} h_j\right) \\
    \beta_r &= \operatorname{softmax}_r \operatorname{mean}_i \langle q, \tanh(K z_{ri} + b) \rangle
      \\
    x'_i &= \sum_r \beta_r z_{ri}
    \end{aligned}
    $$

    Each head has its own $\alpha$, and $z$ is the concatenation of the heads.

    Call it with `x_dict`, which maps each node type to `[nodes, in_channels]`, and
    `edge_index_dict`, which maps each `(source type, relation, target type)` to its edges. It
    returns a dict of `[nodes, out_channels]` by node type, with None for a type that no edge type
    reaches. With `return_semantic_attention_weights=True`, a second dict has each node type's
    $\beta$, of shape `[edge types]`, in the order of `metadata`.

    The mean in $\beta$ is over all rows of a node type. For padded nodes or several graphs, pass
    `batch`: a dict by node type of each node's graph, or -1 for padding. Each graph then has its
    own mean, and $\beta$ is `[graphs, edge types]`. Under `jax.jit`, pass `batch_size` with
    `batch`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a dict of widths by node type. A width of -1 is
            taken from the first input.
        out_channels: The width of the output, which `heads` must divide.
        metadata: The node types and the edge types, as a pair of lists.
        heads: The number of attention heads.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight.
    """

    is_convolution = True
    takes_batch = True

    in_channels: int | Mapping[str, int]
    out_channels: int
    metadata: Metadata
    heads: int = 1
    negative_slope: float = 0.2
    dropout: float = 0.0
    _: KW_ONLY
    node_dim: int = 0

    def __post_init__(self) -> None:
        set_option(self, "metadata", checked_metadata(self.metadata))
        check_typed_heads(self.in_channels, self.out_channels, self.metadata, self.heads)
        check_probability("dropout", self.dropout)
        super().__post_init__()

    def parts(self) -> dict[str, object]:
        (nodes, edges), out, given = self.metadata, self.out_channels, self.in_channels
        widths = given if isinstance(given, Mapping) else dict.fromkeys(nodes, given)
        shape = self.heads, out // self.heads
        vectors = Named({key_of(kind): Parameter((1, *shape), glorot(*shape)) for kind in edges})
        return {
            "q": Parameter((1, out), glorot(1, out)),
            "k_lin": Linear(out, out),
            "proj": {key_of(kind): Linear(width, out) for kind, width in widths.items()},
            "lin_src": vectors,
            "lin_dst": vectors,
            "random": Random() if self.dropout else None,
        }

    def message(
        self,
        m: Parts,
        x_j: Array,
        alpha_i: Array,
        alpha_j: Array,
        index: Array,
        ptr: Array | None,
        size_i: Size | None,
    ) -> Array:
        scores = ops.leaky_relu(alpha_j + alpha_i, self.negative_slope)
        weights = ops.softmax(scores, index, None, size_i)
        weights = dropped(m, weights, self.dropout)
        return (weights[..., None] * x_j).reshape(x_j.shape[0], self.out_channels)

    @convolution()
    def _along(self, m: Parts, x: Pair, edges: Edges, name: str) -> Array:
        """The result z of attention over the edges of the type with this name."""
        key = ops.node_linear(x.source, head_dots(getattr(m.lin_src, name)))
        query = ops.node_linear(x.target, head_dots(getattr(m.lin_dst, name)))
        shape = self.heads, self.out_channels // self.heads
        source, target = [side.reshape(side.shape[0], *shape) for side in x]
        if edges.reduction != "sum":
            return ops.relu(edges.propagate(x=(source, target), alpha=(key, query)))
        out, _ = ops.attention(
            edges.graph,
            query,
            key,
            source,
            score="additive",
            negative_slope=self.negative_slope,
            dropout=self.dropout,
            random=m.random if m.training else None,
        )
        return ops.relu(out.reshape(out.shape[0], self.out_channels))

    def _mixed(self, m: Parts, results: Sequence[Array], nodes: ops.Members) -> tuple[Array, Array]:
        """The output for one node type, and the edge types' weights [graphs, edge types]."""
        scores = [ops.node_linear(ops.tanh(of_nodes(m.k_lin, z)), m.q) for z in results]
        weights = ops.softmax(nodes.mean(ops.concat(scores)), dim=-1)
        shares = ops.split(nodes.spread(weights), len(results))
        first, *others = [share * z for share, z in zip(shares, results, strict=True)]
        return ops.promoted(sum(others, first), m.q), weights

    def forward(
        self,
        m: Parts,
        x_dict: Mapping[str, Array],
        edge_index_dict: Mapping[EdgeType, Adj],
        return_semantic_attention_weights: bool = False,
        *,
        batch: Mapping[str, Array] | None = None,
        batch_size: Size | None = None,
    ) -> Any:
        check_ends(self.metadata, x_dict, edge_index_dict)
        check_types("batch", {} if batch is None else batch, self.metadata[0])
        h = {kind: of_nodes(m.proj[key_of(kind)], single(self, x)) for kind, x in x_dict.items()}
        outputs: dict[str, Array | None] = dict.fromkeys(x_dict)
        weights = dict(outputs)
        for target in x_dict:
            results = [
                self._along(m, (h[kind[0]], h[target]), edge_index_dict[kind], key_of(kind))
                for kind in self.metadata[1]
                if kind[2] == target and kind in edge_index_dict
            ]
            if not results:
                continue
            if batch is not None and target not in batch:
                raise ValueError(f"batch lacks the node type {target!r}, which edges reach")
            nodes = ops.Members(h[target], None if batch is None else batch[target], batch_size)
            outputs[target], found = self._mixed(m, results, nodes)
            weights[target] = found[0] if batch is None else found
        return (outputs, weights) if return_semantic_attention_weights else outputs
