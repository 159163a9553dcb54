from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.dense import bias_part, plus
from xgnn.spec import Array, Edges, Oriented, Pair, Parameter, Parts, convolution, glorot
from xgnn.spec.options import Channels, channel_pair, check_choice, check_counts


class RGCNConv(Oriented):
    """x'_i = x_i W_root + sum_r (aggr_j x_j) W_r + b, over the sources j of i in each relation r.

    Schlichtkrull et al. 2018, "Modeling Relational Data with Graph Convolutional Networks".

    Called with x, the edges, and edge_type [edges], in which -1 marks padding too. x is [nodes,
    in_channels]; or ids [nodes] below in_channels, which stand for one-hot rows; or None, for the
    ids 0, 1, 2...; or a pair of those for sources and targets. Returns [targets, out_channels].

    Without edge_type, the types are the values of a sparse matrix, such as `ops.to_adj_t` makes.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        num_relations: the number of edge types.
        num_bases: if given, each W_r combines this many shared matrices.
        num_blocks: if given, each W_r is block-diagonal with this many blocks.
        aggr: "mean", "sum", "max" or "min".
        root_weight: whether to add x_i W_root.
        is_sorted: a hint that is not needed, and cannot make the result wrong.
        bias: whether to add b.
    """

    in_channels: Channels
    out_channels: int
    num_relations: int
    num_bases: int | None = None
    num_blocks: int | None = None
    aggr: str = "mean"
    root_weight: bool = True
    is_sorted: bool = False
    bias: bool = True
    _: KW_ONLY
    node_dim: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, "out_channels", "num_relations", "num_bases", "num_blocks")
        check_choice("aggr", self.aggr, ("mean", "sum", "add", "max", "min"))
        source, blocks = channel_pair(self.in_channels, 1)[0], self.num_blocks
        if blocks and self.num_bases:
            raise ValueError("num_bases and num_blocks cannot both be given")
        if blocks and (source % blocks or self.out_channels % blocks):
            raise ValueError(f"num_blocks is {blocks}; it must divide in_channels and out_channels")

    def parts(self) -> dict[str, object]:
        (source, target), out = channel_pair(self.in_channels), self.out_channels
        shape: tuple[int, ...] = self.num_bases or self.num_relations, source, out
        if blocks := self.num_blocks:
            shape = self.num_relations, blocks, source // blocks, out // blocks
        comp = self.num_relations, self.num_bases or 0
        return {
            "weight": Parameter(shape, glorot(*shape[-2:])),
            "comp": Parameter(comp, glorot(*comp)) if self.num_bases else None,
            "root": Parameter((target, out), glorot(target, out)) if self.root_weight else None,
            "bias": bias_part(out, self.bias),
        }

    @convolution(features="ids", width="in_channels")
    def forward(self, m: Parts, x: Pair, edges: Edges, edge_type: Array | None = None) -> Array:
        operands = edges.graph, x.source, edge_type, m.weight, m.comp, self.aggr
        out = ops.relational_spmm(*operands, stored=edges.stored, edge_weight=edges.mask())
        if m.root is not None and (x.target is not None or x.source is None):
            out = out + ops.matmul_rows(x.target, m.root)
        return plus(ops.promoted(out, m.weight), m.bias)


class FastRGCNConv(RGCNConv):
    """The same as `RGCNConv`. In PyG the two trade time against memory; here neither has to."""
