"""Transforms of the nodes' features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xgnn.core.arrays import Array
from xgnn.core.namespace import widen
from xgnn.core.options import check_count
from xgnn.data.fields.kinds import names_in
from xgnn.data.fields.stores import NODE, as_given
from xgnn.data.transforms import parts
from xgnn.data.transforms.base import BaseTransform
from xgnn.ops.build import from_edge_index
from xgnn.ops.frameworks import namespace


@dataclass
class NormalizeFeatures(BaseTransform):
    """Makes rows sum to 1: (x - min x) / max(1, the sum of that over the row).

    The minimum is over the whole field, or over each graph of a batch for `x`. So a row whose sum
    is below 1 is only shifted, as in PyG. `attrs` are the fields, by default `x`.
    """

    attrs: Sequence[str] | None = None

    def forward(self, data: Any) -> Any:
        names = names_in("attrs", self.attrs) or ["x"]
        for key, fields in as_given(data)[0].items():
            store = parts.store_of(data, key)
            for name in [name for name in names if fields.get(name) is not None]:
                x = parts.beside(data, fields[name], name)
                batch = fields.get("batch") if name == "x" else None
                mask = fields.get("edge_mask" if name.startswith("edge") else "node_mask")
                if 0 not in x.shape:
                    store[name] = _normalized(x, batch, mask, getattr(data, "num_graphs", None))
        return data


def _normalized(x: Array, batch: Array | None, mask: Any, graphs: object) -> Array:
    xp = namespace(x=x, numpy_is_enough=True)[0]
    x = x if "float" in xp.dtype_name(x) else xp.cast(x, "float32")
    wide, column = widen(xp, x), (-1, *[1] * (x.ndim - 1))
    is_padded = mask is not None and mask.shape == x.shape[:1]
    depth = xp.amax(-wide.reshape(x.shape[0], -1), 1)  # of each row's minimum
    if is_padded:
        mask = xp.asarray(mask, x)
        depth = xp.where(mask, depth, -float("inf"))
    if batch is None or graphs is None:
        wide = wide + xp.amax(depth, 0)
    else:
        wide = wide + parts.largest_in_own_graph(xp, depth[:, None], batch, graphs).reshape(column)
    wide = xp.where(mask.reshape(column), wide, 0) if is_padded else wide
    total = wide.sum(-1)[..., None]
    return xp.cast(wide / xp.where(total < 1, 1, total), x.dtype)


@dataclass
class OneHotDegree(BaseTransform):
    """Gives each node its degree as `max_degree + 1` one-hot columns of `x`.

    A larger degree is an error, or under `jax.jit` a row of NaN.

    Args:
        max_degree: the largest degree.
        in_degree: whether to count the edges into a node, and not those that leave it.
        cat: whether to append to an `x` that is there; otherwise it is replaced.
    """

    max_degree: int
    in_degree: bool = False
    cat: bool = True

    def __post_init__(self) -> None:
        check_count("max_degree", self.max_degree)

    def forward(self, data: Any) -> Any:
        parts.require(self, data, "edge_index")
        graph = from_edge_index(parts.edges_of(data), parts.count_of(data, NODE))
        rowptr, xp = graph[bool(self.in_degree)].rowptr, parts.namespace_of(data)[0]
        degree = (rowptr[1:] - rowptr[:-1])[:, None]
        if xp.can_read(degree) and (degree > self.max_degree).any():
            raise ValueError(f"a node has degree {degree.max()}, past max_degree={self.max_degree}")
        columns = xp.cast(degree == xp.arange(degree, self.max_degree + 1), "float32")
        columns = xp.where(degree > self.max_degree, float("nan"), columns)
        parts.append_to_x(data, NODE, columns, self.cat)
        return data


@dataclass
class Constant(BaseTransform):
    """Gives each node a column of `x` that holds `value`.

    Args:
        value: the number.
        cat: whether to append to an `x` that is there; otherwise it is replaced.
        node_types: in a heterogeneous graph, the type or the types that get it; by default all.
    """

    value: float = 1.0
    cat: bool = True
    node_types: str | Sequence[str] | None = None

    def forward(self, data: Any) -> Any:
        known, wanted = parts.node_types(data), self.node_types
        wanted = known if wanted is None else [wanted] if isinstance(wanted, str) else wanted
        xp, like = parts.namespace_of(data)
        for key in wanted:
            if key not in known:
                raise ValueError(f"node_types has {key!r}; expected some of {known}")
            column = xp.full(like, (parts.count_of(data, key), 1), self.value, "float32")
            parts.append_to_x(data, key, column, self.cat)
        return data
