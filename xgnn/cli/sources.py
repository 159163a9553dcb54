"""Works out what `xgnn train --data` was given, and reads it."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from xgnn.data import Data, karate_club, read_edge_list, read_node_table, read_npz
from xgnn.data.batches import separated
from xgnn.data.folder import planetoid_in, read_folder
from xgnn.data.tu_format import read_tu, sets_in


def _option(text: str) -> tuple[str, Any]:
    name, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    if name == "delimiter":
        return name, value.replace("\\t", "\t")
    if name == "features":
        return name, [_value(column) for column in value.split(",")]
    return name, _value(value)


def _value(text: str) -> Any:
    words = {"true": True, "false": False}
    return int(text) if text.removeprefix("-").isdecimal() else words.get(text.lower(), text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--data",
        metavar="PATH",
        help="a data set's folder, an npz or an edge list; default: Zachary's karate club",
    )
    add("--features", metavar="FILE", help="a table with each node's features")
    add(
        "--labels",
        metavar="FILE",
        help="a table with each node's label, in a column called label or else the last",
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
_OF_NODES = ("id", "label", "features")
_OF_BOTH = ("header", "delimiter", "decimal", "encoding", "comments")


def _file_in(folder: Path, *stems: str) -> Path | None:
    found = [
        p for p in sorted(folder.glob("*")) if p.is_file() and p.name.lower().split(".")[0] in stems
    ]
    if found[1:]:
        raise ValueError(f"{folder} holds both {found[0].name} and {found[1].name}; name the files")
    return found[0] if found else None


def _only(options: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in names + _OF_BOTH}


def _with_labels(path: Any, data: Data, options: dict[str, Any]) -> Data:
    options = options | {"features": []}
    labelled = read_node_table(path, Data(**vars(data) | {"y": None}), **options)
    if labelled.y is None:
        options["label"] = -1
        return read_node_table(path, data, **options)
    return labelled


def _both_ways(data: Data) -> Data:
    source, target = np.hstack([data.edge_index, data.edge_index[::-1]])
    index = np.stack(np.divmod(np.unique(source * data.num_nodes + target), data.num_nodes))
    kept = {name: value for name, value in vars(data).items() if not name.startswith("edge_")}
    return Data(**kept, edge_index=index)


def _is_npz(path: Path) -> bool:
    with path.open("rb") as file:
        return b".npy" in (start := file.read(256)) and start.startswith(b"PK")


def read(arguments: argparse.Namespace) -> tuple[Data | list[Data], bool]:
    """One graph, or a list of them; and whether its features came with a standard data set."""
    options, features, labels = dict(arguments.read), arguments.features, arguments.labels
    if unknown := options.keys() - {*_OF_EDGES, *_OF_NODES, *_OF_BOTH}:
        raise ValueError(
            f"--read has {min(unknown)}; "
            f"expected one of {', '.join(_OF_EDGES + _OF_NODES + _OF_BOTH)}"
        )
    path = None if arguments.data is None else Path(arguments.data).expanduser()
    if (
        path is not None
        and path.is_dir()
        and not (planetoid_in(path) or planetoid_in(path / "raw"))
    ):
        for folder in (path / "raw", path):
            if names := sets_in(folder):
                if names[1:] or features or labels or options:
                    raise ValueError(
                        f"{folder} must hold one TU set, and that takes no tables and no --read"
                    )
                graphs = read_tu(folder, names[0], use_node_attr=True)
                return list(map(_both_ways, graphs)) if arguments.undirected else graphs, True
        if (edges := _file_in(path, "edges", "edge_list", "edgelist")) is not None:
            features = features or _file_in(path, "features", "nodes", "node_features")
            labels, path = labels or _file_in(path, "labels", "node_labels", "targets"), edges

    used = _only(options, _OF_NODES) if features or labels else {}
    if path is None or not path.is_file():
        data = karate_club() if path is None else read_folder(path)
    elif _is_npz(path):
        data = read_npz(path)
    else:
        data = read_edge_list(path, **_only(options, _OF_EDGES))
        used |= _only(options, _OF_EDGES)
    if unused := options.keys() - used.keys():
        raise ValueError(f"--read has {min(unused)}, but no file that it applies to is read")
    own = _only(options, _OF_NODES)
    if features is not None:
        data = read_node_table(features, data, **own | ({} if labels is None else {"label": None}))
    if labels is not None:
        data = _with_labels(labels, data, own)
    data = _both_ways(data) if arguments.undirected else data
    is_built_in = features is None and (path is None or not path.is_file())
    return data if data.batch is None else separated(data), is_built_in
