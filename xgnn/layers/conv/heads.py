"""The bases of the convolutions that attend with several heads."""

import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from xgnn import ops
from xgnn.layers.conv.products import with_root
from xgnn.layers.dense import Linear, bias_part, is_matrix
from xgnn.spec import Array, Edges, Layer, Parameter, Part, Parts, Random, glorot
from xgnn.spec.options import (
    channel_pair,
    check_count,
    check_probability,
    check_reduction,
    set_option,
)


def head_dots(att: Array) -> Array:
    """For `att` [vectors, heads, width], the matrix that maps features to the dots of each head.

    A matrix product makes no temporary of the features' size, in either direction.
    """
    heads = ops.arange(att.shape[1], like=att)
    blocks = ops.where((heads[:, None] == heads)[..., None], att[:, None], 0)
    return blocks.reshape(att.shape[0] * att.shape[1], -1)


def mapped_dots(att: Array, lin: Part, x: Array) -> Array:
    """<att, lin(x)> for each head. The maps are joined first, so no row gets every feature."""
    if is_matrix(lin):
        return ops.linear(x, head_dots(att) @ lin.weight)
    return ops.linear(lin(x), head_dots(att))


class MultiHead(Layer):
    """A subclass has the options `out_channels`, `heads`, `concat`, `dropout` and `edge_dim`."""

    if TYPE_CHECKING:  # each subclass has them in an order of its own

        def __getattr__(self, name: str) -> Any: ...

    def __post_init__(self) -> None:
        check_count("out_channels", self.out_channels, 1)
        check_count("heads", self.heads, 1)
        check_probability("dropout", self.dropout)
        if self.edge_dim not in (None, -1):
            check_count("edge_dim", self.edge_dim, 1)
        self.parts()

    def out_width(self) -> int:
        """The width of the output."""
        return int(self.heads * self.out_channels if self.concat else self.out_channels)

    def split_heads(self, x: Array) -> Array:
        """[rows, heads * out_channels] as [rows, heads, out_channels]."""
        return x.reshape(x.shape[0], self.heads, self.out_channels)

    def join_heads(self, out: Array) -> Array:
        """The reverse; or, without `concat`, the mean over the heads."""
        joins = self.concat or self.heads == 1
        return out.reshape(out.shape[0], self.out_width()) if joins else out.mean(1)


class GraphAttention(MultiHead):
    """What `GATConv` and `GATv2Conv` share: all but the score."""

    def __post_init__(self) -> None:
        super().__post_init__()
        # Left as a reduction's name, a number or a tuple, which any host can hold.
        fill = self.fill_value.tolist() if hasattr(self.fill_value, "tolist") else self.fill_value
        if isinstance(fill, str):
            check_reduction("fill_value", fill, ("sum", "mean", "max", "min", "mul"))
        elif isinstance(fill, list | tuple) and len(fill) in (1, self.edge_dim):
            fill = float(fill[0]) if len(fill) == 1 else tuple(map(float, fill))
        elif not isinstance(fill, numbers.Real):
            raise ValueError(
                f"fill_value is {fill!r}; expected a reduction, a number or edge_dim numbers"
            )
        set_option(self, "fill_value", fill)

    def attention_vector(self) -> Parameter:
        """A trained vector for each head."""
        return Parameter((1, self.heads, self.out_channels), glorot(self.heads, self.out_channels))

    def all_parts(self) -> Mapping[str, object]:
        inner, target = self.heads * self.out_channels, channel_pair(self.in_channels)[1]
        return {
            **self.parts(),
            "bias": bias_part(self.out_width(), self.bias),
            "lin_edge": Linear(self.edge_dim, inner, False, "glorot") if self.edge_dim else None,
            "res": Linear(target, self.out_width(), False, "glorot") if self.residual else None,
            "random": Random() if self.dropout else None,
        }

    def edge_features(self, edges: Edges, like: Array) -> Array | None:
        """Those of the call, if it has any, followed by those of the self-loops."""
        loops = self.fill_value if self.add_self_loops else None
        return edges.any_features(self.edge_dim, like.dtype, loops)

    def attend(self, m: Parts, edges: Edges, return_weights: bool | None, **operands: Any) -> Any:
        """The layer's output, from the operands of `ops.attention`."""
        out, weights = ops.attention(
            edges.graph,
            **operands,
            negative_slope=self.negative_slope,
            self_loops=self.add_self_loops,
            dropout=self.dropout,
            random=m.random if m.training else None,
            return_weights=bool(return_weights),
        )
        out = with_root(self.join_heads(out), m.res, edges.x.target)
        out = out if m.bias is None else out + m.bias
        return (out, weights) if return_weights else out
