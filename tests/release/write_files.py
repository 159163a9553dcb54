"""Wrote tests/files/release-0.1.0.tar.xz: what a user may have stored with that release.

It runs on the release, and takes the release's table of layers. With that commit installed:

    PYTHONPATH=RELEASE/tests:tests python tests/release/write_files.py ARCHIVE

The archive is never written again. A later release gets one of its own.
"""

import dataclasses
import importlib
import io
import pickle
import sys
import tarfile
import tempfile
from pathlib import Path

import jax
import numpy as np
import optax
import torch
from flax import nnx
from release import own_layers as own
from release.own_layers import arrays
from support import layer_inputs as given
from support.layer_table import ROWS

import xgnn
from xgnn import checkpoint, layers, ops
from xgnn.data import Data

jax.config.update("jax_disable_most_optimizations", True)
FILES = {}
SIZES = given.Sizes(given.EDGES, False)
X, EDGES, BATCH = given.nodes(5)(SIZES), given.edge_index()(SIZES), given.batch(SIZES)
PUBLIC = "", ".checkpoint", ".data", ".distributed", ".layers", ".ops", ".spec", ".transforms"
HOSTS = ".torch", ".torch.scatter", ".flax", ".linen"


def keep(name, value):
    FILES[name] = pickle.dumps(value, 4)


def keep_written(name, write):
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, Path(name).name))
        for file in [path] if path.is_file() else sorted(filter(Path.is_file, path.rglob("*"))):
            FILES[str(Path(name).parent / file.relative_to(folder))] = file.read_bytes()


def randomised(model):
    """No weight is 0, and each has few digits, which keeps the archive small."""
    with torch.no_grad():
        for weight in model.parameters():
            weight.copy_((torch.randint_like(weight, -8, 8) + 0.5) / 16)
    return model


def graphs_tuple():
    edges = given.edges(2)(SIZES)
    counts = np.array([len(X)]), np.array([len(edges)])
    return layers.GraphsTuple(X, edges, EDGES[1], EDGES[0], X[:1, :3], *counts)


def cases():
    """Each a name, a spec, its inputs, and whether the JAX hosts store it too."""
    last = {row.name: row for row in ROWS}
    for row in ROWS:
        yield (
            row.name,
            row.spec,
            row.named(),
            row is last[row.name] or row.random or "-1" in f"{row}",
        )
    conv = {"x": X, "edge_index": EDGES}
    acts = [layers.MLP([5, 5, 5], act=act, norm=None) for act in (ops.silu, None, "swish", "elu")]
    steps = {"conv": (layers.GCNConv(5, 5), "x, edge_index -> x"), "relu": ops.relu}
    steps |= {f"act{place}": act for place, act in enumerate(acts)}
    updates = [layers.MLP([width, 4], norm=None) for width in (15, 16, 11)]
    yield "Dropout", layers.Dropout(0.5), {"x": X}, True
    yield "Sequential", layers.Sequential("x, edge_index", steps), conv, True
    network = layers.GraphNetwork(*updates, concatenated_args=True)
    yield "GraphNetwork", network, {"graph": graphs_tuple()}, True
    yield "Relative", own.Relative(layers.MLP([10, 5], norm=None)), conv, True
    yield "EveryPart", own.every_part(5), conv, True


def write_layer(folder, spec, inputs, in_jax):
    torch.manual_seed(0)
    model = xgnn.torch.module(spec)
    if any(map(torch.nn.parameter.is_lazy, model.parameters())):
        keep(f"{folder}/torch-unresolved.pkl", model)
        keep(f"{folder}/flax-unresolved.pkl", xgnn.flax.module(spec, rngs=nnx.Rngs(0)))
    model(**inputs)
    randomised(model)(**inputs)  # in training, so the running statistics move
    outputs = arrays(model.eval()(**inputs))
    keep(f"{folder}/call.pkl", (inputs, outputs))
    keep(f"{folder}/spec.pkl", spec)
    keep(f"{folder}/torch.pkl", model)
    keep_written(f"{folder}/model.safetensors", lambda path: checkpoint.save(model, path))
    if in_jax:
        twin = checkpoint.transfer(model, xgnn.flax.module(model.spec, rngs=nnx.Rngs(0)))
        twin.eval()
        keep(f"{folder}/flax.pkl", twin)
        keep(f"{folder}/linen.pkl", xgnn.linen.module(spec))
        if cls := getattr(xgnn.linen, type(spec).__name__, None):
            options = {field.name: getattr(spec, field.name) for field in dataclasses.fields(spec)}
            keep(f"{folder}/linen-options.pkl", cls(**options))


def write_names():
    """Any public class or function may be in a pickle, as an option or in a graph of fx."""
    pickles = {}
    for package in PUBLIC + HOSTS:
        module = importlib.import_module(f"xgnn{package}")
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                pickles[f"xgnn{package}:{name}"] = pickle.dumps(value, 2)
    keep("names.pkl", pickles)


def write_records():
    data = Data(x=X, edge_index=EDGES, y=BATCH, pos=X[:, :3], name="nine", num_nodes=9)
    typed = {name: make(SIZES) for name, make in given.TYPED_GRAPH.items()}
    graphs = [Data(x=X[: n + 4], edge_index=EDGES % (n + 4), y=np.array([n])) for n in range(5)]
    loaders = {
        "loader": xgnn.data.DataLoader(graphs, 2, True, seed=1),
        "padded_loader": xgnn.data.DataLoader(graphs, 2, True, seed=1, pad=True),
        "typed_loader": xgnn.data.DataLoader(
            [Data(x=typed["x_dict"], edge_index=typed["edge_index_dict"])] * 3, 2, pad=True, seed=0
        ),
    }
    graph, partition = xgnn.Graph.from_edge_index(EDGES, 9), xgnn.distributed.Partition(EDGES, 9, 2)
    records = {
        "data": data,
        "data_in_torch": data.to("cpu"),
        "data_in_jax": jax.device_put(data),
        "karate_club": xgnn.data.karate_club(),
        "graph": graph,
        "graph_in_torch": xgnn.to_torch(graph),
        "graph_in_jax": xgnn.to_jax(graph),
        "graphs_tuple": graphs_tuple(),
        "shard": partition.shard(1),
        "shards": partition.shard(),
        "neighbors": next(
            iter(xgnn.data.NeighborLoader(data, [2], batch_size=2, seed=0, pad=True))
        ),
        "links": next(iter(xgnn.data.LinkNeighborLoader(data, [2], batch_size=2, seed=0))),
        "report": checkpoint.Report(False, 0.5, "conv", 0.25),
    } | {f"batch_of_{name}": next(iter(loader)) for name, loader in loaders.items()}
    for name, record in records.items():
        keep(f"records/{name}.pkl", (record, type(record).__name__, arrays(record)))
    for name, loader in loaders.items():  # in its second epoch
        keep(f"loaders/{name}.pkl", (pickle.loads(pickle.dumps(loader)), arrays(list(loader))))
    keep("partition.pkl", (partition, arrays([partition.shard(), partition.split(X)])))
    moves = [xgnn.transforms.Cartesian(max_value=9.0), xgnn.transforms.Distance(norm=False)]
    keep("transforms.pkl", [(move, data, arrays(move(data))) for move in moves])
    keep_written("data.pt", lambda path: torch.save(data.to("cpu"), path))


def write_torch_programs():
    model = randomised(own.TorchNet()).eval()
    inputs = tuple(map(torch.tensor, (X, EDGES, BATCH)))
    more = given.Sizes(41, False, 3, 4)
    others = given.nodes(5)(more), given.edge_index()(more), given.batch(more)
    keep("torch/call.pkl", (others, arrays(model(*map(torch.tensor, others)))))
    keep_written("torch/module.pt", lambda path: torch.save(model, path))
    keep_written("torch/trace.pt", torch.jit.trace(model, inputs).save)
    free = torch.export.Dim.DYNAMIC
    program = torch.export.export(model, inputs, dynamic_shapes=[{0: free}, {1: free}, {0: free}])
    keep_written("torch/export.pt2", lambda path: torch.export.save(program, path))
    keep("torch/fx.pkl", torch.fx.symbolic_trace(model))
    root = randomised(xgnn.torch.GCN(5, 4, 2)).eval()
    keep("torch/fx-root.pkl", (torch.fx.symbolic_trace(root), arrays(root(X, EDGES))))

    model = randomised(own.OnRecords())
    records = xgnn.Graph.from_edge_index(inputs[1], 9), Data(x=inputs[0], name="nine")
    program = torch.export.export(model, records)
    program.example_inputs = None  # torch would unpickle them
    keep_written("torch/records.pt2", lambda path: torch.export.save(program, path))
    keep("torch/records-call.pkl", (X, EDGES, arrays(model(*records))))


def write_jax_programs():
    model = own.NnxNet(nnx.Rngs(0))
    model.eval()
    inputs = X, EDGES.astype(np.int32), BATCH.astype(np.int32)
    keep("jax/call.pkl", (inputs, arrays(model(*inputs))))
    keep("jax/module.pkl", model)
    keep("jax/split.pkl", nnx.split(model))
    allowed = [jax.export.DisabledSafetyCheck.custom_call(n) for n in xgnn.flax.custom_calls()]
    nodes, edges = jax.export.symbolic_shape("nodes, edges")
    shapes = zip([(nodes, 5), (2, edges), (nodes,)], inputs, strict=True)
    shapes = [jax.ShapeDtypeStruct(shape, array.dtype) for shape, array in shapes]
    export = jax.export.export(jax.jit(lambda *a: model(*a)), disabled_checks=allowed)
    FILES["jax/export.bin"] = bytes(export(*shapes).serialize())
    graph = xgnn.to_jax(xgnn.Graph.from_edge_index(inputs[1], 9))
    export = jax.export.export(jax.jit(lambda x, g, b: model(x, g, b)), disabled_checks=allowed)
    FILES["jax/export-graph.bin"] = bytes(export(X, graph, inputs[2]).serialize())


def write_checkpoints():
    """Each after two steps of Adam, with the outputs after a third."""
    spec = layers.GCN(5, 4, 2, 3, norm="batch_norm", bias=False)
    model = randomised(xgnn.torch.module(spec))
    adam = torch.optim.Adam(model.parameters(), 0.05)

    def step():
        adam.zero_grad()
        model.train()(X, EDGES).square().mean().backward()
        adam.step()

    step(), step()
    twin = xgnn.flax.module(spec, rngs=nnx.Rngs(0))
    optimizer = nnx.Optimizer(twin, optax.adam(0.05), wrt=nnx.Param)
    checkpoint.transfer(model, twin, (adam, optimizer))
    for host, saved, state in (("torch", model, adam), ("flax", twin, optimizer)):
        for format in ("safetensors", "torch", "orbax", "msgpack", "npz"):
            keep_written(
                f"checkpoints/{host}.{format}",
                lambda path: checkpoint.save(saved, path, state, format=format),  # noqa: B023
            )
    before = arrays(model.eval()(X, EDGES))
    step()
    keep("checkpoints-call.pkl", ((X, EDGES), before, arrays(model.eval()(X, EDGES))))


def main(archive):
    for write in (write_names, write_records, write_torch_programs, write_jax_programs):
        write()
    write_checkpoints()
    for number, (name, *case) in enumerate(cases()):
        write_layer(f"layers/{name}-{number}", *case)
    with tarfile.open(archive, "w:xz", preset=9, format=tarfile.GNU_FORMAT) as tar:
        for name, content in FILES.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    main(sys.argv[1])
