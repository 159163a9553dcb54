"""The models that learn embeddings, and the autoencoders.

A row tries a model's call. tests/layers/test_autoencoders.py and test_kge.py try its methods.
"""

import numpy as np

from support import layer_inputs as given
from support.layer_table.rows import Make, Own, Row, conv, mlp
from xgnn import layers


def _triplet_ids(bound, seed, *padding):
    def make(sizes):
        return sizes.pad(np.random.default_rng(seed).integers(bound, size=sizes.edges), *padding)

    return make


TRIPLETS = {
    "head_index": _triplet_ids(7, 0, -1, 2, -1),
    "rel_type": _triplet_ids(3, 1, -1, -1, 0),
    "tail_index": _triplet_ids(7, 2, -1, 1, 3),
}


def _column(scores):
    return [scores[:, None]]


def _knowledge(name, **options):
    return Row(name, 7, 3, 4, inputs=TRIPLETS, view=_column, **options)


def _first_row(z, *args, **kwargs):
    return z[0] * 2


def _negated(x, edge_index):
    return -x, edge_index


def _with_summary(pos_z, neg_z, summary):
    return [pos_z, neg_z * summary]


class Dot(layers.KGEModel):
    def score(self, m, head_index, rel_type, tail_index):
        return ((m.node_emb(head_index) + m.rel_emb(rel_type)) * m.node_emb(tail_index)).sum(-1)


_SHARDS = "test_outputs_gradients_and_statistics_are_the_whole_graphs", "test_in_shard_map"
_IN_A_BATCH = "test_a_graph_gets_the_same_output_alone_and_in_a_batch"
_OF_INFOMAX = dict.fromkeys([*_SHARDS, _IN_A_BATCH], "the user's summary is of all the rows")
_OF_INFOMAX["test_checkpoints_go_round"] = "it rebuilds, and no file holds a user's functions"
_ENCODER = Make("GCNConv", 5, 3)
MODELS = [
    Row(
        "InnerProductDecoder",
        inputs={"z": given.nodes(3), "edge_index": given.edge_index()},
        view=_column,
        exempt=dict.fromkeys(_SHARDS, "it has a result for each edge, and none for a node"),
    ),
    conv("GAE", _ENCODER, x=5),
    conv("VGAE", _ENCODER, x=5),
    conv("ARGA", _ENCODER, mlp(3, 1), x=5),
    conv("ARGVA", _ENCODER, mlp(3, 1), x=5),
    conv(
        "DeepGraphInfomax",
        3,
        _ENCODER,
        _first_row,
        _negated,
        x=5,
        view=_with_summary,
        exempt=_OF_INFOMAX,
    ),
    _knowledge("TransE"),
    _knowledge("DistMult"),
    _knowledge("ComplEx"),
    _knowledge("RotatE", margin=2.0),
]
TRACED = [Own("KGEModel", Dot(7, 3, 4), TRIPLETS, view=_column)]
