"""TU data sets, and npz files."""

import shutil
import zipfile

import numpy as np
import pytest
import scipy.sparse
import torch_geometric.data
import torch_geometric.datasets
from numpy.testing import assert_array_equal

from xgnn import data as xd

EDGES = [[0, 2, 3, 1, 2], [1, 0, 2, 3, 0]]


def assert_as_pyg(root, name, **options):
    ours, theirs = (
        xd.tu(root, name, **options),
        torch_geometric.datasets.TUDataset(root, name, **options),
    )
    for a, b in zip(ours, theirs, strict=True):
        assert a.num_nodes == b.num_nodes
        assert vars(a).keys() - {"num_nodes"} == set(b.keys()) - {"num_nodes"}
        for key in set(b.keys()) - {"num_nodes"}:
            assert_array_equal(getattr(a, key), b[key].numpy(), strict=True)


def test_mutag(shared_data, tmp_path):
    shutil.copytree(shared_data / "TU", tmp_path / "TU", copy_function=shutil.copyfile)
    (tmp_path / "TU" / "MUTAG").chmod(0o755)  # PyG writes there
    assert_as_pyg(tmp_path / "TU", "MUTAG")


TU = {
    "A": "2, 1\n1, 2\n1, 1\n1, 2\n5, 4\n4, 5\n",
    "graph_indicator": "1\n1\n2\n3\n3\n",
    "graph_labels": "-1\n5\n-1\n",
    "graph_attributes": "0.5, 1\n2, 3\n4, 5\n",
    "node_labels": "3, 0\n5, 1\n3, 1\n4, 0\n3, 0\n",
    "node_attributes": " 0.5\n1e-3\n-2\n3\n4\n",
    "edge_labels": "1\n2\n1\n1\n2\n2\n",
    "edge_attributes": "1, 2\n3, 4\n5, 6\n7, 8\n9, 10\n11, 12\n",
}


def write_tu(root, parts):
    (root / "S" / "raw").mkdir(parents=True, exist_ok=True)
    for part, content in parts.items():
        (root / "S" / "raw" / f"S_{part}.txt").write_text(content)


@pytest.mark.parametrize("attributes", [False, True])
@pytest.mark.parametrize("without", ["nothing", "graph_attr", "labels", "node_", "edge_"])
def test_all_of_the_tu_format(tmp_path, without, attributes):
    write_tu(tmp_path, {part: text for part, text in TU.items() if without not in part})
    assert_as_pyg(tmp_path, "S", use_node_attr=attributes, use_edge_attr=attributes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"A": TU["A"].replace("5, 4", "6, 4")}, r"S_A.txt, line 5: .* outside \[1, 5\]"),
        ({"A": TU["A"].replace("5, 4", "3, 4")}, "line 5: the edge joins two graphs"),
        ({"A": TU["A"].replace("2, 1", "#REF!, 1")}, "line 1: column 0 is '#REF!'"),
        ({"node_labels": "1\n"}, "has 1 rows, but the set has 5 nodes"),
    ],
)
def test_a_faulty_tu_set(tmp_path, change, message):
    write_tu(tmp_path, TU | change)
    with pytest.raises(ValueError, match=message):
        xd.tu(tmp_path, "S")


def test_a_tu_set_is_fetched(tmp_path):
    with zipfile.ZipFile(tmp_path / "S.zip", "w") as archive:
        for part, content in TU.items():
            archive.writestr(f"../S/S_{part}.txt", content)
    assert len(xd.tu(tmp_path / "sets", "S", url=tmp_path.as_uri())) == 3
    assert len(list((tmp_path / "sets" / "S" / "raw").iterdir())) == len(TU)
    with pytest.raises(OSError, match=r"could not download T\.zip"):
        xd.tu(tmp_path / "sets", "T", url=tmp_path.as_uri())


def test_npz(tmp_path):
    path, matrix = tmp_path / "graph.npz", scipy.sparse.csr_array(np.array([[0, 2.0], [0, 0]]))
    np.savez(path, edges=np.transpose(EDGES), features=np.eye(5), labels=np.arange(5), name="g")
    data = xd.read_npz(path)
    assert (data.edge_index.tolist(), data.num_nodes, data.x.dtype, data.name) == (
        EDGES,
        5,
        "f4",
        "g",
    )
    parts = {part: getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}
    np.savez(path, **{f"{k}_{p}": x for k in ("adj", "attr") for p, x in parts.items()}, notes={})
    assert xd.read_npz(path).x.tolist() == [[0, 2], [0, 0]]
    np.savez(path, edge_index=EDGES, y=np.arange(6))
    assert xd.read_npz(path).num_nodes == 6
    scipy.sparse.save_npz(path, matrix)
    assert (xd.read_npz(path).edge_index.tolist(), xd.read_npz(path).edge_weight) == ([[0], [1]], 2)
    for arrays, message in [
        ({"x": np.eye(2)}, "no edge_index"),
        ({"edges": EDGES, "labels": [0], "target": [1]}, "several of its arrays could be y"),
        ({"edge_index": EDGES, "x": np.eye(2)}, "0 to 3, for 2 nodes"),
        ({"edge_index": EDGES, "edge_attr": np.eye(2)}, "for 5 edges"),
        ({"edge_index": EDGES, "x": {}}, "Object arrays"),
    ]:
        np.savez(path, **arrays)
        with pytest.raises(ValueError, match=f"graph.npz .*{message}"):
            xd.read_npz(path)
