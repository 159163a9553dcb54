"""Convolutions that sum, or otherwise reduce, linear messages."""

from typing import Any

from xgnn import ops
from xgnn.graph import Array
from xgnn.layers.basic import Linear, is_matrix
from xgnn.layers.messages import convolve, edge_weights, project
from xgnn.layers.options import Channels, channel_pair, feature_pair
from xgnn.ops.frameworks import namespace
from xgnn.ops.gcn import Loops, gcn_propagate
from xgnn.ops.reductions import reduction_named
from xgnn.ops.sparse import is_sparse_tensor
from xgnn.spec import Constant, Layer, Parameter

AGGREGATIONS = ("sum", "mean", "max", "min", "mul", "var")


class GCNConv(Layer):
    """X' = D^-1/2 (A + I) D^-1/2 X W^T + b, where D holds the row sums of A + I.

    Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks".

    Called with x [nodes, in_channels], the edges, and optionally edge_weight [edges]. Returns
    [nodes, out_channels].

    Args:
        in_channels: the width of the input.
        out_channels: the width of the output.
        improved: gives the added self-loops weight 2. As in PyG, only where edges have weights.
        cached: not supported; build a `Graph` once instead.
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
        if self.cached:
            raise NotImplementedError(
                "cached=True is not supported; build a Graph once and pass it as edge_index"
            )
        if self.add_self_loops and not self.normalize:
            raise ValueError("add_self_loops=True needs normalize=True")

    def parts(self) -> dict[str, Any]:
        return {
            "bias": Parameter((self.out_channels,), Constant(0)) if self.bias else None,
            "lin": Linear(self.in_channels, self.out_channels, False, "glorot"),
        }

    def forward(self, m: Any, x: Array, edge_index: Any, edge_weight: Array = None) -> Array:
        if isinstance(x, (tuple, list)):
            raise TypeError("x is a pair, but GCNConv takes no bipartite graph; use SAGEConv")
        graph, weight = ops.as_graph(edge_index, feature_pair(x), edge_weight)
        xp, _ = namespace(x=x)

        # What becomes of stored self-loops depends on the form of the edges, as it does in PyG.
        loops: Loops = "add" if xp.is_sparse(edge_index) else "complete"
        loops = "replace" if is_sparse_tensor(edge_index) else loops
        fill = 2 if self.improved and (weight is not None or loops == "replace") else 1
        loops = "none" if self.add_self_loops is False else loops

        weight = edge_weights(weight)

        def propagate(x: Array) -> Array:
            if self.normalize:
                return gcn_propagate(graph, x, weight, loops, fill)
            return xp.cast(ops.spmm(graph, x, weight), x.dtype)

        if is_matrix(m.lin):
            return project(m.lin, x, propagate, m.bias)
        out = propagate(m.lin(x))
        return out if m.bias is None else out + m.bias


class SAGEConv(Layer):
    """x'_i = W_l aggr_j x_j + b + W_r x_i, over the sources j of i.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and optionally
    size (sources, targets). As in PyG, a sparse matrix's values weigh the x_j, but those of a
    `SparseTensor` do not. Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        aggr: "mean", "sum", "max", "min", "mul" or "var".
        normalize: whether to scale each output to unit length.
        root_weight: whether to add W_r x_i.
        project: whether x_j first goes through a linear map and a ReLU.
        bias: whether to add b.
    """

    in_channels: Channels
    out_channels: int
    aggr: str = "mean"
    normalize: bool = False
    root_weight: bool = True
    project: bool = False
    bias: bool = True

    def __post_init__(self) -> None:
        self.parts()
        reduction_named(self.aggr, "aggr", AGGREGATIONS)

    def parts(self) -> dict[str, Any]:
        source, target = channel_pair(self.in_channels)
        return {
            "lin": Linear(source, source) if self.project else None,
            "lin_l": Linear(source, self.out_channels, self.bias),
            "lin_r": Linear(target, self.out_channels, False) if self.root_weight else None,
        }

    def forward(self, m: Any, x: Any, edge_index: Any, size: Any = None) -> Array:
        source, target = feature_pair(x)
        graph, weight = ops.as_graph(edge_index, (source, target), size=size)
        weight = None if is_sparse_tensor(edge_index) else weight
        if self.project:
            source = ops.relu(m.lin(source))
        out = convolve(m.lin_l, graph, source, weight, self.aggr, m.lin_r, target)
        return ops.normalize(out) if self.normalize else out


class GraphConv(Layer):
    """x'_i = W_rel aggr_j e_ji x_j + b + W_root x_i, over the sources j of i.

    Morris et al. 2019, "Weisfeiler and Leman Go Neural: Higher-order Graph Neural Networks".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and optionally
    edge_weight e [edges] and size (sources, targets). Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        aggr: "add", "mean", "max", "min", "mul" or "var".
        bias: whether to add b.
    """

    in_channels: Channels
    out_channels: int
    aggr: str = "add"
    bias: bool = True

    def __post_init__(self) -> None:
        self.parts()
        reduction_named(self.aggr, "aggr", AGGREGATIONS)

    def parts(self) -> dict[str, Any]:
        source, target = channel_pair(self.in_channels)
        return {
            "lin_rel": Linear(source, self.out_channels, self.bias),
            "lin_root": Linear(target, self.out_channels, False),
        }

    def forward(
        self, m: Any, x: Any, edge_index: Any, edge_weight: Array = None, size: Any = None
    ) -> Array:
        source, target = feature_pair(x)
        graph, weight = ops.as_graph(edge_index, (source, target), edge_weight, size)
        return convolve(m.lin_rel, graph, source, weight, self.aggr, m.lin_root, target)
