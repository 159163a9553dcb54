from dataclasses import KW_ONLY

from xgnn import ops
from xgnn.layers.dense import bias_part, plus
from xgnn.spec import Array, Edges, Oriented, Pair, Parameter, Parts, convolution, glorot
from xgnn.spec.options import Channels, channel_pair, check_choice, check_counts


class RGCNConv(Oriented):
    r"""Graph convolution with a matrix for each edge type.

    Schlichtkrull et al. 2018, "Modeling Relational Data with Graph Convolutional Networks".

    $$
    x'_i = x_i W_{\text{root}} + \sum_r \left(\operatorname{aggr}_{j \in N_r(i)} x_j\right) W_r + b
    $$

    where $N_r(i)$ holds the sources of the edges of type $r$ into $i$.

    Call it with `x`, the edges, and `edge_type` of shape `[edges]`, in which -1 marks a padded
    edge. Without `edge_type`, the types are the values of a sparse matrix, such as `ops.to_adj_t`
    makes. It returns `[targets, out_channels]`. `x` is one of these:

    - features of shape `[nodes, in_channels]`;
    - ids of shape `[nodes]` below `in_channels`, which stand for one-hot rows;
    - None, for the ids 0, 1, 2 and so on;
    - a pair of those, for the sources and the targets.

    It also takes the shared keywords `decomposed_layers`, `flow` and `node_dim`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets.
        out_channels: The width of the output.
        num_relations: The number of edge types.
        num_bases: If given, each $W_r$ is a learnt combination of this many shared matrices.
        num_blocks: If given, each $W_r$ is block-diagonal with this many blocks.
        aggr: How to aggregate the messages of one edge type: `"mean"`, `"sum"`, `"max"` or `"min"`.
        root_weight: Whether to add $x_i W_{\text{root}}$.
        is_sorted: Accepted for PyG's sake. The types may come in any order, whatever it says.
        bias: Whether to add $b$.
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
    """Another name for `RGCNConv`, with the same formula and the same call.

    In PyG the two layers trade time against memory. Here both run the same kernel.

    It also takes the shared keywords `decomposed_layers`, `flow` and `node_dim`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets.
        out_channels: The width of the output.
        num_relations: The number of edge types.
        num_bases: If given, each edge type's matrix is a learnt combination of this many shared
            matrices.
        num_blocks: If given, each edge type's matrix is block-diagonal with this many blocks.
        aggr: How to aggregate the messages of one edge type: `"mean"`, `"sum"`, `"max"` or `"min"`.
        root_weight: Whether to add a linear map of each node's own features.
        is_sorted: Accepted for PyG's sake. The types may come in any order, whatever it says.
        bias: Whether to add a bias.
    """
