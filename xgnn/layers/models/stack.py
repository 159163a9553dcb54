"""The base of the networks that stack one kind of convolution."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

from xgnn import ops
from xgnn.layers.dense import MLP, Dropout, Linear, activated, activation, normalisation
from xgnn.layers.models.jumping_knowledge import JumpingKnowledge
from xgnn.layers.models.trimming import Hops, trimmed
from xgnn.spec import (
    Array,
    Batch,
    Layer,
    Pair,
    Part,
    Parts,
    Size,
    batch_for,
    called,
    is_untouched,
    spec_of,
    takes,
)
from xgnn.spec.options import (
    Act,
    Channels,
    Network,
    Options,
    check_choice,
    check_count,
    check_counts,
)


def _sorted_once(edge_index: Any, x: Any, flow: str) -> object:
    """A `Graph` in place of each `edge_index`, for all layers to share."""

    def sort(edges: Any, x: Any) -> object:
        pair = Pair.of(x)
        if getattr(pair.source, "ndim", 0) < 2:
            return edges  # the convolution says what is wrong
        return ops.sorted_once(edges, pair[::-1] if flow == "target_to_source" else pair, -2)

    if not isinstance(edge_index, Mapping) or not isinstance(x, Mapping):
        return sort(edge_index, x)
    return {
        kind: sort(edges, (x[kind[0]], x[kind[2]])) if kind[0] in x and kind[2] in x else edges
        for kind, edges in edge_index.items()
    }


class Stack(Layer):
    """The base of the networks that stack one kind of convolution.

    A subclass writes `conv`, and declares the options for it as keyword-only. `GCN` describes the
    other options.
    """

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
    _: dataclasses.KW_ONLY
    flow: str = "source_to_target"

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

    def mlp(self, widths: list[int], norm: str | Network | None) -> MLP:
        """A network for inside a convolution, with the stack's activation and this norm."""
        names = ("act", "act_first", "act_kwargs", "norm_kwargs")
        return MLP(widths, norm=norm, **{name: getattr(self, name) for name in names})

    def conv_widths(self) -> list[tuple[Channels, int, bool]]:
        """The arguments of `conv` for each layer."""
        hidden, count = self.hidden_channels, self.num_layers
        later = (hidden, hidden) if isinstance(self.in_channels, tuple | list) else hidden
        widths = [(later if index else self.in_channels, hidden, False) for index in range(count)]
        if self.out_channels is not None and self.jk is None:
            widths[-1] = widths[-1][0], self.out_channels, True
        return widths

    def option(self, name: str) -> object:
        is_open = name == "out_channels" and self.out_channels is None
        return self.hidden_channels if is_open else super().option(name)

    def parts(self) -> dict[str, object]:
        hidden, count = self.hidden_channels, self.num_layers
        joined = count * hidden if self.jk == "cat" else hidden
        jumps = self.jk is not None and self.jk != "last"
        return {
            "dropout": Dropout(self.dropout),
            "act": activation(self.act, self.act_kwargs),
            "convs": [self.conv(*widths) for widths in self.conv_widths()],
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
        num_sampled_nodes_per_hop: Hops | None = None,
        num_sampled_edges_per_hop: Hops | None = None,
    ) -> Any:
        per_edge: dict[str, Any] = {"edge_weight": edge_weight, "edge_attr": edge_attr}
        per_edge = {name: value for name, value in per_edge.items() if value is not None}
        for name in per_edge:
            if name not in self.conv_inputs and not _is_taken(name, m.convs[0]):
                raise ValueError(f"{name} was given, but {type(self).__name__} takes none")
        hops = num_sampled_nodes_per_hop, num_sampled_edges_per_hop
        is_trimmed = hops[0] is not None or hops[1] is not None
        # A module of a user's, or one with a hook, gets the edges as they came.
        is_shared = all([is_untouched(conv) for conv in m.convs])  # noqa: C419
        if is_shared and not is_trimmed and not getattr(self, "cached", False):
            edge_index = _sorted_once(edge_index, x, self.flow)
        outputs: list[Any] = []
        act, norms, dropout = m.act, list(m.norms), m.dropout
        for index, conv in enumerate(m.convs):
            if is_trimmed:
                x, batch, *outputs = trimmed(index, hops[0], "nodes", x, batch, *outputs)
                edge_index, *values = trimmed(
                    index, hops[1], "edges", edge_index, *per_edge.values()
                )
                per_edge = dict(zip(per_edge, values, strict=True))
            inputs = dict(per_edge)
            if "batch" in self.conv_inputs:
                inputs |= {
                    n: v for n, v in (("batch", batch), ("batch_size", batch_size)) if v is not None
                }
            x = called(conv, x, edge_index, **inputs)
            if index < len(norms):
                rows = batch if self.norm is None else batch_for(edge_index, batch)
                x = activated(act, norms[index], self.act_first, x, rows, batch_size)
                x = dropout(x)
                outputs.append(x)
        x = x if m.jk is None else m.jk(outputs)
        return x if m.lin is None else m.lin(x)


def _is_taken(name: str, conv: Part) -> bool:
    """Whether a convolution of a user's choice has this argument; or its copy for an edge type."""
    return takes(getattr(spec_of(conv), "conv", conv), name)
