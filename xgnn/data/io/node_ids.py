"""Decides whose row is whose in a table of nodes: by a column of ids, or else by position."""

import re

import numpy as np
from numpy.typing import NDArray

from xgnn.core.record import Data
from xgnn.data.fields.names import plain, words_of
from xgnn.data.io.ids import (
    Ids,
    among,
    as_names,
    ids_in,
    is_named,
    loosely,
    numbered,
)
from xgnn.data.io.numerals import NUMBER
from xgnn.data.io.stray_rows import HEADER_OPTION, is_counted
from xgnn.data.io.table import Table

_ID_WORDS = {"id", "idx", "key", "name", "uid", "node", "vertex"}
_THINGS = {"user", "person", "member", "account", "customer", "author", "paper", "item", "product"}
_THINGS |= {"protein", "gene"}
_CODE = re.compile(r"[^\d\s.,+-]*-?\d+")  # such as 17 or P17
_MANY = 100  # so many whole numbers with no repeat are seldom measurements


def ids_on_edges(data: Data) -> Ids:
    """Each once, as the edge list calls them."""
    import pandas

    nodes = np.zeros(0, np.int64) if data.edge_index is None else np.ravel(data.edge_index)
    nodes = np.sort(pandas.unique(nodes))
    return nodes if data.node_ids is None else np.asarray(data.node_ids)[nodes]


def is_called_id(name: str) -> bool:
    """As paperID and user are. Just ending in id is not enough: so does acid."""
    is_thing = plain(name).removesuffix("id") in _THINGS
    return is_thing or bool(_ID_WORDS.intersection(words_of(name)[-1:]))


def _ids_like(table: Table, column: int, used: Ids) -> Ids | None:
    """The column as ids of the same kind as the edges', if it can be that."""
    values = table.columns[column]
    if values.dtype.kind == "b" or (values.dtype.kind == "f" and (values % 1).any()):
        return None
    try:
        return ids_in(table, column, is_named(used) or None)
    except ValueError:
        return None


def _distinct(values: Ids) -> int:
    import pandas

    return len(pandas.unique(values))


def _names_every_node(table: Table, column: int, used: Ids) -> bool:
    start = table.columns[column][:_MANY]
    if len(table) < len(used) or _distinct(start) < len(start):
        return False
    ids = _ids_like(table, column, used)
    return ids is not None and _distinct(ids) == len(ids) and bool(among(used, ids).all())


def _could_be_ids(table: Table, column: int, used: Ids) -> bool:
    """Whether it is like a column of ids in which some are wrong, repeated or of another kind."""
    if not table.is_numeric(column):
        texts = table.distinct(column)[1]
        return 4 * len(texts) >= 3 * len(table) and all(map(_CODE.fullmatch, texts[texts != ""]))
    if (ids := _ids_like(table, column, used[:0])) is None:
        return False
    count = _distinct(ids)
    if table.header is not None and is_called_id(table.header[column]):
        return 2 * count > len(ids)
    if count == len(ids) > 3 and int(ids.max()) - int(ids.min()) == count - 1:
        return True
    if count == len(ids) >= _MANY and table.header is None:
        return True
    return 4 * count >= 3 * len(ids) > 6 and 2 * int(among(ids, used).sum()) > len(ids)


def guess_id_column(table: Table, data: Data, used: Ids, candidates: list[int]) -> int | None:
    """Where no column has a usual name. `candidates` are those that have no other meaning."""
    counters = sorted(table.counters())
    own = [column for column in candidates if column not in counters]
    called = [column for column in own if table.header and is_called_id(table.header[column])]
    # The table's own columns go before the row numbers that pandas or R put in front of them.
    for column in dict.fromkeys(own[:1] + called):
        if _names_every_node(table, column, used):
            return column
    index = next((column for column in reversed(counters) if not own or column < own[0]), None)
    is_row_number = index is not None and table.counts_rows(index)
    fits_position = data.node_ids is None and len(table) >= data.num_nodes
    has_index = index is not None and _names_every_node(table, index, used)
    if has_index and not is_row_number:
        return index
    if not fits_position and not has_index:
        first = index if index is not None else next(iter(own), None)
        choices = [*called[:1], *own[:1], first] if is_row_number else [first, *called[:1]]
        found = ((c, None if c is None else _ids_like(table, c, used)) for c in choices)
        return next((c for c, ids in found if ids is not None and among(ids, used).any()), None)
    leading = {*own[:1], *called, *([] if index is None or is_row_number else [index])}
    for column in sorted({*own, *leading}):
        if column in leading:
            is_doubtful = column == index or _could_be_ids(table, column, used)
        else:  # where these count the rows, both readings give each node the same row
            is_doubtful = (
                len(used) > 3
                and _names_every_node(table, column, used)
                and not np.array_equal(table.columns[column], np.arange(len(table)))
            )
        if is_doubtful:
            raise ValueError(
                f"{table.path}: {table.name(column)} could hold the nodes' ids or a feature; pass "
                f"id={table.option_for(column)}, or id=False if the rows are in the nodes' order"
            )
    return index if has_index else None


def check_first_node(table: Table, column: int | None, data: Data, used: Ids) -> None:
    """A header must not pass for an isolated node."""
    if table.header is not None or not table.guesses_header:
        return
    fields = table.first_row()
    others = [field for place, field in enumerate(fields) if place != column]
    if column is None:
        is_doubtful = is_counted(fields) and len(table) > data.num_nodes
    elif fields[column] in as_names(used if data.node_ids is None else data.node_ids):
        is_doubtful = False
    elif NUMBER.fullmatch(fields[column]):
        is_doubtful = is_counted(fields)
    else:
        steps = np.diff([int(x) for x in others]) if all(map(str.isdecimal, others)) else [0]
        is_doubtful = (
            is_called_id(fields[column])
            or is_counted(others)
            or set(steps) == {1}  # as years are
            or not any(map(NUMBER.fullmatch, others))
        )
    if is_doubtful:
        raise table.fault(0, f"it could be a header or a node; {HEADER_OPTION}")


def _loosely(ids: Ids) -> Ids:
    return np.array([loosely(x).lstrip("0") for x in ids], object)


def _check_strangers(table: Table, column: int, ids: Ids, used: Ids) -> None:
    """Ids that are on no edge are isolated nodes, unless they may be the edges' misspelled."""
    strangers, lacking = ~among(ids, used), used[~among(used, ids)]
    if not strangers.any() or not lacking.size:
        return
    if 2 * strangers.sum() > len(ids) and 2 * len(lacking) > len(used):
        cause = f"while nodes such as {lacking[:1].tolist()[0]!r} have no row"
    elif is_named(ids) and (twins := strangers & among(_loosely(ids), _loosely(lacking))).any():
        strangers, cause = twins, "where it is spelled another way"
    elif not is_named(ids) and _is_shifted(ids, used, lacking):
        cause = "and one file may count from 0 and the other from 1"
    else:
        return
    raise table.fault(
        strangers,
        f"which is on no edge, {cause}; make the ids agree, pass id= with another column or "
        "False, or pass isolated=True to add such nodes",
        column,
    )


def _is_shifted(ids: Ids, used: Ids, lacking: Ids) -> bool:
    shift = ids.min() - used.min()
    is_from_start = {ids.min(), used.min()} == {0, 1}
    return is_from_start and len(lacking) == 1 and bool(among(used + shift, ids).all())


def _can_be_renumbered(data: Data) -> bool:
    """Whether nothing but the edges depends on the nodes' numbers, as rows and indices would."""
    return not any(
        data.num_nodes in np.shape(value)[:2] or (name != "y" and _holds_integers(value))
        for name, value in vars(data).items()
        if name not in ("node_ids", "class_names") and not name.startswith("edge_")
    )


def _holds_integers(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0 and value.dtype.kind in "iu"


def nodes_of_rows(
    table: Table, column: int | None, data: Data, used: Ids, isolated: bool | None
) -> tuple[Data, NDArray[np.intp]]:
    """A copy of the graph, with any further nodes; and each row's node."""
    import pandas

    can_grow = _can_be_renumbered(data) and isolated is not False
    if column is None:
        if (
            data.node_ids is not None
            or len(table) < data.num_nodes
            or (len(table) > data.num_nodes and not can_grow)
        ):
            raise ValueError(
                f"{table.path} has {len(table)} rows and no ids, for {data.num_nodes} nodes"
                f"{' with ids of their own' * (data.node_ids is not None)}; pass id= with a column"
            )
        return Data(**vars(data) | {"num_nodes": len(table)}), np.arange(len(table))
    known = data.node_ids
    ids = ids_in(table, column, (known is not None and is_named(np.asarray(known))) or None)

    def alike(others: Ids) -> Ids:
        return as_names(others) if is_named(ids) and not is_named(others) else others

    if (twice := pandas.Series(ids).duplicated().to_numpy()).any():
        raise table.fault(twice, "which an earlier row has too", column)
    if can_grow:  # the nodes are those that the edges or this table name
        if not isolated:
            _check_strangers(table, column, ids, alike(used))
        ends = np.ravel(data.edge_index if known is None else np.asarray(known)[data.edge_index])
        ranks, known = numbered(np.concatenate([alike(ends), ids]))
        is_plain = known.dtype != object and (known == np.arange(len(known))).all()
        changes = {"edge_index": ranks[: ends.size].reshape(2, -1), "num_nodes": len(known)}
        data = Data(**vars(data) | changes | {"node_ids": None if is_plain else known})
    index = pandas.RangeIndex(data.num_nodes) if known is None else pandas.Index(known)
    nodes = (index.astype(str) if is_named(ids) else index).get_indexer(ids)
    if (nodes < 0).any():
        raise table.fault(nodes < 0, "which is no node of the graph", column)
    return Data(**vars(data)), nodes
