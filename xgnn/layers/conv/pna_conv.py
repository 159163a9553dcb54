from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY

import numpy as np
from numpy.typing import NDArray

from xgnn import ops
from xgnn.layers.aggr import DegreeScalerAggregation, as_histogram
from xgnn.layers.conv.aggregating import Propagating
from xgnn.layers.dense import Chain, Linear, activation
from xgnn.spec import Array, Data, Edges, Parts, convolution
from xgnn.spec.options import Act, Network, Options, check_counts, set_option


class PNAConv(Propagating):
    r"""Principal neighbourhood aggregation: several aggregators, each scaled by the node's degree.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets".

    Each tower computes

    $$
    \begin{aligned}
    m_{ij} &= \operatorname{pre}([x_i, x_j, W_e e_{ji}]) \\
    h_i &= \operatorname{post}\left([x_i, \operatorname{aggr}_{j \to i} m_{ij}]\right)
    \end{aligned}
    $$

    where $\operatorname{aggr}$ is a `DegreeScalerAggregation`, which concatenates each aggregator
    times each scaler. The output is an affine map of the concatenated towers.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, if the layer has an
    `edge_dim`, `edge_attr` of shape `[edges, edge_dim]`. It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        aggregators: The aggregations, such as `["mean", "max", "std"]`.
        scalers: The functions of the degree, as in `DegreeScalerAggregation`.
        deg: How many training nodes have each in-degree, as `PNAConv.get_degree_histogram(loader)`
            counts them.
        edge_dim: The width of the edge features, if there are any.
        towers: The number of parallel towers, which must divide `out_channels`.
        pre_layers: The number of linear maps in the network before the aggregation.
        post_layers: The number of linear maps in the network after the aggregation.
        divide_input: Whether each tower gets its own slice of the input's channels.
        act: The activation inside the two networks: a name, a function or a module.
        act_kwargs: The options of an activation that is given by name.
        train_norm: Whether to train the mean degrees that the scalers divide by.
    """

    in_channels: int
    out_channels: int
    aggregators: Sequence[str | Network]
    scalers: Sequence[str]
    deg: Array | Sequence[float]
    edge_dim: int | None = None
    towers: int = 1
    pre_layers: int = 1
    post_layers: int = 1
    divide_input: bool = False
    act: Act = "relu"
    act_kwargs: Options = None
    train_norm: bool = False
    _: KW_ONLY
    node_dim: int = 0

    def __post_init__(self) -> None:
        check_counts(self, "in_channels", "out_channels", "towers", "pre_layers", "post_layers")
        for name in ("out_channels", "in_channels")[: 1 + self.divide_input]:
            if getattr(self, name) % self.towers:
                raise ValueError(f"{name} is {getattr(self, name)}, which towers does not divide")
        set_option(self, "deg", as_histogram(self.deg))
        super().__post_init__()

    @staticmethod
    def get_degree_histogram(loader: Iterable[Data]) -> NDArray[np.int64]:
        """Counts the nodes of each in-degree in some graphs or batches, for the option `deg`.

        The graphs may be xgnn's or PyG's. Padding is not counted.
        """
        histogram = np.zeros(1, np.int64)
        for data in loader:
            graph, _ = ops.as_graph(data.edge_index, size=(data.num_nodes, data.num_nodes))
            targets = np.array(ops.targets(graph).tolist(), np.int64)
            degrees = np.bincount(targets[targets >= 0], minlength=data.num_nodes)
            if getattr(data, "batch", None) is not None:
                degrees = degrees[np.array(data.batch.tolist()) >= 0]
            counts = np.bincount(degrees, minlength=len(histogram))
            counts[: len(histogram)] += histogram
            histogram = counts
        return histogram

    def aggregator(self) -> DegreeScalerAggregation:
        options = self.deg, self.train_norm, self.aggr_kwargs
        return DegreeScalerAggregation(self.aggregators, self.scalers, *options)

    def _network(self, first: int, width: int, depth: int) -> Chain:
        more = [activation(self.act, self.act_kwargs), Linear(width, width)] * (depth - 1)
        return Chain([Linear(first, width), *more])

    def parts(self) -> dict[str, object]:
        width = self.in_channels // self.towers if self.divide_input else self.in_channels
        aggr = self.aggregator()
        pre = self._network((3 if self.edge_dim else 2) * width, width, self.pre_layers)
        joined, out = width + aggr.out_width(width), self.out_channels // self.towers
        return {
            "edge_encoder": Linear(self.edge_dim, width) if self.edge_dim else None,
            "pre_nns": [pre] * self.towers,
            "post_nns": [self._network(joined, out, self.post_layers)] * self.towers,
            "lin": Linear(self.out_channels, self.out_channels),
        }

    def message(self, m: Parts, x_i: Array, x_j: Array, edge_attr: Array | None) -> Array:
        """From x [edges, towers, width], where one row may serve all the towers."""
        ends, shares = ops.concat([x_i, x_j]), ops.static_shape(x_j)[1]
        encoded = [] if edge_attr is None else [m.edge_encoder(edge_attr)]
        rows = [pre(ops.concat([ends[:, i % shares], *encoded])) for i, pre in enumerate(m.pre_nns)]
        return ops.stack(rows, 1)

    @convolution("edge_attr", pairs=False, width="in_channels")
    def forward(self, m: Parts, x: Array, edges: Edges) -> Array:
        edge, shares = edges.features_if(self.edge_dim), self.towers if self.divide_input else 1
        x = x.reshape(x.shape[0], shares, self.in_channels // shares)
        if edges.is_watched:  # a user's message has a row for each tower, as in PyG
            x = ops.broadcast_to(x, (x.shape[0], self.towers, ops.width(x)))
        out = edges.propagate(x=(edges.as_sources(x), x), edge_attr=edge)
        # The gradient of an index would be a copy of all the aggregates, for each tower.
        out = out.reshape(out.shape[0], self.towers * ops.width(out))
        own = [out] if self.towers == 1 else ops.split(out, self.towers)
        towers = [post(ops.concat([x[:, i % shares], own[i]])) for i, post in enumerate(m.post_nns)]
        return m.lin(ops.concat(towers))
