"""A convolution for each type of edge."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from xgnn.layers.conv.types import EdgeType, check_types, checked_edge_type, key_of
from xgnn.layers.dense import combine
from xgnn.spec import (
    Array,
    Layer,
    Part,
    Parts,
    called,
    copy_of,
    on_dicts,
    spec_of,
    takes_batch_after,
)
from xgnn.spec.options import Network, check_choice, set_option


def _check_loops(conv: Network, kind: EdgeType) -> None:
    if kind[0] != kind[2] and getattr(spec_of(conv) or conv, "add_self_loops", False):
        raise ValueError(f"edge type {kind} joins two node types, so it needs add_self_loops=False")


def _for_edges(value: object, kind: EdgeType) -> object:
    """One edge type's share of an argument: its own, its nodes', or a pair for its two ends."""
    source, _, target = kind
    if type(value) is tuple and len(value) == 2 and isinstance(value[0], Mapping):
        return value[0].get(source), value[1] and value[1].get(target)
    if not isinstance(value, Mapping):
        return value
    if kind in value or source == target:
        return value[kind] if kind in value else value.get(source)
    return (value.get(source), value.get(target)) if source in value or target in value else None


def _convolved(
    convs: Mapping[EdgeType, Part],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    aggr: str | None,
) -> dict[str, Array]:
    """Runs each edge type that an argument has, and combines the results at each target type."""
    results: dict[str, list[Array]] = {}
    dicts = [value for value in (*args, *kwargs.values()) if isinstance(value, Mapping)]
    for kind, conv in convs.items():
        if not any([kind in value for value in dicts]):  # noqa: C419
            continue
        own = [_for_edges(value, kind) for value in args]
        if args and isinstance(args[0], Mapping) and kind not in args[0] and kind[0] not in args[0]:
            raise ValueError(
                f"node type {kind[0]!r} has no features for the edges {kind}. A layer returns "
                "only the types that edges reach, so add edges to it, such as reversed ones"
            )
        named = {name: _for_edges(value, kind) for name, value in kwargs.items()}
        for name in ("batch", "batch_size"):
            if isinstance(pair := named.get(name), tuple):
                named[name] = pair[1]  # it describes the rows of the output
        given = {name: value for name, value in named.items() if value is not None}
        results.setdefault(kind[2], []).append(called(conv, *own, **given))
    return {target: combine(outputs, aggr) for target, outputs in results.items()}


class HeteroConv(Layer):
    r"""Runs a convolution for each edge type, and combines the results at each target type.

    $$
    X'_t = \operatorname{aggr}_{r = (s, \cdot, t)} \operatorname{conv}_r\left((X_s, X_t), A_r\right)
    $$

    Call it like the convolutions inside it, but give each argument as a dict by node type or by
    edge type. Add `_dict` to the name of a keyword, as in `edge_attr_dict=`. It returns a dict of
    features by node type, for the types that edges reach.

    Args:
        convs: A convolution for each `(source type, relation, target type)`.
        aggr: How to combine the results at a node type: `"sum"`, `"mean"`, `"min"`, `"max"` or
            `"cat"`. None stacks them along axis 1.
    """

    convs: Mapping[EdgeType, Network]
    aggr: str | None = "sum"

    def __post_init__(self) -> None:
        check_choice("aggr", self.aggr, ("sum", "mean", "min", "max", "cat", None))
        for kind, conv in self.convs.items():
            _check_loops(conv, checked_edge_type(kind))

    def parts(self) -> dict[str, object]:
        return {"convs": {f"<{key_of(kind, '___')}>": conv for kind, conv in self.convs.items()}}

    def forward(self, m: Parts, *args_dict: object, **kwargs_dict: object) -> dict[str, Array]:
        for name, value in (*[("an argument", x) for x in args_dict], *kwargs_dict.items()):
            if not isinstance(value, Mapping):
                raise TypeError(f"{name} has type {type(value).__name__}; expected a dict by type")
        for name in kwargs_dict:
            if not name.endswith("_dict"):
                raise ValueError(f"the keyword {name} must be called {name}_dict")
        kinds = {f"<{key_of(kind, '___')}>": kind for kind in self.convs}
        # A torch module gives the edge types themselves, with any that were added since.
        convs = {kinds.get(key, key): conv for key, conv in cast(Any, m.convs).items()}
        kwargs = {name.removesuffix("_dict"): value for name, value in kwargs_dict.items()}
        return _convolved(convs, args_dict, kwargs, self.aggr)


class PerEdgeType(Layer):
    """A copy of a convolution for each edge type."""

    conv: Network
    kinds: Sequence[EdgeType]
    aggr: str

    def __post_init__(self) -> None:
        for kind in self.kinds:
            _check_loops(self.conv, kind)
        set_option(self, "takes_batch", takes_batch_after(self.conv, 2))

    def stands_for(self) -> object:
        return self.conv

    def parts(self) -> dict[str, object]:
        return {key_of(kind): copy_of(self.conv) for kind in self.kinds}

    def forward(self, m: Parts, *args: object, **kwargs: object) -> Any:
        return on_dicts(self._on_dicts, m, *args, **kwargs)

    def _on_dicts(self, m: Parts, /, *args: object, **kwargs: object) -> dict[str, Array]:
        dicts = [value for value in (*args, *kwargs.values()) if isinstance(value, Mapping)]
        given = {kind: 0 for value in dicts for kind in value if type(kind) is tuple}
        check_types("an argument", given, self.kinds)
        if not given and all([len(value) > 0 for value in dicts]):  # noqa: C419
            raise TypeError("a convolution was called without a dict of the edges by edge type")
        convs = {kind: getattr(m, key_of(kind)) for kind in self.kinds}
        return _convolved(convs, args, kwargs, self.aggr)
