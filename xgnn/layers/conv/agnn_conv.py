from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.spec import Array, Edges, Graph, Parts, Size, convolution, scalar


class AGNNConv(Summing):
    r"""Attention by the cosine similarity of two nodes' features.

    Thekumparampil et al. 2018, "Attention-based Graph Neural Network for Semi-supervised Learning".

    $$
    x'_i = \sum_{j \to i} \operatorname{softmax}_j\left(\beta \cos(x_i, x_j)\right) x_j
    $$

    Call it with `x` of shape `[nodes, features]` and the edges. It returns `[nodes, features]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        requires_grad: Whether to train $\beta$, which starts at 1.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
    """

    requires_grad: bool = True
    add_self_loops: bool = True

    def parts(self) -> dict[str, object]:
        return {"beta": scalar(1.0, self.requires_grad)}

    def message(
        self,
        m: Parts,
        x_j: Array,
        x_norm_i: Array,
        x_norm_j: Array,
        index: Array,
        ptr: Array | None,
        size_i: Size | None,
        graph: Graph | None = None,
    ) -> Array:
        scores = m.beta * (x_norm_i * x_norm_j).sum(-1)
        return ops.softmax(scores, index if graph is None else graph, None, size_i)[:, None] * x_j

    @convolution(pairs=False)
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        sources, unit = edges.as_sources(x), ops.normalize(x)
        unit_sources = unit if sources is x else ops.normalize(sources)
        if edges.reduction == "sum":
            # The kernel divides each product by the root of the width.
            query = unit * (m.beta * ops.width(x) ** 0.5)
            one_head = query[:, None], unit_sources[:, None], sources[:, None]
            out = ops.attention(edges.graph, *one_head, self_loops=self.add_self_loops).out
            return ops.promoted(out.reshape(x.shape), m.beta)
        if edges.is_watched and self.decomposed_layers > 1:
            raise ValueError(
                f"decomposed_layers is {self.decomposed_layers}, but a cosine needs all of the "
                "features at once; expected 1"
            )
        edges = edges.with_self_loops()[0] if self.add_self_loops else edges
        return edges.propagate(x=(sources, x), x_norm=(unit_sources, unit))
