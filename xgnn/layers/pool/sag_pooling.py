from collections.abc import Callable
from dataclasses import KW_ONLY

from xgnn.layers.conv import GraphConv
from xgnn.layers.pool.topk_pooling import Selecting, SelectTopK
from xgnn.spec import Adj, Array, Parts, Size, with_batch
from xgnn.spec.options import Act, Network, Options, set_option


class SAGPooling(Selecting):
    """As `TopKPooling`, but the scores come from a convolution to one channel.

    Lee, Lee and Kang 2019, "Self-Attention Graph Pooling". Called as `TopKPooling` is, and returns
    the same.

    Args:
        in_channels: the width of the input.
        ratio: as in `TopKPooling`, and so are min_score, multiplier and nonlinearity.
        GNN: the class of the convolution, from `xgnn.layers` or a host; by default `GraphConv`.
        gnn_kwargs: its further options.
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
