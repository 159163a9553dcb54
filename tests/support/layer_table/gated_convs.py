"""Further convolutions with relations, gates or attention."""

import torch_geometric.nn

from support import layer_inputs as given
from support.layer_inputs import RELATIONS
from support.layer_table.rows import ATTR, REVERSED, TYPED, WEIGHTED, Make, Row, conv, mlp

MASK_TEST = "test_an_edge_mask_and_its_gradient_are_pygs"
PRODUCT, WITHIN = "multiplicative-self-attention", "within-relation"


class WholeRGAT(Make):
    """PyG's, with the first value that it computes for `l2` and then drops."""

    def build(self, library):
        layer = super().build(library)
        if isinstance(layer, torch_geometric.nn.RGATConv):
            layer.l2.data.fill_(1 / layer.out_channels)
        return layer


def rgat(*widths, x=None, random=False, on=None, **options):
    args = "RGATConv", *widths, RELATIONS
    oracle = WholeRGAT(*args, **options)
    return conv(*args, x=x, random=random, on=TYPED | (on or {}), oracle=oracle, **options)


def hypergraph(*args, on, **options):
    """With as many hyperedges as nodes, the last of them empty."""
    inputs = {"x": given.nodes(5), "hyperedge_index": given.edge_index()} | on
    return Row("HypergraphConv", *args, inputs=inputs, **options)


def history(layers, channels):
    return {"x": lambda sizes: given.nodes(layers * channels)(sizes).reshape(-1, layers, channels)}


HYPEREDGE_ATTR = {"hyperedge_attr": given.nodes(5, seed=1)}
HYPEREDGE_WEIGHT = {"hyperedge_weight": lambda sizes: abs(given.nodes(1, 2)(sizes)[:, 0]) + 0.5}

CONVS = [
    conv(
        "FiLMConv",
        5,
        3,
        RELATIONS,
        on=TYPED,
        exempt={MASK_TEST: "PyG sends each relation by itself, and fails with a mask of all edges"},
    ),
    conv("FiLMConv", (5, 4), 3, nn=mlp(4, 6), act=None, aggr="max"),
    conv("GeneralConv", 5, 5, heads=2, attention=True, l2_normalize=True),
    conv("GeneralConv", (5, 4), 3, 2, "mean", heads=2, attention=True, bias=False, on=ATTR),
    conv("GeneralConv", 4, 4, 2, "max", True, False, 2, True, "dot_product", on=ATTR),
    conv("GeneralConv", -1, 3, x=5),
    hypergraph(5, 3, on={"num_edges": lambda sizes: sizes.count()}),
    hypergraph(5, 3, True, heads=2, dropout=0.5, bias=False, on=HYPEREDGE_ATTR, random=True),
    hypergraph(
        *(5, 3, True, "edge", 2, False, 0.5),
        weights_in_degree_only=True,
        on=HYPEREDGE_ATTR | HYPEREDGE_WEIGHT,
        oracle=Make("HypergraphConv", 5, 3, True, "edge", 2, False, 0.5),
    ),
    rgat(5, 3, heads=2, edge_dim=2, dropout=0.5, on=ATTR, random=True),
    rgat(5, 3, num_bases=2, mod="scaled", attention_mechanism=WITHIN, aggr="mean", x=(5, 5)),
    rgat(
        *(4, 3),
        num_blocks=2,
        mod="additive",
        attention_mode=PRODUCT,
        heads=2,
        dim=2,
        concat=False,
        edge_dim=2,
        on=ATTR,
    ),
    rgat(5, 3, mod="f-scaled", negative_slope=0.5, bias=False, aggr="max"),
    conv("EGConv", 5, 4, num_heads=2, num_bases=3),
    conv("EGConv", 5, 4, ["symnorm", "max", "std", "sum"], 2, 2, True),
    conv("EGConv", 5, 2, ["mean", "min", "var"], 1, 2, add_self_loops=False, bias=False),
    conv("SuperGATConv", 5, 3, 2, dropout=0.5, random=True),
    conv("SuperGATConv", 5, 3, 2, False, 0.5, 0.0, False, False, "SD", flow=REVERSED),
    conv("DNAConv", 4, 2, 2, 0.5, on=history(3, 4), random=True),
    conv("DNAConv", 4, normalize=False, bias=False, aggr="max", on=history(2, 4) | WEIGHTED),
]
