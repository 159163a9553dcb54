"""Files as other libraries write and read them."""

import argparse
import collections
import os
import pickle
import subprocess
import sys
from unittest import mock

import jax
import ml_dtypes
import numpy as np
import orbax.checkpoint as orbax
import pytest
import safetensors.numpy
import torch
import torch.utils.serialization
from flax import nnx, serialization, traverse_util
from support.checkpoint_files import OPTIONS, Ran, every_format, prefixed, pyg_model
from support.hosts import randomised

import xgnn
from xgnn import checkpoint
from xgnn.checkpoint import files
from xgnn.checkpoint.formats import msgpack_format
from xgnn.checkpoint.models import weights_of


@pytest.fixture(scope="module")
def pyg():
    return pyg_model()


def assert_loads(path, expected, **options):
    found = checkpoint.load(xgnn.torch.GCN(**OPTIONS), path, **options)
    torch.testing.assert_close(found.state_dict(), expected.state_dict(), rtol=0, atol=0)


class Settings(dict):
    """As Lightning's AttributeDict."""


EXTRAS = {
    "epoch": 3,
    "best": np.float64(0.5),
    "args": argparse.Namespace(lr=0.1, device=torch.device("cpu")),
    "history": collections.defaultdict(list, loss=[np.zeros(2)]),
    "rng": torch.get_rng_state(),
    "seen": {1, 2},
    "code": Ran(),
}
SAVED = {
    "bare": lambda s: s,
    "parameters": lambda s: {k: torch.nn.Parameter(x, False) for k, x in s.items()},
    "strided": lambda s: {k: torch.stack([x * 0, x], -1)[..., 1] for k, x in s.items()},
    **{
        key: lambda s, key=key: {key: s} | EXTRAS
        for key in ("state_dict", "model", "model_state_dict", "gnn")
    },
    "lightning": lambda s: {
        "state_dict": prefixed(s, "model."),
        "hyper_parameters": Settings(width=4, kinds=(("a", "to", "b"),)),
        "callbacks": {"ModelCheckpoint{'monitor': None}": {"best_model_score": torch.ones(())}},
        "optimizer_states": [torch.optim.RMSprop([torch.ones(1)]).state_dict()],
    },
    "parallel": lambda s: prefixed(s, "module."),
    "compiled": lambda s: prefixed(s, "module._orig_mod."),
    "compiled-layers": lambda s: {
        k.replace("convs.0.", "convs.0._orig_mod."): x for k, x in s.items()
    },
}
WAYS = {
    "zip": {},
    "protocol-5": {"pickle_protocol": 5},
    "oldest": {"_use_new_zipfile_serialization": False},
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("shape", SAVED)
def test_what_torch_users_have(pyg, tmp_path, monkeypatch, shape, way):
    monkeypatch.chdir(tmp_path)
    with mock.patch("torch.serialization.location_tag", return_value="cuda:3"):
        torch.save(SAVED[shape](pyg.state_dict()), "model.npz", **WAYS[way])
    assert b"cuda:3" in (tmp_path / "model.npz").read_bytes()
    assert_loads("model.npz", pyg)
    assert os.listdir() == ["model.npz"]


def test_a_torch_file_without_checksums(pyg, tmp_path):
    with torch.utils.serialization.config.patch("save.compute_crc32", False):
        torch.save(pyg.state_dict(), tmp_path / "model")
    assert_loads(tmp_path / "model", pyg)


def test_one_of_several_models(pyg, tmp_path):
    torch.save({"teacher": {"w": torch.ones(1)}, "student": pyg.state_dict()}, tmp_path / "both")
    assert_loads(tmp_path / "both", pyg, rename={"student": "", "teacher": None})


def test_jax_users_need_no_torch(pyg, tmp_path):
    torch.save(pyg.state_dict(), tmp_path / "model.pt")
    script = """
import sys
sys.modules["torch"] = None
from xgnn.cli import main
del sys.modules["torch"]
assert main(["convert", "model.pt", "model.msgpack"]) == 0 and "torch" not in sys.modules
sys.modules["torch"] = None
assert main(["convert", "model.msgpack", "again.pt"]) == 1
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0 and "writing a torch file needs torch" in done.stderr
    assert_loads(tmp_path / "model.msgpack", pyg)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("key", [None, "model"])
def test_a_pickled_module_is_refused_with_the_line_that_saves_it(
    pyg, tmp_path, monkeypatch, way, key
):
    monkeypatch.chdir(tmp_path)
    torch.save(pyg if key is None else {key: pyg, "epoch": 1}, "whole.pt", **WAYS[way])
    with pytest.raises(ValueError, match="a whole pickled module") as caught:
        assert_loads("whole.pt", pyg)
    exec(str(caught.value).splitlines()[-1].strip())
    assert_loads("weights.pt", pyg)


def in_flax(pyg):
    model = checkpoint.transfer(pyg, xgnn.flax.GCN(**OPTIONS, dropout=0.5, rngs=nnx.Rngs(0)))
    variables = {
        "params": nnx.state(model, nnx.Param),
        "batch_stats": nnx.state(model, nnx.BatchStat),
    }
    return model, serialization.to_state_dict(
        jax.tree.map(np.asarray, {k: v.to_pure_dict() for k, v in variables.items()})
    )


def test_what_flax_users_have(pyg, tmp_path):
    model, variables = in_flax(pyg)
    for tree in (
        variables,
        variables | {"step": 3},
        {"model": variables, "config": {"lr": 0.1}},
        {"params": variables, "step": 1},
    ):
        (tmp_path / "tree").write_bytes(serialization.to_bytes(tree))
        assert_loads(tmp_path / "tree", pyg)
    with mock.patch.object(serialization, "MAX_CHUNK_SIZE", 24):
        (tmp_path / "pieces").write_bytes(serialization.to_bytes(variables))
    np.savez_compressed(tmp_path / "slashes.npz", **traverse_util.flatten_dict(variables, sep="/"))
    np.savez(tmp_path / "dots.npz", **weights_of(pyg))
    safetensors.numpy.save_file(traverse_util.flatten_dict(variables, sep="."), tmp_path / "flat")
    with orbax.StandardCheckpointer() as checkpointer:
        checkpointer.save(tmp_path / "linen", jax.device_put(variables))
        checkpointer.save(tmp_path / "nnx", nnx.state(model))
    with orbax.CheckpointManager(tmp_path / "steps") as manager:
        manager.save(9, args=orbax.args.StandardSave(jax.tree.map(np.zeros_like, variables)))
        manager.save(10, args=orbax.args.StandardSave(variables | {"step": 10}))
    for name in ("pieces", "slashes.npz", "dots.npz", "flat", "linen", "nnx", "steps", "steps/10"):
        assert_loads(tmp_path / name, pyg)


def flat(variables):
    collections = [variables[name] for name in ("params", "batch_stats")]
    return {k: x for c in collections for k, x in traverse_util.flatten_dict(c, sep=".").items()}


OWN_READERS = {
    "safetensors": safetensors.numpy.load_file,
    "torch": lambda path: torch.load(path, weights_only=True),
    "orbax": lambda path: flat(orbax.StandardCheckpointer().restore(path)),
    "msgpack": lambda path: flat(serialization.msgpack_restore(path.read_bytes())),
    "npz": lambda path: {k: x for k, x in np.load(path).items() if k != "xgnn.metadata"},
}


@every_format
def test_each_library_opens_its_own(pyg, tmp_path, monkeypatch, format):
    monkeypatch.setattr(msgpack_format, "_PIECE_BYTES", 24)
    for model in (randomised(xgnn.torch.GCN(**OPTIONS)), pyg):  # the second replaces the first
        checkpoint.save(model, tmp_path / "model", format=format)
    np.testing.assert_equal(weights_of(OWN_READERS[format](tmp_path / "model")), weights_of(pyg))
    assert_loads(tmp_path / "model", pyg)
    assert os.listdir(tmp_path) == ["model"]


@every_format
def test_dtypes_ties_and_odd_arrays_survive(tmp_path, format):
    dtypes = ml_dtypes.bfloat16, np.float16, np.float64, np.int64, np.uint8, bool
    weights = {
        f"a.{i}": np.arange(6).reshape(2, 3).T.astype(dtype) for i, dtype in enumerate(dtypes)
    }
    weights |= {
        "file": np.ones((), "f4"),
        "value": np.zeros((0, 3), "f4"),
        "b.<é x>": weights["a.0"],
    }
    for given in (weights, {}):
        checkpoint.save(given, tmp_path / "model", format=format)
        found = files.read(tmp_path / "model").weights
        assert found.get("a.0") is found.get("b.<é x>")
        described = [
            {k: (x.dtype, x.shape, x.tobytes()) for k, x in w.items()} for w in (given, found)
        ]
        assert described[0] == described[1]


def test_what_a_library_rewrites_still_opens(pyg, tmp_path):
    checkpoint.save(pyg, path := tmp_path / "model.msgpack")
    path.write_bytes(serialization.to_bytes(serialization.msgpack_restore(path.read_bytes())))
    assert_loads(path, pyg)
    checkpoint.save({"a": np.ones(2), "b": np.ones(3)}, path := tmp_path / "model.safetensors")
    with safetensors.safe_open(path, "numpy") as file:
        safetensors.numpy.save_file({"a": np.ones(2)}, tmp_path / "less", file.metadata())
    assert list(files.read(tmp_path / "less").weights) == ["a"]


def test_the_extension_chooses_the_format(pyg, tmp_path):
    names = {"a.pt": "torch", "a.PTH": "torch", "a.npz": "npz", "a.msgpack": "msgpack"}
    names |= {"a.orbax": "orbax", "a": "safetensors", "epoch-0.5": "safetensors"}
    for name, format in names.items():
        checkpoint.save(pyg, tmp_path / name)
        assert files.format_of(tmp_path / name) == format
    checkpoint.save(pyg, tmp_path / "a.pt", format="safetensors")
    assert files.format_of(tmp_path / "a.pt") == "safetensors"
    assert_loads(tmp_path / "a.pt", pyg)


class OnXla:
    """Pickles as a tensor on an XLA device does: as a copy on the CPU, or once in NumPy."""

    def __init__(self, tensor, as_numpy):
        self.tensor, self.as_numpy = tensor, as_numpy

    def __reduce__(self):
        x, rest = self.tensor, (self.tensor.dtype, "xla:0", False)
        if not self.as_numpy:
            return torch._utils._rebuild_device_tensor_from_cpu_tensor, (x, *rest)
        array = (x.float() if x.dtype == torch.bfloat16 else x).numpy()
        return torch._utils._rebuild_device_tensor_from_numpy, (array, *rest)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("as_numpy", [False, True])
def test_tensors_from_an_xla_device(tmp_path, way, as_numpy):
    state = {"a": torch.randn(2, 3).T, "b": torch.randn(2).bfloat16(), "c": torch.tensor(7)}
    stored = {name: OnXla(x, as_numpy) for name, x in state.items()}
    torch.save({"net": stored, "notes": np.array(["a", None])}, tmp_path / "model", **WAYS[way])
    blank = {name: torch.zeros_like(x) for name, x in state.items()}
    torch.testing.assert_close(checkpoint.load(blank, tmp_path / "model"), state, rtol=0, atol=0)


def test_either_byte_order(tmp_path):
    weights = {"w": np.array([1, 2], ">f4")}
    np.savez(tmp_path / "a.npz", **weights)
    checkpoint.save(weights, tmp_path / "b", format="msgpack")
    for name in ("a.npz", "b"):
        assert checkpoint.load({"w": torch.zeros(2)}, tmp_path / name)["w"].tolist() == [1, 2]


def test_npz_takes_arrays_that_were_pickled(tmp_path):
    weights = pickle.loads(pickle.dumps({"w": np.ones(2, "f4")}))
    checkpoint.save(weights, tmp_path / "model", format="npz")
    assert np.load(tmp_path / "model")["w"].tolist() == [1, 1]


@every_format
def test_a_layer_may_be_called_xgnn(tmp_path, format):
    source, target = (nnx.Dict(xgnn=nnx.Linear(2, 2, rngs=nnx.Rngs(seed))) for seed in (0, 1))
    checkpoint.save(source, tmp_path / "model", format=format)
    checkpoint.load(target, tmp_path / "model")
    np.testing.assert_equal(weights_of(target), weights_of(source))
