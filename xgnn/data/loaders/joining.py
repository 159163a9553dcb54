"""Joins graphs into one with a `batch` index, and pads the result."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xgnn.data.fields.kinds import (
    INDICES,
    Rule,
    check_free,
    check_rows,
    check_same_fields,
    has_numbers,
    length_of,
    numbers_groups,
    targets_of,
)
from xgnn.data.fields.stores import OF_A_BATCH, Field, Sizes, Stores, Type, enters_a_loss
from xgnn.data.fields.values import (
    as_scipy,
    concatenated,
    dense,
    is_array,
    is_single,
    is_sparse,
    padded,
    sparse_like,
)
from xgnn.ops.build import from_edge_index

Counts = Mapping[Type, NDArray[np.int64]]  # of each type of nodes and edges, in each graph


def checked_index(name: str, kind: str, index: object, bounds: ArrayLike) -> NDArray[np.int64]:
    """An index that is checked against `bounds`, as int64 so that renumbering cannot overflow."""
    if not isinstance(index, np.ndarray) or (index.size and index.dtype.kind not in "iu"):
        found = getattr(index, "dtype", type(index).__name__)
        raise TypeError(f"{name} holds {found}; expected integers, as its kind is {kind!r}")
    if np.ndim(bounds) == 2 and (index.ndim != 2 or len(index) != 2):
        raise ValueError(f"{name} has shape {list(index.shape)}; expected a row for each end")
    if (outside := index >= bounds).any():
        bound = np.broadcast_to(bounds, index.shape)[outside][0]
        what = kind.removesuffix("_index") + "s"
        raise IndexError(
            f"{name} has {index[outside][0]}, in a graph of {bound} {what}. If it lists no {what}, "
            f"say what it is, as in kinds={{{name!r}: 'graph'}}"
        )
    return index.astype(np.int64, copy=False)


def _renumbered(
    key: Type, name: str, rule: Rule, values: Sequence[ArrayLike], counts: Counts
) -> NDArray[np.int64]:
    """Joins an index field, counting on from graph to graph. Negative entries stay as they are."""
    arrays = [np.atleast_1d(x) for x in values]
    if rule.kind == "group":
        if rule.is_guess and not all(map(numbers_groups, arrays)):
            raise ValueError(
                f"{name} counts up from 0 only in some graphs; pass kinds={{{name!r}: 'group'}} "
                "if it numbers groups, and otherwise 'node', 'edge' or 'graph'"
            )
        sizes = np.array([[int(x.max()) + 1 if x.size else 0 for x in arrays]]).clip(0)
        arrays = [x.T for x in arrays]
    else:
        sizes = np.stack([counts[target] for target in targets_of(rule.kind, key)])
    sizes, lengths = sizes[0] if len(sizes) == 1 else sizes, [x.shape[-1] for x in arrays]
    index = concatenated(name, arrays, -1)
    index = checked_index(name, rule.kind, index, np.repeat(sizes, lengths, -1))
    index = np.where(index < 0, index, index + np.repeat(sizes.cumsum(-1) - sizes, lengths, -1))
    return index.T if rule.kind == "group" else index


def check_square(name: str, matrix: object, nodes: int) -> None:
    if (shape := list(getattr(matrix, "shape", ()))) != [nodes, nodes] or not is_sparse(matrix):
        raise ValueError(
            f"{name} is {type(matrix).__name__} {shape}; expected a sparse "
            f"adjacency matrix [{nodes}, {nodes}], or another kind in kinds="
        )


def _joined(key: Type, name: str, rule: Rule, values: list[Any], counts: Counts) -> object:
    if rule.owner is not None:
        what = "edges" if isinstance(rule.owner, tuple) else "nodes"
        for value, count in zip(values, counts[rule.owner].tolist(), strict=True):
            check_rows(name, length_of(value, rule.axis), count, what)
    if rule.kind in (*INDICES, "group"):
        return _renumbered(key, name, rule, values, counts)
    if rule.kind == "adjacency":
        import scipy.sparse

        for value, count in zip(values, counts[targets_of(rule.kind, key)[0]], strict=True):
            check_square(name, value, int(count))
        blocks = [as_scipy(name, value) for value in values]
        return sparse_like(scipy.sparse.block_diag(blocks, "csr"), values[0])
    if rule.kind == "graph" and not all(map(has_numbers, values)):
        return values
    whole = concatenated(name, values, rule.axis)
    return whole.astype(np.float32) if rule.is_single and is_single(whole) else whole


def _without_own_batch(stores: Stores, sizes: Sizes) -> Stores:
    """The fields without a `batch`, `ptr` or `num_graphs` that only describes a single graph."""
    kept = {key: dict(store) for key, store in stores.items()}
    for key, store in kept.items():
        for name in store.keys() & OF_A_BATCH:
            count = sizes.get(key, 0)
            own: Any = {"batch": np.zeros(count), "ptr": [0, count], "num_graphs": 1}[name]
            if np.array_equal(store[name], own):
                del store[name]
    return kept


def joined(
    graphs: Sequence[tuple[Stores, Sizes]], rules: Mapping[Field, Rule]
) -> tuple[Stores, Sizes]:
    """Each field end to end, with `batch` and `ptr` for each type of node; and the total sizes."""
    for stores, _ in graphs:
        check_same_fields({(k, n) for k, store in stores.items() for n in store} ^ rules.keys())
    counts = {key: np.array([sizes.get(key, 0) for _, sizes in graphs]) for key in graphs[0][1]}
    members = [stores for stores, _ in graphs]
    if any(name in OF_A_BATCH for _, name in rules):
        members = [_without_own_batch(*graph) for graph in graphs]
        for stores in members:
            check_free(stores, None, *OF_A_BATCH)
    batch: Stores = {key: {} for key in (*members[0], *counts, None)}
    for (key, name), rule in rules.items():
        if name in members[0][key]:
            batch[key][name] = _joined(key, name, rule, [x[key][name] for x in members], counts)
    for key, sizes in counts.items():
        if isinstance(key, str):
            batch[key]["batch"] = np.repeat(np.arange(len(graphs)), sizes)
            batch[key]["ptr"] = np.concatenate([[0], sizes.cumsum()])
    batch[None]["num_graphs"] = len(graphs)
    return batch, {key: int(sizes.sum()) for key, sizes in counts.items()}


def with_rows(name: str, rule: Rule, value: object, length: int) -> object:
    """A field's value, padded to that length. Text and other objects stay as they are."""
    if rule.kind == "adjacency":
        raise ValueError(
            f"{name} is a sparse adjacency matrix, which has no fixed shape; give the edges as "
            f"edge_index and leave it out with kinds={{{name!r}: None}}, or pass pad=False"
        )
    if not is_array(value):
        return value
    if (found := length_of(value, rule.axis)) > length:
        raise ValueError(
            f"{name} has {found} rows in a batch, and is padded to {length}: the data set gave "
            "less of it when the loader was made; pass pad=False, or graphs that do not change"
        )
    with_zeros = enters_a_loss(name) and rule.kind not in INDICES
    return padded(dense(name, value), length, rule.axis, with_zeros=with_zeros)


def add_mask(batch: Stores, key: Type, count: int, size: int) -> None:
    name, mask = "edge_mask" if isinstance(key, tuple) else "node_mask", np.arange(size) < count
    check_free(batch, key, name)
    if isinstance(key, tuple):
        mask &= (batch[key]["edge_index"] >= 0).all(0)
    batch[key][name] = mask


def with_padding(
    batch: Stores, real: Sizes, sizes: Sizes, graphs: int, rules: Mapping[Field, Rule]
) -> Stores:
    """Pads a batch from its `real` sizes to `sizes` and to `graphs` graphs, and adds the masks."""
    result = {key: dict(store) for key, store in batch.items()}
    for (key, name), rule in rules.items():
        if name not in OF_A_BATCH:
            owner = key if name == "edge_index" else rule.owner
            length = rule.longest * graphs if owner is None else sizes[owner]
            result[key][name] = with_rows(name, rule, batch[key][name], length)
    for key, size in sizes.items():
        add_mask(result, key, real[key], size)
        if isinstance(key, str):
            ptr = batch[key]["ptr"]
            result[key]["batch"] = padded(batch[key]["batch"], size)
            result[key]["ptr"] = np.pad(ptr, (0, graphs + 1 - len(ptr)), "edge")
    check_free(result, None, "graph_mask")
    real_graphs = np.arange(graphs) < batch[None]["num_graphs"]
    result[None] |= {"graph_mask": real_graphs, "num_graphs": graphs}
    return result


def with_graphs(batch: Stores, per_node: str) -> Stores:
    """Each `edge_index` as its `Graph`, for as many nodes as the field `per_node` has rows.

    The `Graph` takes the array's place, so no second copy of the edges can fall out of step. For
    small graphs, sorting the batch is as quick as joining groupings that were kept for each.
    """
    result = dict(batch)
    for key, store in batch.items():
        if isinstance(key, tuple) and "edge_index" in store:
            sizes = len(batch[key[0]][per_node]), len(batch[key[2]][per_node])
            result[key] = store | {"edge_index": from_edge_index(store["edge_index"], sizes)}
    return result
