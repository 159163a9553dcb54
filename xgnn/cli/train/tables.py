"""Reads the edge list and the node tables of `xgnn train`, with the options of `--read`."""

import argparse
import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from xgnn.cli.train.leftovers import Leftovers
from xgnn.cli.train.splits import fields_of_split
from xgnn.data import Data
from xgnn.data.fields.names import could_be_a_split
from xgnn.data.io.edge_columns import is_edge_header
from xgnn.data.io.edge_list import edges_in
from xgnn.data.io.node_columns import Wishes, is_node_header
from xgnn.data.io.node_table import nodes_in
from xgnn.data.io.table import Table

Value = bool | int | str | list[bool | int | str]
_OF_TEXT = ("header", "delimiter", "decimal", "encoding", "comments")
_OF_EDGES = ("source", "target", "weight", "relabel", "names", "totals")
_OF_NODES = ("id", "label", "features", "split", "graph", "classes", "isolated", "totals")
_FILES = ("edges", "features", "labels", "split")


def option(text: str) -> tuple[str, Value]:
    name, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    match name.rpartition(".")[2]:
        case "delimiter":
            return name, value.replace("\\t", "\t")
        case "features":
            return name, [_value(column) for column in value.split(",") if column]
        case "classes":
            return name, [*value.split(",")]
    return name, _value(value)


def _value(text: str) -> bool | int | str:
    words = {"true": True, "false": False}
    return int(text) if text.removeprefix("-").isdecimal() else words.get(text.lower(), text)


class Tables:
    """Reads the tables. An option applies to every file, or to one, as in labels.header=true."""

    def __init__(self, options: Iterable[tuple[str, Value]], leftovers: Leftovers) -> None:
        self._options, self._leftovers = dict(options), leftovers
        self._unused = set(self._options)
        known = dict.fromkeys(_OF_EDGES + _OF_NODES + _OF_TEXT)
        for name in self._options:
            file, _, bare = name.rpartition(".")
            if bare not in known or file not in ("", *_FILES):
                raise ValueError(
                    f"--read has {name}; expected one of {', '.join(known)}, alone or after one "
                    f"of {', '.join(_FILES)} and a dot"
                )

    def check_all_applied(self) -> None:
        if self._unused:
            raise ValueError(
                f"--read has {min(self._unused)}, but no file that it applies to is read"
            )

    def _take(self, file: str, names: Sequence[str]) -> dict[str, Any]:
        keys = [key for name in names for key in (name, f"{file}.{name}") if key in self._options]
        self._unused -= set(keys)
        return {key.rpartition(".")[2]: self._options[key] for key in keys}

    @contextlib.contextmanager
    def _opened(self, file: str, path: Path) -> Iterator[Table]:
        is_header = is_edge_header if file == "edges" else is_node_header
        try:
            yield Table(path, is_header, **self._take(file, _OF_TEXT))
        except ValueError as error:
            if "=" not in str(error) or "--read" in str(error):
                raise
            raise ValueError(f"{error}. Give an option as --read {file}.NAME=VALUE") from None

    def edges(self, path: Path) -> Data:
        options = self._take("edges", _OF_EDGES)
        with self._opened("edges", path) as table:
            data, unread = edges_in(table, **options)
        for column in unread:
            if data.edge_weight is None and "weight" not in options and table.has_numbers(column):
                choice = table.option_for(column)
                way_out = f"pass --read weight={choice} if it holds the weights"
                self._leftovers.refuse(str(choice), path, way_out)
            else:
                self._leave_unread(table, column)
        return data

    def _leave_unread(self, table: Table, column: int, way_out: str = "") -> None:
        texts = () if table.is_numeric(column) else table.distinct(column)[1].tolist()
        if could_be_a_split(table.name(column), texts):
            self._leftovers.refuse(table.name(column), table.path, way_out)
        else:
            self._leftovers.mention(table.name(column))

    def nodes(self, data: Data, files: Mapping[str, Path]) -> Data:
        """The graph with its tables of features, of labels and of the split, where it has them."""
        features, labels = files.get("features"), files.get("labels")
        if features and labels and not features.samefile(labels):
            data, other, names = self._added("features", features, data, has_labels=False)
            data, label, _ = self._added("labels", labels, data, has_labels=True)
            if label in names and not label.isdigit():
                raise ValueError(
                    f"{features} has the labels' column {label} too, which would give the "
                    f"answers away; pass --read features.label={label}"
                )
            if other not in ("", label) and "features.label" not in self._options:
                way_out = "name it in --read features= if it is a feature"
                self._leftovers.refuse(other, features, way_out)
        elif path := features or labels:
            file = "features" if features else "labels"
            data = self._added(file, path, data, has_labels=True if labels else None)[0]
        if "split" in files:
            data = self._added("split", files["split"], data, has_labels=False)[0]
        return data

    def _added(
        self, file: str, path: Path, data: Data, has_labels: bool | None
    ) -> tuple[Data, str, list[str]]:
        """The graph with a table's columns, the name of its label column, and its features' names.

        If `has_labels` is False, the options about labels are meant for another table.
        """
        options = self._take(file, [x for x in _OF_NODES if x != "features" or file == x])
        if has_labels is False:
            options |= {"label": self._options.get(f"{file}.label"), "classes": None}
        if file != "features":
            options["features"] = []
        with self._opened(file, path) as table:
            data, columns = nodes_in(table, data, Wishes(**options, needs_label=bool(has_labels)))
        if file == "split" and columns.split is None and not columns.masks:
            self._leftovers.refuse(path.name, path.parent, "give it a column of train, val or test")
        for column in columns.unread:
            if "split" in options or file == "split" or fields_of_split(data):
                self._leftovers.mention(table.name(column))
            else:
                self._leave_unread(table, column, "write a split as train, val and test")
        label = "" if columns.label is None else table.name(columns.label)
        return data, label, [table.header[column] for column in columns.features if table.header]
