"""The table of layers by tracers, from which docs/tracing.md gets its own.

It has a row of the layer table for each class, or with XGNN_TEST_EVERY_ROW=1 all of them; and a
small model around each function.
"""

import os
import types

from support import layer_inputs as given, layer_table
from support.layer_table.rows import ATTR, Around, Own, Row
from xgnn import Layer, layers, ops
from xgnn.data import Data
from xgnn.transforms import Cartesian

TRACERS = {
    "trace": "`torch.jit.trace`",
    "fx": "`torch.fx`",
    "compile": "`torch.compile`",
    "export": "`torch.export`",
    "jit": "`jax.jit`",
    "vmap": "`jax.vmap`",
    "scan": "`jax.lax.scan`",
    "remat": "`jax.checkpoint`",
    "jax_export": "`jax.export`",
    "onnx": "ONNX, from torch",
    "portable_export": "Portable `torch.export`",
    "stablehlo": "StableHLO, from JAX",
}


def _summed(x, edge_index, batch, size):
    sent = ops.spmm(ops.as_graph(edge_index, x)[0], ops.sin(x))
    return layers.global_add_pool(x * sent, batch, size)


def _coarsened(pool, cluster):
    def function(x, edge_index, batch, size):
        data = Data(x=x, pos=x, edge_index=edge_index, batch=batch)
        data = pool(cluster(x, edge_index, batch), data, Cartesian(max_value=2.0))
        x = ops.aggregate(ops.as_graph(data.edge_index, data.x)[0], data.edge_attr)
        return layers.global_add_pool(data.x * x, data.batch, size)

    return function


def _voxels(x, edge_index, batch):
    return layers.voxel_grid(x, 1.0, batch, -3.0, 3.0)


def _matched(x, edge_index, batch, size):
    cluster = layers.graclus(edge_index, None, x.shape[0])
    return layers.global_add_pool(x * (cluster % 3)[:, None], batch, size)


def _chosen(choose):
    def function(x, edge_index, batch, size):
        index = choose(x, batch, size)
        counts = ops.degree(index, x.shape[0], x.dtype)
        return layers.global_add_pool(x * counts[:, None], batch, size)

    return function


def _by_voxel(pool):
    return lambda x, e, b, n: layers.global_max_pool(*pool(_voxels(x, e, b), x, b), n)


def _searched(search):
    return lambda x, _, b, n: _summed(x, search(x, b), b, n)


_FUNCTIONS = {
    "global_add_pool": _summed,
    "global_mean_pool": lambda x, _, b, n: layers.global_mean_pool(x, b, n),
    "global_max_pool": lambda x, _, b, n: layers.global_max_pool(x, b, n),
    "max_pool": _coarsened(layers.max_pool, _voxels),
    "avg_pool": _coarsened(layers.avg_pool, _voxels),
    "max_pool_x": _by_voxel(layers.max_pool_x),
    "avg_pool_x": _by_voxel(layers.avg_pool_x),
    "voxel_grid": lambda x, e, b, n: layers.global_add_pool(
        x * (_voxels(x, e, b) % 5)[:, None], b, n
    ),
    "graclus": _matched,
    "topk": _chosen(lambda x, b, n: layers.topk(x[:, 0], 0.5, b, batch_size=n)),
    "fps": _chosen(lambda x, b, n: layers.fps(x, b, 0.5, False, n)),
    "knn": _searched(lambda x, b: layers.knn(x, -x, 2, b, b)),
    "knn_graph": _searched(lambda x, b: layers.knn_graph(x, 2, b)),
    "radius": _searched(lambda x, b: layers.radius(x, -x, 1.0, b, b, 4)),
    "radius_graph": _searched(lambda x, b: layers.radius_graph(x, 1.0, b)),
}


class Passing(layers.MessagePassing):
    def parts(self):
        return {"lin": layers.Linear(2, 5)}

    def message(self, m, edges):
        return (edges.x_j - edges.x_i) * m.lin(edges.attr)


class Network(Layer):
    def parts(self):
        updates = {
            "update_edge_fn": lambda e, s, r, g: e * s[:, :2],
            "update_node_fn": lambda n, s, r, g: n[:, :2] * r + s,
        }
        return {"lin": layers.Linear(5, 3), "network": layers.GraphNetwork(**updates)}

    def forward(self, m, x, edge_index, edge_attr, batch):
        counts = [ops.degree(index * 0, 1, index.dtype) for index in (batch, edge_index[0])]
        graph = layers.GraphsTuple(m.lin(x), edge_attr, edge_index[1], edge_index[0], None, *counts)
        return m.network(graph).nodes


class Atomic(Layer):
    """A potential, with room for an edge between any two atoms."""

    potential: Layer

    def parts(self):
        return {"potential": self.potential}

    def forward(self, m, x, z, batch, batch_size=None):
        return m.potential(z, x, batch, batch_size=batch_size, capacity=x.shape[0] * x.shape[0])


class OfDistances(Layer):
    radial: Layer

    def parts(self):
        return {"lin": layers.Linear(5, 3), "radial": self.radial}

    def forward(self, m, x):
        return m.radial(ops.norm(m.lin(x))[:, None]).sum(-1).reshape(-1, 1)


_ATOMS = {"x": given.nodes(3), "z": given.ids(7)} | given.BATCH
_RADIAL = layers.BesselBasis(2.0, 4), layers.GaussianSmearing(0, 2.0, 4)
_RADIAL += layers.CosineCutoff(2.0), layers.PolynomialCutoff(2.0)
_OWN = [
    Own("SchNet", Atomic(layers.SchNet(4, 4, 1, 6, 1.5)), _ATOMS),
    Own("PaiNN", Atomic(layers.PaiNN(4, 1, 6, 1.5, std=0.01)), _ATOMS),
    *(Own(type(x).__name__, OfDistances(x), {"x": given.nodes(5)}) for x in _RADIAL),
    Own(
        "Dropout",
        layers.Sequential("x", [layers.Linear(5, 3), layers.Dropout()]),
        {"x": given.nodes(5)},
    ),
    Own("MessagePassing", Passing(), given.conv(5) | ATTR),
    Own("GraphNetwork", Network(), given.conv(5) | ATTR | {"batch": given.batch}),
    *(Own(name, Around(f), given.conv(5) | given.BATCH) for name, f in _FUNCTIONS.items()),
]


def _fits_other_graphs(row):
    """Not so with a weight for each node."""
    return repr(row.args[:1]) != repr((given.NODES,)) or "None" not in repr(row.named().get("x", 0))


def _is_chosen(row):
    if not _fits_other_graphs(row) or row.name in [other.name for other in _LISTED]:
        return False
    rows = [other for other in layer_table.ROWS if other.name == row.name]
    if row.name == "RGCNConv":  # these take different routes
        return rows.index(row) in (0, 1, 4)
    first = next(filter(_fits_other_graphs, rows))
    return bool(os.environ.get("XGNN_TEST_EVERY_ROW")) or row is first


def _for_any_graph(row):
    if row.name != "GraphUNet":
        return row
    return Row(row.name, *row.args, inputs=row.given, capacity=[1500, 700])


# A file of the layer table lists as `TRACED` its functions, and rows that replace a class's first.
_LISTED = layer_table.listed("TRACED")
ROWS = [_for_any_graph(row) for row in layer_table.ROWS if _is_chosen(row)] + _OWN + _LISTED

_LOOPS = "loop until they are done"
# The cells that cannot work: the error's words, and what the docs' table says.
REFUSED = {
    (name, tracer): types.SimpleNamespace(error=_LOOPS, advice="No: use StableHLO")
    for name in ("graclus", "graclus_cluster", "fps", "EdgePooling")
    for tracer in ("onnx", "portable_export")
} | {
    ("WLConv", tracer): types.SimpleNamespace(error="cannot be traced", advice="No")
    for tracer in TRACERS
    if tracer != "fx"
}
REFUSED |= {
    ("random_walk", tracer): types.SimpleNamespace(error="host", advice="No")
    for tracer in set(TRACERS) - {"fx", "jit", "vmap", "scan", "remat"}
}


def markdown():
    """A row for each tracer. Layers that fare alike share a column; the last names none."""
    columns = {}
    for name in dict.fromkeys(row.name for row in ROWS):
        refusals = [REFUSED.get((name, tracer)) for tracer in TRACERS]
        cells = tuple("Yes" if cell is None else cell.advice for cell in refusals)
        columns.setdefault(cells, []).append(f"`{name}`")
    usual = max(columns, key=lambda cells: len(columns[cells]))
    others = [f"The other {len(columns.pop(usual))}", *usual]
    table = [["Tracer", *TRACERS.values()]]
    table += [[", ".join(sorted(names, key=str.lower)), *cells] for cells, names in columns.items()]
    header, *rows = zip(*table, others, strict=True)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


if __name__ == "__main__":
    print(markdown(), end="")
