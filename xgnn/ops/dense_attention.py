"""Attention among all the rows of a set, which never stores a large matrix of weights."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias, cast

from xgnn.core.arrays import Array, ArrayT, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, lift, widen
from xgnn.core.options import check_count, check_probability
from xgnn.core.primitives.spoiled import spoilage, voided
from xgnn.ops.batches import in_dense_batches
from xgnn.ops.checks import check_floats, check_rows, prepared
from xgnn.ops.dense import LiveRandom
from xgnn.ops.frameworks import converted, namespace
from xgnn.ops.messages import aggregate, gather_dst
from xgnn.ops.reductions import with_padding

FeatureMap: TypeAlias = Callable[[Array], Array]

_MOST_WEIGHTS = 1 << 23  # that are stored at a time


class _Rule(NamedTuple):
    """The options of a call. Its methods take arrays of [sets, heads, rows, width]."""

    xp: Namespace
    feature_map: FeatureMap | None
    dropout: float
    random: LiveRandom | None
    shared: tuple[Array, Array] | None

    def in_full(
        self, query: Array, key: Array, value: Array, seen: Array | None, generator: object = None
    ) -> Array:
        """The formula as written. `seen` says which keys each query sees."""
        xp = self.xp
        query, key = widen(xp, query), widen(xp, key)
        if self.feature_map is None:
            scores = xp.einsum("shqc,shkc->shqk", query / math.sqrt(xp.shape(key)[3] or 1), key)
            weights = xp.softmax(scores if seen is None else xp.where(seen, scores, -math.inf), -1)
        else:
            scores = xp.einsum("shqc,shkc->shqk", query, key)
            scores = scores if seen is None else xp.where(seen, scores, 0)
            weights = _over(xp, scores, scores.sum(-1)[..., None])
        if self.random is not None:
            is_own = generator is None
            draws = self.random.uniform(weights) if is_own else xp.uniform(weights, generator)
            scale = 1 / (1 - self.dropout) if self.dropout < 1 else 0.0
            weights = xp.where(draws >= self.dropout, weights * scale, 0)
        return xp.cast(xp.einsum("shqk,shkc->shqc", weights, widen(xp, value)), value.dtype)

    def in_blocks(
        self, query: Array, key: Array, value: Array, seen: Array | None, owner: Array | None = None
    ) -> Array:
        """`in_full`, for a few queries at a time if there are many weights.

        `owner` [1, 1, queries, 1] gives each query a group. The query then also sees the keys of
        its group. Those are the first keys, in the order of the queries.
        """
        xp, shape = self.xp, self.xp.shape(key)
        if owner is not None:
            later = xp.full(owner, (key.shape[2] - query.shape[2],), -1, owner.dtype)
            owner_of_key = xp.concatenate([owner.reshape(-1), later])

        def block(generator: object, query: Array, owner: Array | None = None) -> Array:
            mask = seen if owner is None else (owner == owner_of_key) | seen
            return self.in_full(query, key, value, mask, generator)

        arrays = [query] if owner is None else [query, owner]
        per_query = xp.known_size(key) and shape[0] * shape[1] * shape[2]
        if not xp.known_size(query) or per_query * xp.shape(query)[2] <= _MOST_WEIGHTS:
            return block(None, *arrays)
        seed = None if self.random is None else self.random.uniform(xp.full(key, (), 0, "float32"))
        return xp.map_blocks(block, arrays, max(_MOST_WEIGHTS // per_query, 1), 2, seed)

    def linear(self, query: Array, key: Array, value: Array, seen: Array | None) -> Array:
        """Q (K^T V), which has no weights. A last column of ones gives their sums."""
        xp, wide = self.xp, widen(self.xp, value)
        wide = xp.concatenate([wide, xp.full(wide, (*wide.shape[:3], 1), 1, wide.dtype)], 3)
        wide = wide if seen is None else xp.where(seen[:, :, 0, :, None], wide, 0)
        summary = xp.einsum("shkc,shkd->shcd", widen(xp, key), wide)
        out = xp.einsum("shqc,shcd->shqd", widen(xp, query), summary)
        return xp.cast(_over(xp, *xp.split(out, [value.shape[3], 1], 3)), value.dtype)

    def attend(
        self, query: Array, key: Array, value: Array, mask: Array | None, owner: Array | None = None
    ) -> Array:
        """For arrays [sets, rows, heads, width]. The keys outside `mask` must hold zeros."""
        xp = self.xp
        if self.shared is not None:
            sets, count = key.shape[0], self.shared[0].shape[0]
            more = [xp.broadcast_to(x[None], (sets, *x.shape)) for x in self.shared]
            key = xp.concatenate([key, xp.cast(more[0], key.dtype)], 1)
            value = xp.concatenate([value, xp.cast(more[1], value.dtype)], 1)
            if mask is not None:
                mask = xp.concatenate([mask, xp.full(mask, (sets, count), True, "bool")], 1)
        if mask is not None and owner is None:  # an empty set sees its zeros
            mask = mask | (xp.cast(mask, "int32").sum(1) == 0)[:, None]
        seen = None if mask is None else mask[:, None, None]
        query, key, value = [xp.moveaxis(x, 2, 1) for x in (query, key, value)]
        if self.feature_map is not None:
            query, key = self.feature_map(query), self.feature_map(key)
        out = None
        if owner is None and self.feature_map is None:
            dropout = 0.0 if self.random is None else self.dropout
            out = xp.fused_attention(query, key, value, seen, dropout, self.in_blocks)
        elif owner is None and not _has_few_keys(xp, key, value):
            out = self.linear(query, key, value, seen)
        out = self.in_blocks(query, key, value, seen, owner) if out is None else out
        return xp.moveaxis(out, 1, 2)


def _over(xp: Namespace, x: Array, total: Array) -> Array:
    return x / xp.where(total == 0, 1, total)


def _has_few_keys(xp: Namespace, key: Array, value: Array) -> bool:
    """Whether (Q K^T) V takes fewer products than Q (K^T V)."""
    keys, features, width = *xp.shape(key)[2:], xp.shape(value)[3]
    return bool(xp.known_size(key)) and keys * (features + width) < 2 * features * width


def _checked_rule(
    xp: Namespace,
    arrays: tuple[Array, Array, Array],
    axes: tuple[str, ...],
    feature_map: FeatureMap | None,
    dropout: float,
    random: LiveRandom | None,
    shared: tuple[Array, Array] | None,
) -> _Rule:
    check_probability("dropout", dropout)
    if feature_map is not None and dropout:
        raise ValueError(f"dropout is {dropout}, but a feature_map leaves no weights to drop")
    for name, x in zip(("query", "key", "value"), arrays, strict=True):
        check_floats(xp, name, x, "attention")
        if x.ndim != len(axes):
            raise ValueError(f"{name} has shape {list(xp.shape(x))}; expected [{', '.join(axes)}]")
    query, key, value = [xp.shape(x) for x in arrays]
    sizes = zip((*query[:-3], *query[-2:], *value), (*key[:-3], *key[-2:], *key), strict=True)
    if any([xp.differ(a, b) for a, b in sizes]):  # noqa: C419
        raise ValueError(
            f"query, key and value have shapes {list(query)}, {list(key)} and {list(value)}; "
            "expected the same sets, heads and width, and a value for each key"
        )
    return _Rule(xp, feature_map, float(dropout), random if dropout else None, shared)


def dense_attention(
    query: ArrayT,
    key: Array,
    value: Array,
    mask: Array | None = None,
    *,
    feature_map: FeatureMap | None = None,
    dropout: float = 0.0,
    random: LiveRandom | None = None,
    shared: tuple[Array, Array] | None = None,
) -> ArrayT:
    r"""Lets every query attend to all the keys of its set, as a transformer does.

    For each query $q$ and each head, over the keys $k_j$ and the values $v_j$ of the same set:

    $$
    \sum_j \operatorname{softmax}_j \left( \frac{q \cdot k_j}{\sqrt{d}} \right) v_j
    $$

    where $d$ is the width. The result has the shape of `query`. A set with no keys gives zeros. No
    large matrix of weights is stored.

    Args:
        query: The queries, `[sets, queries, heads, width]`.
        key: The keys, `[sets, keys, heads, width]`.
        value: The values, `[sets, keys, heads, width]`.
        mask: Booleans `[sets, keys]` that are false for padded keys.
        feature_map: A positive function $f$ of the last axis, for linear attention. The weights are
            then proportional to $f(q) \cdot f(k_j)$, and the time grows linearly with the size of a
            set.
        dropout: The probability that an attention weight is dropped. It applies only if `random` is
            given.
        random: A layer's [`Random`][xgnn.spec.Random] part in training, or None for no dropout.
        shared: A pair of extra keys and values that belong to every set, each
            `[count, heads, width]`.
    """
    xp, like = namespace(query=query, key=key, value=value, mask=mask)
    query = converted(xp, "query", query, like)
    key, value = converted(xp, "key", key, like), converted(xp, "value", value, like)
    axes = "sets", "rows", "heads", "width"
    rule = _checked_rule(xp, (query, key, value), axes, feature_map, dropout, random, shared)
    if mask is not None:
        mask, expected = converted(xp, "mask", mask, like), xp.shape(key)[:2]
        sizes = zip(xp.shape(mask), expected, strict=False)
        if xp.dtype_name(mask) != "bool" or mask.ndim != 2 or any([xp.differ(*n) for n in sizes]):  # noqa: C419
            raise ValueError(
                f"mask has shape {list(xp.shape(mask))} and dtype {xp.dtype_name(mask)}; expected "
                f"{list(expected)} and bool"
            )
        key, value = xp.where(lift(mask, 4), key, 0), xp.where(lift(mask, 4), value, 0)
    return cast(ArrayT, rule.attend(query, key, value, mask))


def group_attention(
    groups: Graph,
    query: ArrayT,
    key: Array,
    value: Array,
    max_size: Size | None = None,
    *,
    feature_map: FeatureMap | None = None,
    dropout: float = 0.0,
    random: LiveRandom | None = None,
    shared: tuple[Array, Array] | None = None,
    argument: str = "max_size",
) -> ArrayT:
    """Runs `dense_attention` within each group of rows, such as each graph of a batch.

    The rows may be in any order. Returns `[rows, heads, width]`, with zeros for padded rows.

    Args:
        groups: The grouping of the rows, from [`group_rows`][xgnn.ops.group_rows] or
            `Members.graphs`.
        query: The queries, `[rows, heads, width]`.
        key: The keys, `[rows, heads, width]`.
        value: The values, `[rows, heads, width]`.
        max_size: An upper bound on the rows in one group. A larger group is an error, or gives NaN
            where nothing can raise. Only `jax.jit` and CUDA graphs gain from the bound. Without it,
            `jax.jit` scores every pair of rows, and masks the pairs that are in different groups.
        feature_map: A function for linear attention, as in `dense_attention`.
        dropout: The probability that an attention weight is dropped. It applies only if `random` is
            given.
        random: A layer's [`Random`][xgnn.spec.Random] part in training, or None for no dropout.
        shared: A pair of extra keys and values that belong to every group, each
            `[count, heads, width]`.
        argument: What error messages call `max_size`.
    """
    xp, groups, query, key, value = prepared(groups, query=query, key=key, value=value)
    axes = "rows", "heads", "width"
    rule = _checked_rule(xp, (query, key, value), axes, feature_map, dropout, random, shared)
    check_rows(xp, "query", query, groups, "edges")
    check_rows(xp, "key", key, groups, "edges")
    if type(max_size) is int:
        check_count(argument, max_size, 1)
    index = groups.by_target.index
    if max_size is not None or not xp.has_fixed_shapes(index):
        arrays = query, key, value
        return cast(ArrayT, in_dense_batches(groups, rule.attend, arrays, max_size, argument))
    # A weight of 0 would not keep a value that is NaN out of the other groups, so it goes round.
    is_finite = xp.isfinite(value)
    poison = gather_dst(groups, aggregate(groups, xp.stop_gradient(xp.where(is_finite, 0, value))))
    rows = [
        with_padding(xp, groups, x, 0)[None] for x in (query, key, xp.where(is_finite, value, 0))
    ]
    nobody = xp.full(index, (1, index.shape[0]), False, "bool")
    out = rule.attend(rows[0], rows[1], rows[2], nobody, index[None, None, :, None])[0] + poison
    return cast(ArrayT, voided(xp, spoilage(xp, groups), with_padding(xp, groups, out, 0)))
