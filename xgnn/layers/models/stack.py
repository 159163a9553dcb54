"""The base of the networks that stack one kind of convolution."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

from xgnn import ops
from xgnn.layers.dense import Dropout, Linear, activated, activation, normalisation
from xgnn.layers.models.jumping_knowledge import JumpingKnowledge
from xgnn.spec import Array, Batch, Layer, Parts, Size, batch_for
from xgnn.spec.options import (
    Act,
    Channels,
    Network,
    Options,
    check_choice,
    check_count,
    check_counts,
)


def _sorted_once(edge_index: Any, x: Any) -> object:
    """A `Graph` in place of each `edge_index`, for all layers to share."""
    if not isinstance(edge_index, Mapping) or not isinstance(x, Mapping):
        return ops.sorted_once(edge_index, x)
    return {
        kind: ops.sorted_once(edges, (x[kind[0]], x[kind[2]]))
        if kind[0] in x and kind[2] in x
        else edges
        for kind, edges in edge_index.items()
    }


class Stack(Layer):
    """A subclass writes `conv`. `GCN` describes the options."""

    takes_batch = True
    composite = True
    conv_inputs: ClassVar[tuple[str, ...]] = ()  # which of the optional inputs its `conv` takes

    in_channels: Channels
    hidden_channels: int
    num_layers: int
    out_channels: int | None = None
    dropout: float = 0.0
    act: Act = "relu"
    act_first: bool = False
    act_kwargs: Options = None
    norm: str | Network | None = None
    norm_kwargs: Options = None
    jk: str | None = None

    def __post_init__(self) -> None:
        check_count("num_layers", self.num_layers, 1)
        check_counts(self, "hidden_channels", "out_channels")
        check_choice("jk", self.jk, (None, "last", "cat", "max", "lstm"))
        self.parts()

    def conv(self, width: Channels, out: int, is_output: bool) -> Layer:
        """One convolution. `is_output` says that it is the last step of the network."""
        raise NotImplementedError(f"{type(self).__name__} has no conv method")

    def conv_options(self) -> dict[str, Any]:
        """The keyword-only options, which are for each convolution."""
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.kw_only}

    def parts(self) -> dict[str, object]:
        hidden, count = self.hidden_channels, self.num_layers
        later = (hidden, hidden) if isinstance(self.in_channels, tuple | list) else hidden
        convs = []
        for index in range(count):
            is_output = index == count - 1 and self.out_channels is not None and self.jk is None
            out = self.out_channels if is_output and self.out_channels else hidden
            convs.append(self.conv(later if index else self.in_channels, out, is_output))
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
        m: Parts,
        x: Any,
        edge_index: Any,
        edge_weight: Array | None = None,
        edge_attr: Array | None = None,
        batch: Batch = None,
        batch_size: Size | None = None,
        num_sampled_nodes_per_hop: None = None,
        num_sampled_edges_per_hop: None = None,
    ) -> Any:
        if num_sampled_nodes_per_hop is not None or num_sampled_edges_per_hop is not None:
            raise NotImplementedError("trimming by num_sampled_nodes_per_hop is not supported")
        given: dict[str, object] = {"edge_weight": edge_weight, "edge_attr": edge_attr}
        for name in given:
            if given[name] is not None and name not in self.conv_inputs:
                raise ValueError(f"{name} was given, but {type(self).__name__} takes none")
        given |= {"batch": batch, "batch_size": batch_size}
        inputs = {name: given[name] for name in self.conv_inputs if given[name] is not None}
        batch = batch if self.norm is None else batch_for(edge_index, batch)
        if not getattr(self, "cached", False):
            edge_index = _sorted_once(edge_index, x)
        outputs = []
        for index, conv in enumerate(m.convs):
            x = conv(x, edge_index, **inputs)
            if index < len(m.norms):
                x = activated(m.act, m.norms[index], self.act_first, x, batch, batch_size)
                x = m.dropout(x)
                outputs.append(x)
        x = x if m.jk is None else m.jk(outputs)
        return x if m.lin is None else m.lin(x)
