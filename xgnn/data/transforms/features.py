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
    r"""Shifts features so that none is negative, and scales each row down to a sum of 1.

    $$
    x'_{ij} = \frac{x_{ij} - m}{\max\left(1, \sum_k (x_{ik} - m)\right)}
    $$

    where $m$ is the least value in the whole field. In a batch, `x` has one $m$ for each graph. A
    row whose shifted sum is below 1 is not scaled up. This is PyG's formula, and is meant for
    counts such as bags of words.

    Args:
        attrs: The names of the fields to normalise. By default that is only `x`.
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

    A larger degree raises a `ValueError`. Under `jax.jit`, where nothing can raise, the node gets a
    row of NaN.

    Args:
        max_degree: The largest degree that a node may have.
        in_degree: Whether to count the edges into a node. By default the edges that leave it are
            counted.
        cat: Whether to append the columns to an existing `x`. If False, they replace it.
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
    """Gives each node a column of `x` that holds one number.

    Args:
        value: The number.
        cat: Whether to append the column to an existing `x`. If False, it replaces `x`.
        node_types: In a heterogeneous graph, the node type or types that get the column. By default
            all do.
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
