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
        has_loops = self.combine_root == "self_loop"
        out = _product_with_loops(edges, x) if has_loops else edges.product(x, edges.weight)
        out = ops.promoted(out, edges.weight)
        if x.target is None or self.combine_root not in ("sum", "cat"):
            return out
        if self.combine_root == "cat":
            return ops.concat([x.target, out])
        return out + ops.dense_features(x.target, ops.width(out), "the targets' x")


def _product_with_loops(edges: Edges, x: Pair) -> Array:
    """As in PyG, a stored loop stays, but a matrix's is added to and a `SparseTensor`'s is lost."""
    if x.source is not x.target and edges.shard is None:
        raise ValueError(
            "x is a pair, but combine_root='self_loop' needs one set of nodes; use 'sum' or 'cat'"
        )
    weight = edges.weight
    if weight is not None:
        ones = ops.ones_like(weight, shape=(edges.graph.num_targets,))
        if edges.form == "matrix":
            return edges.product(x, weight, diagonal=ones)
        weight = ops.concat([weight, ones], 0)
    edges, weight = edges.with_self_loops(weight, replace=edges.form == "SparseTensor")
    return edges.product(x, weight)
