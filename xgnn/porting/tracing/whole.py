"""Records a call as one step: a convolution that xgnn has, or the stand-ins of padded edges."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from xgnn import counterparts, layers
from xgnn.core.graph import Graph
from xgnn.ops.padding import traced_stand_ins, with_stand_ins
from xgnn.ops.structure import edge_index_of
from xgnn.porting.program import leaves, mapped
from xgnn.porting.running.built_in import live
from xgnn.porting.tracing.internals import check
from xgnn.porting.tracing.recorder import Lowering, Recorder
from xgnn.spec import Layer, Parameter, is_generated, kernel_named, spec_of
from xgnn.spec.modules import parts_in
from xgnn.torch_bridge.internals import has_hooks

# An op with no kernel, which brings the tensors of such a call down to the recorder.
torch.library.define("xgnn_tracing::whole", "(Tensor[] tensors) -> Tensor")
_WHOLE = "xgnn_tracing.whole"


def _as_step(
    rec: Recorder, op: str, shape: Sequence[Any], real: Callable[..., Tensor], **args: Any
) -> Tensor:
    """Records one step, whose value in the example `real` computes. It has the dtype of `x`."""

    def lower(rec: Recorder, _: None, tensors: list[Tensor]) -> Any:
        inner = iter(tensors)
        own = mapped(lambda x: next(inner) if isinstance(x, Tensor) else x, args)
        out = rec.emit(op, rec.empty(shape, leaves(own["x"])[0]), **own)
        rec.values.note_call(out, real, (), own)
        return out

    rec.lowerings[_WHOLE] = Lowering(lower, finds_sizes=True)
    out: Tensor = torch.ops.xgnn_tracing.whole([x for x in leaves(args) if isinstance(x, Tensor)])
    return out


def _shapes(spec: Layer, path: str = "") -> dict[str, tuple[int, ...]]:
    found: dict[str, tuple[int, ...]] = {}
    for name, part in parts_in(spec, path):
        if isinstance(part, Layer):
            found |= _shapes(part, name)
        elif isinstance(part, Parameter):
            found[name] = tuple(part.shape)
    return found


def _is_plain_part(part: nn.Module) -> bool:
    """Whether it is a linear map or a simple aggregation as PyG or xgnn makes it."""
    cls = type(part)
    is_pygs = cls.__module__.endswith((".nn.dense.linear", ".nn.aggr.basic"))
    is_known = cls is nn.Linear or (is_pygs and cls.__module__.startswith("torch_geometric."))
    is_known |= is_generated(part) and type(spec_of(part)) is layers.Linear
    return is_known and not has_hooks(part) and "forward" not in vars(part)


def _class_of(layer: nn.Module) -> type:
    """PyG's own class, for a layer that `accelerate` has changed."""
    return getattr(layer, "_derived_from", type(layer))


def _spec_type(layer: Any) -> type[Layer] | None:
    cls = _class_of(layer)
    found = type(spec_of(layer)) if is_generated(layer) else counterparts.spec_type_for(cls)
    if found not in counterparts.WHOLE.values() or "forward" in vars(layer):
        return None
    if not all(map(_is_plain_part, layer.children())):
        return None
    has_option = "aggr" in counterparts.options_of(layer, found)
    reductions = ("sum", "mean", "max", "min") if has_option else ("sum",)
    is_usual = kernel_named(layer.aggr) in reductions and counterparts.runs_as_published(layer, cls)
    return found if is_usual else None


def _options(layer: Any, spec_type: type[Layer], x: Sequence[Tensor], values: Any) -> Any:
    """A layer's options, with the widths that a lazy one has found, and with its cache off."""
    options = counterparts.options_of(layer, spec_type)
    source, target = (int(side.shape[1]) for side in (x[0], x[-1]))
    is_pair = source != target or isinstance(options["in_channels"], tuple | list)
    options["in_channels"] = (source, target) if is_pair else source
    if options.get("edge_dim") is not None:
        options["edge_dim"] = int(values.shape[1]) if values.ndim > 1 else 1
    return options | ({"cached": False} if "cached" in options else {})


def _real(spec: Layer, weights: Any, x: Any, edge_index: Tensor, values: Any, **_: object) -> Any:
    """The formula on the example's values, without dropout."""
    return live(spec, weights, None)(x, edge_index, *[values] * (values is not None))


def _convolution(rec: Recorder, layer: Any, spec_type: type[Layer], *args: Any) -> Tensor | None:
    x, edge_index, *rest = args
    has_values = spec_type is not layers.SAGEConv
    values, rest = (rest[0], rest[1:]) if has_values else (None, rest)
    edge_index = edge_index_of(edge_index) if isinstance(edge_index, Graph) else edge_index
    sides = list(x) if type(x) is tuple and spec_type is not layers.GCNConv else [x]
    given = [*sides, edge_index, *[values] * (values is not None)]
    if any(y is not None for y in rest) or not all(isinstance(y, Tensor) for y in given):
        return None
    if not all(counterparts.takes(layer, side, edge_index, values) for side in sides):
        return None
    weights = dict(layer.named_parameters(remove_duplicate=False))
    spec = counterparts.spec_with(spec_type, options := _options(layer, spec_type, sides, values))
    shapes = {} if spec is None else _shapes(spec)
    if spec is None or shapes != {name: tuple(y.shape) for name, y in weights.items()}:
        return None
    is_mixed = any(y.dtype != sides[0].dtype for y in (*sides, *weights.values()))
    if is_mixed or torch.is_autocast_enabled(sides[0].device.type):
        return None
    check(edge_index.shape[0] == 2)
    width = spec.out_width() if hasattr(spec, "out_width") else options["out_channels"]
    described = {"layer": spec_type.__name__, "options": options, "weights": weights}
    described["training"] = bool(layer.training and options.get("dropout"))
    shape, real = [sides[-1].shape[0], width], functools.partial(_real, spec)
    arrays = {"x": x, "edge_index": edge_index, "values": values}
    return _as_step(rec, "xgnn.convolution", shape, real, **described, **arrays)


def _forward(rec: Recorder, layer: nn.Module, spec_type: type[Layer]) -> Callable[..., Any]:
    own = layer.forward

    @functools.wraps(own)
    def forward(*args: Any, **kwargs: Any) -> Any:
        (named := inspect.signature(own).bind(*args, **kwargs)).apply_defaults()
        found = _convolution(rec, layer, spec_type, *named.arguments.values())
        return own(*args, **kwargs) if found is None else found

    return forward


@contextlib.contextmanager
def recorded_whole(rec: Recorder, model: nn.Module, differentiates: bool) -> Iterator[None]:
    """Makes a borrowed model's known convolutions single steps.

    If the model `differentiates`, it does nothing, since autograd must then see every operation.
    """
    if differentiates:
        yield
        return

    def stand_ins(x: Tensor, index: Tensor, spare: float) -> Tensor:
        check(x.shape[0] == index.shape[0])
        return _as_step(rec, "stand_ins", x.shape, real_stand_ins, x=x, index=index, spare=spare)

    def real_stand_ins(**args: Any) -> Any:
        return with_stand_ins(**args) if (args["index"] == -1).any() else args["x"]

    for layer in model.modules():
        if (spec_type := _spec_type(layer)) is not None:
            vars(layer)["forward"] = _forward(rec, layer, spec_type)
    traced_stand_ins.function = stand_ins
    try:
        yield
    finally:
        del traced_stand_ins.function
