"""Edge lists and tables as people save them."""

import bz2
import gzip

import numpy as np
import pandas
import pytest
import xopen
from numpy.testing import assert_array_equal

from xgnn import data as xd
from xgnn.data import Data

EDGES, WEIGHTS = [[0, 2, 3, 1, 2], [1, 0, 2, 3, 0]], [0.5, 1, -2.25, 4, 1e-3]
FRAME = pandas.DataFrame({"source": EDGES[0], "target": EDGES[1], "weight": WEIGHTS})
CLEAN = FRAME.to_csv(index=False)
BODY = CLEAN.partition("\n")[2]


def table(**options):
    return FRAME.to_csv(**{"index": False} | options)


SAVED = {
    "clean": CLEAN,
    "no-header": BODY,
    **{f"delimiter {d!r}": table(sep=d) for d in ";\t |"},
    "aligned": FRAME.to_string(index=False),
    "spaces-after": CLEAN.replace(",", " ,  "),
    "mixed-blanks": BODY.replace(",", " ").replace(" ", "\t", 7),
    "order-and-case": FRAME[["weight", "target", "source"]]
    .rename(columns=str.upper)
    .to_csv(index=False),
    "other-names": "From Node,To Node,Value\n" + BODY,
    "other-column": FRAME.assign(Type="Directed").to_csv(index=False),
    "comments": "# a, b\n% c\n"
    + CLEAN.replace("\n3", "\n// 9,9,9\n3").replace("4.0", "4.0 # four"),
    "commented-header": "# target source weight\n"
    + table(sep=" ", header=False, columns=["target", "source", "weight"]),
    "title": "Friends in 2024\nExported,by me\n\n" + CLEAN,
    "padded-title": "Friends,,\n,,\n" + CLEAN + ",,\n,,\n",
    "title-and-no-header": "My graph\n" + BODY,
    "excels-hint": "sep=;\n" + table(sep=";"),
    "empty-rows": "\n\n" + CLEAN.replace("\n", "\n \n"),
    "trailing-delimiter": CLEAN.replace("\n", ",\n"),
    "quoted": table(quoting=1),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
    "gzip": gzip.compress(table(sep="\t", lineterminator="\r\n").encode("utf-16")),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "line-break-in-a-field": FRAME.assign(note=["a\nb", "", "c", 'd\n\n"e"', ""]).to_csv(
        index=False
    ),
    "empty-rows-of-tabs": table(sep="\t").replace("\n", "\n\t\t\n"),
    "two-row-header": "Node,Edge,\n" + CLEAN,
    **{f"decimal-comma {d!r}": table(sep=d, decimal=",") for d in ";\t ,"},
    "decimal-comma-no-header": table(sep=" ", decimal=",", header=False),
    "float-ids": FRAME.astype(float).to_csv(index=False),
    "float-ids-with-commas": FRAME.astype(float).to_csv(index=False, sep=";", decimal=","),
    "savetxt": "\n".join(" ".join(f"{x:.18e}" for x in row) for row in FRAME.to_numpy()),
    "index": table(index=True),
    "index-twice": FRAME.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "index-and-no-names": FRAME.set_axis(range(3), axis=1).to_csv(),
    "r": "source target weight\n" + FRAME.set_axis(range(1, 6)).to_csv(sep=" ", header=False),
    "networkx": "".join(
        f"{a} {b} {{'weight': {w}}}\n" for a, b, w in zip(*EDGES, WEIGHTS, strict=True)
    ),
}


@pytest.fixture
def write(tmp_path):
    def write(content, name="edges.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_an_edge_list_reads_the_same(write, content):
    data = xd.read_edge_list(write(content))
    assert_array_equal(data.edge_index, np.array(EDGES), strict=True)
    assert_array_equal(data.edge_weight, np.float32(WEIGHTS), strict=True)
    assert data.num_nodes == 4 and data.node_ids is None


@pytest.mark.parametrize("header", ["", "source,target\n", "node_1,node_2\n", "Links\nfrom,to\n"])
@pytest.mark.parametrize(
    "ids",
    [
        ["Ann Lee", "C#", "NA", "Zoë"],
        [7, 10**9, 2**53 + 1, 2**62],
        [1, 2, 2**63 + 1, 10**30],
        ["0042x", "7", "a", "b"],
    ],
)
def test_other_ids_come_with_their_mapping(write, ids, header):
    data = xd.read_edge_list(
        write(header + "".join(f"{ids[a]},{ids[b]}\n" for a, b in zip(*EDGES, strict=True)))
    )
    assert (data.node_ids.tolist(), data.edge_index.tolist()) == (ids, EDGES)
    assert data.edge_weight is None


FAULTS = [
    ("", "holds no edges", None),
    ("0\n1\n", "line 1: it has 1 columns", None),
    ("# n\n0,1\n\n2\n3,4\n1,2\n", "line 4: column 1 is missing", None),
    ("a,b\n0,1\n2,x\n3,4\n", "line 3: b is 'x', among ids that are numbers", {"names": True}),
    ("0,x\n1,2\n3,4\n5,6\n", "line 1: column 1 is 'x'", {"header": True}),
    ("0,1\n1.5,2\n", "line 2: column 0 is '1.5', which is not a whole", {"names": True}),
    ("0,1\n1,-2\n", "line 2: column 1 is '-2', which is negative", {"relabel": True}),
    ("0,1\n1,2,3\n2,0\n3,0\n", "line 2: it has more than 2 fields", None),
    ("0,1\n" * 300 + "1,2,3,4\n", "line 301: it has more than 2 fields", None),
    ("0,1\n" * 99 + "1,2" + "," * 999, "a line of 1,001 fields, and most have far fewer", None),
    ("34\n0 1\n1 2\n2 3\n", "line 1: column 1 is missing", None),
    ("source,target,weight\n0,1,0,5\n", "line 2: .* a decimal comma needs quotes", None),
    ("0,1,2\n1,2,\n2,3,1\n", "line 2: column 2 is missing", None),
    ("0,1,2\n1,2,inf\n", "line 2: column 2 is 'inf', which is not a finite", None),
    ("0;1;1,234\n1;2;2,500\n", "line 1: .* decimals or thousands", {"decimal": ","}),
    ("0,1\n1.23457E+17,2\n", "line 2: .* may have rounded", None),
    ("0,1,2,3\n1,2,3,4\n", "4 columns and no header; pass source=", {"source": 0, "target": 1}),
    ("user,item,time\n1,2,3\n", "pass source=", {"source": "user", "target": "item"}),
    ("src,from,to\n1,2,3\n", "several could be the source", {"source": "from"}),
    ("0,5,1\n1,3,2\n2,0,4\n3,1,1\n", "may number the rows", {"source": 1, "target": 2}),
    ("person,friend\nann,bo\nbo,cy\n", "could be a header or an edge", {"header": True}),
    ("a,b\n#tag,a\nb,a\n", "line 2: .* could be a comment or a row", {"comments": False}),
    ("a,b\nb,Zo\xeb\n".encode("cp1252"), "line 2: it is not utf-8", {"encoding": "cp1252"}),
    ('0,1\n"1,2\n2,3\n', "line 2: a quote is never closed", None),
    (gzip.compress(CLEAN.encode())[:-9], "truncated", None),
    (CLEAN.encode("utf-32-le"), "is not text", {"encoding": "utf-32-le"}),
    ("a,b\nb,S\xf8ren\n".encode("mac_roman"), "line 2: it is not utf-8", {"encoding": "mac_roman"}),
    ("0,1\n#N/A,2\n2,3\n", "line 2: column 0 is '#N/A', which is a spreadsheet's error", None),
    ("0\t1\t2\n1\t2\t#DIV/0!\n", "line 2: column 2 is '#DIV/0!'.* weight=False", {"weight": False}),
    ("source,target\nx,y\n0,1\n1,2\n2,0\n", "line 2: source is 'x'", {"names": True}),
    ('source,target,note\n0,1,"a\nb"\n1,,c\n', "line 4: target is missing", None),
    ('a,b\n"#tag",a\nb,a\n', "line 2: .* could be a comment or a row", {"comments": False}),
    ("4 4\n0 1\n1 2\n2 3\n3 0\n", "line 1: it could count the nodes", {"header": True}),
    ("0;1;35\n1;2;1.200\n", "line 2: .* decimals or thousands", {"decimal": ","}),
    ("0;1;0,5\n1;2;0.125\n", "line 1: .* decimals or thousands", None),
    ("%%MatrixMarket matrix\n3 3 1\n1 2 1\n", "scipy.io.mmread", None),
]


@pytest.mark.parametrize(("content", "message", "way_out"), FAULTS, ids=[f[1] for f in FAULTS])
def test_a_fault_names_the_file_the_line_and_the_way_out(write, content, message, way_out):
    with pytest.raises(ValueError, match=f"edges.csv.*{message}"):
        xd.read_edge_list(write(content))
    if way_out is not None:
        assert xd.read_edge_list(write(content), **way_out).num_edges > 0


@pytest.mark.parametrize(
    "weights",
    ["1,200.5;0.25;3,000", "1.200,5;0,25;3.000", "1\xa0200,5;0,25;3 000", "1'200.5;.25;3e3"],
)
def test_grouped_thousands(write, weights):
    rows = "".join(f"0;{i};{weight}\n" for i, weight in enumerate(weights.split(";")))
    assert xd.read_edge_list(write(rows)).edge_weight.tolist() == [1200.5, 0.25, 3000]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("name", ["\u592a\u90ce", "\xc3\xa9\xa7\xb6\u2020", "z\x07\x1b\U0001f600"])
def test_unicode_that_is_no_prose_is_read(write, name, encoding):
    path = write(f"from,to\na,{name}\n".encode(encoding))
    assert xd.read_edge_list(path).node_ids.tolist() == ["a", name]
    if encoding != "utf-8":  # a mark outranks the option
        assert xd.read_edge_list(path, encoding="cp1252").node_ids.tolist() == ["a", name]


def test_names_that_look_the_same_are_one_node(write):
    data = xd.read_edge_list(write('from,to\n"A\nB",Zo\xeb\nZoe\u0308,Al Bo\nAl\xa0Bo,Cy\n'))
    assert data.node_ids.tolist() == ["A\nB", "Al Bo", "Cy", "Zo\xeb"]
    assert data.edge_index.tolist() == [[0, 3, 1], [3, 1, 2]]


@pytest.mark.parametrize("header", ["", "src,dst,w\n", "Title\nsrc,dst,w\n"])
def test_a_large_table(write, header):
    """Large enough that pandas parses it in pieces, of which only the last has fractions."""
    rows = np.arange(10**6, 10**6 + 750_000).reshape(-1, 3)
    text = header + "".join(map("{},{},{}\n".format, *rows.T.tolist()))
    data = xd.read_edge_list(write(text + "\n7,8,0.5\n"), relabel=False)
    assert_array_equal(data.edge_index.T, [*rows[:, :2].tolist(), [7, 8]])
    assert_array_equal(data.edge_weight, np.append(rows[:, 2], 0.5))
    data.edge_index[0, 0] = 1  # it is the caller's to change
    line = text.count("\n") + 1
    for last, cause in [("1,2,3,4", "it has more than 3 fields"), ('"1,2,3', "a quote is never")]:
        with pytest.raises(ValueError, match=f"line {line}: {cause}"):
            xd.read_edge_list(write(text + last))


def test_packing_is_known_by_the_content(write):
    for content, name in [(CLEAN, "edges.csv.gz"), (bz2.compress(CLEAN.encode()), "edges.xz")]:
        assert xd.read_edge_list(write(content, name)).edge_index.tolist() == EDGES
    with xopen.xopen(path := write(""), "w", format="zst", threads=0) as file:
        file.write(CLEAN)
    assert xd.read_edge_list(path).edge_index.tolist() == EDGES


def test_options(write):
    path = write(CLEAN)
    assert xd.read_edge_list(path, weight=False).edge_weight is None
    assert xd.read_edge_list(path, source=np.int64(1), target=0).edge_index.tolist() == EDGES[::-1]
    for name, value in [("header", 0), ("names", ["a"]), ("weight", True), ("encoding", "ansi?")]:
        with pytest.raises(ValueError, match=f"^{name} is"):
            xd.read_edge_list(path, **{name: value})
    with pytest.raises(ValueError, match=r"line 1: column 2 is '0\.125'"):
        xd.read_edge_list(write("0;1;0.125\n"), decimal=",")


def test_the_real_edge_lists(shared_data):
    for path in (shared_data / "edges").glob("*.csv"):
        assert_array_equal(xd.read_edge_list(path).edge_index, pandas.read_csv(path).to_numpy().T)


def test_node_tables(write):
    graph = xd.read_edge_list(write("from;to\nbo;ann\nann;cy\n"))
    nodes = "Node;age;Split;size\ncy;3;test;0,5\ndi;4;;1,5\nann;1;Train;2\nbo;2;valid;3\n"
    data = xd.read_node_table(write(nodes, "nodes"), graph)
    data = xd.read_node_table(write("id,label\nbo,dog\nann,cat\ncy,\n", "labels"), data)
    assert data.node_ids.tolist() == ["ann", "bo", "cy", "di"] and graph.num_nodes == 3
    assert data.edge_index.tolist() == [[1, 0], [0, 2]]
    assert data.x.tolist() == [[1, 2], [2, 3], [3, 0.5], [4, 1.5]]
    assert (data.y.tolist(), data.class_names.tolist()) == ([0, 1, -1, -1], ["cat", "dog"])
    assert [
        mask.nonzero()[0].tolist() for mask in (data.train_mask, data.val_mask, data.test_mask)
    ] == [[0], [1], [2]]
    for content, message in [
        ("id,a\nann,1\nbo,2\n", "no row for node cy"),
        ("id,a\nann,1\nbo,2\nann,3\n", "line 4: id is 'ann', which an earlier row has too"),
        ("id,a\nann,1\nbo,old\ncy,3\n", "line 3: a is 'old'"),
        ("0.5,1\n1,2\n2,3\n", "no ids"),
        ("id,a\n-,-\nann,1\nbo,2\ncy,3\n", "line 2: a is '-'"),
        ("id,a\nann,1\nbo,2\ncy,3\nTotal,6\n", "line 5: id is 'Total', which is on no edge"),
        ("name,kind\nann,cat\nbo,dog\ncy,cat\n", "line 1: it could be a header or a node"),
        ("name,0,1\nann,1,2\nbo,2,3\ncy,3,4\n", "line 1: it could be a header or a node"),
    ]:
        with pytest.raises(ValueError, match=message):
            xd.read_node_table(write(content, "nodes"), graph)


def test_node_tables_without_names(write):
    graph = xd.read_edge_list(write("1 2\n2 3\n"))
    by_id = xd.read_node_table(write("3\t0\t1\tb\n1\t1\t0\ta\n2\t1\t1\ta\n", "t"), graph, label=-1)
    assert (by_id.node_ids.tolist(), by_id.edge_index.tolist()) == ([1, 2, 3], [[0, 1], [1, 2]])
    assert (by_id.x.tolist(), by_id.y.tolist()) == ([[1, 0], [1, 1], [0, 1]], [0, 0, 1])
    for content in ("0,1\n1,0\n1,1\n0,0\n", ",0,1\n0,0,1\n1,1,0\n2,1,1\n3,0,0\n"):
        assert xd.read_node_table(write(content, "t"), graph).x.tolist() == [
            [0, 1],
            [1, 0],
            [1, 1],
            [0, 0],
        ]


def test_node_tables_from_pandas(write):
    graph = xd.read_edge_list(write("from,to\nbo,ann\nann,cy\n"))
    frame = pandas.DataFrame({"name": ["cy", "ann", "bo"], "is_new": [True, False, True]})
    assert xd.read_node_table(write(frame.to_csv(), "t"), graph).x.tolist() == [[0], [1], [1]]
    graph, path = xd.read_edge_list(write("0 1\n1 2\n")), write("0,1\n5,6\n5,7\n8,9\n", "t")
    with pytest.raises(ValueError, match="line 1: it could be a header"):
        xd.read_node_table(path, graph)
    assert xd.read_node_table(path, graph, header=True).x.tolist() == [[5, 6], [5, 7], [8, 9]]


@pytest.mark.parametrize(
    ("labels", "y", "names"),
    [
        ("-1.0 0.0 1.0 0.0", [-1, 0, 1, 0], [0, 1]),
        ("-1 1 NA 1", [0, 1, -1, 1], [-1, 1]),
        ("-2 -1 0 -1", [0, 1, 2, 1], [-2, -1, 0]),
        ("target other other target", [1, 0, 0, 1], ["other", "target"]),
    ],
)
def test_labels(write, labels, y, names):
    rows = "".join(f"{node},{label}\n" for node, label in enumerate(labels.split()))
    data = xd.read_node_table(write("id,label\n" + rows), Data(edge_index=np.array(EDGES)))
    assert (data.y.tolist(), data.class_names.tolist()) == (y, names)


def test_a_table_renumbers_no_graph_that_has_fields_of_nodes(write):
    graph = Data(edge_index=np.array([[1], [2]]), pos=np.eye(3))
    data = xd.read_node_table(write("id,label\n1,a\n2,b\n"), graph)
    assert (data.edge_index.tolist(), data.y.tolist()) == ([[1], [2]], [-1, 0, 1])
