"""Parse the eight files of a Planetoid set, check that they agree, and join them.

    allx, ally    features and one-hot labels of the nodes before the test nodes
    x, y          their first rows again: the training nodes
    tx, ty        the test nodes; row i belongs to the node on line i of test.index
    graph         {node: [neighbours]}

A parser's ValueError is a clause about "it", the file; the caller knows which file that is.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xgnn.core.record import Data
from xgnn.data.datasets.pickles import check_is_there, unpickle
from xgnn.data.io.sizes import check_memory
from xgnn.data.io.text import decoded

PARTS = ("x", "tx", "allx", "y", "ty", "ally", "graph", "test.index")
NUM_VALIDATION_NODES = 500
_NUMBER = re.compile(r"[0-9]+(\.[0-9]*)?([eE]\+?[0-9]+)?")  # np.savetxt writes 2692 as 2.692e+03

Matrix = NDArray[np.float32]


class Adjacency(NamedTuple):
    edges: NDArray[np.int64]
    num_listed: int
    largest_id: int


def parse_features(content: bytes) -> Matrix:
    matrix = unpickle(content)
    if not isinstance(matrix, np.ndarray):
        raise ValueError(f"it holds a {type(matrix).__name__}; expected a matrix")
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(f"its array has shape {matrix.shape}; expected rows and columns")
    if not (abs(matrix) <= np.finfo(np.float32).max).all():
        raise ValueError("it holds a value that is NaN or infinite as a float32")
    return np.asarray(matrix, np.float32)


def parse_labels(content: bytes) -> Matrix:
    matrix = parse_features(content)
    if (bad := ~np.isin(matrix, (0, 1)).all(1) | (matrix.sum(1) > 1)).any():
        raise ValueError(f"its row {bad.argmax()} is not a one-hot label")
    return matrix


def parse_graph(content: bytes) -> Adjacency:
    graph = unpickle(content)
    if not isinstance(graph, dict):
        raise ValueError(f"it holds a {type(graph).__name__}; expected a dict of neighbour lists")
    for node, neighbours in graph.items():
        if not isinstance(neighbours, list):
            raise ValueError(f"node {node} has a {type(neighbours).__name__}; expected a list")
        for end in (node, *neighbours):
            if type(end) is not int:
                raise ValueError(f"it has a {type(end).__name__} as a node id; expected an integer")
            if not 0 <= end < 2**31:  # which keeps target * num_nodes + source within an int64
                raise ValueError(f"it has node id {end}, outside [0, 2**31)")
    edges = np.array([(a, b) for a in graph for b in graph[a]], np.int64).reshape(-1, 2).T
    return Adjacency(edges, len(graph), max([int(edges.max(initial=-1)), *graph]))


def parse_test_index(
    content: bytes, matrices: Mapping[str, Matrix], graph: Adjacency
) -> NDArray[np.int64]:
    """The test nodes. Text has no end marker, so the other files must show that none is missing."""
    first, count = len(matrices["allx"]), len(matrices["tx"])
    # CiteSeer's test ids skip some nodes. Only the graph can vouch for those.
    end = first + count + min(max(graph.largest_id + 1 - first - count, 0), graph.num_listed)

    check_is_there(text := decoded(content))
    lines: dict[int, int] = {}
    for number, line in enumerate(text.decode().splitlines(), start=1):
        word = line.partition("#")[0].strip()
        if not word:
            continue
        word = word.rstrip(",;").strip('"')
        if not _NUMBER.fullmatch(word) or not float(word).is_integer():
            raise ValueError(f"line {number} is {line[:40]!r}; expected one whole number a line")
        node = int(float(word))
        if not first <= node < end:
            raise ValueError(
                f"line {number} names node {node}; the allx, tx and graph files put the test "
                f"nodes in [{first}, {end})"
            )
        if lines.setdefault(node, number) != number:
            raise ValueError(f"line {number} repeats node {node} from line {lines[node]}")
    if len(lines) != count:
        raise ValueError(f"it lists {len(lines)} nodes, but the tx file has {count} rows")
    return np.array(list(lines), dtype=np.int64)


def check_shapes(matrices: Mapping[str, Matrix], stem: str) -> None:
    """Raise for the first two files that disagree; `stem` is their name up to the part."""
    same_rows = [("x", "y"), ("tx", "ty"), ("allx", "ally")]
    same_columns = [("x", "allx"), ("tx", "allx"), ("y", "ally"), ("ty", "ally")]
    for axis, (unit, pairs) in enumerate([("rows", same_rows), ("columns", same_columns)]):
        for left, right in pairs:
            ours, theirs = matrices[left].shape[axis], matrices[right].shape[axis]
            if ours != theirs:
                raise ValueError(
                    f"{stem}.{left} has {ours} {unit}, but {stem}.{right} has {theirs}"
                )
    num_train, num_all = matrices["x"].shape[0], matrices["allx"].shape[0]
    if num_train > num_all:
        raise ValueError(f"{stem}.x has {num_train} rows, more than {stem}.allx's {num_all}")


def assemble(
    matrices: Mapping[str, Matrix], graph: Adjacency, test_index: NDArray[np.int64], stem: str
) -> Data:
    num_nodes = int(test_index.max()) + 1
    if graph.largest_id >= num_nodes:
        raise ValueError(
            f"{stem}.graph names node {graph.largest_id}, but the last node in "
            f"{stem}.test.index is {num_nodes - 1}"
        )
    nodes, num_train, first_test = np.arange(num_nodes), len(matrices["x"]), len(matrices["allx"])

    # Nodes that test.index skips keep zero features and label 0, and are in no mask.
    check_memory(f"{stem}.allx, with every node's row,", num_nodes * matrices["allx"][0].nbytes)
    x = np.zeros((num_nodes, matrices["allx"].shape[1]), np.float32)
    y = np.zeros(num_nodes, np.int64)
    for rows, prefix in ((nodes[:first_test], "all"), (test_index, "t")):
        x[rows], one_hot = matrices[f"{prefix}x"], matrices[f"{prefix}y"]
        y[rows] = np.where(one_hot.any(1), one_hot.argmax(1), -1)  # zeros are no label

    # PyG's edges: no self-loops or duplicates, ordered by target and then by source.
    sources, targets = graph.edges[:, graph.edges[0] != graph.edges[1]]
    targets, sources = np.divmod(np.unique(targets * num_nodes + sources), num_nodes)
    return Data(
        x=x,
        edge_index=np.stack([sources, targets]),
        y=y,
        train_mask=nodes < num_train,
        val_mask=(nodes >= num_train) & (nodes < min(num_train + NUM_VALIDATION_NODES, first_test)),
        test_mask=np.isin(nodes, test_index),
    )
