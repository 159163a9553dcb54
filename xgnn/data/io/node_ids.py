"""Decides which node each row of a table is about: by a column of ids, or else by position."""

import contextlib
import re

import numpy as np
from numpy.typing import NDArray

from xgnn.core.record import Data
from xgnn.data.fields.names import plain, words_of
from xgnn.data.io.ids import Ids, among, as_names, ids_in, is_named, loosely, numbered, unique
from xgnn.data.io.layout import is_counted
from xgnn.data.io.numerals import is_number
from xgnn.data.io.stray_rows import HEADER_OPTION
from xgnn.data.io.table import Table

_ID_WORDS = {"id", "idx", "key", "name", "uid", "node", "vertex"}
_THINGS = {"user", "person", "member", "account", "customer", "author", "paper", "item", "product"}
_THINGS |= {"protein", "gene"}
_CODE = re.compile(r"[^\d\s.,+-]*-?\d+")  # such as 17 or P17
_MANY = 100  # so many whole numbers with no repeat are seldom measurements


def ids_on_edges(data: Data) -> Ids:
    """The distinct nodes that have an edge, under the ids that the edge list uses."""
    ends = np.ravel(data.edge_index) if data.num_edges else np.zeros(0, np.int64)
    nodes = np.sort(unique(ends)).astype(np.int64)
    return nodes if data.node_ids is None else np.asarray(data.node_ids)[nodes]


def is_called_id(name: str) -> bool:
    """Whether a name suggests ids, as paperID and user do, and as acid does not."""
    is_thing = plain(name).removesuffix("id") in _THINGS
    return is_thing or bool(_ID_WORDS.intersection(words_of(name)[-1:]))


def _ids_like(table: Table, column: int, used: Ids) -> Ids:
    """The column as ids of the same kind as `used`. It is empty if the column cannot be those."""
    values = table.columns[column]
    if values.dtype.kind != "b" and not (values.dtype.kind == "f" and (values % 1).any()):
        with contextlib.suppress(ValueError):
            return ids_in(table, column, is_named(used) or None)
    return used[:0]


def _names_every_node(table: Table, column: int, used: Ids) -> bool:
    start = table.columns[column][:_MANY]  # which rules out most features at little cost
    if len(table) < len(used) or len(unique(start)) < len(start):
        return False
    ids = _ids_like(table, column, used)
    return len(unique(ids)) == len(table) and bool(among(used, ids).all())


def _could_be_ids(table: Table, column: int, used: Ids) -> bool:
    """Whether it is like a column of ids in which some are wrong, repeated or of another kind."""
    if not table.is_numeric(column):
        texts = table.distinct(column)[1]
        return 4 * len(texts) >= 3 * len(table) and all(map(_CODE.fullmatch, texts[texts != ""]))
    count = len(unique(ids := _ids_like(table, column, used[:0])))
    if table.header is not None and is_called_id(table.header[column]):
        return 2 * count > len(ids)
    if count == len(ids) > 3:
        is_run = int(ids.max()) - int(ids.min()) == count - 1
        if is_run or (count >= _MANY and table.header is None):
            return True
    return 4 * count >= 3 * len(ids) > 6 and 2 * int(among(ids, used).sum()) > len(ids)


def guess_id_column(table: Table, data: Data, used: Ids, candidates: list[int]) -> int | None:
    """Finds the ids where no column has a usual name. `candidates` have no other meaning yet."""
    counters = table.counters()
    own = [column for column in candidates if column not in counters]
    called = [column for column in own if table.header and is_called_id(table.header[column])]
    # An index column of pandas or R is tried after the table's own, and last if it counts the rows.
    index = [column for column in sorted(counters) if not own or column < own[0]][-1:]
    shuffled = [column for column in index if not table.counts_rows(column)]
    likely = dict.fromkeys(own[:1] + called + shuffled)
    for column in likely:
        if _names_every_node(table, column, used):
            return column
    has_index = any(_names_every_node(table, column, used) for column in index)
    if not has_index and (data.node_ids is not None or len(table) < data.num_nodes):
        # Positions will not do, so any column that has some of the edges' ids is better.
        choices = shuffled + own[:1] + called if shuffled == index else called + own[:1] + index
        return next((x for x in choices if among(_ids_like(table, x, used), used).any()), None)
    for column in shuffled + own:
        if column in likely:
            is_doubtful = column in shuffled or _could_be_ids(table, column, used)
        else:  # where these count the rows, both readings give each node the same row
            is_doubtful = (
                len(used) > 3
                and _names_every_node(table, column, used)
                and not np.array_equal(table.columns[column], np.arange(len(table)))
            )
        if is_doubtful:
            raise ValueError(
                f"{table.path}: {table.name(column)} could hold the nodes' ids or a feature; pass "
                f"id={table.option_for(column)!r}, or id=False if the rows are in the nodes' order"
            )
    return index[0] if has_index else None


def check_first_node(table: Table, column: int | None, data: Data, used: Ids) -> None:
    """Refuses a first row that could be either a header or an isolated node."""
    if not table.may_start_with_header:
        return
    fields = table.first_row()
    others = [field for place, field in enumerate(fields) if place != column]
    if column is None:
        is_doubtful = is_counted(fields) and len(table) > data.num_nodes
    elif fields[column] in as_names(used if data.node_ids is None else data.node_ids):
        is_doubtful = False
    elif is_number(fields[column]):
        is_doubtful = is_counted(fields)
    else:
        steps = np.diff([int(x) for x in others]) if all(map(str.isdecimal, others)) else [0]
        is_doubtful = (
            is_called_id(fields[column])
            or is_counted(others)
            or set(steps) == {1}  # as years are
            or not any(map(is_number, others))
        )
    if is_doubtful:
        raise table.fault(0, f"it could be a header or a node; {HEADER_OPTION}")


def _check_strangers(table: Table, column: int, ids: Ids, used: Ids) -> None:
    """Refuses ids that are on no edge, if they may be misspellings of the edges' ids."""
    strangers, lacking = ~among(ids, used), used[~among(used, ids)]
    if not strangers.any() or not lacking.size:
        return
    if 2 * strangers.sum() > len(ids) and 2 * len(lacking) > len(used):
        cause = f"while nodes such as {lacking[:1].tolist()[0]!r} have no row"
    elif is_named(ids):
        spellings = {loosely(name).lstrip("0") for name in lacking}
        strangers[strangers] = [loosely(name).lstrip("0") in spellings for name in ids[strangers]]
        cause = "where it is spelled another way"
    else:
        is_one_off = {ids.min(), used.min()} == {0, 1} and len(lacking) == 1
        strangers &= is_one_off and among(used + ids.min() - used.min(), ids).all()
        cause = "and one file may count from 0 and the other from 1"
    if strangers.any():
        way_out = "make the ids agree, pass id= with another column or False, or pass isolated=True"
        cause = f"which is on no edge, {cause}; {way_out} to add such nodes"
        raise table.fault(strangers, cause, column)


def _can_be_renumbered(data: Data) -> bool:
    """Whether only the edges depend on the nodes' numbers, and no field of rows or indices does."""
    return not any(
        data.num_nodes in np.shape(x)[:2]
        or (name != "y" and isinstance(x, np.ndarray) and x.ndim and x.dtype.kind in "iu")
        for name, x in vars(data).items()
        if name not in ("node_ids", "class_names") and not name.startswith("edge_")
    )


def nodes_of_rows(
    table: Table, column: int | None, data: Data, used: Ids, isolated: bool | None
) -> tuple[Data, NDArray[np.intp]]:
    """A copy of the graph, with any further nodes; and each row's node."""
    import pandas

    can_grow = _can_be_renumbered(data) and isolated is not False
    if column is None:
        fits = len(table) == data.num_nodes or (can_grow and len(table) > data.num_nodes)
        if data.node_ids is not None or not fits:
            raise ValueError(
                f"{table.path} has {len(table)} rows and no ids, for {data.num_nodes} nodes"
                f"{' with ids of their own' * (data.node_ids is not None)}; pass id= with a column"
            )
        return Data(**vars(data) | {"num_nodes": len(table)}), np.arange(len(table))
    known = None if data.node_ids is None else np.asarray(data.node_ids)
    ids = ids_in(table, column, (known is not None and is_named(known)) or None)
    if (twice := pandas.Series(ids).duplicated().to_numpy()).any():
        raise table.fault(twice, "which an earlier row has too", column)
    if can_grow:  # the nodes are those that the edges or this table name
        ends = np.ravel(data.edge_index if known is None else known[data.edge_index])
        if is_named(ids) and not is_named(used):
            used, ends = as_names(used), as_names(ends)
        if not isolated:
            _check_strangers(table, column, ids, used)
        ranks, known = numbered(np.concatenate([ends, ids]))
        is_plain = known.dtype != object and (known == np.arange(len(known))).all()
        changes = {"edge_index": ranks[: ends.size].reshape(2, -1), "num_nodes": len(known)}
        data = Data(**vars(data) | changes | {"node_ids": None if is_plain else known})
    index = pandas.RangeIndex(data.num_nodes) if known is None else pandas.Index(known)
    nodes = (index.astype(str) if is_named(ids) else index).get_indexer(ids)
    if (nodes < 0).any():
        raise table.fault(nodes < 0, "which is no node of the graph", column)
    return Data(**vars(data)), nodes
