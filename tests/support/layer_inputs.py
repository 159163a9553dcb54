"""The inputs of the layer table. Each is a function of `Sizes`, and equal whatever the padding."""

from typing import NamedTuple

import numpy as np

NODES, TARGETS, EDGES, GRAPHS, RELATIONS = 9, 6, 30, 3, 4
METADATA = (
    ["user", "item"],
    # Sorted, as JAX leaves a dict. PyG's HGTConv is wrong for a dict in any other order than this.
    [("item", "rated", "user"), ("user", "follows", "user"), ("user", "rates", "item")],
)


class Sizes(NamedTuple):
    edges: int
    padded: bool
    more_nodes: int = 0  # of each type
    graphs: int = GRAPHS

    def count(self, nodes=NODES):
        return nodes + self.more_nodes

    def pad(self, real, *values):
        """With a row for each of the values, if padding is wanted."""
        rows = [np.full_like(real, value, shape=(1, *real.shape[1:])) for value in values]
        return np.concatenate([real, *rows]) if self.padded else real


def nodes(width, seed=0, count=NODES):
    """Features, or a pair of them for a pair of widths."""
    if isinstance(width, tuple):
        return lambda sizes: (nodes(width[0])(sizes), nodes(width[1], 1, TARGETS)(sizes))

    def make(sizes):
        real = np.random.default_rng(seed).normal(size=(sizes.count(count), width))
        return sizes.pad(real.astype(np.float32), 50, -3)

    return make


def several(width, count):
    return lambda sizes: [nodes(width, seed)(sizes) for seed in range(count)]


def ids(bound):
    return lambda sizes: sizes.pad(np.arange(3, 3 + sizes.count()) % bound, -1, 0)


def edge_index(sources=NODES, targets=NODES, seed=0):
    """With duplicates and self-loops. The last target receives no edge."""

    def make(sizes):
        rng = np.random.default_rng(seed)
        bounds = sizes.count(sources), sizes.count(targets) - 1
        index = np.stack([rng.integers(n, size=sizes.edges) for n in bounds])
        index[:, :3] = np.array([[1, 2, 0], [1, 2, 3]])[:, : sizes.edges]
        return np.concatenate([index, [[-1, 2, -1], [1, -1, -1]]], 1) if sizes.padded else index

    return make


def edges(*shape):
    def make(sizes):
        real = np.random.default_rng(2).uniform(0.2, 1.5, (sizes.edges, *shape))
        return sizes.pad(real.astype(np.float32), 7, np.nan, np.inf)

    return make


def edge_types(sizes):
    """One relation has no edges."""
    return sizes.pad(np.random.default_rng(3).choice([0, 1, 3], sizes.edges), 0, 99, -1)


def batch(sizes):
    more = np.arange(sizes.more_nodes) % sizes.graphs
    return sizes.pad(np.sort([*np.repeat(np.arange(GRAPHS), [4, 2, 3]), *more]), -1, -1)


def per_graph(sizes):
    return np.linspace(1.5, 2.5, sizes.graphs, dtype=np.float32)


def conv(width):
    targets = TARGETS if isinstance(width, tuple) else NODES
    return {"x": nodes(width), "edge_index": edge_index(NODES, targets)}


def grouped(width):
    """Rows in no order, and a last group that is empty."""
    return {
        "x": lambda sizes: edges(width)(sizes) * 2 - 1,
        "index": lambda sizes: sizes.pad(edge_index()(sizes._replace(padded=False))[1], -1, -1, -1),
        "dim_size": lambda sizes: sizes.count(),
    }


def _runs(sizes):
    """Sorted, as PyG's recurrent aggregations need, and with no group of more than 7."""
    return sizes.pad(np.sort(np.arange(sizes.edges) % (sizes.count() - 1)), -1, -1, -1)


SEQUENCES = grouped(4) | {"index": _runs, "max_num_elements": lambda sizes: 7}
BATCH = {"batch": batch, "batch_size": lambda sizes: sizes.graphs + sizes.padded}

_COUNTS = {"user": NODES, "item": TARGETS}
TYPED_GRAPH = {
    "x_dict": lambda sizes: dict(zip(_COUNTS, nodes((4, 6))(sizes), strict=True)),
    "edge_index_dict": lambda sizes: {
        kind: edge_index(_COUNTS[kind[0]], _COUNTS[kind[2]], seed)(sizes)
        for seed, kind in enumerate(METADATA[1])
    },
}
TYPED_MODEL = {
    "x": TYPED_GRAPH["x_dict"],
    "edge_index": TYPED_GRAPH["edge_index_dict"],
    "batch": lambda sizes: {
        t: sizes.pad(np.zeros(sizes.count(n), int), -1, -1) for t, n in _COUNTS.items()
    },
    "batch_size": lambda sizes: 1,
}


def by_position(named):
    """The dicts of a heterogeneous layer, which `HeteroConv` takes by position; and the rest."""
    names = [name for name in ("x_dict", "edge_index_dict") if name in named]
    return [named[name] for name in names], {n: x for n, x in named.items() if n not in names}


def without_batch(named):
    """The inputs as those of one graph."""
    alone = {name: x for name, x in named.items() if name not in BATCH}
    return alone | ({"lambda_max": named["lambda_max"][:1]} if "lambda_max" in named else {})


def batched(mate, named, with_batch):
    """One graph's inputs after those of a mate, whose values are made larger."""
    mate = without_batch(mate)

    def counts(inputs, kind=(None,) * 3):
        """Of the sources and the targets."""
        x = next(inputs[n] for n in ("pos", "x", "x_dict", "y", "z") if inputs.get(n) is not None)
        x = (x[kind[0]], x[kind[2]]) if isinstance(x, dict) else x
        source, target = x if isinstance(x, tuple) else (x, x)
        return len(source), len(source if target is None else target)

    def joined(name, first, second, kind=None):
        if name in ("max_num_elements", "capacity", "add_loop"):
            return second
        if name == "M":
            return first.followed_by(second)
        if isinstance(first, dict):
            return {key: joined(name, first[key], second[key], key) for key in first}
        if isinstance(first, tuple | list):
            return type(first)(joined(name, *pair) for pair in zip(first, second, strict=True))
        if first is None or name in ("dim_size", "num_edges"):
            return first and first + second
        if "edge_index" in name:
            return np.hstack([first, second + np.array(counts(mate, kind))[:, None]])
        if name == "index":
            return np.hstack([first, second + mate["dim_size"]])
        is_free = first.dtype.kind == "f" and name != "edge_attr"  # a spline's has a range
        return np.concatenate([first * 3 if is_free else first, second])

    def graphs(kind=None):
        return np.repeat([0, 1], [counts(inputs, (kind,) * 3)[1] for inputs in (mate, named)])

    both = {name: joined(name, mate[name], x) for name, x in named.items()}
    if not with_batch:
        return both
    x = named.get("x_dict", named.get("x"))
    return both | {"batch": {kind: graphs(kind) for kind in x} if isinstance(x, dict) else graphs()}
