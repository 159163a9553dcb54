"""The table of calls that, between them, launch every CUDA kernel that is compiled.

As a module, it runs them on the emulator and prints the kernels that were left out.
"""

from support import emulation  # before xgnn

# isort: split
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from xgnn import Graph, layers, ops
from xgnn.core.primitives import Affine, CellLists, CellRows, Convolve, Sweep
from xgnn.core.primitives.attention import ADDITIVE, DOT, DYNAMIC, Attention
from xgnn.core.primitives.ensure import fails
from xgnn.core.program import SOURCE, TARGET, Precision, Program, Sink, Term, load
from xgnn.ops.attention import attend
from xgnn.ops.frameworks import torch_namespace

FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
NUMBERS = (*FLOATS, torch.int32, torch.int64)
INDICES = (torch.int32, torch.int64)


class Launch(NamedTuple):
    """`run(graph, *inputs)`, and its gradient if it has one.

    Each input is spelled by its axes: sources, targets or edges, then heads, then features.
    """

    name: str
    inputs: tuple[str, ...]
    run: Callable
    dtypes: tuple[torch.dtype, ...] = NUMBERS

    def __repr__(self):
        return self.name

    def __call__(self, graph, dtype, heads=2, features=3):
        rng = np.random.default_rng(0)
        sizes = {"s": graph.num_sources, "t": graph.num_targets, "e": graph.num_edges}
        sizes |= {"h": heads, "f": features}
        values = [3 * rng.normal(size=[sizes[axis] for axis in axes]) for axes in self.inputs]
        inputs = [torch.tensor(x).to(dtype).requires_grad_(dtype in FLOATS) for x in values]
        result = self.run(graph, *inputs)
        if not result.requires_grad:
            return [result]
        return [result, *torch.autograd.grad(result, inputs, result.detach())]


def _spmm(reduce, *inputs):
    name = "-".join(["spmm", reduce, *inputs])
    return Launch(name, inputs, lambda graph, *x: ops.spmm(graph, *x, reduce=reduce))


def _from_csr(graph, like):
    _, rowptr, col, _ = graph.by_target
    built = Graph.from_csr(rowptr.to(like.dtype), col.to(like.dtype), graph.num_sources)
    return torch.cat([*built.by_source, *built.by_target])


def _from_edge_index(graph, like):
    index = torch.stack([graph.by_source.index, graph.by_target.index]).to(like.dtype)
    built = Graph.from_edge_index(index, (graph.num_sources, graph.num_targets))
    return torch.cat([*built.by_source, *built.by_target])


def _many_edges(_, like):
    """More than one block sorts."""
    return ops.degree(torch.arange(8193, dtype=like.dtype) % 3, 3)


def _attention(kind, **inputs):
    def run(graph, *arrays):
        named = {n: x[None] if n == "att" else x for n, x in zip(inputs, arrays, strict=True)}
        return attend(Attention(graph, **named, kind=kind, slope=0.2), None, False).out

    return Launch(f"attention-{kind}", tuple(inputs.values()), run, FLOATS[:2])


def _square(graph):
    index = torch.stack([graph.by_source.index, graph.by_target.index])
    return index, max(graph.num_sources, graph.num_targets)


def _product(graph, values):
    index, size = _square(graph)
    index = index.long() if values.itemsize == 8 else index
    return ops.spspmm(index, values, index, values, size, size, size, capacity=size * size)[1]


def _graclus(graph, weight):
    index, size = _square(graph)
    return layers.graclus(index, weight, size)


def _sweep(graph, x, matrix):
    """A matrix of another dtype takes a launch of its own."""
    dtype, width = str(x.dtype).removeprefix("torch."), x.shape[1]
    rows = load(SOURCE, x.detach(), width)
    y = Term("product", [rows], matrix.shape[1], Precision(dtype), matrix.detach().half())
    program, arrays = Program.of(
        [Sink(TARGET, (y,), dtype), Sink("outer", (rows, y), dtype)], dtype
    )
    return torch.cat(torch_namespace().run(Sweep(graph, arrays, program)))


def _convolve(graph, x, weight):
    """Both orders of the sum and the map, with a norm and without."""
    norms = {"src_norm": x.new_ones(graph.num_sources), "dst_norm": x.new_ones(graph.num_targets)}
    maps = weight, weight.T @ weight
    calls = [Convolve(graph, x[:, 0], w, **given) for w in maps for given in ({}, norms)]
    return torch.cat([torch_namespace().run(call)[0] for call in calls], 1)


def _affine(_, x, weight):
    """Blocks of one row, and of several."""
    calls = [Affine(x[:rows, 0], weight.repeat(rows, 1)) for rows in (1, 6)]
    return torch.cat([torch_namespace().run(call).flatten() for call in calls])


def _searched(_, x):
    """In the tree; and in cells, with indices of either width."""
    xp, pos = torch_namespace(), x[:40, [0, -1, 0]].detach().cumsum(1)
    found = [layers.radius(x[:40], x[:40], 3.0)]
    for options in ({"by_distance": True}, {"cell": 4 * torch.eye(3).to(x), "periodic": 5}):
        search = CellRows(pos, cutoff=3.0, **options)
        rowptr, wanted = xp.run(search)[0], xp.rows(pos, 300)
        for wide in (False, True):
            found += xp.run(CellLists(**search.by_name(), rowptr=rowptr, wanted=wanted, wide=wide))
    return torch.cat([rows.flatten() for rows in found])


def _pairs(graph, weight):
    index, size = _square(graph)
    return ops.pair_spmm(
        Graph.from_edge_index(index, size), weight[:1].expand(size, -1, -1), weight
    )


LAUNCHES = [
    Launch("pair_spmm", ("ehf",), _pairs, FLOATS[:2]),
    Launch("convolve", ("shf", "hf"), _convolve, FLOATS[:2]),
    Launch("affine", ("ehf", "hf"), _affine, FLOATS[:2]),
    Launch("sweep", ("sf", "fh"), _sweep, FLOATS[:2]),
    Launch("spspmm", ("e",), _product, (*FLOATS[:2], *INDICES)),
    Launch("graclus", ("e",), _graclus, FLOATS[:2]),
    Launch("knn_graph", ("ef",), lambda _, x: layers.knn_graph(x[:40], 2), FLOATS[:2]),
    Launch("radius", ("ef",), _searched, FLOATS[:2]),
    Launch("narrow", ("h",), lambda _, x: layers.voxel_grid(x.float(), 1, x * 0), INDICES),
    Launch("ensure", ("h",), lambda _, x: fails(torch_namespace(), x[0] < 99, "", x[0]), INDICES),
    Launch("fps", ("ef",), lambda _, x: layers.fps(x[:40], None, 0.1, False), FLOATS[:2]),
    _attention(ADDITIVE, key="sh", query="th", value="shf", edge="eh"),
    _attention(DYNAMIC, key="shf", query="thf", att="hf"),
    _attention(DOT, key="shf", query="thf", value="shf"),
    Launch("from_csr", ("h",), _from_csr, INDICES),
    Launch("from_edge_index", ("h",), _from_edge_index, INDICES),
    Launch("many_edges", ("h",), _many_edges, INDICES),
    _spmm("sum", "shf"),
    _spmm("mean", "shf")._replace(dtypes=FLOATS),
    _spmm("mean", "shf", "eh")._replace(dtypes=FLOATS),
    _spmm("sum", "shf", "eh"),
    _spmm("sum", "shf", "ehf"),
    _spmm("max", "shf"),
    _spmm("max", "shf", "eh"),
    _spmm("argmax", "shf", "eh"),
    Launch("sddmm", ("shf", "thf"), ops.sddmm),
    Launch("sddmm-of-nothing", ("sh", "th"), lambda g, s, t: ops.sddmm(g, s[:, :0], t[:, :0])),
    Launch("gather_src", ("shf",), ops.gather_src),
    Launch("edge_softmax", ("ehf",), ops.edge_softmax, FLOATS),
]


def star(num_edges):
    """Every edge joins the same two nodes, which leaves the most partial results in scratch."""
    return Graph.from_edge_index(torch.ones((2, num_edges), dtype=torch.int64), (3, 2))


def _large():
    """The kernels that only thousands of points or rows reach. test_teams.py has their checks."""
    for dtype in FLOATS[:2]:
        x = torch.arange(8200, dtype=dtype)
        layers.knn(x, x[:1], 1)
    index = torch.zeros((2, 1), dtype=torch.int64)
    ops.spspmm(index, None, index, None, 4096, 1, 1)


if __name__ == "__main__":
    with emulation.in_torch():
        assert emulation.library.emulator_unlaunched(), "the emulator cannot list kernels"
        for launch in LAUNCHES:
            for dtype in launch.dtypes:
                # Single features, vectors, and a head that is wider than a warp's vectors.
                for features in (3, 8, 264) if "hf" in "".join(launch.inputs) else (3,):
                    launch(star(20), dtype, features=features)
        _large()
    print(emulation.library.emulator_unlaunched().decode(), end="")
