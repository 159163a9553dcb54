from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.conv.products import on_each_edge, with_root
from xgnn.layers.dense import Linear, bias_part, plus
from xgnn.spec import Array, Edges, Pair, Parts, convolution
from xgnn.spec.options import Aggr, Channels, Network, channel_pair, check_counts


class NNConv(Propagating):
    """x'_i = W x_i + aggr_j x_j nn(e_ji) + b, where nn(e_ji) is read as a matrix [in, out].

    Gilmer et al. 2017, "Neural Message Passing for Quantum Chemistry".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, edge_attr e
    [edges, features], and optionally size (sources, targets). Returns [targets, out_channels].
    batch and batch_size are as in `GINConv`.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        nn: maps edge_attr to [edges, in_channels * out_channels].
        aggr: a name, a list or an aggregation.
        root_weight: whether to add W x_i.
        bias: whether to add b.
    """

    takes_batch = True

    in_channels: Channels
    out_channels: int
    nn: Network
    aggr: Aggr = "add"
    root_weight: bool = True
    bias: bool = True

    def parts(self) -> dict[str, object]:
        check_counts(self, "out_channels")
        target = channel_pair(self.in_channels)[1]
        return {
            "bias": bias_part(self.out_channels, self.bias),
            "nn": self.nn,
            "lin": Linear(target, self.out_channels, False) if self.root_weight else None,
        }

    def message(self, m: Parts, x_j: Array, edge_attr: Array, edges: Edges | None = None) -> Array:
        matrices = on_each_edge(m.nn, edge_attr, edges)
        rows, columns = ops.width(x_j), self.out_channels
        if ops.width(matrices) != rows * columns:
            raise ValueError(
                f"nn gives {ops.width(matrices)} values an edge; expected {rows} * {columns}"
            )
        return ops.einsum("ei,eio->eo", x_j, matrices.reshape(x_j.shape[0], rows, columns))

    @convolution("edge_attr", "size", "batch", needs_target=False)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        source = ops.dense_features(x.source, channel_pair(self.in_channels)[0])
        out = edges.propagate(x=(source, x.target), edge_attr=edges.features())
        return plus(with_root(out, m.lin, x.target), m.bias)
