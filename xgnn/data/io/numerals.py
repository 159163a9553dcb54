"""Numbers as people and spreadsheets write them: with decimal commas, and thousands grouped.

pandas and Babel drop a thousands mark wherever it stands, and so read 0.125 as 125.
"""

import decimal
import itertools
import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

SCAN_BYTES = 1 << 18  # which fit the cache
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_DIGITS = re.compile(r"[\W\d]*\d([eE][-+]?\d+)?")
_EITHER = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")  # thousands, or units and a fraction
_SPACES = " \u202f'\u2019"  # which only ever group thousands


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def _grouped(marks: str) -> str:
    return rf"[-+\u2212]?[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+"


def _mark_of(text: str) -> str:
    """A number's decimal mark: the last of "." and ",", unless that one repeats."""
    last, other = sorted(".,", key=text.rfind, reverse=True)
    return other if text.count(last) > 1 else last


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that the first numbers use. None if they are ambiguous or disagree."""
    marked = [text for text in texts if "," in text or "." in text]
    telling = (text for text in marked if _DIGITS.fullmatch(text) and not _EITHER.fullmatch(text))
    if found := set(map(_mark_of, itertools.islice(telling, 1000))):
        return found.pop() if len(found) == 1 else None
    return None if any(map(_EITHER.fullmatch, marked)) else "."


def as_floats(texts: Iterable[str], mark: str) -> NDArray[np.float64]:
    """Parses numbers with the decimal `mark`. A text that is not a number gives NaN."""
    groups, signs = ".,".replace(mark, "") + _SPACES, {mark: ".", "\u2212": "-"}
    is_grouped = re.compile(rf"{_grouped(groups)}(?:[{mark}]\d*)?").fullmatch
    grouped, other = (str.maketrans(dict.fromkeys(groups + "_", x) | signs) for x in ("", "?"))

    def number(text: str) -> float:
        try:  # `pandas.to_numeric` loses digits before pandas 3.1
            return float(text.translate(grouped if is_grouped(text) else other))
        except ValueError:
            return np.nan

    return np.fromiter(map(number, texts), float)


def as_whole(text: str) -> int | None:
    """Parses a whole number. None if digits may have been lost, or a mark may group thousands."""
    if len(text) > 100 or re.fullmatch(_grouped(".,"), text):
        return None
    try:
        value = decimal.Decimal(text.replace(",", ".").replace("\u2212", "-"))
    except decimal.InvalidOperation:
        return None
    is_exact = value.as_tuple().exponent <= 0 or value.adjusted() < 11  # type: ignore[operator]
    is_float = not text.lstrip("+-").isdigit() and value.copy_abs() >= 2**53
    return int(value) if is_exact and not is_float and value == value.to_integral_value() else None


def has_leading_zero(content: bytes) -> bool:
    """Whether the text has a number such as 007. A regular expression would be much slower."""
    codes = np.frombuffer(content, np.uint8)
    for start in range(0, len(codes), SCAN_BYTES):
        piece = codes[start : start + SCAN_BYTES + 2]
        is_digit = piece - ord("0") < 10  # lower codes wrap round
        leads = ~is_digit[:-2] & (piece[1:-1] == ord("0")) & is_digit[2:]
        if re.search(rb"[^\w.:/+-]", piece[:-2][leads].tobytes()):  # not as in 1.05 or 12:05
            return True
    return bool(re.match(rb"0\d", content))
