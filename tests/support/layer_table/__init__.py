"""The table of layers.

A row gets every check in test_layers.py and test_layer_modules.py, and the other tests of its kind.
Each file here lists its rows under the name of their kind, such as `CONVS`.
"""

from support.layer_table import (
    aggregations,
    coarsening,
    convs,
    dense,
    embeddings,
    gated_convs,
    models,
    norms,
    point_convs,
    small_convs,
    typed,
    without_twins,
)
from support.layer_table.convs import ATTENTION as ATTENTION, LINEAR_CONVS as LINEAR_CONVS
from support.layer_table.rows import (
    ATTR as ATTR,
    TYPED as TYPED,
    WEIGHTED as WEIGHTED,
    Make as Make,
    Own as Own,
    Row as Row,
    conv as conv,
    mlp as mlp,
)

FILES = convs, small_convs, gated_convs, point_convs, aggregations, norms, models, embeddings
FILES += dense, typed, coarsening, without_twins


def listed(kind):
    return [row for file in FILES for row in getattr(file, kind, [])]


CONVS, AGGREGATIONS, NORMS = listed("CONVS"), listed("AGGREGATIONS"), listed("NORMS")
MODELS, HETEROGENEOUS, COARSENING = listed("MODELS"), listed("HETEROGENEOUS"), listed("COARSENING")
ROWS = CONVS + AGGREGATIONS + NORMS + MODELS + HETEROGENEOUS + COARSENING + listed("DENSE")
SINGULAR, BY_GRAPH = listed("SINGULAR"), listed("BY_GRAPH")
# Those that need only two widths to be made, and x and the edges to be called.
SIMPLE_CONVS = sorted({row.name for row in LINEAR_CONVS + ATTENTION})
