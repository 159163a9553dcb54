"""Decides what each column of a parsed table of nodes means, by its name and its values."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from xgnn.core.record import Data
from xgnn.data.fields.names import PART_OF, plain, split_name
from xgnn.data.io.ids import Ids, unique
from xgnn.data.io.node_ids import guess_id_column, is_called_id
from xgnn.data.io.table import Column, Table

IDS = {"id", "node", "nodeid", "vertex", "vertexid", "nid"}
LABELS = {"label", "labels", "class", "target", "category"}
_GRAPHS = {"graph", "graphid", "batch"}


class Wishes(NamedTuple):
    """The caller's options. None leaves a choice to the reader, and False asks for no column."""

    id: Column = None
    label: Column = None
    split: Column = None
    graph: Column = None
    features: Sequence[int | str] | None = None
    classes: Sequence[int | str] | None = None
    isolated: bool | None = None
    totals: bool | None = None
    needs_label: bool = False  # whether, failing a usual name, the last column holds the labels


class NodeColumns(NamedTuple):
    id: int | None
    label: int | None
    split: int | None  # a column of words such as train
    masks: dict[int, str]  # columns of 0 and 1, with their part of the split
    graph: int | None
    features: list[int]
    unread: list[int]


def is_node_header(fields: Sequence[str]) -> bool:
    return any(plain(field) in IDS | LABELS for field in fields)


def _is_binary(table: Table, column: int) -> bool:
    return table.is_numeric(column) and bool(np.isin(table.columns[column], (0, 1)).all())


def _holds_a_split(table: Table, column: int) -> bool:
    """Whether a column holds only words such as train and test, whatever it is called."""
    if table.is_numeric(column):
        return False
    words = {text.lower() for text in set(table.texts(column))} - {""}
    return len(words) > 1 and words <= PART_OF.keys()


def _masks(table: Table, free: Collection[int]) -> dict[int, str]:
    """Columns of 0 and 1 such as train_mask. A bare train or test may also be a feature's name."""
    names = {c: name for c in free if table.header and (name := split_name(table.header[c]))}
    names = {c: name for c, name in names.items() if _is_binary(table, c)}
    if masks := {column: name.part for column, name in names.items() if name.is_mask}:
        # Beside train_mask, an is_test that marks only other rows is the rest of the split.
        marked = np.any([table.columns[column] for column in masks], 0)
        rest = {c: name.part for c, name in names.items() if name.part not in masks.values()}
        return masks | {c: part for c, part in rest.items() if not table.columns[c][marked].any()}
    masks = {column: name.part for column, name in names.items() if not name.number}
    if set(masks.values()) <= {"val"}:  # as in is_valid
        return {}
    first = min(masks)
    is_bare = len(masks) == 1 and plain(table.name(first)) in PART_OF
    if is_bare or np.sum([table.columns[column] for column in masks], 0).max() > 1:
        raise ValueError(
            f"{table.path}: {table.name(first)} could mark a part of the split or be a feature; "
            f"pass split={table.option_for(first)!r} or split=False"
        )
    return masks


def _split(table: Table, given: Column, free: list[int]) -> tuple[int | None, dict[int, str]]:
    if given is False:
        return None, {}
    column = table.find("split", given, {"split"}, free)
    if column is None:
        found = [column for column in free if _holds_a_split(table, column)]
        if found[1:]:
            names = " and ".join(map(table.name, found[:2]))
            raise ValueError(f"{table.path}: {names} both hold a split; pass split= with one")
        return (found[0], {}) if found else (None, _masks(table, free))
    if (name := split_name(table.name(column))) and _is_binary(table, column):
        return None, (name.is_mask and _masks(table, free)) or {column: name.part}
    return column, {}


def _last_as_label(table: Table, free: list[int]) -> int:
    if not free:
        raise ValueError(f"{table.path} has no column of labels; pass label= with one")
    if len(free) > 1 and all(_is_binary(table, column) for column in free[-2:]):
        raise ValueError(
            f"{table.path}: {table.name(free[-1])} could hold the labels, or be one of several "
            "columns of 0 and 1 that do; pass label= with a column"
        )
    return free[-1]


def _check_features(table: Table, columns: list[int]) -> None:
    """Refuses to take a second column of ids, or an old pandas index, as a feature by default."""
    for column in columns if table.header and len(table) > 2 else ():
        values, name = table.columns[column], table.name(column)
        is_suspect = is_called_id(name) or plain(name) in ("index", "level0")
        if is_suspect and values.dtype.kind == "i" and len(unique(values)) == len(values):
            raise ValueError(
                f"{table.path}: {name} could be a feature, or only tell the rows apart; "
                "pass features= with the columns that are features"
            )


def node_columns(table: Table, data: Data, used: Ids, wishes: Wishes) -> NodeColumns:
    """Gives each column its meaning. An option overrides what the column's name suggests."""
    wanted = [wishes.features] if isinstance(wishes.features, str | int) else wishes.features
    found = [table.find("features", name) for name in (() if wanted is None else wanted)]
    features = [column for column in found if column is not None]
    taken = {table.find(x, getattr(wishes, x)) for x in ("id", "label", "split", "graph")}
    taken.update(features)

    def free() -> list[int]:
        return [column for column in range(table.width) if column not in taken]

    ids = table.find("id", wishes.id, IDS, free() + features)
    label = table.find("label", wishes.label, LABELS, free())
    graph = table.find("graph", wishes.graph, _GRAPHS, free())
    taken |= {ids, label, graph}
    split, masks = _split(table, wishes.split, free())
    taken |= {split, *masks}
    if ids is None and wishes.id is None and table.width > 1:
        ids = guess_id_column(table, data, used, free())
    taken |= {ids, *table.counters()}
    if label is None and wishes.needs_label:
        taken.add(label := _last_as_label(table, free()))
    if wanted is not None:
        return NodeColumns(ids, label, split, masks, graph, features, free())
    if wishes.id is not False:
        _check_features(table, free())
    return NodeColumns(ids, label, split, masks, graph, free(), [])
