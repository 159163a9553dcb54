"""`xgnn train`, and the accuracy that the papers' settings reach on Cora."""

import itertools
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from xgnn import checkpoint
from xgnn.checkpoint import files
from xgnn.cli import main
from xgnn.cli.train import recipe
from xgnn.cli.train.command import accuracy, fit, make_trainer
from xgnn.data import planetoid, read_npz

OTHER = {"jax": "torch", "torch": "jax"}


@pytest.fixture(autouse=True)
def _as_users_run_jax():
    with jax.enable_x64(False):
        yield


@pytest.mark.parametrize(
    ("framework", "model", "lowest"),
    [
        ("torch", "gcn", 0.81),
        pytest.param("jax", "gcn", 0.81, marks=pytest.mark.jax_defaults),
        *[pytest.param(framework, "gat", 0.82, marks=pytest.mark.full) for framework in OTHER],
    ],
)
@pytest.mark.slow
def test_cora(shared_data, framework, model, lowest):
    data = planetoid(shared_data / "Planetoid", "Cora")
    scores = []
    for seed in range(5):
        trainer = make_trainer(framework, model, data, seed)
        fit(trainer, data, recipe.MODELS[model].epochs)
        scores.append(accuracy(trainer.logits(), data, data.test_mask))
    print(f"{model} in {framework}: {np.mean(scores):.2%}, from {scores}")
    assert np.mean(scores) >= lowest

    other = make_trainer(OTHER[framework], model, data, 0)
    checkpoint.transfer(trainer.model, other.model)
    assert_allclose(other.logits(), trainer.logits(), 0, 1e-5)


def reported_accuracy(text):
    return float(re.search(r"Test accuracy: ([\d.]+)%", text)[1])


@pytest.mark.parametrize(("model", "framework"), [*zip(recipe.MODELS, itertools.cycle(OTHER))])
@pytest.mark.slow
def test_train_save_and_load_in_the_other_framework(capsys, tmp_path, framework, model):
    common, path = ["train", "--model", model, "--framework"], str(tmp_path / "weights")
    assert main([*common, framework, "--epochs", "40", "--save", path]) == 0
    trained = capsys.readouterr().out
    assert re.search(
        r"34 nodes.*Epoch +20.*Epoch +40.*Kernels: native C.*group_both x", trained, re.S
    )
    assert reported_accuracy(trained) > 60
    assert main([*common, OTHER[framework], "--epochs", "0", "--load", path]) == 0
    assert reported_accuracy(capsys.readouterr().out) == reported_accuracy(trained)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data", "nowhere"], "nowhere"),
        (["--load", "absent"], "No such file.*absent"),
        (["--load", "notes"], "notes is not a checkpoint"),
        (["--save", "."], "is a folder"),
        (["--save", "notes/weights"], "cannot be written"),
        (["--read", "source=a"], "no file that it applies to"),
    ],
)
def test_errors_come_before_training(capsys, monkeypatch, tmp_path, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").write_text("not weights")
    assert main(["train", "--framework", "torch", *arguments]) == 1
    out, err = capsys.readouterr()
    assert re.match(f"xgnn: error: .*{message}", err)
    assert "Epoch" not in out


def two_groups(folder, count=60):
    """Named nodes whose edges stay in their class, and whose features say nothing."""
    rng = np.random.default_rng(0)
    pairs = 2 * rng.integers(count // 2, size=(400, 2)) + rng.integers(2, size=(400, 1))
    (folder / "edges.csv").write_text("from;to\n" + "".join(f"n{a};n{b}\n" for a, b in pairs))
    (folder / "labels.tsv").write_text(
        "id\tkind\n" + "".join(f"n{i}\t{'ab'[i % 2]}\n" for i in range(count))
    )
    np.savez(folder / "graph.npz", edge_index=pairs.T, y=np.arange(count) % 2)


@pytest.mark.parametrize("data", [".", "graph.npz", "edges.csv --labels labels.tsv --undirected"])
def test_users_files(capsys, monkeypatch, tmp_path, data):
    monkeypatch.chdir(tmp_path)
    two_groups(tmp_path)
    assert main(["train", "--framework", "torch", "--epochs", "40", "--data", *data.split()]) == 0
    assert reported_accuracy(capsys.readouterr().out) > 90
    assert main(["train", "--framework", "torch", "--data", "edges.csv"]) == 1
    assert "no labels" in capsys.readouterr().err


def test_one_measurement_is_not_scaled_away(capsys, tmp_path):
    ages = np.random.default_rng(1).permutation(100) + 10
    np.savetxt(tmp_path / "edges.txt", [[0, 1], [1, 2]], "%d")
    rows = "".join(f"{i},{age},{int(age > 60)},note\n" for i, age in enumerate(ages))
    (tmp_path / "nodes.csv").write_text("id,age,label,remark\n" + rows)
    command = ["train", "--framework", "torch", "--epochs", "60", "--read", "features=age"]
    assert main([*command, "--data", str(tmp_path)]) == 0
    assert reported_accuracy(capsys.readouterr().out) >= 85


@pytest.mark.parametrize(
    ("fields", "split"),
    [
        ({}, "6 for training, 2 for validation and 2 for testing"),
        ({"test_mask": np.arange(10) < 3}, "7 for training, 0 for validation and 3 for testing"),
        ({"train_idx": [0, 5], "test_idx": [1]}, "2 for training, 0 for validation and 1 for"),
    ],
)
def test_a_given_split_is_kept_and_minus_one_beside_one_is_a_class(capsys, tmp_path, fields, split):
    np.savez(path := tmp_path / "g.npz", edge_index=[[0], [1]], y=[-1, 1] * 5, **fields)
    assert main(["train", "--framework", "torch", "--epochs", "0", "--data", str(path)]) == 0
    assert split in capsys.readouterr().out


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed_by(capsys, arguments, status=0):
    assert main(["train", "--framework", "torch", *arguments.split()]) == status
    return "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("framework", "model", "of_graphs"),
    [
        ("torch", "gcn", False),
        ("jax", "graph", False),
        ("torch", "graph", True),
        ("jax", "gcn", True),
    ],
)
def test_classes_that_only_the_weights_show_are_learnt(capsys, here, framework, model, of_graphs):
    """In each group of three, the third node hears the other two, and its class is the louder."""
    groups, roles = np.divmod(np.arange(90), 3)
    is_hub, classes = roles < 2, groups % 2
    np.savez(
        "g.npz",
        edge_index=[np.flatnonzero(is_hub), 3 * groups[is_hub] + 2],
        edge_weight=np.where(roles == classes, 4, 0.1)[is_hub],
        x=np.eye(3)[roles],
        **({"y": classes, "batch": groups} if of_graphs else {"y": np.where(is_hub, -1, classes)}),
    )
    out = printed_by(capsys, f"--data g.npz --epochs 40 --model {model} --framework {framework}")
    assert reported_accuracy(out) == 100


def test_a_run_does_not_resume_on_other_edges(capsys, here):
    edges, y = np.array([[0, 1, 2], [1, 2, 3]]), np.arange(6) % 2
    np.savez("g.npz", edge_index=edges, y=y)
    task = make_trainer("torch", "gcn", read_npz("g.npz"), 0)
    fit(task, task.labels, 1, Path("model.resume"))
    np.savez("other.npz", edge_index=edges[::-1], y=y)
    rest = "--save model --resume --epochs 2"
    assert "other data" in printed_by(capsys, f"--data other.npz {rest}", 1)
    assert "Resumed after epoch 1" in printed_by(capsys, f"--data g.npz {rest}")


def test_a_planetoid_folder_may_hold_other_files(capsys, shared_data, tmp_path):
    for path in (shared_data / "Planetoid" / "Cora" / "raw").iterdir():
        shutil.copyfile(path, tmp_path / path.name)
    (tmp_path / "edges.csv").write_text("0,1\n")
    assert main(["train", "--framework", "torch", "--epochs", "0", "--data", str(tmp_path)]) == 0
    assert "2,708 nodes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("batch", "message"),
    [([0, 0, 0, 1], "a graph has several labels"), ([0, 0, 2, 2], "a graph has no nodes")],
)
def test_each_graph_needs_one_label(capsys, here, batch, message):
    np.savez("g.npz", edge_index=[[0], [1]], batch=batch, y=[0, 0, 1, 1])
    assert message in printed_by(capsys, "--data g.npz", 1)


def test_graphs_from_tables(capsys, tmp_path):
    """Paths of three nodes, and triangles."""
    edges = [(3 * g + a, 3 * g + (a + 1) % 3) for g in range(40) for a in range(2 + g % 2)]
    np.savetxt(tmp_path / "edges.txt", edges, "%d")
    rows = "".join(f"{i},{i // 3},{i // 3 % 2}\n" for i in range(120))
    (tmp_path / "nodes.csv").write_text("id,graph,label\n" + rows)
    assert main(["train", "--framework", "torch", "--epochs", "20", "--data", str(tmp_path)]) == 0
    out = capsys.readouterr().out
    assert "40 graphs" in out and reported_accuracy(out) == 100


@pytest.mark.slow
@pytest.mark.parametrize(("framework", "how"), [("jax", signal.SIGKILL), ("torch", signal.SIGINT)])
def test_an_interrupted_run_resumes_in_either_framework(capsys, here, shared_data, framework, how):
    common = f"--data {shared_data / 'TU' / 'MUTAG'} --model graph --framework"
    state = Path("model.resume")
    command = f"-m xgnn train {common} {framework} --save model --epochs 9999"
    with subprocess.Popen([sys.executable, *command.split()]) as child:
        while not state.exists() and child.poll() is None:
            time.sleep(0.01)
        child.send_signal(how)
    assert child.returncode == (130 if how == signal.SIGINT else -how)
    assert not Path("model").exists()
    done, saved = int(files.read(state).weights["xgnn.run"][0]), state.read_bytes()
    assert "another model or other data" in printed_by(capsys, "--save model --resume", 1)

    def last_loss(out):
        return float(re.findall(r"loss ([\d.]+),", out)[-1])

    whole = printed_by(capsys, f"{common} {framework} --epochs {done + 2}")
    for later in OTHER:
        state.write_bytes(saved)
        resumed = printed_by(capsys, f"{common} {later} --epochs {done + 2} --save model --resume")
        assert f"Resumed after epoch {done}\n" in resumed and not state.exists()
        assert_allclose(last_loss(resumed), last_loss(whole), 2e-3)


def test_a_fresh_run_keeps_the_state_of_an_interrupted_one(tmp_path, capsys):
    state = tmp_path / "model.resume"
    command = ["train", "--framework", "torch", "--epochs", "1", "--save", str(tmp_path / "model")]
    for number in "12":
        state.write_text(number)
        assert main(command) == 0
        assert f"interrupted run to {state}.{number};" in capsys.readouterr().out
    kept = {path.name: path.read_text() for path in tmp_path.glob("model.resume*")}
    assert kept == {"model.resume.1": "1", "model.resume.2": "2"}
