from typing import Any, NamedTuple

from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import propagate_then_map
from xgnn.layers.dense import Linear
from xgnn.spec import Adj, Array, Constant, Edges, Graph, Pair, Parameter, Parts, Size, single
from xgnn.spec.options import check_choice, check_count


class TransitionMatrix(NamedTuple):
    """The sparse matrix of a `PANConv`, which xgnn's layers take in place of an `edge_index`.

    Attributes:
        row: Each entry's target, sorted, or -1 for padding.
        col: Each entry's source, or -1 for padding.
        value: Each entry's value, or 0 for padding.
        row_count: The number of entries in each row.
    """

    row: Array
    col: Array
    value: Array
    row_count: Array

    def coo(self) -> tuple[Array, Array, Array]:
        return self.row, self.col, self.value

    def sparse_sizes(self) -> tuple[Size, Size]:
        return self.row_count.shape[0], self.row_count.shape[0]

    def to_dense(self) -> Array:
        graph = Graph.from_edge_index(ops.stack([self.col, self.row]), self.sparse_sizes())
        nodes = ops.arange(graph.num_targets, like=self.row)
        return ops.spmm(graph, ops.astype(nodes[:, None] == nodes, self.value.dtype), self.value)


def _walks(
    graph: Graph, weight: Array, factors: Array, capacity: Size | None
) -> tuple[Array, Array, list[Array]]:
    """The index and the values of I + w_1 A (I + w_2 A (...)), and the room that each step needed.

    A step is one sparse product, as I + w A B = [w A, I] [B; I].
    """
    count, nodes = graph.num_targets, ops.arange(graph.num_targets, like=weight)
    ones, needed = ops.ones_like(nodes, weight.dtype), []
    entries = ops.stack([ops.targets(graph), ops.sources(graph)])
    left = ops.concat([entries, ops.stack([nodes, nodes + count])])
    index, values, below = ops.stack([nodes, nodes]), ones, ops.stack([nodes + count, nodes])
    for step in reversed(range(ops.width(factors))):
        a = left, ops.concat([factors[step] * weight, ones])
        b = ops.concat([index, below]), ops.concat([values, ones])
        index, values, *room = ops.spspmm(*a, *b, count, 2 * count, count, capacity=capacity)
        needed += room
    return index, values, needed


class PANConv(Summing):
    r"""Convolution over all walks up to a given length, with a learnt weight for each length.

    Ma et al. 2020, "Path Integral Based Convolution and Pooling for Graph Neural Networks".

    $$
    \begin{aligned}
    M &= Z^{-1/2} \left(\sum_{n=0}^{L} w_0 w_1 \cdots w_n A^n\right) Z^{-1/2} \\
    X' &= M X W^\top + b
    \end{aligned}
    $$

    As in PyG, the diagonal matrix $Z$ counts the nodes that reach each node in up to $L$ steps.

    Call it with `x` of shape `[nodes, in_channels]` and the edges. It returns the output
    `[nodes, out_channels]` and the matrix $M$, which a `PANPooling` takes. $M$ is a
    `TransitionMatrix`, or a `SparseTensor` if the edges were one.

    `jax.jit` needs the keyword `capacity`. It pads $M$ to that many entries, and adds a third
    result: the number of entries that were needed.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        filter_size: The length $L$ of the longest walks.
    """

    is_convolution = True
    missing_steps = ("panentropy",)

    in_channels: int
    out_channels: int
    filter_size: int

    def __post_init__(self) -> None:
        check_count("filter_size", self.filter_size)
        check_choice("flow", self.flow, ("source_to_target",))
        super().__post_init__()

    def parts(self) -> dict[str, object]:
        return {
            "weight": Parameter((self.filter_size + 1,), Constant(0.5)),
            "lin": Linear(self.aggregated_width(self.in_channels), self.out_channels),
        }

    def forward(self, m: Parts, x: Array, edge_index: Adj, *, capacity: Size | None = None) -> Any:
        graph, weight = ops.as_graph(edge_index, single(self, x))
        is_foreign = hasattr(type(edge_index), "set_value")  # torch_sparse's; PyG drops its values
        factors = ops.widen(m.weight)
        if weight is None or is_foreign:
            weight = ops.ones_like(ops.targets(graph))
        weight = ops.fill_padding(graph, ops.astype(weight, factors.dtype), 0)
        # With no step to take, one over no edges still pads I to the capacity.
        steps = factors[1:] if self.filter_size else factors
        graph = graph if self.filter_size else ops.as_graph(ops.edge_index_of(graph)[:, :0], x)[0]
        index, values, needed = _walks(graph, weight[: graph.num_edges], steps, capacity)

        graph = ops.as_graph(ops.stack([index[1], index[0]]), x)[0]
        counts = ops.degree(graph, dtype=values.dtype)
        scale = 1 / ops.sqrt(counts)
        values = values * factors[0] * ops.gather_src(graph, scale) * ops.gather_dst(graph, scale)
        values = ops.rounded_like(values, m.weight)

        edges = Edges(self, m, graph, Pair(x, x))
        out = propagate_then_map(
            m.lin,
            lambda x: edges.product(x, values),
            x,
            is_linear=edges.is_linear,
            width=self.in_channels,
        )
        ends = ops.edge_index_of(graph)
        matrix = TransitionMatrix(ends[1], ends[0], values, counts)
        matrix = ops.matrix_like(edge_index, graph, values)[0] if is_foreign else matrix
        return (out, matrix, ops.max(ops.stack(needed))) if needed else (out, matrix)
