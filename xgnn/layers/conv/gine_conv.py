from typing import Any

from xgnn import ops
from xgnn.layers.conv.aggregating import Summing
from xgnn.layers.dense import Linear
from xgnn.spec import Array, Edges, Pair, Parts, convolution, scalar
from xgnn.spec.options import Network


def _input_width(nn: Any) -> int:
    while not hasattr(nn, "in_channels") and not hasattr(nn, "in_features"):
        steps = getattr(nn, "layers", nn)  # a Sequential of Flax's, or of torch's
        if not hasattr(steps, "__getitem__"):
            raise ValueError(
                "edge_dim needs an nn that has in_channels or in_features, as MLP does"
            )
        nn = steps[0]
    width: int = nn.in_features if hasattr(nn, "in_features") else nn.in_channels
    if width == -1:
        raise ValueError("edge_dim needs an nn whose input width is known, and not -1")
    return width


class GINEConv(Summing):
    r"""`GINConv` with edge features.

    Hu et al. 2020, "Strategies for Pre-training Graph Neural Networks".

    $$
    x'_i = \operatorname{nn}\left((1 + \epsilon) x_i + \sum_{j \to i} \operatorname{ReLU}(x_j +
      e_{ji})\right)
    $$

    Call it with `x` of shape `[nodes, features]`, the edges, and `edge_attr` of shape
    `[edges, features]`. For a bipartite graph, `x` is a pair for the sources and the targets, and
    `size` may give their numbers. The keyword `batch` gives each target's graph, or -1 for padding.
    The norms inside the networks get `batch` and `batch_size`. It returns a row for each target, as
    wide as the output of `nn`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        nn: The network: a spec such as `MLP`, a module of the host, or a function.
        eps: The value of $\epsilon$, or its first value if it is trained.
        train_eps: Whether to train $\epsilon$.
        edge_dim: The width of the edge features. If it is given, a linear map brings them to the
            width of `x`.
    """

    takes_batch = True

    nn: Network
    eps: float = 0.0
    train_eps: bool = False
    edge_dim: int | None = None

    def parts(self) -> dict[str, object]:
        lin = None if self.edge_dim is None else Linear(self.edge_dim, _input_width(self.nn))
        return {"eps": scalar(self.eps, self.train_eps), "nn": self.nn, "lin": lin}

    def message(self, m: Parts, x_j: Array, edge_attr: Array) -> Array:
        edge = edge_attr if m.lin is None else m.lin(edge_attr)
        return ops.relu(ops.dense_features(x_j, ops.width(edge)) + edge)

    @convolution("edge_attr", "size", "batch", needs_target=False, batched=True)
    def forward(self, m: Parts, x: Pair, edges: Edges) -> Array:
        edge = edges.features(ops.width(x.source) if m.lin is None else self.edge_dim or -1)
        out = edges.propagate(x=x, edge_attr=edge)
        if x.target is not None:
            out = out + (1 + m.eps) * ops.dense_features(x.target, ops.width(out), "the targets' x")
        return edges.per_target(m.nn, out)
