"""Damaged files are refused, and a failed write leaves the old checkpoint whole."""

import errno
import io
import os
import pickle
import resource
import signal
import subprocess
import sys
import zipfile
from unittest import mock

import numpy as np
import optax
import pytest
import torch
import torch.utils.serialization
from support.checkpoint_files import Ran, every_format

from xgnn import checkpoint
from xgnn.checkpoint import files


def largest(path):
    return (
        max(path.rglob("*"), key=lambda p: p.stat().st_size * p.is_file())
        if path.is_dir()
        else path
    )


@every_format
def test_a_cut_or_newer_file_is_refused(tmp_path, format):
    weights, path = {"w": np.random.default_rng(0).random(9000)}, tmp_path / "model"
    checkpoint.save(weights, path, format=format)
    file, whole = largest(path), largest(path).read_bytes()
    flipped = whole[:30_000] + bytes([whole[30_000] ^ 1]) + whole[30_001:]
    for content in [whole[:9], whole[:200], whole[:40_000], flipped]:
        file.write_bytes(content)
        with pytest.raises(ValueError, match=r"model is not a checkpoint.*(truncated|damaged)"):
            checkpoint.load(weights, path)
    with mock.patch("xgnn.checkpoint.formats.flat.NEWEST_VERSION", 3):
        checkpoint.save(weights, path, optax.sgd(0.1).init(weights), format=format)
    with pytest.raises(ValueError, match=r"version '3'.*upgrade xgnn"):
        checkpoint.load(weights, path)


@pytest.mark.parametrize("format", ["safetensors", "msgpack", "orbax"])
@pytest.mark.parametrize(("old", "new"), [(b": 70", b": 71"), (b"xgnn.host", b"xgnn.hose")])
def test_changed_metadata_is_refused(tmp_path, format, old, new):
    model, path = torch.nn.Linear(2, 2), tmp_path / "model"
    checkpoint.save(model, path, adam := torch.optim.Adam(model.parameters(), 70), format=format)
    file = path / "_CHECKPOINT_METADATA" if format == "orbax" else path
    file.write_bytes(file.read_bytes().replace(old, new))
    with pytest.raises(ValueError, match="the metadata does not match its checksum"):
        checkpoint.load(model, path, adam)


def test_a_shortened_array_in_an_npz_is_refused(tmp_path):
    checkpoint.save({"w": np.ones(9000)}, path := tmp_path / "model.npz")
    path.write_bytes(path.read_bytes().replace(b"(9000,)", b"(1000,)"))
    with pytest.raises(ValueError, match="damaged"):
        files.read(path)


def test_torch_files_get_checksums_whatever_torch_is_told(tmp_path):
    with torch.utils.serialization.config.patch("save.compute_crc32", False):
        checkpoint.save({"w": np.ones(3)}, path := tmp_path / "model.pt")
    path.write_bytes(path.read_bytes().replace(np.ones(3).tobytes(), bytes(24)))
    with pytest.raises(ValueError, match="damaged"):
        files.read(path)


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def saved(save, value):
    save(value, buffer := io.BytesIO())
    return buffer.getvalue()


def huge_npy():
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**15,)}
    return saved(lambda header, file: np.lib.format.write_array_header_1_0(file, header), header)


HUGE = b'{"w":{"dtype":"F32","shape":[1000000000000],"data_offsets":[0,4000000000000]}}'
UNREADABLE = {
    "safetensors": (lambda: len(HUGE).to_bytes(8, "little") + HUGE, "truncated or damaged"),
    "npz": (lambda: zipped(**{"w.npy": huge_npy()}), "truncated or damaged"),
    "msgpack": (lambda: b"\x81\xa1w\xc9\xff\xff\xff\xff\x01abc", "truncated or damaged"),
    "msgpack-list": (lambda: b"\x81\xa1w\xdd\xff\xff\xff\xff", "truncated or damaged"),
    "torch": (lambda: saved(torch.save, {"w": torch.ones(1).expand(10**12)}), "declares a tensor"),
    "sparse": (lambda: saved(torch.save, {"w": torch.eye(2).to_sparse()}), "expected a dense"),
    "tensor": (lambda: saved(torch.save, torch.ones(1)), "holds a Tensor; expected a state dict"),
    "code": (lambda: saved(torch.save, Ran()), "holds a posix.mkdir"),
    "script": (
        lambda: saved(torch.jit.save, torch.jit.script(torch.nn.Linear(1, 1))),
        "torch.jit.load",
    ),
    "objects": (
        lambda: saved(lambda x, file: np.savez(file, w=x), {"a": Ran()}),
        "pickled objects",
    ),
    "pickle": (lambda: pickle.dumps({"w": Ran()}), "another format"),
    "zip": (lambda: zipped(**{"model.pt": "x"}), "unpack it first"),
}


@pytest.mark.parametrize(("content", "message"), UNREADABLE.values(), ids=UNREADABLE)
def test_unreadable_files(tmp_path, monkeypatch, content, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model").write_bytes(content())
    with pytest.raises(ValueError, match=message):
        checkpoint.load({}, "model")
    assert os.listdir() == ["model"]


@every_format
def test_a_full_disk_leaves_the_old_checkpoint(tmp_path, format):
    small, large = ({"w": np.random.default_rng(0).random(size)} for size in (3, 3_000_000))
    checkpoint.save(small, tmp_path / "model", format=format)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"could not write .*model: File too large") as caught:
            checkpoint.save(large, tmp_path / "model", format=format)
        assert caught.value.errno == errno.EFBIG
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    np.testing.assert_equal(checkpoint.load(small, tmp_path / "model"), small)
    assert os.listdir(tmp_path) == ["model"] or format == "orbax"  # its threads write on


def test_a_kill_leaves_the_old_checkpoint(tmp_path):
    """The process dies in the middle of a write, as it passes its limit."""
    checkpoint.save(small := {"w": np.ones(3)}, tmp_path / "model")
    script = """
import resource, signal, numpy, xgnn.checkpoint
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))
xgnn.checkpoint.save({"w": numpy.ones(100_000)}, "model")
"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGXFSZ
    )
    np.testing.assert_equal(checkpoint.load(small, tmp_path / "model"), small)


def test_orbax_replaces_no_other_folder(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(FileExistsError, match="is no Orbax checkpoint"):
        checkpoint.save({}, tmp_path, format="orbax")
    with pytest.raises(ValueError, match="holds no Orbax checkpoint"):
        checkpoint.load({}, tmp_path)
