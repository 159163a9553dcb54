from xgnn import ops
from xgnn.layers.dense import (
    Chain,
    Dropout,
    Linear,
    PerformerAttention,
    SetAttention,
    activated,
    activation,
    dropped,
    normalisation,
)
from xgnn.spec import Adj, Array, Layer, Part, Parts, Random, Shard, Size, called, single, spec_of
from xgnn.spec.options import Act, Network, Options, check_choice

_ATTENTION = {"multihead": SetAttention, "performer": PerformerAttention}


class GPSConv(Layer):
    r"""A graph transformer block: a local convolution beside attention over the whole graph.

    Rampášek et al. 2022, "Recipe for a General, Powerful, Scalable Graph Transformer".

    $$
    \begin{aligned}
    H &= \operatorname{norm}_1(X + \operatorname{conv}(X, A)) + \operatorname{norm}_2(X +
      \operatorname{attention}(X)) \\
    X' &= \operatorname{norm}_3(H + \operatorname{MLP}(H))
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, channels]`, the edges, and optionally `batch`, which gives
    each node's graph in any order, or -1 for padding. Further keywords, such as `edge_attr`, go to
    `conv`. It returns `[nodes, channels]`.

    Under `jax.jit`, pass `batch_size` with `batch`. Also pass `max_num_nodes`, a bound on the size
    of a graph, or every pair of nodes in the batch is scored. A larger graph is an error, or gives
    NaN where compiled code cannot raise.

    Args:
        channels: The width of the input and of the output.
        conv: A convolution that keeps the width, or None for attention alone.
        heads: The number of attention heads.
        dropout: The probability that training drops a value after `conv`, after the attention, or
            in the MLP.
        act: The activation of the MLP: a name, a function or a module.
        act_kwargs: The options of an activation that is given by name.
        norm: The norm: a name such as `"layer_norm"`, a layer to copy, or None.
        norm_kwargs: The options of a norm that is given by name.
        attn_type: `"multihead"`, or `"performer"`, whose time grows only linearly with the size of
            a graph.
        attn_kwargs: The options of the attention. `"performer"` takes those of
            `PerformerAttention`. `"multihead"` takes `dropout`, `bias`, `add_bias_kv` and
            `add_zero_attn`, as in `torch.nn.MultiheadAttention`.
    """

    takes_batch = True
    settable = ("dropout",)  # as in PyG, the dropouts in `mlp` keep their own

    channels: int
    conv: Network | None
    heads: int = 1
    dropout: float = 0.0
    act: Act = "relu"
    act_kwargs: Options = None
    norm: str | Network | None = "batch_norm"
    norm_kwargs: Options = None
    attn_type: str = "multihead"
    attn_kwargs: Options = None

    def __post_init__(self) -> None:
        check_choice("attn_type", self.attn_type, _ATTENTION)
        self.parts()

    def parts(self) -> dict[str, object]:
        width, dropout = self.channels, Dropout(self.dropout)
        act = activation(self.act, self.act_kwargs)
        parts: dict[str, object] = {
            "conv": self.conv,
            "attn": _ATTENTION[self.attn_type](width, self.heads, **self.attn_kwargs or {}),
            "mlp": Chain(
                [Linear(width, 2 * width), act, dropout, Linear(2 * width, width), dropout]
            ),
            "random": Random(),
        }
        for name in ("norm1", "norm2", "norm3"):
            parts[name] = (
                None if self.norm is None else normalisation(self.norm, width, self.norm_kwargs)
            )
        return parts

    def _attended(
        self, m: Parts, x: Array, batch: Array | None, size: Size | None, bound: Size | None
    ) -> Array:
        if spec_of(m.attn) is None:
            raise TypeError(
                f"attn was replaced by a {type(m.attn).__name__}, but GPSConv can call only the "
                "attention that attn_type makes; load the weights into that one"
            )
        if batch is None:
            return m.attn(x[None])[0]
        if self.attn_type == "performer":
            return m.attn(x, batch=batch, batch_size=size, max_num_nodes=bound)
        return m.attn(x, None, ops.Members(x, batch, size).graphs(), bound, "max_num_nodes")

    def forward(
        self,
        m: Parts,
        x: Array,
        edge_index: Adj,
        batch: Array | None = None,
        *,
        batch_size: Size | None = None,
        max_num_nodes: Size | None = None,
        **kwargs: object,
    ) -> Array:
        if isinstance(edge_index, Shard):
            raise ValueError("edge_index is a Shard, but GPSConv's attention needs the whole graph")
        x = ops.dense_features(single(self, x), self.channels)

        def normed(norm: Part | None, h: Array) -> Array:
            return h if norm is None else activated(None, norm, False, h, batch, batch_size)

        def residual(norm: Part | None, h: Array) -> Array:
            h = dropped(m, h, self.dropout)
            return normed(norm, x + ops.dense_features(h, self.channels, "the output of conv"))

        h = residual(m.norm2, self._attended(m, x, batch, batch_size, max_num_nodes))
        if m.conv is not None:
            given = {} if batch is None else {"batch": batch, "batch_size": batch_size}
            h = h + residual(m.norm1, called(m.conv, x, edge_index, **kwargs, **given))
        elif unused := [name for name, value in kwargs.items() if value is not None]:
            raise ValueError(f"{unused[0]} was given, but this GPSConv has no conv to take it")
        return normed(m.norm3, h + m.mlp(h))
