"""The type and the settings of each module, and whether two recorded ones can share weights."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xgnn.checkpoint.contents import Module
from xgnn.spec.hosts import KINDS, host_of
from xgnn.spec.modules import spec_of
from xgnn.spec.passing import Passing

# The layers of xgnn and PyG that hold the same weights as a native layer.
_AS_NATIVE = {f"gnn.{kind}": kind for kind in ("Linear", "Embedding", "GRUCell")}
_AS_NATIVE |= {"gnn.BatchNorm1d": "BatchNorm", "gnn.Chain": "Sequential"}
# The options of xgnn's layers and PyG's that change what the same weights compute.
_OPTIONS = (
    *("normalize", "normalization", "add_self_loops", "improved", "mode", "flow"),
    *("K", "alpha", "heads", "concat", "negative_slope", "num_layers", "shared_weights"),
    *("act_first", "plain_last", "processing_steps", "act", "jk"),
)
_AGGREGATIONS = {"add": "sum", "softmax_sg": "softmax", "power": "powermean"}
_AGGREGATIONS |= {n: n for n in ("sum", "mean", "max", "min", "mul", "var", "std")}
_AGGREGATIONS |= {n: n for n in ("softmax", "powermean")}
# torch's and Flax's layers. Those that xgnn does not convert are recorded as a user's class is.
_NATIVE = KINDS - {"Sequential"} | {"other.ConvTranspose", "other.EmbeddingBag", "other.PReLU"}
_NATIVE |= {f"other.{name}{n}d" for name in ("ConvTranspose", "InstanceNorm") for n in (1, 2, 3)}
# A class of xgnn or PyG is a layer or a model, not a base or a container, if it has such a name.
_ENDINGS = ("Conv", "Norm", "Pooling", "Aggregation")
_OTHERS = {"APPNP", "GAT", "GCN", "GIN", "GraphSAGE", "GraphUNet", "PNA", "EdgeCNN", "Set2Set"}
# Other names for the same function of the same weights.
_SAME = {
    "gnn.FastRGCNConv": "gnn.RGCNConv",
    "gnn.DynamicEdgeConv": "gnn.EdgeConv",
    "gnn.FusedGATConv": "gnn.GATConv",
    "gnn.PointConv": "gnn.PointNetConv",
    "gnn.BatchNorm": "BatchNorm",
    **{f"gnn.Dense{name}Conv": f"gnn.{name}Conv" for name in ("GAT", "GCN", "GIN", "Graph")},
}


def _kind(module: object) -> str:
    """A module's type: its nearest base that a library defines, or else "other." and its name."""
    host = host_of(module)
    if (
        spec_of(module) is None
        and isinstance(module, Passing)
        and not hasattr(module, "_derived_from")
    ):
        return "gnn.MessagePassing"  # as a subclass of PyG's is, in whichever host
    for cls in type(spec_of(module) or module).__mro__:
        is_built_in = cls.__module__.startswith("xgnn.layers")
        if kind := f"gnn.{cls.__name__}" if is_built_in else host and host.kind(cls):
            return _AS_NATIVE.get(kind, kind)
    return f"other.{type(module).__name__}"


def _each_axis(value: object, axes: int) -> list[Any]:
    return list(value) if isinstance(value, Sequence) else [1 if value is None else value] * axes


def _conv_settings(
    window: object, stride: object, dilation: object, padding: object, mode: str | None
) -> dict[str, object]:
    window = _each_axis(window, 1)
    stride, dilation = _each_axis(stride, len(window)), _each_axis(dilation, len(window))
    padding = padding.lower() if isinstance(padding, str) else padding
    if padding == "same" and set(stride) == {1}:
        reach = [gap * (length - 1) for gap, length in zip(dilation, window, strict=True)]
        padding = [(total // 2, total - total // 2) for total in reach]
    if padding == "valid" or not isinstance(padding, str):
        sides = _each_axis(0 if padding == "valid" else padding, len(window))
        padding = [_each_axis(ends, 2) for ends in sides]
    if mode and mode.lower() != "zeros":
        padding = mode.lower()
    return {"stride": stride, "dilation": dilation, "padding": padding}


def _graph_settings(layer: object) -> dict[str, object]:
    """The settings that are plain values. PyG turns some options into modules, and drops others."""
    found = {name: getattr(layer, name, None) for name in _OPTIONS}
    aggr = getattr(layer, "aggr", None)
    found["aggr"] = _AGGREGATIONS.get(aggr) if isinstance(aggr, str) else None
    return {name: value for name, value in found.items() if type(value) in (bool, int, float, str)}


def _settings(kind: str, module: object) -> dict[str, object]:
    """A module's settings, under torch's names and conventions, which specs use too."""
    layer = spec_of(module) or module
    host = host_of(layer)

    def read(name: str) -> Any:
        return getattr(layer, host.spellings.get(name, name) if host else name, None)

    if kind == "Conv":
        names = "kernel_size", "stride", "dilation", "padding", "padding_mode"
        return _conv_settings(*map(read, names))
    if kind.startswith("gnn."):
        return _graph_settings(layer)
    if kind not in ("LayerNorm", "GroupNorm", "RMSNorm", "BatchNorm"):
        return {}
    settings: dict[str, object] = {"epsilon": None if read("eps") is None else float(read("eps"))}
    if kind == "GroupNorm" and read("num_groups") is not None:
        settings["groups"] = int(read("num_groups"))
    if kind == "BatchNorm":
        share = read("momentum") and float(read("momentum"))
        settings["momentum"] = round(1 - share, 12) if host and host.momentum_is_decay else share
    return settings


def described(modules: Mapping[str, object]) -> dict[str, Module]:
    kinds = {path: _kind(module) for path, module in modules.items()}
    return {path: Module(kind, _settings(kind, modules[path])) for path, kind in kinds.items()}


def layers_of(module: Module, has_weights: bool) -> set[str]:
    """The types of layer that a module may be. It is empty for a container or a user's class."""
    kind, name = _SAME.get(module.kind, module.kind), module.kind.removeprefix("gnn.")
    if kind == "gnn.LayerNorm":  # by node it is torch's. xgnn 0.1 did not record the mode
        mode = module.settings.get("mode")
        return {kind} if mode == "graph" else {"LayerNorm"} if mode else {kind, "LayerNorm"}
    if kind.startswith("gnn."):
        is_known = name in _OTHERS or (name.endswith(_ENDINGS) and name not in _ENDINGS)
    else:
        is_known = kind in _NATIVE and has_weights
    return {kind} if is_known else set()


def aggregate_alike(a: Module, b: Module) -> bool:
    """Whether two layers have the same `aggr`, or one of them records none."""
    return len({module.settings.get("aggr") for module in (a, b)} - {None}) < 2


def shown(module: Module) -> str:
    options = [f"{k}={v!r}" for k, v in module.settings.items() if k in ("aggr", "mode")]
    return module.kind.removeprefix("gnn.") + (f"({', '.join(options)})" if options else "")


def differences(stored: Module, own: Module) -> Iterator[tuple[bool, str]]:
    """For each setting that differs, whether it stops the load, and a line that describes it.

    A native layer's settings stop the load: the frameworks' defaults differ, so the outputs would
    change without anyone having chosen that. A graph layer's settings and a momentum are the user's
    choice.
    """
    for name, value in own.settings.items():
        other = stored.settings.get(name, value)
        # None is the dtype's own in torch's RMSNorm, which for float32 can be typed as 1.19e-7.
        if name == "epsilon" and math.isclose(
            *(2**-23 if epsilon is None else epsilon for epsilon in (other, value)), rel_tol=0.01
        ):
            continue
        if other != value:
            note = " (as torch counts it; Flax's is 1 minus that)" if name == "momentum" else ""
            is_fatal = not own.kind.startswith("gnn.") and name != "momentum"
            yield is_fatal, f"{name} is {other}, and here {value}{note}"
