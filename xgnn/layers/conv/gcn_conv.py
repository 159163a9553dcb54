from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.conv.products import map_then_propagate
from xgnn.layers.dense import Linear, bias_part, is_matrix
from xgnn.spec import Array, Edges, Parts, convolution


class GCNConv(Summing):
    r"""Graph convolution with symmetric normalisation.

    Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks".

    $$
    X' = D^{-1/2} (A + I) D^{-1/2} X W^\top + b
    $$

    where the diagonal matrix $D$ holds the row sums of $A + I$.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`. It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        improved: Whether the added self-loops have weight 2, which gives $A + 2 I$. As in PyG,
            it has no effect on an `edge_index` or a `Graph` without `edge_weight`; pass ones there.
        cached: Whether eager torch keeps the sorted edges and their normalisation between calls
            with the same tensors.
        add_self_loops: Whether to add $I$. By default it follows `normalize`.
        normalize: Whether to multiply by $D^{-1/2}$ on both sides.
        bias: Whether to add $b$.
    """

    in_channels: int
    out_channels: int
    improved: bool = False
    cached: bool = False
    add_self_loops: bool | None = None
    normalize: bool = True
    bias: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.add_self_loops and not self.normalize:
            raise ValueError("add_self_loops=True needs normalize=True")

    def option(self, name: str) -> object:
        is_open = name == "add_self_loops" and self.add_self_loops is None
        return self.normalize if is_open else super().option(name)

    def parts(self) -> dict[str, object]:
        return {
            "bias": bias_part(self.out_channels, self.bias),
            "lin": Linear(self.in_channels, self.out_channels, False, "glorot"),
        }

    @convolution("edge_weight", features="sparse", pairs=False, batched=True)
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        matrix = edges.adjacency(self.normalize, self.add_self_loops is not False, self.improved)
        if is_matrix(m.lin) and (out := matrix.convolved(x, m.lin.weight, m.bias)) is not None:
            return out
        out = map_then_propagate(m.lin, matrix, x, m.bias, edges.is_linear)
        return ops.promoted(out, edges.weight, x if self.normalize else None)
