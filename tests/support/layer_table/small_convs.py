"""Further convolutions whose message is a weighted copy of the source."""

from support import layer_inputs as given
from support.layer_table.rows import LONE, WEIGHTED, Make, Own, Row, conv
from xgnn import Layer, layers, ops

FIRST = {"x_0": given.nodes(5, seed=1)}
MASKED = "test_an_edge_mask_and_its_gradient_are_pygs"
TWO_EDGE_SETS = {MASKED: "a mask is for one edge_index"}
KEPT_LOOPS = {MASKED: "PyG fails, as it takes the stored self-loops to be gone"}
NO_AUTOCAST = {"test_autocast_gives_pygs_dtypes": "PyG fails under autocast"}


def signed(width):
    targets = given.TARGETS if isinstance(width, tuple) else given.NODES
    signs = [given.edge_index(targets=targets, seed=seed) for seed in (0, 1)]
    return {"x": given.nodes(width), "pos_edge_index": signs[0], "neg_edge_index": signs[1]}


CONVS = [
    conv("SimpleConv", "mean", "self_loop", x=5, on=WEIGHTED, exempt=KEPT_LOOPS),
    conv("SimpleConv", ["sum", "max"], "cat", x=(5, 4)),
    conv("SSGConv", 5, 3, 0.1, 2),
    conv("SSGConv", 3, 5, 0.3, 2, cached=True, add_self_loops=False, bias=False, on=WEIGHTED),
    conv("AGNNConv", x=5),
    conv("AGNNConv", False, False, aggr="mean", x=5),
    conv("LEConv", 5, 3, on=WEIGHTED),
    conv("LEConv", (5, 4), 3, False, aggr="max"),
    conv("ClusterGCNConv", 5, 3, 0.5),
    conv("ClusterGCNConv", 3, 5, bias=False, aggr="max"),
    conv("FAConv", 5, on=FIRST),
    conv("FAConv", 5, 0.3, 0.5, normalize=False, on=FIRST | WEIGHTED, random=True),
    conv("MixHopConv", 5, 3),
    conv("MixHopConv", 3, 5, [2, 0], False, False, on=WEIGHTED),
    conv("MFConv", 5, 3, 4, exempt=NO_AUTOCAST),
    conv("MFConv", (5, 4), 3, 5, False, aggr="mean", exempt=NO_AUTOCAST),
    Row("SignedConv", 3, 4, False, inputs=signed(6), exempt=TWO_EDGE_SETS),
    Row("SignedConv", 5, 3, True, False, inputs=signed((5, 5)), exempt=TWO_EDGE_SETS),
    conv("AntiSymmetricConv", 5, num_iters=2),
    conv("AntiSymmetricConv", 5, Make("LEConv", 5, 5), 1, 0.3, 0.2, "elu", {"alpha": 0.5}, False),
    conv("DirGNNConv", Make("SAGEConv", 5, 3), 0.3, x=5),
    conv("DirGNNConv", Make("GCNConv", 5, 3), root_weight=False, x=5),
    conv("WLConvContinuous", x=5, on=WEIGHTED),
    conv("WLConvContinuous", x=5, on=LONE),
]


class Colored(Layer):
    def parts(self):
        return {"conv": layers.WLConv()}

    def forward(self, m, x, edge_index):
        colors = m.conv(ops.astype(x[:, 0] > 0, "int32"), edge_index)
        return x * colors[:, None]


TRACED = [Own("WLConv", Colored(), given.conv(5))]
