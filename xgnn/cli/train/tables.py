"""Reads the edge list and the node tables of `xgnn train`, with the options of `--read`."""

import argparse
import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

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
_OF_COLUMNS = ("id", "label", "features", "split", "graph")
_OF_ROWS = ("classes", "isolated", "totals")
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


class _Added(NamedTuple):
    """The graph with a node table's columns, and their names."""

    data: Data
    label: str  # empty if there is none
    features: list[str]
    has_split: bool


class Tables:
    """An option is for every file that it fits, or for one, as in labels.header=true."""

    def __init__(self, options: Iterable[tuple[str, Value]], leftovers: Leftovers) -> None:
        self._options, self._leftovers = dict(options), leftovers
        self._unused = set(self._options)
        known = dict.fromkeys(_OF_EDGES + _OF_COLUMNS + _OF_ROWS + _OF_TEXT)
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
    def _opened(
        self, file: str, path: Path, is_header: Callable[[Sequence[str]], bool]
    ) -> Iterator[Table]:
        try:
            yield Table(path, is_header, **self._take(file, _OF_TEXT))
        except ValueError as error:
            if "=" not in str(error) or "--read" in str(error):
                raise
            raise ValueError(f"{error}. Give an option as --read {file}.NAME=VALUE") from None

    def edges(self, path: Path) -> Data:
        options = self._take("edges", _OF_EDGES)
        with self._opened("edges", path, is_edge_header) as table:
            data, unread = edges_in(table, **options)
        for column in unread:
            if data.edge_weight is None and "weight" not in options and table.has_numbers(column):
                choice = (table.header and table.header[column]) or column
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

    def nodes(self, data: Data, features: Path | None, labels: Path | None) -> Data:
        if features is not None and (labels is None or features.samefile(labels)):
            return self._added("features", features, data, needs_label=labels is not None).data
        if labels is None:
            return data
        if features is None:
            return self._added("labels", labels, data, needs_label=True).data
        first = self._added("features", features, data, labels_follow=True)
        second = self._added("labels", labels, first.data, needs_label=True)
        if second.label in first.features and not second.label.isdigit():
            raise ValueError(
                f"{features} has the labels' column {second.label} too, which would give the "
                f"answers away; pass --read features.label={second.label}"
            )
        if first.label not in ("", second.label) and "features.label" not in self._options:
            way_out = "name it in --read features= if it is a feature"
            self._leftovers.refuse(first.label, features, way_out)
        return second.data

    def split(self, data: Data, path: Path) -> Data:
        added = self._added("split", path, data, labels_follow=True)
        if not added.has_split:
            self._leftovers.refuse(path.name, path.parent, "give it a column of train, val or test")
        return added.data

    def _added(
        self,
        file: str,
        path: Path,
        data: Data,
        needs_label: bool = False,
        labels_follow: bool = False,
    ) -> _Added:
        """With `labels_follow`, another table has the labels, and the options about them."""
        names = [name for name in _OF_COLUMNS + _OF_ROWS if name != "features" or file == name]
        options = self._take(file, names)
        if labels_follow:
            options |= {"label": self._options.get(f"{file}.label"), "classes": None}
        if file != "features":
            options["features"] = []
        wishes = Wishes(needs_label=needs_label)._replace(
            **{name: options[name] for name in Wishes._fields if name in options}
        )
        with self._opened(file, path, is_node_header) as table:
            added, columns = nodes_in(table, data, wishes)
        is_settled = "split" in options or file == "split" or fields_of_split(added)
        for column in columns.unread:
            if is_settled:
                self._leftovers.mention(table.name(column))
            else:
                self._leave_unread(table, column, "write a split as train, val and test")
        label = "" if columns.label is None else table.name(columns.label)
        features = [table.header[column] for column in columns.features if table.header]
        return _Added(added, label, features, columns.split is not None or bool(columns.masks))
