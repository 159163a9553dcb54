"""The table of layers. A row gets every check in test_layers.py.

A row is a call of a constructor, which xgnn and PyG must both take, and its inputs by name.
"""

import jax
import numpy as np
import torch

from support import layer_inputs as given
from support.layer_inputs import METADATA, RELATIONS
from xgnn import Layer, layers, ops
from xgnn.data import Data


class Make:
    """A constructor call in either library. Its arguments may be such calls too."""

    def __init__(self, name, *args, **options):
        self.name, self.args, self.options = name, args, options

    def __repr__(self):
        shown = [*map(repr, self.args), *(f"{k}={v!r}" for k, v in self.options.items())]
        return f"{self.name}({', '.join(shown)})".replace(repr(METADATA), "metadata")

    def build(self, library):
        def built(value):
            if isinstance(value, dict):  # in its own order, which a JAX tree would not keep
                return {key: built(member) for key, member in value.items()}
            if type(value) in (list, tuple):
                return type(value)(map(built, value))
            return value.build(library) if isinstance(value, Make) else value

        return getattr(library, self.name)(*built(self.args), **built(self.options))


class Row(Make):
    """By default a convolution that is called with x as wide as its first argument, and the edges.

    `random` rows drop values in training. `oracle` is the call for PyG, where it fails on this one.
    """

    def __init__(self, name, *args, inputs=None, random=False, oracle=None, **options):
        super().__init__(name, *args, **options)
        self.given, self.random = inputs or given.conv(args[0]), random
        self.oracle = oracle or Make(name, *args, **options)

    def __repr__(self):
        return f"{super().__repr__()} on {', '.join(self.given)}"

    @property
    def spec(self):
        return self.build(layers)

    @property
    def traits(self):
        """What a host has to handle for this row, beyond its weights."""
        text = repr(self)
        found = {
            "lazy widths": "-1" in text,
            "running statistics": "batch_norm" in text or self.name == "BatchNorm",
            "random numbers": self.random,
            "typed parts": self in HETEROGENEOUS,
        }
        return [trait for trait, holds in found.items() if holds]

    def named(self, edges=given.EDGES, padded=False, *more):
        """The inputs by name, as NumPy arrays. Padding comes after the real rows."""
        sizes = given.Sizes(edges, padded, *more)
        return {name: make(sizes) for name, make in self.given.items()}

    def inputs(self):
        """For a row whose inputs are the layer's first arguments."""
        return tuple(self.named().values())

    def tensors(self, *sizes, **padding):
        return jax.tree.map(
            lambda x: torch.tensor(x) if isinstance(x, np.ndarray) else x,
            self.named(*sizes, **padding),
        )


class Own(Row):
    """A row that PyG has no twin of."""

    def __init__(self, name, spec, inputs):
        super().__init__(name, inputs=inputs)
        self.own = spec

    def build(self, library):
        return self.own


def conv(name, *args, x=None, random=False, oracle=None, on=None, **options):
    """`on` has the inputs beyond x and the edges."""
    inputs = given.conv(args[0] if x is None else x) | (on or {})
    return Row(name, *args, inputs=inputs, random=random, oracle=oracle, **options)


def aggr(name, *args, **options):
    return Row(name, *args, inputs=given.grouped(4), **options)


def norm(name, *args, **options):
    return Row(name, *args, inputs={"x": given.nodes(4)} | given.BATCH, **options)


def mlp(*widths, **options):
    return Make("MLP", list(widths), **{"norm": None} | options)


WEIGHTED = {"edge_weight": given.edges()}
ATTR = {"edge_attr": given.edges(2)}
TYPED = {"edge_type": given.edge_types}
LONE = {"x": lambda sizes: (given.nodes(5)(sizes), None)}
NO_X = {"x": lambda sizes: None}
MASK = {"batch": given.batch}
REVERSED = "target_to_source"
DEGREES = torch.tensor([1, 3, 2, 4])
SCALERS = ["identity", "amplification", "attenuation", "linear", "inverse_linear"]

LINEAR_CONVS = [
    conv("GCNConv", 5, 3),
    conv("GCNConv", 3, 5, bias=False),
    conv("GCNConv", 5, 3, on=WEIGHTED),
    conv("GCNConv", 4, 4, improved=True),
    conv("GCNConv", 4, 4, improved=True, on=WEIGHTED),
    conv("GCNConv", 5, 3, add_self_loops=False),
    conv("GCNConv", 3, 5, add_self_loops=False, on=WEIGHTED),
    conv("GCNConv", 5, 3, normalize=False, on=WEIGHTED),
    conv("GCNConv", -1, 3, cached=True, x=5, on=WEIGHTED),
    conv("SAGEConv", 5, 3),
    conv("SAGEConv", 3, 5, aggr="sum", bias=False),
    conv("SAGEConv", 5, 3, aggr="max", normalize=True),
    conv("SAGEConv", 5, 3, project=True, root_weight=False),
    conv("SAGEConv", (5, 4), 3, aggr="var"),
    conv("SAGEConv", 5, 3, on=LONE),
    conv("SAGEConv", (-1, -1), 3, x=(5, 4)),
    conv("SAGEConv", 5, 3, aggr=["mean", "std", Make("SoftmaxAggregation", learn=True)]),
    conv("GraphConv", 5, 3),
    conv("GraphConv", 3, 5, aggr="mean", on=WEIGHTED),
    conv("GraphConv", 5, 3, aggr="mul"),
    conv("GraphConv", (5, 4), 3, aggr="min", bias=False, on=WEIGHTED),
    conv("GraphConv", 5, 3, aggr="softmax", aggr_kwargs={"learn": True}, on=WEIGHTED),
    conv("GCNConv", 5, 3, flow=REVERSED, aggr="max", on=WEIGHTED),
    conv("SAGEConv", 5, 3, flow=REVERSED),
]

ATTENTION = [
    conv("GATConv", 5, 3),
    conv("GATConv", 5, 8, heads=4, concat=False, residual=True, dropout=0.5, random=True),
    conv("GATConv", (5, 4), 3, heads=2, edge_dim=2, residual=True, on=ATTR),
    conv("GATConv", 5, 3, edge_dim=1, fill_value=0.5, bias=False, on={"edge_attr": given.edges()}),
    conv("GATConv", 5, 3, heads=2, add_self_loops=False, negative_slope=0.5),
    conv("GATConv", 5, 3, heads=2, on=LONE),
    conv("GATConv", (-1, -1), 3, edge_dim=-1, x=(5, 4), on=ATTR),
    conv("GATv2Conv", 5, 3, heads=2),
    conv("GATv2Conv", 5, 3, heads=2, share_weights=True, residual=True),
    conv("GATv2Conv", (5, 4), 3, heads=2, concat=False, edge_dim=2, fill_value="max", on=ATTR),
    conv("GATv2Conv", 5, 3, edge_dim=2, add_self_loops=False, bias=False, on=ATTR),
    conv("GATv2Conv", 5, 3, edge_dim=2, fill_value=torch.tensor([1.0, -2.0]), on=ATTR),
    conv("TransformerConv", 5, 3, heads=2),
    conv("TransformerConv", (5, 4), 3, heads=2, beta=True, edge_dim=2, on=ATTR),
    conv("TransformerConv", 5, 3, heads=3, concat=False, root_weight=False, bias=False),
    conv("GATConv", 5, 3, heads=2, edge_dim=2, flow=REVERSED, aggr="mean", on=ATTR),
    conv("GATv2Conv", (5, 4), 3, heads=2, edge_dim=2, aggr="max", on=ATTR),
    conv("TransformerConv", 5, 3, heads=2, edge_dim=2, aggr="mean", on=ATTR),
]

DIFFUSION = [
    conv("LGConv", x=5),
    conv("LGConv", False, x=5, on=WEIGHTED),
    conv("SGConv", 5, 3, 2),
    conv("SGConv", 3, 5, 2, cached=True, add_self_loops=False, bias=False, on=WEIGHTED),
    conv("TAGConv", 5, 3),
    conv("TAGConv", 3, 5, 2, bias=False, normalize=False, on=WEIGHTED),
    conv("ChebConv", 5, 3, 4),
    conv("ChebConv", 3, 5, 3, None, on=WEIGHTED),
    conv("ChebConv", 5, 3, 3, "rw", False, on=MASK | {"lambda_max": given.per_graph}),
    conv("APPNP", 3, 0.2, x=5),
    conv("APPNP", 2, 0.2, 0.5, add_self_loops=False, x=5, on=WEIGHTED, random=True),
    conv("GCN2Conv", 5, 0.1, on={"x_0": given.nodes(5, seed=1)}),
    conv("GCN2Conv", 5, 0.1, 0.5, 2, False, on={"x_0": given.nodes(5, seed=1)} | WEIGHTED),
    conv("ARMAConv", -1, 3, 2, 3, x=5),
    conv("ARMAConv", 5, 3, 2, 3, True, None, 0.5, False, on=WEIGHTED, random=True),
    conv("ChebConv", 5, 3, 3, flow=REVERSED, aggr="mean", on=WEIGHTED),
]

OTHER_CONVS = [
    conv("GINConv", mlp(5, 6, 3, norm="batch_norm"), x=5, on=MASK),
    conv("GINConv", mlp(5, 3), 0.3, True, aggr="max", x=(5, 5)),
    conv("GINEConv", mlp(2, 3), x=2, on=ATTR),
    conv("GINEConv", mlp(5, 3), 0.3, True, 2, x=(5, 5), on=ATTR),
    conv("NNConv", 5, 3, mlp(2, 4, 15), on=ATTR),
    conv("NNConv", (5, 4), 3, mlp(2, 15), "mean", bias=False, on=ATTR),
    conv("EdgeConv", mlp(10, 6, 3, norm="batch_norm"), x=5),
    conv("EdgeConv", mlp(10, 3), "mean", x=(5, 5)),
    conv(
        "PointNetConv",
        mlp(8, 6, 4, norm="batch_norm"),
        mlp(4, 3),
        x=5,
        on=MASK | {"pos": given.nodes(3)},
    ),
    conv("PointNetConv", add_self_loops=False, x=(5, 4), on=NO_X | {"pos": given.nodes((3, 3))}),
    conv("CGConv", 5),
    conv("CGConv", 5, 2, "mean", True, False, on=ATTR | MASK),
    conv("CGConv", (5, 4), 2, on=ATTR),
    conv("GatedGraphConv", 6, 2, x=5),
    conv("GatedGraphConv", 5, 2, "mean", False, on=WEIGHTED),
    conv("ResGatedGraphConv", 5, 3),
    conv("ResGatedGraphConv", (5, 4), 3, edge_dim=2, bias=False, on=ATTR),
    conv(
        "ResGatedGraphConv",
        -1,
        3,
        edge_dim=2,
        root_weight=False,
        x=5,
        on=ATTR,
        oracle=Make("ResGatedGraphConv", 5, 3, edge_dim=2, root_weight=False),
    ),
    conv("GENConv", 5, 5, learn_t=True, on=MASK),
    conv("GENConv", (5, 4), 3, "powermean", p=2, learn_p=True, norm="layer", edge_dim=2, on=ATTR),
    conv("GENConv", 2, 2, "softmax_sg", 2.0, msg_norm=True, norm=None, num_layers=3, on=ATTR),
    conv(
        "GENConv",
        5,
        3,
        ["sum", "max"],
        msg_norm=True,
        learn_msg_scale=True,
        norm="instance",
        bias=True,
    ),
    conv("GMMConv", 5, 3, 2, 4, on=ATTR),
    conv("GMMConv", (5, 4), 3, 2, 4, True, "add", False, False, on=ATTR),
    conv("GMMConv", -1, 3, 2, 4, aggr="max", x=5, on=ATTR),
    conv("PNAConv", 5, 3, ["mean", "min", "max", "std"], SCALERS[:3], DEGREES),
    conv(
        "PNAConv",
        4,
        6,
        ["sum", "var"],
        SCALERS[3:],
        DEGREES,
        2,
        2,
        2,
        2,
        True,
        "elu",
        None,
        True,
        on=ATTR,
    ),
    conv("PNAConv", 5, 4, ["mean"], SCALERS[:1], DEGREES, towers=2),
    conv("RGCNConv", 5, 3, RELATIONS, on=TYPED),
    conv("RGCNConv", (5, 4), 3, RELATIONS, 2, aggr="add", on=TYPED),
    conv("RGCNConv", 5, 3, RELATIONS, 2, aggr="max", root_weight=False, on=TYPED),
    conv("RGCNConv", 6, 4, RELATIONS, num_blocks=2, bias=False, on=TYPED),
    conv("RGCNConv", 7, 3, RELATIONS, on=TYPED | {"x": given.ids(7)}),
    conv("RGCNConv", 7, 3, RELATIONS, 2, on=TYPED | {"x": given.ids(7)}),
    conv("RGCNConv", given.NODES, 3, RELATIONS, aggr="min", on=TYPED | NO_X),
    conv("FastRGCNConv", given.NODES, 3, RELATIONS, 2, on=TYPED | NO_X),
    conv("FastRGCNConv", 6, 4, RELATIONS, num_blocks=2, aggr="sum", on=TYPED),
]

AGGREGATIONS = [
    *(aggr(f"{name}Aggregation") for name in ("Sum", "Mean", "Max", "Min", "Mul", "Var", "Std")),
    aggr("StdAggregation", semi_grad=True),
    aggr("SoftmaxAggregation", 2.0, semi_grad=True),
    aggr("SoftmaxAggregation", learn=True, channels=4),
    aggr("PowerMeanAggregation"),
    aggr("PowerMeanAggregation", 2.0, learn=True, channels=4),
    aggr("MultiAggregation", ["sum", "softmax"], [{}, {"learn": True}]),
    *(
        aggr("MultiAggregation", ["sum", "mean", "mul"], mode=m)
        for m in ("max", "logsumexp", "std")
    ),
    aggr("MultiAggregation", ["sum", "max"], None, "proj", {"in_channels": 4, "out_channels": 3}),
    aggr(
        "MultiAggregation",
        ["sum", "max", "mean"],
        None,
        "attn",
        {"in_channels": 4, "out_channels": 6, "num_heads": 2},
    ),
    aggr("DegreeScalerAggregation", ["mean", "max"], SCALERS, DEGREES, True),
    aggr("AttentionalAggregation", mlp(4, 1)),
    aggr("AttentionalAggregation", mlp(4, 5, 3, norm="batch_norm"), mlp(4, 3)),
    aggr("Set2Set", 4, 3),
    Row("LSTMAggregation", 4, 3, inputs=given.SEQUENCES),
]

NORMS = [
    norm("BatchNorm", 4),
    norm("BatchNorm", 4, 0.1, None, False, allow_single_element=True),
    norm("BatchNorm", 4, track_running_stats=False),
    norm("LayerNorm", 4),
    norm("LayerNorm", 4, 0.1, False, "node"),
    norm("GraphNorm", 4),
    norm("InstanceNorm", 4),
    norm("InstanceNorm", 4, 0.1, 0.3, True, True),
    norm("PairNorm"),
    norm("PairNorm", 2.0, True),
]

SAGE_BY_TYPE = {kind: Make("SAGEConv", (-1, -1), 3) for kind in METADATA[1]}
MODELS = [
    Row("Linear", 5, 3, inputs={"x": given.nodes(5)}),
    Row("Embedding", 7, 3, 2, inputs={"input": given.ids(7)}),
    norm("MLP", [4, 6, 5, 3]),
    norm(
        "MLP",
        in_channels=-1,
        hidden_channels=6,
        out_channels=3,
        num_layers=2,
        act="prelu",
        act_first=True,
        norm="layer_norm",
        plain_last=False,
        bias=[True, False],
    ),
    norm("MLP", [4, 30, 3], dropout=0.5, act="gelu", norm=None, random=True),
    *(
        Row("JumpingKnowledge", mode, 4, 3, inputs={"xs": given.several(4, 3)})
        for mode in ("cat", "max", "lstm")
    ),
    conv("GCN", 5, 4, 3, 2, norm="batch_norm", jk="cat", on=WEIGHTED | given.BATCH),
    conv(
        "GCN",
        -1,
        4,
        2,
        dropout=0.5,
        act="leaky_relu",
        act_kwargs={"negative_slope": 0.3},
        cached=True,
        x=5,
        random=True,
    ),
    conv(
        "GraphSAGE",
        5,
        4,
        2,
        3,
        norm="graph_norm",
        act_first=True,
        jk="lstm",
        aggr="max",
        on=given.BATCH,
    ),
    conv("GAT", 5, 4, 2, 3, heads=2, edge_dim=2, on=ATTR),
    conv("GAT", 5, 4, 2, v2=True, heads=2, act="elu", jk="last"),
    conv(
        "GIN", 5, 4, 2, 3, act="tanh", norm="batch_norm", jk="max", train_eps=True, on=given.BATCH
    ),
    conv(
        "Sequential",
        "x, edge_index",
        [
            (Make("GCNConv", 5, 4), "x, edge_index -> y"),
            abs,
            (Make("SAGEConv", 4, 3), "y, edge_index -> x"),
        ],
        x=5,
    ),
]

HETEROGENEOUS = [
    Row("HeteroConv", SAGE_BY_TYPE, inputs=given.TYPED_GRAPH),
    Row("HeteroConv", SAGE_BY_TYPE, "cat", inputs=given.TYPED_GRAPH),
    Row("HGTConv", {"user": 4, "item": 6}, 6, METADATA, 2, inputs=given.TYPED_GRAPH),
    Row("HGTConv", -1, 4, METADATA, inputs=given.TYPED_GRAPH),
    Row(
        "to_hetero",
        Make("GraphSAGE", -1, 4, 2, 3, norm="batch_norm", jk="cat"),
        METADATA,
        inputs=given.TYPED_MODEL,
    ),
    Row(
        "to_hetero",
        Make("GAT", (-1, -1), 8, 2, dropout=0.5, add_self_loops=False),
        METADATA,
        "mean",
        inputs=given.TYPED_MODEL,
        random=True,
    ),
]

POOLED = ATTR | {"batch": given.batch, "batch_size": lambda sizes: sizes.graphs}
POINTS = {"x": given.nodes(5)} | MASK
PSEUDO = {"edge_attr": lambda sizes: (given.edges(2)(sizes) - 0.2) / 1.3}
COARSENING = [
    conv("TopKPooling", 5, on=POOLED),
    conv("TopKPooling", 5, 3, multiplier=2.0, nonlinearity="sigmoid", on=POOLED),
    conv("TopKPooling", 2, None, 0.3, x=5, on=POOLED | {"attn": given.nodes(2, seed=1)}),
    conv("SAGPooling", 5, 0.6, on=POOLED),
    conv("SAGPooling", 5, min_score=0.2, on=POOLED),
    conv(
        "GraphUNet",
        5,
        4,
        3,
        2,
        [0.8, 0.5],
        False,
        "tanh",
        capacity=[60, 30],
        on=WEIGHTED | given.BATCH,
        oracle=Make("GraphUNet", 5, 4, 3, 2, [0.8, 0.5], False, "tanh"),
    ),
    Row("DynamicEdgeConv", mlp(10, 3), 3, inputs=POINTS),
    Row("DynamicEdgeConv", mlp(10, 6, 3, norm="batch_norm"), 2, "mean", inputs=POINTS),
    conv("SplineConv", 5, 3, 2, 3, on=PSEUDO),
    conv("SplineConv", (5, 4), 3, 2, [4, 5], [False, True], 3, "max", bias=False, on=PSEUDO),
    conv("SplineConv", -1, 3, 2, 4, degree=2, aggr="add", root_weight=False, x=5, on=PSEUDO),
]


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
    conv("SAGPooling", 5, 0.6, layers.ChebConv, gnn_kwargs={"K": 3, "normalization": None}),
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

CONVS = LINEAR_CONVS + ATTENTION + DIFFUSION + OTHER_CONVS
ROWS = CONVS + AGGREGATIONS + NORMS + MODELS + HETEROGENEOUS + COARSENING
# Those that need only two widths to be made, and x and the edges to be called.
SIMPLE_CONVS = sorted({row.name for row in LINEAR_CONVS + ATTENTION})
