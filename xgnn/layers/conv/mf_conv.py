from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import with_root
from xgnn.layers.dense import Linear, is_matrix, is_plain
from xgnn.spec import Array, Edges, Pair, Parts, convolution
from xgnn.spec.options import Channels, channel_pair, check_count


class MFConv(Summing):
    r"""The convolution of molecular fingerprints, with separate weights for each degree.

    Duvenaud et al. 2015, "Convolutional Networks on Graphs for Learning Molecular Fingerprints".

    $$
    x'_i = V_d x_i + W_d \sum_{j \to i} x_j + b_d
    $$

    where $d$ is the number of edges into $i$, up to `max_degree`.

    Call it with `x` of shape `[nodes, in_channels]` and the edges. For a bipartite graph, `x` is a
    pair for the sources and the targets, and `size` may give their numbers. It returns
    `[targets, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        max_degree: The largest degree with weights of its own. Nodes of a higher degree use those
            too.
        bias: Whether to add $b_d$.
    """

    in_channels: Channels
    out_channels: int
    max_degree: int = 10
    bias: bool = True

    def __post_init__(self) -> None:
        check_count("max_degree", self.max_degree)
        super().__post_init__()

    def parts(self) -> dict[str, object]:
        (source, target), count = channel_pair(self.in_channels), self.max_degree + 1
        return {
            "lins_l": [Linear(self.aggregated_width(source), self.out_channels, self.bias)] * count,
            "lins_r": [Linear(target, self.out_channels, False)] * count,
        }

    @convolution("size", needs_target=False, width="in_channels", batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        total, axis = self.aggregate_sources(edges, x), edges.node_dim
        degree = ops.clip(ops.degree(edges.graph, dtype="int32"), max=self.max_degree)
        maps = list(zip(m.lins_l, m.lins_r, strict=True))
        are_plain = [is_plain(left) and (x.target is None or is_matrix(own)) for left, own in maps]
        if total.ndim == 2 and all(are_plain):
            return _by_degree(m, degree, total, x.target)
        # Each map is called on all nodes, so that a hook runs and a width of -1 is found.
        outs = [with_root(left(total), own, x.target) for left, own in maps]
        out = ops.moveaxis(outs[0], axis, -1)
        for place in range(1, len(outs)):
            out = ops.where(degree == place, ops.moveaxis(outs[place], axis, -1), out)
        return ops.promoted(ops.moveaxis(out, -1, axis), total)


def _by_degree(m: Parts, degree: Array, total: Array, target: Array | None) -> Array:
    """Both maps as one product, in which each row meets only its own degree's matrix."""
    weight = ops.stack([lin.weight for lin in m.lins_l])
    if target is not None:
        weight = ops.concat([weight, ops.stack([lin.weight for lin in m.lins_r])])
        total = ops.concat([total, target])
    bias = None if m.lins_l[0].bias is None else ops.stack([lin.bias for lin in m.lins_l])
    return ops.typed_linear(total, degree, ops.moveaxis(weight, 1, 2), bias, clip=True)
