"""`to_hetero` for torch. It works on modules, not specs, so it takes any torch model."""

import copy
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from torch import Tensor, nn

from xgnn import layers
from xgnn.core.by_type import on_types
from xgnn.layers.conv import Metadata, PerEdgeType, checked_metadata, key_of
from xgnn.layers.dense import Identity
from xgnn.layers.models import Hetero, PerNodeType, check_merge
from xgnn.spec import Layer, is_generated, spec_of, takes
from xgnn.spec.levels import Level, Recorder, edge_parts, rehearse
from xgnn.spec.options import check_choice
from xgnn.spec.watching import Watchable
from xgnn.torch.derived import subclass
from xgnn.torch.modules import blank, module as module_of, module_class, redrawn
from xgnn.torch.pyg import is_pygs
from xgnn.torch.tracing import TRACED, Method, fx_tracer, recorded
from xgnn.torch.type_checks import asks, looking_inside

Levels: TypeAlias = dict[str, set[Level]]

_LISTS = nn.ModuleList, nn.ModuleDict


def _is_convolution(module: nn.Module) -> bool:
    if isinstance(module, Watchable) or is_pygs(module, "MessagePassing"):
        return True
    return takes(module, "edge_index") and not _holds_convolutions(module)


def _holds_convolutions(module: nn.Module) -> bool:
    return any(_is_convolution(x) or _holds_convolutions(x) for x in module.children())


def _is_pooling(module: nn.Module) -> bool:
    return isinstance(spec_of(module), layers.Aggregation) or is_pygs(module, "Aggregation")


def _gives(module: nn.Module) -> Level | None:
    """The level (node, edge or graph) of a module's output; or None if it is that of its inputs."""
    if _is_convolution(module) or _holds_convolutions(module):
        return "node"
    return "graph" if _is_pooling(module) else None


def _levels(module: nn.Module, input_map: Mapping[str, Level] | None) -> Levels:
    """For each child, by its path: the levels of the values that `forward` calls it with."""
    if is_generated(module):
        return {path: {"edge"} for path in edge_parts(spec_of(module), input_map)}
    found: Levels = {}

    def ghost(owner: nn.Module, cls: type, path: str) -> Any:
        made: Any = object.__new__(cls)
        vars(made).update(copy.deepcopy(vars(owner) | {"_modules": {}}))  # forward may write there
        for name, child in owner._modules.items():
            if isinstance(child, _LISTS):
                made._modules[name] = ghost(child, type(child), f"{path}{name}.")
            else:
                made._modules[name] = (
                    None if child is None else Recorder(child, path + name, found, _gives(child))
                )
        return made

    cls: Any = type(module)
    rehearse(
        functools.partial(looking_inside(cls.forward), ghost(module, typed_class(cls), "")),
        input_map,
    )
    return found


@functools.cache
def typed_class(cls: type[nn.Module]) -> type:
    """The class of a module whose `forward` runs on dicts by type."""
    own = [
        base for base in cls.__mro__ if base.__module__.partition(".")[0] not in ("torch", "xgnn")
    ]
    found = {name: inspect.getattr_static(cls, name) for base in own for name in vars(base)}
    methods = {n: looking_inside(x) for n, x in found.items() if asks(x) and not n.startswith("__")}
    for_one_type = methods.get("forward", cls.forward)

    @functools.wraps(cls.forward)
    def forward(self: Any, *args: object, **kwargs: object) -> Any:
        if (tracer := fx_tracer(args, kwargs)) is not None:
            return recorded(tracer, self, args, kwargs, "forward")
        return on_types(self._kinds, for_one_type, self, *args, **kwargs)

    def __getattr__(self: nn.Module, name: str) -> Any:
        is_traced = name == f"{TRACED}forward"
        return Method(self, "forward") if is_traced else cls.__getattr__(self, name)

    methods |= {"forward": forward, "__getattr__": __getattr__}
    return subclass(typed_class, cls, (cls,), **methods)


def _arrays(module: nn.Module) -> list[tuple[str, Tensor]]:
    """The parameters and buffers, under each of their names."""
    return [
        *module.named_parameters(remove_duplicate=False),
        *module.named_buffers(remove_duplicate=False),
    ]


class _Conversion:
    """Changes a copy of a model in place.

    The children of a generated module get the names that `xgnn.layers.to_hetero` gives them, so
    that its checkpoint fits the other hosts. Those of any other module get the names of PyG's.
    """

    def __init__(self, metadata: Metadata, aggr: str) -> None:
        self.metadata, self.aggr = metadata, aggr
        self.done: dict[nn.Module, nn.Module] = {}  # a module that is used twice stays tied
        # For each array of the model: the type, the module and the name of each of its copies.
        self.places: dict[Tensor, list[tuple[object, nn.Module, str]]] = {}

    def copies(self, module: nn.Module, level: Level, merge: str | None = None) -> nn.Module:
        kinds: Sequence[Any] = self.metadata[level == "edge"]
        held = spec_of(module) if is_generated(module) else module
        is_convolution = _is_convolution(module)
        spec = (
            PerEdgeType(held, kinds, self.aggr)
            if is_convolution
            else PerNodeType(held, kinds, merge)
        )
        copy_of: Callable[[nn.Module], nn.Module] = redrawn if len(kinds) > 1 else copy.deepcopy
        made = blank(type(spec))
        copies = {kind: copy_of(module) for kind in kinds}
        made._assemble(spec, {key_of(kind): copied for kind, copied in copies.items()})
        made.training = module.training
        for name, array in _arrays(module):
            self.places.setdefault(array, []).extend((*x, name) for x in copies.items())
        return made

    def with_ties(self, model: nn.Module) -> nn.Module:
        """Ties the copies of each array again, type by type.

        An array that both nodes and edges use, or that a part without copies holds, can stay tied
        only if all types share it.
        """
        kept = {array for _, array in _arrays(model)}
        for array, places in self.places.items():
            is_shared = array in kept or len({isinstance(x[0], str) for x in places}) > 1
            first: dict[object, Tensor] = {}
            for kind, copied, name in places:
                path, _, last = name.rpartition(".")
                owner = copied.get_submodule(path)
                own = getattr(owner, last)
                if (tied := array if is_shared else first.setdefault(kind, own)) is not own:
                    setattr(owner, last, tied)
        return model

    def container(self, module: Any, input_map: Mapping[str, Level] | None = None) -> nn.Module:
        """Converts a module's children. It keeps its `forward`, hooks and own parameters."""
        self.children(module, "", _levels(module, input_map), is_generated(module))
        if (spec := spec_of(module)) is not None:
            vars(module)["spec"] = Hetero(spec, self.metadata, self.aggr)
        if is_generated(module):
            module.__class__ = module_class(Hetero)
        else:
            vars(module).pop("forward", None)  # PyG's Sequential keeps a written-out copy there
            module._kinds = frozenset([*self.metadata[0], *self.metadata[1]])
            module.__class__ = typed_class(module.__class__)
        return module  # type: ignore[no-any-return]

    def children(self, owner: Any, path: str, levels: Levels, in_spec: bool) -> None:
        for name, child in owner._modules.items():
            if child is not None and child not in self.done:
                self.done[child] = self.typed(child, path + name, levels, in_spec)
            owner._modules[name] = child if child is None else self.done[child]

    def typed(self, module: nn.Module, path: str, levels: Levels, in_spec: bool) -> nn.Module:
        seen = levels.get(path, {"node"})
        if _is_convolution(module):
            return self.copies(module, "edge")
        if isinstance(module, _LISTS) or (type(module) is nn.Sequential and not in_spec):
            inner = {f"{path}.{name}": seen for name in module._modules} | levels
            self.children(module, f"{path}.", inner, in_spec)
            return module
        is_opened = in_spec and getattr(spec_of(module), "composite", False) and "edge" not in seen
        if is_opened or _holds_convolutions(module):
            return self.container(module)
        # One module can serve all types if it has no weights, as one on several levels must.
        is_shared = seen == {"graph"} or (len(seen) > 1 and not module.state_dict())
        if is_shared or isinstance(module, nn.Identity) or isinstance(spec_of(module), Identity):
            return module
        merge = self.aggr if _is_pooling(module) and not in_spec else None
        return self.copies(module, "edge" if "edge" in seen else "node", merge)


def to_hetero(
    module: nn.Module | Layer,
    metadata: Metadata,
    aggr: str = "sum",
    input_map: Mapping[str, Level] | None = None,
) -> nn.Module:
    """Copies a model for a graph that has several types of nodes and edges.

    Each convolution is copied for each edge type. Every other child module is copied for each node
    type, or for each edge type if it works on edge features. The copies have PyG's names and fresh
    weights, except that frozen parameters keep their values. Parameters that the model holds itself
    are shared by all types. Hooks, modes and parts that you replaced are kept.

    Tied weights stay tied within each type. If a tie joins a module of the nodes to one of the
    edges, or to a parameter that the model holds itself, all types share that weight.

    Call the result with a dict by type in place of each array. The model's own `forward` then runs
    on values for which every operator, tensor method and function of torch or `xgnn.ops` applies to
    each type. In a model that is not made from a spec, an aggregation pools each node type and
    merges the results by `aggr`, as in PyG.

    ```python
    import torch
    import xgnn

    buys, bought = ("user", "buys", "item"), ("item", "bought_by", "user")
    model = xgnn.torch.GraphSAGE(8, 16, num_layers=2)
    typed = xgnn.torch.to_hetero(model, (["user", "item"], [buys, bought]))

    x = {"user": torch.randn(2, 8), "item": torch.randn(3, 8)}
    edges = torch.tensor([[0, 1, 1], [0, 1, 2]])
    assert typed(x, {buys: edges, bought: edges.flip(0)})["item"].shape == (3, 16)
    ```

    Args:
        module: A torch module or a spec. It is not changed.
        metadata: The node types, and the edge types as `(source type, relation, target type)`.
        aggr: How the results of the edge types that end at one node type are combined: `"sum"`,
            `"mean"`, `"max"`, `"min"` or `"mul"`.
        input_map: Says for an argument of `forward` whether it belongs to each `"node"` or to each
            `"edge"`. By default, an argument belongs to the edges if its name contains "edge" or
            "adj".
    """
    check_merge(aggr)
    for name, level in (input_map or {}).items():
        check_choice(f"input_map[{name!r}]", level, ("node", "edge"))
    if not isinstance(module, nn.Module | Layer):
        raise TypeError(f"module has type {type(module).__name__}; expected a module or a spec")
    model = copy.deepcopy(module_of(module) if isinstance(module, Layer) else module)
    conversion = _Conversion(checked_metadata(metadata), aggr)
    is_native = spec_of(model) is None and next(model.children(), None) is not None
    if not _is_convolution(model) and (is_native or _holds_convolutions(model)):
        return conversion.with_ties(conversion.container(model, input_map))
    return conversion.with_ties(conversion.typed(model, "", {}, True))
