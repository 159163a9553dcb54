from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.spec import Array, Edges, Pair, Parts, convolution
from xgnn.spec.options import Aggr, check_choice


class SimpleConv(Propagating):
    """x'_i = aggr_j e_ji x_j, over the sources j of i. It has no weights of its own.

    Called with x [nodes, features] or a pair for sources and targets, the edges, and optionally
    edge_weight e [edges] and size (sources, targets). Returns a row for each target.

    Args:
        aggr: a name such as "max", a list of them, or an aggregation.
        combine_root: what becomes of x_i: "sum" adds it to the result, "cat" puts it before the
            result, "self_loop" sends it along one more edge, of weight 1, and None leaves it out.
    """

    aggr: Aggr = "sum"
    combine_root: str | None = None

    def __post_init__(self) -> None:
        check_choice("combine_root", self.combine_root, ("sum", "cat", "self_loop", None))
        super().__post_init__()

    @convolution("edge_weight", "size", needs_target=False, batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        weight = edges.weight
        if self.combine_root == "self_loop":
            edges, weight = _with_loops(edges, x)
        out = ops.promoted(edges.product(x, weight), weight)
        if x.target is None or self.combine_root not in ("sum", "cat"):
            return out
        if self.combine_root == "cat":
            return ops.concat([x.target, out])
        return out + ops.dense_features(x.target, ops.width(out), "the targets' x")


def _with_loops(edges: Edges, x: Pair) -> tuple[Edges, Array | None]:
    """As in PyG, stored self-loops stay beside the new ones, except in a `SparseTensor`."""
    if x.source is not x.target and edges.shard is None:
        raise ValueError(
            "x is a pair, but combine_root='self_loop' needs one set of nodes; use 'sum' or 'cat'"
        )
    weight = edges.weight
    if weight is not None:
        weight = ops.concat([weight, ops.ones_like(weight, shape=(edges.graph.num_targets,))], 0)
    return edges.with_self_loops(weight, replace=edges.form == "SparseTensor")
