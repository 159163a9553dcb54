"""The type and the settings of each module in a model, by its path."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from xgnn.checkpoint.contents import Module
from xgnn.checkpoint.models import host_of_model
from xgnn.spec import Buffer, Parameter, Tied
from xgnn.spec.hosts import host_of
from xgnn.spec.modules import parts_in, spec_of
from xgnn.spec.slots import joined
from xgnn.spec.widths import unknown_shapes

# Those of xgnn's layers and PyG's that hold what a native layer does.
_AS_NATIVE = {f"gnn.{kind}": kind for kind in ("Linear", "Embedding", "GRUCell")}
_AS_NATIVE |= {"gnn.BatchNorm1d": "BatchNorm", "gnn.Chain": "Sequential"}
# The options of xgnn's layers and PyG's that change what the same weights compute.
_OPTIONS = (
    *("normalize", "normalization", "add_self_loops", "improved", "mode"),
    *("K", "alpha", "heads", "concat", "negative_slope", "num_layers", "shared_weights"),
    *("act_first", "plain_last", "processing_steps", "act", "jk"),
)
_AGGREGATIONS = {"add": "sum", "softmax_sg": "softmax", "power": "powermean"}
_AGGREGATIONS |= {
    n: n for n in (*_AGGREGATIONS.values(), "mean", "max", "min", "mul", "var", "std")
}


def _kind(module: object) -> str:
    """That of the nearest class which a library defines. Only users' classes have none."""
    host = host_of(module)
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
    """Those that are plain values. PyG turns some options into modules, and drops others."""
    found = {name: getattr(layer, name, None) for name in _OPTIONS}
    aggr = getattr(layer, "aggr", None)
    found["aggr"] = _AGGREGATIONS.get(aggr) if isinstance(aggr, str) else None
    return {name: value for name, value in found.items() if type(value) in (bool, int, float, str)}


def _settings(kind: str, module: object) -> dict[str, object]:
    """In torch's terms, which are also those of a spec."""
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


def modules_in(model: object, inputs: Sequence[object] | None = None) -> dict[str, object]:
    """Each module, or its spec, by its path. A dict of arrays has none."""
    host = host_of_model(model)
    return host.modules(model, inputs) if host else {}


def lazy_in(modules: Mapping[str, object]) -> Iterator[str]:
    """The names of the arrays of each spec that was given a width of -1."""
    for path, module in modules.items():
        if (spec := spec_of(module)) is not None and unknown_shapes(spec):
            parts = parts_in(spec, path)
            yield from (name for name, part in parts if isinstance(part, Parameter | Buffer))


def described(modules: Mapping[str, object]) -> dict[str, Module]:
    kinds = {path: _kind(module) for path, module in modules.items()}
    return {path: Module(kind, _settings(kind, modules[path])) for path, kind in kinds.items()}


def aliases_in(
    model: object, modules: Mapping[str, object], arrays: Collection[str]
) -> dict[str, str]:
    """For each tied path that the model does not list, the one that it is tied to."""
    host = host_of_model(model)
    aliases = host.aliases(model) if host else {}
    for path, module in modules.items():
        for name, part in parts_in(spec, path) if (spec := spec_of(module)) else ():
            if isinstance(part, Tied) and name not in modules and name not in arrays:
                aliases[name] = joined(path, part.name)
    return aliases
