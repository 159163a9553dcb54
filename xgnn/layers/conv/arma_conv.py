from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.dense import Dropout, activation
from xgnn.spec import Array, Constant, Edges, Parameter, Parts, convolution, glorot
from xgnn.spec.options import Act, check_count, check_counts


class ARMAConv(Summing):
    r"""Graph convolution with an autoregressive moving average filter.

    Bianchi et al. 2021, "Graph Neural Networks with Convolutional ARMA Filters".

    The output is the mean of $H_T$ over several parallel stacks. Each stack computes

    $$
    \begin{aligned}
    H_0 &= X \\
    H_{t+1} &= \operatorname{act}\left(S H_t W_t + \operatorname{dropout}(X) V_t + b_t\right)
    \end{aligned}
    $$

    where $S = D^{-1/2} A D^{-1/2}$ is the normalised adjacency matrix, with no self-loops added.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`. It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        num_stacks: The number of parallel stacks.
        num_layers: The number of steps $T$ in each stack.
        shared_weights: Whether all steps share $V$ and $b$, and all but the first share $W$.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        dropout: The probability that training drops a value of $X$ in the second term.
        bias: Whether to add $b_t$.
    """

    in_channels: int
    out_channels: int
    num_stacks: int = 1
    num_layers: int = 1
    shared_weights: bool = False
    act: Act = "relu"
    dropout: float = 0.0
    bias: bool = True

    def __post_init__(self) -> None:
        check_count("in_channels", self.in_channels, -1)
        check_counts(self, "out_channels", "num_stacks", "num_layers")
        super().__post_init__()

    def parts(self) -> dict[str, object]:
        steps, stacks = 1 if self.shared_weights else self.num_layers, self.num_stacks
        first, out = (stacks, self.in_channels, self.out_channels), self.out_channels
        return {
            "weight": Parameter((max(1, steps - 1), stacks, out, out), glorot(out, out)),
            "init_weight": Parameter(first, glorot(self.in_channels, out)),
            "root_weight": Parameter((steps, *first), glorot(self.in_channels, out)),
            "bias": Parameter((steps, stacks, 1, out), Constant(0)) if self.bias else None,
            "act": activation(self.act),
            "drop": Dropout(self.dropout),
        }

    @convolution("edge_weight", features="sparse", pairs=False, batched=True)
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        matrix = edges.adjacency(add_self_loops=False)
        if self.in_channels == -1:
            m.resolve_width(ops.width(x))

        # The stacks lie side by side in the features, so that one product serves them all.
        def apart(x: Array) -> Array:
            return x.reshape(*x.shape[:-1], self.num_stacks, self.out_channels)

        def joined(x: Array) -> Array:
            return x.reshape(*x.shape[:-2], self.num_stacks * self.out_channels)

        def stacked(x: Array, weight: Array) -> Array:
            return ops.linear(x, joined(ops.moveaxis(weight, 1, 0)).T)

        out = stacked(x, m.init_weight)
        for step in range(self.num_layers):
            own = 0 if self.shared_weights else step
            if step > 0:
                out = joined(ops.einsum("...ki,kio->...ko", apart(out), m.weight[max(own - 1, 0)]))
            out = apart(matrix(out) + stacked(m.drop(x), m.root_weight[own]))
            out = joined(m.act(out if m.bias is None else out + m.bias[own, :, 0]))
        return ops.promoted(apart(out).mean(-2), x, edges.weight)
