"""Parse the eight files of a Planetoid set, check that they agree, and join them.

    allx, ally    features and one-hot labels of the nodes before the test nodes
    x, y          their first rows again: the training nodes
    tx, ty        the test nodes; row i belongs to the node on line i of test.index
    graph         {node: [neighbours]}

A parser's ValueError is a clause about "it", the file; the caller knows which file that is.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.core.record import Data
from xgnn.data.datasets.pickles import Csr, unpickle
from xgnn.data.io.sizes import check_memory
from xgnn.data.io.text import decoded
from xgnn.files.placeholders import placeholder

PARTS = ("x", "tx", "allx", "y", "ty", "ally", "graph", "test.index")
NUM_VALIDATION_NODES = 500

Matrix = Csr | NDArray[Any]

# np.savetxt writes 2692 as 2.692000000000000000e+03.
_NUMBER = re.compile(r"[0-9]+(\.[0-9]*)?([eE]\+?[0-9]+)?")


@dataclass
class Adjacency:
    edges: NDArray[np.int64]
    num_listed: int
    largest_id: int


def parse_features(content: bytes) -> Matrix:
    matrix = _parse_matrix(content)
    values = matrix.data if isinstance(matrix, Csr) else matrix
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.isfinite(values.astype(np.float32)).all():
            raise ValueError("it holds a feature that is NaN or infinite as a float32")
    return matrix


def parse_labels(content: bytes) -> Matrix:
    matrix = _parse_matrix(content)
    if isinstance(matrix, Csr):
        raise ValueError("it holds a sparse matrix; expected a dense array of one-hot labels")
    ones = matrix == 1
    bad = (ones != (matrix != 0)).any(axis=1) | (ones.sum(axis=1) > 1)
    if bad.any():
        raise ValueError(f"its row {bad.argmax()} is not a one-hot label")
    return matrix


def parse_graph(content: bytes) -> Adjacency:
    _reject_placeholder(content)
    graph = unpickle(content)
    if not isinstance(graph, dict):
        raise ValueError(f"it holds a {type(graph).__name__}; expected a dict of neighbour lists")
    pairs: list[tuple[int, int]] = []
    for node, neighbours in graph.items():
        _check_node_id(node)
        if not isinstance(neighbours, list):
            raise ValueError(f"node {node} has a {type(neighbours).__name__}; expected a list")
        pairs += ((node, _check_node_id(neighbour)) for neighbour in neighbours)
    edges = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return Adjacency(edges, len(graph), max([int(edges.max(initial=-1)), *graph]))


def parse_test_index(
    content: bytes, matrices: Mapping[str, Matrix], graph: Adjacency
) -> NDArray[np.int64]:
    """Text has no end marker, so only the other files can show that this one is whole."""
    first, count = matrices["allx"].shape[0], matrices["tx"].shape[0]
    # CiteSeer's test ids skip some nodes. Only the graph can vouch for those.
    end = first + count + min(max(graph.largest_id + 1 - first - count, 0), graph.num_listed)

    text = decoded(content).removesuffix("\x1a")  # the end mark of DOS
    _reject_placeholder(text.encode())
    lines: dict[int, int] = {}
    for number, line in enumerate(text.splitlines(), start=1):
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
    num_train = matrices["x"].shape[0]
    first_test, num_features = matrices["allx"].shape

    # Nodes that test.index skips keep zero features and label 0, and are in no mask.
    try:
        check_memory(stem, 4 * num_nodes * num_features)
        x = np.zeros((num_nodes, num_features), dtype=np.float32)
        x[:first_test] = _dense(matrices["allx"])
        x[test_index] = _dense(matrices["tx"])
    except (MemoryError, ValueError) as error:
        raise ValueError(
            f"{stem}.allx has {num_features} columns, too many to hold for {num_nodes} nodes"
        ) from error
    y = np.zeros(num_nodes, dtype=np.int64)
    y[:first_test] = _classes(matrices["ally"])
    y[test_index] = _classes(matrices["ty"])

    # PyG's edges: no self-loops or duplicates, ordered by target and then by source.
    sources, targets = graph.edges[:, graph.edges[0] != graph.edges[1]]
    targets, sources = np.divmod(np.unique(targets * num_nodes + sources), num_nodes)

    nodes = np.arange(num_nodes)
    return Data(
        x=x,
        edge_index=np.stack([sources, targets]),
        y=y,
        train_mask=nodes < num_train,
        val_mask=(nodes >= num_train) & (nodes < min(num_train + NUM_VALIDATION_NODES, first_test)),
        test_mask=np.isin(nodes, test_index),
    )


def _classes(one_hot: Matrix) -> NDArray[np.int64]:
    """A row of zeros has no label, which is -1."""
    rows = _dense(one_hot)
    return np.where(rows.any(axis=1), rows.argmax(axis=1), -1)


def _dense(matrix: Matrix) -> NDArray[Any]:
    return matrix.toarray() if isinstance(matrix, Csr) else matrix


def _parse_matrix(content: bytes) -> Matrix:
    _reject_placeholder(content)
    matrix = unpickle(content)
    if not isinstance(matrix, Csr | np.ndarray):
        raise ValueError(f"it holds a {type(matrix).__name__}; expected a matrix")
    if len(matrix.shape) != 2 or 0 in matrix.shape:
        raise ValueError(f"its array has shape {matrix.shape}; expected rows and columns")
    return matrix


def _check_node_id(node: object) -> int:
    if type(node) is not int:
        raise ValueError(f"it has a {type(node).__name__} as a node id; expected an integer")
    # The bound keeps target * num_nodes + source within an int64.
    if not 0 <= node < 2**31:
        raise ValueError(f"it has node id {node}, outside [0, 2**31)")
    return node


def _reject_placeholder(content: bytes) -> None:
    if cause := placeholder(content) if content.strip() else "empty":
        raise ValueError(f"it is {cause}")
