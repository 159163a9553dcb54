"""`xgnn convert` and `xgnn inspect`, on checkpoints."""

import itertools

import torch
from support.checkpoint_files import OPTIONS, prefixed, pyg_model

import xgnn
from xgnn import checkpoint
from xgnn.cli import main


def test_convert_and_inspect(tmp_path, monkeypatch, capsys):
    pyg = pyg_model()
    monkeypatch.chdir(tmp_path)
    model = checkpoint.transfer(pyg, xgnn.torch.GCN(**OPTIONS))
    adam = torch.optim.Adam(model.parameters())
    sum(p.sum() for p in model.parameters()).backward()
    adam.step()
    checkpoint.save(model, "a.safetensors", adam)
    names = ["a.safetensors", "b.msgpack", "c", "d.pth", "e.npz"]
    for source, destination in itertools.pairwise(names):
        assert main(["convert", source, destination]) == 0
    assert main(["inspect", "e.npz"]) == 0
    out = capsys.readouterr().out
    for line in (
        "Format: npz, xgnn format version 2",
        "Model: GCN(in_channels=5,",
        "Adam, at step 1",
    ):
        assert line in out
    assert ["convs.0.lin.weight", "float32", "[4,", "5]"] in map(str.split, out.splitlines())
    rebuilt = checkpoint.rebuild("e.npz", "torch")
    checkpoint.load(rebuilt, "e.npz", again := torch.optim.Adam(rebuilt.parameters()))
    torch.testing.assert_close(again.state_dict()["state"], adam.state_dict()["state"])

    state = prefixed(pyg.state_dict(), "module.net.") | {"module.\x1b[2J": torch.ones(1)}
    torch.save({"model": state, "epoch": 1}, "ddp.ckpt")
    assert main(["inspect", "ddp.ckpt"]) == 0
    assert main(["convert", "ddp.ckpt", "f.pt", "--rename", "net=", "--drop", "\x1b[2J"]) == 0
    out = capsys.readouterr().out
    assert "Other entries: epoch" in out and "Left out: 'epoch'" in out and "\x1b" not in out
    pyg.load_state_dict(torch.load("f.pt"))
    for arguments, message in [("ddp.ckpt ddp.ckpt", "holds more"), ("f.pt g.txt", "--format")]:
        assert main(["convert", *arguments.split()]) == 1 and message in capsys.readouterr().err


def test_convert_keeps_names_and_tells_of_inner_entries(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    state = {"model.a": torch.ones(1), "model.b": torch.ones(2)}
    torch.save({"model": {"state_dict": state, "scale": torch.ones(1)}}, "a.pt")
    assert main(["convert", "a.pt", "a.pt"]) == 1
    assert main(["convert", "a.pt", "b.pt", "--drop", "model.b"]) == 0
    assert list(torch.load("b.pt")) == ["model.a"]
    assert "Left out: 'model.scale'" in capsys.readouterr().out
