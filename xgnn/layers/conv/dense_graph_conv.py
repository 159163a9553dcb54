from xgnn import ops
from xgnn.layers.conv.products import propagate_then_map
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Layer, Parts
from xgnn.spec.options import check_choice


def _row_maxima(graphs: ops.DenseGraphs) -> Array:
    """For each node i, the maximum of x_j over the j with an entry A_ij; or 0 if there is none."""
    is_edge, x = graphs.masked(ops.moveaxis(graphs.adj, 1, 2)) != 0, graphs.x  # [graphs, j, i]
    count, nodes = (is_edge[:, :0, :0] * x[:, :0, :0]).shape[0], x.shape[1]  # either may be shared
    ids = ops.arange(count, like=x)[:, None] * nodes + ops.arange(nodes, like=x)
    # As a graph with a padded edge for each zero, which needs no row of features for an entry.
    ends = [ops.where(is_edge, end, -1).reshape(-1) for end in (ids[..., None], ids[:, None])]
    rows = ops.broadcast_to(x, (count, nodes, ops.width(x))).reshape(-1, ops.width(x))
    largest = ops.spmm(ops.as_graph(ops.stack(ends), rows)[0], rows, reduce="max")
    return largest.reshape(count, nodes, ops.width(x))


class DenseGraphConv(Layer):
    r"""`GraphConv` on a batch of dense adjacency matrices.

    Morris et al. 2019, "Weisfeiler and Leman Go Neural: Higher-order Graph Neural Networks".

    $$
    x'_i = W_{\text{root}} x_i + W_{\text{rel}} \sum_j A_{ij} x_j + b
    $$

    Call it with `x` of shape `[graphs, nodes, in_channels]`, `adj` of shape
    `[graphs, nodes, nodes]`, and optionally `mask` of shape `[graphs, nodes]`, which is false for
    padding. Row $i$ of `adj` holds the edges into node $i$. It returns
    `[graphs, nodes, out_channels]`, with zeros for padding.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        aggr: `"add"` for the sum above. `"mean"` divides the sum by $\max(1, \sum_j A_{ij})$.
            `"max"` takes the maximum of $x_j$ over the nodes with $A_{ij} \neq 0$, whatever those
            values are.
        bias: Whether to add $b$.
    """

    in_channels: int
    out_channels: int
    aggr: str = "add"
    bias: bool = True

    def __post_init__(self) -> None:
        check_choice("aggr", self.aggr, ("add", "sum", "mean", "max"))
        self.parts()

    def parts(self) -> dict[str, object]:
        return {
            "lin_rel": Linear(self.in_channels, self.out_channels, self.bias),
            "lin_root": Linear(self.in_channels, self.out_channels, False),
        }

    def forward(self, m: Parts, x: Array, adj: Array, mask: Array | None = None) -> Array:
        graphs = ops.DenseGraphs(x, adj, mask, self.in_channels)
        if self.aggr == "max":
            return graphs.output(m.lin_rel(_row_maxima(graphs)) + m.lin_root(graphs.x))
        aggregate = graphs.averaged if self.aggr == "mean" else graphs.summed
        x = graphs.x
        return graphs.output(propagate_then_map(m.lin_rel, aggregate, x, m.lin_root, x))
