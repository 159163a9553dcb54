from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, cast

from xgnn import ops
from xgnn.layers.conv import LEConv
from xgnn.layers.dense import Linear, dropped
from xgnn.layers.pool.edge_scores import edge_scores
from xgnn.layers.pool.topk_pooling import SelectTopK
from xgnn.spec import Adj, Array, Layer, Parts, Random, Size, called, single
from xgnn.spec.options import Network, Options, check_counts, check_probability, set_option


class ASAPooling(Layer):
    r"""Makes a cluster of each node and its neighbours, and keeps the fittest clusters.

    Ranjan, Sanyal and Talukdar 2020, "ASAP: Adaptive Structure Aware Pooling for Learning
    Hierarchical Graph Representations".

    With $h = \operatorname{GNN}(x)$, or $h = x$ if there is no `GNN`,

    $$
    \begin{aligned}
    q_i &= W \max_{j \to i} h_j + b \\
    S_{ji} &= \operatorname{softmax}_j \operatorname{LeakyReLU}\left(\operatorname{att}([q_i,
      h_j])\right) \\
    c_i &= \sum_{j \to i} S_{ji} x_j \\
    x'_i &= c_i \, \sigma\left(\operatorname{LEConv}(c)_i\right) \\
    A' &= S^\top A S
    \end{aligned}
    $$

    where $\operatorname{att}$ is an affine map to one number, and the output of `LEConv` is a
    cluster's fitness. A node without a self-loop first gets one of weight 1.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` and
    `batch`. It returns `(x, edge_index, edge_weight, batch, perm)` for the new graph, where `perm`
    has the indices of the kept nodes. The new `edge_weight` is None if the call had none.

    With `capacity=(nodes, edges)`, the results are padded to those sizes, and one more result gives
    the sizes that were needed. The capacity of the edges must hold $A S$ too, and $A'$ with its
    diagonal. `jax.jit` needs a capacity, and `batch_size` with `batch`.

    Args:
        in_channels: The width of the input.
        ratio: The share of each graph's nodes to keep, as a float up to 1.0, or their number, as an
            integer.
        GNN: The class of a convolution, from `xgnn.layers` or a host, or None.
        dropout: The probability that training drops an attention weight.
        negative_slope: The slope of the leaky ReLU below 0.
        add_self_loops: Whether the new edges keep their self-loops, which then come last.
        gnn_kwargs: Further options for `GNN`.
    """

    in_channels: int
    ratio: float = 0.5
    GNN: Callable[..., Network] | None = None
    dropout: float = 0.0
    negative_slope: float = 0.2
    add_self_loops: bool = False
    _: KW_ONLY
    gnn_kwargs: Options = None

    def __post_init__(self) -> None:
        check_counts(self, "in_channels")
        check_probability("dropout", self.dropout)
        if self.gnn_kwargs and self.GNN is None:
            raise ValueError(f"gnn_kwargs is {self.gnn_kwargs}, but there is no GNN to take them")
        set_option(self, "GNN", getattr(self.GNN, "spec_type", self.GNN))
        self.parts()

    def parts(self) -> dict[str, object]:
        width = self.in_channels
        return {
            "lin": Linear(width, width),
            "att": Linear(2 * width, 1),
            "gnn_score": LEConv(width, 1),
            "gnn_intra_cluster": self.GNN and self.GNN(width, width, **self.gnn_kwargs or {}),
            "select": SelectTopK(1, self.ratio, None, "tanh", True),
            "random": Random(),
        }

    def forward(
        self,
        m: Parts,
        x: Array,
        edge_index: Adj,
        edge_weight: Array | None = None,
        batch: Array | None = None,
        *,
        batch_size: Size | None = None,
        capacity: tuple[Size, Size] | None = None,
    ) -> Any:
        x = x[:, None] if getattr(x, "ndim", None) == 1 else x
        x = hidden = ops.dense_features(single(self, x), self.in_channels)
        most_nodes, most_edges = ops.Selection.capacities(capacity)
        graph, weight = ops.as_graph(edge_index, x, edge_weight)
        if weight is not None and weight.ndim != 1:
            shape = list(ops.static_shape(weight))
            raise ValueError(f"edge_weight has shape {shape}; expected one for each edge")
        looped, weight = ops.add_remaining_self_loops(
            ops.edge_index_of(graph), weight, 1.0, x.shape[0]
        )
        graph = ops.as_graph(looped, x)[0]
        if m.gnn_intra_cluster is not None:
            given: dict[str, object] = {} if weight is None else {"edge_weight": weight}
            given.update({"batch": batch, "batch_size": batch_size})
            hidden = called(m.gnn_intra_cluster, x, graph, **given)

        query = m.lin(ops.spmm(graph, hidden, reduce="max"))
        scores = edge_scores(m.att, ops.reverse(graph), query, hidden)
        shares = ops.edge_softmax(graph, ops.leaky_relu(scores, self.negative_slope))
        shares = dropped(m, shares, self.dropout)
        clusters = ops.spmm(graph, x, shares)

        # The clusters are chosen before the sigmoid, which rounds all high fitnesses to 1.
        fitness = called(m.gnn_score, clusters, graph)
        kept = cast(ops.Selection, m.select(fitness, batch, batch_size, most_nodes))
        x = ops.lookup(clusters * ops.sigmoid(fitness), kept.perm)
        return kept.clustered(x, graph, weight, shares, self.add_self_loops, most_edges)
