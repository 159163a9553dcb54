"""Data, programs and checkpoints that release 0.1.0 stored give what they gave then."""

import io
import pickle
import pkgutil
import subprocess
import sys

import jax
import optax
import pytest
import torch
from flax import nnx
from release.archive import FILES, assert_gives, members, needs_jax, needs_torch, stored

import xgnn
from xgnn import checkpoint
from xgnn.data import Data


def opened(name):
    return io.BytesIO(FILES[name])


def test_every_public_name_is_found():
    for name, content in stored("names.pkl").items():
        assert pickle.loads(content) is pkgutil.resolve_name(name), name


def test_a_pickle_needs_no_import_first():
    """Nor does it load a framework, unless it holds that framework's objects."""
    script = """
import pickle, sys
for content in pickle.load(sys.stdin.buffer):
    for name in [name for name in sys.modules if name.startswith("xgnn")]:
        del sys.modules[name]
    pickle.loads(content)
assert not {"torch", "jax"} & set(sys.modules)
"""
    names = ["records/data.pkl", "records/shard.pkl", "layers/GCNConv-0/spec.pkl"]
    contents = [*map(FILES.get, names), b"cxgnn.data.container\nData\n."]
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(contents), check=True)


def test_a_name_that_never_was_is_not_found():
    with pytest.raises(AttributeError, match="Nothing"):
        pickle.loads(b"cxgnn.graph\nNothing\n.")
    with pytest.raises(ModuleNotFoundError):
        pickle.loads(b"cxgnn.nowhere\nGraph\n.")


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[needs_jax] * ("jax" in n)) for n in members("records")]
)
def test_records(name):
    record, kind, expected = stored(f"records/{name}")
    assert type(record).__name__ == kind
    assert_gives(record, expected)


def test_records_still_serve():
    inputs, outputs = stored("layers/GCNConv-0/call.pkl")
    model = stored("layers/GCNConv-0/torch.pkl")
    data = torch.load(opened("data.pt"), weights_only=False)
    assert (type(data), data.num_nodes, data.name, data.edge_attr) == (Data, 9, "nine", None)
    assert_gives(model(data.x, stored("records/graph.pkl")[0]), outputs)
    partition, expected = stored("partition.pkl")
    assert_gives([partition.shard(), partition.split(inputs["x"])], expected)
    for transform, data, expected in stored("transforms.pkl"):
        assert_gives(transform(data), expected)


@pytest.mark.parametrize("name", members("loaders"))
def test_loaders(name):
    loader, expected = stored(f"loaders/{name}")
    assert_gives(list(loader), expected)


TORCH_PROGRAMS = {
    "module.pt": lambda file: torch.load(file, weights_only=False),
    "trace.pt": torch.jit.load,
    "export.pt2": lambda file: torch.export.load(file).module(),
    "fx.pkl": pickle.load,
}


@needs_torch
@pytest.mark.parametrize("name", TORCH_PROGRAMS)
def test_torch_programs(name):
    inputs, outputs = stored("torch/call.pkl")
    model = TORCH_PROGRAMS[name](opened(f"torch/{name}"))
    assert_gives(model(*map(torch.tensor, inputs)), outputs)


@needs_torch
def test_a_traced_root_and_an_export_of_records():
    x, edge_index, outputs = stored("torch/records-call.pkl")
    graph = xgnn.Graph.from_edge_index(torch.tensor(edge_index), 9)
    program = torch.export.load(opened("torch/records.pt2")).module()
    assert_gives(program(graph, Data(x=torch.tensor(x), name="nine")), outputs)
    root, outputs = stored("torch/fx-root.pkl")
    assert_gives(root(x, edge_index), outputs)


@needs_jax
def test_jax_programs():
    (x, edge_index, batch), outputs = stored("jax/call.pkl")
    for model in (stored("jax/module.pkl"), nnx.merge(*stored("jax/split.pkl"))):
        assert_gives(jax.jit(model.__call__)(x, edge_index, batch), outputs)
    graph = xgnn.to_jax(xgnn.Graph.from_edge_index(edge_index, 9))
    for name, edges in (("export", edge_index), ("export-graph", graph)):
        program = jax.export.deserialize(bytearray(FILES[f"jax/{name}.bin"]))
        assert_gives(program.call(x, edges, batch), outputs)


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    for name in (name for name in FILES if name.startswith("checkpoints/")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(FILES[name])
    return folder / "checkpoints"


@pytest.mark.parametrize("name", members("checkpoints"))
def test_training_resumes_without_the_code(checkpoints, name):
    inputs, before, after = stored("checkpoints-call.pkl")
    model = checkpoint.rebuild(checkpoints / name, "torch")
    assert_gives(model.eval()(*inputs), before)
    checkpoint.load(model, checkpoints / name, adam := torch.optim.Adam(model.parameters(), 0.05))
    model.train()(*inputs).square().mean().backward()
    adam.step()
    assert_gives(model.eval()(*inputs), after)


@pytest.mark.parametrize("name", ["torch.safetensors", "flax.msgpack"])
def test_training_resumes_in_nnx(checkpoints, name):
    @nnx.jit
    def step(model, optimizer):
        optimizer.update(model, nnx.grad(lambda model: (model(*inputs) ** 2).mean())(model))
        return model(*inputs, deterministic=True)

    inputs, _, after = stored("checkpoints-call.pkl")
    model = checkpoint.rebuild(checkpoints / name, "flax")
    optimizer = nnx.Optimizer(model, optax.adam(0.05), wrt=nnx.Param)
    checkpoint.load(model, checkpoints / name, optimizer).train()
    assert_gives(step(model, optimizer), after)
