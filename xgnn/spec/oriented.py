"""The options that PyG's convolutions all take as keywords."""

from dataclasses import KW_ONLY

from xgnn.spec.layer import Layer
from xgnn.spec.options import check_count, check_flow


def check_orientation(flow: str, node_dim: int, decomposed_layers: int) -> None:
    check_flow(flow)
    check_count("node_dim", node_dim, -64)
    check_count("decomposed_layers", decomposed_layers, 1)


class Oriented(Layer):
    """The base class of a convolution that takes the keywords which all of PyG's take.

    Args:
        flow: `"source_to_target"`, or `"target_to_source"` to turn every edge round. A pair of
            features stays `(sources, targets)`, and `size` stays in the order of the rows of
            `edge_index`.
        node_dim: The axis of the nodes in `x`, for a layer that takes more than two axes.
        decomposed_layers: The number of slices of the features to send one after another, which
            saves memory where a hook or a subclass's step needs the messages. It changes no result.
    """

    _: KW_ONLY
    flow: str = "source_to_target"
    node_dim: int = -2
    decomposed_layers: int = 1

    def __post_init__(self) -> None:
        check_orientation(self.flow, self.node_dim, self.decomposed_layers)
