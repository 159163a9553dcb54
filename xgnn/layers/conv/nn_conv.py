from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.conv.products import on_each_edge, with_root
from xgnn.layers.dense import Linear, bias_part, plus
from xgnn.spec import Array, Edges, Pair, Parts, convolution
from xgnn.spec.options import Aggr, Channels, Network, channel_pair, check_counts


class NNConv(Propagating):
    r"""Convolution in which a network turns each edge's features into a matrix.

    Gilmer et al. 2017, "Neural Message Passing for Quantum Chemistry".

    $$
    x'_i = W x_i + \operatorname{aggr}_{j \to i} \operatorname{nn}(e_{ji})^\top x_j + b
    $$

    where the output of `nn` is read as a matrix of shape `[in_channels, out_channels]`.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and `edge_attr` of shape
    `[edges, features]`. For a bipartite graph, `x` is a pair for the sources and the targets, and
    `size` may give their numbers. The keyword `batch` gives each target's graph, or -1 for padding.
    The norms inside the networks get `batch` and `batch_size`. It returns
    `[targets, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        nn: The network that maps `edge_attr` to `[edges, in_channels * out_channels]`.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        root_weight: Whether to add $W x_i$.
        bias: Whether to add $b$.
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
