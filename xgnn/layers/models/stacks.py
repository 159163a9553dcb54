"""Networks that stack one kind of convolution. `GCN` describes the options that they share."""

import dataclasses
from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Any, ClassVar

from xgnn import ops
from xgnn.core.arrays import Array, Size
from xgnn.core.options import Channels, check_choice, check_count, check_counts
from xgnn.layers.activations import activation
from xgnn.layers.basic import Dropout, Linear
from xgnn.layers.conv.attention import GATConv, GATv2Conv
from xgnn.layers.conv.linear import GCNConv, SAGEConv
from xgnn.layers.conv.networks import GINConv
from xgnn.layers.models.jumping import JumpingKnowledge
from xgnn.layers.models.mlp import MLP, activated
from xgnn.layers.norm import normalisation
from xgnn.ops.build import is_index
from xgnn.ops.shards import Shard
from xgnn.spec import Layer


def _sorted_once(edge_index: Any, x: Any) -> Any:
    """A `Graph` in place of each `edge_index`, for all layers to share."""
    if isinstance(edge_index, Mapping) and isinstance(x, Mapping):
        return {
            kind: _sorted_once(edges, (x[kind[0]], x[kind[2]]))
            if kind[0] in x and kind[2] in x
            else edges
            for kind, edges in edge_index.items()
        }
    return ops.as_graph(edge_index, x)[0] if is_index(edge_index) else edge_index


class Stack(Layer):
    """The base of these networks. A subclass writes `conv`."""

    takes_batch = True
    composite = True
    conv_inputs: ClassVar[tuple[str, ...]] = ()  # which of the optional inputs its `conv` takes

    in_channels: Channels
    hidden_channels: int
    num_layers: int
    out_channels: int | None = None
    dropout: float = 0.0
    act: Any = "relu"
    act_first: bool = False
    act_kwargs: Mapping[str, Any] | None = None
    norm: Any = None
    norm_kwargs: Mapping[str, Any] | None = None
    jk: str | None = None

    def __post_init__(self) -> None:
        check_count("num_layers", self.num_layers, 1)
        check_counts(self, "hidden_channels", "out_channels")
        check_choice("jk", self.jk, (None, "last", "cat", "max", "lstm"))
        self.parts()

    def conv(self, width: Any, out: int, is_output: bool, **options: Any) -> Layer:
        raise NotImplementedError

    def parts(self) -> dict[str, Any]:
        hidden, count = self.hidden_channels, self.num_layers
        options = {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.kw_only}
        later = (hidden, hidden) if isinstance(self.in_channels, tuple | list) else hidden
        convs = []
        for index in range(count):
            is_output = index == count - 1 and self.out_channels is not None and self.jk is None
            out = self.out_channels if is_output and self.out_channels else hidden
            convs.append(self.conv(later if index else self.in_channels, out, is_output, **options))
        joined = count * hidden if self.jk == "cat" else hidden
        jumps = self.jk is not None and self.jk != "last"
        return {
            "dropout": Dropout(self.dropout),
            "act": activation(self.act, self.act_kwargs),
            "convs": convs,
            "norms": [
                normalisation(self.norm, hidden, self.norm_kwargs)
                for _ in range(count if self.jk else count - 1)
            ],
            "jk": JumpingKnowledge(str(self.jk), hidden, count) if jumps else None,
            "lin": Linear(joined, self.out_channels or hidden) if self.jk else None,
        }

    def forward(
        self,
        m: Any,
        x: Any,
        edge_index: Any,
        edge_weight: Array = None,
        edge_attr: Array = None,
        batch: Array = None,
        batch_size: Size = None,
        num_sampled_nodes_per_hop: None = None,
        num_sampled_edges_per_hop: None = None,
    ) -> Any:
        if num_sampled_nodes_per_hop is not None or num_sampled_edges_per_hop is not None:
            raise NotImplementedError("trimming by num_sampled_nodes_per_hop is not supported")
        given = {"edge_weight": edge_weight, "edge_attr": edge_attr}
        for name in given:
            if given[name] is not None and name not in self.conv_inputs:
                raise ValueError(f"{name} was given, but {type(self).__name__} takes none")
        given |= {"batch": batch, "batch_size": batch_size}
        inputs = {name: given[name] for name in self.conv_inputs if given[name] is not None}

        if isinstance(edge_index, Shard) and self.norm is not None:
            raise ValueError(
                "a norm would see only one device's nodes; with a Shard, use norm=None"
            )
        if not getattr(self, "cached", False):
            edge_index = _sorted_once(edge_index, x)
        outputs = []
        for index, conv in enumerate(m.convs):
            x = conv(x, edge_index, **inputs)
            if index < len(m.norms):
                x = m.dropout(activated(self, m, index, x, batch, batch_size))
                outputs.append(x)
        x = x if m.jk is None else m.jk(outputs)
        return x if m.lin is None else m.lin(x)


class GCN(Stack):
    """A stack of `GCNConv`, each of which gets the keyword-only options.

    Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks".

    Called with x [nodes, in_channels], the edges, and optionally edge_weight [edges], and batch and
    batch_size for the norms. Returns [nodes, out_channels].

    Args:
        in_channels: the width of the input, or -1.
        hidden_channels: the width between layers.
        num_layers: the number of convolutions.
        out_channels: the width of the output; by default `hidden_channels`.
        dropout: the probability that training drops a hidden feature.
        act, act_first, act_kwargs, norm, norm_kwargs: as in `MLP`.
        jk: a `JumpingKnowledge` mode, or "last"; a linear map then gives the output.
    """

    conv_inputs = ("edge_weight",)

    _: KW_ONLY
    improved: bool = False
    cached: bool = False
    add_self_loops: bool | None = None
    normalize: bool = True
    bias: bool = True

    def conv(self, width: Any, out: int, is_output: bool, **options: Any) -> Layer:
        return GCNConv(width, out, **options)


class GraphSAGE(Stack):
    """A stack of `SAGEConv`.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    Its call and its options are those of `GCN`, without edge_weight. Each convolution gets the
    keyword-only options.
    """

    _: KW_ONLY
    aggr: Any = "mean"
    aggr_kwargs: Mapping[str, Any] | None = None
    normalize: bool = False
    root_weight: bool = True
    project: bool = False
    bias: bool = True

    def conv(self, width: Any, out: int, is_output: bool, **options: Any) -> Layer:
        return SAGEConv(width, out, **options)


class GAT(Stack):
    """A stack of `GATConv`, or with `v2` of `GATv2Conv`.

    Veličković et al. 2018, "Graph Attention Networks".

    Its call and its options are those of `GCN`, with edge_attr in place of edge_weight. Each
    convolution gets the keyword-only options. The heads share out `hidden_channels`, those that
    give `out_channels` are averaged, and `dropout` applies to the attention weights too.
    """

    conv_inputs = ("edge_attr",)

    _: KW_ONLY
    v2: bool = False
    heads: int = 1
    concat: bool = True
    negative_slope: float = 0.2
    add_self_loops: bool = True
    edge_dim: int | None = None
    fill_value: Any = "mean"
    bias: bool = True
    share_weights: bool = False
    residual: bool = False

    def conv(self, width: Any, out: int, is_output: bool, **options: Any) -> Layer:
        check_counts(self, "heads")
        options |= {"concat": self.concat and not is_output, "dropout": self.dropout}
        if options["concat"] and out % self.heads:
            raise ValueError(f"hidden_channels is {out}, which heads={self.heads} does not divide")
        out = out // self.heads if options["concat"] else out
        if options.pop("v2"):
            return GATv2Conv(width, out, **options)
        if options.pop("share_weights"):
            raise ValueError("share_weights=True needs v2=True")
        return GATConv(width, out, **options)


class GIN(Stack):
    """A stack of `GINConv`, each with an `MLP` of two layers.

    Xu et al. 2019, "How Powerful are Graph Neural Networks?".

    Its call and its options are those of `GCN`, without edge_weight. Each convolution gets the
    keyword-only options.
    """

    conv_inputs = ("batch", "batch_size")

    _: KW_ONLY
    eps: float = 0.0
    train_eps: bool = False
    aggr: Any = "add"

    def conv(self, width: Any, out: int, is_output: bool, **options: Any) -> Layer:
        names = ("act", "act_first", "act_kwargs", "norm", "norm_kwargs")
        mlp = MLP([width, out, out], **{name: getattr(self, name) for name in names})
        return GINConv(mlp, **options)
