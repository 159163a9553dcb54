from collections.abc import Sequence

from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Features, Graph, Pair, Parts, Size, convolution
from xgnn.spec.options import Network, check_counts, set_option


class MeshCNNConv(Summing):
    """Convolution on the edges of a triangle mesh.

    Hanocka et al. 2019, "MeshCNN: A Network with an Edge".

    $$
    x'_i = W_0 x_i + W_1 |x_a - x_c| + W_2 (x_a + x_c) + W_3 |x_b - x_d| + W_4 (x_b + x_d)
    $$

    Each node $i$ stands for an edge of the mesh, which lies between two triangles. Going
    counter-clockwise from $i$, the other edges of one triangle are $a$ and $b$, and those of the
    second triangle are $c$ and $d$.

    Call it with `x` of shape `[nodes, in_channels]` and an `edge_index` that has, for each $i$, the
    four columns $(a, i), (b, i), (c, i), (d, i)$ next to each other. Any other order is an error,
    or gives NaN in a trace. A node with no columns gets $W_0 x_i$. The keyword `batch` gives each
    target's graph, or -1 for padding. The norms inside the networks get `batch` and `batch_size`.
    It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        kernels: Five networks to use in place of $W_0$ to $W_4$, which by default are affine maps.
    """

    takes_batch = True

    in_channels: int
    out_channels: int
    kernels: Sequence[Network] | None = None

    def __post_init__(self) -> None:
        check_counts(self, "out_channels")
        if self.kernels is not None:
            count = len(self.kernels) if hasattr(self.kernels, "__len__") else 1
            if count != 5:
                raise ValueError(f"kernels has {count} networks; expected a list of 5")
            set_option(self, "kernels", tuple(self.kernels))
        super().__post_init__()

    def parts(self) -> dict[str, object]:
        return {"kernels": list(self.kernels or [Linear(self.in_channels, self.out_channels)] * 5)}

    def _mapped(self, m: Parts, number: int, x: Array, edges: Edges | None) -> Array:
        kernel = m.kernels[number]
        out = kernel(x) if edges is None else edges.per_target(kernel, x)
        return ops.dense_features(out, self.out_channels, f"the output of kernels[{number}]")

    def _terms(self, m: Parts, four: Array, marks: Array, edges: Edges | None) -> list[Array]:
        """The terms of W_1 to W_4, from the rows of `_slots`. `marks` is -1 without edges."""
        shape = marks.shape[0], ops.width(four)
        a, b, c, d = [rows.reshape(shape) for rows in ops.split(four.reshape(4, *shape), 4, 0)]
        rows = [
            ops.with_stand_ins(x, marks) for x in (ops.abs(a - c), a + c, ops.abs(b - d), b + d)
        ]
        return [self._mapped(m, number, x, edges) for number, x in enumerate(rows, 1)]

    def message(self, m: Parts, x_j: Array, edges: Edges | None = None) -> Array:
        """The edge from a carries the term of W_1, the edge from b that of W_2, and so on."""
        if edges is None:  # from a subclass, as in PyG: every four rows are one target's
            index, targets = ops.arange(x_j.shape[0], like=x_j) // 4, x_j.shape[0] // 4
        else:
            index, targets = ops.targets(edges.graph), edges.graph.num_targets
        slots, marks = _slots(index, targets), ops.degree(index, targets, "int32") - 1
        terms = self._terms(m, ops.scatter(x_j, slots, 0, 4 * targets), marks, edges)
        return ops.lookup(ops.concat(terms, 0), slots)

    def update_step(
        self, m: Parts, inputs: Array, x: Features, edges: Edges | None = None
    ) -> Array:
        """Adds W_0 x_i to the sum of the messages."""
        return self._mapped(m, 0, Pair.of(x).target, edges) + inputs

    def _summed(self, m: Parts, x: Array, to_slots: Graph, edges: Edges) -> Array:
        """The sum of each target's messages, which are never put in the order of the edges."""
        marks: Array = ops.degree(edges.graph, dtype="int32") - 1
        first, second, third, fourth = self._terms(m, ops.spmm(to_slots, x), marks, edges)
        return ops.where(marks[:, None] < 0, 0, first + second + third + fourth)

    @convolution("batch", width="in_channels")
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        if edges.form != "index":
            raise TypeError(
                "edge_index is a sparse matrix, which does not keep each node's neighbours in the "
                "order a, b, c, d; pass integers [2, 4 * nodes]"
            )
        to_slots, refusal = ops.once_for_graph(edges.graph, _checked_slots)
        if edges.reduction != "sum":
            out = edges.propagate(x=x.target if x.source is x.target else x)
        else:
            out = self.update_step(m, self._summed(m, x.source, to_slots, edges), x.target, edges)
        return ops.promoted(out + ops.astype(refusal, out.dtype), ops.widen(x.target))


def _places(index: Array) -> Array:
    """Each real edge's place among the real ones."""
    return ops.cumulative_sum(ops.astype(index >= 0, "int32")) - 1


def _slots(index: Array, targets: Size) -> Array:
    """Each edge's row among those of every target's a, then of every b, c and d; or -1."""
    return ops.where(index < 0, index, _places(index) % 4 * targets + index)


def _checked_slots(graph: Graph) -> tuple[Graph, Array]:
    """The edges from each source to its row of `_slots`; and 0, or NaN for edges out of order."""
    targets, degree = ops.targets(graph), ops.degree(graph)
    places = _places(targets)
    span = ops.aggregate(graph, places, "max") - ops.aggregate(graph, places, "min")
    refusal = ops.refused_if(
        (degree != 0) & ((degree != 4) | (span != 3)),
        ops.zeros_like(degree, shape=()),
        "edge_index needs the four columns (a, i), (b, i), (c, i), (d, i) in a row for each node "
        "i. If it has (i, a) and so on, swap its rows, or pass flow='target_to_source'",
    )
    ends = ops.stack([ops.sources(graph), _slots(targets, graph.num_targets)])
    return Graph.from_edge_index(ends, (graph.num_sources, 4 * graph.num_targets)), refusal
