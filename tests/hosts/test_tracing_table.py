"""Each layer through each tracer, against eager torch on two graphs that it was not traced on."""

import contextlib
import functools
from pathlib import Path

import jax
import numpy as np
import pytest
import torch
from flax import nnx
from numpy.testing import assert_allclose
from support import elsewhere, tracing_table
from support.backends import to_numpy, torch_gradients
from support.layer_inputs import by_position
from support.pairs import covering
from support.tracing_table import REFUSED, ROWS, TRACERS
from torch.export import Dim

import xgnn
from xgnn import Graph, checkpoint, layers

pytestmark = pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
# Edges, padding, further nodes and graphs. The first is traced; none of its sizes equals a width.
SIZES = [(53, False, 20, 11), (30, False, 0, 3), (97, False, 34, 7)]
SIZE_NAMES = ("batch_size", "dim_size", "num_edges")


class Case:
    """A row's inputs as a flat tuple of arrays. A size is the length of one of them.

    With `omit`, the number of graphs is left for the layer to find, as torch's users do.
    """

    def __init__(self, row, omit=False):
        self.row = row
        self.omitted = {"batch_size"} if omit and row.name != "GraphUNet" else set()
        self.inputs = [tuple(self._leaves(sizes)) for sizes in SIZES]

    def _leaves(self, sizes):
        named = {k: v for k, v in self.row.named(*sizes).items() if k not in self.omitted}
        self.sized = [name for name in SIZE_NAMES if name in named]
        named |= {name: np.zeros(named[name], np.float32) for name in self.sized}
        leaves, structure = jax.tree.flatten(named)
        self.layout = structure.unflatten(range(len(leaves)))
        return leaves

    def call(self, model, arrays):
        def filled(layout):
            if isinstance(layout, dict):
                return {key: filled(member) for key, member in layout.items()}
            if isinstance(layout, tuple | list):
                return type(layout)([filled(member) for member in layout])
            return None if layout is None else arrays[layout]

        named = filled(self.layout)
        named.update({name: named[name].shape[0] for name in self.sized})
        dicts, rest = by_position(named)
        out, is_typed = model(*dicts, **rest), bool(dicts) or isinstance(named.get("x"), dict)
        return [out[kind] for kind in ("item", "user")] if is_typed else out

    def rows(self, out):
        """The outputs, each with its padding last."""
        return jax.tree.leaves(self.row.comparable(out))

    def with_graph(self, arrays):
        """With a `Graph` in place of a plain `edge_index`, where the row hands that to a layer."""
        place, x = self.layout.get("edge_index"), self.layout.get("x")
        if type(place) is not int or type(x) is not int or hasattr(self.row, "own"):
            return arrays
        graph = Graph.from_edge_index(arrays[place], len(arrays[x]))
        return (*arrays[:place], graph, *arrays[place + 1 :])

    def padded(self):
        """The two other graphs, with one shape."""

        def grown(array, shape):
            room = [(0, size - own) for size, own in zip(shape, array.shape, strict=True)]
            return np.pad(array, room, constant_values=1 if array.dtype.kind == "f" else -1)

        small, large = self.inputs[1:]
        shapes = [np.maximum(a.shape, b.shape) for a, b in zip(small, large, strict=True)]
        return [tuple(map(grown, arrays, shapes)) for arrays in (small, large)]


def varying(inputs):
    """For each array, a name for each axis whose length differs among the graphs, or None."""
    return [
        [
            None if len(set(n)) == 1 else f"n{'_'.join(map(str, n))}"
            for n in zip(*[x.shape for x in xs], strict=True)
        ]
        for xs in zip(*map(jax.tree.leaves, inputs), strict=True)
    ]


class Wrapped(torch.nn.Module):
    def __init__(self, case, model):
        super().__init__()
        self.case, self.model = case, model

    def forward(self, arrays):
        return self.case.call(self.model, arrays)


def tensors(arrays):
    return jax.tree.map(torch.tensor, arrays)


@functools.cache
def in_torch(row, seed=0):
    torch.manual_seed(seed)
    model, case = xgnn.torch.module(row.spec).eval(), Case(row)
    case.call(model, tensors(case.inputs[0]))  # gives it its widths
    for name, weight in model.state_dict().items():
        if weight.is_floating_point():
            weight += torch.rand_like(weight) / 4 + name.endswith("sigma")
    return model


def in_nnx(row, seed=0):
    model = checkpoint.transfer(in_torch(row, seed), xgnn.flax.module(row.spec, rngs=nnx.Rngs(0)))
    model.eval()
    return model


def eager(case, graph, seed=0):
    return to_numpy(case.rows(case.call(in_torch(case.row, seed), tensors(case.inputs[graph]))))


def assert_eager(case, results, padded=False, seeds=(0, 0)):
    for graph, out, seed in zip((1, 2), results, seeds, strict=True):
        found = to_numpy(case.rows(jax.tree.map(lambda x: torch.tensor(to_numpy(x)), out)))
        for ours, theirs in zip(found, eager(case, graph, seed), strict=True):
            ours = ours[: len(theirs)] if padded else ours
            assert_allclose(ours, theirs, 1e-5, 1e-5, equal_nan=False, strict=True)


def gradients(model, arrays, run=None):
    """Of each weight and of the first float input."""
    arrays = tensors(arrays)
    first = next((x for x in jax.tree.leaves(arrays) if x.is_floating_point() and x.ndim > 1), None)
    wanted = dict(model.model.named_parameters()) | (
        {} if first is None else {"": first.requires_grad_()}
    )
    out = (model if run is None else run)(arrays)
    total = sum(y.sin().sum() for y in model.case.rows(out))
    return out, dict(
        zip(
            wanted,
            torch_gradients(total, list(wanted.values())),
            strict=True,
        )
    )


def trace(row, folder, processes):
    case = Case(row, omit=True)
    model = Wrapped(case, in_torch(row))
    torch.jit.trace(model, (tensors(case.inputs[0]),), strict=False).save(folder / "saved")
    assert_eager(case, processes[0].run("script", folder / "saved", case.inputs[1:]))


def fx(row, folder, processes):
    case = Case(row, omit=True)
    traced = torch.fx.symbolic_trace(Wrapped(case, in_torch(row)))
    assert_eager(case, [traced(tensors(case.with_graph(arrays))) for arrays in case.inputs[1:]])


def compile(row, folder, processes, backend="aot_eager"):
    case = Case(row, omit=True)
    model = Wrapped(case, in_torch(row))
    torch.compiler.reset()
    compiled, results = torch.compile(model, fullgraph=True, dynamic=True, backend=backend), []
    for graph, arrays in enumerate(case.inputs):
        with torch._dynamo.config.patch(error_on_recompile=graph > 0):
            out, found = gradients(model, arrays, compiled)
        torch.testing.assert_close(found, gradients(model, arrays)[1], rtol=1e-4, atol=1e-5)
        results.append(out)
    assert_eager(case, results[1:])


def dynamo(row, folder, processes):
    """The first half of `compile`, which finds a break in the graph or a frozen size."""
    compile(row, folder, processes, "eager")


def dynamic_shapes(inputs):
    axes = iter(varying(inputs))
    return (
        jax.tree.map(lambda _: {i: Dim.DYNAMIC for i, n in enumerate(next(axes)) if n}, inputs[0]),
    )


def export(row, folder, processes, portable=False):
    case = Case(row, omit=True)
    inputs = case.inputs if portable else [case.with_graph(arrays) for arrays in case.inputs]
    with xgnn.portable() if portable else contextlib.nullcontext():
        model, shapes = Wrapped(case, in_torch(row)), dynamic_shapes(inputs)
        program = torch.export.export(model, (tensors(inputs[0]),), dynamic_shapes=shapes)
    torch.export.save(program, folder / "saved.pt2")
    assert_eager(case, processes[portable].run("program", folder / "saved.pt2", inputs[1:]))


def portable_export(row, folder, processes):
    export(row, folder, processes, portable=True)


def onnx(row, folder, processes):
    case = Case(row, omit=True)
    model, shapes = Wrapped(case, in_torch(row)).eval(), dynamic_shapes(case.inputs)
    torch.onnx.export(
        model, (tensors(case.inputs[0]),), folder / "saved", dynamic_shapes=shapes, verbose=False
    )
    assert_eager(case, processes[1].run("onnx", folder / "saved", case.inputs[1:]))


def functional(case, seed=0):
    """The function of weights and arrays, and the weights."""
    definition, weights, rest = nnx.split(
        in_nnx(case.row, seed), nnx.Any(nnx.Param, nnx.BatchStat), ...
    )
    return lambda weights, arrays: case.call(
        nnx.merge(definition, weights, rest, copy=True), arrays
    ), weights


def stacked(trees):
    return jax.tree.map(lambda *arrays: np.stack(arrays), *trees)


def unstacked(tree):
    return [jax.tree.map(lambda x, i=i: np.asarray(x)[i], tree) for i in range(2)]


def jit(row, folder, processes):
    run, weights = functional(case := Case(row))
    compiled = jax.jit(run)
    assert_eager(
        case, [compiled(weights, case.with_graph(arrays)) for arrays in case.padded()], True
    )
    assert compiled._cache_size() == 1


def vmap(row, folder, processes):
    run, weights = functional(case := Case(row))
    assert_eager(
        case, unstacked(jax.jit(jax.vmap(run, (None, 0)))(weights, stacked(case.padded()))), True
    )


def scan(row, folder, processes):
    """Over two layers' weights, each with its own graph."""
    case = Case(row)
    (run, first), (_, second) = functional(case), functional(case, 1)
    steps = stacked([first, second]), stacked(case.padded())
    _, results = jax.lax.scan(lambda carry, step: (carry, run(*step)), None, steps)
    assert_eager(case, unstacked(results), True, seeds=(0, 1))


def remat(row, folder, processes):
    run, weights = functional(case := Case(row))

    def total(weights, arrays, counts):
        out = jax.checkpoint(run)(weights, arrays)
        pairs = zip(case.rows(out), counts, strict=True)
        return sum(
            jax.numpy.sin(y).sum(where=np.arange(len(y))[:, None] < n) for y, n in pairs
        ), out

    gradient, results = jax.jit(jax.grad(total, has_aux=True, allow_int=True)), []
    for graph, arrays in zip((1, 2), case.padded(), strict=True):
        found, out = gradient(weights, arrays, [len(y) for y in eager(case, graph)])
        found = {".".join(map(str, path)): x.get_value() for path, x in nnx.to_flat_state(found)}
        for name, expected in gradients(Wrapped(case, in_torch(row)), case.inputs[graph])[
            1
        ].items():
            if name:
                assert_allclose(found[name], expected, 1e-4, 1e-4, err_msg=name)
        results.append(out)
    assert_eager(case, results, True)


def jax_export(row, folder, processes, portable=False):
    run, weights = functional(case := Case(row))
    scope, shapes = jax.export.SymbolicScope(), []
    for array, names in zip(case.inputs[0], varying(case.inputs), strict=True):
        text = ", ".join(name or str(size) for name, size in zip(names, array.shape, strict=True))
        shapes.append(
            jax.ShapeDtypeStruct(jax.export.symbolic_shape(text, scope=scope), array.dtype)
        )
    calls = [] if portable else xgnn.flax.custom_calls()
    allowed = [jax.export.DisabledSafetyCheck.custom_call(name) for name in calls]
    with xgnn.portable() if portable else contextlib.nullcontext():
        exported = jax.export.export(
            jax.jit(functools.partial(run, weights)), disabled_checks=allowed
        )(tuple(shapes))
    (folder / "saved").write_bytes(exported.serialize())
    assert_eager(case, processes[portable].run("jax", folder / "saved", case.inputs[1:]), True)


def stablehlo(row, folder, processes):
    jax_export(row, folder, processes, portable=True)


@pytest.fixture(scope="module")
def processes():
    """One that has xgnn, and one that does not."""
    pair = [elsewhere.Process(alone) for alone in (False, True)]
    yield pair
    for process in pair:
        process.close()


EXPORTERS = "export", "onnx", "portable_export", "jax_export", "stablehlo"
TRANSFORMS = "jit", "vmap", "scan", "remat"


# How many rows take turns at a tracer, or at a group of them.
TURNS = {"fx": 1, "trace": 3, TRANSFORMS: 2, "compile": 8, EXPORTERS: 12}


def _facts(row, tracer):
    if tracer == "dynamo":
        return [(row, tracer)] * (row.name.endswith("Conv") and row.name != "GCNConv")
    if row.name == "GCNConv" or (_refusal(row, tracer) and tracer in EXPORTERS):
        return [(row, tracer)]
    group = next((group for group in (TRANSFORMS, EXPORTERS) if tracer in group), tracer)
    return [tracer, (ROWS.index(row) // TURNS[group], group)]


def _refusal(row, tracer):
    return REFUSED.get((row.name, "compile" if tracer == "dynamo" else tracer))


def _cell(row, tracer):
    is_quick = tracer == "fx" or (row.name == "GCNConv" and tracer not in EXPORTERS)
    marks = [] if is_quick else [pytest.mark.slow]
    return pytest.param(row, tracer, id=f"{tracer}-{row!r}", marks=marks)


@pytest.mark.parametrize(
    ("row", "tracer"), [_cell(row, tracer) for row in ROWS for tracer in (*TRACERS, "dynamo")]
)
@covering(_facts)
def test_cell(row, tracer, tmp_path, processes):
    refusal = _refusal(row, tracer)
    with pytest.raises(Exception, match=refusal.error) if refusal else contextlib.nullcontext():
        globals()[tracer](row, tmp_path, processes)


@pytest.mark.full
@pytest.mark.parametrize("name", ["SAGEConv", "GATConv", "TopKPooling"])
def test_inductor(name):
    compile(next(row for row in ROWS if row.name == name), None, None, "inductor")


def test_every_public_name_has_a_row():
    assert set(layers.__all__) - {row.name for row in ROWS} == {"Aggregation", "GraphsTuple"}


def test_the_docs_have_this_table():
    """`python -m support.tracing_table` in this folder prints it."""
    assert (
        tracing_table.markdown() in (Path(__file__).parents[2] / "docs" / "tracing.md").read_text()
    )
