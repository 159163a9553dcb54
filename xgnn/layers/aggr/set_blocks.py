"""The attention blocks of Lee et al. 2019, "Set Transformer", under the names of PyG's weights."""

from xgnn import ops
from xgnn.layers.dense import Linear, SetAttention
from xgnn.layers.norm import LayerNorm
from xgnn.spec import Array, Graph, Layer, Parameter, Parts, Size, glorot


class _Block(Layer):
    channels: int
    heads: int = 1
    layer_norm: bool = True
    dropout: float = 0.0

    def __post_init__(self) -> None:
        SetAttention(self.channels, self.heads, self.dropout)  # which checks them

    def mab(self) -> "MultiheadAttentionBlock":
        return MultiheadAttentionBlock(self.channels, self.heads, self.layer_norm, self.dropout)


class MultiheadAttentionBlock(_Block):
    r"""A transformer block in which `x` attends to `y`, called like `SetAttention`.

    $$
    \begin{aligned}
    H &= \operatorname{norm}_1(X + \operatorname{attention}(X, Y)) \\
    X' &= \operatorname{norm}_2\left(H + \operatorname{ReLU}(H W^\top + b)\right)
    \end{aligned}
    $$
    """

    def parts(self) -> dict[str, object]:
        norm = LayerNorm(self.channels, mode="node") if self.layer_norm else None
        return {
            "attn": SetAttention(self.channels, self.heads, self.dropout),
            "lin": Linear(self.channels, self.channels),
            "layer_norm1": norm,
            "layer_norm2": norm,
        }

    def forward(
        self,
        m: Parts,
        x: Array,
        y: Array | None = None,
        groups: Graph | None = None,
        max_num_elements: Size | None = None,
    ) -> Array:
        h = x + m.attn(x, y, groups, max_num_elements, "max_num_elements")
        h = h if m.layer_norm1 is None else m.layer_norm1(h)
        h = h + ops.relu(m.lin(h))
        return h if m.layer_norm2 is None else m.layer_norm2(h)


class SetAttentionBlock(_Block):
    """A transformer block in which each set attends to itself.

    `x` is `[sets, rows, channels]`, or `[rows, channels]` together with `groups`.
    """

    def parts(self) -> dict[str, object]:
        return {"mab": self.mab()}

    def forward(
        self, m: Parts, x: Array, groups: Graph | None = None, max_num_elements: Size | None = None
    ) -> Array:
        return m.mab(x, None, groups, max_num_elements)


class PoolingByMultiheadAttention(_Block):
    """A transformer block in which learnt seeds attend to each set.

    `x` is `[sets, rows, channels]`, or `[rows, channels]` together with `groups`. It returns
    `[sets, seeds, channels]`.
    """

    seeds: int = 1

    def parts(self) -> dict[str, object]:
        width = self.channels
        return {
            "seed": Parameter((1, self.seeds, width), glorot(self.seeds * width, width)),
            "lin": Linear(width, width),
            "mab": self.mab(),
        }

    def forward(self, m: Parts, x: Array, groups: Graph | None = None) -> Array:
        return m.mab(m.seed, ops.relu(m.lin(x)), groups)
