"""The base of the aggregations."""

from xgnn import ops
from xgnn.layers.dense import MLP
from xgnn.spec import Array, Graph, Layer, Part, Parts, Size, spec_of, with_batch
from xgnn.spec.options import Network


class Aggregation(Layer):
    """The base class of the aggregations, which reduce each group of rows to one row.

    Call an aggregation with `x` of shape `[rows, features]`, and give the groups in one of these
    ways:

    - `index` of shape `[rows]`, with each row's group, and optionally `dim_size`, the number of
        groups;
    - `ptr` of shape `[groups + 1]`, the offsets of groups whose rows lie next to each other;
    - a `Graph` in place of the index, whose edges are the rows and whose targets are the groups;
    - none of these, which makes all rows one group.

    `dim` is the axis of the rows. The call returns `[groups, features]`. A convolution takes an
    aggregation as its option `aggr`.

    A subclass writes `reduce`, and also `out_width` if it changes the width. The padded rows that
    `reduce` gets are copies of a real row, so that they put no NaN in a gradient. A subclass that
    is safe on any finite row can set `is_finite_on_padding` to skip that copy.
    """

    def reduce(self, m: Parts, groups: Graph, x: Array) -> Array:
        """Reduces `x` of shape `[rows, ...]` to `[groups, ...]`.

        `groups` has an edge for each row, so the operators that take a row for each edge apply,
        such as `ops.aggregate` and `ops.edge_softmax`.
        """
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
    """The width of an aggregation's result for rows of this width. The aggregation may be PyG's."""
    if (spec := spec_of(aggr)) is not None:
        return int(spec.out_width(width))
    if hasattr(aggr, "get_out_channels"):
        return int(aggr.get_out_channels(width))
    return getattr(aggr, "out_channels", None) or width


def name_for(network: Network | None, prefix: str = "") -> str:
    """The name of the part for a user's network. PyG keeps an `MLP` under a name of its own."""
    return prefix + ("mlp" if isinstance(spec_of(network), MLP) else "nn")


def mapped_width(network: Network | None, width: int) -> int:
    """The width of a network's output, or `width` if the network has no attribute that tells."""
    layer = spec_of(network) or network
    return getattr(layer, "out_channels", None) or getattr(layer, "out_features", None) or width


def per_group(network: Part, groups: Graph, x: Array) -> Array:
    """Runs `network` on `x`, which has one row for each group.

    The network's norms treat each row as a graph of its own, and a batch norm leaves out empty
    groups.
    """
    batch = ops.GroupResults(ops.arange(x.shape[0], like=x), ops.degree(groups) > 0)
    return with_batch(network, x, batch, x.shape[0])
