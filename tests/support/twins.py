"""A built-in torch layer beside PyG's, with the same weights."""

import inspect
import random

import torch
import torch_geometric.nn as pyg
from torch import nn
from torch.testing import assert_close

import xgnn.torch as gnn
from support import pyg_extensions
from support.layer_inputs import by_position
from support.layer_table import COARSENING, CONVS

pyg_extensions.install()
# If an RGCNConv came first, this subclass would keep its `propagate` for explainers.
pyg.FastRGCNConv(1, 1, 1)
X, EDGES = map(torch.tensor, CONVS[0].inputs())
STEP = "x, edge_index -> x"
SENDING = [
    r for r in CONVS + COARSENING if r.name.endswith(("Conv", "APPNP")) and "-1" not in repr(r)
]
WITH_MESSAGE = [row for row in SENDING if hasattr(row.spec, "message")]
# For a subclass, PyG's own reading of a pair in a reversed flow depends on what ran before.
OVERRIDABLE = [row for row in WITH_MESSAGE if not (row.name == "GATConv" and "flow" in row.options)]


def assert_near(ours, theirs):
    assert_close(ours, theirs, rtol=1e-5, atol=1e-5)


def call(model, named):
    if "x_dict" in named:
        return model(*by_position(named)[0])
    taken = inspect.signature(model.forward).parameters
    if "args" in taken and "edge_index" in named:
        return model(named["x"], named["edge_index"]) if "x" in named else model(**named)
    first = [named[name] for name in list(taken)[:1]]  # where PyG's lazy layers look for x
    return model(*first, **{n: x for n, x in named.items() if n in list(taken)[1:]})


def twins(row, steps=None):
    """The row's layer and PyG's, with the same weights. `steps` makes a subclass's methods."""
    made = []
    random.seed()  # PyG names the code of a Sequential by a random number, which must not repeat
    for library, maker in ((gnn, row), (pyg, row.oracle)):
        names = (
            dict(vars(library), Embedding=nn.Embedding) if library is pyg else dict(vars(library))
        )
        if steps is not None:
            base = names[row.name]
            names[row.name] = type("Mine", (base,), steps(base, getattr(pyg, row.name)))
        made.append(maker.build(type("Library", (), names)).eval())
    ours, theirs = made
    if row.name == "GMMConv" and not theirs.root_weight:
        theirs.root = None  # PyG forgets to
    call(theirs, row.tensors())
    vars(theirs).update({name: None for name in vars(theirs) if name.startswith("_cached_")})
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs
