"""Works out what `xgnn train --data` was given, and reads it."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xgnn.cli.train import recipe
from xgnn.cli.train.leftovers import Leftovers
from xgnn.cli.train.splits import Rows, fields_of_split, find_split
from xgnn.cli.train.tables import Tables, option
from xgnn.data import Data, karate_club, read_npz
from xgnn.data.datasets.folder import planetoid_in, read_folder
from xgnn.data.datasets.tu import read_tu, sets_in
from xgnn.data.fields.names import PARTS, could_be_a_split, mentions_a_split
from xgnn.data.fields.separation import separated

_WEIGHTS = ("edge_weight", "edge_weights", "weight", "weights", "edge_value", "edge_values")
_LEARNT = ("edge_index", "num_nodes", "x", "y", "batch", "edge_weight")
_DESCRIPTIONS = ("node_ids", "class_names")
_DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".npy", ".npz", ".json", ".gz", ".bz2", ".xz"}


class Source(NamedTuple):
    graphs: Data | list[Data]
    is_built_in: bool  # whether its features came with a standard data set
    splits: int  # how many it has of its own
    unused: list[str]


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
        type=option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an option of the readers, such as source=from or labels.header=true",
    )
    add(
        "--ignore",
        action="append",
        default=[],
        metavar="NAME",
        help="an array, a column of the edges or a file to train without, such as edge_weight",
    )


class _Files(NamedTuple):
    graph: Path | None
    features: Path | None
    labels: Path | None
    split: Path | None = None


def _file_in(folder: Path, leftovers: Leftovers, *stems: str) -> Path | None:
    found = [
        p for p in sorted(folder.glob("*")) if p.is_file() and p.name.lower().split(".")[0] in stems
    ]
    found = [path for path in found if not leftovers.is_ignored(path.name)]
    if found[1:]:
        raise ValueError(f"{folder} holds both {found[0].name} and {found[1].name}; name the files")
    return found[0] if found else None


def _account_for(folder: Path, others: list[Path], leftovers: Leftovers) -> None:
    """The entries of a data set's folder that are not read."""
    for path in others:
        if path.suffix.lower() not in _DATA_SUFFIXES and not path.is_dir():
            continue
        if mentions_a_split(path.name) or path.name.lower().split(".")[0] in _WEIGHTS:
            way_out = "put a split or weights in a column of the nodes' or the edges' table"
            leftovers.refuse(path.name, folder, way_out)
        elif path.is_file():
            leftovers.mention(path.name)


def _in_folder(folder: Path, given: _Files, leftovers: Leftovers) -> _Files:
    if (edges := _file_in(folder, leftovers, "edges", "edge_list", "edgelist")) is None:
        return given
    files = _Files(
        edges,
        given.features or _file_in(folder, leftovers, "features", "nodes", "node_features"),
        given.labels or _file_in(folder, leftovers, "labels", "node_labels", "targets"),
        _file_in(folder, leftovers, "split", "splits"),
    )
    read = {path.resolve() for path in files if path}
    others = [path for path in sorted(folder.glob("[!.]*")) if path.resolve() not in read]
    _account_for(folder, others, leftovers)
    return files


def _tu_set(folder: Path, name: str, leftovers: Leftovers) -> list[Data]:
    parts = {p.stem.removeprefix(f"{name}_"): p for p in sorted(folder.glob(f"{name}_*.txt"))}
    read = {"A", "graph_indicator", "node_labels", "node_attributes", "graph_labels"}
    has_classes = "graph_labels" in parts
    if not has_classes:
        read.add("graph_attributes")
    for part, path in parts.items():
        if part == "edge_attributes" or mentions_a_split(part):
            leftovers.refuse(path.name, folder)
        elif part not in read:  # the sets' published results leave out the edges' labels too
            leftovers.mention(path.name)
    graphs = read_tu(folder, name, use_node_attr=True, use_graph_attr=not has_classes)
    return [leftovers.without_ignored(graph) for graph in graphs]


def _is_npz(path: Path) -> bool:
    with path.open("rb") as file:
        return b".npy" in (start := file.read(256)) and start.startswith(b"PK")


def _with_weights(data: Data, model: str, where: object) -> Data:
    """With them as `edge_weight`, if they are not all 1 and `model` can take them."""
    names = [name for name in _WEIGHTS if np.ndim(vars(data).get(name, 0))]
    if not names:
        return data
    name, weights = names[0], np.asarray(vars(data)[names[0]])
    weights = weights.ravel() if weights.shape[1:] == (1,) else weights
    way_out = f"pass --ignore {name} to train without them"
    is_real = weights.dtype.kind in "biuf" and (abs(weights * 1.0) < 3e38).all()
    if weights.shape != (data.num_edges,) or not is_real:
        raise ValueError(
            f"{where} has {name} as {weights.dtype} {list(weights.shape)}; expected a finite "
            f"weight for each of {data.num_edges} edges. Mend them, or {way_out}"
        )
    others = {key: value for key, value in vars(data).items() if key != name}
    if (weights == 1).all():
        return Data(**others)
    able = [key for key, value in recipe.MODELS.items() if weights.min() >= value.lowest_weight]
    if model not in able:
        raise ValueError(
            f"{where} has {'negative ' * bool(weights.min() < 0)}edge weights, which --model "
            f"{model} cannot use; pass --model {' or '.join(able)}, or {way_out}"
        )
    return Data(**others, edge_weight=weights.astype(np.float32))


def _account_for_fields(data: Data, where: object, leftovers: Leftovers) -> None:
    of_batch = () if data.batch is None else ("ptr", "num_graphs")
    known = {*_LEARNT, *_DESCRIPTIONS, *of_batch, *fields_of_split(data)}
    for name, value in vars(data).items():
        if name in known:
            continue
        array = np.asarray(value)
        if array.ndim and (array.dtype.kind not in "OSU" or mentions_a_split(name)):
            leftovers.refuse(name, where)
        elif array.ndim and could_be_a_split(name, set(array.astype(str).flat)):
            leftovers.refuse(name, where, "call it split if it holds train, val and test")
        else:
            leftovers.mention(name)


def _both_ways(data: Data) -> Data:
    """Duplicates' weights add up, and an edge that is listed both ways gets the mean of the two."""
    count, (source, target) = data.num_nodes, data.edge_index
    listed, groups = np.unique(source * count + target, return_inverse=True)
    source, target = np.divmod(listed, count)
    keys, pairs = np.unique([listed, target * count + source], return_inverse=True)
    kept = {name: value for name, value in vars(data).items() if not name.startswith("edge_")}
    merged = Data(**kept, edge_index=np.stack(np.divmod(keys, count)))
    if data.edge_weight is not None:
        sums = np.bincount(pairs.ravel(), np.tile(np.bincount(groups, data.edge_weight), 2))
        merged.edge_weight = (sums / np.bincount(pairs.ravel())).astype(np.float32)
    return merged


def _split(data: Data, number: int | None) -> tuple[Data | list[Data], int]:
    """The graph or its graphs, with only what is learnt from and one split; and how many it had."""
    learnt = Data(**{name: getattr(data, name) for name in _LEARNT})
    rows = Rows("nodes", data.num_nodes)
    if data.batch is not None:
        if not 0 <= data.batch.min(initial=0) <= data.batch.max(initial=0) < data.num_nodes:
            raise ValueError("batch must hold each node's graph, numbered from 0")
        rows = Rows("graphs", int(data.batch.max()) + 1, data.batch)
    split, count = find_split(data, rows, number)
    graphs = [learnt] if data.batch is None else separated(learnt)
    for part, mask in zip(PARTS, split, strict=True):
        for graph, own in zip(graphs, np.split(mask, len(graphs)), strict=True):
            setattr(graph, f"{part}_mask", own)
    return learnt if data.batch is None else graphs, count


def _graph(files: _Files, tables: Tables, leftovers: Leftovers) -> Data:
    if (path := files.graph) is None or not path.is_file():
        data = karate_club() if path is None else read_folder(path)
    else:
        data = read_npz(path) if _is_npz(path) else tables.edges(path)
    data = tables.nodes(leftovers.without_ignored(data), files.features, files.labels)
    data = data if files.split is None else tables.split(data, files.split)
    return leftovers.without_ignored(data)


def read(arguments: argparse.Namespace) -> Source:
    leftovers = Leftovers(arguments.ignore)
    tables = Tables(arguments.read, leftovers)
    named = arguments.data, arguments.features, arguments.labels
    path, features, labels = (None if name is None else Path(name).expanduser() for name in named)
    files = _Files(path, features, labels)
    if (
        path is not None
        and path.is_dir()
        and not (planetoid_in(path) or planetoid_in(path / "raw"))
    ):
        for folder in (path / "raw", path):
            if names := sets_in(folder):
                if names[1:] or features or labels or arguments.read or arguments.split:
                    raise ValueError(
                        f"{folder} must hold one TU set, and that takes no tables, no --read and "
                        "no --split"
                    )
                graphs = _tu_set(folder, names[0], leftovers)
                leftovers.check_all_were_found()
                graphs = list(map(_both_ways, graphs)) if arguments.undirected else graphs
                return Source(graphs, True, 0, leftovers.names)
        files = _in_folder(path, files, leftovers)

    data = _graph(files, tables, leftovers)
    tables.check_all_applied()
    leftovers.check_all_were_found()
    data = _with_weights(data, arguments.model, files.graph)
    _account_for_fields(data, files.graph, leftovers)
    if data.y is None:
        raise ValueError("the data set has no labels; give a table of the nodes' with --labels")
    found, splits = _split(_both_ways(data) if arguments.undirected else data, arguments.split)
    is_built_in = files.features is None and (files.graph is None or not files.graph.is_file())
    return Source(found, is_built_in, splits, leftovers.names)
