"""The TU format of Morris et al. 2020, "TUDataset", read as PyG reads it."""

import io
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.core.record import Data
from xgnn.data.datasets.download import downloaded
from xgnn.data.fields.separation import separated
from xgnn.data.io import sizes
from xgnn.data.io.table import Location, Table
from xgnn.files.atomic import replacing

URL = "https://www.chrsmrrs.com/graphkerneldatasets"


def sets_in(folder: Path) -> list[str]:
    return sorted(path.name.removesuffix("_A.txt") for path in folder.glob("[!.]*_A.txt"))


def _table(stem: Path, part: str, rows: int | None = None) -> Table:
    table = Table(f"{stem}_{part}.txt", lambda fields: False, decimal=".")
    if rows not in (None, len(table)):
        kind = part.split("_")[0]
        raise ValueError(f"{table.path} has {len(table)} rows, but the set has {rows} {kind}s")
    return table


def _optional(stem: Path, part: str, rows: int) -> Table | None:
    return _table(stem, part, rows) if Path(f"{stem}_{part}.txt").exists() else None


def _whole(table: Table, column: int, low: int = -(2**53), high: int = 2**53) -> NDArray[Any]:
    values = table.numbers(column)
    if (broken := values % 1 != 0).any():
        raise table.fault(broken, "which is not a whole number", column)
    if (outside := (values < low) | (values > high)).any():
        raise table.fault(outside, f"which is outside [{low}, {high}]", column)
    return values.astype(np.int64)


def _floats(table: Table) -> NDArray[Any]:
    return np.stack([table.numbers(column) for column in range(table.width)], 1).astype(np.float32)


def _one_hot(table: Table, column: int) -> NDArray[np.float32]:
    values = _whole(table, column)
    values -= values.min()
    width = int(values.max()) + 1
    # A few labels that lie far apart would fill the memory with columns of zeros.
    is_sparse = width > sizes.MOST_RATIO * len(np.unique(values))
    if 4 * len(table) * width > (sizes.SMALL_TEXT if is_sparse else sizes.most_bytes()):
        cause = "too large for one-hot rows; number the labels from 0"
        raise table.fault(values == values.max(), cause, column)
    return np.asarray(values[:, None] == np.arange(width), np.float32)


def _features(stem: Path, kind: str, rows: int, attributes: bool) -> NDArray[Any] | None:
    """The attributes if they are wanted, and then each column of labels as one-hot rows."""
    labels, numbers = (_optional(stem, f"{kind}_{x}", rows) for x in ("labels", "attributes"))
    blocks = [] if numbers is None else [_floats(numbers)[:, : None if attributes else 0]]
    if labels is not None:
        blocks += [_one_hot(labels, column) for column in range(labels.width)]
    return np.hstack(blocks) if blocks else None


def read_tu(stem: Path, use_node_attr: bool, use_edge_attr: bool, use_graph_attr: bool) -> Data:
    """The graphs of the files `stem`_*.txt, as one with a `batch`."""
    owners, pairs = _table(stem, "graph_indicator"), _table(stem, "A")
    if not len(owners) or (len(pairs) and pairs.width != 2):
        faulty = pairs if len(owners) else owners
        raise faulty.fault(0, f"it has {faulty.width} columns; expected {1 + (faulty is pairs)}")
    batch = _whole(owners, 0, 1, len(owners)) - 1
    ends = [_whole(pairs, column, 1, len(batch)) - 1 for column in range(pairs.width)]
    index = np.stack(ends) if ends else np.zeros((2, 0), np.int64)
    if (crossing := batch[index[0]] != batch[index[1]]).any():
        raise pairs.fault(crossing, "the edge joins two graphs")

    # Self-loops go. Duplicates merge, with the sum of their features.
    kept = index[0] != index[1]
    keys, groups = np.unique(index[0, kept] * len(batch) + index[1, kept], return_inverse=True)
    data = Data(edge_index=np.stack(np.divmod(keys, len(batch))), batch=batch)
    data.x = _features(stem, "node", len(batch), use_node_attr)
    if (attr := _features(stem, "edge", len(pairs), use_edge_attr)) is not None:
        data.edge_attr = np.zeros((len(keys), attr.shape[1]), np.float32)
        np.add.at(data.edge_attr, groups, attr[kept])
    count = int(batch.max()) + 1
    if use_graph_attr and (targets := _optional(stem, "graph_attributes", count)):
        data.y = _floats(targets)
    elif labels := _optional(stem, "graph_labels", count):
        classes = np.stack([_whole(labels, column) for column in range(labels.width)], 1)
        data.y = np.unique(classes, return_inverse=True)[1].reshape(classes.shape)
    if np.shape(data.y) == (count, 1):
        data.y = data.y[:, 0]
    return data


def _unpack(content: bytes, raw: Path, name: str) -> None:
    if not zipfile.is_zipfile(stream := io.BytesIO(content)):
        raise ValueError("it is not a zip archive")
    archive = zipfile.ZipFile(stream)
    files = {Path(path).name: path for path in archive.namelist()}
    if f"{name}_A.txt" not in files:
        raise ValueError(f"it holds no {name}_A.txt")
    sizes.check_archive(archive, sizes.SMALL_TEXT)
    # The edges come last, since their file says that the set is there.
    for file in sorted(files, key=lambda file: file.endswith("_A.txt")):
        if re.fullmatch(rf"{re.escape(name)}_\w+\.txt", file):
            with replacing(raw / file) as new:
                new.write_bytes(archive.read(files[file]))


def tu(
    root: Location,
    name: str,
    *,
    use_node_attr: bool = False,
    use_edge_attr: bool = False,
    url: str | None = None,
) -> list[Data]:
    """Loads the graphs of a TU data set, such as MUTAG, with the arrays of PyG's `TUDataset`.

    Morris et al. 2020, "TUDataset: A collection of benchmark datasets for learning with graphs".

    Node labels become one-hot rows of `x`, and edge labels one-hot rows of `edge_attr`. `y` holds
    the graph's attributes if the set has any, and otherwise its class, counted from 0. Self-loops
    are dropped, and duplicate edges merge.

    Args:
        root: The folder that holds the files, as `<name>/raw/<name>_*.txt`. A missing data set is
            downloaded.
        name: The data set's name, such as `"MUTAG"`.
        use_node_attr: Whether `x` starts with the nodes' real-valued attributes.
        use_edge_attr: Whether `edge_attr` starts with the edges' real-valued attributes.
        url: The address of a mirror that serves `<url>/<name>.zip`.

    Returns:
        A list with one `Data` for each graph.
    """
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise ValueError(f"name is {name!r}; expected that of a data set, such as 'MUTAG'")
    home = Path(root).expanduser() / name
    folder = next((f for f in (home / "raw", home, home.parent) if name in sets_in(f)), None)
    if folder is None:
        folder, address = home / "raw", f"{(url or URL).rstrip('/')}/{name}.zip"
        with downloaded(address, folder, "put the files that it holds there") as content:
            _unpack(content, folder, name)
    return separated(read_tu(folder / name, use_node_attr, use_edge_attr, use_graph_attr=True))
