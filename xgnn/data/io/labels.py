"""Turns a parsed column of labels into classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.data.io.ids import find_twins, numbered
from xgnn.data.io.numerals import as_floats, as_whole, is_number
from xgnn.data.io.table import Table

Labels = tuple[NDArray[Any], NDArray[Any] | None]
_UNLABELLED = ("", "NA", "NaN", "nan", "N/A", "#N/A", "null", "?", "NULL", "n/a", "<NA>")
_PLACEHOLDERS = ("-", "--", ".", "none", "unknown", "missing", "unlabeled", "unlabelled")
_OPTION = "pass classes= with the list of classes"


def labels_in(table: Table, column: int, classes: Sequence[int | str] | None) -> Labels:
    """Classes from 0, with -1 for none, and their names; or else real numbers, and None."""
    if classes is not None:
        return _listed(table, column, classes)
    codes, texts = table.distinct(column)
    given = ~np.isin(texts, _UNLABELLED)
    values = texts[given]
    if not all(map(is_number, values)):
        _check_names(table, column, values.tolist())
    elif (
        not np.isfinite(numbers := as_floats(values, table.mark_in(column))).all()
        or (numbers % 1).any()
    ):
        return table.numbers(column).astype(np.float32), None
    elif (abs(numbers) < 2**53).all():  # or else, as floats, two classes could become one
        # -1 is a class beside 1 alone, or beside other negative ones.
        means_none = set(numbers) != {-1, 1} and numbers.min(initial=0) == -1
        given[given] = is_class = (numbers != -1) | (not means_none)
        values = numbers[is_class].astype(np.int64)
    labels = np.full(len(texts), -1)
    labels[given], names = numbered(values)
    return labels[codes], names


def _check_names(table: Table, column: int, names: list[str]) -> None:
    texts = table.texts(column)
    if twins := find_twins(names):
        cause = f"which could be the class {twins[0]!r} or another; spell them alike, or {_OPTION}"
        raise table.fault(texts == twins[1], cause, column)
    words = [name for name in names if not is_number(name)]
    doubtful = None
    if len(words) == 1 < len(names) and words[0].lower() in _PLACEHOLDERS:
        doubtful = words[0]
    elif all(len(name) == 2 and name.isupper() for name in names):
        doubtful = "NA"  # North America, or Namibia
    if (rows := texts == doubtful).any():
        raise table.fault(rows, f"which could be a class or mean no label; {_OPTION}", column)


def _listed(table: Table, column: int, classes: Sequence[int | str]) -> Labels:
    names = [] if isinstance(classes, str | int) else list(classes)
    ranks = {str(name): rank for rank, name in enumerate(names)}
    if not names or len(ranks) < len(names):
        raise ValueError(f"classes is {classes!r}; expected a list with each class once")
    codes, texts = table.distinct(column)
    found = np.full(len(texts), -1)
    for code, text in enumerate(texts):
        name = text if text in ranks or not is_number(text) else str(as_whole(text))
        if name in ranks:
            found[code] = ranks[name]
        elif name not in (*_UNLABELLED, "-1") and name.lower() not in _PLACEHOLDERS:
            raise table.fault(codes == code, "which is not among classes=", column)
    has_names = any(isinstance(name, str) for name in names)
    return found[codes], np.array(list(ranks), object) if has_names else np.array(names)
