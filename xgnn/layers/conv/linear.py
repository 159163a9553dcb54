"""Convolutions that sum, or otherwise reduce, linear messages."""

from typing import Any

from xgnn import ops
from xgnn.core.arrays import Array
from xgnn.core.frameworks import namespace
from xgnn.core.options import Channels, channel_pair
from xgnn.layers.basic import Linear, is_matrix
from xgnn.layers.conv.passing import Aggregating
from xgnn.layers.conv.projection import bias_part, convolve, plus, project
from xgnn.layers.conv.sharded import on_shards
from xgnn.layers.inputs import cached_graph, dense, edge_weights, feature_pair, matrix_edges, single
from xgnn.ops.gcn import Adjacency, Loops
from xgnn.ops.shards import Shard
from xgnn.ops.sparse import is_sparse_tensor
from xgnn.spec import Layer


def adjacency(
    x: Array,
    edge_index: Any,
    edge_weight: Array,
    normalize: bool,
    add_self_loops: bool,
    cached: bool = False,
    improved: bool = False,
) -> Adjacency:
    """The matrix of `GCNConv`, from a layer's inputs and options."""
    graph, weight = ops.as_graph(
        cached_graph(edge_index, x) if cached else edge_index, x, edge_weight
    )
    # What becomes of stored self-loops depends on the form of the edges, as it does in PyG.
    loops: Loops = "add" if namespace(x=x)[0].is_sparse(edge_index) else "complete"
    loops = "replace" if is_sparse_tensor(edge_index) else loops
    fill = 2 if improved and (weight is not None or loops == "replace") else 1
    loops = loops if add_self_loops else "none"
    return Adjacency(graph, edge_weights(weight), normalize, loops, fill, cached)


class GCNConv(Layer):
    """X' = D^-1/2 (A + I) D^-1/2 X W^T + b, where D holds the row sums of A + I.

    Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks".

    Called with x [nodes, in_channels], the edges, and optionally edge_weight [edges]. Returns
    [nodes, out_channels].

    Args:
        in_channels: the width of the input, or -1 to take it from the first one.
        out_channels: the width of the output.
        improved: gives the added self-loops weight 2. As in PyG, only where edges have weights.
        cached: whether eager torch keeps the sorted edges and their normalisation, for as long as
            it is given the same tensors.
        add_self_loops: whether to add I; by default, as `normalize`.
        normalize: whether to multiply by D^-1/2.
        bias: whether to add b.
    """

    in_channels: int
    out_channels: int
    improved: bool = False
    cached: bool = False
    add_self_loops: bool | None = None
    normalize: bool = True
    bias: bool = True

    def __post_init__(self) -> None:
        self.parts()
        if self.add_self_loops and not self.normalize:
            raise ValueError("add_self_loops=True needs normalize=True")

    def parts(self) -> dict[str, Any]:
        return {
            "bias": bias_part(self.out_channels, self.bias),
            "lin": Linear(self.in_channels, self.out_channels, False, "glorot"),
        }

    def forward(self, m: Any, x: Array, edge_index: Any, edge_weight: Array = None) -> Array:
        shard = edge_index if isinstance(edge_index, Shard) else None
        if shard is not None:
            x, edge_index = shard.exchange(dense(single(self, x))), shard.graph
        cached = self.cached and shard is None
        options = self.normalize, self.add_self_loops is not False, cached, self.improved
        matrix = adjacency(single(self, x), edge_index, edge_weight, *options)
        matrix.shard = shard
        out = (
            project(m.lin, x, matrix, m.bias)
            if is_matrix(m.lin)
            else plus(matrix(m.lin(x)), m.bias)
        )
        return out if shard is None else shard.own(out)


class SAGEConv(Aggregating):
    """x'_i = W_l aggr_j x_j + b + W_r x_i, over the sources j of i.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and optionally
    size (sources, targets). As in PyG, a sparse matrix's values weigh the x_j of a "mean", "sum",
    "max" or "min", but those of a `SparseTensor` do not. Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        aggr: a name such as "max", a list of them, or an aggregation.
        normalize: whether to scale each output to unit length.
        root_weight: whether to add W_r x_i.
        project: whether x_j first goes through a linear map and a ReLU.
        bias: whether to add b.
    """

    in_channels: Channels
    out_channels: int
    aggr: Any = "mean"
    normalize: bool = False
    root_weight: bool = True
    project: bool = False
    bias: bool = True

    def parts(self) -> dict[str, Any]:
        source, target = channel_pair(self.in_channels)
        if self.project and source == -1:
            raise ValueError("project=True needs the width of the input, and not -1")
        return {
            "lin": Linear(source, source) if self.project else None,
            "lin_l": Linear(self.aggregated_width(source), self.out_channels, self.bias),
            "lin_r": Linear(target, self.out_channels, False) if self.root_weight else None,
        }

    @on_shards
    def forward(self, m: Any, x: Any, edge_index: Any, size: Any = None) -> Array:
        source, target = feature_pair(x)
        graph, weight = matrix_edges(self, edge_index, (source, target), size)
        if self.project:
            source = ops.relu(m.lin(source))
        out = convolve(self, m, m.lin_l, graph, source, weight, m.lin_r, target)
        return ops.normalize(out) if self.normalize else out


class GraphConv(Aggregating):
    """x'_i = W_rel aggr_j e_ji x_j + b + W_root x_i, over the sources j of i.

    Morris et al. 2019, "Weisfeiler and Leman Go Neural: Higher-order Graph Neural Networks".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and optionally
    edge_weight e [edges] and size (sources, targets). Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        aggr: a name such as "max", a list of them, or an aggregation.
        bias: whether to add b.
    """

    in_channels: Channels
    out_channels: int
    aggr: Any = "add"
    bias: bool = True

    def parts(self) -> dict[str, Any]:
        source, target = channel_pair(self.in_channels)
        return {
            "lin_rel": Linear(self.aggregated_width(source), self.out_channels, self.bias),
            "lin_root": Linear(target, self.out_channels, False),
        }

    @on_shards
    def forward(
        self, m: Any, x: Any, edge_index: Any, edge_weight: Array = None, size: Any = None
    ) -> Array:
        source, target = feature_pair(x)
        graph, weight = ops.as_graph(edge_index, (source, target), edge_weight, size)
        return convolve(self, m, m.lin_rel, graph, source, weight, m.lin_root, target)
