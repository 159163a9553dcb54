import os
import pickle
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import pyg
from support.hosts import HOSTS, randomised
from support.layer_table import ROWS

import xgnn
from xgnn import Layer, checkpoint, layers
from xgnn.checkpoint.models import weights_of

INPUTS = ROWS[0].inputs()
every_host = pytest.mark.parametrize("host", HOSTS, ids=repr)


class Model(Layer):
    width: int = 4

    def parts(self):
        return {
            "convs": [
                layers.GCNConv(5, self.width),
                layers.GATv2Conv(self.width, 2, share_weights=True),
            ],
            "dropout": layers.Dropout(),
        }

    def forward(self, m, x, edge_index):
        return m.convs[1](m.dropout(m.convs[0](x, edge_index)), edge_index)


def assert_same_weights(a, b):
    a, b = weights_of(a), weights_of(b)
    assert len(a.keys() & b.keys()) in (6, 8)  # only torch lists the tied weights twice
    for name in a.keys() & b.keys():
        assert (a[name].dtype, a[name].tobytes()) == (b[name].dtype, b[name].tobytes())


@pytest.mark.parametrize("source_host", HOSTS, ids=repr)
@every_host
def test_any_host_to_any_host(tmp_path, source_host, host):
    source = randomised(source_host.build(Model(), *INPUTS))
    checkpoint.save(source, tmp_path / "new folder" / "model.ckpt")
    loaded = checkpoint.load(host.build(Model(), *INPUTS), tmp_path / "new folder" / "model.ckpt")
    for target in (loaded, checkpoint.transfer(source, host.build(Model(), *INPUTS))):
        assert_same_weights(source, target)
        expected = source_host.call(Model(), source, *INPUTS)
        assert_allclose(host.call(Model(), target, *INPUTS), expected, 1e-5, 1e-5)


@every_host
def test_format_version_1_opens(host):
    """The file holds, for the nth name in sorted order, n + 0, 1/64, 2/64, ..."""
    path = Path(__file__).parents[1] / "files" / "checkpoint-v1.safetensors"
    weights = weights_of(checkpoint.load(host.build(Model(), *INPUTS), path))
    names = sorted(name for name in weights if "lin_r" not in name)
    assert len(names) == 6
    for n, name in enumerate(names):
        assert_array_equal(weights[name].ravel(), n + np.arange(weights[name].size) / 64)


@every_host
def test_format_version_2_opens(host):
    """A GCN(5, 4, 2) whose weights are as above, with Adam's moments of 2 and 3 times those."""
    path = Path(__file__).parents[1] / "files" / "checkpoint-v2.safetensors"
    model = checkpoint.rebuild(path, host.name)
    in_torch = checkpoint.transfer(model, checkpoint.rebuild(path, "torch"))
    assert in_torch.spec == layers.GCN(5, 4, 2)
    adam = torch.optim.Adam(in_torch.parameters())
    checkpoint.load(in_torch, path, adam)
    for n, (name, weight) in enumerate(sorted(in_torch.named_parameters())):
        expected, state = n + np.arange(weight.numel()) / 64, adam.state[weight]
        found = weights_of(model)[name], state["exp_avg"] / 2, state["exp_avg_sq"] / 3
        assert_array_equal([x.ravel() for x in found], [expected] * 3)
        assert state["step"] == 7


def test_pyg_and_safetensors_need_no_xgnn(tmp_path):
    ours, theirs = randomised(xgnn.torch.GCNConv(5, 3)), pyg().nn.GCNConv(5, 3)
    checkpoint.save(ours, tmp_path / "a")
    theirs.load_state_dict(safetensors.torch.load_file(tmp_path / "a"))
    safetensors.torch.save_file(theirs.state_dict(), tmp_path / "b")
    assert torch.equal(checkpoint.load(xgnn.torch.GCNConv(5, 3), tmp_path / "b").bias, ours.bias)


@every_host
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_dtypes_are_kept(tmp_path, host, dtype):
    source = randomised(xgnn.torch.module(Model())).to(dtype)
    checkpoint.save(source, tmp_path / "model")
    loaded = checkpoint.load(host.build(Model(), *INPUTS), tmp_path / "model")
    assert_same_weights(source, checkpoint.transfer(loaded, xgnn.torch.module(Model())))


def test_float64_is_not_narrowed_silently():
    target = HOSTS[1].build(Model())
    with jax.enable_x64(False), pytest.raises(ValueError, match="jax_enable_x64"):
        checkpoint.transfer(xgnn.torch.module(Model()).double(), target)


def test_a_transfer_copies_and_keeps_the_optimizers_parameters():
    source, target = xgnn.torch.module(Model()), xgnn.torch.module(Model())
    parameters, in_jax = (
        list(target.parameters()),
        checkpoint.transfer(source, HOSTS[1].build(Model())),
    )
    assert checkpoint.transfer(source, target) is target
    assert all(a is b for a, b in zip(parameters, target.parameters(), strict=True))
    randomised(source)
    assert_same_weights(target, in_jax)
    assert not torch.equal(source.convs[0].bias, target.convs[0].bias)


@every_host
def test_every_mismatch_is_listed_and_nothing_changes(host):
    target = host.build(Model(), *INPUTS)
    before = {name: x.copy() for name, x in weights_of(target).items()}
    source = xgnn.torch.module(Model(width=3)).state_dict()
    source["convs.1.attention"] = source.pop("convs.1.att")
    source["convs.1.bias"] = source["convs.1.bias"].long()
    with pytest.raises(ValueError, match="do not fit") as caught:
        checkpoint.transfer(source, target)
    for line in [
        "missing: convs.1.att (there is convs.1.attention)",
        "not in the model: convs.1.attention",
        "convs.0.lin.weight: shape [3, 5], but the model has [4, 5]",
        "convs.1.bias: dtype int64",
    ]:
        assert line in str(caught.value)
    assert_same_weights(before, target)


@pytest.mark.parametrize("host", [host for host in HOSTS if host.name != "linen"], ids=repr)
def test_a_mismatch_leaves_a_width_unknown(host):
    target = host.build(layers.SAGEConv(-1, 2))
    with pytest.raises(
        ValueError, match=r"lin_l.weight: shape \[3, 5\], but the model has \[2, 5\]"
    ):
        checkpoint.transfer(xgnn.torch.SAGEConv(5, 3), target)
    target = checkpoint.transfer(xgnn.torch.SAGEConv(7, 2), target)
    assert weights_of(target)["lin_r.weight"].shape == (2, 7)


def test_a_near_miss_is_of_a_like_module_and_has_its_stored_name():
    native = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3))
    target = nnx.Sequential(
        nnx.Linear(3, 3, rngs=nnx.Rngs(0)), xgnn.flax.BatchNorm(3, rngs=nnx.Rngs(0))
    )
    with pytest.raises(ValueError, match=r"(?s)1\.module\.bias \(there is 1\.bias\).*rename="):
        checkpoint.transfer(native, target)
    checkpoint.transfer(native, target, rename={"1": "1.module"})
    with pytest.raises(ValueError, match=r"norms\.0\.module\.bias \(there is mlp\.1\.bias\)"):
        checkpoint.transfer(
            *(
                torch.nn.ModuleDict({"mlp": m})
                for m in (native, xgnn.torch.MLP([3, 3], plain_last=False))
            )
        )


@pytest.mark.parametrize("function", [checkpoint.save, checkpoint.load])
def test_the_model_comes_before_the_path(function):
    with pytest.raises(TypeError, match="pass the model, and then the path"):
        function("model.pt", torch.nn.Linear(1, 1))


@every_host
def test_separate_weights_do_not_load_into_tied_ones(host):
    target = host.build(layers.GATv2Conv(5, 2, share_weights=True), *INPUTS)
    with pytest.raises(ValueError, match=r"lin_r|tied"):
        checkpoint.transfer(xgnn.torch.GATv2Conv(5, 2), target)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda good: b"", "it is empty"),
        (lambda good: good[:-5], "truncated"),
        (lambda good: good[:40], "truncated"),
        (lambda good: b"\xff" * 8 + good[8:], "damaged"),
        (lambda good: pickle.dumps(os.getcwd), "another format"),
        (lambda good: b"PK\x03\x04" + good, "truncated or damaged"),
        (lambda good: good[:-1] + bytes([good[-1] ^ 1]), "does not match its checksum"),
        (lambda good: b"<!DOCTYPE html>", "web page"),
        (lambda good: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda good: good.replace(b'version":"1"', b'version":"7"'), "version '7'.*upgrade"),
    ],
)
def test_unreadable_files(tmp_path, damage, message):
    model, path = xgnn.torch.module(Model()), tmp_path / "model"
    checkpoint.save(model, path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=f"{path.name}.*{message}"):
        checkpoint.load(model, path)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(weights, path, metadata):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    model, path = xgnn.torch.module(Model()), tmp_path / "model"
    checkpoint.save(model, path)
    old = path.read_bytes()
    monkeypatch.setattr(safetensors.numpy, "save_file", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        checkpoint.save(randomised(model), path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (old, [path])


def test_a_compiled_model_has_the_same_names():
    source, target = xgnn.torch.module(Model()), torch.compile(xgnn.torch.module(Model()))
    assert checkpoint.transfer(source, target) is target
    assert_same_weights(source, target)


def test_what_is_not_a_model(tmp_path):
    with pytest.raises(TypeError, match="the variables that a Linen module's init returns"):
        checkpoint.save(xgnn.linen.GCNConv(5, 3), tmp_path / "model")
    with pytest.raises(TypeError, match="entry 'epoch' has type int"):
        checkpoint.save({"epoch": 3}, tmp_path / "model")
    with pytest.raises(IsADirectoryError):
        checkpoint.save({}, tmp_path)
