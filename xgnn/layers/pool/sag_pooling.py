from collections.abc import Callable
from dataclasses import KW_ONLY

from xgnn.layers.conv import GraphConv
from xgnn.layers.pool.topk_pooling import Selecting, SelectTopK
from xgnn.spec import Adj, Array, Parts, Size, with_batch
from xgnn.spec.options import Act, Network, Options, set_option


class SAGPooling(Selecting):
    r"""Keeps the nodes that a convolution scores highest, and the edges between them.

    Lee, Lee and Kang 2019, "Self-Attention Graph Pooling".

    $$
    \begin{aligned}
    y_i &= f\left(\operatorname{GNN}(X, A)_i\right) \\
    x'_i &= y_i x_i
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_attr`,
    `batch`, and `attn`, which is scored in place of `x`. It returns
    `(x, edge_index, edge_attr, batch, perm, score)` for the new graph, where `perm` has the indices
    of the kept nodes, and `score` their $y_i$.

    Under `jax.jit`, pass `batch_size` with `batch`. With `capacity=(nodes, edges)`, the results are
    padded to those sizes, and one more result gives the sizes that were needed.

    Args:
        in_channels: The width of the input.
        ratio: The share of each graph's nodes to keep, as a float up to 1.0, or their number, as an
            integer.
        GNN: The class of the convolution, from `xgnn.layers` or a host. The default is `GraphConv`.
        min_score: If given, the scores are a softmax over each graph, and the nodes that score
            above this value are kept in place of a `ratio`.
        multiplier: A factor for the new features.
        nonlinearity: The function $f$, or its name.
        gnn_kwargs: Further options for `GNN`.
    """

    in_channels: int
    ratio: float = 0.5
    GNN: Callable[..., Network] | None = None
    min_score: float | None = None
    multiplier: float = 1.0
    nonlinearity: Act = "tanh"
    _: KW_ONLY
    gnn_kwargs: Options = None

    def __post_init__(self) -> None:
        set_option(self, "GNN", getattr(self.GNN, "spec_type", self.GNN))
        self.parts()

    def parts(self) -> dict[str, object]:
        return {
            "gnn": (self.GNN or GraphConv)(self.in_channels, 1, **self.gnn_kwargs or {}),
            "select": SelectTopK(1, self.ratio, self.min_score, self.nonlinearity, True),
        }

    def scores(
        self, m: Parts, attn: Array, edges: Adj, batch: Array | None, batch_size: Size | None
    ) -> Array:
        attn = attn[:, None] if attn.ndim == 1 else attn
        return with_batch(m.gnn, attn, batch, batch_size, edges)
