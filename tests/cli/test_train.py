"""`xgnn train`, and the accuracy that the papers' settings reach on Cora."""

import argparse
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
from xgnn.cli.train import command as train
from xgnn.cli.train import recipe, sources
from xgnn.cli.train.command import accuracy, fit, make_trainer
from xgnn.data import planetoid

OTHER = {"jax": "torch", "torch": "jax"}
every_framework = pytest.mark.parametrize("framework", OTHER)


@pytest.fixture(autouse=True)
def _as_users_run_jax():
    with jax.enable_x64(False):
        yield


@every_framework
@pytest.mark.parametrize(("model", "lowest"), [("gcn", 0.81), ("gat", 0.82)])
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


@every_framework
@pytest.mark.parametrize("model", recipe.MODELS)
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


def printed_by(capsys, arguments, status=0):
    assert main(["train", "--framework", "torch", *arguments.split()]) == status
    return "".join(capsys.readouterr())


def source_of(arguments):
    """What `xgnn train` would learn from."""
    parser = argparse.ArgumentParser()
    train.add_arguments(parser)
    return sources.read(parser.parse_args(arguments.split()))


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, rows in files.items():
            (tmp_path / name).write_text(rows.replace(" / ", "\n"))

    return write


NODES = np.arange(6)
RING = {"edge_index": np.stack([NODES, np.roll(NODES, 1)]), "y": NODES % 2}
RANKS = np.stack([NODES, NODES[::-1]])
TRAIN, VAL, TEST = RANKS < 3, RANKS == 3, RANKS > 3  # of two splits
FIRST, SECOND = [[0, 1, 2], [3], [4, 5]], [[3, 4, 5], [2], [0, 1]]


def parts_of(data):
    return [
        np.flatnonzero(mask).tolist() for mask in (data.train_mask, data.val_mask, data.test_mask)
    ]


@pytest.mark.parametrize(
    ("fields", "splits"),
    [
        ({"train_masks": TRAIN, "val_masks": VAL, "test_masks": TEST}, [FIRST, SECOND]),
        ({"train_mask": TRAIN, "valid_mask": VAL.T, "test_mask": TEST.T * 1}, [FIRST, SECOND]),
        ({"val_mask_0": VAL[0], "val_mask_1": VAL[1], "mask_test": TEST}, [FIRST, SECOND]),
        (
            {"train_idx": [FIRST[0], SECOND[0]], "test_idx": [[4, 5], [0, 1]], "dev": VAL},
            [FIRST, SECOND],
        ),
        ({"idx_train": [0, 1, 2], "idx_val": [3], "idx_test": [[4], [5]]}, [FIRST]),
        ({"train_indices": [2.0, 1, 0], "validation_ids": 3}, [FIRST]),
        ({"train": TRAIN[0] * 1, "val": [3], "test_nodes": [4, 5], "test_mask": TEST[0]}, [FIRST]),
        ({"split": ["train", "Train", "train", "valid", "test", "test"]}, [FIRST]),
        ({"train_masks": RANKS == 0, "test_mask": NODES == 2}, [[[0], [], [2]], [[5], [], [2]]]),
    ],
)
def test_every_spelling_of_a_split_is_used(here, fields, splits):
    np.savez("g.npz", **RING, **fields)
    assert parts_of(source_of("--data g.npz").graphs) == splits[0]
    assert parts_of(source_of(f"--data g.npz --split {len(splits) - 1}").graphs) == splits[-1]
    with pytest.raises(ValueError, match=f"has {len(splits)} splits"):
        source_of(f"--data g.npz --split {len(splits)}")


@pytest.mark.parametrize(
    ("fields", "message", "way_out"),
    [
        ({"train_mask": TRAIN[0], "test_idx": [2, 5]}, "share 1 nodes", "--ignore test_idx"),
        ({"train_mask": TRAIN[0], "train_idx": [0]}, "disagree", "--ignore train_idx"),
        ({"train_mask": NODES}, "other than 0 and 1", "--ignore train_mask"),
        ({"train_masks": np.eye(6)}, "expected one axis", "--ignore train_masks"),
        ({"train_idx": [[0, 1], [2, 3]]}, "rows or its columns", "--ignore train_idx"),
        ({"train_idx": [-1]}, "below 6", "--ignore train_idx"),
        ({"train_masks": TRAIN, "test_masks": np.zeros((3, 6))}, "2 splits", "--ignore test_masks"),
        ({"split": NODES % 3}, "expected train, val or test", "--ignore split"),
        ({"train_ids": [1], "node_ids": NODES + 1}, "has train_ids", "--ignore train_ids"),
        ({"role": ["train", "test"] * 3}, "has role.* call it split", "--ignore role"),
        ({"stopping_masks": VAL}, "has stopping_masks", "--ignore stopping_masks"),
        ({"edge_attr": np.eye(6)}, "has edge_attr", "--ignore edge_attr"),
        ({"feats": np.eye(6)}, "has feats", "--ignore feats"),
        ({"weights": NODES - 1}, "negative edge weights", "--model graph"),
        ({"edge_weight": NODES * np.nan}, "expected a finite weight", "--ignore edge_weight"),
    ],
)
def test_what_an_npz_holds_is_used_or_refused(here, fields, message, way_out):
    np.savez("g.npz", **RING, **fields)
    with pytest.raises(ValueError, match=message):
        source_of("--data g.npz")
    assert source_of(f"--data g.npz {way_out}").graphs.num_nodes == 6


def test_a_split_of_graphs(here):
    """With as many indices as graphs, which could pass for a value of each."""
    graphs = {"edge_index": [[0, 2], [1, 3]], "batch": NODES // 2, "y": [0, 1, 0]}
    for split in ({"train_idx": [2, 0, 2]}, {"train_mask": NODES // 2 != 1}):
        np.savez("g.npz", **graphs, **split, edge_weights=[2, 3])
        found = source_of("--data g.npz").graphs
        assert [graph.test_mask.item() for graph in found] == [False, True, False]
        assert [graph.edge_weight.tolist() for graph in found] == [[2], [3], []]


EDGES = {"edges.csv": "from,to / a,b / b,c / c,d"}
LABELS = {"labels.csv": "id,kind / a,1 / b,2 / c,1 / d,2"}


@pytest.mark.parametrize(
    ("files", "message", "way_out"),
    [
        ({"edges.csv": "from,to,count / a,b,2 / c,d,3"}, "has count", "--read weight=count"),
        ({"edges.csv": "from,to,time / a,b,2 / c,d,3"}, "has time", "--ignore time"),
        ({"edges.csv": "from,to,set / a,b,train / c,d,test"}, "has set", "--ignore set"),
        ({"labels.csv": "id,label,fold / a,1,0 / b,2,1"}, "has fold", "--ignore fold"),
        ({"labels.csv": "id,label,set / a,1,train / b,2,holdout"}, "has set", "--ignore set"),
        (
            {"labels.csv": "id,label,in_test / a,1,no / b,2,yes"},
            "has in_test",
            "--read split=false",
        ),
        ({"train_idx.txt": "0 / 1"}, "has train_idx.txt", "--ignore train_idx.txt"),
        ({"edge_weights.txt": "1 / 2 / 3"}, "has edge_weights.txt", "--ignore edge_weights.txt"),
        ({"split.csv": "id,fold / a,0 / b,1"}, "has split.csv", "--ignore split.csv"),
        ({"labels.csv": "id,p,q / a,0,1 / b,1,0"}, "several columns of 0", "--read label=q"),
        ({"labels.csv": "who,kind / a,x / b,y"}, "--read labels.NAME", "--read labels.header=true"),
        (
            {"nodes.csv": "id,age,kind / a,5,1 / b,5,2 / c,6,1 / d,7,2"},
            "give the answers away",
            "--read features.label=kind",
        ),
        (
            {"nodes.csv": "id,category / a,5 / b,5 / c,6 / d,7"},
            "has category",
            "--read features=category",
        ),
    ],
)
def test_what_a_folder_holds_is_used_or_refused(here, files, message, way_out):
    here(EDGES | LABELS | files)
    with pytest.raises(ValueError, match=message):
        source_of("--data .")
    data = source_of(f"--data . {way_out}").graphs
    assert data.num_nodes == 4 and data.num_features == ("nodes.csv" in files)


def test_the_split_and_the_labels_of_tables(here):
    nodes = "id,age,kind,set / a,5,1,train / b,5,2,train / c,6,1,val / d,7,2,test"
    here(EDGES | {"people.csv": nodes})
    data = source_of("--data edges.csv --features people.csv --labels people.csv").graphs
    assert (data.x.tolist(), data.y.tolist()) == ([[5], [5], [6], [7]], [0, 1, 0, 1])
    assert parts_of(data) == [[0, 1], [2], [3]]
    here(LABELS | {"split.csv": "id,part / d,train / a,test"})
    source = source_of("--data .")
    assert parts_of(source.graphs) == [[3], [], [0]] and source.unused == ["people.csv"]
    with pytest.raises(ValueError, match="--ignore has time, but"):
        source_of("--data . --ignore time")


def test_a_tu_set_trains_on_its_classes(here):
    parts = {"A": "1,2", "graph_indicator": "1 / 1 / 2", "graph_labels": "4 / 3"}
    parts |= {"graph_attributes": "7 / 8", "edge_attributes": "0.5"}
    here({f"S_{part}.txt": rows for part, rows in parts.items()})
    with pytest.raises(ValueError, match=r"has S_edge_attributes\.txt"):
        source_of("--data .")
    graphs = source_of("--data . --ignore S_edge_attributes.txt").graphs
    assert [graph.y.item() for graph in graphs] == [1, 0]


def test_weights_go_both_ways(here):
    here(LABELS | {"edges.csv": "from,to,w / a,b,1 / b,a,3 / b,c,2 / b,c,5 / d,d,4"})
    data = source_of("--data . --undirected").graphs
    assert data.edge_index.tolist() == [[0, 1, 1, 2, 3], [1, 0, 2, 1, 3]]
    assert data.edge_weight.tolist() == [2, 2, 7, 7, 4]
    with pytest.raises(ValueError, match="--model gat cannot use; pass --model gcn or graph"):
        source_of("--data . --model gat")
    here({"edges.csv": "from,to,w / a,b,1 / c,d,1"})
    assert source_of("--data . --model gat").graphs.edge_weight is None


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
    np.savez("g.npz", **RING)
    task = make_trainer("torch", "gcn", source_of("--data g.npz").graphs, 0)
    fit(task, task.labels, 1, Path("model.resume"))
    np.savez("other.npz", **RING | {"edge_index": RING["edge_index"][::-1]})
    rest = "--save model --resume --epochs 2"
    assert "other data" in printed_by(capsys, f"--data other.npz {rest}", 1)
    assert "Resumed after epoch 1" in printed_by(capsys, f"--data g.npz {rest}")


def test_a_planetoid_folder_may_hold_other_files(capsys, shared_data, tmp_path):
    for path in (shared_data / "Planetoid" / "Cora" / "raw").iterdir():
        shutil.copyfile(path, tmp_path / path.name)
    (tmp_path / "edges.csv").write_text("0,1\n")
    assert main(["train", "--framework", "torch", "--epochs", "0", "--data", str(tmp_path)]) == 0
    assert "2,708 nodes" in capsys.readouterr().out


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
@pytest.mark.parametrize(
    ("framework", "how"),
    [
        ("torch", signal.SIGKILL),
        ("torch", signal.SIGINT),
        ("jax", signal.SIGKILL),
        ("jax", signal.SIGINT),
    ],
)
def test_an_interrupted_run_resumes(capsys, shared_data, tmp_path, framework, how):
    """After a kill in the same framework, and after Ctrl-C in the other."""
    common = ["train", "--data", str(shared_data / "TU" / "MUTAG"), "--model", "graph", "--save"]
    path, state = tmp_path / "model", tmp_path / "model.resume"
    command = [
        sys.executable,
        "-m",
        "xgnn",
        *common,
        path,
        "--framework",
        framework,
        "--epochs",
        "9999",
    ]
    with subprocess.Popen(command, cwd=tmp_path) as child:
        while not state.exists() and child.poll() is None:
            time.sleep(0.01)
        child.send_signal(how)
    assert child.returncode == (130 if how == signal.SIGINT else -how) and not path.exists()
    done = int(files.read(state).weights["xgnn.run"][0])
    rest = ["--epochs", str(done + 2), "--framework"]
    assert main(["train", "--save", str(path), "--resume", *rest, "torch"]) == 1
    assert "another model or other data" in capsys.readouterr().err

    later = framework if how == signal.SIGKILL else OTHER[framework]
    assert main([*common, str(path), "--resume", *rest, later]) == 0
    resumed = capsys.readouterr().out
    assert f"Resumed after epoch {done}\n" in resumed and not state.exists()
    assert main([*common, str(tmp_path / "whole"), *rest, framework]) == 0
    losses = [
        float(re.findall(r"loss ([\d.]+),", out)[-1]) for out in (resumed, capsys.readouterr().out)
    ]
    assert_allclose(*losses, 2e-3)


def test_a_fresh_run_keeps_the_state_of_an_interrupted_one(tmp_path, capsys):
    state = tmp_path / "model.resume"
    command = ["train", "--framework", "torch", "--epochs", "1", "--save", str(tmp_path / "model")]
    for number in "12":
        state.write_text(number)
        assert main(command) == 0
        assert f"interrupted run to {state}.{number};" in capsys.readouterr().out
    kept = {path.name: path.read_text() for path in tmp_path.glob("model.resume*")}
    assert kept == {"model.resume.1": "1", "model.resume.2": "2"}
