"""The base of the aggregations."""

from collections.abc import Mapping
from typing import cast

from xgnn import ops
from xgnn.layers.norm import BatchNorm1d
from xgnn.spec import Array, Edges, Graph, Layer, Part, Parts, Size, spec_of
from xgnn.spec.options import Network


class Aggregation(Layer):
    """The base of the aggregations, which reduce each group of rows to one.

    Called with x [rows, features] and its groups: an `index` with an optional `dim_size`, offsets
    `ptr`, or a `Graph` in place of the index. With none of them, all rows are one group. `dim` is
    the axis of the rows. Returns [groups, features]. A convolution takes one as `aggr=`.

    A subclass writes `reduce`, and `out_width` if it changes the width. Unless it sets
    `is_finite_on_padding`, the padded rows that it gets repeat a real one, so that they reach no
    gradient as NaN.
    """

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        """[groups, ...] from x [rows, ...], with the `xgnn.ops` that take a row for each edge."""
        raise NotImplementedError(f"{type(self).__name__} has no reduce method")

    def out_width(self, width: int) -> int:
        """The width of the result, for rows of this width."""
        return width

    def forward(
        self,
        m: Parts,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: Size | None = None,
        dim: int = -2,
    ) -> Array:
        groups, rows = ops.group_rows(x, index, ptr, dim_size, dim)
        rows = rows if self.is_finite_on_padding else ops.with_stand_ins(rows, groups)
        return ops.moveaxis(self.reduce(m, groups, rows), 0, dim if dim % x.ndim else 0)


def width_after(aggr: Network, width: int) -> int:
    """The `out_width` of an aggregation, or of a module that was generated from one."""
    return int(cast(Aggregation, spec_of(aggr)).out_width(width))


def _has_batch_norm(part: object) -> bool:
    if isinstance(part, list | tuple | Mapping):
        return any(map(_has_batch_norm, part.values() if isinstance(part, Mapping) else part))
    spec = spec_of(part)
    return spec is not None and (isinstance(spec, BatchNorm1d) or _has_batch_norm(spec.all_parts()))


def aggregate_with(aggr: Part, edges: Edges, messages: Array) -> Array:
    """[targets, ...] from messages [edges, ...], by a live aggregation."""
    if edges.shard is not None and aggr.training and _has_batch_norm(aggr):
        raise ValueError(
            "the batch norm inside aggr would see only one device's edges; with a Shard, give its "
            "network another norm"
        )
    return aggr(messages, edges.graph, dim=0)
