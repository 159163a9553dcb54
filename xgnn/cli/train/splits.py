"""Finds a data set's split among its fields, as masks or as indices, under any usual name."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xgnn.data import Data
from xgnn.data.fields.names import PARTS, parts_of, split_name

Masks = NDArray[np.bool_]


class _Rows(NamedTuple):
    """What is split: the nodes, or the graphs."""

    what: str
    size: int
    owners: NDArray[np.integer]  # each node's row


def _is_mask(name: str, values: NDArray[np.generic], rows: _Rows) -> bool:
    is_binary = values.dtype.kind in "biuf" and bool(np.isin(values, (0, 1)).all())
    is_called = bool((found := split_name(name)) and found.is_mask)
    if is_called and not is_binary:
        raise ValueError(f"{name} has values other than 0 and 1; expected a mask")
    has_length = any(size in values.shape and size > 2 for size in (rows.size, len(rows.owners)))
    return values.dtype == bool or is_called or (is_binary and has_length)


def _from_masks(name: str, values: NDArray[np.generic], rows: _Rows) -> Masks:
    """[splits, rows], from a mask, or from a row or a column of them for each split."""
    axes = [axis for axis, size in enumerate(values.shape) if size in (rows.size, len(rows.owners))]
    if values.ndim > 2 or len(axes) != 1:
        raise ValueError(
            f"{name} has shape {list(values.shape)}; expected one axis with a value for each of "
            f"{rows.size} {rows.what}, and at most one other for the splits"
        )
    masks = np.atleast_2d(np.moveaxis(values, axes[0], -1) == 1)
    if masks.shape[1] == rows.size:
        return masks
    return np.stack([np.bincount(rows.owners[mask], minlength=rows.size) > 0 for mask in masks])


def _from_indices(name: str, values: np.ndarray, rows: _Rows, axis: int | None) -> Masks:
    is_whole = values.dtype.kind in "iuf" and not (values % 1).any()
    if not is_whole or ((values < 0) | (values >= rows.size)).any():
        raise ValueError(f"{name} must hold indices of {rows.what}, below {rows.size}")
    if np.squeeze(values).ndim < 2:
        values = values.reshape(1, -1)
    elif axis is None or values.ndim > 2:
        raise ValueError(
            f"{name} has shape {list(values.shape)}, so its rows or its columns could be the "
            "splits; save one split, or masks"
        )
    else:
        values = np.moveaxis(values, axis, 0)
    masks = np.zeros((len(values), rows.size), bool)
    np.put_along_axis(masks, values.astype(np.intp), True, 1)
    return masks


def _from_words(name: str, values: NDArray[np.generic], rows: _Rows) -> dict[str, Masks]:
    parts = parts_of(values)
    if (strange := parts == "other").any():
        raise ValueError(
            f"{name} holds {str(values[strange][0])!r}; expected train, val or test. "
            f"--ignore {name} leaves it out"
        )
    return {part: _from_masks(name, parts == part, rows) for part in PARTS}


def fields_of_split(data: Data) -> list[str]:
    """The names of the fields that hold a split.

    If the graph has `node_ids`, a field such as train_ids is left out, since it could hold either
    those ids or indices.
    """
    names = [name for name in vars(data) if name in ("split", "splits") or split_name(name)]
    return [n for n in names if data.node_ids is None or not n.lower().endswith(("ids", "nodes"))]


def _stated(data: Data, rows: _Rows) -> dict[str, tuple[str, Masks]]:
    """For each part that `data` has, its field's name and its masks, [splits, rows]."""
    arrays = {name: np.asarray(vars(data)[name]) for name in fields_of_split(data)}
    named = {name: meaning for name in arrays if (meaning := split_name(name))}
    indices = [name for name in named if not _is_mask(name, arrays[name], rows)]
    # The parts differ in size, but not in the number of splits.
    shapes = [arrays[name].shape for name in indices if np.squeeze(arrays[name]).ndim == 2]
    axes = [axis for axis in (0, 1) if len({shape[axis] for shape in shapes}) == 1]
    axis = axes[0] if len(axes) == 1 else None

    series: dict[tuple[str, str], list[Masks]] = {}  # train_mask_0 and train_mask_1 are one
    for name in sorted(arrays, key=lambda name: (len(name), name)):
        if name not in named:
            found = _from_words(name, arrays[name], rows)
        elif name in indices:
            found = {named[name].part: _from_indices(name, arrays[name], rows, axis)}
        else:
            found = {named[name].part: _from_masks(name, arrays[name], rows)}
        for part, masks in found.items():
            series.setdefault((part, name.rstrip("0123456789_")), []).append(masks)
    stated: dict[str, tuple[str, Masks]] = {}
    for (part, name), blocks in series.items():
        other, masks = stated.setdefault(part, (name, np.vstack(blocks)))
        if not np.array_equal(masks, np.vstack(blocks)):
            raise ValueError(f"{other} and {name} disagree; --ignore leaves one of them out")
    return stated


def find_split(data: Data, number: int | None = None) -> tuple[Masks, int]:
    """The masks of split `number`, [3, nodes or graphs], and how many splits `data` has.

    A training or a test set that is not given is what the others leave. With none of the three,
    the split is drawn, the same in every run.
    """
    owners = np.arange(data.num_nodes) if data.batch is None else data.batch
    if not 0 <= owners.min(initial=0) <= owners.max(initial=0) < max(len(owners), 1):
        raise ValueError("batch must hold each node's graph, numbered from 0")
    rows = _Rows(
        "nodes" if data.batch is None else "graphs", int(owners.max(initial=-1)) + 1, owners
    )
    stated = _stated(data, rows)
    count = max((len(masks) for _, masks in stated.values()), default=0)
    if number is not None and number >= count:
        raise ValueError(f"--split is {number}, but the data set has {count} splits, from 0")
    if not stated:
        rank = np.random.default_rng(0).permutation(rows.size) / rows.size
        return np.stack([rank < 0.6, (rank >= 0.6) & (rank < 0.8), rank >= 0.8]), 0
    split = np.zeros((3, rows.size), bool)
    for part, (name, masks) in stated.items():
        if len(masks) not in (1, count):  # one may serve all, as WikiCS's test set does
            raise ValueError(f"{name} has {len(masks)} splits, where another part has {count}")
        split[PARTS.index(part)] = masks[(number or 0) % len(masks)]
    if (twice := split.sum(0) > 1).any():
        names = [stated[PARTS[place]][0] for place in np.flatnonzero(split[:, twice.argmax()])]
        raise ValueError(
            f"{names[0]} and {names[1]} share {twice.sum()} {rows.what}; expected each in one "
            "part of the split. --ignore leaves a part out"
        )
    if absent := [place for place in (0, 2) if PARTS[place] not in stated]:
        split[absent[0]] = ~split.any(0)
    return split, count
