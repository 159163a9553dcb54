"""The names that files give to fields, above all to the training, validation and test sets."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PARTS = ("train", "val", "test")
MASKS = tuple(f"{part}_mask" for part in PARTS)
PART_OF = {"train": "train", "training": "train", "test": "test", "testing": "test"}
PART_OF |= dict.fromkeys(("val", "valid", "validation", "dev"), "val")
_MOST_PARTS = 5  # a column with more words, such as train, bus and car, holds something else
_FORMS = "masks?|idxs?|index|indexes|indices|inds?|ids?"
_NAME = re.compile(
    rf"(?:is|in|nodes?|split)?({_FORMS})?({'|'.join(PART_OF)})(?:nodes?|sets?|splits?)?"
    rf"({_FORMS})?(\d*)"
)


class SplitName(NamedTuple):
    part: str  # one of PARTS
    form: str  # such as "mask" or "idx"; empty if the name does not say
    number: str  # as in train_mask_3, where a file has several splits

    @property
    def is_mask(self) -> bool:
        return self.form.startswith("mask")


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def split_name(name: str) -> SplitName | None:
    """What a name such as train_masks, idx_val or is_test says; None for any other."""
    if (found := _NAME.fullmatch(plain(name))) is None:
        return None
    before, word, after, number = found.groups("")
    return SplitName(PART_OF[word], before or after, number)


def parts_of(words: NDArray[np.generic]) -> NDArray[np.str_]:
    """For each word, one of PARTS; "" if it is empty; or else "other"."""
    parts = [word and PART_OF.get(word.lower(), "other") for word in map(str, words.flat)]
    return np.array(parts, str).reshape(words.shape)


def mentions_a_split(name: str) -> bool:
    return any(word in (*PART_OF, "split", "splits", "folds") for word in words_of(name))


def could_be_a_split(name: str, texts: Collection[str]) -> bool:
    """By a column's or an array's name, or by its distinct texts. is_valid seldom means one."""
    found = split_name(name)
    is_named = plain(name) in ("split", "splits", "fold", "folds")
    is_part = found is not None and (found.part != "val" or found.is_mask)
    has_words = len(texts) <= _MOST_PARTS and any(PART_OF.get(x.lower()) == "train" for x in texts)
    return is_named or is_part or has_words


def words_of(name: str) -> list[str]:
    """In lower case: "userID" and "user_id" both give "user" and "id"."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
