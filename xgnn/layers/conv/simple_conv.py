from xgnn import ops
from xgnn.layers.conv.aggregating import Propagating
from xgnn.spec import Array, Edges, Pair, Parts, convolution
from xgnn.spec.options import Aggr, check_choice


class SimpleConv(Propagating):
    r"""Aggregates the neighbours' features, with no weights of its own.

    $$
    x'_i = \operatorname{aggr}_{j \to i} e_{ji} x_j
    $$

    Call it with `x` of shape `[nodes, features]`, the edges, and optionally `edge_weight` of shape
    `[edges]`, which holds the $e_{ji}$. For a bipartite graph, `x` is a pair for the sources and
    the targets, and `size` may give their numbers. It returns a row for each target.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        combine_root: What to do with the node's own features. `"sum"` adds them to the result,
            `"cat"` concatenates them before it, `"self_loop"` sends them along one more edge of
            weight 1, and None leaves them out.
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
    """The aggregate with a new self-loop for each node.

    As in PyG, an `edge_index` keeps its stored loops beside the new ones, a sparse matrix adds 1 to
    its diagonal, and a `SparseTensor` has its diagonal replaced.
    """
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
