"""Runs PyG's own layers, and users' subclasses of its `MessagePassing`, on xgnn."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import nn
from torch.nn.utils import parametrize

from xgnn import ops
from xgnn.core.graph import Graph
from xgnn.spec import Layer
from xgnn.spec.passing import has_method_of
from xgnn.torch.derived import subclass
from xgnn.torch.message_passing import TorchSteps
from xgnn.torch.pyg import BASE_MODULE, KnownToPyG, pygs_base
from xgnn.torch.substitutes import spec_type_for, substituted
from xgnn.torch.tracing import TRACED, fx_tracer, recorded

Model = TypeVar("Model", bound=nn.Module)

_ENTRIES = ("propagate", "edge_updater")


def _is_written_out(method: object, name: str) -> bool:
    """Whether it is the copy of `propagate` or `edge_updater` that PyG generates for a class.

    PyG puts each copy in a module whose name ends in the method's name.
    """
    return getattr(method, "__module__", "").endswith(f"_{name}")


def _is_pygs(method: object, name: str) -> bool:
    return getattr(method, "__module__", None) == BASE_MODULE or _is_written_out(method, name)


def _as_index(value: object) -> object:
    return ops.edge_index_of(value) if isinstance(value, Graph) else value


@functools.cache
def _engine(base: type) -> type:
    """A class to put between a layer's class and PyG's, where `super().propagate` finds it too."""

    class Engine(base, TorchSteps):  # type: ignore[misc]
        propagate, edge_updater = TorchSteps.propagate, TorchSteps.edge_updater

        # PyG's layers test for a tensor, and would take a `Graph` without normalising it.
        def __call__(self, *args: object, **kwargs: object) -> Any:
            args = tuple([_as_index(value) for value in args])
            kwargs = {name: _as_index(value) for name, value in kwargs.items()}
            if (tracer := fx_tracer(args, kwargs)) is not None:
                return recorded(tracer, self, args, kwargs)
            return super().__call__(*args, **kwargs)

        def __getattr__(self, name: str) -> Any:
            if name.removeprefix(TRACED) in _ENTRIES:
                return TorchSteps.__getattr__(self, name)
            return super().__getattr__(name)

        def _is_default(self, name: str) -> bool:
            return has_method_of(base, self, name)

        def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
            """PyG would put its own `propagate` back, on a copy or after a pickle."""

    return Engine


def _forward(cls: Any, spec_type: type[Layer]) -> Callable[..., object]:
    signature = inspect.signature(cls.forward)

    @functools.wraps(cls.forward)
    def forward(self: nn.Module, *args: object, **kwargs: object) -> object:
        if not torch.compiler.is_compiling():
            given = args
            if kwargs:
                (named := signature.bind(self, *args, **kwargs)).apply_defaults()
                given = named.args[1:]
            if (out := substituted(self, cls, spec_type, *given)) is not None:
                return out
        return cls.forward(self, *args, **kwargs)

    return forward


@functools.cache
def accelerated_class(cls: type) -> type:
    """The subclass of `cls` that `accelerate` gives to a layer of that class."""
    engine: Any = _engine(next(c for c in cls.__mro__ if c.__module__ == BASE_MODULE))
    entries = {n: getattr(engine, n) for n in _ENTRIES if _is_pygs(getattr(cls, n), n)}
    # When `explain` or `decomposed_layers` is set, PyG takes `propagate` from one of these names.
    kept = entries.get("propagate", cls.propagate)  # type: ignore[attr-defined]
    entries |= {"_orig_propagate": kept, "_jinja_propagate": kept}
    if (spec_type := spec_type_for(cls)) is not None:
        entries["forward"] = _forward(cls, spec_type)
    bases = (engine,) if issubclass(engine, cls) else (cls, engine)
    return subclass(accelerated_class, cls, bases, **entries)


def _class_for(layer: nn.Module) -> type:
    cls: Any = type(layer)
    if not parametrize.is_parametrized(layer):
        return accelerated_class(cls)
    # torch removes a parametrization by going back to this class's first base.
    return type(cls.__name__, (accelerated_class(cls.__base__),), dict(vars(cls)))


def accelerate(model: Model) -> Model:
    """Makes the PyG layers in a model run on xgnn, in place.

    It changes every module that derives from PyG's `MessagePassing`: PyG's own convolutions, and
    your subclasses. Their results, their `state_dict` and their hooks stay the same. The model can
    still be copied, pickled, traced and compiled, but `torch.jit.script` no longer takes it. Other
    instances of the same classes are not affected.

    ```python
    import torch
    import torch_geometric.nn
    import xgnn

    x, edge_index = torch.randn(3, 16), torch.tensor([[0, 1, 2], [1, 2, 0]])
    model = torch_geometric.nn.GAT(16, 8, num_layers=2)
    expected = model(x, edge_index)

    xgnn.torch.accelerate(model)
    torch.testing.assert_close(model(x, edge_index), expected)
    ```

    Args:
        model: Any torch module: a single layer, or a whole model.

    Returns:
        The same model.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model has type {type(model).__name__}; expected a torch.nn.Module")
    base = pygs_base()
    for layer in model.modules():
        if base and isinstance(layer, base) and not isinstance(layer, KnownToPyG | TorchSteps):
            # With a reversed flow, PyG's generated `propagate` sends the first member of a pair,
            # but its plain `propagate` sends the second. The layer keeps the behaviour that it had.
            own: Any = layer
            own._pairs_by_rows = not _is_written_out(own.propagate, "propagate")
            if _is_pygs(vars(layer).get("propagate"), "propagate"):
                del own.propagate
            own.__class__ = _class_for(layer)
    return model
