"""Works out what `xgnn train --data` was given, and reads it."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xgnn.cli.train import recipe
from xgnn.cli.train.leftovers import Leftovers
from xgnn.cli.train.splits import fields_of_split, find_split
from xgnn.cli.train.tables import Tables, option
from xgnn.data import Data, karate_club, read_npz
from xgnn.data.datasets.folder import planetoid_in, read_folder
from xgnn.data.datasets.tu import read_tu, sets_in
from xgnn.data.fields.names import MASKS, could_be_a_split, mentions_a_split

_WEIGHTS = ("edge_weight", "edge_weights", "weight", "weights", "edge_value", "edge_values")
_LEARNT = ("edge_index", "num_nodes", "x", "y", "batch", "edge_weight")
_DESCRIPTIONS = ("node_ids", "class_names")
_STEMS = {
    "data": ("edges", "edge_list", "edgelist"),
    "features": ("features", "nodes", "node_features"),
    "labels": ("labels", "node_labels", "targets"),
    "split": ("split", "splits"),
}
_DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".npy", ".npz", ".json", ".gz", ".bz2", ".xz", ".zst"}


class Source(NamedTuple):
    data: Data  # with a `batch`, its graphs are classified, and the masks have a row for each
    is_built_in: bool  # whether its features came with a standard data set
    splits: int  # how many it has of its own
    unused: list[str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("data").add_argument
    add(
        "--data",
        metavar="PATH",
        help="a Planetoid or TU data set's folder, a folder of tables, an npz file or an edge "
        "list (default: Zachary's karate club, which is built in)",
    )
    add("--features", metavar="FILE", help="a table with a row of features for each node")
    add(
        "--labels",
        metavar="FILE",
        help="a table with each node's label, in a column called label, or else in the last column",
    )
    add(
        "--undirected",
        action="store_true",
        help="add the reverse of each edge that lacks one, and merge duplicate edges",
    )
    add(
        "--read",
        type=option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an option of read_edge_list or read_node_table, such as source=from; with a "
        "prefix, as in labels.header=true, it applies to one file; may be repeated",
    )
    add(
        "--ignore",
        action="append",
        default=[],
        metavar="NAME",
        help="train without this array, column or file, such as edge_weight; may be repeated",
    )


def _stem(path: Path) -> str:
    return path.name.lower().split(".")[0]


def _in_folder(folder: Path, given: dict[str, Path], leftovers: Leftovers) -> dict[str, Path]:
    """A folder's files by role, together with the `given` ones. Empty if it has no edge list."""
    entries = [path for path in sorted(folder.glob("[!.]*")) if not leftovers.is_ignored(path.name)]
    files = {role: path for role, path in given.items() if role != "data"}
    for role in [role for role in _STEMS if role not in files]:
        found = [path for path in entries if path.is_file() and _stem(path) in _STEMS[role]]
        if found[1:]:
            raise ValueError(
                f"{folder} holds both {found[0].name} and {found[1].name}; name the files"
            )
        if found:
            files[role] = found[0]
        elif role == "data":
            return {}
    read = {path.resolve() for path in files.values()}
    for path in entries:
        if path.resolve() not in read and (path.suffix.lower() in _DATA_SUFFIXES or path.is_dir()):
            if mentions_a_split(path.name) or _stem(path) in _WEIGHTS:
                way_out = "put a split or weights in a column of the nodes' or the edges' table"
                leftovers.refuse(path.name, folder, way_out)
            elif path.is_file():
                leftovers.mention(path.name)
    return files


def _tu_set(folder: Path, name: str, leftovers: Leftovers) -> Data:
    parts = {p.stem.removeprefix(f"{name}_"): p for p in sorted(folder.glob(f"{name}_*.txt"))}
    targets = "graph_labels" if "graph_labels" in parts else "graph_attributes"
    for part, path in parts.items():
        if part == "edge_attributes" or mentions_a_split(part):
            leftovers.refuse(path.name, folder)
        elif part not in ("A", "graph_indicator", "node_labels", "node_attributes", targets):
            leftovers.mention(path.name)  # the published results leave out edge labels too
    data = read_tu(folder / name, True, False, use_graph_attr=targets == "graph_attributes")
    # As many labels as nodes are taken to be the nodes'.
    y = data.y[data.batch] if np.shape(data.y) == data.batch.shape else data.y
    return Data(x=data.x, edge_index=data.edge_index, y=y, batch=data.batch)


def _graph(files: dict[str, Path], tables: Tables, leftovers: Leftovers) -> Data:
    """What `--data` names. The tables that a folder holds are added to `files`."""
    if (path := files.get("data")) is None:
        return karate_club()
    if path.is_dir() and not (planetoid_in(path) or planetoid_in(path / "raw")):
        for folder in (path / "raw", path):
            if names := sets_in(folder):
                if names[1:] or len(files) > 1:
                    raise ValueError(f"{folder} must hold one TU set, and that takes no tables")
                return _tu_set(folder, names[0], leftovers)
        files |= _in_folder(path, files, leftovers)
    if not (path := files["data"]).is_file():
        return read_folder(path)
    with path.open("rb") as file:
        is_npz = (start := file.read(256)).startswith(b"PK") and b".npy" in start
    return read_npz(path) if is_npz else tables.edges(path)


def _with_weights(data: Data, model: str, where: object) -> Data:
    """The graph with its weights as `edge_weight`, unless all are 1. `model` must take them."""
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
    """Makes the graph undirected. Duplicates' weights add up, and two directions are averaged."""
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


def read(arguments: argparse.Namespace) -> Source:
    leftovers = Leftovers(arguments.ignore)
    tables = Tables(arguments.read, leftovers)
    named = {role: vars(arguments).get(role) for role in ("data", "features", "labels")}
    files = {role: Path(name).expanduser() for role, name in named.items() if name is not None}
    data = leftovers.without_ignored(_graph(files, tables, leftovers))
    data = leftovers.without_ignored(tables.nodes(data, files))
    tables.check_all_applied()
    leftovers.check_all_were_found()
    data = _with_weights(data, arguments.model, where := files.get("data"))
    _account_for_fields(data, where, leftovers)
    if data.y is None:
        raise ValueError("the data set has no labels; give a table of the nodes' with --labels")
    data = _both_ways(data) if arguments.undirected else data
    masks, splits = find_split(data, arguments.split)
    learnt = {name: getattr(data, name) for name in _LEARNT} | dict(zip(MASKS, masks, strict=True))
    is_built_in = "features" not in files and (where is None or not where.is_file())
    return Source(Data(**learnt), is_built_in, splits, leftovers.names)
