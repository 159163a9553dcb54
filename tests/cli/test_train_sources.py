"""What `xgnn train` takes from its files, and what it refuses to leave unused."""

import argparse

import numpy as np
import pytest

from xgnn.cli import main
from xgnn.cli.train import command as train, sources
from xgnn.data.fields.separation import separated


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
    assert parts_of(source_of("--data g.npz").data) == splits[0]
    assert parts_of(source_of(f"--data g.npz --split {len(splits) - 1}").data) == splits[-1]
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
    assert source_of(f"--data g.npz {way_out}").data.num_nodes == 6


def test_a_split_of_graphs(here):
    """With as many indices as graphs, which could pass for a value of each."""
    graphs = {"edge_index": [[0, 2], [1, 3]], "batch": NODES // 2, "y": [0, 1, 0]}
    for split in ({"train_idx": [2, 0, 2]}, {"train_mask": NODES // 2 != 1}):
        np.savez("g.npz", **graphs, **split, edge_weights=[2, 3])
        data = source_of("--data g.npz").data
        assert data.test_mask.tolist() == [False, True, False]
        assert [graph.edge_weight.tolist() for graph in separated(data)] == [[2], [3], []]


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
    data = source_of(f"--data . {way_out}").data
    assert data.num_nodes == 4 and data.num_features == ("nodes.csv" in files)


def test_the_split_and_the_labels_of_tables(here):
    nodes = "id,age,kind,set / a,5,1,train / b,5,2,train / c,6,1,val / d,7,2,test"
    here(EDGES | {"people.csv": nodes})
    data = source_of("--data edges.csv --features people.csv --labels people.csv").data
    assert (data.x.tolist(), data.y.tolist()) == ([[5], [5], [6], [7]], [0, 1, 0, 1])
    assert parts_of(data) == [[0, 1], [2], [3]]
    here(LABELS | {"split.csv": "id,part / d,train / a,test"})
    source = source_of("--data .")
    assert parts_of(source.data) == [[3], [], [0]] and source.unused == ["people.csv"]
    with pytest.raises(ValueError, match="--ignore has time, but"):
        source_of("--data . --ignore time")


def test_a_tu_set_trains_on_its_classes(here):
    parts = {"A": "1,2", "graph_indicator": "1 / 1 / 2", "graph_labels": "4 / 3"}
    parts |= {"graph_attributes": "7 / 8", "edge_attributes": "0.5"}
    here({f"S_{part}.txt": rows for part, rows in parts.items()})
    with pytest.raises(ValueError, match=r"has S_edge_attributes\.txt"):
        source_of("--data .")
    assert source_of("--data . --ignore S_edge_attributes.txt").data.y.tolist() == [1, 0]


def test_weights_go_both_ways(here):
    here(LABELS | {"edges.csv": "from,to,w / a,b,1 / b,a,3 / b,c,2 / b,c,5 / d,d,4"})
    data = source_of("--data . --undirected").data
    assert data.edge_index.tolist() == [[0, 1, 1, 2, 3], [1, 0, 2, 1, 3]]
    assert data.edge_weight.tolist() == [2, 2, 7, 7, 4]
    with pytest.raises(ValueError, match="--model gat cannot use; pass --model gcn or graph"):
        source_of("--data . --model gat")
    here({"edges.csv": "from,to,w / a,b,1 / c,d,1"})
    assert source_of("--data . --model gat").data.edge_weight is None


def test_the_weights_are_not_saved_over_the_data(here, capsys):
    np.savez("ring.npz", **RING)
    assert main(["train", "--data", "ring.npz", "--save", "./ring.npz", "--epochs", "1"]) == 1
    assert "would write over --data" in capsys.readouterr().err
    assert parts_of(source_of("--data ring.npz").data)[0]
