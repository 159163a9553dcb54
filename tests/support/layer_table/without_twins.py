"""Rows that PyG is no oracle for."""

from support import layer_inputs as given
from support.layer_inputs import METADATA
from support.layer_table.rows import ATTR, MASK, POINTS, Make, Own, Row, conv, mlp, norm
from xgnn import Layer, layers, ops
from xgnn.data import Data


def singular(*widths):
    """A network that divides by the length of a mapped row."""
    first, last = layers.Linear(*widths[:2], bias=False), layers.Linear(*widths[1:])
    return layers.Sequential("x", [first, lambda x: x / ops.norm(x)[:, None], last])


class Radial(layers.MessagePassing):
    """Its parts are called directly, and through `edges.apply`."""

    def parts(self):
        return {"near": singular(5, 4, 3), "attr": singular(2, 4, 3), "mix": layers.MLP([5, 4, 3])}

    def message(self, m, edges):
        weights = ops.edge_softmax(edges.graph, edges.x_j)  # 0 for padding
        mixed = edges.apply(m.mix, weights / ops.norm(weights)[:, None])
        return m.near(edges.x_j - 0.5 * edges.x_i) * m.attr(edges.attr) + mixed


class Mapped(layers.Aggregation):
    def parts(self):
        return {"nn": singular(4, 4, 3)}

    def reduce(self, m, groups, x):
        return ops.aggregate(groups, m.nn(x))


class Network(Layer):
    """`GraphNetwork` as a convolution."""

    concatenated_args: bool

    def parts(self):
        nn = singular(12, 4, 3)
        joins = layers.Sequential("e, s, r, u", [(joined, "e, s, r -> x"), nn])
        edge_fn = nn if self.concatenated_args else joins
        return {
            "block": layers.GraphNetwork(edge_fn, None, concatenated_args=self.concatenated_args)
        }

    def forward(self, m, x, edge_index, edge_attr):
        messages = m.block(Data(x=x, edge_index=edge_index, edge_attr=edge_attr)).edge_attr
        return ops.aggregate(ops.as_graph(edge_index, x)[0], messages)


def joined(*arrays):
    return ops.concat(arrays)


# Layers that run a user's function on padded rows.
SINGULAR = [
    Own("Radial", Radial(), given.conv(5) | ATTR),
    Own("Mapped", Mapped(), given.grouped(4)),
    Own("GraphNetwork, joined", Network(True), given.conv(5) | ATTR),
    Own("GraphNetwork", Network(False), given.conv(5) | ATTR),
    Own("EdgeConv", layers.EdgeConv(singular(10, 4, 3)), given.conv(5)),
    Own("NNConv", layers.NNConv(5, 3, singular(2, 4, 15)), given.conv(5) | ATTR),
    Own(
        "PointNetConv",
        layers.PointNetConv(singular(8, 4, 3)),
        given.conv(5) | MASK | {"pos": given.nodes(3)},
    ),
    Own(
        "AttentionalAggregation",
        layers.AttentionalAggregation(singular(4, 4, 1), singular(4, 4, 3)),
        given.grouped(4),
    ),
]


def by_graph(*widths):
    return mlp(*widths, norm="graph_norm")


# Layers with statistics of each graph, which PyG takes over the whole batch.
BY_GRAPH = [
    conv("GIN", 5, 4, 2, norm="layer_norm"),
    conv("GINEConv", by_graph(2, 4, 3), x=2, on=ATTR),
    conv("NNConv", 5, 3, by_graph(2, 4, 15), on=ATTR),
    conv("EdgeConv", by_graph(10, 4, 3), x=(5, 5)),
    conv("PointNetConv", by_graph(8, 4, 4), by_graph(4, 4, 3), x=5, on={"pos": given.nodes(3)}),
    Row("DynamicEdgeConv", by_graph(10, 4, 3), 3, inputs=POINTS),
    conv(
        "Sequential",
        "x, edge_index",
        [(Make("GCN", 5, 4, 2, norm="instance_norm"), "x, edge_index -> x")],
        x=5,
    ),
    Row(
        "to_hetero",
        Make("GIN", 4, 4, 2, norm="pair_norm"),
        METADATA,
        inputs=given.TYPED_MODEL
        | {"x": lambda sizes: dict(zip(METADATA[0], given.nodes((4, 4))(sizes), strict=True))},
    ),
    norm("LayerNorm", 4, 0.1),
]
