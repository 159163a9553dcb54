"""Works out what `xgnn train --data` was given, and reads it."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from xgnn.data import Data, karate_club, read_edge_list, read_node_table, read_npz
from xgnn.data.batches import separated
from xgnn.data.folder import read_folder
from xgnn.data.tu_format import read_tu, sets_in


def _option(text: str) -> tuple[str, Any]:
    name, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    words = {"true": True, "false": False}
    return name, int(value) if value.lstrip("-").isdecimal() else words.get(value.lower(), value)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--data",
        metavar="PATH",
        help="a data set's folder, an npz or an edge list; default: Zachary's karate club",
    )
    add("--features", metavar="FILE", help="a table with a row for each node")
    add(
        "--labels",
        metavar="FILE",
        help="the same, with the labels in a column called label, or else the last",
    )
    add("--undirected", action="store_true", help="add the reverse of each edge that lacks one")
    add(
        "--read",
        type=_option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an option of the readers, such as source=from or decimal=,",
    )


_OF_EDGES = ("source", "target", "weight", "relabel", "names")
_OF_NODES = ("id", "label")
_OF_BOTH = ("header", "delimiter", "decimal", "encoding", "comments")


def _file_in(folder: Path, *stems: str) -> Path | None:
    found = [
        p for p in sorted(folder.glob("*")) if p.is_file() and p.name.lower().split(".")[0] in stems
    ]
    if found[1:]:
        raise ValueError(f"{folder} holds both {found[0].name} and {found[1].name}; name the files")
    return found[0] if found else None


def _with_labels(path: Any, data: Data, options: dict[str, Any]) -> Data:
    labelled = read_node_table(path, Data(**vars(data) | {"y": None}), features=[], **options)
    if labelled.y is None:
        return read_node_table(path, data, features=[], **options | {"label": -1})
    return labelled


def read(arguments: argparse.Namespace) -> Data | list[Data]:
    """One graph, or a list of them."""
    options, features, labels = dict(arguments.read), arguments.features, arguments.labels
    if unknown := options.keys() - {*_OF_EDGES, *_OF_NODES, *_OF_BOTH}:
        raise ValueError(
            f"--read has {min(unknown)}; "
            f"expected one of {', '.join(_OF_EDGES + _OF_NODES + _OF_BOTH)}"
        )
    path = None if arguments.data is None else Path(arguments.data).expanduser()
    if path is not None and path.is_dir():
        for folder in (path / "raw", path):
            if names := sets_in(folder):
                if names[1:] or features or labels:
                    raise ValueError(
                        f"{folder} must hold one TU set, and that takes no other tables"
                    )
                return read_tu(folder, names[0], use_node_attr=True)
        if (edges := _file_in(path, "edges", "edge_list", "edgelist")) is not None:
            features = features or _file_in(path, "features", "nodes", "node_features")
            labels, path = labels or _file_in(path, "labels", "node_labels", "targets"), edges

    if path is None or not path.is_file():
        data = karate_club() if path is None else read_folder(path)
    else:
        with path.open("rb") as file:
            is_npz = b".npy" in (start := file.read(256)) and start.startswith(b"PK")
        own = {name: value for name, value in options.items() if name not in _OF_NODES}
        data = read_npz(path) if is_npz else read_edge_list(path, **own)
    own = {name: value for name, value in options.items() if name not in _OF_EDGES}
    if features is not None:
        data = read_node_table(features, data, **own | ({} if labels is None else {"label": None}))
    if labels is not None:
        data = _with_labels(labels, data, own)
    if arguments.undirected:
        data.edge_index, data.edge_weight, data.edge_attr = _both_ways(data), None, None
    return data if data.batch is None else separated(data)


def _both_ways(data: Data) -> Any:
    source, target = np.hstack([data.edge_index, data.edge_index[::-1]])
    return np.stack(np.divmod(np.unique(source * data.num_nodes + target), data.num_nodes))
