"""A converted model's weights go back to torch, and the model itself goes into a file."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import optax
import pytest
import safetensors.numpy
import torch
import torch_geometric.nn as pyg
from flax import nnx
from support.porting import (
    EXAMPLE,
    OTHER,
    WIDTH as F,
    arguments,
    assert_agrees,
    assert_close,
    padded,
)
from torch import nn

import xgnn
from xgnn import checkpoint, cli
from xgnn.flax import ConversionError, from_torch
from xgnn.porting import storage

FILES = Path(__file__).parents[1] / "files"


class Classifier(nn.Module):
    def __init__(self, features=F):
        super().__init__()
        self.gin = pyg.GIN(features, 16, 2, norm="batch_norm")
        self.attend, self.out = pyg.GATConv(16, 16), nn.Linear(16, 2)
        self.last, self.scale = self.out, torch.linspace(0.5, 1, 16)
        self.attend.bias.requires_grad_(False)

    def forward(self, x, edge_index, batch):
        x = self.attend(self.gin(x, edge_index).relu(), edge_index) * self.scale
        return self.last(pyg.global_mean_pool(x, batch))


def example():
    return arguments(Classifier, EXAMPLE, names=["x", "edge_index", "batch"])


def other():
    return arguments(Classifier, OTHER, 1, ["x", "edge_index", "batch"])


@pytest.fixture(scope="module")
def pair():
    torch.manual_seed(0)
    return (model := Classifier().eval()), from_torch(model, **example())


@pytest.mark.parametrize("suffix", ["safetensors", "pt", "msgpack", "npz", "orbax"])
def test_it_is_rebuilt_from_every_format(pair, tmp_path, suffix):
    model, twin = pair[0], nnx.clone(pair[1])
    twin.set_capacities(global_mean_pool=4)
    checkpoint.save(twin, path := tmp_path / f"model.{suffix}")
    again = checkpoint.rebuild(path, "flax")
    found = nnx.jit(lambda model, given: model(**given))(again, padded(other()))
    assert_close(found, torch.cat([model(**other()), torch.zeros(1, 2)]))
    assert again.last is again.out and isinstance(again.attend.bias, xgnn.flax.Frozen)
    torch.testing.assert_close(checkpoint.load(Classifier(), path).state_dict(), model.state_dict())


def test_version_1_opens():
    served = checkpoint.rebuild(path := FILES / "converted-v1.safetensors", "flax")
    model = checkpoint.load(Classifier(), path)
    for mode in ("eval", "train"):
        getattr(served, mode)(), getattr(model, mode)()
        assert_agrees(served, model, other(), padded(other()))


def test_it_is_pickled_and_copied(pair):
    model, twin = pair
    data = pickle.dumps(twin)
    assert b"xgnn.porting" not in data
    for again in (pickle.loads(data), copy.deepcopy(twin)):
        assert_close(again(**other()), model(**other()))


def test_a_file_holds_no_path_or_source_code(pair, tmp_path):
    checkpoint.save(pair[1], path := tmp_path / "model.safetensors")
    text = path.read_bytes()
    assert b"test_stored_models.py" in text
    assert str(FILES.parent).encode() not in text and b"self.attend" not in text


SERVER = """
import sys
sys.modules["torch"] = sys.modules["torch_geometric"] = None
import jax, numpy as np, xgnn
model = xgnn.checkpoint.rebuild(sys.argv[1], "flax")
np.save(sys.argv[3], jax.jit(lambda given: model(**given))(dict(np.load(sys.argv[2]))))
"""


@pytest.mark.slow
def test_the_command_converts_a_model_for_a_process_without_torch(tmp_path, capsys):
    model, paths = (
        Classifier(),
        [str(tmp_path / n) for n in ("net.safetensors", "in.npz", "out.npy")],
    )
    model(**example())
    torch.save(model.state_dict(), weights := tmp_path / "trained.pt")
    flags = "--example", f"{__name__}:example", "--weights", str(weights)
    assert (
        cli.main(
            [
                "convert",
                f"{__name__}:Classifier",
                paths[0],
                *flags,
                "--capacity",
                "global_mean_pool=5",
            ]
        )
        == 0
    )
    assert "global_mean_pool has a capacity of 5" in capsys.readouterr().out
    np.savez(paths[1], **padded(other()))
    subprocess.run([sys.executable, "-c", SERVER, *paths], check=True)
    assert_close(np.load(paths[2])[:3], model.eval()(**other()))
    assert cli.main(["inspect", paths[0]]) == 0
    assert "Model: one from torch, in version 1" in capsys.readouterr().out


def test_the_command_reads_an_example_from_a_file_and_a_model_from_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own_networks.py").write_text("import torch\nnet = torch.nn.Softplus()\n")
    np.savez("example.npz", input=np.ones((3, 2), "f"))
    assert (
        cli.main(["convert", "own_networks:net", "net.safetensors", "--example", "example.npz"])
        == 0
    )
    assert_close(
        checkpoint.rebuild("net.safetensors", "flax")(np.zeros((1, 2), "f")), np.log([[2, 2]])
    )


@pytest.mark.parametrize(
    "words, message",
    [
        ("torch.nn:Tanh OUT", "pass --example"),
        ("torch.nn:Linear OUT --example HERE:example", "called with no arguments"),
        ("torch.nn:Absent OUT --example HERE:example", "torch.nn:Absent cannot be imported"),
        ("absent_module:Net OUT --example HERE:example", "No module named 'absent_module'"),
        ("HERE:example OUT --example HERE:example", "gives a dict; expected a torch module"),
        ("torch.nn:Tanh OUT --example HERE:example", "the example does not fit Tanh"),
        ("torch.nn:Tanh OUT --example absent.npz", "No such file"),
        ("model.py OUT --example HERE:example", "not of the form MODULE:NAME"),
        ("HERE:Classifier OUT --example HERE:example --drop out", "are for checkpoints"),
    ],
)
def test_the_command_names_what_is_wrong(tmp_path, capsys, words, message):
    words = words.replace("HERE", __name__).replace("OUT", str(tmp_path / "out.safetensors"))
    assert cli.main(["convert", *words.split()]) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('"version": 1', '"version": 2', "version 2, and this xgnn reads versions up to 1"),
        ('"relu"', '"os.system"', "the step 'os.system', which this xgnn lacks"),
        ('"Region"', '"eval"', None),
        ('"Slot"', '"Popen"', "no part of a model"),
        (
            '"parameter", [2, 16]',
            '"parameter", [2000000, 1600000]',
            "the weights have no out.weight",
        ),
        ('"blueprint"', '"other"', "cannot be made"),
    ],
)
def test_a_file_that_is_newer_or_changed_is_refused(pair, tmp_path, old, new, message):
    checkpoint.save(pair[1], path := tmp_path / "model.safetensors")
    with safetensors.safe_open(path, "numpy") as file:
        metadata = {key: text for key, text in file.metadata().items() if "crc32" not in key}
    old = old if message else '"Output"'
    assert old in metadata["xgnn.spec"]
    metadata["xgnn.spec"] = metadata["xgnn.spec"].replace(old, new)
    safetensors.numpy.save_file(safetensors.numpy.load_file(path), path, metadata)
    with pytest.raises(ValueError, match=message or "no part of a model"):
        checkpoint.rebuild(path, "flax")


def test_only_flax_rebuilds_it_and_constants_have_a_limit(pair, tmp_path, monkeypatch):
    checkpoint.save(pair[1], path := tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match="rebuilt for 'flax' alone"):
        checkpoint.rebuild(path, "torch")
    monkeypatch.setattr(storage, "MOST_CONSTANT_BYTES", 8)
    with pytest.raises(ConversionError, match="register those as buffers"):
        checkpoint.save(pair[1], path)
    assert checkpoint.rebuild(path, "flax").capacities == {"global_mean_pool": 3}


@pytest.mark.slow
def test_a_model_trains_in_pyg_then_in_jax_and_in_pyg_again(shared_data, tmp_path):
    """Beside one that stays in PyG throughout, on the same batches of MUTAG."""
    options = {"batch_size": 64, "shuffle": True, "seed": 0, "kinds": {"edge_attr": None}}
    molecules = xgnn.data.tu(shared_data / "TU", "MUTAG")
    plain, filled = (
        xgnn.data.DataLoader(molecules, framework=x, **options) for x in ("torch", "jax")
    )
    stays = Classifier(7).double()
    moves = copy.deepcopy(stays)
    optimizers = [
        torch.optim.Adam([x for x in m.parameters() if x.requires_grad], 0.01)
        for m in (stays, moves)
    ]

    def epoch(model, optimizer, number):
        plain.set_epoch(number)
        for batch in plain:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(
                model(batch.x.double(), batch.edge_index, batch.batch), batch.y
            )
            loss.backward()
            optimizer.step()
        return loss.item()

    @nnx.jit
    def step(twin, optimizer, batch):
        def loss(twin):
            logits = twin(batch.x, batch.edge_index, batch.batch)
            losses = optax.softmax_cross_entropy_with_integer_labels(logits, batch.y)
            return losses.mean(where=batch.graph_mask)

        optimizer.update(twin, nnx.grad(loss)(twin))

    losses = [epoch(stays, optimizers[0], number) for number in range(12)]
    for number in range(3):
        epoch(moves, optimizers[1], number)
    first = next(iter(plain))
    twin = from_torch(moves, first.x.double(), first.edge_index, first.batch)
    in_jax = nnx.Optimizer(twin, optax.adam(0.01), wrt=nnx.Param)
    checkpoint.transfer(moves, twin, (optimizers[1], in_jax))
    for number in range(3, 10):
        filled.set_epoch(number)
        for batch in filled:
            step(twin, in_jax, batch)
    checkpoint.save(twin, tmp_path / "trained.safetensors", in_jax)
    checkpoint.load(moves, tmp_path / "trained.safetensors", optimizers[1])
    assert [epoch(moves, optimizers[1], n) for n in (10, 11)] == pytest.approx(losses[10:], 1e-5)
    assert losses[-1] < 0.8 * losses[0]
    torch.testing.assert_close(moves.state_dict(), stays.state_dict(), rtol=1e-4, atol=1e-4)
