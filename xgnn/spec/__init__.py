"""What a layer is declared with. docs/writing-layers.md shows how to write one."""

from xgnn.core.arrays import Array, Features, Size
from xgnn.core.graph import Adj, Graph
from xgnn.core.record import Data
from xgnn.files.names import publish
from xgnn.ops.gcn import Adjacency
from xgnn.ops.members import Batch
from xgnn.ops.shards import Shard
from xgnn.spec.batches import batch_for, per_row, with_batch
from xgnn.spec.convolutions import convolution
from xgnn.spec.edges import Edges
from xgnn.spec.layer import Function, Layer, Part, Parts
from xgnn.spec.modules import copy_of, is_generated, is_untouched, spec_of, takes, takes_batch_after
from xgnn.spec.nodes import Pair, single
from xgnn.spec.parts import (
    Buffer,
    Constant,
    Normal,
    Parameter,
    Random,
    Sampler,
    Tied,
    Uniform,
    glorot,
    scalar,
)

__all__ = [
    "Adj",
    "Adjacency",
    "Array",
    "Batch",
    "Buffer",
    "Constant",
    "Edges",
    "Features",
    "Layer",
    "Normal",
    "Pair",
    "Parameter",
    "Part",
    "Parts",
    "Random",
    "Sampler",
    "Size",
    "Tied",
    "Uniform",
    "batch_for",
    "convolution",
    "copy_of",
    "glorot",
    "is_generated",
    "is_untouched",
    "per_row",
    "scalar",
    "single",
    "spec_of",
    "takes",
    "takes_batch_after",
    "with_batch",
]
publish(__name__, Function)
# For the annotations of layers, which lie below the packages that pickles name for these.
__all__ += ["Data", "Graph", "Shard"]
