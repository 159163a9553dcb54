"""The bases that give generated modules the types and the methods that torch and PyG expect."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from torch import nn

from xgnn import layers, ops
from xgnn.layers.conv import PerEdgeType, Propagating, key_of
from xgnn.layers.models import Autoencoder, PerNodeType, Stack, Variational
from xgnn.ops.sparse import is_sparse_tensor
from xgnn.spec import Adj, Array, Features, Layer, Oriented, Pair, step, takes
from xgnn.spec.hosting import own_methods
from xgnn.spec.methods import KEPT
from xgnn.spec.modules import is_generated
from xgnn.spec.options import Channels
from xgnn.spec.passing import STEPS
from xgnn.spec.watching import Watchable, is_hooked
from xgnn.torch.message_passing import MessagePassing
from xgnn.torch.modules import SpecModule, base_of, module, spec_method
from xgnn.torch.pyg import KnownToPyG, join_pyg
from xgnn.torch.tracing import Method

_REPLACEABLE = (*STEPS, "propagate", "edge_updater")
# What PyG's tools read of any convolution, for one that has no such option.
_PYG_OPTIONS = {"flow": "source_to_target", "node_dim": 0, "decomposed_layers": 1, "aggr": None}


@base_of(lambda spec_type: spec_type.is_convolution)
class Convolution(SpecModule, Watchable, KnownToPyG):
    """The base of every convolution. PyG's tools find it, and it takes hooks and an edge mask."""

    def _build(self, spec: Layer) -> None:
        join_pyg()
        super()._build(spec)

    def __getattr__(self, name: str) -> Any:
        is_lacking = name in _PYG_OPTIONS and name not in self._option_names
        if is_lacking and name not in self.__dict__.get("_part_names", ()):
            return _PYG_OPTIONS[name]
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        is_pygs = name in (*_PYG_OPTIONS, "aggr_module", "beta") and "spec" in self.__dict__
        if is_pygs and name not in (*self._option_names, *self.spec.all_parts()):
            self._check_is_read(name)
        super().__setattr__(name, value)

    def _check_is_read(self, name: str) -> None:
        if "forward" not in own_methods(type(self)):
            raise AttributeError(f"{self.spec_type.__name__} has no {name} that could be set")

    def _twin(self) -> nn.Module:
        return Method(self, "_run") if self._has_steps_to_run() else super()._twin()


@base_of(lambda spec_type: issubclass(spec_type, Oriented | layers.HGTConv))
class BuiltInConvolution(Convolution, MessagePassing):
    """A convolution that runs through `propagate` when a subclass, a hook or a mask needs that."""

    @classmethod
    def _methods(cls, spec_type: type[Layer]) -> dict[str, Callable[..., object]]:
        own = {
            name.removesuffix("_step"): spec_method(spec_type, name, f"spec.{name}", "self")
            for name in ("message", "edge_update", "aggregate_step", "update_step")
            if hasattr(spec_type, name)
        }
        return super()._methods(spec_type) | own

    @classmethod
    def _called_steps(cls) -> tuple[str, ...]:
        if not issubclass(cls.spec_type, Propagating):
            return ()
        return tuple(s for s in STEPS if s != "edge_update" or hasattr(cls.spec_type, s))

    def _is_replaced(self, name: str) -> bool:
        generated = next(cls for cls in type(self).__mro__ if "runs_only_a_spec" in vars(cls))
        return name in self.__dict__ or getattr(type(self), name) is not getattr(generated, name)

    def _has_steps_to_run(self) -> bool:
        is_replaced = any([name in self.__dict__ for name in _REPLACEABLE])  # noqa: C419
        if not is_replaced and not is_generated(self):
            is_replaced = any([self._is_replaced(name) for name in _REPLACEABLE])  # noqa: C419
        return is_replaced or super()._has_steps_to_run()

    def _fuses(self) -> bool:
        """Whether to call `message_and_aggregate`.

        It is called if a subclass has its own, or if it is hooked and the message is a plain
        product.
        """
        name, message = "message_and_aggregate", getattr(self.spec_type, "message", None)
        is_product = message is Propagating.message and not self._is_replaced("message")
        return super()._fuses() and (
            self._is_replaced(name) or (is_product and is_hooked(self, name))
        )

    @step
    def message_and_aggregate(self, adj_t: Adj, x: Features) -> Array:
        """The product with a sparse matrix, for a layer whose message is `edge_weight * x_j`."""
        graph, values = ops.as_graph(adj_t)
        is_weighted = takes(self.spec, "edge_weight") or not is_sparse_tensor(adj_t)
        rows = ops.moveaxis(Pair.of(x).source, self.node_dim, 0)
        out = ops.spmm(graph, rows, values if is_weighted else None, self.aggr)
        return ops.moveaxis(ops.astype(out, rows.dtype), 0, self.node_dim)


@base_of(lambda spec_type: issubclass(spec_type, layers.Dropout))
class DropoutModule(SpecModule, nn.Dropout):
    inplace = False


@base_of(lambda spec_type: issubclass(spec_type, layers.Aggregation))
class AggregationModule(SpecModule):
    def get_out_channels(self, in_channels: int) -> int:
        """The width of the result, for rows of this width."""
        return self.spec.out_width(in_channels)  # type: ignore[attr-defined, no-any-return]


class Container(SpecModule):
    """A module that holds others. As in PyG, its constructor skips `reset_parameters`."""

    _resets_when_made = False


base_of(lambda spec_type: issubclass(spec_type, Autoencoder | layers.KGEModel))(Container)


def _kept(name: str) -> property:
    return property(
        lambda self: getattr(self, KEPT + name), lambda self, value: self.keep_value(name, value)
    )


@base_of(lambda spec_type: issubclass(spec_type, Variational))
class VariationalModule(Container):
    """Has PyG's `__mu__` and `__logstd__`, which a subclass's own `encode` may set."""

    __mu__, __logstd__ = _kept("mu"), _kept("logstd")


@base_of(lambda spec_type: issubclass(spec_type, Stack))
class StackModule(Container):
    def __init__(self, *args: object, **kwargs: object) -> None:
        if "init_conv" not in own_methods(type(self)):
            super().__init__(*args, **kwargs)
            return
        # As in PyG, each keyword that is not an option of every stack goes to `init_conv`.
        common = (*inspect.signature(Stack).parameters, "device", "dtype")
        passed = {n: x for n, x in kwargs.items() if n not in common or n == "flow"}
        own = {n: x for n, x in kwargs.items() if n in self._option_names}
        super().__init__(*args, **own)
        spec: Any = self.spec
        for place, (width, out, is_output) in enumerate(spec.conv_widths()):
            self._is_conv_to_out = is_output
            self.convs[place] = self.init_conv(width, out, **passed)
        self.to(device=kwargs.get("device"), dtype=kwargs.get("dtype"))  # type: ignore[call-overload]

    @classmethod
    def _called_steps(cls) -> tuple[str, ...]:
        return ("init_conv",)

    def init_conv(self, in_channels: Channels, out_channels: int, **kwargs: object) -> nn.Module:
        """Makes one convolution of the stack. A subclass may override this to make its own."""
        spec: Any = dataclasses.replace(self.spec, **kwargs)  # type: ignore[type-var]
        return module(spec.conv(in_channels, out_channels, getattr(self, "_is_conv_to_out", False)))


@base_of(lambda spec_type: issubclass(spec_type, layers.AttentiveFP))
class AttentiveFPModule(SpecModule):
    def _build(self, spec: Layer) -> None:
        super()._build(spec)
        self.mol_conv.explain = False  # an explainer's mask covers only the bonds


@base_of(lambda spec_type: issubclass(spec_type, layers.Sequential))
class SequentialModule(Container):
    def __len__(self) -> int:
        return len(self._part_names)

    def __iter__(self) -> Iterator[Any]:
        return iter([self[place] for place in range(len(self))])

    def __getitem__(self, place: int) -> Any:
        """The step at this position. A plain function is returned as it was given."""
        step = getattr(self, self._part_names[place])
        return getattr(step.spec, "function", step) if is_generated(step) else step

    def __setitem__(self, place: int, step: nn.Module) -> None:
        setattr(self, self._part_names[place], step)


class ByEdgeType(nn.ModuleDict):
    """The `convs` of a `HeteroConv`, whose keys are edge types or their names."""

    def __getitem__(self, key: Any) -> nn.Module:
        return super().__getitem__(_name_of(key))

    def __setitem__(self, key: Any, conv: nn.Module) -> None:
        super().__setitem__(_name_of(key), conv)

    def __delitem__(self, key: Any) -> None:
        super().__delitem__(_name_of(key))

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self.keys()))

    def keys(self) -> Any:
        return [tuple(name[1:-1].replace("#", ".").split("___")) for name in self._modules]

    def items(self) -> Any:
        return list(zip(self.keys(), self._modules.values(), strict=True))

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(_name_of(key))


def _name_of(key: Any) -> str:
    return key if isinstance(key, str) else f"<{key_of(key, '___')}>"


@base_of(lambda spec_type: issubclass(spec_type, layers.HeteroConv))
class HeteroConvModule(Container):
    def _build(self, spec: Layer) -> None:
        super()._build(spec)
        self.convs: nn.ModuleDict = ByEdgeType(self.get_submodule("convs")._modules)  # type: ignore[arg-type]


@base_of(lambda spec_type: issubclass(spec_type, PerNodeType | PerEdgeType))
class Copies(Container):
    def __getitem__(self, kind: Any) -> Any:
        """The copy for a type."""
        return self._modules[key_of(kind)]

    def __setitem__(self, kind: Any, part: nn.Module) -> None:
        if key_of(kind) not in self._modules:
            raise KeyError(f"{kind!r} is none of the types {list(self._modules)}")
        setattr(self, key_of(kind), part)


@base_of(lambda spec_type: issubclass(spec_type, PerEdgeType))
class EdgeTypeCopies(Copies, nn.ModuleDict):
    """PyG's explainers look for the layers of each edge type in a `ModuleDict`."""
