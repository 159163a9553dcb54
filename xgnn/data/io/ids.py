"""Ids as files have them: whole numbers, however they are written, or else names."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable

import numpy as np
from numpy.typing import NDArray

from xgnn.data.io.layout import CELL_ERRORS
from xgnn.data.io.numerals import as_whole, is_number
from xgnn.data.io.table import Mask, Table

Ids = NDArray[np.int64 | np.object_]  # names are objects, and so are numbers past 63 bits


def is_named(ids: Ids) -> bool:
    return ids.size > 0 and isinstance(ids.flat[0], str)


def as_names(ids: Ids) -> Ids:
    return np.array([str(value) for value in ids.tolist()], object)


def among(values: Ids, others: Ids) -> Mask:
    """`np.isin` by hashing. On names, NumPy's own takes quadratic time."""
    import pandas

    found = pandas.Series(values.ravel(), dtype=values.dtype).isin(others.ravel())
    return np.array(found).reshape(values.shape)


def unique(ids: Ids) -> Ids:
    """The distinct ids, in order of appearance. `np.unique` sorts, and is much slower."""
    import pandas

    return np.asarray(pandas.unique(ids))


def numbered(ids: Ids) -> tuple[NDArray[np.int64], Ids]:
    """Each id's rank among the distinct ones, and those in order."""
    import pandas

    ranks, distinct = pandas.factorize(ids.ravel(), sort=True)
    return ranks.reshape(ids.shape).astype(np.int64, copy=False), distinct


def loosely(name: object) -> str:
    """A name without the differences that may be typos: case, spacing and a final period."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split()).rstrip(".")


def find_twins(
    names: Iterable[str], meaning: Callable[[str], Hashable] = loosely
) -> tuple[str, str] | None:
    """The first two of these names that differ, but could be meant as one."""
    seen: dict[Hashable, str] = {}
    pairs = ((seen.setdefault(meaning(name), name), name) for name in names)
    return next((pair for pair in pairs if pair[0] != pair[1]), None)


def ids_in(table: Table, column: int, are_names: bool | None = None) -> Ids:
    """A column's ids. They are read as numbers if half look like numbers, unless `are_names`."""
    values = table.columns[column]
    if not are_names and values.dtype.kind == "i":
        return values
    if not are_names and values.dtype.kind == "f" and (abs(values) < 1e11).all():
        if (broken := values % 1 != 0).any():
            raise table.fault(broken, "which is not a whole number", column)
        return values.astype(np.int64)
    codes, distinct = table.distinct(column)
    if (missing := np.isin(distinct, ("", *CELL_ERRORS))).any():
        raise table.fault(missing[codes], "which is a spreadsheet's error", column)
    are_numbers = np.array([not are_names and is_number(x) and x[-1].isdigit() for x in distinct])
    if 2 * are_numbers[codes].sum() < len(codes):
        table.check_comments()
        return table.texts(column)
    if not are_numbers.all():
        cause = "among ids that are numbers. If all are names, pass names=True to read_edge_list"
        raise table.fault(~are_numbers[codes], cause, column)
    whole = [as_whole(text) for text in distinct]
    if None in whole:
        cause = "which is not plainly a whole number; a spreadsheet may have rounded or grouped it"
        raise table.fault(codes == whole.index(None), cause, column)
    fits = all(abs(number) < 2**63 for number in filter(None, whole))
    return np.array(whole, "int64" if fits else "object")[codes]
