"""The building blocks for writing a layer once, for every framework.

A *spec* is a subclass of [`Layer`][xgnn.Layer]. It declares its options and its *parts*, such as
parameters and inner layers, and computes in `forward(m, ...)`. There `m` holds the *live* parts:
the real arrays and modules. A *host*, such as `xgnn.torch` or `xgnn.flax`, turns a spec into a
module of its own library.
"""

from xgnn.core.arrays import Array as Array, Features as Features, Size as Size
from xgnn.core.by_type import on_dicts as on_dicts, on_types as on_types
from xgnn.core.graph import Adj as Adj, Graph as Graph
from xgnn.core.record import Data as Data
from xgnn.files.names import publish
from xgnn.ops.frameworks import fx_leaf as fx_leaf
from xgnn.ops.gcn import Adjacency as Adjacency
from xgnn.ops.members import Batch as Batch
from xgnn.ops.periodic import Periodic as Periodic
from xgnn.ops.shards import Shard as Shard
from xgnn.spec import function_norms as _function_norms  # noqa: F401  # it guards ops.propagate
from xgnn.spec.aggregators import aggregate_by as aggregate_by, kernel_named as kernel_named
from xgnn.spec.batches import (
    batch_for as batch_for,
    called as called,
    per_row as per_row,
    with_batch as with_batch,
    without_padded_rows as without_padded_rows,
)
from xgnn.spec.convolutions import convolution as convolution
from xgnn.spec.edge_norms import (
    check_padding_is_known as check_padding_is_known,
    edges_as_batch as edges_as_batch,
    with_unknown_padding as with_unknown_padding,
)
from xgnn.spec.edges import Edges as Edges
from xgnn.spec.index_loader import Loader as Loader, index_loader as index_loader
from xgnn.spec.layer import Function as Function, Layer as Layer, Part as Part, Parts as Parts
from xgnn.spec.levels import edge_parts as edge_parts
from xgnn.spec.methods import method as method
from xgnn.spec.modules import (
    copy_of as copy_of,
    is_generated as is_generated,
    is_overridden as is_overridden,
    is_untouched as is_untouched,
    spec_of as spec_of,
    takes as takes,
    takes_batch_after as takes_batch_after,
)
from xgnn.spec.nodes import Pair as Pair, check_single as check_single, single as single
from xgnn.spec.oriented import Oriented as Oriented
from xgnn.spec.parts import (
    Buffer as Buffer,
    Constant as Constant,
    Normal as Normal,
    Parameter as Parameter,
    Random as Random,
    Sampler as Sampler,
    Table as Table,
    Tied as Tied,
    Uniform as Uniform,
    glorot as glorot,
    scalar as scalar,
)
from xgnn.spec.passing import step as step
from xgnn.spec.steps import check_unwatched as check_unwatched, on_real_edges as on_real_edges
from xgnn.spec.watching import Handle, Hooks

publish(__name__, Handle, Hooks)
