"""Tables that could be read in two ways, tables that only seem so, and files past a limit."""

import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pytest
import scipy.sparse

from xgnn import data as xd
from xgnn.data import Data
from xgnn.data.io import numerals, sizes, table


@pytest.fixture
def write(tmp_path):
    def write(rows, name="table.csv"):
        """A slash ends a line."""
        (tmp_path / name).write_text(rows.replace(" / ", "\n") + "\n")
        return tmp_path / name

    return write


def edges_of(data):
    """As the file would write them: "a,b / b,c", with any weights."""
    ends = data.edge_index if data.node_ids is None else data.node_ids[data.edge_index]
    weights = [] if data.edge_weight is None else [[f"{x:g}" for x in data.edge_weight]]
    return " / ".join(",".join(map(str, row)) for row in zip(*ends, *weights, strict=True))


NAMED, WEIGHED = "a,b / b,c / c,d", "a,b,1 / a,c,2 / b,c,4 / b,d,5"
NUMBERED, FAR = "0,2,1 / 1,2,2 / 3,1,4 / 2,0,5", "70,71 / 71,72"
PIVOTED = "a,b,1 / a,c,2 / a,_,3 / b,c,4 / b,d,5 / b,_,9 / _,b,1 / _,c,6 / _,d,5 / _,_,12"
TRIPLES = "0,0,1 / 1,1,2 / 2,0,3 / 3,1,4 / 4,0,0 / 2,1,0"

PLAIN_EDGES = [
    ("from,to / a,b / from,to / b,c / FROM,To / c,d", NAMED),
    ("from,to / a,b / \ufefffrom,to / \ufeffb,c / c,d", NAMED),
    ("node1,node2 / a,b / node1,node2 / b,c / c,d", NAMED),
    ("src,dst,w / 0,2,1 / 1,2,2 / src,dst,w / 3,1,4 / 2,0,5", NUMBERED),
    (",0,1 / 0,70,71 / ,0,1 / 0,71,72", FAR),
    ("index,from,to,note / 0,a,b,x / 1,b,c,x / 2,c,d,y", NAMED),
    *[
        (rows, rows)
        for rows in [
            "0,1 / 1,2 / 2,3",
            "0,1 / 2,3",
            "a,A / A,b",
            "0,1,2 / 1,2,7 / 0,2,1 / 2,3,1",
            "0,1 / 0,2 / 0,3 / 0,6",  # the last is a sum, but node 0 is on other edges
            "a,b,1 / b,c,1 / c,d,1 / d,e,3",
            "a,total / total,b / b,sum / b,a",
            "sum,a / a,b / sum,b",
            "a,all,2 / all,b,3 / a,b,1 / b,c,4 / c,a,5",
            "0,5,1 / 0,6,2 / 1,5,3 / 2,5,1 / 2,7,2 / 3,6,1 / 3,7,3 / 3,5,2",  # ratings
        ]
    ],
]


@pytest.mark.parametrize(("rows", "edges"), PLAIN_EDGES)
def test_an_edge_list_with_one_reading(write, rows, edges):
    assert edges_of(xd.read_edge_list(write(rows))) == edges


HEADER, TOTALS = {"header": True}, {"totals": True}
TAILS = {"source": 0, "target": 2}
DOUBTFUL_EDGES = [
    (f"0,1 / {FAR}", "line 1: it could be pandas' header", HEADER, FAR),
    (f"0,1 / {FAR}", "line 1: it could be pandas' header", {"header": False}, f"0,1 / {FAR}"),
    ("0,1 / 70,71 / 0,1 / 71,72", "line 1: it could be pandas' header", HEADER, FAR),
    (f"0,1 / {NAMED}", "line 1: '0' and '1' could be a header", HEADER, NAMED),
    ("0,1,2 / 0,2,1.0 / 1,2,2.0 / 3,1,4.0 / 2,0,5.0", "line 1: .* pandas'", HEADER, NUMBERED),
    ("from,to / a,b / dst,src / c,b", "line 3: .* another header", HEADER, "a,b / dst,src / c,b"),
    ("from,to / from,a / from,to", "line 3: .* repeat the header", HEADER, "from,a / from,to"),
    ("a,b / from,to / b,c / c,d", "line 1: it could be a title or an edge", None, None),
    (f"from,to,w / {WEIGHED} / Total,,12", "line 6: .* totals", TOTALS, WEIGHED),
    (f"from,to,w / {WEIGHED} / Total,all,12 / Mean,all,3", "line 6: .* totals", TOTALS, WEIGHED),
    (f"from,to,w / {WEIGHED} / aabb,bccd,12", "line 6: .* totals", TOTALS, WEIGHED),
    (f"from,to / {NAMED} / Total,3", "line 5: .* totals", TOTALS, NAMED),
    (f"from,to / {NAMED} / Total,a", "line 5: .* totals", {"totals": False}, f"{NAMED} / Total,a"),
    (
        "from,to,w / a,b,1 / a,c,2 / a,Total,3 / b,c,4 / b,d,5 / b,Total,9",
        "line 4: .* totals",
        TOTALS,
        WEIGHED,
    ),
    *[
        (f"from,to,w / {PIVOTED.replace('_', word)}", "line 4: .* totals", TOTALS, WEIGHED)
        for word in ("All", "Total")
    ],
    (f"from,to,w / All,All,12 / {WEIGHED}", "line 2: .* totals", TOTALS, WEIGHED),
    (f"from,to,w / {NUMBERED} / 6,5,12", "line 6: .* totals", TOTALS, NUMBERED),
    (",from,to / 0,70,71 / 1,71,72 / Sum,141,143", "line 4: .* totals", TOTALS, FAR),
    (TRIPLES, "relation and tail; pass source=0", TAILS, "0,1 / 1,2 / 2,3 / 3,4 / 4,0 / 2,0"),
    (TRIPLES, "relation and tail", {"source": 0, "target": 1}, TRIPLES),
    ("a,likes,b / b,likes,c / c,knows,d", "relation and tail", TAILS, NAMED),
    ("a,b,likes / b,c,likes / c,d,knows", "relation and tail", {"source": 0, "target": 1}, NAMED),
    ("70,71,1082040961 / 71,72,1082155839", "a time or a weight", {"weight": False}, FAR),
    ("Ann,b / b,ann", "line 2: 'Ann' and 'ann' could be one", {"names": True}, "Ann,b / b,ann"),
    ("007,1 / 7,1", "'007' and '7' could be one node or two", {"names": True}, "007,1 / 7,1"),
    ("007,1 / 7,1", "'007' and '7' could be one node or two", {"names": False}, "7,1 / 7,1"),
    (
        "a,b,% / 70,71,0.5",
        "pass source=",
        {"source": "a", "target": "b", "weight": "%"},
        "70,71,0.5",
    ),
]


@pytest.mark.parametrize(("rows", "message", "way_out", "edges"), DOUBTFUL_EDGES)
def test_an_edge_list_with_two_readings(write, rows, message, way_out, edges):
    with pytest.raises(ValueError, match=f"table.csv.*{message}"):
        xd.read_edge_list(write(rows))
    if way_out is not None:
        assert edges_of(xd.read_edge_list(write(rows), **way_out)) == edges


@pytest.mark.parametrize("shift", range(-2, 3))
def test_a_padded_id_is_noticed_anywhere(write, monkeypatch, shift):
    """On either side of a cut between the pieces that are scanned; once, megabytes in."""
    if shift:
        monkeypatch.setattr(numerals, "SCAN_BYTES", 1 << 8)
    rows, digits = divmod(8 * numerals.SCAN_BYTES + shift - len("7,1\n"), len("1,2\n"))
    path = write(f"7,1{'1' * digits} / " + "1,2 / " * rows + "07,2")
    assert path.read_text().index("07") == 8 * numerals.SCAN_BYTES + shift
    with pytest.raises(ValueError, match="could be one node or two"):
        xd.read_edge_list(path)


def test_a_header_above_three_columns_of_names_is_no_edge(write):
    path = write("who,whom,how / a,b,x / b,c,x / c,d,y")
    with pytest.raises(ValueError, match="'who' and 'whom' could be a header"):
        xd.read_edge_list(path, source=0, target=1)


PATH = Data(edge_index=np.array([[0, 1, 2], [1, 2, 3]]))
PEOPLE = Data(edge_index=PATH.edge_index, node_ids=np.array(["ann", "bo", "cy", "di"], object))
AGES, SPLIT = (
    {"x": [[9], [20], [25], [31]]},
    {"train_mask": [1, 1, 0, 0], "test_mask": [0, 0, 1, 1]},
)
BY_NAME = "id,age / ann,9 / bo,20 / cy,25 / di,31"


def columns(header, *values):
    """A table of the nodes 0 to 3."""
    rows = zip(range(4), *(column.split() for column in values), strict=True)
    return " / ".join([f"id,{header}", *(",".join(map(str, row)) for row in rows)])


def assert_has(data, fields):
    for name, value in fields.items():
        found = vars(data).get(name)
        assert (found.tolist() if isinstance(found, np.ndarray) else found) == value, name


PLAIN_NODES = [
    *[
        (columns(name, "0.5 2 2 1"), {"x": [[0.5], [2], [2], [1]]})
        for name in ("%", "$", "#", "index", "level_0", "Unnamed: 1", "Target %", "test")
    ],
    ("%,id / 5,0 / 2,1 / 2,2 / 1,3", {"x": [[5], [2], [2], [1]]}),
    (",id / 0.5,0 / 2,1 / 2,2 / 1,3", {"x": [[0.5], [2], [2], [1]]}),
    (columns("index,age", "0 1 2 3", "9 20 25 31"), AGES),
    (columns("is_valid", "0 1 1 0"), {"x": [[0], [1], [1], [0]]}),
    ("age,user_id / 31,3 / 25,2 / 9,0 / 20,1", AGES),
    (",age / 3,31 / 2,25 / 0,9 / 1,20", AGES),
    (",age / 1,9 / 2,20 / 3,25 / 4,31", AGES),  # R counts its rows from 1
    ("age,size / 9,1 / 20,1 / 25,2 / 31,1", {"x": [[9, 1], [20, 1], [25, 2], [31, 1]]}),
    ("id,age / 0,9 / 1,20 / id,age / 2,25 / 3,31", AGES),
    ("id,label / 0,a / 3,b / 7,b", {"y": [0, -1, -1, 1, 1], "node_ids": [0, 1, 2, 3, 7]}),
    ("0,1 / 1,0 / 2,1 / 3,1 / 4,0", {"x": [[1], [0], [1], [1], [0]]}),
    (columns("set", "train train test test"), SPLIT | {"x": None}),
    (columns("train_mask,test_mask", "1 1 0 0", "False False True True"), SPLIT | {"x": None}),
    (columns("train_mask,is_test", "1 1 0 0", "0 0 1 1"), SPLIT | {"x": None}),
    (columns("train_mask,is_valid", "1 1 0 0", "0 1 1 0"), {"x": [[0], [1], [1], [0]]}),
    (columns("train,is_test", "1 1 0 0", "0 0 1 1"), SPLIT | {"x": None}),
    (
        columns("train_mask_0,train_mask_1", "1 1 0 0", "0 1 1 0"),
        {"train_mask": [[1, 0], [1, 1], [0, 1], [0, 0]]},
    ),
    (columns("label", f"{2**53} {2**53 + 1} {2**53} {2**53}"), {"y": [0, 1, 0, 0]}),
]


@pytest.mark.parametrize(("rows", "fields"), PLAIN_NODES)
def test_a_node_table_with_one_reading(write, rows, fields):
    assert_has(xd.read_node_table(write(rows), PATH), fields)


ISOLATED, IN_ORDER = {"isolated": True}, {"id": False}
DOUBTFUL_NODES = [
    (PEOPLE, "id,label / 1,a / 2,b", "id is '1', which is on no edge", ISOLATED, {"num_nodes": 6}),
    (PEOPLE, "id,label / ann,a / Bo,b / cy,a", "spelled another way", ISOLATED, {"num_nodes": 5}),
    (PATH, "id,label / 1,a / 2,b / 3,a / 4,b", "count from 0", ISOLATED, {"y": [-1, 0, 1, 0, 1]}),
    (
        PATH,
        "user_id,age / 3,31 / 2,25 / 7,40 / 0,9",
        "user_id could hold the nodes' ids or a feature; pass id='user_id', or id=False",
        IN_ORDER,
        {"x": [[3, 31], [2, 25], [7, 40], [0, 9]]},
    ),
    (PATH, "3,31 / 2,25 / 2,40 / 0,9", "column 0 could hold", IN_ORDER, {"num_nodes": 4}),
    (PATH, "no,age / 12,9 / 11,20 / 13,25 / 14,31", "no could hold", IN_ORDER, {"num_nodes": 4}),
    (PATH, ",age / 3,9 / 2,20 / 7,25 / 0,31", "column 0 could hold", IN_ORDER, AGES),
    (PATH, ",user_id / 0,3 / 1,2 / 2,7 / 3,0", "user_id could hold", IN_ORDER, {"num_nodes": 4}),
    (PATH, "user,label / 30,a / 20,b / 70,a / 10,b", "user could hold", IN_ORDER, {"num_nodes": 4}),
    (PATH, "who,age / P3,9 / P2,9 / P0,8 / P1,7", "who could hold", None, None),
    (PATH, "age,who / 31,3 / 25,2 / 9,0 / 20,1", "who could hold", {"id": "who"}, AGES),
    (
        PATH,
        columns("age,paperID", "9 20 25 31", "35 40 114 7"),
        "paperID",
        {"features": "age"},
        AGES,
    ),
    (PATH, columns("age,index", "9 20 25 31", "4 2 8 7"), "index could", {"features": "age"}, AGES),
    (PEOPLE, f"{BY_NAME} / Mean,21.25", "line 6: id is 'Mean'.* totals", TOTALS, AGES),
    (PEOPLE, f"{BY_NAME} / Yhteensä,85", "line 6: .* totals", TOTALS, AGES),
    (PEOPLE, f"{BY_NAME} / Total,3", "line 6: .* totals", {"totals": False}, {"num_nodes": 5}),
    (PEOPLE, BY_NAME.replace("cy", "Subtotal,29 / cy"), "line 4: .* totals", TOTALS, AGES),
    (PATH, columns("age", "9 20 25 31") + " / Total,85", "line 6: .* totals", TOTALS, AGES),
    (PATH, columns("age", "9 20 25 31") + " / 6,85", "line 6: .* totals", TOTALS, AGES),
    (PATH, "age / 9 / 20 / 25 / 31 / 85", "line 6: .* totals", TOTALS, AGES),
    (PEOPLE, BY_NAME.replace("id,age", "name,2024"), "line 1: .* a header", HEADER, AGES),
    (
        Data(edge_index=PATH.edge_index, node_ids=np.arange(70, 74)),
        "0,1 / 70,9 / 71,20 / 72,25 / 73,31",
        "line 1: it could be a header or a node",
        HEADER,
        AGES,
    ),
    (PATH, columns("batch", "9 20 25 31"), "batch cannot tell graphs", {"graph": False}, AGES),
    (PATH, columns("split", "9 20 25 31"), "not train, val or test", {"split": False}, AGES),
    (PATH, columns("test", "0 0 1 1"), "split", {"split": "test"}, {"test_mask": [0, 0, 1, 1]}),
    (PATH, columns("class,label", "9 20 25 31", "a b a b"), "several", {"features": "class"}, AGES),
    (PATH, columns("label", "a A a b"), "class 'a'", {"classes": [*"baA"]}, {"y": [1, 2, 1, 0]}),
    (PATH, columns("label", "EU NA EU EU"), "'NA'", {"classes": ["EU", "NA"]}, {"y": [0, 1, 0, 0]}),
    (PATH, columns("label", "0 1.0 - 1"), "no label", {"classes": [0, 1]}, {"y": [0, 1, -1, 1]}),
    (
        Data(edge_index=PATH.edge_index, y=np.arange(4)),
        columns("category", "a b a b"),
        "category would replace the graph's y",
        {"label": "category"},
        {"y": [0, 1, 0, 1]},
    ),
    (
        Data(edge_index=np.array([[1], [2]]), train_idx=np.array([2])),
        "id,label / 1,a / 2,b / 5,a",
        "id is '5', which is no node",
        None,
        None,
    ),
]


@pytest.mark.parametrize(("graph", "rows", "message", "way_out", "fields"), DOUBTFUL_NODES)
def test_a_node_table_with_two_readings(write, graph, rows, message, way_out, fields):
    with pytest.raises(ValueError, match=f"table.csv.*{message}"):
        xd.read_node_table(write(rows), graph)
    if way_out is not None:
        assert_has(xd.read_node_table(write(rows), graph, **way_out), fields)


def test_minus_one_can_be_named_as_a_class(write):
    path = write(columns("label", "-1 0 1 NA"))
    assert xd.read_node_table(path, PATH, classes=[-1, 0, 1]).y.tolist() == [0, 1, 2, -1]
    with pytest.raises(ValueError, match="line 4: label is '1', which is not among classes="):
        xd.read_node_table(path, PATH, classes=[-1, 0])


@pytest.mark.parametrize("mark", ".,")
def test_small_decimals_keep_their_digits(write, mark):
    texts = ["0.00000000000000012345678", "0.000000000000000000001234", "0.25", "1.5"]
    rows = [f"{i};0;{text.replace('.', mark)}" for i, text in enumerate(texts)]
    expected = np.float32([float(text) for text in texts]).tolist()
    path = write(" / ".join(["id;to;w", *rows]))
    assert xd.read_edge_list(path, source="id").edge_weight.tolist() == expected
    assert xd.read_node_table(path, PATH).x[:, 1].tolist() == expected


@pytest.mark.parametrize("named", [False, True])
def test_each_name_of_a_wide_table_is_looked_at_a_few_times(write, monkeypatch, named):
    calls, names = [], [f"f{i}" for i in range(300)]
    monkeypatch.setattr(table, "plain", lambda name: calls.append(name) or name)
    path = write(columns(",".join(names), *["1 2 2 1"] * 300))
    assert xd.read_node_table(path, PATH, features=names if named else None).x.shape == (4, 300)
    assert len(calls) < 20 * len(names)


def test_too_many_nodes_are_refused(write, tmp_path):
    with pytest.raises(ValueError, match=r"table.csv, line 2: .* too many nodes.* relabel=True"):
        xd.read_edge_list(write(f"0,1 / 1,{10**12}"), relabel=False)
    with pytest.raises(ValueError, match="nodes are too many"):
        xd.read_node_table(write("id,label / 0,a"), Data(**vars(PATH), num_nodes=10**12))
    path, huge = tmp_path / "graph.npz", [10**12] * 2
    for arrays in [
        {"edge_index": [[0], [1]], "num_nodes": 10**12},
        {"edge_index": [[0], [10**12]]},
        {"edge_index": np.uint64([[0], [2**63 + 1]])},
        {"edge_index": [[0], [1e30]]},
        {"format": "coo", "shape": huge, "row": [0], "col": [1], "data": [1]},
        {"adj_shape": huge, "adj_data": [1], "adj_indices": [0], "adj_indptr": [0, 1]},
    ]:
        np.savez(path, **arrays)
        with pytest.raises(ValueError, match=r"graph.npz .* nodes are too many"):
            xd.read_npz(path)


def test_a_huge_number_in_a_tu_set_is_refused(write, tmp_path):
    parts = {"A": "1,2", "graph_indicator": "1 / 1", "node_labels": "0 / 1"}
    for change, message in [
        ({"A": f"1,{10**12}"}, "outside"),
        ({"graph_indicator": f"1 / {10**12}"}, "outside"),
        ({"node_labels": f"0 / {10**30}"}, "outside"),
        ({"node_labels": f"0 / {10**8}"}, "too large for one-hot rows"),
    ]:
        for part, rows in (parts | change).items():
            write(rows, f"S_{part}.txt")
        with pytest.raises(ValueError, match=f"S_{min(change)}.txt, line .*{message}"):
            xd.tu(tmp_path, "S")


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr(sizes, "SMALL_TEXT", 1 << 16)
    monkeypatch.setattr(sizes, "SMALL_ARRAYS", 1 << 16)
    monkeypatch.setattr(sizes, "MOST_RATIO", 50)
    monkeypatch.setattr("xgnn.data.io.text.READ_BYTES", 1 << 16)


@pytest.mark.parametrize("packer", [gzip, bz2, lzma])
def test_a_packed_file_is_refused_before_its_end(tmp_path, low_limits, packer):
    path = tmp_path / "edges"
    path.write_bytes(packer.compress(b"0,1\n" * 50_000) + packer.compress(b"0,1\n")[:-4])
    with pytest.raises(ValueError, match="edges unpacks to over 65,536 bytes and over 50 times"):
        xd.read_edge_list(path)


def test_the_rate_so_far_shows_that_a_packed_file_will_not_fit(tmp_path, low_limits, monkeypatch):
    pairs = np.random.default_rng(0).integers(1000, size=(10_000, 2)).tolist()
    packed = gzip.compress("".join(f"{a},{b}\n" for a, b in pairs).encode())
    (path := tmp_path / "edges").write_bytes(packed * 20)
    assert xd.read_edge_list(path).num_edges == 200_000
    monkeypatch.setattr(sizes, "most_bytes", lambda: 800_000)
    path.write_bytes(packed * 10 + bytes(len(packed) * 10).replace(b"\0", b"x"))
    with pytest.raises(ValueError, match=r"edges needs about .* the limit is 800,000"):
        xd.read_edge_list(path)


def test_an_archive_is_refused_from_its_directory(tmp_path, low_limits):
    np.savez_compressed(path := tmp_path / "graph.npz", edge_index=np.zeros((2, 20_000), int))
    with pytest.raises(ValueError, match=r"graph.npz .* unpacks to over"):
        xd.read_npz(path)
    with zipfile.ZipFile(tmp_path / "S.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("S_A.txt", "1,2\n" * 50_000)
    with pytest.raises(OSError, match="unpacks to over"):
        xd.tu(tmp_path / "sets", "S", url=tmp_path.as_uri())


def test_an_npz_loses_no_array(tmp_path):
    path, edges = tmp_path / "graph.npz", {"edge_index": PATH.edge_index}
    masks = np.array([[1, 1, 0, 0, 0], [0, 0, 0, 1, 1]], bool)
    np.savez(path, **edges, train_mask=masks)
    assert_has(xd.read_npz(path), {"train_mask": masks.T.tolist(), "num_nodes": 5})
    np.savez(path, format="coo", shape=[2, 2], row=[0], col=[1], data=[3], labels=[1, 0])
    assert_has(xd.read_npz(path), {"y": [1, 0], "edge_weight": [3]})
    matrix = scipy.sparse.eye_array(4, format="csr")
    parts = {
        f"adj_{name}": getattr(matrix, name) for name in ("data", "indices", "indptr", "shape")
    }
    for arrays, message in [
        (parts | {"adj_indptr": [0, 10**8, 0, 0, 0]}, "indptr does not rise"),
        (parts | edges, "several of its arrays could be edge_index"),
        (parts | {"splits": {"train": [0]}}, "splits: Object arrays"),
        ({"edges": [[0, 1], [2, 3]]}, "its rows or its columns could be the edges"),
        (edges | {"x": np.full((4, 1), 1e300)}, "x has a value that is too large"),
        (edges | {"num_nodes": 4.5}, "num_nodes is"),
    ]:
        np.savez(path, **arrays)
        with pytest.raises(ValueError, match=message):
            xd.read_npz(path)
