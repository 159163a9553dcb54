"""The base of the aggregations."""

from xgnn import ops
from xgnn.layers.dense import MLP
from xgnn.spec import Array, Graph, Layer, Part, Parts, Size, spec_of, with_batch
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
    """The `out_width` of an aggregation; or for one of PyG's, what its own attributes say."""
    if (spec := spec_of(aggr)) is not None:
        return int(spec.out_width(width))
    if hasattr(aggr, "get_out_channels"):
        return int(aggr.get_out_channels(width))
    return getattr(aggr, "out_channels", None) or width


def name_for(network: Network | None, prefix: str = "") -> str:
    """The name of the part for a user's network. PyG keeps an `MLP` under a name of its own."""
    return prefix + ("mlp" if isinstance(spec_of(network), MLP) else "nn")


def mapped_width(network: Network | None, width: int) -> int:
    """The width of a network's output, if the network says it; and otherwise that of its input."""
    layer = spec_of(network) or network
    return getattr(layer, "out_channels", None) or getattr(layer, "out_features", None) or width


def per_group(network: Part, groups: Graph, x: Array) -> Array:
    """`network(x)` for a row for each group.

    Its norms take each row for a graph of its own, and a batch norm counts no empty group.
    """
    batch = ops.GroupResults(ops.arange(x.shape[0], like=x), ops.degree(groups) > 0)
    return with_batch(network, x, batch, x.shape[0])
