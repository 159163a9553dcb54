import math

from xgnn import ops
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Layer, Parts
from xgnn.spec.options import check_choice


def _column_maxima(graphs: ops.DenseGraphs) -> Array:
    """For each node i, the maximum of x_j over the j with an entry A_ji; or 0 if there is none."""
    # One more source, which has no edges, gives a graph of no nodes a maximum too.
    x, is_edge = [
        ops.concat([rows, ops.zeros_like(rows, shape=(rows.shape[0], 1, rows.shape[2]))], 1)
        for rows in (graphs.x, graphs.masked(graphs.adj) != 0)
    ]
    largest = ops.max(ops.where(is_edge[..., None], x[:, :, None], -math.inf), 1)
    return ops.where(largest == -math.inf, 0, largest)


class DenseGraphConv(Layer):
    """`GraphConv` on dense matrices: x'_i = W_rel sum_j A_ij x_j + b + W_root x_i.

    Morris et al. 2019, "Weisfeiler and Leman Go Neural: Higher-order Graph Neural Networks".

    Called with x, adj and optionally mask, as `DenseGCNConv` is.

    Args:
        in_channels: the width of the input.
        out_channels: the width of the output.
        aggr: "add"; "mean", which divides by the sum of the row, or by 1 if that is less; or "max".
            As in PyG, "max" reads column i of A and not row i, and asks only which entries are 0.
        bias: whether to add b.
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
        out = _column_maxima(graphs) if self.aggr == "max" else graphs.adj @ graphs.x
        if self.aggr == "mean":
            out = out / ops.clip(graphs.degrees(), 1)
        return graphs.output(m.lin_rel(out) + m.lin_root(graphs.x))
