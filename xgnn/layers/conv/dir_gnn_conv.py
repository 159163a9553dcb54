import copy
import dataclasses
from typing import Any

from xgnn import ops
from xgnn.layers.conv.heads import MultiHead
from xgnn.layers.conv.products import with_root
from xgnn.layers.dense import Linear
from xgnn.spec import Adj, Array, Layer, Parts, Shard, Size, called, check_single, copy_of, spec_of
from xgnn.spec.options import Network, channel_pair


class DirGNNConv(Layer):
    r"""Runs a convolution along the edges of a directed graph, and a second copy against them.

    Rossi et al. 2023, "Edge Directionality Improves Learning on Heterophilic Graphs".

    $$
    X' = (1 - \alpha) \operatorname{conv}_{\text{in}}(X, A) + \alpha
      \operatorname{conv}_{\text{out}}(X, A^\top) + X W^\top + b
    $$

    Call it with `x` of shape `[nodes, features]` and the directed edges. The keywords `batch` and
    `batch_size` go to the norms inside `conv`. The output has the width that `conv` gives.

    Args:
        conv: Any convolution. Each of its two copies has weights of its own, and has
            `add_self_loops` and `root_weight` turned off.
        alpha: The share $\alpha$ of the outgoing edges.
        root_weight: Whether to add $X W^\top + b$. For that, `conv` must have the attributes
            `in_channels` and `out_channels`.
    """

    takes_batch = True

    conv: Network
    alpha: float = 0.5
    root_weight: bool = True

    def __post_init__(self) -> None:
        self._root()

    def _root(self) -> Linear | None:
        conv: Any = spec_of(self.conv) or self.conv
        if not self.root_weight:
            return None
        if not hasattr(conv, "in_channels") or not hasattr(conv, "out_channels"):
            raise TypeError(
                f"conv is a {type(conv).__name__}, which has no in_channels and out_channels for "
                "the map of the root; pass root_weight=False"
            )
        out = conv.out_width() if isinstance(conv, MultiHead) else conv.out_channels
        return Linear(channel_pair(conv.in_channels)[1], out)

    def parts(self) -> dict[str, object]:
        conv_in, conv_out = _without_root(self.conv), _without_root(self.conv)
        return {"conv_in": conv_in, "conv_out": conv_out, "lin": self._root()}

    def forward(
        self,
        m: Parts,
        x: Array,
        edge_index: Adj,
        *,
        batch: Array | None = None,
        batch_size: Size | None = None,
    ) -> Array:
        check_single(self, x)
        if isinstance(edge_index, Shard):
            raise TypeError("DirGNNConv takes no Shard: it sends along each node's outgoing edges")
        graph, values = ops.as_graph(edge_index, x, node_dim=-2)
        backwards = ops.reverse(graph)
        edges: Adj = graph
        turned: Adj = backwards
        if values is not None:  # only a matrix can carry its values to any `conv`
            edges, turned = edge_index, ops.matrix_like(edge_index, backwards, values)[0]
        elif spec_of(m.conv_in) is None:  # a native convolution may know no Graph
            edges, turned = ops.edge_index_of(graph), ops.edge_index_of(backwards)
        incoming = called(m.conv_in, x, edges, batch=batch, batch_size=batch_size)
        outgoing = called(m.conv_out, x, turned, batch=batch, batch_size=batch_size)
        return with_root((1 - self.alpha) * incoming + self.alpha * outgoing, m.lin, x)


def _without_root(conv: Network) -> Network:
    """A copy of `conv` with no self-loops or root term. As in PyG, it keeps the root's weights."""
    copied: Any = copy_of(conv)
    names = [n for n in ("add_self_loops", "root_weight") if getattr(copied, n, False) is not False]
    if isinstance(copied, Layer):
        off = {name: None if name in copied.switches else False for name in names}
        return dataclasses.replace(copied, **off)  # type: ignore[type-var]
    is_frozen = dataclasses.is_dataclass(copied)  # as the modules of Linen and Equinox are
    changed: Network = copy.copy(copied) if is_frozen else copied
    for name in names:
        (object.__setattr__ if is_frozen else setattr)(changed, name, False)
    return changed
